"""A launch and what it should give. `tests/corpus/case.rs` reads what `write.py` makes of it."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


@dataclass(frozen=True)
class Tolerance:
    """How far a float may be from the expected one. The three parts add up."""

    absolute: float = 0
    relative: float = 0
    ulps: int = 0


@dataclass(frozen=True)
class Output:
    """A buffer that the kernel may write. Floats match any NaN with any other, and integers match bit for bit."""

    dtype: np.dtype
    size: int
    expected: np.ndarray | None = None
    # Without it the buffer starts uninitialized, and the kernel must write all of it.
    initial: np.ndarray | None = None
    tolerance: Tolerance | None = None


# A scalar is passed by value, and an array as a buffer that the kernel may only read.
Argument = np.generic | np.ndarray | Output
Shape = int | tuple[int, ...]


@dataclass(frozen=True)
class Case:
    kernel: str
    grid: Shape
    block: Shape
    arguments: Sequence[Argument]
    shared_bytes: int = 0
    prints: str = ""
    # The name in reports, if it is not the kernel's.
    name: str | None = None
    # The PTX that decides the results, if it is less than the whole module.
    code: str | None = None
    # Whether all blocks must run at once, as `grid.sync()` needs.
    cooperative: bool = False


@dataclass(frozen=True)
class Module:
    """`build` gives the PTX and its cases. The name up to the first dash is the module's group."""

    name: str
    build: Callable[[], tuple[str, Sequence[Case]]]


def output(
    expected: ArrayLike, dtype: DTypeLike, tolerance: Tolerance | None = None, initial: ArrayLike | None = None
) -> Output:
    """An output with the host's reference. `initial` may be one value for all elements."""
    values = np.asarray(expected).astype(dtype)
    start = None if initial is None else np.broadcast_to(initial, values.shape).astype(dtype)
    return Output(values.dtype, values.size, values, start, tolerance)


def product_tolerance(a: np.ndarray, b: np.ndarray, epsilon: float) -> Tolerance:
    """For `a @ b` summed in any order: `epsilon` times the largest sum of magnitudes."""
    return Tolerance(absolute=epsilon * float((np.abs(exact(a)) @ np.abs(exact(b))).max()))


def exact(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float64)


class Random:
    """Values that depend only on a name. They need no libm, so every machine makes the same."""

    def __init__(self, name: str) -> None:
        self.generator = np.random.default_rng(zlib.crc32(name.encode()))

    def integers(self, low: int, high: int, shape: Shape, dtype: DTypeLike = np.int32) -> np.ndarray:
        return self.generator.integers(low, high, shape, dtype)

    def floats(self, low: float, high: float, shape: Shape, dtype: DTypeLike = np.float32) -> np.ndarray:
        return (low + (high - low) * self.generator.random(shape)).astype(dtype)
