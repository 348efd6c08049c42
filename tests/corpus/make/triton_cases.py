"""The kernels of `triton_kernels.py`, compiled ahead of time. Each case is a module of its own."""

import json
import os
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from numpy import float16, float32, int8, int32, uint64

from .case import Argument, Case, Module, Output, Random, Tolerance, exact, output, product_tolerance
from .compilers import SOURCES, TARGET, cached

THREADS = 128
TYPES = {
    "int8": "i8",
    "int32": "i32",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "float16": "fp16",
    "bfloat16": "bf16",
    "float32": "fp32",
}
ONE_COMPILATION = threading.Lock()


def softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def cases(random: Random) -> Iterator[tuple[Case, list[int]]]:
    """Each case, with the values of its kernel's `constexpr` parameters."""
    a, b = random.floats(-9, 9, 1200), random.floats(-9, 9, 1200)
    yield Case("add", 3, THREADS, [a, b, output(a + b, float32), int32(1200)]), [512]
    rows = random.floats(-4, 4, (3, 201))
    result = output(softmax(exact(rows)), float32, Tolerance(relative=2**-18))
    yield Case("softmax", 3, THREADS, [rows, result, int32(201)]), [256]

    rows, weights, biases = (random.floats(-2, 2, shape, bfloat16) for shape in [(3, 208), 208, 208])
    x = exact(rows)
    normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    result = output(normal * exact(weights) + exact(biases), bfloat16, Tolerance(absolute=2**-18, ulps=1))
    yield Case("layer_norm", 3, THREADS, [rows, weights, biases, result, int32(208)]), [256]

    # The error of the sums relative to their magnitudes. tf32 cuts its inputs, and sums of fp8 may have 14 bits.
    epsilons = {float16: 2**-20, bfloat16: 2**-20, float32: 2**-10, float8_e4m3fn: 2**-12, float8_e5m2: 2**-12}
    for dtype in [*epsilons, int8]:
        scale = 127 if dtype is int8 else 1
        a, b = (random.floats(-scale, scale, shape, dtype) for shape in [(32, 128), (128, 32)])
        tolerance = None if dtype is int8 else product_tolerance(a, b, epsilons[dtype])
        result = output(exact(a) @ exact(b), float32 if tolerance else int32, tolerance)
        name = f"product_{TYPES[a.dtype.name]}"
        yield Case("product", 1, THREADS, [a, b, result, int32(128)], name=name), [32, 32, 32]

    rows = random.integers(0, 1000, (2, 777))
    results = [output(rows.cumsum(1), int32), output(rows.argmax(1), int32)]
    yield Case("scan", 2, THREADS, [rows, *results, int32(777)]), [1024]
    rows = random.floats(-9, 9, (16, 64), float16)
    yield Case("sort_and_transpose", 1, THREADS, [rows, output(np.sort(rows).T, float16)]), [16, 64]

    values = random.integers(0, 1000, 600)
    folds = [(np.bincount(values % 16), int32), (values.reshape(-1, 8).sum(0), float32), ([values.max()], int32)]
    results = [output(expected, dtype, initial=0) for expected, dtype in folds]
    yield Case("atomics", 3, THREADS, [values, *results, int32(600)]), [256]
    rows = random.integers(0, 1000, (4, THREADS))
    results = [output([0], int32, initial=0), output(rows.sum(0), int32, initial=0)]
    yield Case("locked_sum", 4, THREADS, [rows, *results]), [THREADS]

    queries, keys, values = (random.floats(-1, 1, (64, 16), float16) for _ in range(3))
    scores = np.where(np.tri(64), exact(queries) @ exact(keys).T, -np.inf)
    result = output(softmax(scores) @ exact(values), float16, Tolerance(absolute=2**-11, ulps=1))
    yield Case("attention", 2, THREADS, [queries, keys, values, result, int32(64)]), [32, 16]


def parameter(argument: Argument) -> tuple[str, bool]:
    """Its type, and whether it is a multiple of 16. Triton's launcher specializes a kernel on both."""
    name = TYPES[argument.dtype.name]
    return (f"*{name}", True) if isinstance(argument, np.ndarray | Output) else (name, int(argument) % 16 == 0)


def compile_kernel(name: str, parameters: list[tuple[str, bool]], constants: list[int]) -> str:
    """The kernel's PTX and its dynamic shared memory, as JSON."""
    with ONE_COMPILATION:
        os.environ["TRITON_CACHE_DIR"] = os.path.abspath("stamps/triton")
        # Importing Triton takes a second, which a run that compiles nothing is spared.
        import triton
        from kernels import triton_kernels

        kernel = getattr(triton_kernels, name)
        types = [kind for kind, _ in parameters] + ["constexpr"] * len(constants)
        source = triton.compiler.ASTSource(
            kernel,
            dict(zip(kernel.arg_names, types, strict=True)),
            dict(zip(kernel.arg_names[len(parameters) :], constants)),
            {(i,): [["tt.divisibility", 16]] for i, (_, is_multiple) in enumerate(parameters) if is_multiple},
        )
        target = triton.backends.compiler.GPUTarget("cuda", int(TARGET.removeprefix("sm_")), 32)
        compiled = triton.compile(source, target, {"num_warps": THREADS // 32})
    return json.dumps([compiled.asm["ptx"], compiled.metadata.shared])


def build(case: Case, constants: list[int]) -> tuple[str, list[Case]]:
    request = (case.kernel, [parameter(argument) for argument in case.arguments], constants)
    inputs = [json.dumps([request, TARGET, THREADS]), (SOURCES / "triton_kernels.py").read_text()]
    ptx, shared_bytes = json.loads(cached(inputs, partial(compile_kernel, *request)))
    # Triton adds two pointers to scratch memory, which these kernels do not use.
    return ptx, [replace(case, arguments=[*case.arguments, uint64(0), uint64(0)], shared_bytes=shared_bytes)]


def modules() -> Iterator[Module]:
    for case, constants in cases(Random("triton")):
        yield Module(f"triton-{case.name or case.kernel}", partial(build, case, constants))
