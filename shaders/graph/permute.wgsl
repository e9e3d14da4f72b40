// Reorders each window of words in place, a workgroup a window, through workgroup memory. Memory limits it.

struct Params {
    first_group: u32,
    values_at: u32,
    count: u32,
}
var<immediate> p: Params;
var<storage, read_write> values: array<u32>;
// Two to a word.
var<storage, read> places: array<u32>;

var<workgroup> window: array<u32, WINDOW>;

@compute @workgroup_size(THREADS)
fn permute(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = (p.first_group + id.x) * WINDOW;
    let count = min(WINDOW, p.count - first);
    for (var item = first + thread; item < first + count; item += THREADS) {
        window[extractBits(places[item / 2u], 16u * (item % 2u), 16u)] = values[p.values_at + item];
    }
    storageBarrier();
    workgroupBarrier();
    for (var item = thread; item < count; item += THREADS) {
        values[p.values_at + first + item] = window[item];
    }
}
