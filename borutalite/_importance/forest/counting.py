"""The forest's inner loop: over a list of rows, count each feature's codes at or below its cuts.

All statistics of the forest derive from these counts. The loop is written in LLVM's portable vector
form, because its one-byte counters then stay in registers. It is equivalent to

    for row in rows[start:stop]:
        counts[:n_cuts] += codes[block, permutation[row]] & mask <= cuts[:n_cuts]

where `counts` and `cuts` are flat arrays of (n_cuts, BLOCK_WIDTH), and bytes compare as signed.

It prefetches the same rows of the next block, which callers visit next. Rows come in random order,
so a wide table would otherwise wait for memory on each of them.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .blocks import BLOCK_WIDTH

FULL_MASK = 0xFF  # the mask for codes that are not packed
_MAX_RUN = 255  # the most rows that one-byte counters can take
_PREFETCH_DISTANCE = 32  # rows; about as long as memory takes to answer
_MAX_PREFETCHED_ROWS = 2**14  # more rows would be evicted before their turn

_BYTES = ir.VectorType(ir.IntType(8), BLOCK_WIDTH)
_COUNTS = ir.VectorType(ir.IntType(32), BLOCK_WIDTH)


def make_counter(n_cuts: int) -> Any:
    """Return `count(codes, block, mask, permutation, rows, start, stop, cuts, counts)`, for
    kernels.

    Arrays are C-contiguous: `codes` and `cuts` of uint8, the others of int32.
    """

    def count(
        typing: Any,
        codes: Any,
        block: Any,
        mask: Any,
        permutation: Any,
        rows: Any,
        start: Any,
        stop: Any,
        cuts: Any,
        counts: Any,
    ) -> Any:
        index = types.intp
        signature = types.none(codes, index, index, permutation, rows, index, index, cuts, counts)
        return signature, partial(_generate_loop, n_cuts)

    return intrinsic(count)


def _generate_loop(n_cuts: int, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    from numba.core import cgutils  # not a stable API, so `import borutalite` must not need it

    codes, block, mask, permutation, rows, start, stop, cuts, counts = (
        context.make_array(value_type)(context, builder, value)
        if isinstance(value_type, types.Array)
        else value
        for value_type, value in zip(signature.args, arguments, strict=True)
    )
    intp = start.type

    def load_index(array: Any, i: Any) -> Any:
        return builder.sext(builder.load(builder.gep(array.data, [i])), intp)

    def cast_to_vector(pointer: Any, value_type: Any) -> Any:
        return builder.bitcast(pointer, value_type.as_pointer())

    def take_minimum(a: Any, b: Any) -> Any:
        return builder.select(builder.icmp_signed("<", a, b), a, b)

    n_blocks, n_rows, _ = cgutils.unpack_tuple(builder, codes.shape)
    fits_cache = builder.icmp_signed("<=", rows.nitems, intp(_MAX_PREFETCHED_ROWS))
    next_index = builder.add(block, builder.zext(fits_cache, intp))
    next_index = take_minimum(next_index, builder.sub(n_blocks, intp(1)))
    this_block, next_block = (
        builder.gep(codes.data, [builder.mul(builder.mul(b, n_rows), intp(BLOCK_WIDTH))])
        for b in (block, next_index)
    )

    def list_vectors(array: Any, value_type: Any) -> list[Any]:
        return [
            cast_to_vector(builder.gep(array.data, [intp(k * BLOCK_WIDTH)]), value_type)
            for k in range(n_cuts)
        ]

    cut_vectors = [builder.load(pointer, align=1) for pointer in list_vectors(cuts, _BYTES)]
    masks = builder.insert_element(_BYTES(None), builder.trunc(mask, _BYTES.element), intp(0))
    masks = builder.shuffle_vector(masks, masks, _COUNTS(None))
    byte_counts = [cgutils.alloca_once(builder, _BYTES) for _ in cut_vectors]
    with cgutils.for_range_slice(builder, start, stop, intp(_MAX_RUN)) as (run, _):
        end = take_minimum(builder.add(run, intp(_MAX_RUN)), stop)
        for byte_count in byte_counts:
            builder.store(_BYTES(None), byte_count)
        with cgutils.for_range_slice(builder, run, end, intp(1)) as (i, _):
            offset = builder.mul(load_index(permutation, load_index(rows, i)), intp(BLOCK_WIDTH))
            row = builder.load(cast_to_vector(builder.gep(this_block, [offset]), _BYTES), align=1)
            row = builder.and_(row, masks)
            for cut, byte_count in zip(cut_vectors, byte_counts, strict=True):
                is_left = builder.zext(builder.icmp_signed("<=", row, cut), _BYTES)
                builder.store(builder.add(builder.load(byte_count), is_left), byte_count)
            if n_cuts > 1:  # so much work for each row hides the next rows from the processor
                ahead_index = take_minimum(
                    builder.add(i, intp(_PREFETCH_DISTANCE)), builder.sub(stop, intp(1))
                )
                ahead = builder.mul(
                    load_index(permutation, load_index(rows, ahead_index)), intp(BLOCK_WIDTH)
                )
                _prefetch(builder, builder.gep(this_block, [ahead]))
            _prefetch(builder, builder.gep(next_block, [offset]))
        for totals, byte_count in zip(list_vectors(counts, _COUNTS), byte_counts, strict=True):
            widened = builder.zext(builder.load(byte_count), _COUNTS)
            builder.store(builder.add(builder.load(totals, align=4), widened), totals, align=4)
    return context.get_dummy_value()


def _prefetch(builder: Any, pointer: Any) -> None:
    flags = [ir.IntType(32)(flag) for flag in (0, 2, 1)]  # read, L2 locality, data cache
    value_type = ir.FunctionType(ir.VoidType(), [pointer.type, *(flag.type for flag in flags)])
    function = builder.module.declare_intrinsic("llvm.prefetch", fnty=value_type)
    builder.call(function, [pointer, *flags])
