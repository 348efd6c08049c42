"""The cases of `groups.cu`."""

from collections.abc import Iterator

import numpy as np
from numpy import int32, uint32

from ..case import Case, Output, Random, output


def columns(dtype: type, *results: np.ndarray) -> Output:
    """One row for each thread, with a column for each result."""
    return output(np.stack(np.broadcast_arrays(*results), axis=-1), dtype)


def same_label(labels: np.ndarray) -> np.ndarray:
    """For each tile, thread and other thread, whether the two have the same label."""
    return labels[:, :, None] == labels[:, None, :]


def cases(random: Random) -> Iterator[Case]:
    values = random.integers(0, 1000, 256)
    for size in [4, 32, 64]:
        tiles = values.reshape(-1, size)
        results = [tiles.sum(1, keepdims=True), tiles.max(1, keepdims=True), tiles.cumsum(1), np.roll(tiles, -1, 1)]
        yield Case(f"tiles_of_{size}", 2, 128, [values, columns(int32, *results)])

    tiles, bits = random.integers(0, 20, (16, 16)), 1 << np.arange(16)
    votes = [(tiles & 1) @ bits, (tiles == 0).any(1), (tiles != 1).all(1)]
    yield Case("tile_votes", 2, 128, [tiles, columns(uint32, *(v[:, None] for v in votes), same_label(tiles) @ bits)])

    warps = values.reshape(-1, 32)
    sums = (same_label(warps % 5) * warps[:, None, :]).sum(2)
    prefixes = (np.tril(same_label(warps % 2), -1) * warps[:, None, :]).sum(2)
    yield Case("partitions", 2, 128, [values, columns(int32, sums, prefixes)])

    odd = values[values % 2 == 1]
    claims, totals = np.arange(256) < len(odd), [len(odd), odd.sum()]
    yield Case("coalesced_claims", 2, 128, [values, output(claims, int32, initial=0), output(totals, int32, initial=0)])

    runs = random.integers(0, 1000, (4, 256))
    yield Case("reverse_with_memcpy_async", 1, 64, [runs, output(runs[:, ::-1], int32), int32(4)])

    mixed = values
    for _ in range(3):
        mixed = mixed + np.roll(mixed, -65)
    yield Case("neighbours_across_the_grid", 4, 64, [output(mixed, int32, initial=values), int32(3)], cooperative=True)
