// Residuals and terms of any edge. Large private dense maps are better served by edges_staged.cu.
//
// A team takes an edge, with the lanes and the order of sums of edges_teams.cuh, so the square has the same bits. It
// finds as many rows of the residual as it has lanes for, and at once adds what they give to the two terms, while that
// part of each map is still in a cache. A tiny edge is one thread's, in registers. Memory bandwidth is the limit.

#include "edges_detail.cuh"
#include "edges_tiny.cuh"

constexpr u32 THREADS = 128;

struct DetailPass {
    Detail op;
    u32 team_bits;
};

// Some rows of an edge's weighted residual, which its team holds in shared memory.
struct Band {
    const float* values;
    u32 first;
    u32 count;
};

// Adds `value` to term[col] for each lane that `has` one. Lanes that name one column take turns, the lowest first.
__device__ __forceinline__ void add_in_turn(u32 mask, bool has, float* term, u32 col, float value) {
    const u32 below = (1u << threadIdx.x % 32) - 1;
    const u32 own_turn = __popc(__match_any_sync(mask, has ? col : ~0u) & below);
#pragma unroll 1
    for (u32 turn = 0; __any_sync(mask, has && own_turn >= turn); turn++) {
        if (has && own_turn == turn) term[col] += value;
        __syncwarp(mask);
    }
}

// Adds a band's part of a projection's or a sparse map's term. A lane takes a row.
__device__ __forceinline__ void add_scattered(const Team& team, const Writer& writer, u32 which, const Operand& side,
                                              u32 rows, Band band, float* term) {
    const u32* body = reinterpret_cast<const u32*>(side.map) + side.shape.biases;
    const bool sparse = side.shape.kind == MapKind::Sparse;
    const u32 row = band.first + team.lane;
    const u32* entry = body + row;
    u32 length = team.lane < band.count;
    if (sparse && length) {
        const u32 before = __ldg(body + row);
        length = __ldg(body + row + 1) - before;
        entry = body + rows + 1 + 2 * u64(before);
    }
    const float residual = length ? band.values[team.lane] : 0.0f;
#pragma unroll 1
    for (u32 done = 0; __any_sync(team.mask(), done < length); done++, entry += 2) {
        const bool has = done < length;
        const float stored = has && sparse ? __uint_as_float(__ldg(entry + 1)) : 1.0f;
        const float value = writer.term(which, writer.entry(stored, length) * residual);
        add_in_turn(team.mask(), has, term, has ? __ldg(entry) : 0, value);
    }
}

// Adds a band's part of one side's term. The first band also clears it.
template <u32 N>
__device__ __forceinline__ void add_term(const Team& team, const Writer& writer, u32 which, const Operand& side,
                                         u32 rows, Band band, float* term) {
    const Shape shape = side.shape;
    if (shape.kind == MapKind::Dense) {
#pragma unroll 1
        for (u32 col = team.lane; col < shape.cols; col += team.lanes) {
            const float* column = side.map + shape.biases + u64(col) * rows + band.first;
            const float before = band.first ? term[col] : 0.0f;
            float sum = 0.0f;
#pragma unroll 4
            for (u32 row = 0; row < band.count; row += N) {
                Values<N> entries = load_values<N>(column + row, false);
#pragma unroll
                for (float& entry : entries.at) entry = writer.entry(entry, shape.cols);
                sum = add_products(sum, entries, read_values<N>(band.values + row));
            }
            term[col] = before + writer.term(which, sum);
        }
    } else if (N == 1 && (shape.kind == MapKind::Projection || shape.kind == MapKind::Sparse)) {
#pragma unroll 1
        for (u32 col = team.lane; band.first == 0 && col < shape.cols; col += team.lanes) term[col] = 0.0f;
        __syncwarp(team.mask());
        add_scattered(team, writer, which, side, rows, band, term);
    } else if (team.lane * N < band.count) {
        const u32 row = band.first + team.lane * N;
        const Values<N> scales = load_scales<N>(shape, side.map, row, false);
        Values<N> values = read_values<N>(band.values + team.lane * N);
#pragma unroll
        for (u32 i = 0; i < N; i++) values.at[i] = writer.term(which, writer.entry(scales.at[i], 1) * values.at[i]);
        write_values(term + row, values);
    }
}

template <u32 N>
__device__ __forceinline__ Values<N> apply(const Operand& side, u32 rows, u32 row) {
    if constexpr (N == 1) {
        return apply_any(side, rows, row);
    } else {
        return apply_regular<N>(side, rows, row);
    }
}

template <u32 N>
__device__ __forceinline__ void team_detail(const DetailPass& pass) {
    __shared__ __align__(16) float held[THREADS * N];
    const Detail& op = pass.op;
    const Team team(pass.team_bits);
    if (team.item >= op.count) return;

    const u32 slot = team.item;
    const Writer writer(op, slot);
    const uint2 ends = __ldcs(op.group.ends + slot);
    u32 rows = op.group.rows;
    Operand sides[2];
#pragma unroll
    for (u32 which = 0; which < 2; which++) {
        const Side& side = op.group.sides[which];
        const float* state = op.states + (which ? ends.y : ends.x);
        if (N == 1 && op.group.descriptors) {
            const Descriptor edge = op.group.descriptors[slot];
            rows = edge.rows;
            sides[which] = described_operand(op.group, edge, which, state);
        } else {
            sides[which] = {side.shape, map_at(side, place_of(side, slot)), state, false};
        }
        if (op.mode == Mode::Laplacian) {
            sides[which].map += sides[which].shape.biases;
            sides[which].shape.biases = 0;
        }
    }

    float square[1] = {};
#pragma unroll 1
    for (u32 first = 0; first < rows; first += team.lanes * N) {
        const u32 row = first + team.lane * N;
        Values<N> residual = splat<N>(1.0f);
        if (row < rows && op.mode != Mode::Bound) {
            residual = subtract(apply<N>(sides[0], rows, row), apply<N>(sides[1], rows, row));
            square[0] = add_products(square[0], residual, residual);
        }
        if (op.writes == Vectors::Residuals) {
#pragma unroll
            for (u32 i = 0; i < N; i++) {
                if (row < rows) writer.to(0)[row + i] = writer.residual(residual.at[i]);
            }
            continue;
        }
        write_values(held + threadIdx.x * N, writer.weighted(residual));
        __syncwarp(team.mask());
        const Band band{held + (threadIdx.x - team.lane) * N, first, min(team.lanes * N, rows - first)};
        add_term<N>(team, writer, 0, sides[0], rows, band, writer.to(0));
        add_term<N>(team, writer, 1, sides[1], rows, band, writer.to(1));
        __syncwarp(team.mask());
    }
    if (op.squares) {
        sum_over_lanes(square, team.lanes, team.mask());
        if (team.lane == 0) op.squares[slot] = square[0];
    }
}

// A^T r, and anything past its columns. For a bound `map` holds A*.
template <u32 ROWS>
__device__ __forceinline__ Values<TINY_DIM> transposed(const TinyMap<ROWS>& map, Values<ROWS> residual) {
    Values<TINY_DIM> result;
#pragma unroll
    for (u32 col = 0; col < TINY_DIM; col++) {
        const float scaled = col < ROWS ? map.columns[0].at[col % ROWS] * residual.at[col % ROWS] : 0.0f;
        result.at[col] = map.shape.kind == MapKind::Dense ? add_products(0.0f, map.columns[col], residual) : scaled;
    }
    return result;
}

template <u32 ROWS>
__device__ __forceinline__ void tiny_detail(const Detail& op) {
    const u32 slot = grid_thread();
    if (slot >= op.count) return;
    const uint2 ends = __ldcs(op.group.ends + slot);
    const Writer writer(op, slot);
    TinyMap<ROWS> maps[2] = {{op.group.sides[0], slot}, {op.group.sides[1], slot}};
    Values<ROWS> residual = splat<ROWS>(1.0f);
    if (op.mode == Mode::Bound) {
#pragma unroll
        for (TinyMap<ROWS>& map : maps) {
            const u32 length = map.shape.kind == MapKind::Dense ? map.shape.cols : 1;
#pragma unroll
            for (u32 i = 0; i < TINY_DIM * ROWS; i++) {
                float& entry = map.columns[i / ROWS].at[i % ROWS];
                entry = writer.entry(entry, length);
            }
        }
    } else {
        const Values<TINY_DIM> x = tiny_state(op.states + ends.x, maps[0].shape.cols);
        const Values<TINY_DIM> y = tiny_state(op.states + ends.y, maps[1].shape.cols);
        if (op.mode == Mode::Laplacian) maps[0].bias = maps[1].bias = splat<ROWS>(0.0f);
        residual = subtract(maps[0].apply(x), maps[1].apply(y));
        if (op.squares) __stcs(op.squares + slot, add_products(0.0f, residual, residual));
    }
    if (op.writes == Vectors::Residuals) {
#pragma unroll
        for (u32 row = 0; row < ROWS; row++) writer.to(0)[row] = writer.residual(residual.at[row]);
        return;
    }
#pragma unroll
    for (u32 which = 0; which < 2; which++) {
        Values<TINY_DIM> term = transposed(maps[which], writer.weighted(residual));
#pragma unroll
        for (float& value : term.at) value = writer.term(which, value);
        // Marked to leave the cache before the states do.
        __stcs(reinterpret_cast<float4*>(writer.to(which)), make_float4(term.at[0], term.at[1], term.at[2], term.at[3]));
    }
}

// As in edges.cu, a number of blocks for each SM is a budget of registers.
#define DETAIL_KERNEL(BLOCKS) extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)

DETAIL_KERNEL(8) detail_1(const DetailPass pass) { team_detail<1>(pass); }
DETAIL_KERNEL(6) detail_4(const DetailPass pass) { team_detail<4>(pass); }

DETAIL_KERNEL(8) detail_tiny_1(const DetailPass pass) { tiny_detail<1>(pass.op); }
DETAIL_KERNEL(8) detail_tiny_2(const DetailPass pass) { tiny_detail<2>(pass.op); }
DETAIL_KERNEL(8) detail_tiny_3(const DetailPass pass) { tiny_detail<3>(pass.op); }
DETAIL_KERNEL(6) detail_tiny_4(const DetailPass pass) { tiny_detail<4>(pass.op); }
