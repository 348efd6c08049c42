"""The kernels that work element by element. A transposed input takes their strided path."""

import math
from collections.abc import Iterator

import numpy as np
from numpy import uint8, uint32

from ..case import Case, Random, Tolerance, exact, output
from .tensors import TYPES, header, sizes

# The number of elements is a multiple of no vector's length.
SHAPE = (7, 19)


def affine(random: Random) -> Iterator[Case]:
    for name in ["u8", "i64", "f8_e4m3", "bf16", "f16", "f32", "f64"]:
        dtype = TYPES[name]
        x = random.integers(0, 60, SHAPE).astype(dtype)
        yield Case(f"affine_{name}", 2, 32, [*header(x.T), x, output(exact(x.T) * 3 + 5, dtype), dtype(3), dtype(5)])


def binary(random: Random) -> Iterator[Case]:
    operations = {"badd": np.add, "bsub": np.subtract, "bmul": np.multiply, "bdiv": np.divide, "bmaximum": np.maximum}
    for kernel in [
        "badd_bf16",
        "badd_f32",
        "bsub_f16",
        "bmul_bf16",
        "bmul_f8_e4m3",
        "bdiv_f32",
        "bdiv_f64",
        "bmaximum_f16",
    ]:
        operation, name = kernel.split("_", 1)
        a, b = (random.floats(-9, 9, SHAPE, TYPES[name]) for _ in range(2))
        yield Case(kernel, 2, 32, [*header(a, b), a, b, output(operations[operation](exact(a), exact(b)), a.dtype)])

    a, row = random.integers(0, 2**60, SHAPE, np.int64), random.integers(1, 2**35, SHAPE[1], np.int64)
    yield Case("bdiv_i64", 2, 32, [*header(a, np.broadcast_to(row, SHAPE)), a, row, output(a // row, np.int64)])
    a, b = (random.floats(-9, 9, SHAPE, TYPES["bf16"]) for _ in range(2))
    yield Case("lt_bf16", 2, 32, [*header(a.T, b.T), a, b, output(exact(a.T) < exact(b.T), uint8)])


def cast(random: Random) -> Iterator[Case]:
    pairs = [("f32", "bf16"), ("bf16", "f32"), ("f32", "f16"), ("f16", "bf16"), ("f64", "f32"), ("f32", "f8_e4m3")]
    for source, target in [*pairs, ("f8_e4m3", "f16"), ("f32", "u32"), ("bf16", "u8"), ("i64", "f32"), ("u8", "f64")]:
        x = random.floats(0, 250, SHAPE, TYPES[source])
        yield Case(f"cast_{source}_{target}", 2, 32, [*header(x), x, output(exact(x), TYPES[target])])


def fill(random: Random) -> Iterator[Case]:
    for name in ["u8", "bf16", "f64"]:
        dtype = TYPES[name]
        yield Case(f"fill_{name}", 2, 32, [output(np.full(133, 42), dtype), dtype(42), *sizes(133)])
    x = random.floats(-9, 9, SHAPE)
    yield Case("copy2d_f32", 2, 64, [x, output(x[:, :11], x.dtype), *map(uint32, [7, 11, 19, 11])])
    changed = x.astype(np.float16)
    changed[:, ::2] = 1.5
    result = output(changed, np.float16, initial=x)
    yield Case("const_set_f16", 1, 32, [*header(changed[:, ::2]), np.float16(1.5), result])


def ternary(random: Random) -> Iterator[Case]:
    for condition, name in [("u8", "f32"), ("u32", "bf16"), ("i64", "f64")]:
        chosen = random.integers(0, 2, SHAPE, TYPES[condition])
        a, b = random.floats(-9, 9, SHAPE, TYPES[name]), random.floats(-9, 9, SHAPE[1], TYPES[name])
        result = output(np.where(chosen, exact(a), exact(b)), a.dtype)
        yield Case(
            f"where_{condition}_{name}", 2, 32, [*header(chosen, a, np.broadcast_to(b, SHAPE)), chosen, a, b, result]
        )


def unary(random: Random) -> Iterator[Case]:
    erf = np.vectorize(math.erf)
    # Each kernel's function, and how many ulps it may err.
    kernels = {
        "ucopy_bf16": (np.positive, 0),
        "uneg_f16": (np.negative, 0),
        "usqrt_f32": (np.sqrt, 0),
        "uround_f64": (lambda x: np.floor(x + 0.5), 0),
        "uexp_f32": (np.exp, 3),
        "ulog_f64": (np.log, 3),
        "usin_f32": (np.sin, 3),
        "utanh_f16": (np.tanh, 1),
        "uerf_f32": (erf, 3),
        "ugelu_f32": (lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))), 6),
        "ugelu_erf_f64": (lambda x: x / 2 * (1 + erf(x / math.sqrt(2))), 8),
        "usilu_bf16": (lambda x: x / (1 + np.exp(-x)), 1),
        "usigmoid_f32": (lambda x: 1 / (1 + np.exp(-x)), 4),
    }
    for kernel, (function, ulps) in kernels.items():
        x = random.floats(0.1, 3, SHAPE, TYPES[kernel.rsplit("_", 1)[1]])
        result = output(function(exact(x)), x.dtype, Tolerance(ulps=ulps) if ulps else None)
        yield Case(kernel, 2, 32, [*header(x), x, result])
    x = random.floats(0.1, 3, SHAPE)
    powers = output(exact(x.T) ** 2.5, x.dtype, Tolerance(ulps=5))
    yield Case("upowf_f32", 2, 32, [*header(x.T), np.float32(2.5), x, powers])
