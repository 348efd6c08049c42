"""Triton kernels. A parameter that is a pointer or an integer has no annotation, as Triton expects."""

import triton
import triton.language as tl


@triton.jit
def add(a, b, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(a + i, i < n) + tl.load(b + i, i < n), i < n)


@triton.jit
def softmax(rows, out, n, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    i = tl.program_id(0) * n + column
    row = tl.load(rows + i, column < n, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + i, powers / tl.sum(powers), column < n)


@triton.jit
def layer_norm(rows, weights, biases, out, n, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    i, inside = tl.program_id(0) * n + column, column < n
    row = tl.load(rows + i, inside, 0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / n, 0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / n + 1e-5)
    tl.store(out + i, normal * tl.load(weights + column, inside) + tl.load(biases + column, inside), inside)


@triton.jit
def product(a, b, out, k, M: tl.constexpr, N: tl.constexpr, STEP: tl.constexpr):
    row, column, inner = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, STEP)
    total = tl.zeros((M, N), out.dtype.element_ty)
    for start in range(0, k, STEP):
        left = tl.load(a + row * k + start + inner[None, :])
        right = tl.load(b + (start + inner[:, None]) * N + column)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    tl.store(out + row * N + column, total)


@triton.jit
def scan(rows, sums, largest, n, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    i = tl.program_id(0) * n + column
    row = tl.load(rows + i, column < n, -1)
    tl.store(sums + i, tl.cumsum(row), column < n)
    tl.store(largest + tl.program_id(0), tl.argmax(row, 0))


@triton.jit
def sort_and_transpose(rows, out, M: tl.constexpr, N: tl.constexpr):
    row, column = tl.arange(0, M), tl.arange(0, N)
    ordered = tl.sort(tl.load(rows + row[:, None] * N + column[None, :]))
    tl.store(out + column[:, None] * M + row[None, :], tl.trans(ordered))


@triton.jit
def atomics(values, counts, sums, largest, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(values + i, i < n, 0)
    tl.atomic_add(counts + value % 16, 1, i < n)
    tl.atomic_add(sums + i % 8, value.to(tl.float32), i < n, sem="relaxed")
    tl.atomic_max(largest, tl.max(value))


@triton.jit
def locked_sum(rows, lock, total, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    row = tl.load(rows + tl.program_id(0) * BLOCK + column)
    # After some seconds it goes on without the lock, which then shows as a race.
    tries = 0
    while (tl.atomic_cas(lock, 0, 1) == 1) & (tries < 1 << 24):
        tries += 1
    tl.store(total + column, tl.load(total + column) + row)
    # One thread releases the lock, and must not do so before all have stored.
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def attention(queries, keys, values, out, n, BLOCK: tl.constexpr, DEPTH: tl.constexpr):
    """Causal attention, with a running softmax over blocks of keys."""
    row, depth = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, DEPTH)[None, :]
    query = tl.load(queries + row[:, None] * DEPTH + depth)
    peak = tl.full((BLOCK,), -float("inf"), tl.float32)
    weight, total = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK, DEPTH), tl.float32)
    for start in range(0, n, BLOCK):
        other = start + tl.arange(0, BLOCK)
        scores = tl.dot(query, tl.trans(tl.load(keys + other[:, None] * DEPTH + depth)))
        scores = tl.where(other[None, :] <= row[:, None], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        powers, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        value = tl.load(values + other[:, None] * DEPTH + depth)
        total = tl.dot(powers.to(tl.float16), value, total * decay[:, None])
        peak, weight = new_peak, weight * decay + tl.sum(powers, 1)
    tl.store(out + row[:, None] * DEPTH + depth, total / weight[:, None])
