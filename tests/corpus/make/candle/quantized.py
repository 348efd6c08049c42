"""The kernels on quantized weights, for each format."""

from collections.abc import Iterator

import numpy as np
from numpy import float16, float32, int32, int64, uint8, uint32, uint64

from ..case import Case, Random, exact, output
from .blocks import FIELDS, q8_1, random_matrix

COLUMNS = 512
# With these scales and small activations, a product is exact in any order.
FACTORS = np.array([0.5, 1])


def dequantizations(random: Random, kind: str) -> Iterator[Case]:
    packed, weights = random_matrix(random, kind, (2, COLUMNS), random.floats(0.01, 1, 32, float16))
    if kind.endswith("K"):
        threads, count = 32 if kind == "q4_K" else 64, []
    elif kind.startswith("q5"):
        threads, count = 128, [int32(weights.size)]
    else:
        threads, count = 32, [int32(weights.size // 32)]
    for name, dtype in [("f32", float32), ("f16", float16)]:
        result = output(weights.astype(float32), dtype)
        yield Case(f"dequantize_block_{kind}_{name}", weights.size // 256, threads, [packed, result, *count])
    if not kind.endswith("K"):
        rows = np.array([1, 0, 1], uint32)
        arguments = [packed, rows, output(weights[rows], float32), int64(COLUMNS), uint64(packed.size // 2)]
        yield Case(f"get_rows_{kind}", 3, COLUMNS // 2, arguments)


def products(random: Random, kind: str) -> Iterator[Case]:
    packed, weights = random_matrix(random, kind, (4, COLUMNS), FACTORS)
    vector = random.integers(-7, 8, COLUMNS).astype(float32)
    kernel = f"dequantize_mul_mat_vec_{kind.lower() if kind.endswith('K') else kind + '_cuda'}"
    shape = [int32(COLUMNS)] if kind == "q5_K" else [int32(COLUMNS), int32(4)]
    yield Case(kernel, 4, 32, [packed, vector, output(weights @ exact(vector), float32), *shape])

    values, d = random.integers(-7, 8, (3 * COLUMNS // 32, 32)), FACTORS[random.integers(0, 2, 3 * COLUMNS // 32)]
    activations, vectors = q8_1(values, d, d * values.sum(1)), (d[:, None] * values).reshape(3, COLUMNS)
    for count, blocks in [(1, 4), (3, 2)]:
        result = output(vectors[:count] @ weights.T, float32)
        arguments = [packed, activations, result, *map(int32, [COLUMNS, 4, COLUMNS, 4])]
        yield Case(f"mul_mat_vec_{kind}_q8_1_cuda{count}", blocks, (32, 4), arguments)

    # One whole tile of rows.
    rows = 64 if kind in ["q5_0", "q5_1", "q8_0", "q6_K"] else 128
    packed, weights = random_matrix(random, kind, (rows, COLUMNS), FACTORS)
    arguments = [
        packed,
        activations,
        output(vectors @ weights.T, float32),
        *map(int32, [COLUMNS, rows, 3, COLUMNS, rows]),
    ]
    yield Case(f"mul_mat_{kind}", 1, (32, 4), arguments)


def quantization(random: Random) -> Case:
    # The sums of these are exact.
    given = (random.integers(-4000, 4000, 200) / 64).astype(float32)
    x = np.pad(given, (0, 24)).reshape(-1, 32)
    d = np.abs(x).max(1) / float32(127)
    ratios = exact(x / d[:, None])
    blocks = q8_1(np.trunc(ratios + np.copysign(0.5, ratios)), d, x.sum(1))
    return Case("quantize_q8_1", 1, 256, [given, output(blocks, uint8), int32(200), int32(224)])


def cases(random: Random) -> Iterator[Case]:
    for kind in FIELDS:
        yield from dequantizations(random, kind)
        yield from products(random, kind)
    yield quantization(random)
