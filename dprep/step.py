"""The Step contract. A step knows nothing of Dask, files or partitions."""

import re
from typing import Annotated, Any, ClassVar, Literal, get_args, get_type_hints

from pydantic import Discriminator, Field, Tag

from dprep.data.block import Block
from dprep.data.types import Kind, Names
from dprep.errors import JobError
from dprep.parameters import Name, NameList, Parameters
from dprep.scope import Effect, Scope, Selector
from dprep.summary import Fit, Grouped, Summary

Selection = Annotated[
    Annotated[NameList, Tag("<names>")] | Annotated[Selector, Tag("<selector>")],
    Discriminator(lambda value: "<selector>" if isinstance(value, dict | Selector) else "<names>"),
]
ResultName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Step(Parameters):
    """One operation of a job. Its fields give the job schema, the help and the reference.

    The engine calls `select` and `effect` to plan, `fit` once on the rows to learn from, `prepare`
    on every data set, and `apply` on every block. Override those that the step needs.
    """

    on_new: Literal["run", "skip"] | None = Field(
        None, description="Whether to run on new data, and on the parts not learnt from."
    )
    learn_from: Name | None = Field(None, description="The part of a split to learn from.")

    examples: ClassVar[tuple[dict[str, Any], ...]] = ({},)
    """Parameters for the reference to show, and for the law tests to run on their table."""
    runs_on_new: ClassVar[bool] = True
    keeps_units: ClassVar[bool] = False
    """Whether values mean after the step what they did before, so that there is nothing to undo."""
    is_formula: ClassVar[bool] = False
    """Whether `apply` maps each column by itself, so that it may be handed one at a time."""
    passes: ClassVar[int] = 1
    """How many passes `fit` usually takes, for `dprep plan`."""

    @classmethod
    def step_name(cls) -> str:
        """The name in job files: ScaleZScore is scale_zscore."""
        return re.sub(r"^([A-Z][a-z]+)(?=[A-Z])", r"\1_", cls.__name__).lower()

    @classmethod
    def learns(cls) -> Any:
        """The type that `fit` returns, or None if the step learns nothing."""
        return None if cls.fit is Step.fit else get_args(get_type_hints(cls.fit)["return"])[-1]

    @property
    def skips_new(self) -> bool:
        """Whether new data passes this step untouched."""
        return not self.runs_on_new if self.on_new is None else self.on_new == "skip"

    @property
    def audits(self) -> bool:
        """Whether `audit` is to run."""
        return False

    @property
    def result_name(self) -> str | None:
        """What the step's table in the results is called, if it has one."""
        return None

    def key_columns(self) -> Names:
        """Columns that parameters such as `by` name. They must exist, and no default picks them."""
        return tuple(getattr(self, "by", ()))

    def tables(self) -> Names:
        """The other tables that the step reads: names from the job's `tables`, or paths."""
        return ()

    def select(self, scope: Scope) -> Names:
        """The columns to work on."""
        return ()

    def effect(self, scope: Scope, learnt: Any) -> Effect:
        """What `apply` does. Asked before fitting, when `learnt` is None, and again after."""
        return Effect()

    def fit(self, scope: Scope) -> Fit[Any]:
        """Yield summaries, receive their answers, and return a `Learnt`."""
        yield from ()

    def prepare(self, scope: Scope, learnt: Any) -> Fit[Any]:
        """Look at the data that the step is applied to, and return what `apply` needs."""
        yield from ()
        return learnt

    def audit(self, scope: Scope) -> Fit[Any]:
        """Look at every data set, even if none is written, and refuse it or return a result.

        Later steps do not wait for it, so it shares their passes.
        """
        yield from ()

    def apply(self, block: Block, scope: Scope, prepared: Any) -> Block:
        """Transform one block. It holds the sources of only those columns that the pass needs."""
        return block

    def inverse(self) -> Step | None:
        """A step that undoes this one, given the same columns and what this one learnt."""
        return None

    def undoing(self, scope: Scope) -> Step:
        """For what `inverse` returned: the same, told the table that it is to give back."""
        return self

    def foresees(self, summary: Summary[Any], scope: Scope) -> bool:
        """Whether this summary of the step's output follows from the same summary of its input."""
        return False

    def foresee(
        self, summary: Summary[Any], before: Grouped[Any], scope: Scope, learnt: Any
    ) -> Any:
        """The state that the summary would have after the step, which saves a pass."""
        raise NotImplementedError

    def __repr_args__(self) -> list[tuple[str | None, Any]]:
        return [pair for pair in super().__repr_args__() if pair[0] in self.model_fields_set]


class SelectingStep(Step):
    """A step that works on some columns."""

    columns: Selection | None = Field(
        None, description="Names, or {type, match, except}. Default: all that the step takes."
    )

    takes: ClassVar[tuple[Kind, ...] | None] = ("numeric",)
    """The kinds of column that the step can work on; None for any."""
    takes_markers: ClassVar[bool] = False

    def select(self, scope: Scope) -> Names:
        return scope.select(self.columns, self.takes, self.key_columns(), self.takes_markers)


class SupervisedStep(SelectingStep):
    """A step that learns how the selected columns bear on a target."""

    target: Name | None = Field(None, description="The column to predict. Default: the job's.")

    target_kinds: ClassVar[tuple[Kind, ...] | None] = None

    def key_columns(self) -> Names:
        return super().key_columns() + (() if self.target is None else (self.target,))

    def target_in(self, scope: Scope) -> str:
        """The step's own target, or else the job's."""
        if (target := self.target or scope.target) is None:
            raise JobError("there is no target. Set target, here or in the job.")
        return target

    def select(self, scope: Scope) -> Names:
        scope.require([target := self.target_in(scope)], self.target_kinds)
        if target in (columns := super().select(scope)):
            raise JobError(f"column {target!r} is the target. Leave it out of columns.")
        return columns


class Analysis(SelectingStep):
    """Reads the rows as they are at its place in the job, and changes none.

    Its `fit` returns an Arrow table, or a `Source` of blocks if the result can be large.
    """

    name: ResultName | None = Field(
        None, description="The result's name. Default: the analysis's own."
    )

    runs_on_new = False
    also_takes: ClassVar[tuple[Kind, ...]] = ()
    """More kinds of column, which it takes only when they are asked for by name or by type."""

    def select(self, scope: Scope) -> Names:
        asked = isinstance(self.columns, tuple) or (self.columns and self.columns.type)
        kinds = self.takes + self.also_takes if self.takes and asked else self.takes
        return scope.select(self.columns, kinds, self.key_columns(), self.takes_markers)

    @property
    def result_name(self) -> str:
        return self.name or self.step_name()

    @classmethod
    def learns(cls) -> Any:
        return None

    def fit(self, scope: Scope) -> Fit[Any]:
        raise NotImplementedError
