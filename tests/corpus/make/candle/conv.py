"""Convolutions, pooling and upsampling. Images have the axes batch, channel, row and column."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..case import Argument, Case, Random, exact, output
from .tensors import TYPES, layout, sizes


def launch(kernel: str, arguments: list[Argument], expected: np.ndarray) -> Case:
    """One thread for each element of the output, which is the last argument."""
    result = output(expected, TYPES[kernel.rsplit("_", 1)[1]])
    return Case(kernel, -(-expected.size // 64), 64, [*arguments, result])


def cases(random: Random) -> Iterator[Case]:
    for name in ["f32", "bf16", "u32"]:
        shapes = [(2, 3, 6, 6), (4, 3, 3, 3), (2, 3, 21), (4, 3, 5)]
        image, filters, signal, taps = (random.integers(0, 8, shape).astype(TYPES[name]) for shape in shapes)

        # A stride of 2, a padding of 1 and no dilation.
        steps = sizes(2, 1, 1)
        windows = sliding_window_view(np.pad(exact(signal), [(0, 0), (0, 0), (1, 1)]), 5, 2)[:, :, ::2]
        sums, info = np.einsum("bclk,ock->bol", windows, exact(taps)), np.hstack([layout(signal), layout(taps)])
        yield launch(f"conv1d_{name}", [*sizes(signal.size, sums.shape[2]), *steps, info, signal, taps], sums)

        padded = np.pad(exact(image), [(0, 0), (0, 0), (1, 1), (1, 1)])
        windows = sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2]
        sums, info = (
            np.einsum("bcyxij,ocij->boyx", windows, exact(filters)),
            np.hstack([layout(image), layout(filters)]),
        )
        yield launch(f"conv2d_{name}", [*sizes(image.size, 3, 3), *steps, info, image, filters], sums)
        columns = windows.transpose(0, 2, 3, 1, 4, 5)
        yield launch(f"im2col_{name}", [*sizes(columns.size, 3, 3, 3, 3), *steps, layout(image), image], columns)

        squares, pooling = (
            exact(image).reshape(2, 3, 3, 2, 3, 2),
            [*sizes(image.size, 2, 2, 2, 2), layout(image), image],
        )
        yield launch(f"avg_pool2d_{name}", pooling, squares.mean((3, 5)))
        yield launch(f"max_pool2d_{name}", pooling, squares.max((3, 5)))
        doubling = [*sizes(12, 12), np.float64(0.5), np.float64(0.5), layout(image), image]
        yield launch(f"upsample_nearest2d_{name}", doubling, exact(image).repeat(2, 2).repeat(2, 3))
