"""Compiling loops with numba, on first use.

Importing numba takes longer than a small job, so it waits until a kernel is called. A kernel's
annotations give its one signature, and arguments are converted to fit. numba's cache does not
notice changes in other files, so a kernel calls only helpers from its own. One that calls NumPy's
reductions (`sum`, `all`, `cumsum`) has numba import SciPy whenever it is loaded, which takes 0.2 s.
"""

import functools
import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import NDArray
lazy import numba
lazy from numba.core.compiler_lock import global_compiler_lock
lazy from numba.core.runtime import rtsys


class Shape(NamedTuple):
    """A C-contiguous array argument."""

    dtype: str
    dimensions: int
    written: bool = False


F1 = Annotated[NDArray[np.float64], Shape("float64", 1)]
F2 = Annotated[NDArray[np.float64], Shape("float64", 2)]
F3 = Annotated[NDArray[np.float64], Shape("float64", 3)]
I1 = Annotated[NDArray[np.int64], Shape("int64", 1)]
I2 = Annotated[NDArray[np.int64], Shape("int64", 2)]
B1 = Annotated[NDArray[np.bool_], Shape("bool_", 1)]
U1 = Annotated[NDArray[np.uint64], Shape("uint64", 1)]
OutF1 = Annotated[NDArray[np.float64], Shape("float64", 1, written=True)]
OutF2 = Annotated[NDArray[np.float64], Shape("float64", 2, written=True)]
OutF3 = Annotated[NDArray[np.float64], Shape("float64", 3, written=True)]
OutI1 = Annotated[NDArray[np.int64], Shape("int64", 1, written=True)]

_SCALARS = {int: "int64", float: "float64", bool: "boolean"}
_OPTIONS = {"nogil": True, "error_model": "numpy"}
_compiling = threading.RLock()


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A function for the kernels of the same file to call; it is inlined into them."""
    vars(function)["helper_options"] = {}
    return function


def borrowing[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that makes no array, and so need not count references to those that it is given."""
    vars(function)["helper_options"] = {"_nrt": False}
    return function


def summing[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper whose sums may be taken in any fixed order, so that they can use vector code."""
    vars(function)["helper_options"] = {"fastmath": {"reassoc", "contract"}}
    return function


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function on its first call. It runs without the GIL."""
    hints = [each.annotation for each in inspect.signature(function).parameters.values()]
    shapes = [None if hint in _SCALARS else get_args(hint)[1] for hint in hints]
    compiled: list[Callable[..., Any]] = []

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if not compiled:
            with _compiling:
                compiled[:] = compiled or [_compile(function, hints)]
        converted = (
            value if shape is None or shape.written else np.ascontiguousarray(value, shape.dtype)
            for value, shape in zip(arguments, shapes, strict=True)
        )
        return compiled[0](*converted)

    return cast(Function, call)


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return getattr(numba, _SCALARS[hint])
    dtype, dimensions, written = get_args(hint)[1]
    return numba.types.Array(getattr(numba, dtype), dimensions, "C", readonly=not written)


def _compile(function: Any, hints: list[Any]) -> Callable[..., Any]:
    module = function.__globals__
    for name, value in list(module.items()):
        if inspect.isfunction(value) and hasattr(value, "helper_options"):
            options = vars(value)["helper_options"] | _OPTIONS
            module[name] = numba.njit(value, forceinline=True, **options)
    signature = tuple(map(_numba_type, hints))
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
        if not _load(compiled, signature):
            compiled.compile(signature)
    except RuntimeError, OSError:  # nowhere to write the cache, as in a read-only install
        compiled = numba.njit(signature, **_OPTIONS)(function)
    compiled.disable_compile()
    return cast(Callable[..., Any], compiled)


def _load(compiled: Any, signature: tuple[Any, ...]) -> bool:
    """Take a kernel from numba's cache, if it is there.

    numba's own way first imports all that it could compile, SciPy too, which takes 0.3 s. This
    way is not public, so wherever it fails that one is taken.
    """
    with suppress(Exception), global_compiler_lock:
        rtsys.initialize(compiled.targetctx)
        if found := compiled._cache._load_overload(signature, compiled.targetctx):
            compiled.add_overload(found)
    return bool(compiled.signatures)
