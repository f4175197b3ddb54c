"""Vectors of float32 that a kernel works on at once, whatever the processor.

Numba vectorises a simple loop by itself, but cannot be told to keep a tile of sums in registers.
The kernels that compare all pairs of scans need that. `+`, `-`, `*` and `/` work lane by lane; a
product and a sum may be fused, and nothing else is reordered. Arrays are contiguous float32, an
index counts in their flat order, and nothing checks it.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.extending import models, overload, register_model

REGISTER_LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
"""For a kernel that needs most of the registers, whose lanes must then fit in one each."""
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


def read_only(array: np.ndarray) -> np.ndarray:
    """As contiguous float32. Numba would compile a kernel twice for writable arrays and others."""
    view = np.ascontiguousarray(array, np.float32).view()
    view.flags.writeable = False
    return view


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any) -> Any:
    """Of a `kind` in the array that is the first argument, at the index that is the second."""
    array = signature.args[0]
    assert (array.dtype, array.layout) == (types.float32, "C")
    start = context.make_array(array)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(start, [values[1]]), kind.as_pointer())


def loaders(width: int) -> tuple[Any, Any, Any]:
    """Three ways to fill `width` lanes.

    `load(array, index)` takes the numbers from there on, `load_one(array, index)` repeats the one
    that is there, and `every(number)` repeats that.
    """
    lanes = _Lanes(width)
    floats = lanes.of(ir.FloatType())

    def repeated(builder: Any, value: Any) -> Any:
        first = builder.insert_element(floats(ir.Undefined), value, _INTEGER(0))
        return builder.shuffle_vector(first, first, lanes.of(_INTEGER)(None))

    @intrinsic
    def load(typer: Any, array: Any, index: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, signature, values, floats), align=4)

        return lanes(array, types.intp), build

    @intrinsic
    def load_one(typer: Any, array: Any, index: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature, values, ir.FloatType())
            return repeated(builder, builder.load(address))

        return lanes(array, types.intp), build

    @intrinsic
    def every(typer: Any, number: Any) -> Any:
        return lanes(types.float32), lambda _, builder, __, values: repeated(builder, values[0])

    return load, load_one, every


@intrinsic
def store(typer: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], address, align=4)

    return types.void(array, types.intp, lanes), build


@intrinsic
def total(typer: Any, lanes: Any) -> Any:
    """The sum of the lanes, in float64."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts, width = builder.fpext(values[0], lanes.of(ir.DoubleType())), lanes.width
        while width := width // 2:
            halves = (ir.VectorType(_INTEGER, width)([*range(n, n + width)]) for n in (0, width))
            parts = builder.fadd(*(builder.shuffle_vector(parts, parts, half) for half in halves))
        return builder.extract_element(parts, _INTEGER(0))

    return types.float64(lanes), build


@intrinsic
def bits_and_mantissa(typer: Any, lanes: Any) -> Any:
    """Of positive numbers m 2ᵉ, with m from 1 to 2: their bits, 2²³ (e + 126 + m); and m."""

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
