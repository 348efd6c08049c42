"""The PTX modules of the crate `candle-kernels`, compiled with the options of its build script.

The driver may fuse a product and a sum. So where a kernel has both, its inputs are such that nothing rounds, or its
output has a tolerance.
"""

from collections.abc import Callable, Iterator
from functools import partial

from ..case import Case, Module, Random
from ..compilers import nvcc
from . import conv, elementwise, indexing, quantized, reduce

CASES: dict[str, Callable[[Random], Iterator[Case]]] = {
    # It takes longest to compile, so it starts first.
    "quantized": quantized.cases,
    "affine": elementwise.affine,
    "binary": elementwise.binary,
    "cast": elementwise.cast,
    "conv": conv.cases,
    "fill": elementwise.fill,
    "indexing": indexing.cases,
    "reduce": reduce.cases,
    "sort": indexing.sort,
    "ternary": elementwise.ternary,
    "unary": elementwise.unary,
}


def build(name: str) -> tuple[str, list[Case]]:
    return nvcc(f"tools/candle/src/{name}.cu", ["--expt-relaxed-constexpr", "-O3"]), list(CASES[name](Random(name)))


def modules() -> Iterator[Module]:
    for name in CASES:
        yield Module(f"candle-{name}", partial(build, name))
