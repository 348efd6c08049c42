"""The cases of `floats.cu`."""

import math
from collections.abc import Iterator

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from numpy import float16, float32, float64

from ..case import Case, Random, Tolerance, exact, output


def functions(x: np.ndarray) -> list[np.ndarray]:
    y = 8 * x
    erf, erfc, gamma = map(np.vectorize, [math.erf, math.erfc, math.gamma])
    return [
        *[np.sin(y), np.cos(y), np.tan(x), np.sin(x * 2**40), np.arcsin(x), np.arccos(x), np.arctan2(x, -0.5)],
        *[np.sinh(y), np.tanh(x), np.arcsinh(y), np.exp(y), np.exp2(y), np.expm1(x), np.log(y), np.log10(y)],
        *[np.log1p(x), y**x, np.sqrt(y), y**-0.5, np.cbrt(y), np.hypot(x, y), erf(x), erfc(y), gamma(y)],
        *[np.fmod(y, 0.75), 1 / y, np.floor(y + 0.5), 32 * x],
    ]


def cases(random: Random) -> Iterator[Case]:
    for name, dtype in [("half", float16), ("bfloat", bfloat16)]:
        inputs = [random.floats(-8, 8, 128, dtype) for _ in range(2)]
        a, b = map(exact, inputs)
        results = [a + b, a * b, a * b + a, np.maximum(a, b), abs(a), np.where(a < b, a, -b)]
        yield Case(f"{name}_arithmetic", 2, 64, [*inputs, output(results, dtype)])
        results = [a - b, np.maximum(a * b + a, 0), np.minimum(a, b), a > b, a.reshape(-1, 2)[:, ::-1].ravel()]
        yield Case(f"{name}_pairs", 1, 64, [*inputs, output(results, dtype)])

        given = random.floats(0.1, 3, 32, dtype)
        x = exact(given)
        results = [np.exp(x), np.log(x), np.sqrt(x), x**-0.5, np.sin(x), 3 / x]
        yield Case(f"{name}_functions", 1, 32, [given, output(results, dtype, Tolerance(ulps=1))])

    # All are within the range of e4m3, beyond which CUDA saturates and the host does not.
    given = np.ldexp(random.floats(-1, 1, 128), random.integers(-18, 9, 128))
    formats = [float16, bfloat16, float8_e4m3fn, float8_e5m2, float8_e4m3fn, float8_e5m2]
    yield Case("round_trips", 1, 128, [given, output([exact(given.astype(to)) for to in formats], float32)])

    # Sums of small integers are exact in any order.
    given = random.integers(-3, 4, 128).astype(float32)
    sums = [output(given.reshape(-1, 4).sum(0), dtype, initial=0) for dtype in [float16, bfloat16]]
    yield Case("narrow_atomic_sums", 2, 64, [given, *sums])

    # CUDA allows the least accurate of them, `tgamma`, 5 ulps in f32 and 10 in f64. The host's f64 errs too.
    for name, dtype, ulps in [("float", float32, 6), ("double", float64, 16)]:
        given = random.floats(0.01, 0.99, 32, dtype)
        yield Case(f"{name}_functions", 1, 32, [given, output(functions(exact(given)), dtype, Tolerance(ulps=ulps))])

    given = random.floats(0.05, 1, 32)
    x = exact(given)
    results = [np.sin(x), np.cos(x), np.exp(x), np.log(x), x**1.5, 1 / x, np.minimum(2 * x, 1)]
    yield Case("fast_functions", 1, 32, [given, output(results, float32, Tolerance(absolute=2**-20, ulps=4))])
