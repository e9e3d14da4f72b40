// Energies, norms and partial sums from squares that are known. A workgroup takes a chunk. Memory limits it.

struct Params {
    first_group: u32,
    squares_at: u32,
    chunks_at: u32,
    norms_at: u32,
    energies_at: u32,
    partials_at: u32,
    @align(16) group: Group,
}
var<immediate> p: Params;
var<storage, read> squares: array<u32>;
var<storage, read> chunks: array<u32>;
var<storage, read_write> norms: array<u32>;

@compute @workgroup_size(THREADS)
fn report_squares(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    var chunk = p.first_group + id.x;
    if p.chunks_at != NONE {
        chunk = chunks[p.chunks_at + chunk];
    }
    let first = chunk * p.group.chunk;
    let count = min(p.group.chunk, p.group.count - first);
    let slot = first + min(thread, count - 1u);
    let reporter = reporter_of(slot, thread < count);
    let square = squares[p.squares_at + slot];
    if reporter.live && p.norms_at != NONE {
        norms[p.norms_at + reporter.index] = select(square, REMOVED, reporter.weight >= SIGN);
    }
    report(reporter, square, chunk, thread);
}
