// A query's candidates and best list while a block rescores them. All of the block's threads make every call.
#pragma once
#include "best.cuh"
#include "bound.cuh"
#include "lanes.cuh"

// The query is the block's number. Each thread holds the same copy.
struct Standing {
    const Rescore &op;
    QueryState &stored;
    Mode mode;
    Key *candidates;
    u32 count;
    BestList best;
    float floor;

    explicit Standing(const Rescore &op)
        : op(op), stored(op.batch.states[blockIdx.x]), mode(stored.mode),
          candidates(op.batch.candidates + blockIdx.x * op.batch.candidate_room), count(stored.candidates),
          best{op.batch.roster, op.batch.best + blockIdx.x * op.batch.best_room, op.batch.k, stored.best, stored.threshold},
          floor(op.batch.terms[blockIdx.x].floor) {
        __syncthreads();
    }

    Key floor_key() const { return pack_key(floor, NO_ROW); }

    // Whether it is still screening. One that has too many candidates is left to the scan.
    bool goes_on() {
        if (mode == Mode::Screening && count > op.batch.most_candidates) give_up();
        return mode == Mode::Screening;
    }

    void give_up() {
        mode = Mode::Overflowed;
        if (threadIdx.x != 0) return;
        stored.mode = mode, stored.best = 0, stored.threshold = best.threshold;
        op.batch.terms[blockIdx.x].floor = infinity();
        op.batch.overflowed[1 + atomicAdd(op.batch.overflowed, 1)] = blockIdx.x;
    }

    // The cut that about k candidates reach, whose exact scores will rule out most of the rest, or EMPTY for them all.
    // They are at most k + BEST_SPARE.
    Key likeliest() {
        const Roster &roster = op.batch.roster;
        if (roster.hidden) {
            // A hidden row must not take the place of one of them.
            for_keys(candidates, count, [&](Key key, u32 place) {
                if (key != EMPTY && roster.hides(op.segment.first_row + key_row(key))) candidates[place] = EMPTY;
            });
            __syncthreads();
        }
        const u32 slack = min(best.k / 4, BEST_SPARE / 2) + blockDim.x / ROW_THREADS;
        return count > u64(best.k) + slack ? find_cut(candidates, count, best.k, slack) : EMPTY;
    }

    void tighten() {
        best.trim();
        floor = floor_of(op.batch.format.metric, stored.frame, best.threshold);
    }

    void drop_under_floor() {
        if (count > 0) count = keep_from(candidates, count, floor_key());
    }

    void store() {
        drop_under_floor();
        if (threadIdx.x != 0) return;
        stored.candidates = count, stored.best = best.count, stored.threshold = best.threshold;
        op.batch.terms[blockIdx.x].floor = floor;
    }
};

// A round of rescoring can be three kernels, so that many blocks share a query's scoring: `choose`, `score_chosen` and
// `admit_chosen`. These are the keys that they pass on: the likeliest, which wait after the best list, or, to settle,
// every candidate that an earlier round has left.
struct Chosen {
    Key *keys;
    u32 count;

    Chosen(const Rescore &op, u32 query) {
        const Batch &batch = op.batch;
        const QueryState &state = batch.states[query];
        keys = op.settle ? batch.candidates + query * batch.candidate_room : batch.best + query * batch.best_room + state.best;
        count = op.settle ? state.candidates : state.chosen;
    }
};
