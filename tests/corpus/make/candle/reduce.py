"""Reductions, normalizations and rotary embeddings."""

from collections.abc import Iterator

import numpy as np
from numpy import float32, int32, uint32

from ..case import Case, Random, Tolerance, exact, output
from .tensors import TYPES, layout, sizes

ROWS, COLUMNS = 3, 101


def reductions(random: Random) -> Iterator[Case]:
    for kernel in ["sum_f32", "sum_bf16", "sum_i64", "min_f16", "max_u8", "argmax_f32", "argmin_bf16"]:
        operation, name = kernel.split("_")
        x = random.floats(0, 1, (ROWS, 150)).argsort(kind="stable")[:, :COLUMNS].astype(TYPES[name], order="C")
        result = output(getattr(exact(x), operation)(1), uint32 if "arg" in operation else x.dtype)
        yield Case(f"fast_{kernel}", ROWS, 64, [*sizes(x.size, COLUMNS, 2), layout(x), x, result])
    for name in ["f32", "f16"]:
        x = random.integers(-9, 9, (ROWS, COLUMNS)).astype(TYPES[name])
        info = np.hstack([layout(x), sizes(COLUMNS, 1)])
        yield Case(f"sum_{name}", 2, 64, [*sizes(x.size, 2, 1), info, x, output(exact(x).sum(1), x.dtype, initial=0)])


def normalizations(random: Random) -> Iterator[Case]:
    # With more than one warp, a block must have all 32.
    for name, threads, tolerance in [("f32", 1024, Tolerance(2**-20, ulps=8)), ("f16", 32, Tolerance(2**-18, ulps=1))]:
        rows, weights, biases = (
            random.floats(-2, 2, shape, TYPES[name]) for shape in [(ROWS, COLUMNS), COLUMNS, COLUMNS]
        )
        x, rest = exact(rows), [int32(COLUMNS), int32(threads), float32(1e-5)]
        scaled = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * exact(weights)
        yield Case(f"rmsnorm_{name}", ROWS, threads, [rows, output(scaled, rows.dtype, tolerance), weights, *rest])
        normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * exact(weights) + exact(
            biases
        )
        yield Case(
            f"layernorm_{name}", ROWS, threads, [rows, output(normal, rows.dtype, tolerance), weights, biases, *rest]
        )

    for name, relative in [("f32", 2**-19), ("f16", 2**-8)]:
        rows = random.floats(-2, 2, (ROWS, COLUMNS), TYPES[name])
        powers = np.exp(exact(rows))
        result = output(powers / powers.sum(1, keepdims=True), rows.dtype, Tolerance(relative=relative))
        yield Case(f"softmax_{name}", ROWS, (1, 32), [rows, result, int32(COLUMNS)])


def rotations(random: Random) -> Iterator[Case]:
    heads, steps, depth = 3, 5, 8
    for name in ["f32", "bf16"]:
        shapes = [(heads, steps, depth), (steps, depth // 2), (steps, depth // 2)]
        inputs = [(random.integers(-8, 9, shape) / 8).astype(TYPES[name]) for shape in shapes]
        x, cos, sin = map(exact, inputs)
        a, b = np.split(x, 2, axis=2)
        halves = output(np.concatenate([a * cos - b * sin, a * sin + b * cos], 2), TYPES[name])
        yield Case(f"rope_{name}", 1, 64, [*inputs, halves, *map(uint32, [heads, steps * depth, depth, 0])])
        a, b = x[..., ::2], x[..., 1::2]
        pairs = output(np.stack([a * cos - b * sin, a * sin + b * cos], 3), TYPES[name])
        yield Case(f"rope_i_{name}", 1, 64, [*inputs, pairs, *map(uint32, [heads, steps * depth, 0])])


def cases(random: Random) -> Iterator[Case]:
    for group in [reductions, normalizations, rotations]:
        yield from group(random)
