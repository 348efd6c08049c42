"""The operands of a form: the cross product of corner values, then seeded random ones."""

import math
from functools import cache
from itertools import product

import ml_dtypes
import numpy as np

from ..case import Random

ROWS = 1024
MOST_CORNER_ROWS = 784
FLOATS = {
    "e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2, "f16": np.float16, "bf16": ml_dtypes.bfloat16,
    "f32": np.float32, "tf32": np.float32, "f64": np.float64,
}
# Operands that take only these values. All but predicates are 32 bits wide.
CHOICES = {
    "pred": [0, 1],
    "bit": [0, 1],
    "shift": [0, 1, 31, 32, 33, 64, 15, 16, 63, 0xFFFFFFFF, 17, 65, 7, 8, 24, 40, 255, 256, 257, 0x10001, 0x80000000],
    "field": [0, 1, 8, 31, 32, 63, 64, 255, 33, 5, 16, 24, 27, 40, 65, 128],
    "lane": [0, 31, 1, 30, 16, *range(2, 16), *range(17, 30)],
    "offset": [n % 2**32 for n in [0, 1, -1, 2, -2, 32, -32, 33, -33, 3, -3, 5, -5, 9, -9, 16, -16]],
}


def element(kind: str) -> str:
    return kind.removesuffix("x2")


def width(kind: str) -> int:
    if kind in CHOICES:
        return 8 if kind == "pred" else 32
    if kind.endswith("x2"):
        return 2 * width(element(kind))
    return 8 * np.dtype(FLOATS[kind]).itemsize if kind in FLOATS else int(kind[1:])


def unsigned(kind: str) -> np.dtype:
    return np.dtype(f"u{width(kind) // 8}")


def encode(values: object, kind: str) -> np.ndarray:
    """The bits of the nearest floats."""
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float64).astype(FLOATS[kind]).view(unsigned(kind))


def decode(bits: np.ndarray, kind: str) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return bits.view(FLOATS[kind]).astype(np.float64)


def random_bits(name: str, shape: int | tuple[int, ...], kind: str = "b32") -> np.ndarray:
    return Random(name).integers(0, 2 ** width(kind), shape, unsigned(kind))


def integer_corners(bits: int) -> list[int]:
    top, half = 1 << bits - 1, 1 << bits // 2
    values = [0, 1, -1, top, top - 1, 2, 0x80FF7F01_7F80FE02, half - 1, -2, top + 1, half, -half, 3, -7, top // 2]
    values += [0x5555555555555555, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0x7FFFFF, 0x800000, 0x80808080, 0x7F7F7F7F]
    for precision in [8, 11, 24, 53]:
        ties = [2**precision + 1, 2**precision + 3, top // 2 + (top >> precision + 1), top + (top >> precision)]
        values += [sign * (tie + step) for tie in ties for step in [0, 1, -1] for sign in [1, -1]]
    values += [65504, 65519, 65520, -65520]
    values += [sign * 2**power + step for power in range(bits) for sign in [1, -1] for step in [0, -1]]
    return [value % 2**bits for value in values]


def float_corners(kind: str) -> list[int]:
    info, sign = ml_dtypes.finfo(FLOATS[kind]), 1 << width(kind) - 1
    one, two, half, three, epsilon, infinity = encode([1, 2, 0.5, 3, float(info.eps) / 2, np.inf], kind).tolist()
    normal = 1 << info.nmant
    values = [0, sign, one, sign | one + 1, infinity, sign - 1, 1, infinity - 1, sign | normal, sign | infinity]
    values += [sign | one, one + 1, one - 1, normal, normal - 1, sign | normal - 1, sign | 1, sign | infinity - 1]
    values += [epsilon, sign | epsilon, epsilon + 1, half, two, three, normal + 1, infinity + 1, 2 * sign - 1]
    # Where a conversion to an integer, or to each float format, ties, overflows or underflows.
    edges = [0.5, 1, 1.5, 2.5, 3.5, 2.0**info.nmant - 0.5, 1 + 2**-11, 1 + 3 * 2**-11]
    edges += [2.0**power + step for power in [7, 8, 15, 16, 31, 32, 63, 64] for step in [0, -0.5, -1, 0.5]]
    for target in ["e4m3", "e5m2", "f16", "bf16", "f32"]:
        to = ml_dtypes.finfo(FLOATS[target])
        step, least, tiny = float(to.eps), float(to.smallest_subnormal), float(to.tiny)
        edges += [float(to.max), float(to.max) + math.ldexp(step, to.maxexp - 2), 1 + step / 2, 1 + 3 * step / 2]
        edges += [least, least / 2, 1.5 * least, tiny, tiny - least / 2, tiny - least / 4]
    near = [(bits + step) % sign for bits in encode(edges, kind).tolist() for step in [0, 1, -1]]
    return values + [bits | negative for bits in near for negative in [0, sign]]


@cache
def corners(kind: str) -> list[int]:
    """The most telling ones come first, because forms with many operands have room for only a few."""
    if kind in CHOICES:
        return CHOICES[kind]
    if width(kind) == 8:
        return list(dict.fromkeys([*integer_corners(8), *range(256)]))
    return list(dict.fromkeys(float_corners(kind) if kind in FLOATS else integer_corners(width(kind))))


def random_column(kind: str, position: int, rows: int) -> np.ndarray:
    """A quarter each: corners, any bits, moderate magnitudes, and values close to those of the other columns."""
    name = f"{kind} {position}"
    random, dtype, bits = Random(name), unsigned(kind), random_bits(f"{name} bits", rows, kind)
    picks = np.array(corners(kind), dtype)[random.integers(0, len(corners(kind)), rows)]
    if kind in CHOICES or width(kind) == 8:
        return picks
    if kind in FLOATS:
        moderate = encode(np.ldexp(random.floats(-1, 1, rows, np.float64), random.integers(-4, 10, rows)), kind)
        close = encode(Random(kind).floats(-2, 2, rows, np.float64), kind) ^ (bits & (1 << width(kind) - 1 | 7))
    else:
        moderate = bits >> random.integers(0, width(kind), rows, dtype)
        close = random_bits(kind, rows, kind) ^ (bits & 3)
    return np.choose(np.arange(rows) % 4, [picks, bits, moderate, close])


@cache
def operands(*kinds: str) -> tuple[np.ndarray, ...]:
    """A column of bits for each kind. The upper halves of packed kinds hold the same rows in reverse."""
    lists = [corners(element(kind)) for kind in kinds]
    count = 1
    while count < MOST_CORNER_ROWS and math.prod(min(len(values), count + 1) for values in lists) <= MOST_CORNER_ROWS:
        count += 1
    crossed = list(zip(*product(*(values[:count] for values in lists))))
    rows = ROWS // 2 if len(crossed[0]) <= ROWS // 4 else ROWS
    columns = []
    for position, (kind, head) in enumerate(zip(kinds, crossed)):
        tail = random_column(element(kind), position, rows - len(head))
        column = np.concatenate([np.array(head, tail.dtype), tail])
        columns.append(pack(column, kind))
    return tuple(columns)


def pack(column: np.ndarray, kind: str) -> np.ndarray:
    return np.stack([column, column[::-1]], 1).view(unsigned(kind)).ravel() if kind.endswith("x2") else column
