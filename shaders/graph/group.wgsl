// A group of edges, which is the last of a kernel's parameters. A pair has the sources' value, then the targets'.

struct Group {
    ends_at: u32,
    weights_at: u32,
    indices_at: u32,
    descriptors_at: u32,
    count: u32,
    first: u32,
    rows: u32,
    chunk: u32,
    // The number of edges whose private maps are interleaved.
    bundle: u32,
    states_at: u32,
    places_at: vec2u,
    words: vec2u,
    kinds: vec2u,
    biases: vec2u,
    cols: vec2u,
}

// The ends, indices, descriptors and places.
var<storage, read> records: array<u32>;
var<storage, read> weights: array<u32>;

// Its bits, which are negative as an i32 if the edge is removed.
fn weight_of(slot: u32) -> u32 {
    if p.group.weights_at == NONE {
        return bitcast<u32>(1.0f);
    }
    return weights[p.group.weights_at + slot];
}
