"""Writes a module as `ptx/NAME.ptx` and `cases/NAME.json`, and its buffers into `data/`, named by their hashes."""

import hashlib
import json
import re
import threading
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from .case import Argument, Case, Output, Shape

FLOATS = {
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
}
# Comments, debug information and the hashes in private names vary with the folder that a module was compiled in.
INCIDENTAL = re.compile(
    r"//.*|^\s*\.(?:file|loc)\s.*|\.section\s[^}]*\}|(?:_INTERNAL|_GLOBAL__N_|_cu)_[0-9a-f]{8}", re.MULTILINE
)
ONE_WRITER = threading.Lock()


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def code_digest(ptx: str) -> str:
    return digest(" ".join(INCIDENTAL.sub("", ptx).split()).encode())


def store(values: np.ndarray | None) -> str | None:
    if values is None:
        return None
    content = values.tobytes()
    path = Path("data", digest(content))
    with ONE_WRITER:
        if not path.exists():
            path.write_bytes(content)
    return path.name


def element(dtype: np.dtype) -> str:
    return FLOATS.get(dtype.name, f"b{8 * dtype.itemsize}")


def describe(argument: Argument) -> tuple[dict, object]:
    """The argument for the runner, and the part of that on which the card's answer depends."""
    if isinstance(argument, Output):
        given = {"element": element(argument.dtype), "count": argument.size, "initial": store(argument.initial)}
        checks = {"expected": store(argument.expected), "tolerance": argument.tolerance and asdict(argument.tolerance)}
        return {"output": given | checks}, [given, argument.tolerance is None]
    if isinstance(argument, np.ndarray):
        data = store(argument)
        return {"input": {"element_bytes": argument.itemsize, "data": data}}, data
    value = list(argument.tobytes())
    return {"value": value}, value


def dimensions(shape: Shape) -> list[int]:
    return [*np.atleast_1d(shape).tolist(), 1, 1][:3]


def write_module(name: str, ptx: str, cases: Sequence[Case]) -> None:
    names = [case.name or case.kernel for case in cases]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{name} needs at least one case, and a different name for each")
    module_digest = code_digest(ptx)
    entries = []
    for case_name, case in zip(names, cases):
        arguments, inputs = zip(*map(describe, case.arguments)) if case.arguments else ((), ())
        launch = {
            "kernel": case.kernel,
            "grid": dimensions(case.grid),
            "block": dimensions(case.block),
            "shared_bytes": case.shared_bytes,
            "cooperative": case.cooperative,
        }
        code = code_digest(case.code) if case.code else module_digest
        key = digest(json.dumps([code, launch, inputs]).encode())[:8]
        entries.append(
            {"name": f"{name}/{case_name}", "key": key, **launch, "arguments": arguments, "prints": case.prints}
        )
    Path("ptx", f"{name}.ptx").write_text(ptx)
    Path("cases", f"{name}.json").write_text("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n")
