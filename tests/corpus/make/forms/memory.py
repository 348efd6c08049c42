"""Loads and stores in every state space, and conversions between addresses."""

from collections.abc import Iterator

import numpy as np

from .kernel import BLOCK, Form, last_type, operand, registers, spellings, vector
from .operands import random_bits, width

TYPES = "{b8,b16,b32,b64,u8,u16,u32,u64,s8,s16,s32,s64,f32,f64}"
SHAPES = f".{TYPES} .v2.{{s8,u16,b32,f32,s64,f64}} .v4.{{u8,s8,s16,b16,u32,f32}} .b128"
FEW_SHAPES = ".s8 .u16 .f32 .b64 .v4.b32"
# Sixteen bytes for each thread.
CELLS = random_bits("cells", (2 * BLOCK, 4))
POLICY = ".reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy, 1.0;"
LOADS = (
    "ld{.weak,.volatile}{.global,.shared} ld.{relaxed,acquire}.{cta,gpu,sys}{.global,.shared,} ld.volatile "
    "ld.global.{ca,cg,cs,lu,cv} ld.global{.ca,.cg,.cs}.nc ld.local.{ca,cs,lu} ld.shared::cta "
    "ld.global{,.nc}.L1::{evict_normal,evict_unchanged,evict_first,evict_last,no_allocate} "
    "ld.global{,.nc}.L2::{64B,128B,256B,cache_hint} ld.mmio.relaxed.sys.global"
)
STORES = (
    "st{.weak,.volatile}{.global,.shared} st.{relaxed,release}.{cta,gpu,sys}{.global,.shared,} st.volatile "
    "st.global.{wb,cg,cs,wt,L2::cache_hint} st.local.{wb,cs} st.shared::cta st.mmio.relaxed.sys.global "
    "st.global.L1::{evict_normal,evict_unchanged,evict_first,evict_last,no_allocate}"
)
# Instructions that change no value.
HINTS = [
    *spellings("membar.{cta,gl,sys} fence{,.sc,.acq_rel}.{cta,gpu,sys}"),
    *(f"prefetch.global.{level} [a_at]" for level in ["L1", "L2", "L2::evict_last"]),
    "nanosleep.u32 20",
]


def cell(space: str, row: str) -> str:
    """Points `own` at sixteen bytes that belong to the thread. In global memory they are at `row`."""
    return ".reg .b64 own;" + {
        "global": f"mov.u64 own, {row};",
        "shared": f".shared .align 16 .b8 tile[{16 * BLOCK}]; mov.u64 own, tile; mad.wide.u32 own, thread, 16, own;",
        "local": ".local .align 16 .b8 depot[32]; mov.u64 own, depot; add.u64 own, own, 16;",
        "const": "mov.u64 own, KERNEL_table; and.b32 t, thread, 7; mad.wide.u32 own, t, 16, own;",
    }[space]


def address(opcode: str, space: str) -> str:
    """Points `at` at the cell, with a generic address if the opcode names no space."""
    return "mov.u64 at, own;" if f".{space}" in opcode else f"cvta.{space}.u64 at, own;"


def named_space(opcode: str) -> str:
    return next((space for space in ["shared", "local", "const"] if f".{space}" in opcode), "global")


def constants(space: str) -> str:
    words = ", ".join(map(hex, CELLS[:8].ravel().tolist()))
    return f".const .align 16 .b32 KERNEL_table[32] = {{{words}}};" * (space == "const")


def name(opcode: str, space: str, note: str = "") -> str:
    return opcode + f" (generic {space})" * (f".{space}" not in opcode) + f" ({note})" * bool(note)


def layout(opcode: str) -> tuple[str, int, int]:
    """The type, the number of elements, and an offset that puts them at the end of the cell."""
    kind, count = last_type(opcode), 4 if ".v4" in opcode else 2 if ".v2" in opcode else 1
    return kind, count, 16 - count * width(kind) // 8


def policy(opcode: str) -> tuple[str, str]:
    return (POLICY, ", policy") if "cache_hint" in opcode else ("", "")


def load(opcode: str, space: str, register: str = "") -> Form:
    kind, count, offset = layout(opcode)
    create, hint = policy(opcode)
    body = create + cell(space, "a_at") + address(opcode, space)
    if space in ["shared", "local"]:
        body += f"st.{space}.v4.b32 [own], {vector('a', 4)};"
    if kind == "b128":
        body += f".reg .b128 x; {opcode} x, [at]; mov.b128 {vector('d', 2)}, x;"
        kind, count = "b64", 2
    else:
        body += f"{opcode} {operand('d', count)}, [at+{offset}]{hint};"
    title = name(opcode, space, register and f"{register} registers")
    return Form(title, body, {"a": ("b32", CELLS)}, {"d": (register or kind, count)}, variables=constants(space))


def store(opcode: str, space: str, register: str = "") -> Form:
    """The result is the whole cell, so it shows a store that is too wide."""
    kind, count, offset = layout(opcode)
    create, hint = policy(opcode)
    body = create + cell(space, "d_at") + address(opcode, space) + f"st.{space}.v4.b32 [own], {vector('a', 4)};"
    if kind == "b128":
        body += f".reg .b128 x; mov.b128 x, {vector('b', 2)}; {opcode} [at], x;"
        kind, count = "b64", 2
    else:
        body += f"{opcode} [at+{offset}], {operand('b', count)}{hint};"
    body += f"ld.{space}.v4.b32 {vector('d', 4)}, [own];"
    values = register or kind, random_bits("stored", (len(CELLS), count), register or kind)
    title = name(opcode, space, register and f"{register} registers")
    return Form(title, body, {"a": ("b32", CELLS), "b": values}, {"d": ("b32", 4)})


def accesses() -> Iterator[Form]:
    for access, verb, spaces in [(load, "ld", "global shared local const"), (store, "st", "global shared local")]:
        for space in spaces.split():
            yield from (access(f"{verb}.{space}{shape}", space) for shape in spellings(SHAPES))
            yield from (access(verb + shape, space) for shape in spellings(FEW_SHAPES))
            for shape in spellings(".{s8,u8,b8,s16,u16,v2.s16,v4.s8}"):
                yield access(f"{verb}.{space}{shape}", space, "b32")
            for shape in spellings(".{s8,u16,s32,u32,b32}"):
                yield access(f"{verb}.{space}{shape}", space, "b64")
        for opcode in spellings(LOADS if verb == "ld" else STORES):
            yield access(f"{opcode}.u32", named_space(opcode))
    for opcode in spellings(f"ld.global.nc{{{FEW_SHAPES.replace(' ', ',')}}} ldu.global.{{u32,v2.f32}}"):
        form = load(opcode, "global")
        # Every thread of a warp must give `ldu` the same address.
        uniform = "ld.param.u64 a_at, [a_param]; cvta.to.global.u64 a_at, a_at;" * opcode.startswith("ldu")
        yield Form(form.name, uniform + form.body, form.inputs, form.outputs)


def parameters() -> Iterator[Form]:
    value = np.void(bytes(byte | 0x80 for byte in CELLS[0].tobytes()))
    for opcode in spellings(f"ld.param.{TYPES} ld.param.{{v2.b32,v4.s8,v4.f32,v2.u64}} ld.param::entry.u32"):
        kind, count, offset = layout(opcode)
        body = f"{opcode} {operand('d', count)}, [value_param+{offset}];"
        result = "b64" if kind[0] != "f" and count == 1 else kind
        yield Form(opcode, body, {}, {"d": (result, count)}, {"value": value}, launch=((1,), (32,)))
    for opcode, conversion in [("ld.param.u8", ""), ("ld.u8", "cvta.param.u64 at, at;")]:
        body = f"mov.u64 at, value_param; {conversion}"
        body += f"and.b32 t, thread, 15; mad.wide.u32 at, t, 1, at; {opcode} d, [at];"
        yield Form(f"{opcode} (indexed parameter)", body, {}, {"d": "u32"}, {"value": value}, launch=((1,), (32,)))


def addresses() -> Iterator[Form]:
    given = {"a": ("b32", CELLS)}
    for space in ["global", "shared", "local", "const"]:
        generic = cell(space, "a_at") + f"cvta.{space}.u64 at, own;"
        # The window of constants may lie inside the global one.
        others = ["shared", "local", "const", *["global"] * (space != "const")]
        tests = zip(others, registers("d", len(others)))
        body = generic + "".join(f"isspacep.{tested} {result}, at;" for tested, result in tests)
        yield Form(f"isspacep (generic {space})", body, given, {"d": ("pred", len(others))}, variables=constants(space))
        body = generic + f"st.{space}.v4.b32 [own], {vector('a', 4)};" * (space in ["shared", "local"])
        body += f"add.u64 at, at, 12; cvta.to.{space}.u64 at, at; ld.{space}.u32 d, [at+-8];"
        yield Form(f"cvta.to.{space}.u64", body, given, {"d": "u32"}, variables=constants(space))
    for title, body in {
        "ld.const (variable and offset)": "ld.const.u32 d, [KERNEL_table+20];",
        "cvta.const (variable and offset)": "cvta.const.u64 at, KERNEL_table+8; ld.u32 d, [at];",
        "mov (variable and offset)": "mov.u64 at, KERNEL_table+12; ld.const.u32 d, [at];",
        "ld.const (array element)": "ld.const.u32 d, KERNEL_table[3];",
    }.items():
        yield Form(title, body, given, {"d": "u32"}, variables=constants("const"))
    body = cell("shared", "") + "mov.u32 t, tile; mad.lo.u32 t, thread, 16, t; st.shared.u32 [t+4], a1;"
    yield Form("st.shared (32-bit address)", body + "ld.shared.u32 d, [own+4];", given, {"d": "u32"})
    for instruction in HINTS:
        yield Form(instruction, f"{instruction}; mov.b32 d, a0;", given, {"d": "u32"})


def forms() -> Iterator[Form]:
    yield from accesses()
    yield from parameters()
    yield from addresses()
