"""Scalar and SIMD video instructions. Each opcode gets the default selectors and a sample of the others."""

import zlib
from collections.abc import Iterator, Sequence

from .kernel import Form, spellings, written

PARTS = [".b0", ".b1", ".b2", ".b3", ".h0", ".h1", ""]
ARITHMETIC = "v{add,sub,absdiff,min,max}"
TYPES = "{u32.u32.u32,s32.s32.s32,u32.s32.u32,s32.u32.s32}"
TESTS = "{u32.u32,s32.s32,u32.s32}.{eq,ne,lt,le,gt,ge}"
NEGATIONS = ["-{}, {}, c", "{}, -{}, c", "{}, {}, -c", "-{}, -{}, c"]
# Masks of the destination, and selectors of the sources.
SIMD = {
    2: ([".h0", ".h1", ".h10"], [".h01", ".h23", ".h00", ".h31", ".h12"]),
    4: ([".b0", ".b31", ".b210", ".b32", ".b3210"], [".b0123", ".b7654", ".b0000", ".b6240", ".b1537"]),
}


def pick(options: Sequence[str], seed: str) -> str:
    return options[zlib.crc32(seed.encode()) % len(options)]


def form(instruction: str) -> Form:
    second = "shift" if instruction.startswith("vsh") else "b32"
    return written(instruction, "b32", "b32", second, *["b32"] * instruction.endswith("c"))


def scalar() -> Iterator[Form]:
    shifts = "vsh{l,r}.{u32.u32,s32.s32,u32.s32}.u32{,.sat}.{clamp,wrap}"
    for opcode in spellings(f"{ARITHMETIC}.{TYPES}{{,.sat}} {shifts} vset.{TESTS}"):
        sources = f"a{pick(PARTS, opcode + 'a')}, b{pick(PARTS, 'b' + opcode)}"
        yield form(f"{opcode} d, a, b")
        yield form(f"{opcode}.{pick(['add', 'min', 'max'], opcode)} d, {sources}, c")
        yield form(f"{opcode} d{pick(PARTS[:-1], opcode + 'd')}, {sources}, c")
    for opcode in spellings(f"vmad.{TYPES}{{,.po}}{{,.sat}}{{,.shr7,.shr15}}"):
        signs = "{}, {}, c" if ".po" in opcode else pick(NEGATIONS, opcode)
        yield form(f"{opcode} d, a, b, c")
        a, b = pick(PARTS[:-1], opcode + "a"), pick(PARTS, "b" + opcode)
        yield form(f"{opcode} d, " + signs.format(f"a{a}", f"b{b}"))


def simd() -> Iterator[Form]:
    for lanes, (masks, selectors) in SIMD.items():
        pattern = f"v{{add,sub,avrg,absdiff,min,max}}{lanes}.{TYPES}{{,.sat,.add}} vset{lanes}.{TESTS}{{,.add}}"
        for opcode in spellings(pattern):
            yield form(f"{opcode} d, a, b, c")
            if opcode.count("u32") != 1:
                a, b = pick(selectors, opcode + "a"), pick(selectors, "b" + opcode)
                yield form(f"{opcode} d{pick(masks, opcode + 'd')}, a{a}, b{b}, c")


def forms() -> Iterator[Form]:
    yield from scalar()
    yield from simd()
