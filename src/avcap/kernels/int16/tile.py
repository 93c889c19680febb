"""The innermost loop of a product: ROWS rows of the left matrix times one panel, summed in twelve registers."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from avcap.kernels.int16.simd import FLOATS, INSTRUCTIONS, INTEGERS, LANES, address, intrinsic, splat, vector

ROWS = 6
UNROLLED = 4  # pairs per loop iteration; it divides LANES, and so the number of pairs in any row
_OUTPUTS = ir.LiteralStructType([INTEGERS] * 4)
_REGISTER = "v" if LANES == 16 else "x"  # LLVM's constraints for AVX-512's registers and for AVX2's

# Inline assembly is used because LLVM's intrinsics change between versions, and because LLVM would substitute
# instructions that the user has ruled out with ONEDNN_MAX_CPU_ISA.
binding.initialize_native_asmparser()


def _multiply_add(builder: ir.IRBuilder, sums: list[ir.Value], pair: ir.Value, halves: list[ir.Value]) -> None:
    constraints = "=&R,=&R,=&R,=&R,R,R,0,1,3".replace("R", _REGISTER)
    operands, signature = [*halves, *map(builder.load, sums), pair], ir.FunctionType(_OUTPUTS, [INTEGERS] * 5)
    results = builder.asm(signature, INSTRUCTIONS.multiply_add, constraints, operands, side_effect=True)
    for half, place in enumerate(sums):
        builder.store(builder.extract_value(results, half), place)


@intrinsic
def tile_sums(_: Any, pairs: Any, first_row: Any, panels: Any, panel: Any) -> Any:
    """The dot products of ROWS rows with the rows of one panel, as two vectors for each row."""
    row_type = types.UniTuple(vector, 2)

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        left, top, right, number = values
        index = number.type
        length = builder.extract_value(context.make_array(panels)(context, builder, right).shape, 1)
        rows = [address(context, builder, pairs, left, [builder.add(top, index(i)), index(0)]) for i in range(ROWS)]
        start = address(context, builder, panels, right, [number, index(0), index(0)])
        start = builder.bitcast(start, INTEGERS.as_pointer())
        sums = [[cgutils.alloca_once_value(builder, INTEGERS(None)) for _ in range(2)] for _ in rows]
        with cgutils.for_range_slice(builder, index(0), length, index(UNROLLED)) as (first_pair, _):
            for step in range(UNROLLED):
                k = builder.add(first_pair, index(step))
                both = builder.gep(start, [builder.add(k, k)])
                halves = [builder.load(builder.gep(both, [index(half)]), align=4) for half in range(2)]
                for row, row_sums in zip(rows, sums, strict=True):
                    pair = splat(builder, builder.load(builder.gep(row, [k])))
                    _multiply_add(builder, row_sums, pair, halves)
        floats = [[builder.sitofp(builder.load(place), FLOATS) for place in row_sums] for row_sums in sums]
        return context.make_tuple(
            builder, signature.return_type, [context.make_tuple(builder, row_type, row_sums) for row_sums in floats]
        )

    return types.UniTuple(row_type, ROWS)(pairs, types.intp, panels, types.intp), generate
