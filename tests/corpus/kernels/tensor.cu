// Matrix products on tensor cores. In each, A is stored by rows and B by columns.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "kernel.h"

namespace wmma = nvcuda::wmma;

// Each block is one warp, and computes one tile of 2 A B + C in place of C.
template <int M, int N, int K, class Fragment, class In, class Out>
__device__ void wmma_product(const In *a, const In *b, Out *c, int n, int k) {
    wmma::fragment<wmma::matrix_a, M, N, K, Fragment, wmma::row_major> a_part;
    wmma::fragment<wmma::matrix_b, M, N, K, Fragment, wmma::col_major> b_part;
    wmma::fragment<wmma::accumulator, M, N, K, Out> sum, old;
    wmma::fill_fragment(sum, Out(0));
    for (int start = 0; start < k; start += K) {
        wmma::load_matrix_sync(a_part, a + M * blockIdx.y * k + start, k);
        wmma::load_matrix_sync(b_part, b + N * blockIdx.x * k + start, k);
        wmma::mma_sync(sum, a_part, b_part, sum);
    }
    Out *tile = c + M * blockIdx.y * n + N * blockIdx.x;
    wmma::load_matrix_sync(old, tile, n, wmma::mem_row_major);
    for (int i = 0; i < sum.num_elements; i++) sum.x[i] = sum.x[i] + sum.x[i] + old.x[i];
    __syncwarp();
    wmma::store_matrix_sync(tile, sum, n, wmma::mem_row_major);
}
#define WMMA(name, M, N, K, Fragment, In, Out) \
    KERNEL name(const In *a, const In *b, Out *c, int n, int k) { wmma_product<M, N, K, Fragment>(a, b, c, n, k); }
WMMA(wmma_f16, 16, 16, 16, half, half, float)
WMMA(wmma_f16_to_f16, 32, 8, 16, half, half, half)
WMMA(wmma_bf16, 8, 32, 16, nv_bfloat16, nv_bfloat16, float)
WMMA(wmma_tf32, 16, 16, 8, wmma::precision::tf32, float, float)
WMMA(wmma_s8, 16, 16, 16, signed char, signed char, int)
WMMA(wmma_f64, 8, 8, 4, double, double, double)

__device__ unsigned shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

// A 32 x 16 product by four warps, with a 16 x 8 tile each. Each step starts the copy of the next 16 columns.
KERNEL pipelined_mma(const half *a, const half *b, float *c, int k) {
    // Rows 0 to 31 are of A, and the rest are columns of B.
    __shared__ alignas(16) half stages[2][48][16];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32, top = 16 * (warp / 2), left = 8 * (warp % 2);
    auto fetch = [&](int step) {
        int row = threadIdx.x / 2, column = 8 * (threadIdx.x % 2);
        if (row < 48 && 16 * step < k) {
            const half *source = (row < 32 ? a + row * k : b + (row - 32) * k) + 16 * step + column;
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                         :
                         : "r"(shared_address(&stages[step % 2][row][column])),
                           "l"(__cvta_generic_to_global(source))
                         : "memory");
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
    };
    float sum[4] = {};
    fetch(0);
    for (int step = 0; 16 * step < k; step++) {
        fetch(step + 1);
        asm volatile("cp.async.wait_group 1;" ::: "memory");
        __syncthreads();
        unsigned x[4], y[2];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                     : "r"(shared_address(&stages[step % 2][top + lane % 16][8 * (lane / 16)]))
                     : "memory");
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(y[0]), "=r"(y[1])
                     : "r"(shared_address(&stages[step % 2][32 + left + lane % 8][8 * (lane / 8 % 2)]))
                     : "memory");
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                     : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
        __syncthreads();
    }
    for (int i = 0; i < 4; i++) c[16 * (top + lane / 4 + 8 * (i / 2)) + left + 2 * (lane % 4) + i % 2] = sum[i];
}
