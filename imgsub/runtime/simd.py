"""Explicit vectors for kernels.

LLVM vectorises long plain loops by itself, but it does not keep a tile of a small matrix in
registers, and it gives up on searches. The values made here are LLVM vectors, which it maps to
whatever instructions the processor has. They take ``+ - * /`` and ``< <= > >=``, with a scalar on
either side. Nothing here checks bounds or wraps negative indices: arrays are padded to fit.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

Vector: TypeAlias = Any
_Typed: TypeAlias = tuple[Any, Callable[..., Any]]

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
#: The float32 values in one register (in two, where registers are 128 bits wide).
LANES: int = 16 if "+avx512f" in _FEATURES else 8
#: Four vectors of this width keep both multiply-add units busy.
WIDE: int = 2 * LANES
#: Rows padded to a multiple of this hold whole vectors of either width, on any processor.
ROW_MULTIPLE = 32

_I32 = ir.IntType(32)


def round_up(count: int, multiple: int = ROW_MULTIPLE) -> int:
    """The first multiple of `multiple` that is at least `count`."""
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line; a vector that straddles two loads at half speed."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"vector({dtype} x {count})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


register_model(_VectorType)(_VectorModel)


def _operation(typer: Callable[..., _Typed | None]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(typer))


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(picks))(picks))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: _VectorType) -> Any:
    if isinstance(given, _VectorType):
        return value
    empty = context.get_value_type(wanted)(ir.Undefined)
    scalar = context.cast(builder, value, given, wanted.dtype)
    seeded = builder.insert_element(empty, scalar, _I32(0))
    return _shuffle(builder, seeded, empty, [0] * wanted.count)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where ``array[index]`` lies, given the two as the first arguments."""
    array_type, index_type = signature.args[:2]
    if isinstance(index_type, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True))
    else:
        given = [(arguments[1], index_type)]
    indices = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    array = context.make_array(array_type)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, array_type, array, indices)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    """Call the LLVM intrinsic `name`, overloaded on the type of the last argument."""
    kind = arguments[-1].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(
        builder.module, function_type, f"llvm.{name}.{suffix}"
    )
    return builder.call(function, arguments, **options)


@_operation
def at(_: Any, array: Any, index: Any) -> _Typed:
    """``array[index]`` without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments))

    return array.dtype(array, index), generate


@_operation
def put(_: Any, array: Any, index: Any, value: Any) -> _Typed:
    """``array[index] = value`` without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        element = context.cast(builder, arguments[2], signature.args[2], array.dtype)
        builder.store(element, _address(context, builder, signature, arguments))

    return types.void(array, index, types.unliteral(value)), generate


@_operation
def choose(_: Any, condition: Any, chosen: Any, otherwise: Any) -> _Typed:
    """``chosen if condition else otherwise`` for scalars of one type, as a conditional move."""
    kind = types.unliteral(chosen)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = builder.select(*arguments)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return kind(condition, kind, kind), generate


@_operation
def load(_: Any, array: Any, index: Any, count: Any) -> _Typed | None:
    """The `count` (a constant) consecutive values that start at ``array[index]``."""
    if not isinstance(count, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = _VectorType(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(vector)
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, kind.as_pointer()), align=1, typ=kind)

    return vector(array, index, count), generate


@_operation
def store(_: Any, array: Any, index: Any, vector: Any) -> _Typed | None:
    """Write a vector over the consecutive values that start at ``array[index]``."""
    if vector.dtype != array.dtype or array.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), 1)

    return types.void(array, index, vector), generate


@_operation
def full(_: Any, array: Any, value: Any, count: Any) -> _Typed | None:
    """A vector of `count` (a constant) copies of `value`, in the element type of `array`."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    vector = _VectorType(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[1], signature.args[1], vector)

    return vector(array, value, count), generate


@_operation
def select(_: Any, mask: Any, chosen: Any, otherwise: Any) -> _Typed:
    """Lane by lane, ``chosen if mask else otherwise``; one of the two may be a scalar."""
    vector = chosen if isinstance(chosen, _VectorType) else otherwise

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pair = [
            _as_vector(context, builder, arguments[i], signature.args[i], vector) for i in (1, 2)
        ]
        return builder.select(arguments[0], *pair)

    return vector(mask, chosen, otherwise), generate


@_operation
def bits(_: Any, mask: Any) -> _Typed:
    """A comparison's outcome as an integer, with lane i in bit i."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), generate


@_operation
def count_bits(_: Any, word: Any) -> _Typed:
    """How many bits are set."""
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@_operation
def lowest_bit(_: Any, word: Any) -> _Typed:
    """The position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return word(word), generate


@_operation
def total(_: Any, vector: Any) -> _Typed:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = context.get_constant(vector.dtype, 0)
        flags = ("reassoc", "nsz")
        return _call(builder, "vector.reduce.fadd", zero.type, zero, *arguments, fastmath=flags)

    return vector.dtype(vector), generate


@_operation
def largest(_: Any, vector: Any) -> _Typed:
    """The largest lane; none may be NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = arguments[0].type.element
        return _call(builder, "vector.reduce.fmax", element, *arguments, fastmath=("nnan", "nsz"))

    return vector.dtype(vector), generate


@_operation
def root(_: Any, vector: Any) -> _Typed:
    """The square root of each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "sqrt", arguments[0].type, *arguments)

    return vector(vector), generate


@_operation
def zip_halves(_: Any, first: Any, second: Any) -> _Typed:
    """Interleave two vectors, and return the two halves of the result."""
    count = first.count
    picks = [lane + side * count for lane in range(count) for side in (0, 1)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        halves = [_shuffle(builder, *arguments, part) for part in (picks[:count], picks[count:])]  # type: ignore[call-arg]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(first, 2)(first, second), generate


@_operation
def converted(_: Any, vector: Any, array: Any) -> _Typed:
    """Integers as floats, or floats as the nearest integers, in the element type of `array`."""
    result = _VectorType(array.dtype, vector.count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, value = context.get_value_type(result), arguments[0]
        if isinstance(vector.dtype, types.Integer):
            return builder.sitofp(value, kind)
        return builder.fptosi(_call(builder, "rint", value.type, value), kind)

    return result(vector, array), generate


@_operation
def add_pairs(_: Any, sums: Any, weights: Any, pair: Any) -> _Typed:
    """Add to each int32 the dot product of a `pair` of int16 with the two packed in its weight.

    LLVM makes one x86 instruction of this, with twice the products of one on floats.
    """
    wide = ir.VectorType(_I32, 2 * sums.count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed = builder.bitcast(arguments[2], _I32)
        factors = arguments[1], _as_vector(context, builder, packed, types.int32, weights)
        halves = (builder.bitcast(f, ir.VectorType(ir.IntType(16), wide.count)) for f in factors)
        products = builder.mul(*(builder.sext(half, wide) for half in halves))
        even, odd = (
            _shuffle(builder, products, products, [*range(first, wide.count, 2)])
            for first in (0, 1)
        )
        return builder.add(arguments[0], builder.add(even, odd))

    return sums(sums, weights, pair), generate


def _define(
    symbols: list[Any], emit: Callable[[Any, Any, Any], Any], compares: bool = False
) -> None:
    """Teach Numba a binary operator on a vector and either a vector or a scalar."""

    def result_type(left: Any, right: Any) -> Any:
        vectors = {kind for kind in (left, right) if isinstance(kind, _VectorType)}
        if len(vectors) != 1:
            return None
        vector = vectors.pop()
        return _VectorType(types.boolean, vector.count) if compares else vector

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, _VectorType))
        pairs = zip(arguments, signature.args, strict=True)
        left, right = (_as_vector(context, builder, *pair, vector) for pair in pairs)
        return emit(builder, left, right)

    for symbol in symbols:
        type_callable(symbol)(lambda _: result_type)
        lower_builtin(symbol, _VectorType, _VectorType)(generate)
        lower_builtin(symbol, _VectorType, types.Number)(generate)
        lower_builtin(symbol, types.Number, _VectorType)(generate)


def _define_arithmetic(instruction: str, *symbols: Any) -> None:
    # "contract" lets a product and a sum fuse into one instruction.
    _define(list(symbols), lambda b, x, y: getattr(b, instruction)(x, y, flags=("contract",)))


def _define_comparison(sign: str, symbol: Any) -> None:
    _define([symbol], lambda b, x, y: b.fcmp_ordered(sign, x, y), compares=True)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)
_define_comparison("<", operator.lt)
_define_comparison("<=", operator.le)
_define_comparison(">", operator.gt)
_define_comparison(">=", operator.ge)


def maximum(first: Vector, second: Vector) -> Vector:
    """Lane by lane, the larger value, or `second` where either is NaN."""
    raise NotImplementedError("only kernels can call this")


def minimum(first: Vector, second: Vector) -> Vector:
    """Lane by lane, the smaller value, or `second` where either is NaN."""
    raise NotImplementedError("only kernels can call this")


_define([minimum], lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_define([maximum], lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
