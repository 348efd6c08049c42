"""Atomics and reductions. Each thread has a cell of its own, so the order of threads does not matter."""

from collections.abc import Iterator

from .kernel import Form, inputs, last_type, spellings
from .memory import address, cell, name, named_space, policy
from .operands import width

OPERATIONS = (
    "{and,or,xor}.b{32,64} add.{u32,s32,u64,f32,f64} {inc,dec}.u32 {min,max}.{u,s}{32,64} add.noftz.{f16,bf16}{,x2}"
)
EXCHANGES = "exch.b{32,64} cas.b{16,32,64}"
ORDERS = (
    "atom.{relaxed,acquire,release,acq_rel}.{cta,gpu,sys}{.global,.shared}.add.u32 atom.{cta,gpu,sys}.global.add.u32 "
    "red.{relaxed,release}.{cta,gpu,sys}{.global,.shared}.add.u32 {atom,red}.shared::cta.add.u32 "
    "{atom,red}.global.add.L2::cache_hint.u32 atom.add.acq_rel.gpu.u32 atom.cas.acquire.sys.b64"
)


def atomic(opcode: str, space: str) -> Form:
    """The cell starts as `a` and ends as `cell`."""
    kind = last_type(opcode)
    create, hint = policy(opcode)
    given = inputs(*[kind] * (3 if ".cas" in opcode else 2))
    old = {"d": kind} if opcode.startswith("atom") else {}
    body = create + cell(space, "cell_at") + address(opcode, space) + f"st.{space}.b{width(kind)} [own], a;"
    body += f"{opcode} {', '.join([*old, '[at]', *list(given)[1:]])}{hint}; ld.{space}.b{width(kind)} cell, [own];"
    return Form(name(opcode, space), body, given, {"cell": kind} | old)


def forms() -> Iterator[Form]:
    for verb, operations in [("atom", f"{OPERATIONS} {EXCHANGES}"), ("red", OPERATIONS)]:
        for operation in spellings(operations):
            for space in ["global", "shared"]:
                yield atomic(f"{verb}.{space}.{operation}", space)
                yield atomic(f"{verb}.{operation}", space)
    for opcode in spellings(ORDERS):
        yield atomic(opcode, named_space(opcode))
