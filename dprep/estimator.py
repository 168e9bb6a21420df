"""What scikit-learn asks of a transformer. Nothing here imports it unless it is the caller."""

import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

from dprep.data.types import visible
from dprep.errors import Error, JobError, unknown
from dprep.fitted import Fitted
from dprep.frames.layouts import ShapeError
from dprep.step import Step

_CONTAINERS = ("default", "pandas", "polars")
_MATCHING_BY_POSITION = ("sklearn.", "imblearn.", "dask_ml.")


class NotFittedError(Error, ValueError, AttributeError):
    """Has the bases of scikit-learn's own, so that `hasattr` is false of what is yet to learn."""


class Transformer:
    """Parameters and names of columns, for a class whose constructor only stores its arguments."""

    steps: Sequence[Step]
    fitted_: Fitted

    def _fitted(self) -> Fitted:
        if not hasattr(self, "fitted_"):
            raise NotFittedError("this pipeline is not fitted yet. Call fit first.")
        return self.fitted_

    def _names_out(self) -> Collection[str]:
        raise NotImplementedError

    @property
    def n_features_in_(self) -> int:
        """The number of columns that were fitted."""
        return len(visible(self._fitted().types))

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns that were fitted."""
        return np.array(list(visible(self._fitted().types)), object)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that `transform` gives.

        `input_features` renames the fitted columns, and so those made from an array's: `0_north`
        becomes `region_north`.
        """
        own = list(self.feature_names_in_)
        given = own if input_features is None else list(input_features)
        if len(given) != len(own):
            raise ShapeError(
                f"input_features should have length equal to the {len(own):,} columns that were "
                f"fitted, not {len(given):,}."
            )
        renamed = dict(zip(own, given, strict=True))

        def by_position(name: str) -> str:
            return re.sub(r"^\d+", lambda number: str(renamed.get(number[0], number[0])), name)

        return np.array([renamed.get(n) or by_position(n) for n in self._names_out()], object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters and, if `deep`, the steps' as `<step>__<parameter>`."""
        values = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        for label, step in zip(self._labels(), self.steps, strict=True) if deep else ():
            values |= {f"{label}__{name}": value for name, value in step}
        return values

    def set_params(self, **values: Any) -> Self:
        """Change parameters, by the names that `get_params` gives. Steps change at the next fit."""
        for name in values.keys() & self.get_params(deep=False).keys():
            setattr(self, name, values.pop(name))
        changes = defaultdict[int, dict[str, Any]](dict)
        for key, value in values.items():
            if key not in (known := self.get_params()):
                raise JobError(unknown("parameter", key, known))
            label, _, name = key.partition("__")
            changes[self._labels().index(label)][name] = value
        if changes:  # all of a step's at once, since one may be valid only with another
            self.steps = [_changed(step, changes.get(i)) for i, step in enumerate(self.steps)]
        return self

    def _labels(self) -> list[str]:
        names = [step.step_name() for step in self.steps]
        return [
            name if names.count(name) == 1 else f"{name}-{names[: i + 1].count(name)}"
            for i, name in enumerate(names)
        ]

    def set_output(
        self, *, transform: Literal["default", "pandas", "polars"] | None = None
    ) -> Self:
        """Have arrays and frames in memory come back as this kind, rather than as their own."""
        if transform is not None:
            if transform not in _CONTAINERS:
                raise JobError(unknown("kind of output", str(transform), _CONTAINERS))
            self._sklearn_output_config = {"transform": transform}  # the name that `clone` copies
        return self

    def _container(self) -> str:
        """What `set_output` asked for, or else scikit-learn's `transform_output`."""
        if hasattr(self, "_sklearn_output_config"):
            return self._sklearn_output_config["transform"]
        get_config: Any = getattr(sys.modules.get("sklearn"), "get_config", dict)
        return str(get_config().get("transform_output", "default"))

    def __sklearn_tags__(self) -> Any:
        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        keeps = TransformerTags(preserves_dtype=["float64", "float32"])
        return Tags(None, TargetTags(required=False), keeps, input_tags=inputs)


def called_by_scikit_learn() -> bool:
    """Whether the function that asks was called by a library that matches rows by position.

    Its arguments cannot tell: `predict` and `ColumnTransformer` pass no y.
    """
    return str(sys._getframe(2).f_globals.get("__name__")).startswith(_MATCHING_BY_POSITION)


def refuse_moved_rows(place: str | None) -> None:
    """Refuse the step at this place, if there is one, since other data could not follow it."""
    if place is not None:
        raise JobError(
            f"{place}: it may drop, add or reorder rows, which would then be out of line with y, "
            "and with all else that scikit-learn matches by position. Run it first, in a pipeline "
            "of its own, with y as a column: Pipeline(steps, target=...)."
        )


def _changed(step: Step, values: dict[str, Any] | None) -> Step:
    given = {name: getattr(step, name) for name in step.model_fields_set}
    return type(step)(**given | values) if values else step
