// Tallies each run's edges, or its tallies, a thread a run. The scattered reads are the limit.

struct Params {
    first_group: u32,
    runs_at: u32,
    entries_at: u32,
    out_at: u32,
    count: u32,
    direct: u32,
    merge: u32,
    energies_at: u32,
    tallies_at: u32,
}
var<immediate> p: Params;
var<storage, read> energies: array<u32>;
var<storage, read> tallies: array<u32>;

struct Tally {
    sum: Wide,
    count: u32,
    // Its standing, and its index.
    worst: vec2u,
}

fn of_edge(edge: u32) -> Tally {
    let energy = energies[p.energies_at + edge];
    return Tally(widen(energy), u32(energy != REMOVED), vec2u(standing(energy), edge));
}

fn of_stored(words: vec4u) -> Tally {
    if words.z == 0u {
        return Tally();
    }
    return Tally(unpack(words.xy), words.z, of_edge(words.w).worst);
}

fn of_entry(entry: u32) -> Tally {
    if p.tallies_at == NONE {
        return of_edge(entry);
    }
    let at = p.tallies_at + 4u * entry;
    return of_stored(vec4u(tallies[at], tallies[at + 1u], tallies[at + 2u], tallies[at + 3u]));
}

fn joined(a: Tally, b: Tally) -> Tally {
    let worse = b.count != 0u && (a.count == 0u || precedes(b.worst, a.worst));
    return Tally(add(a.sum, b.sum), a.count + b.count, select(a.worst, b.worst, worse));
}

@compute @workgroup_size(THREADS)
fn fold(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = (p.first_group + id.x) * THREADS + thread;
    if number >= p.count {
        return;
    }
    let run = run_at(number);
    let at = 4u * run.to;
    var tally = Tally();
    if merges(run) {
        tally = of_stored(vec4u(held_at(at), held_at(at + 1u), held_at(at + 2u), held_at(at + 3u)));
    }
    for (var entry = run.first; entry < run.first + run.count; entry++) {
        tally = joined(tally, of_entry(lists[p.entries_at + entry]));
    }
    let words = vec4u(pack(tally.sum), tally.count, tally.worst.y);
    for (var i = 0u; i < 4u; i++) {
        deliver(run, at + i, words[i]);
    }
}
