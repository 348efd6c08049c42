"""The kernels that take or give indices."""

from collections.abc import Iterator

import numpy as np
from numpy import int32, uint32

from ..case import Case, Random, exact, output
from .tensors import TYPES, layout, sizes

# Indices choose along the middle axis, which has `LONG` elements on one side and `SHORT` on the other.
LEFT, LONG, SHORT, RIGHT = 3, 9, 5, 13


def cases(random: Random) -> Iterator[Case]:
    left, _, right = np.indices((LEFT, SHORT, RIGHT))
    for index, name in [("u32", "f32"), ("i64", "bf16"), ("u8", "f64")]:
        dtype, suffix = TYPES[name], f"{index}_{name}"
        table, rows = (random.integers(-20, 20, (LEFT, n, RIGHT)).astype(dtype) for n in [LONG, SHORT])
        few, many = (random.integers(0, LONG, shape, TYPES[index]) for shape in [SHORT, rows.shape])

        reading = sizes(LEFT, LONG, SHORT, RIGHT)
        selected = output(table[:, few], dtype)
        yield Case(f"is_{suffix}", 2, 64, [*sizes(rows.size, 3), layout(table), few, table, selected, *reading])
        gathered = output(table[left, many, right], dtype)
        yield Case(f"gather_{suffix}", 2, 64, [*sizes(rows.size), many, table, gathered, *reading])

        writing = sizes(LEFT, SHORT, LONG, RIGHT)
        sums = exact(table)
        np.add.at(sums, (left, few[:, None], right), exact(rows))
        yield Case(f"ia_{suffix}", 2, 32, [few, *sizes(SHORT), rows, output(sums, dtype, initial=table), *writing])
        sums = exact(table)
        np.add.at(sums, (left, many, right), exact(rows))
        yield Case(f"sa_{suffix}", 2, 32, [many, rows, output(sums, dtype, initial=table), *writing])


def sort(random: Random) -> Iterator[Case]:
    for order, name in [("asc", "f32"), ("desc", "bf16"), ("asc", "i64"), ("desc", "u8")]:
        # The sort is not stable, so the values of a row are all different.
        rows = random.floats(0, 1, (2, 100)).argsort(kind="stable")
        places = output((rows if order == "asc" else -rows).argsort(), uint32)
        arguments = [rows.astype(TYPES[name]), places, int32(100), int32(128)]
        yield Case(f"asort_{order}_{name}", 2, 64, arguments, shared_bytes=4 * 128)
