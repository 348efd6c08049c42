"""The cases of `tensor.cu`."""

from collections.abc import Iterator

from ml_dtypes import bfloat16
from numpy import float16, float32, float64, int8, int32

from ..case import Case, Random, exact, output, product_tolerance

# Each kernel's tile, its types, and the error of its sums relative to their magnitudes.
WMMA = {
    "wmma_f16": (16, 16, float16, float32, 2**-19),
    "wmma_f16_to_f16": (32, 8, float16, float16, 2**-8),
    "wmma_bf16": (8, 32, bfloat16, float32, 2**-19),
    "wmma_tf32": (16, 16, float32, float32, 2**-19),
    "wmma_s8": (16, 16, int8, int32, None),
    "wmma_f64": (8, 8, float64, float64, 2**-48),
}


def cases(random: Random) -> Iterator[Case]:
    k = 32
    for kernel, (m, n, source, target, epsilon) in WMMA.items():
        shapes = [(m, k), (2 * n, k), (m, 2 * n)]
        if epsilon:
            # Values of f16 are values of tf32 too.
            a, b, c = (random.floats(-1, 1, shape, float16) for shape in shapes)
        else:
            a, b, c = (random.integers(-128, 128, shape) for shape in shapes)
        a, b = a.astype(source), b.astype(source)
        tolerance = product_tolerance(a, b.T, epsilon) if epsilon else None
        result = output(2 * exact(a) @ exact(b).T + exact(c), target, tolerance, initial=c)
        yield Case(kernel, (2, 1), 32, [a, b, result, int32(2 * n), int32(k)])

    a, b = random.floats(-1, 1, (32, 64), float16), random.floats(-1, 1, (16, 64), float16)
    product = output(exact(a) @ exact(b).T, float32, product_tolerance(a, b.T, 2**-20))
    yield Case("pipelined_mma", 1, 128, [a, b, product, int32(64)])
