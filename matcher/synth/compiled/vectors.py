"""A vector of 16 floats that numba code can use like a number.

The kernels say what runs side by side, so they do not depend on a compiler noticing it, and they
compile quickly. LLVM maps a vector to what the processor has: one AVX-512 register, two of AVX2,
or four of SSE or NEON. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

intrinsic: Any = extending.intrinsic  # its stubs count the typing context as an argument

_FLOATS = types.CPointer(types.float32)
_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)
_INT = ir.IntType(32)

# What the kernels' annotations call a vector, and a pointer to float32.
Vector = Any
Floats = Any


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _shuffle(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    mask = [int(lane) for lane in lanes]
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(mask)), mask))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _vector:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INT(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The place that a call's first two arguments name: an array or pointer, and an offset."""
    source, (kind, offset_kind) = arguments[0], signature.args[:2]
    if isinstance(kind, types.Array):
        source = context.make_array(kind)(context, builder, source).data
    return builder.gep(source, [context.cast(builder, arguments[1], offset_kind, types.intp)])


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def typing(context: Any) -> Any:
        return lambda a, b: _vector if _vector in (a, b) else None

    @lower_builtin(operation, _VectorType, _VectorType)
    @lower_builtin(operation, _VectorType, types.Number)
    @lower_builtin(operation, types.Number, _VectorType)
    def lowering(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (
            _as_vector(context, builder, *pair)
            for pair in zip(arguments, signature.args, strict=True)
        )
        return getattr(builder, instruction)(a, b, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _lanewise(name: str, operands: int = 1) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * operands)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, arguments)

    if operands == 2:
        return intrinsic(lambda typing, a, b: (_vector(_vector, _vector), generate))
    return intrinsic(lambda typing, vector: (_vector(_vector), generate))


sqrt = _lanewise("sqrt")
nearest = _lanewise("rint")
minimum = _lanewise("minnum", 2)
maximum = _lanewise("maxnum", 2)


def aligned(*shape: int, zeros: bool = True) -> np.ndarray:
    """An array of float32 that starts on a vector's boundary, which makes loading it quicker."""
    size = math.prod(shape)
    room = (np.zeros if zeros else np.empty)(size + LANES, np.float32)
    return room[-room.ctypes.data // 4 % LANES :][:size].reshape(shape)


def aligned_copy(values: np.ndarray) -> np.ndarray:
    array = aligned(*values.shape, zeros=False)
    array[:] = values
    return array


def shuffler(lanes: Iterable[int]) -> Any:
    """A function of two vectors that picks these of their 32 lanes."""
    mask = list(lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], arguments[1], mask)

    return intrinsic(lambda typing, a, b: (_vector(_vector, _vector), generate))


def table(values: np.ndarray) -> Any:
    """A function that gives a pointer to these values, compiled in and aligned."""
    data = bytearray(values.astype(np.float32).tobytes())

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        constant = cgutils.global_constant(builder, "table", cgutils.make_bytearray(data))
        constant.align = 4 * LANES
        return builder.bitcast(constant, _FLOAT.as_pointer())

    return intrinsic(lambda typing: (_FLOATS(), generate))


def scratch(size: int) -> Any:
    """A function that gives a pointer to `size` aligned floats on its caller's stack."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        space = cgutils.alloca_once(builder, _FLOAT, size=size)
        space.align = 4 * LANES
        return space

    return intrinsic(lambda typing: (_FLOATS(), generate))


@intrinsic
def at(typing: Any, source: Any, offset: Any) -> Any:
    """A pointer `offset` floats into a contiguous float32 array, or past another pointer."""
    return _FLOATS(source, offset), _address


@intrinsic
def load(typing: Any, source: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(place, _VECTOR.as_pointer()), align=4)

    return _vector(source, offset), generate


def _writer(adds: bool) -> Any:
    """A function of a destination, an offset and a vector, which it stores or adds there."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _address(context, builder, signature, arguments)
        place, vector = builder.bitcast(place, _VECTOR.as_pointer()), arguments[2]
        if adds:
            vector = builder.fadd(builder.load(place, align=4), vector, flags=["contract"])
        builder.store(vector, place, align=4)

    return intrinsic(lambda typing, to, offset, vector: (types.void(to, offset, _vector), generate))


store, add = _writer(adds=False), _writer(adds=True)


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """The number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], number)

    return _vector(number), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (sums,) = arguments
        while (half := sums.type.count // 2) > 0:
            low, high = range(half), range(half, 2 * half)
            sums = builder.fadd(*(_shuffle(builder, sums, sums, part) for part in (low, high)))
        return builder.extract_element(sums, _INT(0))

    return types.float32(_vector), generate
