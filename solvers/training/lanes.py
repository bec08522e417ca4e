"""A SIMD register of float32 for numba kernels, with the few operations that they need.

LLVM's own vectoriser leaves loops of a few dozen entries half scalar, and keeps no block of sums in registers.
Nothing here checks bounds, and an array's last axis must be contiguous wherever a register is loaded or stored.
"""

import itertools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16 if "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES) else 8
ROWS = 4  # of a block: with three registers in each, its sums and factors fill the sixteen of AVX2

Register: TypeAlias = Any  # it exists only in compiled code

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FAST = ("contract", "reassoc", "nnan", "nsz")


class _Register(types.Type):  # type: ignore[misc]
    pass


_REGISTER = _Register("Register")
register_model(_Register)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_registers(context, builder, array, *arguments), align=4)

    return _REGISTER(array, types.intp, types.intp), build


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _registers(context, builder, array, *arguments[:3]), align=4)

    return types.void(array, types.intp, types.intp, _REGISTER), build


@intrinsic
def spread(_: Any, number: Any) -> Any:
    return _REGISTER(types.float32), lambda _, builder, __, arguments: _spread(builder, arguments[0])


def _reduction(name: str, *first: Any) -> Any:
    @intrinsic
    def reduced(_: Any, value: Any) -> Any:
        def build(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
            kind = ir.FunctionType(ir.FloatType(), [*(number.type for number in first), _VECTOR])
            reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.{name}.v{LANES}f32")
            return builder.call(reduce, [*first, *arguments], fastmath=_FAST)

        return types.float32(_REGISTER), build

    return reduced


total, greatest = _reduction("fadd", ir.FloatType()(0)), _reduction("fmax")


@intrinsic
def above(_: Any, first: Any, second: Any) -> Any:
    """A bit for each lane in which the first is greater."""

    def build(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_REGISTER, _REGISTER), build


def block_product(width: int) -> Any:
    """C = A B, or C += A B, on the block of ROWS rows by `width` registers that starts at (j, i) in C."""

    @intrinsic
    def product(_: Any, C: Any, A: Any, B: Any, j: Any, i: Any, depth: Any, add: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            c, a, b, j, i, depth, add = arguments
            rows, columns = (
                [builder.add(j, j.type(r)) for r in range(ROWS)],
                [builder.add(i, i.type(LANES * w)) for w in range(width)],
            )
            places = [_registers(context, builder, C, c, row, column) for row in rows for column in columns]
            sums = [
                cgutils.alloca_once_value(builder, builder.select(add, builder.load(place, align=4), _VECTOR(None)))
                for place in places
            ]
            with cgutils.for_range(builder, depth) as loop:
                left = [_spread(builder, builder.load(_entry(context, builder, A, a, row, loop.index))) for row in rows]
                right = [
                    builder.load(_registers(context, builder, B, b, loop.index, column), align=4) for column in columns
                ]
                for held, factors in zip(sums, itertools.product(left, right), strict=True):
                    builder.store(
                        builder.fadd(builder.load(held), builder.fmul(*factors, flags=_FAST), flags=_FAST), held
                    )
            for place, held in zip(places, sums, strict=True):
                builder.store(builder.load(held), place, align=4)

        return types.void(C, A, B, types.intp, types.intp, types.intp, types.boolean), build

    return product


def _entry(context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any) -> Any:
    return cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, array), [row, column]
    )


def _registers(context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any) -> Any:
    start = _entry(context, builder, kind, array, row, row.type(0))
    return builder.bitcast(builder.gep(start, [column]), _VECTOR.as_pointer())


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _lane_by_lane(function: Callable[..., Any], build: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: _REGISTER if a == b == _REGISTER else None)
    lower_builtin(function, _Register, _Register)(lambda _, builder, __, arguments: build(builder, *arguments))


for _function in (operator.add, operator.iadd):
    _lane_by_lane(_function, lambda builder, a, b: builder.fadd(a, b, flags=_FAST))
_lane_by_lane(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FAST))
_lane_by_lane(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FAST))
_lane_by_lane(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_lane_by_lane(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
