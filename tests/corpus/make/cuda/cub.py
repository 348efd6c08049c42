"""The cases of `cub.cu`."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy import float32, int16, int32, int64, uint8, uint32, uint64

from ..case import Case, Random, output

THREADS, TILE = 128, 512
# One whole tile, and one that ends inside a thread's items.
N = TILE + 203
# Of CUB's look-back: the descriptors before the first tile's, and two values of `ScanTileStatus`.
PADDING, INVALID, INCLUSIVE = 32, 99, 101


def by_tile(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, tile: int = TILE) -> np.ndarray:
    return np.hstack([function(values[start : start + tile]) for start in range(0, len(values), tile)])


def cases(random: Random) -> Iterator[Case]:
    n, values = int32(N), random.integers(-1000, 1000, N)
    for kernel in ["sum_raking", "sum_commutative", "sum_by_warps"]:
        sums = by_tile(np.sum, values, THREADS)
        yield Case(kernel, len(sums), THREADS, [values, output(sums, int32), n])
    for kernel in ["scan_raking", "scan_memoized", "scan_by_warps"]:
        yield Case(kernel, 2, THREADS, [values, output(by_tile(np.cumsum, values), int32), n])
    for way in ["striped", "vectorized", "transposed", "timesliced"]:
        yield Case(f"triple_{way}", 2, THREADS, [values.astype(int16), output(3 * values, int16), n])

    # The sorts are long in a debug build, and get only a partial tile.
    keys = random.integers(0, 200, 403, uint32) * uint32(321)
    order = np.argsort(keys, kind="stable")
    pairs = [keys, values[:403], output(keys[order], uint32), output(values[order], int32), int32(403)]
    yield Case("radix_sort_pairs", 1, THREADS, pairs)
    floats = random.floats(-9, 9, 403)
    yield Case("merge_sort", 1, THREADS, [floats, output(np.sort(floats), float32), int32(403)])
    samples = random.integers(0, 256, TILE, uint8)
    for way in ["atomics", "sorting"]:
        bins = output(np.bincount(samples, minlength=256), uint32, initial=0)
        yield Case(f"histogram_by_{way}", 1, THREADS, [samples, bins])

    runs = random.integers(0, 2, N)
    heads = by_tile(lambda tile: np.diff(tile, prepend=-1) != 0, runs)
    yield Case("flag_heads", 2, THREADS, [runs, output(heads, int32), n])
    for width in [32, 8, 7]:
        rows = random.integers(-(2**50), 2**50, (THREADS // 32, width), int64)
        results = [output(rows.sum(1), int64), output(rows.cumsum(1) - rows, int64)]
        yield Case(f"warp_sums_{width}", 1, THREADS, [rows, *results])

    values = random.integers(0, 1000, 5 * TILE + 203)
    totals = by_tile(np.sum, values).cumsum()
    padding = np.zeros(PADDING, int64)
    initial = np.hstack([padding, np.full(len(totals), INVALID)])
    descriptors = output(np.hstack([padding, totals << 32 | INCLUSIVE]), uint64, initial=initial)
    arguments = [values, output(values.cumsum(), int32), int32(len(values)), descriptors]
    yield Case("scan_with_look_back", len(totals), THREADS, arguments)
