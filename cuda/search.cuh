// The search's operations, as src/backend/search_ops.rs describes them, with its keys and the layout of its codes.
#pragma once
#include "metric.cuh"
#include "stored.cuh"

enum class Mode : u32 { Screening, Overflowed, Invalid };

constexpr u32 TILE_ROWS = 128;
constexpr u32 BEST_SPARE = 2048;

using Key = u64;
constexpr Key EMPTY = 0;
constexpr u32 NO_ROW = ~0u;

inline Key pack_key(float merit, u32 row) {
    const u32 bits = __float_as_uint(merit);
    return u64(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | ~row;
}

inline float key_merit(Key key) {
    const u32 ordered = key >> 32;
    return __uint_as_float(ordered >> 31 ? ordered & 0x7fffffffu : ~ordered);
}

inline u32 key_row(Key key) { return ~u32(key); }

inline bool same_merit(Key a, Key b) { return u32(a >> 32) == u32(b >> 32); }

struct alignas(16) RowTerms { float scale, bias, norm, error; };
struct alignas(16) QueryTerms { float bias_factor, norm_factor, error_factor, floor; };
struct QueryFrame { double scale, offset; };

struct QueryState {
    Key threshold;
    Prepared prepared;
    QueryFrame frame;
    u32 candidates, best;
    Mode mode;
    u32 chosen;
};

struct Segment {
    const void *rows;
    const float *centre;
    i8 *codes;
    RowTerms *terms;
    u32 first_row, count;
};

struct Format {
    Metric metric;
    u32 dim, code_dim;
    Stored stored;
    double power;
};

// Rows go by their numbers in the index.
struct Roster {
    const i64 *ids;
    const u32 *hidden, *hidden_on_host;
    bool shuffled;

    bool hides(u32 row) const { return hidden && __ldg(hidden + row / 32) >> row % 32 & 1; }
    i64 id(u32 row) const { return ids ? __ldg(ids + row) : row; }

    // Whether an exact key is at least as good as another, or as a threshold.
    bool reaches(Key key, Key other) const {
        if (shuffled && same_merit(key, other) && key_row(other) != NO_ROW)
            return __ldg(ids + key_row(key)) <= __ldg(ids + key_row(other));
        return key >= other;
    }
};

struct Batch {
    const float *queries;
    QueryState *states;
    i8 *codes;
    QueryTerms *terms;
    Key *candidates, *best;
    u32 *overflowed;  // How many, then which.
    u64 candidate_room, best_room;
    u32 most_candidates, most_rescored, count, k;
    Format format;
    Roster roster;
};

struct Quantise { Segment segment; Format format; u32 start; };
struct Prepare { Batch batch; const float *centre; QueryFrame frame; bool fresh; float least; };
struct Screen { Batch batch; Segment segment; u32 start, end, step; bool dense; };
struct Sift { Screen screen; const float *scores; };
struct Rescore { Batch batch; Segment segment; bool settle; };
struct Scan { Batch batch; Segment segment; bool all; };
struct Select { Batch batch; float *scores; i64 *ids; u64 slots; const i64 *excluded; };

static_assert(sizeof(QueryState) == 64 && sizeof(Quantise) == 72 && sizeof(Prepare) == 176 && sizeof(Screen) == 200);
static_assert(sizeof(Rescore) == 192 && sizeof(Scan) == 192 && sizeof(Select) == 176);

inline float infinity() { return __int_as_float(0x7f800000); }

// Has `team` adjacent threads bring some bytes to the second-level cache.
inline void prefetch(const void *bytes, u32 count, u32 team) {
#pragma unroll 1
    for (u32 offset = threadIdx.x % team * 128; offset < count; offset += team * 128)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const u8 *>(bytes) + offset));
}

inline const float *query_at(const Batch &batch, u32 query) { return batch.queries + u64(query) * batch.format.dim; }

// Codes are stored as the tensor cores read them, for rows and queries alike. A tile of 128 vectors is a series of runs,
// each with 16 codes of every vector. So a group of 8 vectors in a run is one conflict-free matrix.
constexpr u32 RUN_CODES = 16, RUN_BYTES = TILE_ROWS * RUN_CODES, GROUP_BYTES = 8 * RUN_CODES;

inline u64 code_offset(u32 vector, u32 element, u32 code_dim) {
    return u64(vector / TILE_ROWS) * TILE_ROWS * code_dim + element / RUN_CODES * RUN_BYTES +
           vector % TILE_ROWS * RUN_CODES + element % RUN_CODES;
}

// The screens multiply a chunk of four runs at once, but the rows' last chunk may have fewer. Queries are padded with
// zeros to whole chunks, so whatever shared memory holds in place of the missing runs adds nothing.
constexpr u32 CHUNK_RUNS = 4, CHUNK_CODES = CHUNK_RUNS * RUN_CODES, CHUNK_BYTES = CHUNK_RUNS * RUN_BYTES;

inline u32 query_code_dim(const Format &format) { return (format.code_dim + CHUNK_CODES - 1) / CHUNK_CODES * CHUNK_CODES; }
inline u32 row_runs(const Format &format, u32 chunk) { return min(format.code_dim / RUN_CODES - chunk * CHUNK_RUNS, CHUNK_RUNS); }
