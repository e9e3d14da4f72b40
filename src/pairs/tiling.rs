//! The size of the tiles that a matrix of scores is cut into. It depends on shapes and limits alone.

/// What a tile may take.
pub struct Limits {
    pub queries: usize,
    pub rows: usize,
    /// Bytes of scratch in all, and in one block.
    pub scratch: usize,
    pub block: usize,
    /// Queries × rows.
    pub pairs: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub queries: usize,
    pub rows: usize,
}

/// Kernels take vectors in blocks that divide this.
const GRAIN: usize = 256;

/// A large tile within the limits, or one pair if none is. `blocks` gives the sizes of a tile's blocks of scratch.
pub fn choose<const N: usize>(whole: Shape, limits: &Limits, blocks: impl Fn(Shape) -> [usize; N]) -> Shape {
    let excess = |tile: Shape| {
        let sizes = blocks(tile);
        let needs = [sizes.iter().sum(), sizes.into_iter().fold(0, usize::max), tile.queries * tile.rows];
        let shares = needs.into_iter().zip([limits.scratch, limits.block, limits.pairs]);
        shares.map(|(need, limit)| need as f64 / limit.max(1) as f64).fold(0.0, f64::max)
    };
    let mut tile = Shape { queries: whole.queries.min(limits.queries), rows: whole.rows.min(limits.rows) };
    while excess(tile) > 1.0 && tile.queries * tile.rows > 1 {
        let halves = [Shape { queries: halve(tile.queries), ..tile }, Shape { rows: halve(tile.rows), ..tile }];
        let [longer, shorter] = if tile.queries > tile.rows { halves } else { [halves[1], halves[0]] };
        // A square tile moves the fewest vectors, but one side alone may be what takes the room.
        let helps = |half| excess(half) < 0.875 * excess(tile);
        tile = if !helps(longer) && helps(shorter) { shorter } else { longer };
    }
    tile
}

fn halve(count: usize) -> usize {
    if count > 4 * GRAIN { count.div_ceil(2).next_multiple_of(GRAIN) } else { count.div_ceil(2) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOMY: Limits =
        Limits { queries: 1 << 16, rows: 1 << 24, scratch: 1 << 20, block: 1 << 20, pairs: usize::MAX };
    const WHOLE: Shape = Shape { queries: 4096, rows: 1 << 20 };

    #[test]
    fn only_the_side_that_takes_room_is_cut() {
        assert_eq!(choose(WHOLE, &ROOMY, |_| [0]), WHOLE);
        assert_eq!(choose(WHOLE, &ROOMY, |tile| [tile.queries << 10]), Shape { queries: 1024, ..WHOLE });
        assert_eq!(choose(WHOLE, &ROOMY, |tile| [tile.rows << 10]), Shape { rows: 1024, ..WHOLE });
    }

    #[test]
    fn scores_come_in_squares() {
        assert_eq!(choose(WHOLE, &ROOMY, |tile| [4 * tile.queries * tile.rows]), Shape { queries: 512, rows: 512 });
    }

    #[test]
    fn one_pair_is_tried_whatever_it_takes() {
        assert_eq!(choose(WHOLE, &ROOMY, |_| [1 << 21]), Shape { queries: 1, rows: 1 });
    }
}
