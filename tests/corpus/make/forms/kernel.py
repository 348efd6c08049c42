"""The one kernel template: each thread loads its operands, runs the form's body and stores the results."""

import math
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from ..case import Argument, Case, Output, Tolerance, output
from .operands import CHOICES, FLOATS, element, operands, unsigned, width

BLOCK = 128
FLAT_INDEX = "mov.u32 thread, %tid.x; mov.u32 index, %ctaid.x; mov.u32 t, %ntid.x; mad.lo.u32 index, index, t, thread;"


@dataclass(frozen=True)
class Form:
    """A body and its registers.

    An input is a kind and an array with a row for each thread. An output is a kind, or a kind and a count. Several
    values in `a` are named `a0`, `a1` and so on, and `a_at` is the global address of the thread's row. The body may
    read `thread` (in the block) and `index` (in the grid), and use `t`, `u`, `at` and `ok` as it likes.
    """

    name: str
    body: str
    inputs: dict[str, tuple[str, np.ndarray]]
    outputs: dict[str, str | tuple[str, int]]
    # Parameters that the body reads itself.
    extras: dict[str, Argument] = field(default_factory=dict)
    # Variables of the module. `KERNEL` stands for the kernel's name, here and in the body.
    variables: str = ""
    # The grid and the block, if they are not a thread for each row. `numbering` sets `thread` and `index`.
    launch: tuple[tuple[int, ...], tuple[int, ...]] | None = None
    numbering: str = FLAT_INDEX
    approximately: tuple[np.ndarray, Tolerance] | None = None


def spellings(pattern: str) -> Iterator[str]:
    """Expands alternatives: `add{,.sat}.s32` gives `add.s32` and `add.sat.s32`. Spaces separate patterns."""
    for word in pattern.split():
        yield from map("".join, product(*(part.split(",") for part in re.split("[{}]", word))))


def last_type(opcode: str) -> str:
    return opcode.rsplit(".", 1)[1]


def inputs(*kinds: str, columns: Sequence[np.ndarray] | None = None) -> dict[str, tuple[str, np.ndarray]]:
    return dict(zip("abce", zip(kinds, columns or operands(*kinds))))


def plain(opcode: str, result: str, *kinds: str, columns: Sequence[np.ndarray] | None = None) -> Form:
    """One instruction, whose operands are all registers."""
    given = inputs(*kinds, columns=columns)
    return Form(opcode, f"{opcode} d, {', '.join(given)};", given, {"d": result})


def written(instruction: str, result: str, *kinds: str) -> Form:
    """One instruction, written out with its operands."""
    return Form(instruction, f"{instruction};", inputs(*kinds), {"d": result})


def table(signatures: dict[str, str]) -> Iterator[Form]:
    """Maps patterns to the kinds of the result and the operands. `T` is the last type of the opcode."""
    for pattern, signature in signatures.items():
        for opcode in spellings(pattern):
            yield plain(opcode, *signature.replace("T", last_type(opcode)).split())


def vector(name: str, count: int) -> str:
    return "{" + ", ".join(registers(name, count)) + "}"


def operand(name: str, count: int) -> str:
    return name if count == 1 else vector(name, count)


def registers(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}{number}" for number in range(count)]


def register_type(kind: str) -> str:
    if kind in CHOICES:
        return "pred" if kind == "pred" else "b32"
    return kind if re.fullmatch(r"[us]\d+|f32|f64", kind) else f"b{width(kind)}"


def transfer(name: str, kind: str, count: int, load: bool) -> tuple[str, str]:
    """The declarations of an operand, and the instructions that load or store it."""
    size = width(kind) // 8
    setup = f".reg .{register_type(kind)} {name if count == 1 else f'{name}<{count}>'}; .reg .b64 {name}_at;"
    setup += f"ld.param.u64 at, [{name}_param]; cvta.to.global.u64 at, at;"
    setup += f"mad.wide.u32 {name}_at, index, {size * count}, at;"
    if kind == "pred" and load:
        moves = "ld.global.u8 t, {at}; setp.ne.u32 {it}, t, 0;"
    elif kind == "pred":
        moves = "selp.u32 t, 1, 0, {it}; st.global.u8 {at}, t;"
    else:
        moves = "ld.global.b{bits} {it}, {at};" if load else "st.global.b{bits} {at}, {it};"
    places = [f"[{name}_at+{number * size}]" if number else f"[{name}_at]" for number in range(count)]
    return setup, "".join(moves.format(bits=8 * size, it=it, at=at) for it, at in zip(registers(name, count), places))


def result(form: Form, kind: str, count: int) -> Output:
    dtype = np.dtype(FLOATS.get(element(kind), unsigned(kind)))
    if form.approximately:
        return output(form.approximately[0], dtype, form.approximately[1])
    return Output(dtype, count * width(kind) // 8 // dtype.itemsize)


def parameter(name: str, argument: Argument) -> str:
    if isinstance(argument, np.generic):
        return f".param .align 16 .b8 {name}_param[{argument.nbytes}]"
    return f".param .u64 {name}_param"


def case(form: Form) -> Case:
    """The case of a form, whose `code` is the kernel."""
    kernel = re.sub(r"\W+", "_", form.name)[:60].rstrip("_") + f"_{zlib.crc32(form.name.encode()):08x}"
    grid, block = form.launch or ((len(next(iter(form.inputs.values()))[1]) // BLOCK,), (BLOCK,))
    threads = math.prod(grid + block)
    arguments: dict[str, Argument] = {}
    before, after = ".reg .b32 thread, index, t, u; .reg .b64 at; .reg .pred ok;" + form.numbering, ""
    for name, (kind, values) in form.inputs.items():
        if len(values) != threads or 8 * values.itemsize != width(kind):
            raise ValueError(f"{form.name}: {name} needs a row of {kind} for each thread")
        before += "".join(transfer(name, kind, values.size // threads, load=True))
        arguments[name] = values
    for name, shape in form.outputs.items():
        kind, count = (shape, 1) if isinstance(shape, str) else shape
        setup, stores = transfer(name, kind, count, load=False)
        before, after = before + setup, after + stores
        arguments[name] = result(form, kind, count * threads)
    arguments |= form.extras
    body = "".join(f"    {statement.strip()};\n" for statement in f"{before}{form.body}{after}ret".split(";"))
    parameters = ", ".join(parameter(name, argument) for name, argument in arguments.items())
    code = f"{form.variables}\n.visible .entry KERNEL({parameters})\n{{\n{body}}}\n".replace("KERNEL", kernel)
    return Case(kernel, grid, block, list(arguments.values()), name=form.name, code=code)
