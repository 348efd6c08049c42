"""Moves, packing and unpacking, and immediates in every notation."""

from collections.abc import Iterator

from .kernel import Form, inputs, last_type, spellings, table, vector, written
from .operands import random_bits

INTEGERS = [
    "0", "42", "-42", "+7", "42U", "0x7fFF", "0XABCU", "-0x80", "0777", "0b1011", "0B110U", "WARP_SZ", "~5", "!0",
    "(3 + 4 * 5)", "(1 << 9 | 3)", "(-17 / 5)", "(17 % 5)", "(-64 >> 2)", "(2 < 3 ? 10 : 20)", "(6 & 3 ^ 8)",
    "(1 && 0 || 2 >= 2)", "((.u64) -1 >> 60)",
]
DECIMALS = ["1.5", "-0.0", "0.1", "2.", ".25", "1e10", "1.25E-3", "-3.5e+2", "1e-40", "(1.5 * 3.0 - 0.25)"]
IMMEDIATES = {
    "add.s16": ["-32768", "0xFFFF", "-1"],
    "add.s32": [*INTEGERS, "-2147483648", "4294967295"],
    "add.s64": ["-1", "0xFFFFFFFF", "-9223372036854775808", "18446744073709551615", "0x8000000000000001U", "~0xFF"],
    "min.u32": ["-2"],
    "and.b32": ["0f7F800000"],
    "and.b64": ["0d7FF0000000000000"],
    "add.rn.f32": [*DECIMALS, "0f3F800001", "0F00000001", "0fff800000", "0d3FB999999999999A"],
    "add.rn.f64": [*DECIMALS, "0d3FF0000000000001", "0D0000000000000001", "-0d4000000000000000"],
}


def packing() -> Iterator[Form]:
    for whole, count in [(16, 2), (32, 2), (32, 4), (64, 2), (64, 4)]:
        kind, part = f"b{whole}", f"b{whole // count}"
        parts = {"a": (part, random_bits("parts", (256, count), part))}
        for instruction, given, result in [
            (f"mov.{kind} d, {vector('a', count)}", parts, kind),
            (f"mov.{kind} {vector('d', count)}, a", inputs(kind), (part, count)),
        ]:
            yield Form(instruction, f"{instruction};", given, {"d": result})
    for source, result in [(2, 2), (2, 4), (4, 2), (4, 4)]:
        part = f"b{128 // source}"
        body = f".reg .b128 x, y; mov.b128 x, {vector('a', source)}; mov.b128 y, x; mov.b128 {vector('d', result)}, y;"
        given = {"a": (part, random_bits("parts", (256, source), part))}
        yield Form(f"mov.b128 from {source} to {result} parts", body, given, {"d": (f"b{128 // result}", result)})
    yield written("mov.b64 {d, _}, a", "b32", "b64")
    yield written("mov.b32 {_, d}, a", "b16", "b32")
    yield written("mov.b64 d, {a, 0x1234}", "b64", "b32")
    body = ".reg .v4 .b32 v, w; mov.v4.b32 v, {a, b, c, e}; mov.v4.b32 w, v;"
    body += "mov.b32 d0, w.w; mov.b32 d1, w.x; mov.b32 d2, w.b; mov.b32 d3, w.g;"
    yield Form("mov.v4.b32 and elements", body, inputs(*["b32"] * 4), {"d": ("b32", 4)})


def forms() -> Iterator[Form]:
    yield from table({"mov.{b,u,s}{16,32,64} mov.{f32,f64,pred}": "T T"})
    yield from packing()
    for opcode, immediates in IMMEDIATES.items():
        for immediate in immediates:
            yield written(f"{opcode} d, a, {immediate}", last_type(opcode), last_type(opcode))
    for immediate in spellings("{0,1,-1}"):
        yield written(f"mov.pred d, {immediate}", "pred", "pred")
    yield written("selp.f32 d, 0f3F800000, -2.5, a", "f32", "pred")
    yield written("selp.b16 d, 0x3C00, -1, a", "b16", "pred")
    yield written("sub.s32 d, 5, a", "s32", "s32")
    yield written("mul.wide.s32 d, a, -3", "s64", "s32")
    yield written("mul.wide.u32 d, a, -3", "u64", "u32")
    yield written("shr.s64 d, a, 70", "s64", "s64")
