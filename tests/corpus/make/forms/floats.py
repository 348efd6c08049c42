"""Float arithmetic whose results are exact."""

from collections.abc import Iterator

import numpy as np

from .kernel import Form, last_type, plain, spellings, table
from .operands import decode, element, encode, operands, unsigned

ROUND = "{.rn,.rz,.rm,.rp}"
OPTIONAL_ROUND = "{,.rn,.rz,.rm,.rp}"
SIGNATURES = {
    "{add,sub,mul}" + OPTIONAL_ROUND + "{.f32,.ftz.f32,.sat.f32,.ftz.sat.f32,.f64}": "T T T",
    "{add,sub,mul}{,.rn}{,.ftz}{,.sat}.f16{,x2} {add,sub,mul}{,.rn}.bf16{,x2}": "T T T",
    "div" + ROUND + "{.f32,.ftz.f32,.f64} copysign.f{32,64}": "T T T",
    "{rcp,sqrt}" + ROUND + "{.f32,.ftz.f32,.f64}": "T T",
    "{abs,neg}{,.ftz}.{f16,f16x2,f32} {abs,neg}.{bf16,bf16x2,f64}": "T T",
    "{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}.{f16,f16x2,f32} {min,max}{,.NaN}{,.xorsign.abs}.bf16{,x2}": "T T T",
    "{min,max}.f64": "T T T",
    "testp.{finite,infinite,number,notanumber,normal,subnormal}.f{32,64}": "pred T",
}
FUSED = (
    "{fma,mad}" + ROUND + "{.f32,.ftz.f32,.sat.f32,.ftz.sat.f32,.f64} "
    "fma.rn{,.ftz}{,.sat,.relu}.f16{,x2} fma.rn{,.relu}.bf16{,x2}"
)


def cancelling(kind: str) -> list[np.ndarray]:
    """In every third of the last rows, `c` is minus the rounded product, so only a fused operation leaves anything."""
    a, b, c = operands(kind, kind, kind)
    scalar = element(kind)
    x, y, z = (decode(column.view(unsigned(scalar)), scalar) for column in [a, b, c])
    with np.errstate(all="ignore"):
        rounded = -x * y
    rows = np.arange(len(z))
    chosen = (rows >= len(z) * 3 // 4) & (rows % 3 == 0) & np.isfinite(rounded)
    return [a, b, np.where(chosen, encode(np.nan_to_num(rounded), scalar), c.view(unsigned(scalar))).view(c.dtype)]


def forms() -> Iterator[Form]:
    yield from table(SIGNATURES)
    for opcode in spellings(FUSED):
        kind = last_type(opcode)
        yield plain(opcode, kind, kind, kind, kind, columns=cancelling(kind))
