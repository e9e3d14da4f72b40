// How a scan is shared out. Each query to scan has several slices of the rows, each with a best list of its own in
// the candidates' memory, which is free by now. A block takes one slice for a group of queries.
#pragma once
#include "best.cuh"

// `group` is the most queries that the module can scan together. Up to `most_alone` are quicker one at a time.
// `blocks` is the size of the scan's grid.
struct SlicedScan { Scan scan; u32 group, most_alone, blocks; };

// A block that has a group takes this many rows at a time, one for each thread.
constexpr u32 PASS_ROWS = 128;

struct Slices {
    const Scan &op;
    u32 queries, group, groups, per_query;
    // A slice's list has room for `room` keys, and ends with `kept`. A group's lists are trimmed once they are over `full`.
    u64 room, full;
    u32 kept;

    explicit Slices(const SlicedScan &sliced) : op(sliced.scan), queries(op.all ? op.batch.count : op.batch.overflowed[0]) {
        group = queries > sliced.most_alone ? sliced.group : 1, groups = per_query = 0;
        if (queries == 0) return;
        const u64 share = op.batch.count * op.batch.candidate_room / queries;
        const u32 rows = op.segment.count, k = op.batch.k;
        full = u64(k) + max(k / 2, PASS_ROWS), room = group > 1 ? full + PASS_ROWS : op.batch.best_room;
        // If there is room for a key for every row, slices may be shorter than k.
        const u64 most_short = share >= rows ? min(u64(rows / (group > 1 ? PASS_ROWS : 32)), share - rows + 1) : 0;
        const u32 most = max(max(most_short, min(share / room, u64(rows / max(256u, k)))), 1ull);
        // Smaller groups read the rows more often, but that is better than leaving many blocks idle.
        while (group > 16 && u64(most) * queries < sliced.blocks * 3 / 4 * group) group /= 2;
        groups = (queries + group - 1) / group, per_query = max(1u, min(most, sliced.blocks / groups));
        const u32 longest = (rows - 1) / per_query + 1;
        room = min(room, u64(longest)), kept = min(k, longest);
    }

    u32 query(u32 place) const { return op.all ? place : op.batch.overflowed[1 + place]; }
    Key *keys(u32 place, u32 slice) const { return op.batch.candidates + (place * per_query + slice) * room; }
    u32 first_row(u32 slice) const { return u64(op.segment.count) * slice / per_query; }

    // Calls `scan(place, slice)` for each of the block's items, with the place of a group's first query.
    template <class ScanItem>
    void each(ScanItem scan) const {
        for (u32 item = blockIdx.x; item < groups * per_query; item += gridDim.x) scan(item % groups * group, item / groups);
    }

    // Readies a slice's list for the merge.
    void close(BestList &best) const {
        if (best.count > best.k) best.trim();
        for (u64 i = best.count + threadIdx.x; i < kept; i += blockDim.x) best.keys[i] = EMPTY;
    }
};
