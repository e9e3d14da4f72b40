//! Writes a graph's description, reading its states and maps back a piece at a time.

use std::ops::Range;
use std::path::Path;

use parking_lot::RwLockWriteGuard;

use super::{KIND, Lengths, MAP_KINDS, SetRow};
use crate::backend::Ptr;
use crate::backend::graph_ops::{MapKind, Shape};
use crate::coherence::encode::transpose;
use crate::coherence::graph::{Graph, State};
use crate::coherence::live::{Origin, Patch};
use crate::coherence::upload::WORD;
use crate::core::alloc;
use crate::core::error::Result;
use crate::file::Element::{F32, I32, I64};
use crate::file::{self, PIECE_BYTES, Sink, Writer};
use crate::runtime::Accelerator;

const PIECE_WORDS: usize = PIECE_BYTES / WORD;

/// A graph whose ledger has located its groups, and which no change can reach.
struct Saving<'a> {
    accelerator: &'a Accelerator,
    state: &'a State,
}

/// Where a stored map is.
enum Found<'a> {
    Host(&'a [u32]),
    /// From word `start` of the block, every `step`th. A sparse map may not fill its `words`.
    Device {
        block: Ptr,
        start: usize,
        step: usize,
        words: usize,
    },
}

impl Graph {
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut state = self.write()?;
        let State { topology, version, ledger, .. } = &mut *state;
        ledger.locate(topology, &version.groups)?;
        // Behind this kind of guard a change waits without holding up the evaluations that come after it.
        let state = RwLockWriteGuard::downgrade_to_upgradable(state);
        let written = Saving { accelerator: self.accelerator(), state: &state }.write(path);
        drop(state);
        written.and_then(Writer::commit).map_err(file::at(path))
    }
}

impl Saving<'_> {
    fn write(&self, path: &Path) -> Result<Writer> {
        let (topology, counts) = (&self.state.topology, self.state.topology.counts);
        let (set_count, lengths) = (topology.map_runs().count(), self.lengths()?);
        let tensors: [(_, _, &[usize]); 13] = [
            ("states", F32, &[counts.state_values]),
            ("node_dims", I32, &[counts.nodes]),
            ("edges", I64, &[counts.edges, 2]),
            ("weights", F32, &[counts.edges]),
            ("source_maps", I32, &[counts.edges]),
            ("target_maps", I32, &[counts.edges]),
            ("scopes", I32, &[counts.edges]),
            ("removed_edges", I64, &[self.state.ledger.removed]),
            ("map_sets", I64, &[set_count, SetRow::default().len()]),
            ("map_values", F32, &[lengths.values]),
            ("map_columns", I32, &[lengths.columns]),
            ("map_offsets", I64, &[lengths.offsets]),
            ("map_biases", F32, &[lengths.biases]),
        ];
        Writer::write(path, KIND, &[], tensors, |sinks| {
            let [states, dims, ends, weights, source_maps, target_maps, scopes, removed, sets, maps @ ..] = sinks;
            let (edges, signed) = (|| 0..counts.edges as u32, |number: Option<u32>| number.map_or(-1, |n| n as i32));
            self.put_states(states)?;
            dims.put_each((0..counts.nodes as u32).map(|node| topology.nodes.dim(node)))?;
            ends.put_each(edges().map(|edge| [0, 1].map(|side| i64::from(topology.node(edge, side)))))?;
            weights.put_each(edges().map(|edge| topology.weight(edge).max(0.0)))?;
            source_maps.put_each(edges().map(|edge| signed(topology.map(edge, 0))))?;
            target_maps.put_each(edges().map(|edge| signed(topology.map(edge, 1))))?;
            scopes.put_each(edges().map(|edge| signed(topology.scope(edge))))?;
            removed.put_each(edges().filter(|&edge| topology.is_removed(edge)).map(i64::from))?;
            topology.map_runs().try_for_each(|numbers| self.put_set(numbers, sets, maps))
        })
    }

    fn put_states(&self, sink: &mut Sink) -> Result<()> {
        let (from, len) = (self.state.version.states.ptr(), self.state.topology.counts.state_values);
        let mut buffer = alloc::filled(0u32, PIECE_WORDS.min(len))?;
        (0..len).step_by(PIECE_WORDS).try_for_each(|start| {
            let piece = &mut buffer[..PIECE_WORDS.min(len - start)];
            // SAFETY: the piece lies within the states, which the version keeps.
            self.accelerator.run(|work| unsafe { work.read(from.add(start * WORD), piece) })?;
            sink.put(piece)
        })
    }

    /// Only the device knows how many entries a sparse map has, so those are read twice.
    fn lengths(&self) -> Result<Lengths> {
        self.state.topology.map_runs().try_fold(Lengths::default(), |lengths, numbers| {
            let ((rows, shape), mut entries) = (self.state.topology.map_shape(numbers.start), 0);
            if shape.kind == MapKind::Sparse {
                self.read_maps(numbers.clone(), |words| {
                    entries += words[shape.words(rows) - 1] as usize;
                    Ok(())
                })?;
            }
            Ok(lengths.and_set(numbers.len(), (rows, shape), entries))
        })
    }

    fn put_set(
        &self,
        numbers: Range<u32>,
        sets: &mut Sink,
        [values, columns, offsets, biases]: &mut [Sink; 4],
    ) -> Result<()> {
        let (rows, shape @ Shape { kind, cols, .. }) = self.state.topology.map_shape(numbers.start);
        let number = MAP_KINDS.iter().position(|entry| entry.0 == kind).expect("every kind has a number");
        let row: SetRow = [number as i64, numbers.len() as i64, rows.into(), cols.into(), (shape.biases > 0).into()];
        sets.put(&row)?;
        if shape.words(rows) == 0 {
            return Ok(());
        }
        let (rows, cols, mut entries_before) = (rows as usize, cols as usize, 0i64);
        let mut matrix = alloc::filled(0, if kind == MapKind::Dense { rows * cols } else { 0 })?;
        offsets.put_each((kind == MapKind::Sparse).then_some(0i64))?;
        self.read_maps(numbers, |words| {
            let (first, body) = words.split_at(shape.biases as usize);
            biases.put(first)?;
            match kind {
                MapKind::Identity => Ok(()),
                MapKind::Diagonal => values.put(&body[..rows]),
                MapKind::Projection => columns.put(&body[..rows]),
                MapKind::Dense => {
                    transpose(&body[..rows * cols], cols, rows, &mut matrix);
                    values.put(&matrix)
                }
                MapKind::Sparse => {
                    let (starts, entries) = body.split_at(rows + 1);
                    offsets.put_each(starts[1..].iter().map(|&start| entries_before + i64::from(start)))?;
                    entries_before += i64::from(starts[rows]);
                    let entries = entries.chunks_exact(2).take(starts[rows] as usize);
                    columns.put_each(entries.clone().map(|entry| entry[0]))?;
                    values.put_each(entries.map(|entry| entry[1]))
                }
            }
        })
    }

    fn find(&self, number: u32) -> Found<'_> {
        let State { topology, table, shelf, version, ledger, .. } = self.state;
        if let Some(room) = table.room(topology, number) {
            let (start, words) = (room.start as usize, room.words as usize);
            return Found::Device { block: version.table.ptr(), start, step: 1, words };
        }
        if let Some(words) = shelf.get(number) {
            return Found::Host(words);
        }
        let (group, slot, side) =
            ledger.home(topology, number).expect("a stored map is in the table, shelved or private");
        let (group, (rows, shape)) = (&version.groups[group], topology.map_shape(number));
        let (start, step) = group.private_span(slot, side);
        Found::Device { block: group.private[side].ptr(0), start, step, words: shape.words(rows) }
    }

    /// Gives `visit` the stored form of each map in turn. The device gathers them, as it keeps them in any order.
    fn read_maps(&self, mut numbers: Range<u32>, mut visit: impl FnMut(&[u32]) -> Result<()>) -> Result<()> {
        let most = PIECE_WORDS.min(self.accelerator.settings().max_buffer_bytes / WORD);
        while !numbers.is_empty() {
            let (mut piece, mut len) = (Vec::new(), 0);
            for found in numbers.clone().take(most).map(|number| self.find(number)) {
                let words = if let Found::Device { words, .. } = found { words } else { 0 };
                if len + words > most && !piece.is_empty() {
                    break;
                }
                alloc::push(&mut piece, (found, len))?;
                len += words;
            }
            let gathered = self.gather(&piece, len)?;
            piece.iter().try_for_each(|(found, place)| match *found {
                Found::Host(words) => visit(words),
                Found::Device { words, .. } => visit(&gathered[*place..][..words]),
            })?;
            numbers.start += piece.len() as u32;
        }
        Ok(())
    }

    /// Copies the maps that are on the device to their places among `len` words.
    fn gather(&self, piece: &[(Found, usize)], len: usize) -> Result<Vec<u32>> {
        let (mut gathered, mut patch) = (alloc::filled(0, len)?, Patch::new(self.accelerator));
        self.accelerator.run(|work| {
            let to = work.scratch(len * WORD)?;
            for (found, place) in piece {
                if let Found::Device { block, start, step, words } = *found {
                    patch.spans(Origin::Device(block), to, [step, 1]).add(start, *place, words)?;
                }
            }
            // SAFETY: the spans go from maps to the scratch, and the patch and the version outlive the work.
            unsafe {
                let sent = patch.send(work, None)?;
                patch.apply(work, &sent)?;
                work.read(to, &mut gathered)
            }
        })?;
        Ok(gathered)
    }
}
