"""The cases of `sync.cu`."""

from collections.abc import Iterator

import numpy as np
from numpy import int32, uint32, uint64

from ..case import Case, Output, Random, output


def from_zero(expected: np.ndarray | list[int]) -> Output:
    return output(expected, int32, initial=0)


def cases(random: Random) -> Iterator[Case]:
    rows = random.integers(-1000, 1000, (5, 128))
    values = rows.ravel()

    few = values[:128]
    folds = from_zero([few.sum(), few.min(), few.max(), np.bitwise_xor.reduce(few)])
    product = output([(few[::8] | 1).astype(uint64).prod()], uint64, initial=1)
    yield Case("atomic_folds", 2, 64, [few, folds, product])
    yield Case("lock_in_shared_memory", 2, 64, [few, output(few.reshape(2, 64).sum(1), int32)])
    yield Case("lock_in_global_memory", 2, 48, [few, from_zero([0]), from_zero([few[:96].sum()])])

    sums = [output(rows.sum(1), int32), output([5], uint32, initial=0), output([rows.sum()], int32)]
    yield Case("last_block_sum", 5, 128, [rows, *sums])
    yield Case("chained_rows", 5, 128, [rows, output(rows.cumsum(0), int32), from_zero([5]), from_zero([5])])

    mixed = rows[:2]
    for _ in range(3):
        mixed = mixed + np.roll(mixed, -1, 1)
    yield Case("neighbours_with_barrier", 2, 128, [rows, output(mixed, int32), int32(3)])
    vectors = values[:512].reshape(2, 64, 4)
    yield Case("reverse_with_barrier", 2, 64, [vectors, output(vectors[:, ::-1], int32)])
    yield Case("column_sums_with_pipeline", 1, 128, [rows, output(rows.sum(0), int32), int32(5)])
    narrow = values.reshape(-1, 32)
    yield Case("column_sums_with_named_barriers", 1, 64, [narrow, output(narrow.sum(0), int32), int32(len(narrow))])
    counts = (values.reshape(-1, 64) < 0).sum(1)
    yield Case("any_negative", len(counts), 128, [values, from_zero([counts.any()]), output(counts, int32)])
