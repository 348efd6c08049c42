"""The kernels of `rust.rs`. No package has `core` for this target, so it is compiled from its source."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy import uint8, uint32, uint64

from .case import Case, Module, Random, output
from .compilers import TARGET, cached, run

SOURCE = "kernels/rust.rs"
CORE = "tools/rust/lib/rustlib/src/rust/library/core/src/lib.rs"
RUSTC = [
    *["env", "RUSTC_BOOTSTRAP=1", "tools/rust/bin/rustc", "--edition=2024", "--crate-type=rlib", "-O"],
    *["--target=nvptx64-nvidia-cuda", f"-Ctarget-cpu={TARGET}", "-Ccodegen-units=1"],
]
# Every `no_std` crate depends on this one. The kernels call nothing in it.
BUILTINS = "#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]"


def compile_kernels() -> str:
    with tempfile.TemporaryDirectory() as folder:
        builtins = Path(folder, "builtins.rs")
        builtins.write_text(BUILTINS)
        rustc = [*RUSTC, "-L", folder, f"--remap-path-prefix={Path.cwd()}=", f"--remap-path-prefix={folder}="]
        for name, source in [("core", CORE), ("compiler_builtins", str(builtins))]:
            run([*rustc, f"--crate-name={name}", "--emit=metadata", "-Zalways-encode-mir", "--out-dir", folder, source])
        return run([*rustc, "--emit=asm=-", SOURCE])


def checked_steps(i: int, x: int) -> int:
    for step in range(i, i + 3):
        rotated, reversed_bits = (x << 13 | x >> 51) % 2**64, int(f"{x:064b}"[::-1], 2)
        x = [
            x * (x >> 30),
            int.from_bytes(rotated.to_bytes(8, "little"), "big"),
            x // (x & 7) if x & 7 else 2**64,
            min(reversed_bits + x, 2**64 - 1) >> (64 - x.bit_length()) % 64,
        ][step % 4]
        if x >= 2**64:
            return 0
    return x


def cases(random: Random) -> Iterator[Case]:
    # The slope is a power of two and the inputs are quarters, so nothing rounds.
    line, values = (
        np.void(np.float32(0.5).tobytes() + np.int16([-7, 0]).tobytes()),
        random.integers(-400, 2800, 100) / 4,
    )
    saturated = output(np.clip(values / 2 - 7, 0, 255), uint8)
    yield Case("saturate_line", 2, 64, [line, values.astype(np.float32), saturated, uint64(100)])

    words = random.integers(0, 2**64, 16 * 64, uint64)
    yield Case(
        "count_bits", 2, 32, [words, output(np.bincount(np.bitwise_count(words), minlength=65), uint32, initial=0)]
    )
    starts = words[:128] >> random.integers(0, 40, 128, uint64)
    ends = np.array([checked_steps(i, x) for i, x in enumerate(starts.tolist())], uint64)
    yield Case("checked_steps", 2, 64, [starts, output(ends, uint64)])


def build() -> tuple[str, list[Case]]:
    return cached([*RUSTC, Path(SOURCE).read_text()], compile_kernels), list(cases(Random("rust")))


def modules() -> Iterator[Module]:
    yield Module("rustc", build)
