"""The CUDA C++ files of `kernels/`, through each compiler. A file's cases are in the module of the same name."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..case import Case, Module, Random
from ..compilers import clang, nvcc, nvrtc
from . import cub, floats, groups, language, sync, tensor

Compiler = Callable[[str, Sequence[str]], str]

FILES = {"cub": cub, "floats": floats, "groups": groups, "language": language, "sync": sync, "tensor": tensor}
# With a density of 0, every switch becomes a jump table.
BUILDS: list[tuple[str, Compiler, list[str], Sequence[str]]] = [
    ("nvcc", nvcc, ["--jump-table-density=0"], list(FILES)),
    ("nvcc-debug", nvcc, ["-G"], list(FILES)),
    ("nvrtc", nvrtc, ["-lineinfo"], list(FILES)),
    ("nvrtc-debug", nvrtc, ["-G"], list(FILES)),
    ("clang", clang, ["-O2"], ["language"]),
    ("clang-debug", clang, ["-O0", "-g"], ["language"]),
]


def build(compiler: Compiler, options: list[str], file: str) -> tuple[str, list[Case]]:
    return compiler(f"kernels/{file}.cu", options), list(FILES[file].cases(Random(file)))


def modules() -> Iterator[Module]:
    for name, compiler, options, files in BUILDS:
        for file in files:
            yield Module(f"{name}-{file}", partial(build, compiler, options, file))
