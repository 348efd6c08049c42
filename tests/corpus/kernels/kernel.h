// What every CUDA C++ file of the corpus shares.
#pragma once

#ifdef __clang__
// clang cannot read the headers of CUDA 13, so it gets the few names that `language.cu` takes from them.
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
extern "C" __device__ int printf(const char *, ...);
extern "C" __device__ void __assertfail(const char *, const char *, unsigned, const char *, unsigned long);
inline __device__ int atomicAdd(int *target, int value) { return __nvvm_atom_add_gen_i(target, value); }
// With `__func__` and -g, clang writes a name with a dot, which the driver refuses.
#define assert(claim) ((claim) ? void() : __assertfail(#claim, __FILE__, __LINE__, "", 1))
#elif !defined(__CUDACC_RTC__)
#include <cassert>
#include <cstdio>
#endif

#define KERNEL extern "C" __global__ void

inline __device__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
