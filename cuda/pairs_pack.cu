// Prepares the vectors of all pairs, once each, in the layout that the scoring kernel copies. Memory limits it.
#include "pairs_read.cuh"

constexpr u32 SAMPLES = 9;

inline float median(float a, float b, float c) { return fmaxf(fminf(a, b), fminf(fmaxf(a, b), c)); }

// Distances are the same about any centre, and the expanded form cancels least about one amid the data. This takes
// each value's median of medians over a few rows, a warp to each: an outlier does not move it, and integers stay whole.
extern "C" __global__ void __launch_bounds__(32 * SAMPLES) find_centre(Job job) {
    __shared__ float samples[SAMPLES][32 * HELD];
    const u32 sample = threadIdx.x / 32;
    const Reader reader(job, job.rows, u64(job.rows.count) * (2 * sample + 1) / (2 * SAMPLES), 32);
    const Frame frame = frame_of(job.metric, reader);
    for (u32 first = blockIdx.x * reader.segment(); first < job.words; first += gridDim.x * reader.segment()) {
        float values[HELD];
        double framed[HELD];
        reader.load(values, first);
        frame.apply(framed, values, reader, first);
        for (u32 i = 0; i < HELD; ++i) samples[sample][reader.place(0, i)] = framed[i];
        __syncthreads();
        for (u32 i = threadIdx.x; i < reader.segment() && first + i < job.padded; i += blockDim.x) {
            const auto third = [&](u32 from) { return median(samples[from][i], samples[from + 3][i], samples[from + 6][i]); };
            const float middle = median(third(0), third(1), third(2));
            job.centre[first + i] = is_finite(middle) ? middle : 0;
        }
        __syncthreads();
    }
}

// Stores four values as f16, and leaves what the rounding lost.
inline void take_halves(u8 *to, float *values) {
    unsigned short bits[4];
    for (u32 i = 0; i < 4; ++i) {
        const Half half = narrow_to_half(values[i]);
        bits[i] = half.bits, values[i] -= widen(half);
    }
    *reinterpret_cast<ushort4 *>(to) = {bits[0], bits[1], bits[2], bits[3]};
}

inline void store_run(const Job &job, u8 *start, u32 place, float *values) {
    const float4 run = {values[0], values[1], values[2], values[3]};
    u8 *chunk = start + u64(chunks_of(job, place)) * CHUNK_BYTES;
    if (job.layout == Layout::Plain) {
        *reinterpret_cast<float4 *>(start + 4 * place) = run;
    } else if (job.layout == Layout::Floats) {
        *reinterpret_cast<float4 *>(chunk + place % 32 / 4 * MATRIX_BYTES) = run;
    } else {
        // A split chunk has its high parts, then its low ones.
        u8 *high = chunk + (place & (job.layout == Layout::Split ? 31 : 63)) / 8 * MATRIX_BYTES + place % 8 * 2;
        take_halves(high, values);
        if (job.layout == Layout::Split) take_halves(high + PIECES / 2 * MATRIX_BYTES, values);
    }
}

// A team takes a vector: the queries, then the rows. A side's last vector also fills the rest of its room.
extern "C" __global__ void __launch_bounds__(128, 5) pack(Job job) {
    const u32 thread = blockIdx.x * blockDim.x + threadIdx.x, team = thread / job.lanes;
    if (job.redo && !job.doubts[0]) return;
    if (!job.redo)
        for (u32 i = thread; i <= tiles_of(job.queries) * tiles_of(job.rows); i += gridDim.x * blockDim.x) job.doubts[i] = 0;

    const bool is_row = job.rows.room && team >= job.queries.room;
    const Side side = is_row ? job.rows : job.queries;
    const u32 vector = is_row ? team - job.queries.room : team;
    Source source(job, side, vector);
    u8 *start = job.layout == Layout::Plain ? side.packed + 4 * u64(vector) * job.padded : packed_start(job, side, vector);
#pragma unroll 1
    for (u32 first = 0; first < job.padded; first += source.reader.segment()) {
        float values[HELD];
        source.read(job, values, first);
        // Other values are multiples of 2^-63, so their differences have normal squares.
        if (job.term == Term::Square)
            for (float value : values) source.summary.flags |= value != 0 && fabsf(value) < 0x1p-40f ? TINY : 0;
        for (u32 i = 0; i < HELD; i += 4) {
            const u32 place = source.reader.place(first, i);
            if (vector < side.room && place < job.padded) store_run(job, start, place, values + i);
        }
    }
    source.summary.flags = source.reader.flags_of_team(source.summary.flags);
    if (vector < side.room && source.reader.lane() == 0)
        side.summaries[vector] = source.summary, side.scales[vector] = source.frame.scale;
}
