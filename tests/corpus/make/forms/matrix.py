"""`ldmatrix`, `stmatrix`, `movmatrix` and `mma`. Float operands are small integers, so every sum is exact."""

import re
from collections.abc import Iterator

import numpy as np

from ..case import Random
from .kernel import BLOCK, Form, spellings, vector
from .memory import CELLS, address, cell, name
from .operands import FLOATS, encode, operands, random_bits, width

DENSE = (
    "m8n8k4.{row,col}.{row,col}.{f16.f16.f16.f16,f32.f16.f16.f16,f32.f16.f16.f32} "
    "m16n8k{8,16}.row.col.{f16.f16.f16.f16,f32.f16.f16.f32,f32.bf16.bf16.f32} m16n8k{4,8}.row.col.f32.tf32.tf32.f32 "
    "m16n8k{16,32}.row.col.f32.{e4m3,e5m2}.{e4m3,e5m2}.f32 m16n8k{16,32}.row.col.f16.{e4m3,e5m2}.{e4m3,e5m2}.f16 "
    "m8n8k4.row.col{,.rn,.rz,.rm,.rp}.f64.f64.f64.f64 "
    "{m8n8k16,m16n8k16,m16n8k32}.row.col{,.satfinite}.s32.{u8,s8}.{u8,s8}.s32 "
    "{m8n8k32,m16n8k32,m16n8k64}.row.col{,.satfinite}.s32.{u4,s4}.{u4,s4}.s32 "
    "{m8n8k128,m16n8k128,m16n8k256}.row.col.s32.b1.b1.s32.{xor,and}.popc"
)
SPARSE = (
    "m16n8k{16,32}.row.col.{f16.f16.f16.f16,f32.f16.f16.f32,f32.bf16.bf16.f32} m16n8k{8,16}.row.col.f32.tf32.tf32.f32 "
    "m16n8k64.row.col.f32.{e4m3,e5m2}.{e4m3,e5m2}.f32 m16n8k{32,64}.row.col{,.satfinite}.s32.{u8,s8}.{u8,s8}.s32 "
    "m16n8k{64,128}.row.col{,.satfinite}.s32.{u4,s4}.{u4,s4}.s32"
)
TYPE = re.compile(r"\.(b1|[us]\d+|[bt]?f\d+|e\dm\d)\b")


def sizes(opcode: str) -> list[int]:
    return [int(size) for size in re.findall(r"\.m(\d+)n(\d+)k(\d+)", opcode)[0]]


def holder(kind: str) -> str:
    """The kind of a register in a fragment."""
    return {"f64": "f64", "f32": "f32", "f16": "f16x2"}.get(kind, "b32")


def elements(role: str, kind: str, count: int, saturating: bool = False) -> np.ndarray:
    """Matrix `a`, `b` or `c` as packed registers.

    When sums saturate, all products have one sign, so it does not matter after which of them the sum is clamped.
    """
    if kind in FLOATS:
        limit = 64 if role == "c" else 4
        return encode(Random(role).integers(-limit, limit + 1, count), kind).view(f"u{width(holder(kind)) // 8}")
    words = random_bits(role, count * width(kind) // 32)
    if kind == "s32":
        near_limits = (words >> 16 >> words % 16) + np.uint32(0x80000000)
        return np.choose(np.arange(count) % 3, [near_limits, ~near_limits, np.resize(operands("s32")[0], count)])
    if saturating and kind[0] == "s":
        signs = np.uint32(0x80808080 if kind == "s8" else 0x88888888)
        return words | signs if role == "a" else words & ~signs
    return words


def product(opcode: str, selector: int | None = None) -> Form:
    (m, n, k), (result, *kinds) = sizes(opcode), TYPE.findall(opcode)
    # A warp does four products of this shape at once.
    lanes = 8 if (m, k, kinds[0]) == (8, 4, "f16") else 32
    given, vectors = {}, []
    for role, kind, count in zip("abc", kinds, [m * k // (1 if selector is None else 2), k * n, m * n]):
        values = elements(role, kind, count // lanes * BLOCK, "satfinite" in opcode).reshape(BLOCK, -1)
        given[role] = holder(kind), values
        vectors.append(vector(role, values.shape[1]))
    if selector is not None:
        indices = np.array([0b0100, 0b1110] if "tf32" in kinds else [4, 8, 9, 12, 13, 14], np.uint8)
        low, high = indices[Random("metadata").integers(0, len(indices), (2, 4 * BLOCK))]
        given["e"] = "b32", (low | high << 4).view(np.uint32)
        vectors += ["e", str(selector)]
    count = m * n // lanes * width(result) // width(holder(result))
    body = f"{opcode} {vector('d', count)}, {', '.join(vectors)};"
    title = opcode if selector is None else f"{opcode} (selector {selector})"
    return Form(title, body, given, {"d": (holder(result), count)})


def transfers() -> Iterator[Form]:
    """The rows are the threads' cells, in a scrambled order."""
    fill = cell("shared", "") + f"st.shared.v4.b32 [own], {vector('a', 4)}; bar.sync 0;"
    fill += ".reg .b64 mine; mov.u64 mine, own;"
    fill += f"mad.lo.u32 t, thread, 37, 11; rem.u32 t, t, {BLOCK}; mov.u64 own, tile; mad.wide.u32 own, t, 16, own;"
    for opcode in spellings("{ld,st}matrix.sync.aligned.m8n8.x{1,2,4}{,.trans}{,.shared,.shared::cta}.b16"):
        count, given = int(opcode.split(".x")[1][0]), {"a": ("b32", CELLS)}
        body = fill + address(opcode, "shared")
        if opcode.startswith("ld"):
            body += f"{opcode} {vector('d', count)}, [at];"
        else:
            given["b"] = "b32", random_bits("stored", (len(CELLS), count))
            body += f"{opcode} [at], {vector('b', count)}; bar.sync 0; ld.shared.v4.b32 {vector('d', 4)}, [mine];"
            count = 4
        yield Form(name(opcode, "shared"), body, given, {"d": ("b32", count)})
    opcode = "movmatrix.sync.aligned.m8n8.trans.b16"
    yield Form(opcode, f"{opcode} d, a;", {"a": ("b32", random_bits("lanes", BLOCK))}, {"d": "b32"})


def forms() -> Iterator[Form]:
    yield from transfers()
    for shape in spellings(DENSE):
        yield product(f"mma.sync.aligned.{shape}")
    for shape in spellings(SPARSE):
        # A thread's metadata covers this much of K, and four threads take turns if fewer suffice.
        covered = {"tf32": 8, "f16": 16, "bf16": 16, "u4": 32, "s4": 32}.get(TYPE.findall(shape)[1], 16)
        selectors = 4 * covered // sizes(f".{shape}")[2]
        yield from (product(f"mma.sp.sync.aligned.{shape}", selector) for selector in range(selectors))
        yield product(f"mma.sp::ordered_metadata.sync.aligned.{shape}", selectors - 1)
