"""Comparisons and selections."""

from collections.abc import Iterator
from itertools import cycle

from .kernel import Form, inputs, last_type, plain, spellings, table, written

FLOAT_TESTS = "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}"
TESTS = [
    "{eq,ne}.b{16,32,64}",
    "{eq,ne,lt,le,gt,ge}.{u,s}{16,32,64}",
    "{lo,ls,hi,hs}.u{16,32,64}",
    FLOAT_TESTS + ".{f32,ftz.f32,f64,f16,ftz.f16,f16x2,ftz.f16x2,bf16,bf16x2}",
]
# The result types of `set` for each source type, where they are not those of the integers.
SET_RESULTS = {
    "f16": ["f16", "u16", "s16", "u32", "s32"],
    "bf16": ["u16", "s16", "u32", "s32"],
    "f16x2": ["f16x2", "u32", "s32"],
    "bf16x2": ["bf16x2", "u32", "s32"],
}


def setp(test: str, kind: str, third: str = "") -> Form:
    """`test` holds every modifier. Scalar halves have no second result, and packed ones need it."""
    results = ["p"] if kind in ["f16", "bf16"] or not (third or kind.endswith("x2")) else ["p", "q"]
    instruction = f"setp.{test}.{kind} {'|'.join(results)}, a, b{third}"
    given = inputs(kind, kind, *["pred"] * bool(third))
    return Form(instruction, f"{instruction};", given, dict.fromkeys(results, "pred"))


def comparisons(pattern: str) -> Iterator[Form]:
    """Every test of every type. Result types and the ways to combine with a predicate take turns."""
    combinations = cycle([(f".{operation}", f", {sign}c") for sign in ["", "!"] for operation in ["and", "or", "xor"]])
    for number, spelling in enumerate(spellings(pattern)):
        test, *modifiers, kind = spelling.split(".")
        ftz = "".join(f".{modifier}" for modifier in modifiers)
        if number % 9 == 0:
            next(combinations)
        operation, third = next(combinations)
        halves = [] if test in ["lo", "ls", "hi", "hs"] else ["f16"] if ftz else ["f16", "bf16"]
        results = SET_RESULTS.get(kind, ["u32", "s32", "f32", *halves])
        result, other = (results[(number + number // 9 + step) % len(results)] for step in [0, 1])
        yield setp(test + ftz, kind)
        yield setp(test + operation + ftz, kind, third)
        yield plain(f"set.{test}{ftz}.{result}.{kind}", result, kind, kind)
        if number % 2:
            yield written(f"set.{test}{operation}{ftz}.{other}.{kind} d, a, b{third}", other, kind, kind, "pred")


def forms() -> Iterator[Form]:
    for pattern in TESTS:
        yield from comparisons(pattern)
    yield from table({"selp.{b,u,s}{16,32,64} selp.f{32,64}": "T T T pred"})
    for kind in spellings("{b,u,s}{16,32,64} f{32,64}"):
        for opcode in [f"slct.{kind}.s32", f"slct.{kind}.f32", f"slct.ftz.{kind}.f32"]:
            yield plain(opcode, kind, kind, kind, last_type(opcode))
    for instruction in ["setp.lt.s32 _|d, a, b", "setp.lt.s32 d|_, a, b", "setp.ltu.f32 ok|d, a, b"]:
        yield written(instruction, "pred", *[last_type(instruction.split()[0])] * 2)
    for guard in ["@c", "@!c"]:
        body = f"mov.b32 d, a; {guard} mov.b32 d, b;"
        yield Form(f"{guard} mov.b32", body, inputs("b32", "b32", "pred"), {"d": "b32"})
    for instruction in ["and.pred d, a, !b", "or.pred d, !a, b", "xor.pred d, !a, !b"]:
        yield written(instruction, "pred", "pred", "pred")
