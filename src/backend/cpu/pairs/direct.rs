//! Chooses the terms and the kernel that score a tile with no matrix product.

use super::across::Across;
use super::along::Along;
use super::terms::{self, Term};
use super::tile::Tile;
use crate::core::metric::Metric;

/// `columns` is space for [`Across`], or empty where that does not suit.
pub fn score(tile: &mut Tile, columns: &mut [f32]) {
    fn along(term: impl Term, tile: &mut Tile) {
        tile.kernels.with_floats(Along { term, tile });
    }
    fn by(term: impl Term, tile: &mut Tile, columns: &mut [f32]) {
        if columns.is_empty() { along(term, tile) } else { tile.kernels.with_floats(Across { term, tile, columns }) }
    }
    match tile.op.metric {
        Metric::Dot => along(terms::Dot, tile),
        Metric::Cosine | Metric::Pearson => along(terms::Cosine, tile),
        metric @ (Metric::L2 | Metric::SqL2 | Metric::Hellinger) => by(terms::Squares(metric), tile, columns),
        Metric::Angular => by(terms::Angular, tile, columns),
        Metric::L1 => by(terms::L1, tile, columns),
        Metric::Chebyshev => by(terms::Chebyshev, tile, columns),
        Metric::Minkowski => by(terms::Minkowski(tile.op.power), tile, columns),
        Metric::Canberra => by(terms::Canberra, tile, columns),
        Metric::BrayCurtis => by(terms::BrayCurtis, tile, columns),
        Metric::JensenShannon => by(terms::JensenShannon, tile, columns),
        Metric::Hamming => by(terms::Hamming(tile.op.dim.into()), tile, columns),
        Metric::Jaccard => by(terms::Jaccard, tile, columns),
    }
}
