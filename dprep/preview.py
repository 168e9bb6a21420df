"""What a job would do, from its footers alone."""

from typing import Any

from dprep.data.budget import budget, estimate, within
from dprep.data.source import Source
from dprep.data.types import visible
from dprep.engine.route import Route
from dprep.engine.runners import thread_count
from dprep.io.scratch import Scratch
from dprep.job import Job
from dprep.opening import OpenJob, open_job


def preview(job: Job) -> dict[str, Any]:
    """The passes, the columns that each reads, and an estimate of the memory."""
    with within(job.settings.memory), Scratch(None) as scratch:
        return _preview(open_job(job, scratch, dry=True))


def _preview(opened: OpenJob) -> dict[str, Any]:
    plan, applying = opened.plan, opened.output is not None
    passes: list[dict[str, Any]] = []

    def add(steps: list[str], route: Route, table: str | Source | None = None) -> None:
        table = "rows set aside" if isinstance(table, Source) else table
        if route.origin is not None:
            table = f"rows of {plan.stages[route.origin].step.step_name()}"
        passes.append(
            {"for": steps, "table": table, "columns": list(visible(dict.fromkeys(route.reads)))}
        )

    while upcoming := plan.next_pass(applying):
        if not upcoming.free:
            add(
                [stage.step.step_name() for stage in upcoming.stages],
                upcoming.route,
                upcoming.table,
            )
        plan.answer(upcoming, dict.fromkeys(upcoming.route.taps))
    if applying:
        add(["write"], plan.last_route(plan.bound.types))
    source = plan.source
    sizes = [*part for part in source.sizes or ()]
    threads = min(thread_count(), len(sizes) if len(source.parts) == 1 else len(source.parts))
    return {
        "rows": source.rows,
        "columns": len(source.types),
        "files": len(opened.input_files),
        "blocks": len(sizes),
        "passes": passes,
        "unplanned": [stage.step.step_name() for stage in plan.stages[len(plan.bound.stages) :]],
        "threads": threads,
        "memory": estimate(threads, *source.largest),
        "bound": budget().memory,
    }
