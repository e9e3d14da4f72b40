// Copies the survivors from `start` to `end` for the host: each one's row of `step` bytes, padded to whole words, and
// then its number. Threads take a word at a time, and memory limits them.

var<storage, read> rows: array<u32>;
var<storage, read_write> tray: array<u32>;

const THREADS = 64u;

@compute @workgroup_size(THREADS)
fn gather(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let group = p.first_group + id.x;
    let list = group % p.lists;
    if lists[list].mode != OPEN {
        return;
    }
    let start = lists[list].start;
    let first = max(start, p.start);
    let count = max(min(start + atomicLoad(&lists[list].count), p.end), first) - first;
    let width = (p.step + 3u) / 4u + 1u;
    for (var item = group / p.lists * THREADS + thread; item < count * width; item += p.shares * THREADS) {
        var word = entries[list * p.room + first - start + item / width].row;
        if item % width < width - 1u {
            let at = p.rows_at + word * p.step + 4u * (item % width);
            let row_end = p.rows_at + (word + 1u) * p.step;
            word = rows[at / 4u] >> (8u * (at % 4u));
            if at % 4u > 0u && at / 4u * 4u + 4u < row_end {
                word |= rows[at / 4u + 1u] << (32u - 8u * (at % 4u));
            }
        }
        tray[(first - p.start) * width + item] = word;
    }
}
