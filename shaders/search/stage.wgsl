// A stage of a screen: the tiles `i * step` modulo the count of tiles, for `i` from `start` to `end`.

// A thread takes the rows of a tile four at a time.
const TILE_QUADS = 32u;
const STREAM_THREADS = 2u * TILE_QUADS;

// There are at most 2^24 tiles, so the product is taken a byte at a time.
fn tile_at(i: u32) -> u32 {
    let tiles = (p.rows + 127u) / 128u;
    var tile = 0u;
    for (var shift = 24u; shift > 0u; shift -= 8u) {
        tile = ((tile << 8u) % tiles + ((i >> (shift - 8u)) & 0xffu) * p.step % tiles) % tiles;
    }
    return tile;
}

// The first of a thread's four rows, when `shares` neighbouring workgroups take the same two tiles. It may not exist.
fn streamed_row(group: u32, thread: u32) -> u32 {
    let i = p.start + group / p.shares * 2u + thread / TILE_QUADS;
    return select(p.rows, 4u * (tile_at(i) * TILE_QUADS + thread % TILE_QUADS), i < p.end);
}
