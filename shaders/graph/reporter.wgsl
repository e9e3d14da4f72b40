// Turns a chunk's squares into energies and their sum, a thread an edge.

var<storage, read_write> energies: array<u32>;
var<storage, read_write> partials: array<vec2u>;

// It can be loaded early, so that the wait is hidden.
struct Reporter {
    live: bool,
    weight: u32,
    index: u32,
}

fn reporter_of(slot: u32, live: bool) -> Reporter {
    var index = p.group.first + slot;
    if p.group.indices_at != NONE {
        index = records[p.group.indices_at + slot];
    }
    return Reporter(live, weight_of(slot), index);
}

fn energy_of(weight: u32, square: u32) -> u32 {
    let product = bitcast<u32>(bitcast<f32>(weight) * bitcast<f32>(square));
    let of_infinity = select(INFINITY, 0u, weight == 0u);
    let energy = select(select(product, of_infinity, square == INFINITY), NAN, is_nan(square));
    return select(energy, REMOVED, weight >= SIGN);
}

// Every thread calls it.
fn report(reporter: Reporter, square: u32, chunk: u32, thread: u32) {
    let energy = select(0u, energy_of(reporter.weight, square), reporter.live);
    if reporter.live && p.energies_at != NONE {
        energies[p.energies_at + reporter.index] = energy;
    }
    if p.partials_at != NONE {
        let sum = sum_over_group(thread, widen(energy));
        if thread == 0u {
            partials[p.partials_at + chunk] = pack(sum);
        }
    }
}
