//! A graph as plain vectors, and the making of random ones.

use simsheaf::ffi::*;

use super::random::Random;

/// Every kind of map. `None` is a side with no map.
pub const KINDS: [Option<u32>; 7] = [
    None,
    Some(SIMSHEAF_MAP_IDENTITY),
    Some(SIMSHEAF_MAP_DIAGONAL),
    Some(SIMSHEAF_MAP_PROJECTION),
    Some(SIMSHEAF_MAP_DENSE),
    Some(SIMSHEAF_MAP_CSR),
    Some(SIMSHEAF_MAP_COO),
];

pub const DIAGONAL: Option<u32> = Some(SIMSHEAF_MAP_DIAGONAL);
pub const DENSE: Option<u32> = Some(SIMSHEAF_MAP_DENSE);

/// Every pair of kinds.
pub fn pairs() -> impl Iterator<Item = [Option<u32>; 2]> {
    KINDS.into_iter().flat_map(|source| KINDS.map(|target| [source, target]))
}

/// The fields of `simsheaf_maps`.
#[derive(Clone, Default)]
pub struct Maps {
    pub kind: u32,
    pub count: usize,
    pub rows: usize,
    pub cols: usize,
    pub values: Option<Vec<f32>>,
    pub columns: Option<Vec<i64>>,
    pub row_indices: Option<Vec<i64>>,
    pub offsets: Option<Vec<i64>>,
    pub biases: Option<Vec<f32>>,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub nodes: [i64; 2],
    pub maps: [i64; 2],
    pub weight: f32,
    pub scope: i64,
    /// An upload passes this over: it is for the reference.
    pub removed: bool,
}

#[derive(Clone, Default)]
pub struct Sheaf {
    pub states: Vec<f32>,
    pub dims: Vec<i64>,
    pub edges: Vec<Edge>,
    pub sets: Vec<Maps>,
}

/// Edges of one shape, with nodes and maps of their own.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    pub kinds: [Option<u32>; 2],
    pub biased: [bool; 2],
    /// The dimension that the edges compare in.
    pub dim: usize,
    /// The dimension of each side's nodes, where its kind lets that differ from `dim`.
    pub node_dims: [usize; 2],
    pub nodes: usize,
    pub edges: usize,
    /// The number of maps on each side. If it is that of the edges, each edge has its own.
    pub maps: usize,
    pub weighted: bool,
}

impl Edge {
    pub fn plain(source: i64, target: i64) -> Self {
        Self {
            nodes: [source, target],
            maps: [SIMSHEAF_NO_MAP.into(); 2],
            weight: 1.0,
            scope: SIMSHEAF_NO_SCOPE.into(),
            removed: false,
        }
    }
}

impl Maps {
    pub fn one(kind: u32, rows: usize, cols: usize) -> Self {
        Self { kind, count: 1, rows, cols, ..Self::default() }
    }

    /// Sparse maps get empty rows and repeated entries.
    pub fn random(random: &mut Random, kind: u32, count: usize, (rows, cols): (usize, usize), biased: bool) -> Self {
        let mut maps =
            Self { count, biases: biased.then(|| random.uniforms(count * rows)), ..Self::one(kind, rows, cols) };
        let indices = |random: &mut Random, len, end| Some((0..len).map(|_| random.below(end) as i64).collect());
        match kind {
            SIMSHEAF_MAP_IDENTITY => {}
            SIMSHEAF_MAP_DIAGONAL => maps.values = Some(random.uniforms(count * rows)),
            SIMSHEAF_MAP_PROJECTION => maps.columns = indices(random, count * rows, cols),
            SIMSHEAF_MAP_DENSE => maps.values = Some(random.uniforms(count * rows * cols)),
            _ => {
                let (runs, longest) = if kind == SIMSHEAF_MAP_CSR { (count * rows, 5) } else { (count, 5 * rows) };
                let mut offsets = vec![0, 1 + random.below(longest) as i64];
                (1..runs).for_each(|run| offsets.push(offsets[run] + random.below(longest) as i64));
                let entries = offsets[runs] as usize;
                maps.values = Some(random.uniforms(entries));
                maps.columns = indices(random, entries, cols);
                maps.row_indices = if kind == SIMSHEAF_MAP_COO { indices(random, entries, rows) } else { None };
                maps.offsets = Some(offsets);
            }
        }
        maps
    }
}

impl Family {
    /// Weighted edges between nodes of one dimension, with a few shared maps and no biases.
    pub fn new(kinds: [Option<u32>; 2], dim: usize, edges: usize) -> Self {
        Self { kinds, biased: [false; 2], dim, node_dims: [dim; 2], nodes: 40, edges, maps: 3, weighted: true }
    }

    /// With maps of its own for each edge.
    pub fn private(self) -> Self {
        Self { maps: self.edges, ..self }
    }

    /// Any options, for these kinds and this size.
    pub fn random(random: &mut Random, kinds: [Option<u32>; 2], dim: usize, edges: usize) -> Self {
        let node_dims = if random.coin() { [dim; 2] } else { [(); 2].map(|()| 1 + random.below(dim + 8)) };
        let (biased, weighted) = ([random.coin(), random.coin()], random.coin());
        Self { node_dims, biased, weighted, maps: 1 + random.below(3), ..Self::new(kinds, dim, edges) }
    }
}

impl Sheaf {
    pub fn uniform(dim: usize, states: Vec<f32>, edges: Vec<Edge>) -> Self {
        Self { dims: vec![dim as i64; states.len() / dim], states, edges, sets: Vec::new() }
    }

    /// Where each node's state starts, and then the last one's end.
    pub fn starts(&self) -> Vec<usize> {
        let mut starts = vec![0];
        self.dims.iter().enumerate().for_each(|(node, &dim)| starts.push(starts[node] + dim as usize));
        starts
    }

    /// Each map's set, and its place there.
    pub fn table(&self) -> Vec<(&Maps, usize)> {
        self.sets.iter().flat_map(|set| (0..set.count).map(move |map| (set, map))).collect()
    }

    /// Puts most edges in one of `scopes`.
    pub fn scoped(mut self, random: &mut Random, scopes: usize) -> Self {
        self.edges.iter_mut().for_each(|edge| edge.scope = random.below(scopes + 1) as i64 - 1);
        self
    }

    /// A few edges of each of `rare` shapes, and of each of `common` ones from `edges` to six times as many.
    pub fn mixture(random: &mut Random, rare: usize, common: usize, edges: usize) -> Self {
        let families = (0..rare + common).map(|number| {
            let kinds = [random.pick(&KINDS), random.pick(&KINDS)];
            let (dim, edges) = match number < rare {
                true => (1 + random.pick(&[3, 12, 70, 200]).min(random.below(200)), 1 + random.below(5)),
                false => (random.pick(&[1, 2, 3, 4, 5, 7, 16, 33]), edges + random.below(5 * edges)),
            };
            let family = Family { nodes: 1 + random.below(30), ..Family::random(random, kinds, dim, edges) };
            if random.coin() { family.private() } else { family }
        });
        let families: Vec<_> = families.collect();
        Self::random(random, &families)
    }

    /// The edges of all the families, in random order.
    pub fn random(random: &mut Random, families: &[Family]) -> Self {
        let mut sheaf = Self::default();
        families.iter().for_each(|family| sheaf.add(random, family));
        random.shuffle(&mut sheaf.edges);
        sheaf
    }

    pub fn add(&mut self, random: &mut Random, family: &Family) {
        let dims = [0, 1].map(|side| match family.kinds[side] {
            None | Some(SIMSHEAF_MAP_IDENTITY | SIMSHEAF_MAP_DIAGONAL) => family.dim,
            Some(_) => family.node_dims[side],
        });
        // Sides of one dimension share their nodes, which gives self-loops.
        let mut first_nodes = [self.dims.len(); 2];
        for side in 0..if dims[0] == dims[1] { 1 } else { 2 } {
            first_nodes[side] = self.dims.len();
            self.dims.extend(vec![dims[side] as i64; family.nodes]);
            self.states.extend(random.gaussians(family.nodes * dims[side]));
        }
        let first_maps = [0, 1].map(|side| {
            let first: usize = self.sets.iter().map(|set| set.count).sum();
            let shape = (family.dim, dims[side]);
            self.sets.push(Maps::random(random, family.kinds[side]?, family.maps, shape, family.biased[side]));
            Some(first)
        });
        self.edges.extend((0..family.edges).map(|edge| {
            let mut map = || if family.maps == family.edges { edge } else { random.below(family.maps) };
            let maps = first_maps.map(|first| first.map_or(SIMSHEAF_NO_MAP.into(), |first| (first + map()) as i64));
            let nodes = first_nodes.map(|first| (first + random.below(family.nodes)) as i64);
            let weight =
                if family.weighted { random.pick(&[0.0, 1e-3, 1.0, 1.0, 1.0, 40.0]) * random.unit() } else { 1.0 };
            Edge { maps, weight, ..Edge::plain(nodes[0], nodes[1]) }
        }));
    }
}
