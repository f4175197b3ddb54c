"""The intrinsics behind `lanes`, which says what each does."""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

_MANTISSA, _ONE = 0x007FFFFF, 0x3F800000
_INTEGER = ir.IntType(32)
intrinsic: Any = extending.intrinsic
"""An intrinsic is called without its first argument, which its type does not tell."""


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes({width})")
        self.width = width

    def of(self, kind: Any) -> Any:
        return ir.VectorType(kind, self.width)


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.of(ir.FloatType()))


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any) -> Any:
    """Of a `kind` in the array that is the first argument, at the index that is the second."""
    array = signature.args[0]
    assert (array.dtype, array.layout) == (types.float32, "C")
    start = context.make_array(array)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(start, [values[1]]), kind.as_pointer())


def _repeated(builder: Any, value: Any, lanes: _Lanes) -> Any:
    first = builder.insert_element(lanes.of(ir.FloatType())(ir.Undefined), value, _INTEGER(0))
    return builder.shuffle_vector(first, first, lanes.of(_INTEGER)(None))


def load(width: int) -> Any:
    lanes = _Lanes(width)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, lanes.of(ir.FloatType()))
        return builder.load(address, align=4)

    return intrinsic(lambda typer, array, index: (lanes(array, types.intp), build))


def load_one(width: int) -> Any:
    lanes = _Lanes(width)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, ir.FloatType())
        return _repeated(builder, builder.load(address), lanes)

    return intrinsic(lambda typer, array, index: (lanes(array, types.intp), build))


def every(width: int) -> Any:
    lanes = _Lanes(width)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeated(builder, values[0], lanes)

    return intrinsic(lambda typer, number: (lanes(types.float32), build))


@intrinsic
def store(typer: Any, array: Any, index: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], address, align=4)

    return types.void(array, types.intp, lanes), build


@intrinsic
def total(typer: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts, width = builder.fpext(values[0], lanes.of(ir.DoubleType())), lanes.width
        while width := width // 2:
            halves = (ir.VectorType(_INTEGER, width)([*range(n, n + width)]) for n in (0, width))
            parts = builder.fadd(*(builder.shuffle_vector(parts, parts, half) for half in halves))
        return builder.extract_element(parts, _INTEGER(0))

    return types.float64(lanes), build


@intrinsic
def bits_and_mantissa(typer: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, integers = values[0].type, lanes.of(_INTEGER)
        bits = builder.bitcast(values[0], integers)
        mantissa = builder.or_(builder.and_(bits, integers(_MANTISSA)), integers(_ONE))
        both = builder.sitofp(bits, floats), builder.bitcast(mantissa, floats)
        return context.make_tuple(builder, signature.return_type, both)

    return types.UniTuple(lanes, 2)(lanes), build


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(typer: Any, a: Any, b: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values, flags=["contract"])

        return a(a, b), build

    @overload(operation)
    def choose(a: Any, b: Any) -> Any:
        def lane_by_lane(a: Any, b: Any) -> Any:
            return apply(a, b)

        return lane_by_lane if isinstance(a, _Lanes) and a == b else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
