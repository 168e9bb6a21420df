"""Time dprep beside its peers, each as a whole process, and print a Markdown table."""

import argparse
import importlib
import pkgutil
import re

from harness import HERE, Benchmark, measure, table_folder


def benchmarks():
    for suite in pkgutil.iter_modules([str(HERE / "suites")]):
        module = importlib.import_module(f"suites.{suite.name}")
        for value in vars(module).values():
            own = isinstance(value, type) and value.__module__ == module.__name__
            if own and issubclass(value, Benchmark):
                yield f"{suite.name}.{value.__name__}", value


def compare(benchmark, warm, options):
    rows = int(benchmark.rows * options.scale)
    source = table_folder(benchmark.table, rows)
    runs = {each: [] for each in benchmark.contenders() if re.search(options.only, each)}
    for _ in range(options.repeat):  # in turns, so that drift of the machine hits all alike
        for contender, done in runs.items():
            if sum(seconds for seconds, _ in done) < options.budget:
                done.append(measure(benchmark, contender, source, warm))
    title = f"{benchmark.__doc__.splitlines()[0].rstrip('.')}, {rows:,} rows" + ", warm" * warm
    for contender, done in runs.items():
        seconds, peak = min(done)[0], max(memory for _, memory in done)
        ratio = f"{seconds / min(runs['dprep'])[0]:.2f}" if "dprep" in runs else ""
        line = f"| {title} | {contender} | {seconds:.2f} | {peak:,.0f} | {ratio} |"
        print(line.replace("| inf |", "| failed |"), flush=True)
        title = ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only benchmarks whose name fits")
    parser.add_argument("--only", default="", help="only contenders whose name fits")
    parser.add_argument("--repeat", type=int, default=3, help="take the best of so many runs")
    parser.add_argument("--budget", type=float, default=20, help="but stop repeating after, in s")
    parser.add_argument("--scale", type=float, default=1, help="multiply the rows by this")
    options = parser.parse_args()
    print("| Job | Contender | Seconds | Peak MB | Times dprep's |\n|---|---|--:|--:|--:|")
    for name, benchmark in benchmarks():
        if re.search(options.pattern, name, re.IGNORECASE):
            for warm in sorted({False, benchmark.also_warm}):
                compare(benchmark, warm, options)


if __name__ == "__main__":
    main()
