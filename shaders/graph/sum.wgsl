// Sums wide values, a workgroup a piece. Thread t adds values t, t + 256 and so on, and a tree adds the threads. There
// are few values, so latency is the limit.

struct Params {
    first_group: u32,
    values_at: u32,
    len: u32,
    piece: u32,
    pieces_at: u32,
    sums_at: u32,
    copy_at: u32,
}
var<immediate> p: Params;
var<storage, read> values: array<vec2u>;
var<storage, read> pieces: array<u32>;
var<storage, read_write> sums: array<vec2u>;
var<storage, read_write> copy: array<vec2u>;

const IN_FLIGHT = 4u;

@compute @workgroup_size(THREADS)
fn sum_pieces(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    var number = p.first_group + id.x;
    if p.pieces_at != NONE {
        number = pieces[p.pieces_at + number];
    }
    let end = min((number + 1u) * p.piece, p.len);
    var sum = Wide();
    for (var first = number * p.piece + thread; first < end; first += IN_FLIGHT * THREADS) {
        var stored = array<vec2u, IN_FLIGHT>();
        for (var i = 0u; i < IN_FLIGHT; i++) {
            if first + i * THREADS < end {
                stored[i] = values[p.values_at + first + i * THREADS];
            }
        }
        for (var i = 0u; i < IN_FLIGHT; i++) {
            sum = add(sum, unpack(stored[i]));
        }
    }
    let total = pack(sum_over_group(thread, sum));
    if thread == 0u && p.sums_at != NONE {
        sums[p.sums_at + number] = total;
    }
    if thread == 0u && p.copy_at != NONE {
        copy[p.copy_at] = total;
    }
}
