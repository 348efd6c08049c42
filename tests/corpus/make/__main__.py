"""Makes the corpus in the given folder, where `scripts/make-corpus` has installed the tools."""

import os
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import candle, cuda, forms, rust, triton_cases
from .case import Module
from .compilers import SOURCES
from .write import write_module


def make(module: Module) -> int:
    ptx, cases = module.build()
    write_module(module.name, ptx, cases)
    return len(cases)


def main() -> None:
    # Compilers get relative paths, because `__FILE__` ends up in the PTX.
    os.chdir(sys.argv[1])
    for folder in ["cases", "data", "kernels"]:
        shutil.rmtree(folder, ignore_errors=True)
    for folder in ["cases", "data", "ptx", "stamps"]:
        Path(folder).mkdir(exist_ok=True)
    shutil.copytree(SOURCES, "kernels")

    modules = [module for group in [candle, rust, cuda, triton_cases, forms] for module in group.modules()]
    for path in set(Path("ptx").iterdir()) - {Path("ptx", f"{module.name}.ptx") for module in modules}:
        path.unlink()
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for module, count in zip(modules, pool.map(make, modules)):
            counts[module.name.split("-")[0]] += count
    print(f"{sys.argv[1]}: cases of", ", ".join(f"{group} {count}" for group, count in counts.items()))


main()
