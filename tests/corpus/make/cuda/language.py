"""The cases of `language.cu`."""

from collections.abc import Iterator

import numpy as np
from numpy import float32, float64, int16, int32, uint8, uint32, uint64

from ..case import Case, Random, exact, output, product_tolerance

PRIMES = [2, 3, 5, 7, 11, 13, 0, 0]
PRINTED = "thread 3:    42|ff  |-1099511627776|z|two|100%\n4.500 3.000000e-03 0.75 -0003.00\n"


def module_variables(i: int) -> list[int]:
    letter = [b"zero", b"one\0", b"two\0"][i % 3][i % 4]
    return [PRIMES[i % 8], PRIMES[2 + i % 3] * PRIMES[1 + i % 2], i % 2 - 280, letter, [1, 3, -5, 7][i % 4], 64 // 4]


def structs_by_value(i: int) -> float:
    items = [1, 2, 3 - 2]
    items[i % 3] -= i
    return (-5 + i + 2) + 1.5 * i * 2 + items[0] + 10 * items[1] + 100 * items[2]


def switch_table(value: int, program: list[int]) -> int:
    for step, operation in enumerate(program):
        first = [value + 17, value * 31, value ^ 0x5555, value >> 1, ~value, value // 3, value % 1000]
        value = [*first, value << 7 | value >> 25, value - step, value**2, value | 0x100, -value][operation] % 2**32
    return value


def wide_integers(a: int, b: int) -> list[int]:
    product = a * b + a
    remainder = a % (b >> 20) if a < 2**63 else -((2**64 - a) % (b >> 20))
    return [word % 2**64 for word in [product >> 64, product >> a % 64, a // (b >> b % 60), remainder]]


def cases(random: Random) -> Iterator[Case]:
    i = np.arange(64)
    yield Case("module_variables", 1, 64, [output([module_variables(thread) for thread in range(64)], int32)])
    rows = random.integers(-99, 99, (128, 12))
    yield Case("sort_rows", 2, 64, [rows, output(np.sort(rows), int32)])

    mixed = np.zeros(1, np.dtype([("small", "i1"), ("wide", "f8"), ("list", "i2", 3)], align=True))
    mixed["small"], mixed["wide"], mixed["list"] = -5, 1.5, [1, 2, 3]
    ends = output([structs_by_value(thread) for thread in range(64)], float64)
    yield Case("structs_by_value", 1, 64, [np.void(mixed.tobytes()), ends])
    fibonacci, sums_of_squares = np.array([0, 1, 1, 2, 3, 5, 8]), np.cumsum(np.arange(6) ** 2)
    yield Case("recursion", 1, 64, [output(1000 * fibonacci[i % 7] + sums_of_squares[i % 6], int32)])

    values = random.integers(0, 1000, 64)
    first = np.choose(i % 3, [values + 7, values - 7, values * 7])
    yield Case("function_pointers", 2, 32, [values, output(np.where(values % 2, first + i, first * i), int32)])
    yield Case("virtual_calls", 2, 32, [values, output(values * np.where(i % 3, values, i), int32)])
    programs = random.integers(0, 12, (64, 8), uint8)
    results = [switch_table(thread, program) for thread, program in enumerate(programs.tolist())]
    yield Case("switch_table", 2, 32, [programs, output(results, uint32)])

    a, b = random.integers(0, 2**64, 64, uint64), random.integers(2**62, 2**64, 64, uint64)
    words = np.array(list(map(wide_integers, a.tolist(), b.tolist())), uint64)
    yield Case("wide_integers", 1, 64, [a, b, output(words, uint64)])
    yield Case("print_and_assert", 1, 64, [values, output(values + 1, int32)], prints=PRINTED)

    matrices = random.integers(-999, 999, (12, 5, 9), int16)
    transposed = output(matrices.transpose(0, 2, 1), int16)
    yield Case("transpose_in_dynamic_memory", (2, 3, 2), (9, 5), [matrices, transposed], shared_bytes=2 * 5 * 9)
    arguments = [values, output(values.reshape(2, 32)[:, ::-1], int32), int32(640)]
    yield Case("reverse_with_stride", 2, 32, arguments, shared_bytes=4 * 32 * 640)

    a, b = random.floats(-1, 1, (20, 40)), random.floats(-1, 1, (40, 18))
    product = output(exact(a) @ exact(b), float32, product_tolerance(a, b, 2**-21))
    yield Case("tiled_product", (2, 2), (16, 16), [a, b, product, int32(20), int32(18), int32(40)])
