"""The command line. Exit codes: 0 done, 1 failed, 2 wrong usage or job file."""

import gc
import os
import signal
import sys
from typing import Literal

from cyclopts import App, CycloptsError, Parameter

from dprep.cli import display, explaining, exploring, running, submitting
from dprep.errors import Error, JobError, Terminated
from dprep.version import VERSION

app = App(
    name="dprep",
    help="Exact data preparation for Parquet tables larger than memory.",
    version=VERSION,
    suppress_keyboard_interrupt=False,
    default_parameter=Parameter(negative=()),
)
for module in (exploring, running, submitting, explaining):
    for command in module.COMMANDS:
        app.command(command)


@app.command
def completion(shell: Literal["bash", "zsh", "fish", "powershell"], /) -> None:
    """Print the script with which a shell completes commands.

    For bash, put this in ~/.bashrc: `eval "$(dprep completion bash)"`
    """
    print(app.generate_completion(shell=shell))


def _terminate(*_: object) -> None:
    raise Terminated


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn a refusal into a message and an exit code."""
    signal.signal(signal.SIGTERM, _terminate)
    # Arrow's own allocator holds on to more, and cannot share what NumPy frees.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # tasks are the parallelism
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    try:
        app(arguments, exit_on_error=False, result_action="return_none")
    except CycloptsError:
        sys.exit(2)
    except Error as error:
        print(display.printable(error), file=sys.stderr)
        sys.exit(2 if isinstance(error, JobError) else 1)
    except MemoryError:
        sys.exit("Out of memory, and nothing was replaced. Set --memory to what there is.")
    except Terminated:
        print("Stopped. Nothing was replaced, and running it again resumes it.", file=sys.stderr)
        sys.exit(143)
    except KeyboardInterrupt:
        print("Stopped. Nothing was replaced.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()  # spares the interpreter a last search for garbage
