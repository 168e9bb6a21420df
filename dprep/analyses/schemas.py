"""Matching schemas."""

import pyarrow as pa
from pydantic import Field

from dprep.data.types import Names
from dprep.families.likeness.matches import as_table, match_columns
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.summary import Fit


@register
class MatchSchemas(Analysis):
    """Find which columns of another table hold the same things, whatever they are called.

    The result has a row for each column that has a match, one to one, with a `score` and the
    evidence for it, each from 0 to 1:

    | Evidence | Is high when |
    |---|---|
    | `name` | the words agree, shortened or not, or are common synonyms such as id and number |
    | `type` | both are of one kind, or text holds the other's numbers |
    | `overlap` | the same values come as often |
    | `shape` | letters, digits and signs form the same patterns |
    | `distribution` | numbers or times are spread alike, or text has the same pairs of letters |

    Either names or values can carry a match, so the tables need share no row. The score ranks
    pairs, and is no probability. `rival` names a pair that would do nearly as well: check those.
    Values are judged in one pass, by 2,048 distinct ones of each column, which their hashes pick.
    All columns compete, up to 2,000 in each table; `columns` chooses which are listed.
    """

    reference: str = Field(description="The other table: a name from `tables`, or a path.")
    threshold: float = Field(0.5, gt=0, lt=1, description="The score that a match must pass.")

    takes = None
    examples = ({"reference": "later"},)

    def tables(self) -> Names:
        return (self.reference,)

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        matches = yield from match_columns(scope, self.reference, self.threshold)
        return as_table([each for each in matches if each.column in scope.columns])
