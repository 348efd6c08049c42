"""Asynchronous copies and mbarriers."""

from collections.abc import Iterator

import numpy as np

from .kernel import BLOCK, Form, spellings, vector
from .memory import CELLS, cell, policy

FILL = cell("shared", "") + "mov.b32 t, 0x77777777; st.shared.v4.b32 [own], {t, t, t, t};"
READ_OWN = f"ld.shared.v4.b32 {vector('d', 4)}, [own];"
# The cell of a thread in another warp.
READ_OTHER = "xor.b32 t, thread, 77; mov.u64 at, tile; mad.wide.u32 at, t, 16, at;"
READ_OTHER += f"ld.shared.v4.b32 {vector('d', 4)}, [at];"
WRITE_OWN = f"st.shared.v4.b32 [own], {vector('a', 4)};"
COPIES = "cp.async.{ca,cg}.{shared.global,shared::cta.global.L2::128B,shared.global.L2::cache_hint}"
# Ends a wait that has gone on for some seconds of a GPU's time.
SPEND_A_TRY = "add.u32 tries, tries, 1; setp.gt.u32 ok, tries, 0x1000000; @ok trap;"
GIVEN = {"a": ("b32", CELLS)}


def copies() -> Iterator[Form]:
    rows = np.arange(len(CELLS), dtype=np.uint32)
    for opcode in spellings(COPIES):
        create, hint = policy(opcode)
        for size in [4, 8, 16] if ".ca." in opcode else [16]:
            for label, last, given in [
                ("", "", {}),
                (", 0", ", 0", {}),
                (", src-size", ", b", {"b": ("u32", rows % (size + 1))}),
                (", ignore-src", ", b", {"b": ("pred", (rows % 3 == 0).astype(np.uint8))}),
            ]:
                body = f"{create}{FILL}{opcode} [own+{16 - size}], [a_at], {size}{last}{hint}; cp.async.wait_all;"
                yield Form(f"{opcode} {size}{label}", body + READ_OWN, GIVEN | given, {"d": ("b32", 4)})
    group = "cp.async.ca.shared.global [own+{}], [a_at+{}], 4; cp.async.commit_group;"
    groups = "".join(group.format(4 * n, 12 - 4 * n) for n in range(4))
    waits = "".join(f"cp.async.wait_group {3 - n}; ld.shared.b32 d{n}, [own+{4 * n}];" for n in range(4))
    yield Form("cp.async.wait_group", FILL + groups + waits, GIVEN, {"d": ("b32", 4)})


def barrier(title: str, space: str, count: int, arrive: str, wait: str, phases: int = 3) -> Form:
    """Threads pass their cells on in the first phase, and then go through the others. `SPACE` is `space`."""
    body = cell("shared", "") + ".shared .align 8 .b64 gate; .reg .b64 gate_at, state; .reg .pred first;"
    body += ("mov.u64" if space else "cvta.shared.u64") + " gate_at, gate; setp.eq.u32 first, thread, 0;"
    body += f"@first mbarrier.initSPACE.b64 [gate_at], {count}; bar.sync 0; .reg .b32 tries; mov.u32 tries, 0;"
    for phase in range(phases):
        body += arrive if phase == 0 else "mbarrier.arriveSPACE.b64 state, [gate_at];"
        awaited = phase % 2 if "parity" in wait else "state"
        body += f"wait{phase}: {SPEND_A_TRY} {wait} ok, [gate_at], {awaited}; @!ok bra wait{phase};"
        body += READ_OTHER * (phase == 0)
    body += "bar.sync 0; @first mbarrier.invalSPACE.b64 [gate_at];"
    return Form(f"{title} ({space or 'generic'})", body.replace("SPACE", space), GIVEN, {"d": ("b32", 4)})


def barriers() -> Iterator[Form]:
    arrive, wait = "mbarrier.arriveSPACE.b64 state, [gate_at];", "mbarrier.test_waitSPACE.b64"
    early = "mbarrier.{}.noCompleteSPACE.b64 state, [gate_at], 2;"
    copied = "cp.async.ca.shared.global [own], [a_at], 16; cp.async.mbarrier.{}SPACE.b64 [gate_at];"
    for space in ["", ".shared", ".shared::cta"]:
        for title, count, arrival, test, phases in [
            ("mbarrier.test_wait", BLOCK, WRITE_OWN + arrive, wait, 3),
            ("mbarrier.test_wait.parity", BLOCK, WRITE_OWN + arrive, "mbarrier.test_wait.paritySPACE.b64", 3),
            ("mbarrier.arrive.release.cta", BLOCK, WRITE_OWN + arrive.replace("SPACE", ".release.ctaSPACE"),
             wait.replace("SPACE", ".acquire.ctaSPACE"), 3),
            ("mbarrier.arrive.noComplete", 3 * BLOCK, WRITE_OWN + early.format("arrive") + arrive, wait, 1),
            ("mbarrier.arrive_drop", 2 * BLOCK, WRITE_OWN + arrive.replace("arrive", "arrive_drop") + arrive, wait, 3),
            ("mbarrier.arrive_drop.noComplete", 3 * BLOCK, WRITE_OWN + early.format("arrive_drop") + arrive, wait, 3),
            ("cp.async.mbarrier.arrive", BLOCK, copied.format("arrive") + arrive, wait, 3),
            ("cp.async.mbarrier.arrive.noinc", 2 * BLOCK, copied.format("arrive.noinc") + arrive, wait, 1),
        ]:
            yield barrier(title, space, count, arrival, test, phases)
    body = cell("shared", "") + """.reg .b64 state; add.u32 t, thread, 4; mbarrier.init.shared.b64 [own], t;
        mbarrier.arrive.shared.b64 _, [own]; mbarrier.arrive.noComplete.shared.b64 state, [own], 2;
        mbarrier.pending_count.b64 d, state; mbarrier.test_wait.shared.b64 p, [own], state;"""
    yield Form("mbarrier.pending_count", body, GIVEN, {"d": "u32", "p": "pred"})


def forms() -> Iterator[Form]:
    yield from copies()
    yield from barriers()
