// kernels.ptx is made from this with `nvcc -arch=sm_75 -ptx kernels.cu`.

// As in model.rs.
constexpr int WIDTH = 128, HEAD = 8, POSITIONS = 32;

struct Input {
    unsigned token, position;
};

// Each of the warp's threads gets the sum.
__device__ float warp_sum(float value) {
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

// One block of WIDTH threads.
extern "C" __global__ void embed(const float *tokens, const float *positions, const Input *input, float *hidden) {
    hidden[threadIdx.x] = tokens[input->token * WIDTH + threadIdx.x] + positions[input->position * WIDTH + threadIdx.x];
}

// Scales to a root mean square of 1. One warp.
extern "C" __global__ void normalize(const float *hidden, float *normal) {
    float squares = 0;
    for (int i = threadIdx.x; i < WIDTH; i += 32) squares += hidden[i] * hidden[i];
    float scale = rsqrtf(warp_sum(squares) / WIDTH + 1e-5f);
    for (int i = threadIdx.x; i < WIDTH; i += 32) normal[i] = hidden[i] * scale;
}

// A warp for each row. With `rectify`, negative results become 0.
extern "C" __global__ void multiply(const float *matrix, const float *vector, float *result, unsigned columns, bool rectify) {
    float sum = 0;
    for (unsigned i = threadIdx.x; i < columns; i += 32) sum += matrix[blockIdx.x * columns + i] * vector[i];
    sum = warp_sum(sum);
    if (threadIdx.x == 0) result[blockIdx.x] = rectify ? fmaxf(sum, 0) : sum;
}

// Adds this position's key and value to the cache, and attends to all so far. A warp for each head, in which each thread
// has one position. A head has a query, a key and a value in `projected`, and a key and a value for each position in `cache`.
extern "C" __global__ void attend(const float *projected, const Input *input, float *cache, float *mixed) {
    const float *query = projected + blockIdx.x * 3 * HEAD;
    float *key = cache + (blockIdx.x * POSITIONS + threadIdx.x) * 2 * HEAD, *value = key + HEAD;
    if (threadIdx.x == input->position) {
        for (int i = 0; i < 2 * HEAD; i++) key[i] = query[HEAD + i];
    }
    float score = 0;
    for (int i = 0; i < HEAD; i++) score += query[i] * key[i];
    score = threadIdx.x <= input->position ? score * rsqrtf(HEAD) : -INFINITY;
    float highest = score;
    for (int distance = 16; distance > 0; distance /= 2) highest = fmaxf(highest, __shfl_xor_sync(~0u, highest, distance));
    float weight = __expf(score - highest);
    weight /= warp_sum(weight);
    for (int i = 0; i < HEAD; i++) {
        float sum = warp_sum(weight * value[i]);
        if (threadIdx.x == 0) mixed[blockIdx.x * HEAD + i] = sum;
    }
}

// One block of WIDTH threads.
extern "C" __global__ void add(const float *change, float *hidden) {
    hidden[threadIdx.x] += change[threadIdx.x];
}
