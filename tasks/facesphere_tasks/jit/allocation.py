"""The intrinsics behind `empty` and `zeros`.

Numba compiles NumPy's anew for each shape and type, which doubles the time that a small kernel
takes to compile. These are written straight into the kernel. The array starts at a cache line,
since a load across two lines costs double.
"""

from typing import Any

from numba import extending, types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

CACHE_LINE = 64


def allocator(is_zeroed: bool) -> Any:
    @extending.intrinsic
    def allocate(typer: Any, shape: Any, dtype: Any) -> Any:
        is_tuple = isinstance(shape, types.BaseTuple)
        kinds = list(shape) if is_tuple else [shape]
        result = types.Array(dtype.dtype, len(kinds), "C")

        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = cgutils.unpack_tuple(builder, values[0]) if is_tuple else values[:1]
            sizes = [
                context.cast(builder, *own, types.intp) for own in zip(given, kinds, strict=True)
            ]
            item = context.get_abi_sizeof(context.get_data_type(result.dtype))
            strides = [context.get_constant(types.intp, item)]
            for size in reversed(sizes):
                strides.insert(0, builder.mul(strides[0], size))
            memory = context.nrt.meminfo_alloc_aligned(builder, strides[0], CACHE_LINE)
            data = context.nrt.meminfo_data(builder, memory)
            if is_zeroed:
                cgutils.memset(builder, data, strides[0], 0)
            array = context.make_array(result)(context, builder)
            data = builder.bitcast(data, array.data.type)
            populate_array(array, data, sizes, strides[1:], strides[-1], memory)
            return array._getvalue()

        return result(shape, dtype), build

    return allocate
