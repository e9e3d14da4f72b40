// Passes over flat arrays: attention, routing, the changes to a live graph and the solver's arithmetic. Unless a kernel
// says otherwise, its threads stride over the items. All are limited by memory bandwidth.

#include "graph.cuh"

constexpr u32 THREADS = 256;
constexpr u32 IN_FLIGHT = 4;
constexpr u32 LANES = 4;
constexpr u32 DOT_CHUNK = 4096;

struct Attend {
    const u32* indices;
    const u32* sources;
    const float* of_source;
    const float* energies;
    float* weights;
    u32 first;
    u32 count;
    float beta;
};

struct Route {
    const u32* tokens;
    const float* energies;
    u32* lanes;
    u64* counts;
    u32* fault;
    u32 count;
    u32 nodes;
    u32 token_words;
    float thresholds[LANES - 1];
};

struct Splat {
    u32* to;
    u32 count;
    u32 word;
};

struct Span {
    u32 from;
    u32 to;
    u32 words;
};

struct Move {
    const Span* spans;
    const u32* from;
    u32* to;
    u32 count;
    u32 words;
    u32 from_step;
    u32 to_step;
};

struct MovePass {
    Move op;
    u32 team_bits;
};

struct Combine {
    float* out;
    const float* x;
    const float* y;
    const float* scales;
    const double* numerator;
    const double* denominator;
    double floor;
    u32 count;
    float factor;
};

struct Invert {
    float* out;
    const float* values;
    u32 count;
    float under;
};

struct Dot {
    const float* x;
    const float* y;
    double* partials;
    u32 count;
};

// Calls `finish(at, load(at))` for each item, with several loads before the first use. A thread's items past the end
// load its first again, so that no load needs a test.
template <class Load, class Finish>
__device__ __forceinline__ void each_item(u32 count, Load load, Finish finish) {
#pragma unroll 1
    for (u64 start = u64(blockIdx.x) * THREADS * IN_FLIGHT + threadIdx.x; start < count;
         start += grid_threads() * IN_FLIGHT) {
        const u32 first = start, left = count - first;
        decltype(load(0)) loaded[IN_FLIGHT];
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) loaded[i] = load(i * THREADS < left ? first + i * THREADS : first);
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) {
            if (i * THREADS < left) finish(first + i * THREADS, loaded[i]);
        }
    }
}

#define VECTOR_KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 4)

VECTOR_KERNEL attend(const Attend op) {
    struct Edge {
        u32 index;
        float value, of_source;
    };
    const float* values = op.energies ? op.energies : op.weights;
    const auto load = [&](u32 at) {
        const u32 index = op.indices ? __ldcs(op.indices + at) : op.first + at;
        return Edge{index, values[index], __ldg(op.of_source + __ldcs(op.sources + at))};
    };
    each_item(op.count, load, [&](u32, Edge edge) {
        const auto [index, value, of_source] = edge;
        if (!op.energies) {
            if (value != 0.0f) op.weights[index] = value / of_source;
            return;
        }
        const float weight = value == of_source || op.beta == 0.0f ? 1.0f : expf(-op.beta * (value - of_source));
        op.weights[index] = __float_as_uint(value) == REMOVED ? 0.0f : isnan(value) ? value : weight;
    });
}

VECTOR_KERNEL route(const Route op) {
    struct Token {
        bool is_node;
        float energy;
    };
    u32 counts[LANES] = {}, fault = ~0u;
    const auto load = [&](u32 at) {
        const u32* token = op.tokens + u64(at) * op.token_words;
        const u32 node = __ldg(token), high = op.token_words == 2 ? __ldg(token + 1) : 0;
        const bool is_node = node < op.nodes && high == 0;
        return Token{is_node, is_node ? __ldg(op.energies + node) : 0.0f};
    };
    each_item(op.count, load, [&](u32 at, Token token) {
        u32 lane = 0;
#pragma unroll
        for (float threshold : op.thresholds) lane += !token.is_node || !(token.energy < threshold);
#pragma unroll
        for (u32 i = 0; i < LANES; i++) counts[i] += lane == i;
        if (!token.is_node) fault = min(fault, at);
        if (op.lanes) op.lanes[at] = lane;
    });
    if (fault != ~0u) atomicMin(op.fault, fault);
    if (!op.counts) return;
    sum_over_lanes(counts, 32);
#pragma unroll
    for (u32 i = 0; i < LANES; i++) {
        if (threadIdx.x % 32 == 0 && counts[i]) atomicAdd(op.counts + i, u64(counts[i]));
    }
}

VECTOR_KERNEL splat(const Splat op) {
#pragma unroll 1
    for (u64 at = grid_thread(); at < op.count; at += grid_threads()) op.to[at] = op.word;
}

// A team takes a span.
VECTOR_KERNEL move(const MovePass pass) {
    const Move& op = pass.op;
    const Team team(pass.team_bits);
    if (team.item >= op.count) return;
    const Span span = op.spans[team.item];
#pragma unroll 4
    for (u32 i = team.lane; i < span.words; i += team.lanes) {
        op.to[span.to + i * op.to_step] = __ldg(op.from + (span.from + i * op.from_step));
    }
}

// A factor of 0 makes 0 even of a NaN.
__device__ __forceinline__ float times(float factor, float value) { return factor == 0.0f ? 0.0f : factor * value; }

VECTOR_KERNEL combine(const Combine op) {
    float factor = op.factor;
    if (op.numerator) {
        const double numerator = *op.numerator, denominator = *op.denominator;
        factor = numerator > op.floor && denominator > 0.0 ? float(op.factor * (numerator / denominator)) : 0.0f;
    }
    const auto load = [&](u32 at) {
        return make_float3(op.x ? op.x[at] : 0.0f, op.y[at], op.scales ? op.scales[at] : 1.0f);
    };
    each_item(op.count, load, [&](u32 at, float3 item) { op.out[at] = fmaf(factor, times(item.z, item.y), item.x); });
}

VECTOR_KERNEL invert(const Invert op) {
    const auto load = [&](u32 at) { return op.values[at]; };
    each_item(op.count, load, [&](u32 at, float value) {
        op.out[at] = value < 0x1p-126f ? op.under : 1.0f / fminf(value, 0x1p126f);
    });
}

// A block takes a chunk.
VECTOR_KERNEL dot(const Dot op) {
    constexpr u32 EACH = DOT_CHUNK / THREADS;
    const u32 start = blockIdx.x * DOT_CHUNK, count = min(DOT_CHUNK, op.count - start);
    const float *x = op.x + start + threadIdx.x, *y = op.y + start + threadIdx.x;
    float2 pairs[EACH];
#pragma unroll
    for (u32 i = 0; i < EACH; i++) {
        const bool live = i * THREADS + threadIdx.x < count;
        pairs[i] = make_float2(live ? __ldg(x + i * THREADS) : 0.0f, live ? __ldg(y + i * THREADS) : 0.0f);
    }
    double sum = 0.0;
#pragma unroll
    for (float2 pair : pairs) sum += times(pair.y, pair.x);
    sum = sum_over_block<THREADS>(sum);
    if (threadIdx.x == 0) op.partials[blockIdx.x] = sum;
}
