"""Integer arithmetic, carry chains, logic, shifts and bit fields."""

from collections.abc import Iterator

import numpy as np

from .kernel import Form, inputs, last_type, plain, spellings, table, written
from .operands import operands, width

SIGNATURES = {
    "{add,sub,min,max,mul.lo,mul.hi}.{u,s}{16,32,64} {add,sub}.sat.s32 mul24.{lo,hi}.{u,s}32": "T T T",
    "{add,min,max}.{u,s}16x2 {min,max}.relu.{s16x2,s32}": "T T T",
    "{mad.lo,mad.hi,sad}.{u,s}{16,32,64} mad24.{lo,hi}.{u,s}32 {mad,mad24}.hi.sat.s32": "T T T T",
    "mul.wide.{u,s}16": "b32 T T",
    "mul.wide.{u,s}32": "b64 T T",
    "mad.wide.{u,s}16": "b32 T T b32",
    "mad.wide.{u,s}32": "b64 T T b64",
    "{abs,neg}.s{16,32,64} {not,cnot}.b{16,32,64} brev.b{32,64} not.pred": "T T",
    "{popc,clz}.b{32,64} bfind{,.shiftamt}.{u,s}{32,64}": "u32 T",
    "{and,or,xor}.{pred,b16,b32,b64}": "T T T",
    "shl.b{16,32,64} shr.{b,u,s}{16,32,64} szext.{clamp,wrap}.{u,s}32": "T T shift",
    "shf.{l,r}.{clamp,wrap}.b32": "T T T shift",
    "bmsk.{clamp,wrap}.b32": "T shift shift",
    "bfe.{u,s}{32,64}": "T T field field",
    "bfi.b{32,64}": "T T T field field",
    "fns.b32": "T T lane offset",
    "{dp4a,dp2a.lo,dp2a.hi}.{u,s}32.{u,s}32 prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}": "b32 b32 b32 b32",
}


def divisions() -> Iterator[Form]:
    """Without division by zero, or of the least integer by -1."""
    for opcode in spellings("{div,rem}.{u,s}{16,32,64}"):
        kind = last_type(opcode)
        a, b = operands(kind, kind)
        overflows = (a == 1 << width(kind) - 1) & (~b == 0) & (kind[0] == "s")
        yield plain(opcode, kind, kind, kind, columns=[a, np.where((b == 0) | overflows, 10, b)])


def carries() -> Iterator[Form]:
    """The last operand goes into the flag, and the flag comes out in `carry`."""
    for opcode in spellings("{add.cc,sub.cc,addc,subc,addc.cc,subc.cc,mad.lo.cc,mad.hi.cc}.{u,s}{32,64} "
                            "madc.{lo,hi}{,.cc}.{u,s}{32,64}"):
        kind = last_type(opcode)
        given = inputs(*[kind] * (3 if opcode.startswith("mad") else 2), "bit")
        *sources, flag = given
        put, get = f"add.cc.u32 t, {flag}, -1;", "addc.u32 carry, 0, 0;"
        if opcode.startswith("sub"):
            put, get = f"sub.cc.u32 t, 0, {flag};", "subc.u32 carry, 0, 0;"
        yield Form(opcode, f"{put}{opcode} d, {', '.join(sources)};{get}", given, {"d": kind, "carry": "u32"})
    product = """mul.lo.u32 d0, a, c; mul.hi.u32 d1, a, c; mad.lo.cc.u32 d1, b, c, d1; madc.hi.u32 d2, b, c, 0;
        mad.lo.cc.u32 d1, a, e, d1; madc.hi.cc.u32 d2, a, e, d2; addc.u32 d3, 0, 0;
        mad.lo.cc.u32 d2, b, e, d2; madc.hi.u32 d3, b, e, d3;"""
    yield Form("mad.cc chain for a 128-bit product", product, inputs(*["u32"] * 4), {"d": ("u32", 4)})


def forms() -> Iterator[Form]:
    yield from table(SIGNATURES)
    yield from divisions()
    yield from carries()
    for truth in [0x00, 0xFF, 0x80, 0xFE, 0x96, 0xE8, 0xCA, 0x1A, 0x6A, 0xEA, 0x01, 0x02, 0x04, 0x10, 0x40]:
        yield written(f"lop3.b32 d, a, b, c, {truth:#x}", "b32", "b32", "b32", "b32")
    for opcode in spellings("lop3.{and,or}.b32"):
        body = f"{opcode} d|p, a, b, c, 0x80, e;"
        yield Form(opcode, body, inputs("b32", "b32", "b32", "pred"), {"d": "b32", "p": "pred"})
    for selector in ["0x3210", "0x0123", "0x7531", "0xBA98", "0xF4C0", "0x12345140"]:
        yield written(f"prmt.b32 d, a, b, {selector}", "b32", "b32", "b32")
