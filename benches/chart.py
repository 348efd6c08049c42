"""Draws docs/performance.svg from the table in docs/performance.md."""

import math
from pathlib import Path

docs = Path(__file__).resolve().parent.parent / "docs"
table = (docs / "performance.md").read_text().split("| Work | Done by |")[1].split("\n\n")[0].splitlines()[2:]
rows = [[cell.strip().replace("`", "") for cell in line.split("|")[1:-1]] for line in table]

LEFT, WIDTH, GAP, STEP = 270, 280, 50, 17
shapes, y, shown = [], 46, False


def text(x, y, words, more=""):
    shapes.append(f'<text x="{x:.0f}" y="{y}" {more}>{words}</text>')


def x_of(column, nanoseconds):
    return LEFT + column * (WIDTH + GAP) + WIDTH * (math.log10(nanoseconds) - 1) / 4.3


for work, name, *cells in rows:
    # Only the rows that were measured on 8 threads too.
    shown = bool(cells[1]) if work else shown
    if not shown:
        continue
    if work:
        y += STEP + 8
        text(8, y, work, 'font-weight="bold"')
    y += STEP
    colour = "#1f6fd0" if name.startswith("cuscope") else "#555" if name.startswith("raw") else "#c9761a"
    text(20, y, name)
    for column, cell in enumerate(cells):
        x = x_of(column, float(cell.split()[0]))
        shapes.append(f'<circle cx="{x:.0f}" cy="{y - 4}" r="4.5" fill="{colour}"/>')
        text(x + 8, y, f"{float(cell.split()[0]):,.0f}", f'fill="{colour}"')

marks, shapes = shapes, []
for column, title in enumerate(["1 thread", "8 threads in one context"]):
    text(x_of(column, 10), 20, title + " (log scale)", 'font-weight="bold"')
    for power, label in enumerate(["10 ns", "100 ns", "1 µs", "10 µs", "100 µs"], start=1):
        x = x_of(column, 10**power)
        shapes.append(f'<line x1="{x:.0f}" x2="{x:.0f}" y1="48" y2="{y + 6}" stroke="#e4e4e4"/>')
        text(x, 42, label, 'text-anchor="middle" fill="#555"')

size = f'width="{LEFT + 2 * WIDTH + GAP + 50}" height="{y + 16}"'
body = "\n".join([f'<rect {size} fill="white"/>', *shapes, *marks])
svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">\n{body}\n</svg>\n'
(docs / "performance.svg").write_text(svg)
