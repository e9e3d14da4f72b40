// Rounds rows and queries to int8 codes, and measures in f64 what the rounding lost.
// A warp takes a vector and passes over it three or four times, the later ones from cache. It is limited by f64
// conversions. Plain f32 vectors have code of their own, and all others share one copy.
#include "bound.cuh"
#include "norms.cuh"

inline double warp_max(double value) {
    for (u32 step = 16; step > 0; step /= 2) value = fmax(value, __shfl_xor_sync(FULL_WARP, value, step));
    return value;
}

// f32 values that are at most scaled.
struct Plain {
    static constexpr u32 AHEAD = 8;
    const float *values;

    float operator[](u32 i) const { return __ldg(values + i); }
    double shifted(const Prepared &, u32 i) const { return (*this)[i]; }
    double normalised(const Prepared &prepared, u32 i) const { return prepared.factor * (*this)[i]; }
    Prepared start(u32) const { return as_it_is(); }
};

// The normalised values less `share * centre`, which is what gets rounded.
template <class Values>
struct Remainder {
    Values values;
    Prepared prepared;
    const float *centre;
    double share;
    u32 dim;
    double peak = 0, square = 0, along_centre = 0, code_square = 0, error_square = 0;

    double at(u32 i) const { return values.normalised(prepared, i) - share * __ldg(centre + i); }

    void measure() {
#pragma unroll Values::AHEAD
        for (u32 i = threadIdx.x % 32; i < dim; i += 32) {
            const double value = at(i);
            peak = fmax(peak, fabs(value)), square += value * value, along_centre += value * __ldg(centre + i);
        }
        peak = warp_max(peak), square = warp_sum(square), along_centre = warp_sum(along_centre);
    }

    // The errors are in units of `scale`.
    void round(double scale, i8 *codes, u32 vector, u32 code_dim) {
        const double inverse = 1 / scale;
#pragma unroll(Values::AHEAD == 8 ? 2 : 1)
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

template <class Values>
inline void quantise_row(const Quantise &op, Values values, u32 row) {
    const auto [metric, dim, code_dim, stored, power] = op.format;
    const Norms norms(metric, values, op.segment.centre, dim);
    Remainder<Values> rest{values, norms.prepared, op.segment.centre, 1, dim};
    rest.measure();
    const float scale = row_scale(rest.peak);
    rest.round(scale, op.segment.codes, row, code_dim);
    if (threadIdx.x % 32 == 0)
        op.segment.terms[row] = row_terms(metric, scale, rest.square, rest.error_square * scale * scale,
                                          rest.along_centre * norms.inverse_centre_norm());
}

extern "C" __global__ void quantise_plain(Quantise op) {
    if (warp_index() >= op.segment.count - op.start) return;
    const u32 row = op.start + warp_index();
    quantise_row(op, Plain{static_cast<const float *>(op.segment.rows) + u64(row) * op.format.dim}, row);
}

extern "C" __global__ void quantise_general(Quantise op) {
    if (warp_index() >= op.segment.count - op.start) return;
    const u32 row = op.start + warp_index();
    quantise_row(op, General<AnyVector>{any_row(op.format.stored, op.segment.rows, row, op.format.dim), op.format.metric}, row);
}

template <class Values>
inline void prepare_query(const Prepare &op, Values values, u32 query) {
    const Batch &batch = op.batch;
    const auto [metric, dim, code_dim, stored, power] = batch.format;
    prefetch(query_at(batch, query), dim * sizeof(float), 32);
    if (op.centre) prefetch(op.centre, dim * sizeof(float), 32);
    const Norms norms(metric, values, op.centre, dim, query_values(batch.format));
    const Mode fresh_mode = __all_sync(FULL_WARP, norms.valid) ? Mode::Screening : Mode::Invalid;
    const Key first = op.least == -infinity() ? EMPTY : pack_key(op.least, NO_ROW);
    QueryState state = op.fresh ? QueryState{first, norms.prepared, {}, 0, 0, fresh_mode} : batch.states[query];
    QueryTerms terms{0, 0, 0, infinity()};
    state.frame = op.frame;
    if (op.centre && state.mode == Mode::Screening) {
        const double inverse = norms.inverse_centre_norm();
        const double alpha = is_distance(metric) ? 1 : norms.prepared.factor * norms.along_centre * inverse;
        Remainder<Values> rest{values, norms.prepared, op.centre, is_distance(metric) ? 1 : alpha * inverse, dim};
        rest.measure();
        const double scale = query_scale(metric, rest.peak, alpha);
        rest.round(scale, batch.codes, query, query_code_dim(batch.format));
        state.frame = {scale, query_offset(metric, alpha, rest.square, sqrt(norms.centre_square))};
        terms = query_terms(metric, scale, alpha, rest.code_square, rest.error_square);
    }
    if (batch.terms && state.mode == Mode::Screening) terms.floor = floor_of(metric, state.frame, state.threshold);
    state.candidates = 0;
    __syncwarp();
    if (threadIdx.x % 32 != 0) return;
    batch.states[query] = state;
    if (batch.terms) batch.terms[query] = terms;
    if (op.fresh && query == 0) batch.overflowed[0] = 0;
}

extern "C" __global__ void prepare_plain(Prepare op) {
    if (warp_index() < op.batch.count) prepare_query(op, Plain{query_at(op.batch, warp_index())}, warp_index());
}

extern "C" __global__ void prepare_general(Prepare op) {
    if (warp_index() >= op.batch.count) return;
    const AnyVector values{reinterpret_cast<const u8 *>(query_at(op.batch, warp_index())), Stored::F32};
    prepare_query(op, General<AnyVector>{values, op.batch.format.metric}, warp_index());
}
