"""`wmma`. Its fragments are opaque, so each form loads three matrices, multiplies, and stores the result."""

from collections.abc import Iterator
from itertools import cycle, product

import numpy as np

from ..case import Output
from .kernel import Form, spellings, vector
from .matrix import elements, holder, sizes
from .operands import FLOATS, unsigned, width

# The shape and its modifiers, the type of A and B, and the types of D and C.
PRODUCTS = (
    "{m16n16k16,m8n32k16,m32n8k16}:{f16:f16:f16,f16:f32:f32,f16:f16:f32,f16:f32:f16,bf16:f32:f32} "
    "{m16n16k16,m8n32k16,m32n8k16}{,.satfinite}:{s8,u8}:s32:s32 m16n16k8:tf32:f32:f32 "
    "m8n8k4{,.rn,.rz,.rm,.rp}:f64:f64:f64 m8n8k32{,.satfinite}:{s4,u4}:s32:s32 m8n8k128{.xor,.and}:b1:s32:s32"
)
LAYOUTS = ["row", "col"]


def copy(target: str, source: str, size: int, label: str) -> str:
    """The warp copies `size` bytes between generic addresses."""
    return f"""bar.warp.sync -1; shl.b32 t, thread, 2;
        {label}: mad.wide.u32 at, t, 1, {source}; ld.b32 u, [at]; mad.wide.u32 at, t, 1, {target}; st.b32 [at], u;
        add.u32 t, t, 128; setp.lt.u32 ok, t, {size}; @ok bra {label}; bar.warp.sync -1;"""


def mma_opcode(shape: str, modifier: str, layouts: str, kind: str, result: str, addend: str) -> str:
    types = f"{result}.{addend}" if kind == "f16" else f"{result}.{kind}.{kind}.{addend}"
    if kind == "b1":
        return f"wmma.mma.{modifier}.popc.sync.aligned.{layouts}.{shape}.{types}"
    parts = [layouts, shape, types, modifier] if modifier == "satfinite" else [layouts, shape, modifier, types]
    return ".".join(["wmma.mma.sync.aligned", *filter(None, parts)])


def form(spelling: str, layouts: list[str], space: str, padded: bool) -> Form:
    head, kind, result, addend = spelling.split(":")
    shape, _, modifier = head.partition(".")
    m, n, k = sizes(f".{shape}")
    opcode = mma_opcode(shape, modifier, ".".join(layouts[:2]), kind, result, addend)
    body, store, extras, fragments = "", "", {}, {}
    matrices = zip("abcd", [kind, kind, addend, result], layouts, [(m, k), (k, n), (m, n), (m, n)])
    for role, element, layout, (rows, columns) in matrices:
        lines, length = (rows, columns) if layout == "row" else (columns, rows)
        # Every line must start at a multiple of 16 bytes, and a padded one does at a multiple of 32.
        unit = 256 // width(element)
        stride = (length // unit + 1) * unit if padded or length * width(element) % 128 else length
        values = elements(role, element, lines * stride, modifier == "satfinite")
        share = rows * columns * width(element) // width(holder(element)) // 32
        count = 8 if element == "f16" and role in "ab" else share
        fragments[role] = vector(role, count)
        body += f".reg .{holder(element)} {role if count == 1 else f'{role}<{count}>'};"
        body += f".reg .b64 {role}_buffer, {role}_at; ld.param.u64 {role}_buffer, [{role}_param];"
        if space == ".shared":
            body += f".shared .align 32 .b8 {role}_tile[{values.nbytes}]; cvta.shared.u64 {role}_at, {role}_tile;"
            body += copy(f"{role}_at", f"{role}_buffer", values.nbytes, f"fill_{role}")
            body += f"mov.u64 {role}_at, {role}_tile;"
        else:
            body += f"{'cvta.to.global' if space else 'mov'}.u64 {role}_at, {role}_buffer;"
        suffix, step = f"sync.aligned.{layout}.{shape}{space}.{element}", f", {stride}" * (stride != length)
        if role != "d":
            body += f"wmma.load.{role}.{suffix} {fragments[role]}, [{role}_at]{step};"
            extras[role] = values
            continue
        store = f"wmma.store.d.{suffix} [d_at], {fragments['d']}{step};"
        if space == ".shared":
            store += "cvta.shared.u64 d_at, d_tile;" + copy("d_buffer", "d_at", values.nbytes, "drain")
        initial = values.view(np.dtype(FLOATS.get(element, unsigned(element))))
        extras[role] = Output(initial.dtype, initial.size, initial=initial)
    body += f"{opcode} {', '.join(fragments[role] for role in 'dabc')};{store}"
    notes = [kind, f"c {layouts[2]}", f"d {layouts[3]}", space[1:] or "generic", *["padded"] * padded]
    return Form(f"{opcode} ({', '.join(notes)})", body, {}, {}, extras, launch=((1,), (32,)))


def forms() -> Iterator[Form]:
    """Every layout of A and B. Those of C and D, the state spaces and padding take turns."""
    spaces, paddings = cycle([".global", ".shared", ""]), cycle([False, True, True, False, True])
    accumulators = cycle([*product(LAYOUTS, repeat=2), ("row", "row"), ("col", "col"), ("row", "col")])
    for spelling in spellings(PRODUCTS):
        packed = width(spelling.split(":")[1]) < 8
        for layouts in [("row", "col")] * 3 if packed else product(LAYOUTS, repeat=2):
            yield form(spelling, [*layouts, *next(accumulators)], next(spaces), next(paddings))
