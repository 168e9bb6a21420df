"""What the steps that move whole rows share."""

import re

from dprep.data.types import HIDDEN

ROW = HIDDEN + "number"
"""The column in which a row takes its position along."""


def is_index(name: str) -> bool:
    """Whether a column is a nameless pandas index, as files store it."""
    return bool(re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name))
