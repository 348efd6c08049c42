"""Approximate instructions: within the stated error where there is one, and exact at the tabulated special values."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..case import Random, Tolerance
from .kernel import BLOCK, Form, last_type, plain, spellings
from .operands import decode, element, encode, pack, unsigned, width

Values = Callable[[Random], np.ndarray]


def between(low: float, high: float) -> Values:
    return lambda random: random.floats(low, high, BLOCK, np.float64)


def binades(low: int, high: int, signs: tuple[int, ...] = (1,)) -> Values:
    return lambda random: np.resize(signs, BLOCK) * np.ldexp(between(1, 2)(random), random.integers(low, high, BLOCK))


def reciprocal_root(x: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(x)


SIGNED = binades(-60, 60, (1, -1, 1))
# The pattern, a name for the range, the function, the error, and the values of each operand.
RANGES: list[tuple[str, str, Callable[..., np.ndarray], Tolerance, list[Values]]] = [
    ("div.{approx,full}{,.ftz}.f32", "normal", np.divide, Tolerance(ulps=2), [SIGNED, binades(-60, 60, (1, -1))]),
    ("div.full{,.ftz}.f32", "huge", np.divide, Tolerance(ulps=2), [binades(100, 128), binades(126, 128)]),
    ("rcp.approx{,.ftz}.f32", "normal", np.reciprocal, Tolerance(ulps=1), [binades(-125, 125, (1, -1))]),
    ("sqrt.approx{,.ftz}.f32", "normal", np.sqrt, Tolerance(relative=2**-23), [binades(-126, 127)]),
    ("sqrt.approx.f32", "subnormal", np.sqrt, Tolerance(relative=2**-23), [binades(-149, -126)]),
    ("rsqrt.approx{,.ftz}.f32", "normal", reciprocal_root, Tolerance(relative=2**-22.9), [binades(-126, 127)]),
    ("rsqrt.approx.f32", "subnormal", reciprocal_root, Tolerance(relative=2**-22.9), [binades(-149, -126)]),
    ("sin.approx{,.ftz}.f32", "one turn", np.sin, Tolerance(absolute=2**-20.5), [between(-6.28, 6.28)]),
    ("cos.approx{,.ftz}.f32", "one turn", np.cos, Tolerance(absolute=2**-20.5), [between(-6.28, 6.28)]),
    ("sin.approx{,.ftz}.f32", "fifty turns", np.sin, Tolerance(absolute=2**-14.7), [between(-314, 314)]),
    ("cos.approx{,.ftz}.f32", "fifty turns", np.cos, Tolerance(absolute=2**-14.7), [between(-314, 314)]),
    ("lg2.approx{,.ftz}.f32", "near one", np.log2, Tolerance(absolute=2**-22), [between(0.51, 1.99)]),
    ("lg2.approx{,.ftz}.f32", "large", np.log2, Tolerance(relative=2**-22), [binades(1, 127)]),
    ("lg2.approx.f32", "small", np.log2, Tolerance(relative=2**-22), [binades(-149, -1)]),
    ("ex2.approx{,.ftz}.f32", "normal", np.exp2, Tolerance(ulps=2), [between(-125, 127)]),
    ("ex2.approx.f32", "subnormal", np.exp2, Tolerance(ulps=2), [between(-149, -126)]),
    ("ex2.approx.f16{,x2}", "normal", np.exp2, Tolerance(relative=2**-9.9), [between(-13, 15)]),
    ("ex2.approx.ftz.bf16{,x2}", "normal", np.exp2, Tolerance(relative=2**-7), [between(-30, 30)]),
    ("tanh.approx.f32", "normal", np.tanh, Tolerance(relative=2**-11), [binades(-10, 4, (1, -1))]),
    ("tanh.approx.f16{,x2}", "normal", np.tanh, Tolerance(absolute=2**-10.987), [between(-5, 5)]),
    ("tanh.approx.bf16{,x2}", "normal", np.tanh, Tolerance(absolute=2**-8), [between(-5, 5)]),
    # The ISA states no error for these. It allows them to read and write only 20 bits of the fraction.
    ("rcp.approx.ftz.f64", "normal", np.reciprocal, Tolerance(relative=2**-18), [binades(-1000, 1000, (1, -1))]),
    ("rsqrt.approx{,.ftz}.f64", "normal", reciprocal_root, Tolerance(relative=2**-18), [binades(-1000, 1000)]),
]


def special(opcode: str) -> Form:
    kind = last_type(opcode)
    values = encode([0.0, -0.0, np.inf, -np.inf, np.nan], element(kind)).tolist()
    if ".ftz" in opcode:
        values += [1, 1 << width(element(kind)) - 1 | 1]
    column = pack(np.resize(np.array(values, unsigned(element(kind))), BLOCK), kind)
    return replace(plain(opcode, kind, kind, columns=[column]), name=f"{opcode} (special values)")


def forms() -> Iterator[Form]:
    unary = []
    for pattern, label, function, error, sources in RANGES:
        for opcode in spellings(pattern):
            kind, random = last_type(opcode), Random(pattern + label)
            scalar = element(kind)
            columns = [pack(encode(source(random), scalar), kind) for source in sources]
            expected = function(*(decode(column.view(unsigned(scalar)), scalar) for column in columns))
            # The reference is itself rounded to the type.
            tolerance = replace(error, ulps=error.ulps or 1)
            form = plain(opcode, kind, *[kind] * len(columns), columns=columns)
            yield replace(form, name=f"{opcode} ({label})", approximately=(expected, tolerance))
            unary += [opcode] * (len(columns) == 1)
    yield from map(special, dict.fromkeys(unary))
