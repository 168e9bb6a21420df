"""What `dprep.run` returns."""

from typing import Any


class Record(dict[str, Any]):
    """What run.json holds: a dict like any other, which a notebook shows as a table of steps."""

    def _repr_html_(self) -> str:
        from dprep.report import run_fragment

        return run_fragment(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # so that whoever is sent one needs no dprep
