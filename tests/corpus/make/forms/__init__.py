"""A small kernel for each instruction form, with corner and random operands. The card's answers are the reference."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..case import Case, Module
from . import approximate, atomics, compare, convert, copies, floats, integers, matrix, memory, moves, video, warp, wmma
from .kernel import Form, case

FAMILIES = [integers, video, floats, approximate, compare, convert, moves, memory, atomics, copies, warp, matrix, wmma]
HEADER = ".version 8.7\n.target sm_90\n.address_size 64\n"
KERNELS_PER_MODULE = 150


def build(forms: Sequence[Form]) -> tuple[str, list[Case]]:
    cases = [case(form) for form in forms]
    return HEADER + "".join(str(each.code) for each in cases), cases


def modules() -> Iterator[Module]:
    for family in FAMILIES:
        name, forms = family.__name__.rsplit(".", 1)[1], list(family.forms())
        for number, start in enumerate(range(0, len(forms), KERNELS_PER_MODULE), 1):
            yield Module(f"forms-{name}-{number}", partial(build, forms[start : start + KERNELS_PER_MODULE]))
