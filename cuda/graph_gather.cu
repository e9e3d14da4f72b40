// Sums, minima and tallies of what runs of entries name.
//
// A team takes a run, and its lanes run over the vectors' values. The reads are scattered, so the limit is how many
// are in flight: a thread loads several entries, then all that they name, and only then adds, in the entries' order.

#include "graph_runs.cuh"

constexpr u32 IN_FLIGHT = 8;

struct Gather {
    Runs<u32, float> runs;
    const float* values;
    const u32* labels;
    const float* factors;
    u32 dim;
    u32 length;
    u32 width;
    u32 least;
};

struct GatherPass {
    Gather op;
    u32 team_bits;
};

struct Tally {
    double sum;
    u32 count;
    u32 worst;
};

struct Fold {
    Runs<u32, Tally> runs;
    const float* energies;
    const Tally* tallies;
};

struct Scopes {
    const Tally* tallies;
    double* sums;
    u64* counts;
    i64* worst;
    u32 count;
};

static_assert(sizeof(Gather) == 88 && sizeof(Fold) == 64, "as in graph_ops");

// Also brings the rest of its line to L2. Tiny terms are laid out so that nearby runs need it, and memory serves whole
// lines much faster than their parts.
__device__ __forceinline__ Values<4> load_with_line(const float* from) {
    Values<4> values;
    asm volatile("ld.global.nc.L2::128B.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(values.at[0]), "=f"(values.at[1]), "=f"(values.at[2]), "=f"(values.at[3])
                 : "l"(from));
    return values;
}

// The sum of the N words that are `offset` into each of the run's vectors.
template <u32 N, class Load>
__device__ __forceinline__ Values<N> sum_run(const Gather& op, Run run, u32 offset, Load load) {
    const u32* entries = op.runs.entries + run.first;
    const float* values = op.values + offset;
    Values<N> sum = splat<N>(0.0f);
#pragma unroll 1
    for (u32 done = 0; done < run.count; done += IN_FLIGHT, entries += IN_FLIGHT) {
        const u32 left = run.count - done;
        u32 starts[IN_FLIGHT];
        float factors[IN_FLIGHT];
        Values<N> loaded[IN_FLIGHT];
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) {
            starts[i] = i < left ? __ldg(entries + i) : 0;
            factors[i] = i < left ? 1.0f : 0.0f;
        }
        if (op.labels) {
            const u32* labels = op.labels + run.first + done;
#pragma unroll
            for (u32 i = 0; i < IN_FLIGHT; i++) factors[i] = i < left ? __ldg(op.factors + __ldg(labels + i)) : 0.0f;
        }
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) loaded[i] = i < left ? load(values + starts[i]) : splat<N>(0.0f);
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) {
            if (factors[i] != 0.0f) sum = multiply_add(splat<N>(factors[i]), loaded[i], sum);
        }
    }
    return sum;
}

template <u32 N>
__device__ __forceinline__ void gather(const GatherPass& pass) {
    const Gather& op = pass.op;
    const Team team(pass.team_bits);
    const Run run = op.runs.run(team.item);
#pragma unroll 1
    for (u32 offset = team.lane * N; offset < run.tag; offset += team.lanes * N) {
        const auto sum = sum_run<N>(op, run, offset, [](const float* from) { return load_values<N>(from, false); });
        write_sum(op.runs.result(team.item, run) + offset, sum, op.runs.merges(team.item));
    }
}

RUN_KERNEL(8) gather_1(const GatherPass pass) { gather<1>(pass); }
RUN_KERNEL(6) gather_4(const GatherPass pass) { gather<4>(pass); }

// A thread takes a run.
RUN_KERNEL(6) gather_padded(const GatherPass pass) {
    const Gather& op = pass.op;
    const u64 number = grid_thread();
    const Run run = op.runs.run(number);
    const Values<4> sum = sum_run<4>(op, run, 0, [](const float* from) { return load_with_line(from); });
#pragma unroll
    for (u32 i = 0; i < 4; i++) {
        if (i < run.tag) write_sum<1>(op.runs.result(number, run) + i, {{sum.at[i]}}, op.runs.merges(number));
    }
}

// A thread takes a run.
RUN_KERNEL(8) gather_least(const GatherPass pass) {
    const Gather& op = pass.op;
    const u64 number = grid_thread();
    if (number >= op.runs.count) return;
    const Run run = op.runs.run(number);
    const u32 *entries = op.runs.entries + run.first, *values = reinterpret_cast<const u32*>(op.values);
    u32* to = reinterpret_cast<u32*>(op.runs.result(number, run));
    u32 least = op.runs.merges(number) ? *to : ~0u;
#pragma unroll 1
    for (u32 done = 0; done < run.count; done += IN_FLIGHT) {
        // Past the end it takes the last entry again, which changes no minimum.
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) {
            least = min(least, __ldg(values + __ldg(entries + min(done + i, run.count - 1))));
        }
    }
    *to = least;
}

// A tally on its way, whose worst edge is known by its key, or 0.
struct Partial {
    double sum;
    u32 count;
    u64 key;

    __device__ __forceinline__ void add(Partial other) {
        *this = {sum + other.sum, count + other.count, max(key, other.key)};
    }

    __device__ __forceinline__ void add(const Fold& op, Tally tally) {
        if (tally.count) add({tally.sum, tally.count, hot_key(__ldg(op.energies + tally.worst), tally.worst)});
    }
};

constexpr u32 FOLD_BITS = 3;

// A team's lanes run over the entries.
RUN_KERNEL(8) fold(const Fold op) {
    constexpr u32 LANES = 1 << FOLD_BITS, EACH = MAX_RUN / LANES;
    const Team team(FOLD_BITS);
    const Run run = op.runs.run(team.item);
    const u32* entries = op.runs.entries + run.first;
    Partial partial{};
    if (op.tallies) {
#pragma unroll 1
        for (u32 at = team.lane; at < run.count; at += LANES) partial.add(op, op.tallies[__ldg(entries + at)]);
    } else {
        u32 edges[EACH];
        float energies[EACH];
#pragma unroll
        for (u32 i = 0; i < EACH; i++) {
            const u32 at = i * LANES + team.lane;
            edges[i] = at < run.count ? __ldcs(entries + at) : 0;
        }
#pragma unroll
        for (u32 i = 0; i < EACH; i++) {
            energies[i] = i * LANES + team.lane < run.count ? __ldg(op.energies + edges[i]) : __uint_as_float(REMOVED);
        }
#pragma unroll
        for (u32 i = 0; i < EACH; i++) {
            if (__float_as_uint(energies[i]) != REMOVED) partial.add({energies[i], 1, hot_key(energies[i], edges[i])});
        }
    }
#pragma unroll 1
    for (u32 distance = LANES / 2; distance > 0; distance /= 2) {
        partial.add({__shfl_xor_sync(FULL_WARP, partial.sum, distance),
                     __shfl_xor_sync(FULL_WARP, partial.count, distance),
                     __shfl_xor_sync(FULL_WARP, partial.key, distance)});
    }
    if (team.lane > 0 || team.item >= op.runs.count) return;
    Tally* to = op.runs.result(team.item, run);
    if (op.runs.merges(team.item)) partial.add(op, *to);
    *to = {partial.sum, partial.count, hot_index(partial.key)};
}

extern "C" __global__ void scopes(const Scopes op) {
#pragma unroll 1
    for (u64 at = grid_thread(); at < op.count; at += grid_threads()) {
        const Tally tally = op.tallies[at];
        if (op.sums) op.sums[at] = tally.sum;
        if (op.counts) op.counts[at] = tally.count;
        if (op.worst) op.worst[at] = tally.count ? i64(tally.worst) : -1;
    }
}
