// The narrow float types, and libdevice's functions.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "kernel.h"

// Writes one row of `out` for each result.
template <class T, class... Results> __device__ void write_rows(T *out, Results... results) {
    int row = 0;
    ((out[row++ * gridDim.x * blockDim.x + global_index()] = results), ...);
}

template <class T> __device__ void narrow_arithmetic(const T *as, const T *bs, T *out) {
    T a = as[global_index()], b = bs[global_index()];
    write_rows(out, __hadd_rn(a, b), __hmul_rn(a, b), __hfma(a, b, a), __hmax(a, b), __habs(a), a < b ? a : -b);
}
KERNEL half_arithmetic(const half *a, const half *b, half *out) { narrow_arithmetic(a, b, out); }
KERNEL bfloat_arithmetic(const nv_bfloat16 *a, const nv_bfloat16 *b, nv_bfloat16 *out) { narrow_arithmetic(a, b, out); }

template <class T> __device__ void paired_arithmetic(const T *as, const T *bs, T *out) {
    T a = as[global_index()], b = bs[global_index()];
    write_rows(out, __hsub2_rn(a, b), __hfma2_relu(a, b, a), __hmin2(a, b), __hgt2(a, b), __lowhigh2highlow(a));
}
KERNEL half_pairs(const half2 *a, const half2 *b, half2 *out) { paired_arithmetic(a, b, out); }
KERNEL bfloat_pairs(const nv_bfloat162 *a, const nv_bfloat162 *b, nv_bfloat162 *out) { paired_arithmetic(a, b, out); }

template <class T> __device__ void narrow_functions(const T *in, T *out) {
    T x = in[global_index()];
    write_rows(out, hexp(x), hlog(x), hsqrt(x), hrsqrt(x), hsin(x), T(3.0f) / x);
}
KERNEL half_functions(const half *in, half *out) { narrow_functions(in, out); }
KERNEL bfloat_functions(const nv_bfloat16 *in, nv_bfloat16 *out) { narrow_functions(in, out); }

KERNEL round_trips(const float *in, float *out) {
    float x = in[global_index()];
    write_rows(out, float(half(x)), float(nv_bfloat16(x)), float(__nv_fp8_e4m3(x)), float(__nv_fp8_e5m2(x)),
               float(__nv_fp8_e4m3(double(x))), float2(__nv_fp8x2_e5m2(float2{0, x})).y);
}

KERNEL narrow_atomic_sums(const float *in, half *halves, nv_bfloat16 *bfloats) {
    float x = in[global_index()];
    atomicAdd(halves + global_index() % 4, half(x));
    atomicAdd(bfloats + global_index() % 4, nv_bfloat16(x));
}

// x is between 0 and 1. The large argument of `sin` takes libdevice's slow path, with its table and local array.
template <class T> __device__ void functions(const T *in, T *out) {
    T x = in[global_index()], y = x * 8;
    write_rows(out, sin(y), cos(y), tan(x), sin(x * T(0x1p40)), asin(x), acos(x), atan2(x, T(-0.5)), sinh(y), tanh(x),
               asinh(y), exp(y), exp2(y), expm1(x), log(y), log10(y), log1p(x), pow(y, x), sqrt(y), rsqrt(y), cbrt(y),
               hypot(x, y), erf(x), erfc(y), tgamma(y), fmod(y, T(0.75)), 1 / y, round(y), ldexp(x, 5));
}
KERNEL float_functions(const float *in, float *out) { functions(in, out); }
KERNEL double_functions(const double *in, double *out) { functions(in, out); }

KERNEL fast_functions(const float *in, float *out) {
    float x = in[global_index()];
    write_rows(out, __sinf(x), __cosf(x), __expf(x), __logf(x), __powf(x, 1.5f), __fdividef(1, x), __saturatef(2 * x));
}
