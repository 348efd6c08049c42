// Cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/barrier>

#include "kernel.h"

namespace cg = cooperative_groups;

// Each thread writes its tile's sum and maximum, its inclusive prefix, and the value of the next thread in the tile.
template <int Size> __device__ void tile_collectives(const int *in, int *out) {
    auto tile = cg::tiled_partition<Size>(cg::this_thread_block());
    int value = in[global_index()], *row = out + 4 * global_index();
    row[0] = cg::reduce(tile, value, cg::plus<int>());
    row[1] = cg::reduce(tile, value, [](int a, int b) { return a > b ? a : b; });
    row[2] = cg::inclusive_scan(tile, value);
    if constexpr (Size <= 32) row[3] = tile.shfl(value, (tile.thread_rank() + 1) % Size);
    else row[3] = in[global_index() - tile.thread_rank() + (tile.thread_rank() + 1) % Size];
}
KERNEL tiles_of_4(const int *in, int *out) { tile_collectives<4>(in, out); }
KERNEL tiles_of_32(const int *in, int *out) { tile_collectives<32>(in, out); }
// A tile of several warps communicates through the shared memory that the driver reserves.
KERNEL tiles_of_64(const int *in, int *out) { tile_collectives<64>(in, out); }

KERNEL tile_votes(const int *in, unsigned *out) {
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    int value = in[global_index()];
    unsigned *row = out + 4 * global_index();
    row[0] = tile.ballot(value & 1);
    row[1] = tile.any(value == 0);
    row[2] = tile.all(value != 1);
    row[3] = tile.match_any(value);
}

KERNEL partitions(const int *in, int *out) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    int value = in[global_index()], *row = out + 2 * global_index();
    row[0] = cg::reduce(cg::labeled_partition(warp, value % 5), value, cg::plus<int>());
    row[1] = cg::exclusive_scan(cg::binary_partition(warp, value % 2 == 1), value);
}

// Odd values claim slots with one atomic for each group. The results do not depend on which threads are coalesced.
KERNEL coalesced_claims(const int *in, int *claims, int *totals) {
    int value = in[global_index()];
    if (value % 2 == 0) return;
    cg::coalesced_group group = cg::coalesced_threads();
    int sum = cg::reduce(group, value, cg::plus<int>()), first = 0;
    if (group.thread_rank() == 0) {
        first = atomicAdd(&totals[0], group.size());
        atomicAdd(&totals[1], sum);
    }
    claims[group.shfl(first, 0) + group.thread_rank()] += 1;
}

// Reverses each run of 256 values, with the copy of the next run in flight.
KERNEL reverse_with_memcpy_async(const int *in, int *out, int runs) {
    __shared__ alignas(16) int stages[2][256];
    cg::thread_block block = cg::this_thread_block();
    cg::memcpy_async(block, stages[0], in, cuda::aligned_size_t<16>(sizeof stages[0]));
    for (int run = 0; run < runs; run++) {
        if (run + 1 < runs) {
            cg::memcpy_async(block, stages[(run + 1) % 2], in + 256 * (run + 1), sizeof stages[0]);
            cg::wait_prior<1>(block);
        } else {
            cg::wait(block);
        }
        for (int i = block.thread_rank(); i < 256; i += block.size()) out[256 * run + i] = stages[run % 2][255 - i];
        block.sync();
    }
}

// In each round a thread adds the value of a thread in the next block to its own. It needs a cooperative launch.
KERNEL neighbours_across_the_grid(int *values, int rounds) {
    cg::grid_group grid = cg::this_grid();
    for (int round = 0; round < rounds; round++) {
        int neighbour = values[(grid.thread_rank() + blockDim.x + 1) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] += neighbour;
        grid.sync();
    }
}
