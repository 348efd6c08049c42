"""Instructions that work across a warp or a block, and the special registers."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..case import Random
from .kernel import BLOCK, Form, last_type, spellings
from .operands import operands, random_bits, unsigned

THREADS = 4 * BLOCK
LANES = np.arange(THREADS, dtype=np.uint32) % 32
WARPS = np.arange(THREADS, dtype=np.uint32) // 32
VALUES = ("b32", random_bits("lanes", THREADS))
# Each thread's member mask. A thread with a mask of zero takes no part.
MASKS = {
    "all lanes": np.full(THREADS, 0xFFFFFFFF),
    "each half": np.where(LANES < 16, 0xFFFF, 0xFFFF0000),
    "even and odd lanes": np.where(LANES % 2, 0xAAAAAAAA, 0x55555555),
    "some lanes": (lambda mask: mask * (mask >> LANES & 1))(random_bits("members", THREADS // 32)[WARPS]),
}
SHUFFLES = "shfl.sync.{up,down,bfly,idx}.b32"
NUMBERING = """mov.u32 thread, %tid.z; mov.u32 t, %tid.y; mad.lo.u32 thread, thread, 3, t;
    mov.u32 t, %tid.x; mad.lo.u32 thread, thread, 5, t;
    mov.u32 index, %ctaid.z; mov.u32 t, %ctaid.y; mad.lo.u32 index, index, 3, t;
    mov.u32 t, %ctaid.x; mad.lo.u32 index, index, 2, t; mad.lo.u32 index, index, 60, thread;"""


def votes(group: int) -> np.ndarray:
    """Groups that are all false, all true, mixed, true or false in one thread, and split in the ways of `MASKS`."""
    place, mixed = np.arange(THREADS) % group, Random("votes").integers(0, 2, THREADS)
    patterns = [place < 0, place >= 0, mixed, place == 5, place != 30, place < 16, place % 2, 1 - mixed]
    return np.choose(np.arange(THREADS) // group % len(patterns), patterns).astype(np.uint8)


def among(members: str, title: str, body: str, given: dict, outputs: dict) -> Form:
    """Runs the body in the threads that have a mask. The results of the others are zero."""
    zeros = "".join(f"mov.{kind} {name}, 0;" for name, kind in outputs.items())
    body = f"{zeros} setp.eq.u32 ok, mask, 0; @ok bra done; {body} done: bar.warp.sync -1;"
    return Form(f"{title} ({members})", body, given | {"mask": ("b32", MASKS[members].astype(np.uint32))}, outputs)


def shuffles() -> Iterator[Form]:
    outputs = {"d": "b32", "p": "pred"}
    for opcode in spellings(SHUFFLES):
        clamp = 0 if ".up" in opcode else 31
        for size, lane in product([32, 8, 2], [1, 5, 31]):
            instruction = f"{opcode} d|p, a, {lane}, {(32 - size) << 8 | clamp:#x}, -1"
            yield Form(instruction, f"{instruction};", {"a": VALUES}, outputs)
        yield Form(f"{opcode} (in place)", f"mov.b32 d, a; {opcode} d, d, 3, {clamp}, -1;", {"a": VALUES}, {"d": "b32"})
        lanes, bounds, body = random_bits("b", THREADS), random_bits("c", THREADS), f"{opcode} d|p, a, b, c, mask;"
        segments = np.array([0, 16, 24, 28, 30, 31], np.uint32)[WARPS % 6] << 8
        same_parity = lanes & 30 | LANES & (".idx" in opcode)
        for label, members, b, c in [
            ("any clamp", "all lanes", lanes & 31, segments | bounds & 31),
            ("any bits", "all lanes", lanes, bounds),
            ("segments", "each half", lanes & 15, np.full_like(bounds, 16 << 8 | clamp)),
            ("even distances", "even and odd lanes", same_parity, np.full_like(bounds, clamp)),
        ]:
            yield among(members, f"{opcode}, {label}", body, {"a": VALUES, "b": ("b32", b), "c": ("b32", c)}, outputs)


def collectives(members: str) -> Iterator[Form]:
    for opcode, source in product(spellings("vote.sync.{all.pred,any.pred,uni.pred,ballot.b32}"), ["a", "!a"]):
        # A ballot says nothing of the lanes outside the mask.
        body = f"{opcode} d, {source}, mask;" + "and.b32 d, d, mask;" * ("ballot" in opcode)
        yield among(members, f"{opcode} {source}", body, {"a": ("pred", votes(32))}, {"d": last_type(opcode)})
    for kind in ["b32", "b64"]:
        # Values that differ only in their highest or lowest bits.
        keys = np.array([5, 5 | 1 << int(kind[1:]) - 1, 4, 0], unsigned(kind))
        given = {"a": (kind, keys[votes(32) + 2 * (WARPS >= 8) * (LANES % 3 == 0)])}
        yield among(members, f"match.any.sync.{kind}", f"match.any.sync.{kind} d, a, mask;", given, {"d": "b32"})
        body = f"match.all.sync.{kind} d|p, a, mask;"
        yield among(members, f"match.all.sync.{kind}", body, given, {"d": "b32", "p": "pred"})
    # Lanes of a warp share most bits, so that `and` and `or` leave some of each value.
    close = VALUES[1][WARPS] ^ np.uint32(votes(32)) << LANES % 4 * 8 + 7
    values = np.where(WARPS < 8, close, operands("s32")[0][-THREADS:])
    for opcode in spellings("redux.sync.{add,min,max}.{u32,s32} redux.sync.{and,or,xor}.b32"):
        yield among(members, opcode, f"{opcode} d, a, mask;", {"a": ("b32", values)}, {"d": "b32"})


def block_reductions() -> Iterator[Form]:
    for opcode in spellings("{bar,bar.cta,barrier}.red.{popc.u32,and.pred,or.pred} barrier.cta.red.popc.aligned.u32"):
        for arguments in ["0, a", "15, !a", f"1, {BLOCK}, a"]:
            instruction = f"{opcode} d, {arguments}"
            yield Form(instruction, f"{instruction};", {"a": ("pred", votes(BLOCK))}, {"d": last_type(opcode)})
    body = "shr.u32 t, thread, 6; add.u32 t, t, 1; mov.u32 u, 64; barrier.red.popc.u32 d, t, u, a;"
    yield Form("barrier.red.popc.u32 (pairs of warps)", body, {"a": ("pred", votes(32))}, {"d": "u32"})


def special_registers() -> Iterator[Form]:
    """In blocks whose second warp is not full."""
    names = "%{tid,ntid,ctaid,nctaid}.{x,y,z} %laneid %lanemask_{eq,le,lt,ge,gt} %dynamic_smem_size"
    instructions = [(f"mov.u32 d, {name}", "u32") for name in spellings(names)]
    instructions += [("mov.u16 d, %tid.y", "u16"), ("cvt.u64.u32 d, %ctaid.z", "u64"), ("activemask.b32 d", "b32")]
    for instruction, kind in instructions:
        yield Form(instruction, f"{instruction};", {}, {"d": kind}, launch=((2, 3, 2), (5, 3, 4)), numbering=NUMBERING)


def forms() -> Iterator[Form]:
    yield from shuffles()
    for members in MASKS:
        yield from collectives(members)
    yield from block_reductions()
    yield from special_registers()
