"""GGML's formats for quantized weights: the fields of a block, and the weights that they stand for."""

import numpy as np

from ..case import Random, exact

# `d` scales a block's values, and `m` its offsets.
D, M = ("d", "f2"), ("m", "f2")
FIELDS = {
    "q4_0": [D, ("low", "u1", 16)],
    "q4_1": [D, M, ("low", "u1", 16)],
    "q5_0": [D, ("high", "u1", 4), ("low", "u1", 16)],
    "q5_1": [D, M, ("high", "u1", 4), ("low", "u1", 16)],
    "q8_0": [D, ("low", "i1", 32)],
    "q2_K": [("scales", "u1", 16), ("low", "u1", 64), D, M],
    "q3_K": [("high", "u1", 32), ("low", "u1", 64), ("scales", "u1", 12), D],
    "q4_K": [D, M, ("scales", "u1", 12), ("low", "u1", 128)],
    "q5_K": [D, M, ("scales", "u1", 12), ("high", "u1", 32), ("low", "u1", 128)],
    "q6_K": [("low", "u1", 128), ("high", "u1", 64), ("scales", "i1", 16), D],
}


def unpack(packed: np.ndarray, bits: int, run: int) -> np.ndarray:
    """For each run of bytes: the lowest `bits` of each byte, then the next of each, and so on."""
    shifts = np.arange(0, 8, bits)[:, None]
    return (packed.reshape(len(packed), -1, 1, run) >> shifts & 2**bits - 1).reshape(len(packed), -1)


def weights(kind: str, blocks: np.ndarray) -> np.ndarray:
    """A row for each block."""
    field = {name: blocks[name].astype(np.int64) for name, *_ in FIELDS[kind]}
    low, high, scales = (field.get(name) for name in ["low", "high", "scales"])
    d, m = (exact(blocks[name])[:, None] if name in field else 0 for name in "dm")
    match kind:
        case "q4_0" | "q4_1":
            return d * (unpack(low, 4, 16) - 8 * (kind == "q4_0")) + m
        case "q5_0" | "q5_1":
            return d * (unpack(low, 4, 16) + 16 * unpack(high, 1, 1) - 16 * (kind == "q5_0")) + m
        case "q8_0":
            return d * low
        case "q2_K":
            return d * (scales & 15).repeat(16, 1) * unpack(low, 2, 32) - m * (scales >> 4).repeat(16, 1)
        case "q3_K":
            scales = unpack(scales[:, :8], 4, 8) + 16 * unpack(scales[:, 8:], 2, 4) - 32
            return d * scales.repeat(16, 1) * (unpack(low, 2, 32) + 4 * unpack(high, 1, 32) - 4)
        case "q4_K" | "q5_K":
            first, second, rest = np.split(scales, 3, axis=1)
            scales = np.hstack([first & 63, rest & 15 | first >> 6 << 4])
            offsets = np.hstack([second & 63, rest >> 4 | second >> 6 << 4])
            values = unpack(low, 4, 32) + (0 if high is None else 16 * unpack(high, 1, 32))
            return d * scales.repeat(32, 1) * values - m * offsets.repeat(32, 1)
    return d * scales.repeat(16, 1) * (unpack(low, 4, 64) + 16 * unpack(high, 2, 32) - 32)


def random_matrix(
    random: Random, kind: str, shape: tuple[int, int], factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Its bytes and its weights. Each `d` and `m` is one of `factors`."""
    dtype, count = np.dtype(FIELDS[kind]), shape[0] * shape[1] // (256 if kind.endswith("K") else 32)
    blocks = random.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    for name in "dm":
        if name in dtype.names:
            blocks[name] = factors[random.integers(0, len(factors), count)]
    return blocks.view(np.uint8), weights(kind, blocks).reshape(shape)


def q8_1(values: np.ndarray, d: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The bytes of the format for activations, whose blocks have 32 values and their sum."""
    blocks = np.zeros(len(d), [D, ("sum", "f2"), ("values", "i1", 32)])
    blocks["d"], blocks["sum"], blocks["values"] = d, sums, values
    return blocks.view(np.uint8)
