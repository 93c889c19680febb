"""A SIMD register of float32 values as a numba type, since numba cannot vectorise these kernels by itself.

Arrays may have any strides, except that the last axis must be contiguous. No index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from avcap.core.compiled import kernel
from avcap.kernels.int16.instructions import AVX2, best_instructions

INSTRUCTIONS = best_instructions() or AVX2
LANES = INSTRUCTIONS.lanes
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
# Adding this to a float32 rounds it to an integer, and leaves that integer in the low bits.
ROUNDER = 1.5 * 2**23
Matrix, Row = types.float32[:, :], types.float32[::1]  # for the signatures of kernels
intrinsic: Any = numba.extending.intrinsic  # numba's type stubs wrongly count the typing context as an argument
inlined = numba.njit(nogil=True, error_model="numpy", forceinline=True)


def compiled(*arguments: types.Type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Compile a function that Python calls. Its machine code is cached separately for each instruction set."""

    def compile_now(function: Callable[..., None]) -> Callable[..., None]:
        function.__qualname__ += f"_{INSTRUCTIONS.name}"
        dispatcher: Any = kernel(function)
        dispatcher.compile(arguments)
        dispatcher.disable_compile()
        return dispatcher

    return compile_now


class VectorType(types.Type):
    pass


vector = VectorType("vector")
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def splat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """A vector with `value` in every lane."""
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, ir.IntType(32)(0)), empty, INTEGERS(None))


def address(context: Any, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, index: list[ir.Value]) -> ir.Value:
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), index)


def _call(builder: ir.IRBuilder, name: str, returns: ir.Type, *arguments: ir.Value, **flags: Any) -> ir.Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **flags)


def _lanewise(emit: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> Any:
    """Make an elementwise function of two vectors. A scalar argument is broadcast."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        operands = [
            value if kind == vector else splat(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return intrinsic(lambda _, a, b: (vector(a, b), generate))


def _define_operator(python_operator: Any, instruction: str) -> None:
    function = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    overload(python_operator, inline="always")(lambda a, b: (lambda a, b: function(a, b)) if vector in (a, b) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

# Both return `b` if either argument is NaN.
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@_lanewise
def low_halves(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """In each lane, the low 16 bits of `a` and then those of `b`."""
    low, high = builder.bitcast(a, INTEGERS), builder.bitcast(b, INTEGERS)
    joined = builder.or_(builder.and_(low, INTEGERS([0xFFFF] * LANES)), builder.shl(high, INTEGERS([16] * LANES)))
    return builder.bitcast(joined, FLOATS)


@_lanewise
def _times_power_of_two(builder: ir.IRBuilder, x: ir.Value, rounded: ir.Value) -> ir.Value:
    """x 2^n, where `rounded` is n + ROUNDER."""
    exponent = builder.shl(builder.bitcast(rounded, INTEGERS), INTEGERS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(x, INTEGERS), exponent), FLOATS)


@inlined
def exp(x: Any) -> Any:
    """Accurate to a relative error of 4e-6. Arguments are clamped to [-40, 40]."""
    x = minimum(40, maximum(-40, x)) * 1.4426950408889634
    rounded = x + ROUNDER
    f = x - (rounded - ROUNDER)  # 2^x = 2^n 2^f, where 2^f is computed by its Taylor series
    series = 1 + f * (0.69314718 + f * (0.24022651 + f * (0.05550411 + f * (0.00961813 + f * 0.00133336))))
    return _times_power_of_two(series, rounded)


@intrinsic
def filled(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        return splat(builder, context.cast(builder, values[0], value, types.float32))

    return vector(value), generate


def _function_of_one(name: str, returns: types.Type, *leading: ir.Value, **flags: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        return _call(builder, f"llvm.{name}.v{LANES}f32", context.get_value_type(returns), *leading, *values, **flags)

    return intrinsic(lambda _, x: (returns(vector), generate))


sqrt = _function_of_one("sqrt", vector)
total = _function_of_one("vector.reduce.fadd", types.float32, ir.FloatType()(0), fastmath=["reassoc"])
largest = _function_of_one("vector.reduce.fmax", types.float32, fastmath=["nnan"])


def _pointer(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
    """A pointer to the vector at `array[index]`, where `array` and `index` are the intrinsic's first arguments."""
    index = context.cast(builder, values[1], signature.args[1], types.UniTuple(types.intp, signature.args[0].ndim))
    element = address(context, builder, signature.args[0], values[0], cgutils.unpack_tuple(builder, index))
    return builder.bitcast(element, FLOATS.as_pointer())


def _first_lanes(builder: ir.IRBuilder, count: ir.Value) -> ir.Value:
    return builder.icmp_signed("<", INTEGERS(list(range(LANES))), splat(builder, builder.trunc(count, ir.IntType(32))))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        return builder.load(_pointer(context, builder, signature, values), align=4)

    return vector(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values), align=4)

    return types.none(array, index, vector), generate


@intrinsic
def load_first_or(_: Any, array: Any, index: Any, count: Any, other: Any) -> Any:
    """Load at most `count` lanes, and take the remaining lanes from `other`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        pointer, mask = _pointer(context, builder, signature, values), _first_lanes(builder, values[2])
        return _call(builder, f"llvm.masked.load.v{LANES}f32.p0", FLOATS, pointer, ir.IntType(32)(4), mask, values[3])

    return vector(array, index, types.intp, vector), generate


@inlined
def load_first(array: Any, index: Any, count: int) -> Any:
    return load_first_or(array, index, count, filled(0))


@intrinsic
def _store_masked(_: Any, array: Any, index: Any, value: Any, count: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> None:
        pointer, mask = _pointer(context, builder, signature, values), _first_lanes(builder, values[3])
        _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), values[2], pointer, ir.IntType(32)(4), mask)

    return types.none(array, index, vector, types.intp), generate


@inlined
def store_first(array: Any, index: Any, value: Any, count: int) -> None:
    """Writes at most `count` lanes."""
    if count >= LANES:  # a masked store is slow on AMD
        store(array, index, value)
    elif count > 0:
        _store_masked(array, index, value, count)
