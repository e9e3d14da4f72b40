//! Matrices of several tiles that a kernel treats differently from one another.

use super::answers::vectors;
use super::call::Call;
use crate::support::metric::Metric::*;
use crate::support::target::Target;
use crate::support::typed::Type;

cases!("pairs": a_tight_cluster_in_one_corner, more_queries_than_one_band);

/// The last tile is full of pairs whose expanded form cancels, the first has one, and the others have none.
fn a_tight_cluster_in_one_corner(target: &Target) {
    let (accelerator, mut random, dim, count) = (target.open(), target.random(), 70, 128 + 30);
    let calls = [L2, Angular, Hellinger].map(Call::of);
    for call in calls.into_iter().chain([Call::of(SqL2).half(), Call::of(L2).typed(Type::F16)]) {
        let centre = random.gaussians(dim);
        let mut sides = [(); 2].map(|()| random.gaussians(count * dim));
        for side in &mut sides {
            side[128 * dim..]
                .iter_mut()
                .zip(centre.iter().cycle())
                .for_each(|(value, at)| *value = at + *value / 500.0);
        }
        let [queries, mut rows] = sides.map(|side| call.types[0].fitted(&call.metric.fitted(&side)));
        rows[..dim].copy_from_slice(&queries[dim..2 * dim]);
        call.check(&accelerator, dim, [&queries, &rows], ());
    }
}

fn more_queries_than_one_band(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for (call, rows) in [(Call::of(Dot), 129), (Call::of(Canberra), 65)] {
        let [queries, rows] = vectors(&mut random, call, 2, [2_048 + 130, rows]);
        call.check(&accelerator, 2, [&queries, &rows], ());
    }
}
