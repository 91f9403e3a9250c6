"""Sixteen floats that numba treats as one number.

LLVM's automatic vectoriser gives up on loops that call exp or branch, and handles short loops badly. With this type a
kernel says what runs in parallel, and LLVM maps it to whatever the CPU has. Scalars broadcast. Loads and stores check
no bounds, so arrays are padded to a multiple of `WIDTH`.
"""

import math
import operator
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from hyt_core.settings.digest import digest

WIDTH = 16

_F = TypeVar("_F", bound=Callable[..., Any])
_FUSE = ("contract",)  # allows fused multiply-add, and keeps NaN and infinity meaningful


def kernel(function: _F) -> _F:
    """Compile on first use, and cache on disk.

    numba drops a cached kernel only when the kernel's own file changes, and not when a helper in another file does.
    It names the cache after the function, so the name gets a hash of every source file of this package.
    """
    function.__qualname__ += f"_{sources_digest(Path(__file__).parent)}"
    return cast(_F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


@cache
def sources_digest(folder: Path) -> str:
    return digest([path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.py"))])


def inlined(function: _F) -> _F:
    """A kernel's helper, compiled into each caller: a call would pass its lanes through memory."""
    return cast(_F, numba.njit(forceinline=True, error_model="numpy")(function))


@numba.njit(forceinline=True, fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def row_dot(a: NDArray[np.float32], i: int, b: NDArray[np.float32], j: int, count: int) -> np.float32:
    """Return ⟨a[i], b[j]⟩ over the first `count` columns, which need not be padded."""
    product = np.float32(0)
    for m in range(count):
        product += a[i, m] * b[j, m]
    return product


def aligned_zeros(rows: int, columns: int) -> NDArray[np.float32]:
    """Starts on a cache line. numpy promises only 16 bytes, which would split half of all loads over two lines."""
    spare = np.zeros(rows * columns + WIDTH, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: rows * columns].reshape(rows, columns)


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.element).get_value_type(), WIDTH))


_SINGLE, _DOUBLE = Lanes(types.float32), Lanes(types.float64)


def _broadcast(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    blank = ir.Constant(context.get_value_type(lanes), None)
    first = builder.insert_element(blank, context.cast(builder, value, given, lanes.element), ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None))


def _define(function: Any, arity: int, emit: Callable[..., Any]) -> Any:
    """Makes `function` work on lanes of one precision, mixed with scalars; `emit` writes its instructions."""

    def result(*given: Any) -> Lanes | None:
        lanes = {item for item in given if isinstance(item, Lanes)}
        return (
            lanes.pop() if len(lanes) == 1 and all(isinstance(item, Lanes | types.Number) for item in given) else None
        )

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, signature.return_type) for pair in pairs))

    typers = {
        1: lambda a: result(a),
        2: lambda a, b: result(a, b),
        3: lambda a, b, c: result(a, b, c),
        4: lambda a, b, c, d: result(a, b, c, d),
    }
    type_callable(function)(lambda context: typers[arity])
    lower_builtin(function, Lanes, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, Lanes)(lower)
    return function


def _operation(arity: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorates an emitter; kernels call the result without the builder."""
    return lambda emit: _define(emit, arity, emit)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSE)


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), 2, _arithmetic("f" + _name.removeprefix("true")))


def _like(x: Any, value: float) -> Any:
    return ir.Constant(x.type, [value] * WIDTH)


def _horner(builder: Any, x: Any, coefficients: list[float]) -> Any:
    total = _like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = builder.fadd(builder.fmul(total, x, flags=_FUSE), _like(x, coefficient), flags=_FUSE)
    return total


def _is_double(x: Any) -> bool:
    return isinstance(x.type.element, ir.DoubleType)


@_operation(4)
def if_below(builder: Any, x: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, bound), then, otherwise)


@_operation(2)
def maximum(builder: Any, x: Any, floor: Any) -> Any:
    """A NaN in x stays."""
    return if_below(builder, x, floor, floor, x)


@_operation(1)
def sqrt(builder: Any, x: Any) -> Any:
    name = f"llvm.sqrt.v{WIDTH}f{64 if _is_double(x) else 32}"
    return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(x.type, [x.type]), name), [x])


@_operation(1)
def inverse_sqrt(builder: Any, x: Any) -> Any:
    """For positive normal numbers. Where the CPU has an estimate, LLVM refines that to within 2 ulp and spares the
    divider, which a square root occupies for far longer."""
    root = sqrt(builder, x)
    root.fastmath.add("fast")
    return builder.fdiv(_like(x, 1.0), root, flags=("fast",))


@_operation(1)
def exp(builder: Any, x: Any) -> Any:
    """For x up to about 80. Relative error 3e-7 in single precision for moderate x, and 1e-11 in double."""
    bits, mantissa, bias, degree = (64, 52, 1023, 9) if _is_double(x) else (32, 23, 127, 6)
    power = maximum(builder, builder.fmul(x, _like(x, math.log2(math.e))), _like(x, -float(bias)))
    rounder = _like(x, 1.5 * 2**mantissa + bias)  # adding it leaves round(power) + bias in the low bits
    rounded = builder.fadd(power, rounder)
    fraction = builder.fsub(power, builder.fsub(rounded, rounder))
    integer = builder.bitcast(rounded, ir.VectorType(ir.IntType(bits), WIDTH))
    scale = builder.bitcast(builder.shl(integer, _like(integer, mantissa)), x.type)
    taylor = [math.log(2) ** n / math.factorial(n) for n in range(degree + 1)]
    return builder.fmul(_horner(builder, fraction, taylor), scale)


@_operation(1)
def log(builder: Any, x: Any) -> Any:
    """For positive normal doubles; absolute error 1e-12."""
    integer = builder.bitcast(x, ir.VectorType(ir.IntType(64), WIDTH))
    one, root_half = 0x3FF0000000000000, 0x3FE6A09E667F3BCD
    biased = builder.lshr(builder.add(integer, _like(integer, one - root_half)), _like(integer, 52))
    shift = builder.sub(builder.shl(biased, _like(integer, 52)), _like(integer, one))
    mantissa = builder.bitcast(builder.sub(integer, shift), x.type)  # in [√½, √2)
    exponent = builder.fsub(
        builder.bitcast(builder.or_(biased, _like(integer, 0x433 << 52)), x.type), _like(x, 2.0**52 + 1023)
    )
    z = builder.fdiv(builder.fsub(mantissa, _like(x, 1.0)), builder.fadd(mantissa, _like(x, 1.0)))
    atanh = builder.fmul(z, _horner(builder, builder.fmul(z, z), [2 / (2 * n + 1) for n in range(7)]))
    return builder.fadd(atanh, builder.fmul(exponent, _like(x, math.log(2))))


def _shuffled(builder: Any, x: Any, order: Iterable[int]) -> Any:
    lanes = list(order)
    return builder.shuffle_vector(x, x, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes))


@_operation(3)
def turned(builder: Any, x: Any, turns: Any, direction: Any) -> Any:
    """Rotate each pair of neighbouring lanes by its cosine and sine in `turns`, or with a direction of −1 back."""
    cos = _shuffled(builder, turns, (lane & ~1 for lane in range(WIDTH)))
    sin = _shuffled(builder, turns, (lane | 1 for lane in range(WIDTH)))
    partners = _shuffled(builder, x, (lane ^ 1 for lane in range(WIDTH)))
    signs = builder.fmul(direction, ir.Constant(x.type, [-1.0, 1.0] * (WIDTH // 2)))
    return builder.fadd(builder.fmul(x, cos), builder.fmul(partners, builder.fmul(sin, signs)))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    index = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], array, index)
    return builder.bitcast(pointer, context.get_value_type(_lanes_of(signature.args[0])).as_pointer())


def _lanes_of(array: Any) -> Lanes | None:
    """Return the type of a matrix's lanes, or None for any other array."""
    if not isinstance(array, types.Array) or (array.ndim, array.layout) != (2, "C"):
        return None
    return {types.float32: _SINGLE, types.float64: _DOUBLE}.get(array.dtype)


def _is_matrix(array: Any) -> bool:
    return _lanes_of(array) is _SINGLE


_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


@_intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + WIDTH]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    lanes = _lanes_of(matrix)
    return None if lanes is None else (lanes(matrix, row, column), emit)


@_intrinsic
def pick(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column]` without numba's handling of negative indices."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.bitcast(_address(context, builder, signature, values), ir.FloatType().as_pointer()))

    return (types.float32(matrix, row, column), emit) if _is_matrix(matrix) else None


@_intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """The reverse of `load`. Doubles are rounded for a matrix of singles."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rounded = builder.fptrunc(values[3], context.get_value_type(_lanes_of(matrix)))
        builder.store(rounded, _address(context, builder, signature, values), align=4)

    return (types.void(matrix, row, column, value), emit) if _is_matrix(matrix) or _lanes_of(matrix) is value else None


@_intrinsic
def add_to(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(builder.fadd(builder.load(address, align=4), values[3], flags=_FUSE), address, align=4)

    return (types.void(matrix, row, column, _SINGLE), emit) if _is_matrix(matrix) else None


@_intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Starts fetching what `load` would read."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, word = _address(context, builder, signature, values), ir.IntType(32)
        declared = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # a read, to be kept, of data

    return (types.void(matrix, row, column), emit) if _is_matrix(matrix) else None


@_intrinsic
def splat(typing: Any, number: Any) -> Any:
    return _SINGLE(number), lambda context, builder, _, values: _broadcast(context, builder, values[0], number, _SINGLE)


@_intrinsic
def counting(typing: Any) -> Any:
    """0, 1, … WIDTH − 1."""
    return _SINGLE(), lambda context, *_: ir.Constant(context.get_value_type(_SINGLE), list(map(float, range(WIDTH))))


@_intrinsic
def widen(typing: Any, x: Any) -> Any:
    return _DOUBLE(x), lambda context, builder, _, values: builder.fpext(values[0], context.get_value_type(_DOUBLE))


def _reduced(builder: Any, rest: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the two halves of the lanes, again and again, down to a scalar."""
    count = WIDTH
    while count > 1:
        count //= 2
        rest = combine(*(_shuffled(builder, rest, range(i, i + count)) for i in (0, count)))
    return builder.extract_element(rest, ir.IntType(32)(0))


@_intrinsic
def total(typing: Any, x: Any) -> Any:
    """The sum over the lanes, as a scalar."""
    return x.element(x), lambda context, builder, _, values: _reduced(builder, values[0], builder.fadd)


@_intrinsic
def largest(typing: Any, x: Any) -> Any:
    return x.element(x), lambda context, builder, _, values: _reduced(builder, values[0], partial(maximum, builder))
