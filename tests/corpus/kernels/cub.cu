// CUB's block and warp collectives. The last tile of each input is partial, and where CUB allows it the
// padding is left unwritten, so it passes through registers and shared memory before it is discarded.
#include <cub/agent/single_pass_scan_operators.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "kernel.h"

constexpr int THREADS = 128, ITEMS = 4, TILE = THREADS * ITEMS;

template <class T> using Load = cub::BlockLoad<T, THREADS, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
template <class T> using Store = cub::BlockStore<T, THREADS, ITEMS, cub::BLOCK_STORE_WARP_TRANSPOSE>;

__device__ int tile_start() { return blockIdx.x * TILE; }
__device__ int tile_length(int n) { return min(TILE, n - tile_start()); }

template <cub::BlockReduceAlgorithm Algorithm> __device__ void block_sum(const int *in, int *out, int n) {
    using Reduce = cub::BlockReduce<int, THREADS, Algorithm>;
    __shared__ typename Reduce::TempStorage storage;
    int value;
    if (global_index() < n) value = in[global_index()];
    int sum = Reduce(storage).Sum(value, min(THREADS, n - int(blockIdx.x) * THREADS));
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}
KERNEL sum_raking(const int *in, int *out, int n) { block_sum<cub::BLOCK_REDUCE_RAKING>(in, out, n); }
KERNEL sum_commutative(const int *in, int *out, int n) {
    block_sum<cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(in, out, n);
}
KERNEL sum_by_warps(const int *in, int *out, int n) { block_sum<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(in, out, n); }

template <cub::BlockScanAlgorithm Algorithm> __device__ void block_scan(const int *in, int *out, int n) {
    using Scan = cub::BlockScan<int, THREADS, Algorithm>;
    __shared__ union {
        Load<int>::TempStorage load;
        typename Scan::TempStorage scan;
        Store<int>::TempStorage store;
    } storage;
    int items[ITEMS];
    // A scan of integers adds a thread's own sum and subtracts it again, so it does use the padding.
    Load<int>(storage.load).Load(in + tile_start(), items, tile_length(n), 0);
    __syncthreads();
    Scan(storage.scan).InclusiveSum(items, items);
    __syncthreads();
    Store<int>(storage.store).Store(out + tile_start(), items, tile_length(n));
}
KERNEL scan_raking(const int *in, int *out, int n) { block_scan<cub::BLOCK_SCAN_RAKING>(in, out, n); }
KERNEL scan_memoized(const int *in, int *out, int n) { block_scan<cub::BLOCK_SCAN_RAKING_MEMOIZE>(in, out, n); }
KERNEL scan_by_warps(const int *in, int *out, int n) { block_scan<cub::BLOCK_SCAN_WARP_SCANS>(in, out, n); }

template <cub::BlockLoadAlgorithm In, cub::BlockStoreAlgorithm Out>
__device__ void triple(const short *in, short *out, int n) {
    using Loader = cub::BlockLoad<short, THREADS, ITEMS, In>;
    using Storer = cub::BlockStore<short, THREADS, ITEMS, Out>;
    __shared__ union {
        typename Loader::TempStorage load;
        typename Storer::TempStorage store;
    } storage;
    short items[ITEMS];
    bool is_full = tile_length(n) == TILE;
    if (is_full) Loader(storage.load).Load(in + tile_start(), items);
    else Loader(storage.load).Load(in + tile_start(), items, tile_length(n));
    for (short &item : items) item *= 3;
    __syncthreads();
    if (is_full) Storer(storage.store).Store(out + tile_start(), items);
    else Storer(storage.store).Store(out + tile_start(), items, tile_length(n));
}
#define TRIPLE(name, algorithm)                                                        \
    KERNEL name(const short *in, short *out, int n) {                                  \
        triple<cub::BLOCK_LOAD_##algorithm, cub::BLOCK_STORE_##algorithm>(in, out, n); \
    }
TRIPLE(triple_striped, STRIPED)
TRIPLE(triple_vectorized, VECTORIZE)
TRIPLE(triple_transposed, TRANSPOSE)
TRIPLE(triple_timesliced, WARP_TRANSPOSE_TIMESLICED)

// Keys are below 0xffff, so the padding sorts last, and takes its unwritten values with it.
KERNEL radix_sort_pairs(const unsigned *keys_in, const int *values_in, unsigned *keys_out, int *values_out, int n) {
    using Sort = cub::BlockRadixSort<unsigned, THREADS, ITEMS, int>;
    __shared__ Sort::TempStorage storage;
    unsigned keys[ITEMS];
    int values[ITEMS];
    cub::LoadDirectBlocked(threadIdx.x, keys_in + tile_start(), keys, tile_length(n), 0xffffu);
    cub::LoadDirectBlocked(threadIdx.x, values_in + tile_start(), values, tile_length(n));
    Sort(storage).SortBlockedToStriped(keys, values, 0, 16);
    cub::StoreDirectStriped<THREADS>(threadIdx.x, keys_out + tile_start(), keys, tile_length(n));
    cub::StoreDirectStriped<THREADS>(threadIdx.x, values_out + tile_start(), values, tile_length(n));
}

KERNEL merge_sort(const float *in, float *out, int n) {
    using Sort = cub::BlockMergeSort<float, THREADS, ITEMS>;
    __shared__ Sort::TempStorage storage;
    float keys[ITEMS];
    cub::LoadDirectBlocked(threadIdx.x, in + tile_start(), keys, tile_length(n), 1e30f);
    Sort(storage).Sort(keys, cuda::std::less<float>{});
    cub::StoreDirectBlocked(threadIdx.x, out + tile_start(), keys, tile_length(n));
}

template <cub::BlockHistogramAlgorithm Algorithm> __device__ void histogram(const unsigned char *in, unsigned *out) {
    using Histogram = cub::BlockHistogram<unsigned char, THREADS, ITEMS, 256, Algorithm>;
    __shared__ typename Histogram::TempStorage storage;
    __shared__ unsigned bins[256];
    unsigned char items[ITEMS];
    cub::LoadDirectStriped<THREADS>(threadIdx.x, in + tile_start(), items);
    Histogram(storage).Histogram(items, bins);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 256; bin += THREADS) atomicAdd(out + bin, bins[bin]);
}
KERNEL histogram_by_atomics(const unsigned char *in, unsigned *out) { histogram<cub::BLOCK_HISTO_ATOMIC>(in, out); }
KERNEL histogram_by_sorting(const unsigned char *in, unsigned *out) { histogram<cub::BLOCK_HISTO_SORT>(in, out); }

KERNEL flag_heads(const int *in, int *out, int n) {
    using Discontinuity = cub::BlockDiscontinuity<int, THREADS>;
    __shared__ Discontinuity::TempStorage storage;
    int items[ITEMS], flags[ITEMS];
    cub::LoadDirectBlocked(threadIdx.x, in + tile_start(), items, tile_length(n), 0);
    Discontinuity(storage).FlagHeads(flags, items, cuda::std::not_equal_to<int>{});
    cub::StoreDirectBlocked(threadIdx.x, out + tile_start(), flags, tile_length(n));
}

// One logical warp of each real one works. CUB shuffles if its width is a power of two, and else uses shared memory.
template <int Width> __device__ void warp_sums(const long long *in, long long *sums, long long *prefixes) {
    __shared__ typename cub::WarpReduce<long long, Width>::TempStorage reduce[THREADS / 32];
    __shared__ typename cub::WarpScan<long long, Width>::TempStorage scan[THREADS / 32];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (lane >= Width) return;
    long long value = in[warp * Width + lane];
    long long sum = cub::WarpReduce<long long, Width>(reduce[warp]).Sum(value);
    if (lane == 0) sums[warp] = sum;
    cub::WarpScan<long long, Width>(scan[warp]).ExclusiveSum(value, prefixes[warp * Width + lane]);
}
KERNEL warp_sums_32(const long long *in, long long *sums, long long *prefixes) { warp_sums<32>(in, sums, prefixes); }
KERNEL warp_sums_8(const long long *in, long long *sums, long long *prefixes) { warp_sums<8>(in, sums, prefixes); }
KERNEL warp_sums_7(const long long *in, long long *sums, long long *prefixes) { warp_sums<7>(in, sums, prefixes); }

// A scan of the whole grid in one pass, with CUB's decoupled look-back. `descriptors` starts as its
// `InitializeStatus` would leave it.
KERNEL scan_with_look_back(const int *in, int *out, int n, unsigned long long *descriptors) {
    using State = cub::ScanTileState<int>;
    using Prefix = cub::TilePrefixCallbackOp<int, cuda::std::plus<>, State>;
    using Scan = cub::BlockScan<int, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Prefix::TempStorage prefix_storage;
    __shared__ Scan::TempStorage scan_storage;
    State state;
    state.d_tile_descriptors = reinterpret_cast<State::TxnWord *>(descriptors);
    int items[ITEMS];
    cub::LoadDirectBlocked(threadIdx.x, in + tile_start(), items, tile_length(n), 0);
    if (blockIdx.x == 0) {
        int total;
        Scan(scan_storage).InclusiveSum(items, items, total);
        if (threadIdx.x == 0) state.SetInclusive(0, total);
    } else {
        Prefix prefix(state, prefix_storage, cuda::std::plus<>{}, blockIdx.x);
        Scan(scan_storage).InclusiveSum(items, items, prefix);
    }
    cub::StoreDirectBlocked(threadIdx.x, out + tile_start(), items, tile_length(n));
}
