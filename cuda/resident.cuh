// The kernel that stays on the device and takes tasks from a ring in host memory, one at a time and in order, for a
// module that has first defined `TAKES`.
//
// Only block 0 reads the host's memory, since every block polling would fill the bus. It reads a whole request in each
// poll, and passes the words on through device memory as they come. It answers once every block has posted its part,
// so a task costs one read and one write over the bus, and two hops between blocks.
//
// Block 0 decides when to leave, between tasks, and tells the host how many it has answered. A task only reads, so one
// that it gives up on is simply run by the next launch. Every wait has a limit by the clock.
#pragma once
#include "resident_scan.cuh"
#include "small_search.cuh"

constexpr u32 HEAD_PAIRS = 16, REQUEST_PAIRS = HEAD_PAIRS + SMALL_MAX_DIM / 2;
// Polls for a request between looks at the clock.
constexpr u32 POLLS = 8;
// How much longer than block 0 the others stay if they hear nothing from it.
constexpr u64 GRACE_NANOS = 2'000'000'000;

// These are as src/backend/resident_ops.rs describes them.
enum class Kind : u32 { Search, Scan };

struct SearchTask { SmallQuery query; u64 epoch; };

struct Request {
    u32 words;
    Kind kind;
    Word *answer;
    union { SearchTask search; ScanTask scan; };
    alignas(16) float query[SMALL_MAX_DIM];
};

struct Board {
    Word dismissed;
    WordPair relay[REQUEST_PAIRS], lists[1];
};

struct Serve {
    const WordPair *ring;
    Word *left;
    Board *board;
    u64 ring_size, first, epoch, task_limit, idle_nanos, run_nanos;
};

struct ServeLaunch { Serve op; const Word *stop; };

static_assert(sizeof(Request) == REQUEST_PAIRS * sizeof(u64) && sizeof(ServeLaunch) == 80);

inline u64 nanos() {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Says whether the other blocks kept up.
inline bool run_search(const Request &request, RankingSpace &space, WordPair *lists, u32 tag) {
    const SmallSearch search{request.search.query, space, lists, tag, gridDim.x};
    search.post_share<TAKES>(blockIdx.x, request.query);
    if (blockIdx.x != 0) return true;
    if (!search.merge()) return false;
#pragma unroll 1
    for (u32 i = threadIdx.x; i < 2 * search.query.index.k; i += blockDim.x) {
        const Key key = space.best[i / 2];
        post(reinterpret_cast<WordPair *>(request.answer) + i, i % 2 ? search.id_of(key) : key, tag);
    }
    return true;
}

extern "C" __global__ void __launch_bounds__(SMALL_MAX_THREADS, 1) serve(ServeLaunch launch) {
    __shared__ RankingSpace space;
    __shared__ __align__(16) u64 received[REQUEST_PAIRS];
    const Request &request = *reinterpret_cast<const Request *>(received);
    const Serve &op = launch.op;
    Board &board = *op.board;
    const bool leads = blockIdx.x == 0;
    const u64 started = nanos();
    u64 idle_since = 0;
    // A poll waits for as many pairs as the last request had. The host pads a shorter one to that.
    u32 served = 0, entry = op.first % op.ring_size, width = HEAD_PAIRS;
    for (bool leaving = false, idle = false; !leaving && served < op.task_limit;) {
        const u32 tag = u32(op.first + served) | 1u << 31;
        Word told = 0;
        if (threadIdx.x == blockDim.x - 1) {
            told = load_word(leads ? launch.stop : &board.dismissed);
            const u64 now = nanos();
            if (!idle) idle_since = now;
            leaving = now - started >= op.run_nanos + (leads ? 0 : GRACE_NANOS) || (leads && idle && now - idle_since >= op.idle_nanos);
        }
        const WordPair *from = leads ? op.ring + u64(entry) * REQUEST_PAIRS : board.relay;
        const bool whole = fetch<2>(from, width, tag, POLLS, [&](u32 number, u64 value) {
            if (leads) post(board.relay + number, value, tag);
            received[number] = value;
        });
        idle = !__syncthreads_and(whole);
        if (!idle) {
            const u32 polled = width;
            width = request.words / 2;
            // A task that is waiting is run before leaving, so each launch gets somewhere however often it is stopped.
            if (width > polled) {
                leaving = false;
                __syncthreads();
                continue;
            }
            // Rows are read through a cache that assumes that nothing writes them while the kernel runs.
            const bool searches = request.kind == Kind::Search;
            if ((searches ? request.search.epoch : request.scan.epoch) > op.epoch) break;
            if (searches && TAKES == Takes::Tuned && !request.search.query.index.is_tuned()) break;
            if (!(searches ? run_search(request, space, board.lists, tag)
                           : scan_values(request.scan, board.lists, tag, request.answer, space.lists[0])))
                break;
            ++served, entry = entry + 1 == op.ring_size ? 0 : entry + 1;
        }
        leaving = __syncthreads_or(leaving || told);
    }
    if (leads && threadIdx.x == 0) post(&board.dismissed, 0, 1), post(op.left, served, 1);
}
