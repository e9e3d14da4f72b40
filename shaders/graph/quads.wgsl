// How a team of neighbouring threads, its lanes, shares a vector.
//
// The vector is cut into windows, in each of which a lane has four values: its quad. With QUADS those are neighbours,
// and move as one. Otherwise they are a team's width apart, so that neighbouring lanes still read neighbouring words,
// and those past the vector's end are zeros.

fn lanes() -> u32 {
    return 1u << p.lane_bits;
}

fn window_size() -> u32 {
    return 4u << p.lane_bits;
}

// Where a lane's quad starts in a window.
fn quad_start(lane: u32) -> u32 {
    return lane * select(1u, 4u, QUADS != 0u);
}

// The distance between a quad's values.
fn spread() -> u32 {
    return select(lanes(), 1u, QUADS != 0u);
}

// The value, rounded where it stands. A compiler cannot see through this, so it cannot fuse or reorder the arithmetic
// on either side, and different kernels give the same bits.
fn pinned(value: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) ^ p.zero);
}

fn pinned_quad(value: vec4f) -> vec4f {
    return bitcast<vec4f>(bitcast<vec4u>(value) ^ vec4u(p.zero));
}
