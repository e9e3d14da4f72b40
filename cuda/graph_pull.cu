// Sums the terms at each node of edges with identity and diagonal maps, computing them as it goes.
//
// A team takes a band of a run's rows, with the lanes of edges_teams.cuh, so a square has the same bits. It holds the
// node's state and sum in registers and reads the other ends' states, several at a time. Memory bandwidth is the limit.
// The next incidences are loaded beside those states, so that a round waits for memory once and not twice.

#include "edges_maps.cuh"
#include "graph_runs.cuh"

struct Incidence {
    u32 other;
    float weight;
    u32 end;
};

struct Pull {
    EdgeGroup group;
    Runs<Incidence, float> runs;
    const float* states;
    float* squares;
    u32 length;
    Mode mode;
};

struct PullPass {
    Pull op;
    u32 team_bits;
    // How many teams it takes to cover the rows. With squares it is 1.
    u32 bands;
};

static_assert(sizeof(Incidence) == 12 && sizeof(Pull) == 208, "as in graph_ops");

// Each of the next two is one incidence at N rows. It starts its loads when it is made, if it is `live`. Then `add`
// adds w A^T (own image - other image) to `sum`, and returns those rows' part of the square.

// Identities with no biases.
template <u32 N>
struct Plain {
    static constexpr u32 IN_FLIGHT = 8;
    Values<N> other;

    __device__ __forceinline__ void load(const Pull& op, bool live, u32 start, u32, u32 row) {
        other = live ? load_values<N>(op.states + row + start, false) : splat<N>(0.0f);
    }

    __device__ __forceinline__ float add(const Pull&, Values<N> own, float weight, Values<N>& sum) const {
        const Values<N> residual = subtract(own, other);
        if (weight > 0.0f) sum = multiply_add(splat<N>(weight), residual, sum);
        return add_products(0.0f, residual, residual);
    }
};

// Identity and diagonal maps, and every bound.
template <u32 N>
struct Scaled {
    static constexpr u32 IN_FLIGHT = 2;
    Values<N> other, scales[2], biases[2];
    bool at_target;

    __device__ __forceinline__ void load(const Pull& op, bool live, u32 start, u32 end, u32 row) {
        at_target = end % 2;
        other = live && op.states ? load_values<N>(op.states + row + start, false) : splat<N>(0.0f);
#pragma unroll
        for (u32 which = 0; which < 2; which++) {
            const Side& side = op.group.sides[which];
            const float* map = map_at(side, live ? place_of(side, end / 2) : 0);
            const bool biased = live && side.shape.biases && op.mode == Mode::Gradient;
            scales[which] = live ? load_scales<N>(side.shape, map, row, false) : splat<N>(0.0f);
            biases[which] = biased ? load_values<N>(map + row, false) : splat<N>(0.0f);
        }
    }

    __device__ __forceinline__ float add(const Pull& op, Values<N> own, float weight, Values<N>& sum) const {
        float square = 0.0f;
#pragma unroll
        for (u32 i = 0; i < N; i++) {
            const float source = fmaf(scales[0].at[i], at_target ? other.at[i] : own.at[i], biases[0].at[i]);
            const float target = fmaf(scales[1].at[i], at_target ? own.at[i] : other.at[i], biases[1].at[i]);
            const float residual = __fsub_rn(source, target), scale = at_target ? -scales[1].at[i] : scales[0].at[i];
            if (weight > 0.0f) sum.at[i] = fmaf(scale, weight * (op.mode == Mode::Bound ? scale : residual), sum.at[i]);
            square = fmaf(residual, residual, square);
        }
        return square;
    }
};

// Sums `squares` over the team, whose lanes then share out the first `count` and write those of sources.
template <u32 COUNT>
__device__ __forceinline__ void write_squares(const Pull& op, const Team& team, const Incidence* entries, i32 count,
                                              float (&squares)[COUNT]) {
    sum_over_lanes(squares, team.lanes);
#pragma unroll 1
    for (i32 at = team.lane; at < min(count, i32(COUNT)); at += team.lanes) {
        float square = squares[0];
#pragma unroll
        for (i32 i = 1; i < COUNT; i++) square = at == i ? squares[i] : square;
        const u32 end = __ldg(&entries[at].end);
        if (end % 2 == 0) op.squares[end / 2] = square;
    }
}

template <u32 N, template <u32> class Term>
__device__ __forceinline__ void pull(const PullPass& pass) {
    constexpr i32 IN_FLIGHT = Term<N>::IN_FLIGHT;
    const Pull& op = pass.op;
    // A run's bands go to neighbouring teams.
    const Team team(pass.team_bits);
    const u64 number = pass.bands == 1 ? team.item : team.item / pass.bands;
    const u32 row = (u32(team.item - number * pass.bands) * team.lanes + team.lane) * N;
    const bool has_rows = row < op.group.rows;
    const Run run = op.runs.run(number);
    const Incidence* entries = op.runs.entries + run.first;
    const bool reads = has_rows && run.count && op.states;
    const Values<N> own = reads ? load_values<N>(op.states + run.tag + row, false) : splat<N>(0.0f);

    u32 starts[IN_FLIGHT], ends[IN_FLIGHT];
    const auto look_ahead = [&](const Incidence* next, i32 count) {
#pragma unroll
        for (i32 i = 0; i < IN_FLIGHT; i++) {
            starts[i] = i < count ? __ldg(&next[i].other) : 0;
            ends[i] = i < count ? __ldg(&next[i].end) : 0;
        }
    };
    look_ahead(entries, run.count);
    Values<N> sum = splat<N>(0.0f);
    // Every thread goes round as often as any other of its warp, as the shuffles need whole warps.
#pragma unroll 1
    for (i32 left = run.count; __any_sync(FULL_WARP, left > 0); left -= IN_FLIGHT, entries += IN_FLIGHT) {
        const i32 count = has_rows ? left : 0;
        Term<N> terms[IN_FLIGHT];
        float weights[IN_FLIGHT], squares[IN_FLIGHT];
#pragma unroll
        for (i32 i = 0; i < IN_FLIGHT; i++) terms[i].load(op, i < count, starts[i], ends[i], row);
#pragma unroll
        for (i32 i = 0; i < IN_FLIGHT; i++) weights[i] = i < count ? __ldg(&entries[i].weight) : 0.0f;
        look_ahead(entries + IN_FLIGHT, count - IN_FLIGHT);
#pragma unroll
        for (i32 i = 0; i < IN_FLIGHT; i++) squares[i] = terms[i].add(op, own, weights[i], sum);
        if (N == 4 && op.squares) write_squares(op, team, entries, left, squares);
    }
    if (has_rows && number < op.runs.count) {
#pragma unroll
        for (float& value : sum.at) value *= op.mode == Mode::Laplacian ? 1.0f : 2.0f;
        write_sum(op.runs.result(number, run) + row, sum, op.runs.merges(number));
    }
}

RUN_KERNEL(8) pull_plain_1(const PullPass pass) { pull<1, Plain>(pass); }
RUN_KERNEL(5) pull_plain_4(const PullPass pass) { pull<4, Plain>(pass); }
RUN_KERNEL(8) pull_scaled_1(const PullPass pass) { pull<1, Scaled>(pass); }
RUN_KERNEL(6) pull_scaled_4(const PullPass pass) { pull<4, Scaled>(pass); }
