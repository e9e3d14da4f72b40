// Rounds rows and queries to int8 codes, and measures in f64 what the rounding lost.
// A warp takes a vector and passes over it three times, the later ones from cache. It is limited by f64 conversions.
#include "bound.cuh"

inline double warp_sum(double value) {
    for (u32 step = 16; step > 0; step /= 2) value = __dadd_rn(value, __shfl_xor_sync(FULL_WARP, value, step));
    return value;
}

inline double warp_max(double value) {
    for (u32 step = 16; step > 0; step /= 2) value = fmax(value, __shfl_xor_sync(FULL_WARP, value, step));
    return value;
}

// The first pass. A thread is a lane of the canonical sum, so `square` is the canonical square norm.
struct Norms {
    double square = 0, centre_square = 0, along_centre = 0;

    template <class Value>
    Norms(const Value *values, const float *centre, u32 dim) {
#pragma unroll 8
        for (u32 i = threadIdx.x % 32; i < dim; i += 32) {
            const double value = load_one(values + i), middle = centre ? __ldg(centre + i) : 0.0f;
            square += value * value, centre_square += middle * middle, along_centre += value * middle;
        }
        square = warp_sum(square), centre_square = warp_sum(centre_square), along_centre = warp_sum(along_centre);
    }

    double screen_factor(Metric metric) const { return metric == Metric::Cosine && square > 0 ? 1 / sqrt(square) : 1; }
    double inverse_centre_norm() const { return centre_square > 0 ? 1 / sqrt(centre_square) : 0; }
};

// The vector `factor * values - share * centre`, which is what gets rounded.
template <class Value>
struct Remainder {
    const Value *values;
    const float *centre;
    double factor, share;
    u32 dim;
    double peak = 0, square = 0, along_centre = 0, code_square = 0, error_square = 0;

    double at(u32 i) const { return factor * load_one(values + i) - share * __ldg(centre + i); }

    void measure() {
#pragma unroll 8
        for (u32 i = threadIdx.x % 32; i < dim; i += 32) {
            const double value = at(i);
            peak = fmax(peak, fabs(value)), square += value * value, along_centre += value * __ldg(centre + i);
        }
        peak = warp_max(peak), square = warp_sum(square), along_centre = warp_sum(along_centre);
    }

    // The errors are in units of `scale`.
    void round(double scale, i8 *codes, u32 vector, u32 code_dim) {
        const double inverse = 1 / scale;
#pragma unroll 2
        for (u32 first = threadIdx.x % 32 * 4; first < code_dim; first += 128) {
            u32 word = 0;
            for (u32 j = 0; j < 4; ++j) {
                const double scaled = first + j < dim ? at(first + j) * inverse : 0;
                const double code = fmin(fmax(rint(scaled), -LEVELS), LEVELS);
                code_square += code * code, error_square += (scaled - code) * (scaled - code);
                word |= (u32(i32(code)) & 0xff) << 8 * j;
            }
            *reinterpret_cast<u32 *>(codes + code_offset(vector, first, code_dim)) = word;
        }
        code_square = warp_sum(code_square), error_square = warp_sum(error_square);
    }
};

inline u32 warp_index() { return blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32; }

template <class Value>
inline void quantise_row(const Quantise &op, const Value *rows, u32 row) {
    const auto [metric, dim, code_dim, stored] = op.format;
    const Value *values = rows + u64(row) * dim;

    const Norms norms(values, op.segment.centre, dim);
    Remainder<Value> rest{values, op.segment.centre, norms.screen_factor(metric), 1, dim};
    rest.measure();
    const float scale = row_scale(rest.peak);
    rest.round(scale, op.segment.codes, row, code_dim);
    if (threadIdx.x % 32 == 0)
        op.segment.terms[row] = row_terms(metric, scale, rest.square, rest.error_square * scale * scale,
                                          rest.along_centre * norms.inverse_centre_norm());
}

extern "C" __global__ void quantise_rows(Quantise op) {
    if (warp_index() >= op.segment.count - op.start) return;
    with_stored(op.format.stored, op.segment.rows, [&](auto *rows) { quantise_row(op, rows, op.start + warp_index()); });
}

extern "C" __global__ void prepare_queries(Prepare op) {
    const Batch &batch = op.batch;
    const auto [metric, dim, code_dim, stored] = batch.format;
    const u32 query = warp_index();
    if (query >= batch.count) return;
    const float *values = batch.queries + u64(query) * dim;

    const Norms norms(values, op.centre, dim);
    // Finite f32 values cannot overflow an f64 sum of squares.
    const Mode fresh_mode = norms.square < infinity() ? Mode::Screening : Mode::Invalid;
    QueryState state = op.fresh ? QueryState{EMPTY, norms.square, {}, 0, 0, fresh_mode} : batch.states[query];
    QueryTerms terms{0, 0, 0, infinity()};
    if (op.centre && state.mode == Mode::Screening) {
        const double factor = norms.screen_factor(metric), inverse = norms.inverse_centre_norm();
        const double alpha = is_distance(metric) ? 1 : factor * norms.along_centre * inverse;
        Remainder<float> rest{values, op.centre, factor, is_distance(metric) ? 1 : alpha * inverse, dim};
        rest.measure();
        const double scale = query_scale(metric, rest.peak, alpha);
        rest.round(scale, batch.codes, query, code_dim);
        state.frame = {scale, query_offset(metric, alpha, rest.square, sqrt(norms.centre_square))};
        terms = query_terms(metric, scale, alpha, rest.code_square, rest.error_square);
        terms.floor = floor_of(metric, state.frame, state.threshold);
    }
    state.candidates = 0;
    __syncwarp();
    if (threadIdx.x % 32 != 0) return;
    batch.states[query] = state;
    if (op.centre) batch.terms[query] = terms;
    if (op.fresh && query == 0) batch.overflowed[0] = 0;
}
