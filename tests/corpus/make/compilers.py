"""Runs the compilers, and keeps what they make. Paths are relative to the corpus's folder."""

import ctypes
import hashlib
import json
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

SOURCES = Path(__file__).parent.parent / "kernels"
CUDA = "tools/python/nvidia/cu13"
TARGET = "sm_89"
INCLUDES = [f"-I{CUDA}/include", f"-I{CUDA}/include/cccl"]


def cached(inputs: Sequence[str], produce: Callable[[], str]) -> str:
    """What `produce` gave when it last ran with these inputs."""
    path = Path("stamps", hashlib.sha256(json.dumps(inputs).encode()).hexdigest())
    if not path.exists():
        partial = path.with_suffix(".partial")
        partial.write_text(produce())
        partial.rename(path)
    return path.read_text()


def run(command: Sequence[str]) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout


def texts(source: str) -> list[str]:
    """A source file, and the header that those of the corpus share."""
    return [Path(source).read_text(), Path("kernels/kernel.h").read_text()]


def nvcc(source: str, options: Sequence[str]) -> str:
    command = [f"{CUDA}/bin/nvcc", f"-arch={TARGET}", "-std=c++17", *INCLUDES, *options, "-ptx", source, "-o", "-"]
    return cached(command + texts(source), lambda: run(command))


def clang(source: str, options: Sequence[str]) -> str:
    device_only = ["-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-feature=+ptx80"]
    command = ["tools/clang/bin/clang-19", *device_only, f"--cuda-gpu-arch={TARGET}", *options, "-S", source, "-o", "-"]
    return cached(command + texts(source), lambda: run(command))


def nvrtc(source: str, options: Sequence[str]) -> str:
    flags = [
        f"-arch={TARGET.replace('sm', 'compute')}",
        "-std=c++17",
        "--device-int128",
        "-Ikernels",
        *INCLUDES,
        *options,
    ]
    return cached(["nvrtc", source, *flags, *texts(source)], lambda: run_nvrtc(source, flags))


def run_nvrtc(source: str, flags: Sequence[str]) -> str:
    # NVRTC opens this library by name, and finds it only if it is loaded already.
    ctypes.CDLL(f"{CUDA}/lib/libnvrtc-builtins.so.13.0")
    library = ctypes.CDLL(f"{CUDA}/lib/libnvrtc.so.13")
    program = ctypes.c_void_p()

    def fetch(part: str) -> str:
        size = ctypes.c_size_t()
        library[f"nvrtcGet{part}Size"](program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        library[f"nvrtcGet{part}"](program, text)
        return text.value.decode()

    if library.nvrtcCreateProgram(ctypes.byref(program), Path(source).read_bytes(), source.encode(), 0, None, None):
        raise RuntimeError(f"NVRTC cannot start on {source}")
    try:
        if library.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*map(str.encode, flags))):
            raise RuntimeError(f"NVRTC failed on {source}:\n{fetch('ProgramLog')}")
        return fetch("PTX")
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))
