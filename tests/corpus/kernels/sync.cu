// Threads that wait for each other: atomics, fences, locks and barriers.
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>

#include "kernel.h"

template <class T> using DeviceAtomic = cuda::atomic_ref<T, cuda::thread_scope_device>;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

// A barrier's constructor does nothing, and `init` follows it.
#pragma nv_diag_suppress static_var_with_dynamic_init

// Ends a wait that has gone on for some seconds of a GPU's time.
struct Patience {
    int tries = 0;
    __device__ void spend() {
        if (++tries > 1 << 24) __trap();
    }
};

KERNEL atomic_folds(const int *in, int *out, unsigned long long *product) {
    int value = in[global_index()];
    DeviceAtomic<int>(out[0]).fetch_add(value, cuda::memory_order_relaxed);
    DeviceAtomic<int>(out[1]).fetch_min(value, cuda::memory_order_acq_rel);
    DeviceAtomic<int>(out[2]).fetch_max(value, cuda::memory_order_release);
    cuda::atomic_ref<int, cuda::thread_scope_system>(out[3]).fetch_xor(value);
    if (threadIdx.x % 8 != 0) return;
    DeviceAtomic<unsigned long long> shared_product(*product);
    unsigned long long seen = shared_product.load(cuda::memory_order_relaxed);
    Patience patience;
    while (!shared_product.compare_exchange_weak(seen, seen * (value | 1), cuda::memory_order_relaxed))
        patience.spend();
}

// The threads of a warp try the lock together until each has had it. With the critical section after a loop of limited
// tries, an H200 runs out of tries in optimized builds.
KERNEL lock_in_shared_memory(const int *in, int *out) {
    __shared__ int lock, sum;
    if (threadIdx.x == 0) lock = sum = 0;
    __syncthreads();
    cuda::atomic_ref<int, cuda::thread_scope_block> held(lock);
    Patience patience;
    for (bool is_done = false; __any_sync(~0u, !is_done); patience.spend()) {
        if (is_done || held.exchange(1, cuda::memory_order_acquire)) continue;
        sum += in[global_index()];
        held.store(0, cuda::memory_order_release);
        is_done = true;
    }
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

// A lock of relaxed atomics and fences. The holder must get to run while the others of its warp spin.
KERNEL lock_in_global_memory(const int *in, int *lock, volatile int *sum) {
    for (Patience patience; atomicCAS(lock, 0, 1) != 0; patience.spend()) __nanosleep(20);
    __threadfence();
    *sum = *sum + in[global_index()];
    __threadfence();
    atomicExch(lock, 0);
}

__device__ int sum_of_block(int value) {
    __shared__ int sums[128];
    sums[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x >= 32) return 0;
    value += sums[threadIdx.x + 32] + sums[threadIdx.x + 64] + sums[threadIdx.x + 96];
    for (int distance = 16; distance > 0; distance /= 2) {
        sums[threadIdx.x] = value;
        __syncwarp();
        value += sums[threadIdx.x ^ distance];
        __syncwarp();
    }
    return value;
}

// The block that finishes last adds up the sums of all.
KERNEL last_block_sum(const int *in, volatile int *sums, unsigned *finished, int *out) {
    int sum = sum_of_block(in[global_index()]);
    bool is_last = false;
    if (threadIdx.x == 0) {
        sums[blockIdx.x] = sum;
        __threadfence();
        is_last = atomicInc(finished, gridDim.x) == gridDim.x - 1;
        __threadfence();
    }
    if (!__syncthreads_or(is_last)) return;
    sum = sum_of_block(threadIdx.x < gridDim.x ? sums[threadIdx.x] : 0);
    if (threadIdx.x == 0) *out = sum;
}

// Each block adds its row to the row that the block before it published. Tickets give the order.
KERNEL chained_rows(const int *in, int *out, int *tickets, int *published) {
    __shared__ int row;
    if (threadIdx.x == 0) {
        row = atomicAdd(tickets, 1);
        Patience patience;
        while (DeviceAtomic<int>(*published).load(cuda::memory_order_acquire) != row) patience.spend();
    }
    __syncthreads();
    int i = row * blockDim.x + threadIdx.x;
    out[i] = in[i] + (row > 0 ? out[i - blockDim.x] : 0);
    __syncthreads();
    if (threadIdx.x == 0) DeviceAtomic<int>(*published).store(row + 1, cuda::memory_order_release);
}

// In each round a thread adds its right neighbour's value to its own.
KERNEL neighbours_with_barrier(const int *in, int *out, int rounds) {
    __shared__ Barrier barrier;
    __shared__ int values[128];
    if (threadIdx.x == 0) init(&barrier, blockDim.x);
    __syncthreads();
    int value = in[global_index()];
    for (int round = 0; round < rounds; round++) {
        values[threadIdx.x] = value;
        barrier.arrive_and_wait();
        int neighbour = values[(threadIdx.x + 1) % blockDim.x];
        auto token = barrier.arrive();
        value += neighbour;
        barrier.wait(cuda::std::move(token));
    }
    out[global_index()] = value;
}

KERNEL reverse_with_barrier(const int4 *in, int4 *out) {
    __shared__ Barrier barrier;
    __shared__ int4 values[128];
    if (threadIdx.x == 0) init(&barrier, blockDim.x);
    __syncthreads();
    cuda::memcpy_async(values + threadIdx.x, in + global_index(), cuda::aligned_size_t<16>(16), barrier);
    barrier.arrive_and_wait();
    out[global_index()] = values[blockDim.x - 1 - threadIdx.x];
}

KERNEL column_sums_with_pipeline(const int *in, int *out, int rows) {
    __shared__ int stages[2][128];
    auto pipeline = cuda::make_pipeline();
    int sum = 0;
    for (int row = 0, fetched = 0; row < rows; row++) {
        for (; fetched < rows && fetched < row + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&stages[fetched % 2][threadIdx.x], in + 128 * fetched + threadIdx.x, 4, pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        sum += stages[row % 2][threadIdx.x];
        pipeline.consumer_release();
    }
    out[threadIdx.x] = sum;
}

// The first warp hands rows to the second. Barrier 1 says that the buffer is full, and barrier 2 that it is free.
KERNEL column_sums_with_named_barriers(const int *in, int *out, int rows) {
    __shared__ int buffer[32];
    int lane = threadIdx.x % 32, sum = 0;
    for (int row = 0; row < rows; row++) {
        if (threadIdx.x < 32) {
            buffer[31 - lane] = in[32 * row + 31 - lane];
            asm volatile("barrier.arrive 1, 64; barrier.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("barrier.sync 1, 64;" ::: "memory");
            sum += buffer[lane];
            asm volatile("barrier.arrive 2, 64;" ::: "memory");
        }
    }
    if (threadIdx.x >= 32) out[lane] = sum;
}

// Threads that store the same value do not race, and a barrier does not wait for warps that have exited.
KERNEL any_negative(const int *in, int *found, int *counts) {
    if (threadIdx.x >= 64) return;
    bool is_negative = in[64 * blockIdx.x + threadIdx.x] < 0;
    if (is_negative) *found = 1;
    __shared__ int warp_counts[2];
    warp_counts[threadIdx.x / 32] = __popc(__ballot_sync(~0u, is_negative));
    __syncthreads();
    counts[blockIdx.x] = warp_counts[0] + warp_counts[1];
}
