// What C++ asks of a machine: variables, frames, calls and jumps. It needs no CUDA header, so clang compiles it too.
#include "kernel.h"

#define NOT_INLINED __attribute__((noinline)) __device__

struct Node {
    short weight;
    const Node *next;
};
__device__ int primes[8] = {2, 3, 5, 7, 11, 13};
__device__ int *middle_prime = &primes[3];
__device__ Node last_node = {-300, nullptr}, middle_node = {20, &last_node}, first_node = {1, &middle_node};
__device__ const char *words[] = {"zero", "one", "two"};
__device__ int tally[4];
__constant__ double halves[4] = {0.5, 1.5, -2.5, 3.5};
__constant__ const int *constant_pointer = primes + 1;

KERNEL module_variables(int *out) {
    int i = threadIdx.x, weight = 0, *row = out + 6 * i;
    atomicAdd(&tally[i % 4], 1);
    for (const Node *node = i % 2 ? &first_node : &middle_node; node; node = node->next) weight += node->weight;
    row[0] = primes[i % 8];
    row[1] = middle_prime[i % 3 - 1] * constant_pointer[i % 2];
    row[2] = weight;
    row[3] = words[i % 3][i % 4];
    row[4] = int(halves[i % 4] * 2);
    __syncthreads();
    row[5] = tally[i % 4];
}

NOT_INLINED void insertion_sort(int *values, int n) {
    for (int i = 1; i < n; i++) {
        int value = values[i], j = i;
        for (; j > 0 && values[j - 1] > value; j--) values[j] = values[j - 1];
        values[j] = value;
    }
}

// One function gets generic addresses of local, shared and global memory.
KERNEL sort_rows(const int *in, int *out) {
    __shared__ int in_shared[64][12];
    int in_local[12], *in_global = out + 12 * global_index();
    int *row = threadIdx.x % 3 == 0 ? in_local : threadIdx.x % 3 == 1 ? in_shared[threadIdx.x] : in_global;
    for (int i = 0; i < 12; i++) row[i] = in[12 * global_index() + i];
    insertion_sort(row, 12);
    for (int i = 0; i < 12; i++) in_global[i] = row[i];
}

// It has padding, which each copy carries along.
struct Mixed {
    signed char small;
    double wide;
    short list[3];
};

NOT_INLINED Mixed advance(Mixed mixed, int by) {
    mixed.small += by;
    mixed.wide *= by;
    mixed.list[by % 3] -= by;
    return mixed;
}

KERNEL structs_by_value(Mixed start, double *out) {
    Mixed end = advance(advance(start, threadIdx.x), 2);
    out[threadIdx.x] = end.small + end.wide + end.list[0] + 10 * end.list[1] + 100 * end.list[2];
}

NOT_INLINED int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

// Each frame adds to a variable in its caller's frame.
NOT_INLINED void sum_of_squares(int n, int *sum) {
    int below = 0;
    if (n > 0) sum_of_squares(n - 1, &below);
    *sum += below + n * n;
}

KERNEL recursion(int *out) {
    int sum = 0;
    sum_of_squares(threadIdx.x % 6, &sum);
    out[threadIdx.x] = 1000 * fibonacci(threadIdx.x % 7) + sum;
}

NOT_INLINED int add(int a, int b) { return a + b; }
NOT_INLINED int subtract(int a, int b) { return a - b; }
NOT_INLINED int multiply(int a, int b) { return a * b; }
__device__ int (*operations[])(int, int) = {add, subtract, multiply};

KERNEL function_pointers(const int *in, int *out) {
    int i = global_index();
    int (*second)(int, int) = in[i] % 2 ? add : multiply;
    out[i] = second(operations[i % 3](in[i], 7), i);
}

struct Shape {
    int size;
    __device__ Shape(int size) : size(size) {}
    __device__ virtual int area() const { return 0; }
};
struct Square : Shape {
    __device__ Square(int size) : Shape(size) {}
    __device__ int area() const override { return size * size; }
};
struct Strip : Shape {
    int width;
    __device__ Strip(int size, int width) : Shape(size), width(width) {}
    __device__ int area() const override { return size * width; }
};
NOT_INLINED int area_of(const Shape &shape) { return shape.area(); }

KERNEL virtual_calls(const int *in, int *out) {
    int i = global_index();
    Square square(in[i]);
    Strip strip(in[i], i);
    out[i] = area_of(i % 3 ? static_cast<Shape &>(square) : strip);
}

// Each thread runs its own program of eight operations, so a warp takes every case at once.
KERNEL switch_table(const unsigned char *programs, unsigned *out) {
    unsigned value = global_index();
    for (int step = 0; step < 8; step++) {
        switch (programs[8 * global_index() + step]) {
        case 0: value += 17; break;
        case 1: value *= 31; break;
        case 2: value ^= 0x5555; break;
        case 3: value >>= 1; break;
        case 4: value = ~value; break;
        case 5: value /= 3; break;
        case 6: value %= 1000; break;
        case 7: value = value << 7 | value >> 25; break;
        case 8: value -= step; break;
        case 9: value *= value; break;
        case 10: value |= 0x100; break;
        default: value = -value;
        }
    }
    out[global_index()] = value;
}

KERNEL wide_integers(const unsigned long long *as, const unsigned long long *bs, unsigned long long *out) {
    unsigned long long a = as[global_index()], b = bs[global_index()], *row = out + 4 * global_index();
    unsigned __int128 product = static_cast<unsigned __int128>(a) * b + a;
    row[0] = product >> 64;
    row[1] = product >> a % 64;
    row[2] = a / (b >> b % 60);
    row[3] = static_cast<long long>(a) % static_cast<long long>(b >> 20);
}

KERNEL print_and_assert(const int *in, int *out) {
    int i = threadIdx.x;
    assert(in[i] >= 0);
    out[i] = in[i] + 1;
    if (i != 3) return;
    printf("thread %d: %5u|%-4x|%lld|%c|%s|100%%\n", i, 42u, 255, -(1ll << 40), 'z', words[i - 1]);
    printf("%.3f %e %g %+08.2f\n", 1.5f * i, 1e-3 * i, 0.25 * i, -1.0 * i);
}

// Transposes one matrix for each block of a three-dimensional grid.
KERNEL transpose_in_dynamic_memory(const short *in, short *out) {
    extern __shared__ short tile[];
    int size = blockDim.x * blockDim.y;
    int start = size * ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x);
    int i = threadIdx.y * blockDim.x + threadIdx.x;
    tile[threadIdx.x * blockDim.y + threadIdx.y] = in[start + i];
    __syncthreads();
    out[start + i] = tile[i];
}

// With a long stride, it needs more shared memory than a kernel gets without asking.
KERNEL reverse_with_stride(const int *in, int *out, int stride) {
    extern __shared__ int spread[];
    spread[stride * threadIdx.x] = in[global_index()];
    __syncthreads();
    out[global_index()] = spread[stride * (blockDim.x - 1 - threadIdx.x)];
}

KERNEL tiled_product(const float *a, const float *b, float *c, int m, int n, int k) {
    __shared__ float a_tile[16][16], b_tile[16][16];
    int x = threadIdx.x, y = threadIdx.y, column = 16 * blockIdx.x + x, row = 16 * blockIdx.y + y;
    float sum = 0;
    for (int start = 0; start < k; start += 16) {
        a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
        b_tile[y][x] = column < n && start + y < k ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < 16; i++) sum += a_tile[y][i] * b_tile[i][x];
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}
