// What the kernels of all pairs share: the job that src/backend/cuda/pairs/plan.rs plans, and the packed layouts.
#pragma once
#include "metric.cuh"
#include "stored.cuh"

enum class Layout : u32 { Plain, Floats, Halves, Split };
enum class Term : u32 {
    Product, Square, Gap, Peak, Chords, Shares, Gaps, Power, Divergence, Unequal, Presence, UnequalBits, PresenceBits
};

// A value is outside the metric's domain.
constexpr u32 INVALID = 1;
// Some value may be so small that the square of a difference from it vanishes.
constexpr u32 TINY = 2;

// A vector that is to be multiplied is packed as a multiple of 2^exponent.
struct alignas(16) Summary {
    float square;  // The square norm of that multiple.
    float factor;  // For angular, 0 for a zero vector and otherwise 1. For the rest, 1 / norm, or 0.
    i32 exponent;
    u32 flags;
};

struct Side {
    const u8 *values;
    u8 *packed;
    Summary *summaries;
    double *scales;
    u32 count, room;
    Stored stored;
    u32 row_bytes;
};

struct Job {
    Side queries, rows;
    float *scores;
    u64 query_step, row_step;
    float *centre;
    u32 *doubts;  // Whether any tile is crowded, then each tile's count.
    Metric metric;
    Term term;
    Layout layout;
    u32 dim, words, padded, slab, lanes;
    float power, least_share;
    bool redo;
};
static_assert(sizeof(Job) == 184);

// Vectors are packed as the tensor cores read them. A tile of vectors is a run of chunks, each with 8 pieces of 16
// bytes from every vector. A chunk is a run of groups of 8 vectors, and a group has each piece of all 8 together.
constexpr u32 TILE = 128;
constexpr u32 PIECE_BYTES = 16, PIECES = 8, MATRIX_BYTES = 8 * PIECE_BYTES, GROUP_BYTES = PIECES * MATRIX_BYTES;
constexpr u32 CHUNK_BYTES = TILE / 8 * GROUP_BYTES;

inline u32 chunks_of(const Job &job, u32 words) { return words / (job.layout == Layout::Halves ? 64 : 32); }
inline u32 tiles_of(const Side &side) { return (side.count + TILE - 1) / TILE; }

// The vector's first piece.
inline u8 *packed_start(const Job &job, const Side &side, u32 vector) {
    return side.packed + u64(vector / TILE) * chunks_of(job, job.padded) * CHUNK_BYTES + vector % TILE / 8 * GROUP_BYTES +
           vector % 8 * PIECE_BYTES;
}

// Stands for a score that its kernel could not vouch for, until a later one replaces it. No arithmetic gives this NaN.
constexpr u32 DOUBT = 0x7fc0d0b7u;
// Past this many doubts it is quicker to redo a whole tile than each of them.
constexpr u32 CROWDED = TILE * TILE / 20;

inline float doubt() { return __uint_as_float(DOUBT); }
inline bool is_doubt(float score) { return __float_as_uint(score) == DOUBT; }

inline u32 *doubts_of(const Job &job, u32 query, u32 row) {
    return job.doubts + 1 + query / TILE * tiles_of(job.rows) + row / TILE;
}

// Whether the job multiplies vectors, as opposed to taking their differences.
inline bool multiplies(const Job &job) { return job.term == Term::Product; }

inline bool is_finite(float value) { return fabsf(value) < __int_as_float(0x7f800000); }
