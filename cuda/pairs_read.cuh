// Reads a vector of any type and alignment as its metric sees it: centred, normalised, rooted or scaled.
//
// A team of `lanes` adjacent threads takes a vector, a segment at a time. A thread has four runs of four values of it,
// whose loads all go out before the first is used. A word of packed bits counts as a value. Whole warps call these.
#pragma once
#include "pairs.cuh"
#include "ptx.cuh"

constexpr u32 RUNS = 4, HELD = 4 * RUNS;

// Unaligned bits, with zeros past the last byte.
__noinline__ inline float gather_word(const u8 *start, u32 bytes, u32 word) {
    u32 bits = 0;
    for (u32 i = 0; i < 4; ++i)
        if (4 * word + i < bytes) bits |= u32(__ldg(start + 4 * word + i)) << 8 * i;
    return __uint_as_float(bits);
}

struct Reader {
    const u8 *start;
    Stored stored;
    u32 bytes, words, lanes;
    bool in_fours;

    Reader(const Job &job, const Side &side, u32 vector, u32 lanes)
        : start(side.values + u64(min(vector, side.count - 1)) * side.row_bytes), stored(side.stored),
          bytes(side.row_bytes), words(job.words), lanes(lanes) {
        const u32 places = u32(u64(side.values)) | bytes;
        if (stored == Stored::Bits && places % 4 == 0) stored = Stored::F32;
        in_fours = (places & (4 * value_bytes(stored) - 1)) == 0;
    }

    u32 lane() const { return threadIdx.x & (lanes - 1); }
    u32 segment() const { return HELD * lanes; }
    // Which of the vector's values is the `held`th that this thread has of the segment from `first`.
    u32 place(u32 first, u32 held) const { return first + 4 * (held / 4 * lanes + lane()) + held % 4; }

    // What lies past the end is a repeat of other values, until `trim`.
    void load(float (&to)[HELD], u32 first) const {
        if (stored == Stored::Bits) {
            for (u32 i = 0; i < HELD; ++i) to[i] = gather_word(start, bytes, place(first, i));
        } else if (in_fours) {
            with_stored(stored, start, [&](auto *values) {
                for (u32 i = 0; i < HELD; i += 4) {
                    const float4 run = load_four(values + min(place(first, i), words - 4));
                    to[i] = run.x, to[i + 1] = run.y, to[i + 2] = run.z, to[i + 3] = run.w;
                }
            });
        } else {
            with_stored(stored, start, [&](auto *values) {
                for (u32 i = 0; i < HELD; ++i) to[i] = load_one(values + min(place(first, i), words - 1));
            });
        }
    }

    template <class Real>
    void trim(Real (&values)[HELD], u32 first) const {
        if (first + segment() <= words) return;
        for (u32 i = 0; i < HELD; ++i) values[i] = place(first, i) < words ? values[i] : 0;
    }

    u32 flags_of_team(u32 flags) const {
#pragma unroll 1
        for (u32 step = lanes / 2; step > 0; step /= 2) flags |= __shfl_xor_sync(FULL_WARP, flags, step);
        return flags;
    }
};

// value × scale + shift, perhaps its root, perhaps less a centre. In f64 no finite vector overflows or vanishes.
struct Frame {
    double scale = 1, shift = 0;
    const float *centre = nullptr;
    bool root = false;

    double moved(float value) const { return fma(double(value), scale, shift); }

    void apply(double (&to)[HELD], const float (&values)[HELD], const Reader &reader, u32 first) const {
        for (u32 i = 0; i < HELD; ++i) to[i] = moved(values[i]);
        if (root)
            for (double &value : to) value = quick_sqrt(float(value));
        if (!centre) return;
        for (u32 i = 0; i < HELD; i += 4) {
            const float4 run = load_four(centre + min(reader.place(first, i), (reader.words - 1) & ~3u));
            to[i] -= run.x, to[i + 1] -= run.y, to[i + 2] -= run.z, to[i + 3] -= run.w;
        }
    }
};

// The sum of the values in a frame, and of their squares. Equal vectors give equal bits, whatever their types.
__noinline__ inline double2 measure(Reader reader, Frame frame) {
    double sum = 0, square = 0;
#pragma unroll 1
    for (u32 first = 0; first < reader.words; first += reader.segment()) {
        float values[HELD];
        double framed[HELD];
        reader.load(values, first);
        frame.apply(framed, values, reader, first);
        reader.trim(framed, first);
        for (double value : framed) sum += value, square = fma(value, value, square);
    }
#pragma unroll 1
    for (u32 step = reader.lanes / 2; step > 0; step /= 2)
        sum += __shfl_xor_sync(FULL_WARP, sum, step), square += __shfl_xor_sync(FULL_WARP, square, step);
    return {sum, square};
}

inline bool has_frame(Metric metric) { return metric == Metric::Pearson || metric == Metric::Angular || takes_distributions(metric); }

// The metric's own frame. It scales a zero vector by 0.
inline Frame frame_of(Metric metric, const Reader &reader) {
    Frame frame;
    if (!has_frame(metric)) return frame;
    const double2 sums = measure(reader, frame);
    const double divisor = metric == Metric::Angular ? sqrt(sums.y) : sums.x;
    // A constant vector's sum is exact, so it is centred to exactly 0.
    if (metric == Metric::Pearson) frame.shift = -sums.x / reader.words;
    else frame.scale = divisor > 0 ? 1 / divisor : 0;
    frame.root = metric == Metric::Hellinger;
    return frame;
}

// A vector as the terms take it.
struct Source {
    Reader reader;
    Frame frame;
    double unit = 1;
    Summary summary = {};

    Source(const Job &job, const Side &side, u32 vector)
        : reader(job, side, vector, job.lanes), frame(frame_of(job.metric, reader)) {
        if (!multiplies(job)) return;
        frame.centre = job.centre;
        // A power of two brings the norm to between 2^14 and 2^15, so every value fits f16.
        const double square = measure(reader, frame).y;
        summary.exponent = (((__double2hiint(square) >> 20 & 0x7ff) - 1023) >> 1) - 14;
        unit = __hiloint2double((1023 - summary.exponent) << 20, 0);
        summary.square = square * unit * unit;
        if (job.metric == Metric::Angular) summary.factor = frame.scale > 0;
        else summary.factor = square > 0 ? __double2float_ru(rsqrt(square * unit * unit)) : 0;
    }

    // Zeros follow the last value. The summary's flags are this thread's alone.
    void read(const Job &job, float (&values)[HELD], u32 first) {
        reader.load(values, first);
        bool valid = true;
        for (float value : values) valid &= is_finite(value);
        if (takes_distributions(job.metric))
            for (float value : values) valid &= value >= 0;
        if (!valid && job.term < Term::UnequalBits) summary.flags |= INVALID;
        if (multiplies(job) || has_frame(job.metric)) {
            double framed[HELD];
            frame.apply(framed, values, reader, first);
            for (u32 i = 0; i < HELD; ++i) values[i] = framed[i] * unit;
        }
        reader.trim(values, first);
    }
};
