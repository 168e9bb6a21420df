"""A numba type for 64 bytes of numbers side by side, which stay in vector registers.

numba turns only innermost loops into vector code, so by itself it keeps the running totals of a
tile in memory. LLVM maps these lanes onto whatever registers the processor has. This file imports
numba, and so must itself be imported late. After changing it, clear numba's cache.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_WORDS, _COUNTS = (ir.VectorType(ir.IntType(bits), 8) for bits in (64, 32))


class Lanes(types.Type):  # type: ignore[misc]
    """Eight float64, or sixteen int32."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _vector(manager.lookup(lanes.dtype).get_value_type()))


def _operation(result: Callable[[Any], Any] = lambda first: first) -> Callable[[Any], Any]:
    """Make `emit(builder, *values)` callable from kernels. Its first argument decides its type."""

    def decorate(emit: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            pairs = zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True)
            values = (
                context.make_array(type_)(context, builder, value).data
                if isinstance(type_, types.Array)
                else value
                for type_, value in pairs
            )
            return emit(builder, *values) or context.get_dummy_value()

        def typed(context: Any, *given: Any) -> Any:
            return result(given[0])(types.StarArgTuple.from_types(given)), generate

        return intrinsic(typed)

    return decorate


def _vector(element: Any) -> Any:
    return ir.VectorType(element, 8 if element == ir.DoubleType() else 16)


def _call(builder: Any, name: str, *values: Any) -> Any:
    type_ = values[0].type
    signature = ir.FunctionType(type_, [type_] * len(values))
    lanes = f"v{type_.count}" if isinstance(type_, ir.VectorType) else ""
    name = f"llvm.{name}.{lanes}{getattr(type_, 'element', type_).intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _count_bits(builder: Any, combine: Any, a: Any, b: Any, count: Any) -> Any:
    a, b, before = (builder.bitcast(each, _WORDS) for each in (a, b, count))
    return builder.bitcast(builder.add(before, _call(builder, "ctpop", combine(a, b))), count.type)


def _pair_products(builder: Any, a: Any, b: Any, before: Any) -> Any:
    """Written as LLVM knows it, so that it becomes one instruction where there is one."""
    halves, wide = (ir.VectorType(ir.IntType(bits), 32) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(each, halves), wide) for each in (a, b)))
    even, odd = (before.type(list(range(first, 32, 2))) for first in (0, 1))
    sums = builder.add(*(builder.shuffle_vector(products, products, at) for at in (even, odd)))
    return builder.add(before, sums)


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


@_operation(lambda array: Lanes(array.dtype))
def load(builder: Any, array: Any, at: Any) -> Any:
    """The values from a flat position on."""
    type_ = _vector(array.type.pointee)
    return builder.load(builder.bitcast(builder.gep(array, [at]), type_.as_pointer()), align=1)


@_operation(lambda array: types.none)
def store(builder: Any, array: Any, at: Any, a: Any) -> None:
    """Write from a flat position on."""
    builder.store(a, builder.bitcast(builder.gep(array, [at]), a.type.as_pointer()), align=1)


@_operation(Lanes)
def spread(builder: Any, value: Any) -> Any:
    """One value in every lane."""
    type_ = _vector(value.type)
    first = builder.insert_element(type_(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), type_.count)(None))


@_operation(lambda array: array.dtype)
def item(builder: Any, array: Any, at: Any) -> Any:
    """The value at a flat position."""
    return builder.load(builder.gep(array, [at]))


@_operation(lambda lanes: types.int64)
def below(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a < b."""
    return _bits(builder, builder.fcmp_ordered("<", a, b))


@_operation(lambda lanes: types.int64)
def negative(builder: Any, a: Any) -> Any:
    """A bit for each integer below 0."""
    return _bits(builder, builder.icmp_signed("<", a, a.type(None)))


@_operation()
def lowest(builder: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set in one integer."""
    return builder.cttz(bits, cgutils.false_bit)


@_operation(lambda lanes: lanes.dtype)
def total(builder: Any, a: Any) -> Any:
    """The sum of eight floats, in a fixed order."""
    for step in (4, 2, 1):
        a = builder.fadd(a, builder.shuffle_vector(a, a, _COUNTS([at ^ step for at in range(8)])))
    return builder.extract_element(a, ir.IntType(32)(0))


@_operation(lambda address: types.voidptr)
def pointer(builder: Any, address: Any) -> Any:
    """For `numba.carray`, since a kernel can be given many arrays only by their addresses."""
    return builder.inttoptr(address, cgutils.voidptr_t)


_lanewise = _operation()
plus = _lanewise(lambda do, a, b: do.fadd(a, b))
minus = _lanewise(lambda do, a, b: do.fsub(a, b))
times = _lanewise(lambda do, a, b: do.fmul(a, b))
times_plus = _lanewise(lambda do, a, b, c: _call(do, "fmuladd", a, b, c))
size = _lanewise(lambda do, a: _call(do, "fabs", a))
root = _lanewise(lambda do, a: _call(do, "sqrt", a))
power = _lanewise(lambda do, a, b: _call(do, "pow", a, b))
if_below = _lanewise(lambda do, a, b, c, d: do.select(do.fcmp_ordered("<", a, b), c, d))
# Where `a` is NaN, these three give `b`.
greater = _lanewise(lambda do, a, b: do.select(do.fcmp_ordered(">", a, b), a, b))
lesser = _lanewise(lambda do, a, b: do.select(do.fcmp_ordered("<", a, b), a, b))
known = _lanewise(lambda do, a, b: do.select(do.fcmp_ordered("==", a, a), a, b))
# These two add to a count that is held in the bits of a float, until `counted` converts it.
common_bits = _lanewise(lambda do, a, b, count: _count_bits(do, do.and_, a, b, count))
differing_bits = _lanewise(lambda do, a, b, count: _count_bits(do, do.xor, a, b, count))
counted = _lanewise(lambda do, a: do.sitofp(do.trunc(do.bitcast(a, _WORDS), _COUNTS), a.type))
# These are for integers. The last takes each as two int16, and adds both products to a total.
whole_plus = _lanewise(lambda do, a, b: do.add(a, b))
either = _lanewise(lambda do, a, b: do.or_(a, b))
pair_products = _lanewise(_pair_products)
