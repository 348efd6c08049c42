"""Conversions."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from .kernel import Form, inputs, plain, spellings
from .operands import decode, operands, width

INTEGERS = list(spellings("{u,s}{8,16,32,64}"))
FLOATS = ["f16", "bf16", "f32", "f64"]
ROUND = [".rn", ".rz", ".rm", ".rp"]
TO_INTEGER = [".rni", ".rzi", ".rmi", ".rpi"]
NARROWING = (
    "cvt.{rn,rz}{.relu,.satfinite,.relu.satfinite}.{f16,bf16}.f32 cvt.rn.satfinite{,.relu}.{e4m3,e5m2}x2.f16x2 "
    "cvt.rn{,.relu}.f16x2.{e4m3,e5m2}x2"
)
PAIRS = "cvt.{rn,rz}{,.relu}{,.satfinite}.{f16,bf16}x2.f32 cvt.rn.satfinite{,.relu}.{e4m3,e5m2}x2.f32"


def holds(to: str, source: str) -> bool:
    """Whether every value of one integer type is a value of the other."""
    return width(to) >= width(source) if to[0] == source[0] else to[0] == "s" and width(to) > width(source)


def roundings(to: str, source: str) -> list[str]:
    if source in INTEGERS:
        return [""] if to in INTEGERS else ROUND
    if to in INTEGERS:
        return TO_INTEGER
    if to == source:
        return ["", *TO_INTEGER]
    return ROUND if width(to) <= width(source) else [""]


def opcodes(to: str, source: str) -> Iterator[str]:
    saturates = not holds(to, source) if {to, source} <= {*INTEGERS} else "bf16" not in (to, source)
    flushes = ["", ".ftz"] if "f32" in (to, source) else [""]
    for rounding, ftz, sat in product(roundings(to, source), flushes, ["", ".sat"][: 1 + saturates]):
        # Between floats and integers, one rounding mode is enough for a modifier that cannot depend on it.
        redundant = (sat and (to in INTEGERS) != (source in INTEGERS)) or (ftz and source in INTEGERS)
        if not redundant or rounding in [".rn", ".rzi"]:
            yield f"cvt{rounding}{ftz}{sat}.{to}.{source}"


def wider() -> Iterator[Form]:
    """A wider source register is cut, and a wider destination is extended as the destination type says."""
    for to, source, register in product(INTEGERS, INTEGERS + ["f32"], ["b16", "b32", "b64"]):
        if width(to) <= width(register) >= width(source) and min(width(to), width(source)) < width(register):
            opcode = f"cvt{'.rzi' * (source == 'f32')}.{to}.{source}"
            form = plain(opcode, register, "f32" if source == "f32" else register)
            yield replace(form, name=f"{opcode} ({register} registers)")
    for source in spellings("{u,s}{8,16}"):
        yield replace(plain(f"cvt.rn.f32.{source}", "f32", "b32"), name=f"cvt.rn.f32.{source} (b32 registers)")


def forms() -> Iterator[Form]:
    for to, source in product(INTEGERS + FLOATS, repeat=2):
        for opcode in opcodes(to, source):
            yield plain(opcode, to, source)
    yield from wider()
    for opcode in spellings(NARROWING):
        yield plain(opcode, *opcode.split(".")[-2:])
    (singles,) = operands("f32")
    for opcode in spellings(PAIRS):
        yield plain(opcode, opcode.split(".")[-2], "f32", "f32", columns=[singles, singles[::-1].copy()])
    # The 13 bits that tf32 lacks are not defined, so they are cleared, and no NaN depends on them.
    quiet = np.where(np.isnan(decode(singles, "f32")), singles | 1 << 22, singles)
    for opcode in spellings("cvt{.rna,.rna.satfinite,.rn,.rz,.rn.relu,.rz.relu}.tf32.f32"):
        yield Form(opcode, f"{opcode} t, a; and.b32 d, t, 0xFFFFE000;", inputs("f32", columns=[quiet]), {"d": "tf32"})
    for opcode in spellings("cvt.pack.sat.{u,s}16.s32"):
        yield plain(opcode, "u32", "s32", "s32")
    for opcode in spellings("cvt.pack.sat.{u,s}{8,4,2}.s32.b32"):
        yield plain(opcode, "u32", "s32", "s32", "b32")
