//! Search, shared between the device and the host, as a shader cannot count on f64.
//!
//! The host rounds rows and queries to codes, and keeps each query's exact keys, all with the CPU backend's code. The
//! device narrows a segment to the few rows that may win, with no wait between its stages: it screens, bounds the
//! survivors' merits from both sides in f32, and takes its thresholds from the low ends. The host then scores those.

mod host;
mod kernels;
mod lists;
mod pieces;
mod survivors;
#[cfg(test)]
mod tests;

use self::host::HostBatch;
pub use self::kernels::kernels;
use self::kernels::{QUERY_TILE, can_refine};
use self::lists::{List, Lists};
use self::survivors::Survivors;
use super::queue::Gpu;
use crate::backend::Ptr;
use crate::backend::search_ops::{Batch, Prepare, Rescore, Scan, Screen, SearchOp, SearchShape, Segment, TILE_ROWS};
use crate::core::alloc;
use crate::core::bound::QueryFrame;
use crate::core::error::{Result, error};
use crate::core::stored::Stored;

/// Each stage of a sweep has seen this many times the rows of the one before, so it adds about `3 k` to a list.
const SWEEP_GROWTH: usize = 4;
/// For fewer queries, a GPU refines all that a stage adds sooner than it could pick the likeliest.
const LEAST_PICKING: usize = 8;

/// One batch's search, from the operation that starts it afresh to the one that selects.
pub struct Session {
    batch: Batch,
    host: HostBatch,
    frame: QueryFrame,
    /// Whether any list is open, so that the device has work to do.
    screening: bool,
    /// Those of the last segment. They are collected at the next wait, which the next operation has to make anyway.
    pending: Option<Survivors>,
}

pub fn shape(software: bool) -> SearchShape {
    SearchShape {
        code_align: size_of::<u32>(),
        query_code_align: size_of::<u32>(),
        query_align: QUERY_TILE,
        query_levels: i8::MAX as u32,
        scratch_bytes: 208 << 20,
        most_queries: usize::MAX,
        // A software adapter is bound by its arithmetic at any size.
        few_queries: if software { 0 } else { 32 },
        first_rows: |_, _, _| 1024,
        too_few_to_scan: 0,
        ranks_on_host: true,
        shared_scan: None,
    }
}

pub fn run(gpu: &mut Gpu, op: &SearchOp) -> Result<()> {
    let mut session = match op {
        SearchOp::Quantise(op) => return pieces::quantise(gpu, op),
        SearchOp::Prepare(Prepare { batch, frame, fresh: true, .. }) => Session {
            batch: *batch,
            host: HostBatch::fetch(gpu, batch)?,
            frame: *frame,
            screening: false,
            pending: None,
        },
        _ => gpu.search.take().ok_or_else(|| error!(Internal, "a search has no prepared queries"))?,
    };
    match op {
        SearchOp::Quantise(_) => unreachable!("it needs no session"),
        SearchOp::Prepare(op) => session.prepare(gpu, op)?,
        SearchOp::Screen(op) => {
            session.screen(gpu, op, (op.batch.format.stored == Stored::Bits).then_some(op.batch.codes))?
        }
        SearchOp::Sift(op) => session.screen(gpu, &op.screen, Some(op.scores))?,
        SearchOp::Rescore(op) => session.rescore(gpu, op)?,
        SearchOp::Scan(op) => session.scan(gpu, op)?,
        SearchOp::Select(op) => return session.collect(gpu).and_then(|()| session.host.select(gpu, op)),
    }
    gpu.search = Some(session);
    Ok(())
}

impl Session {
    fn prepare(&mut self, gpu: &mut Gpu, op: &Prepare) -> Result<()> {
        let dim = if op.centre == Ptr::NULL { 0 } else { op.batch.format.dim as usize };
        let mut centre = alloc::filled(0f32, dim)?;
        gpu.read(op.centre, &mut centre)?;
        self.collect(gpu)?;
        self.host.prepare(gpu, op, &mut centre)?;
        self.frame = op.frame;
        if op.batch.terms == Ptr::NULL {
            return Ok(());
        }
        if !centre.is_empty() {
            gpu.write(&self.host.interleaved_codes(kernels::block_width(op.batch.count as usize))?, op.batch.codes)?;
        }
        let lists = alloc::collect((0..op.batch.count as usize).map(|query| self.host.list(query)))?;
        self.screening = lists.iter().any(|list| list.mode == List::OPEN);
        Lists::open(gpu, &self.batch, &lists).map(drop)
    }

    fn lists(&self) -> Lists {
        Lists::of(&self.batch, self.batch.count as usize)
    }

    /// With `sifted`, by the scores or the packed queries there, and otherwise by codes.
    fn screen(&mut self, gpu: &mut Gpu, op: &Screen, sifted: Option<Ptr>) -> Result<()> {
        if self.pending.is_some() {
            // A block of rows has been settled, and the next starts with empty lists.
            self.prepare(
                gpu,
                &Prepare {
                    batch: op.batch,
                    centre: op.segment.centre,
                    frame: self.frame,
                    fresh: false,
                    least: f32::NEG_INFINITY,
                },
            )?;
        }
        match sifted {
            _ if !self.screening => Ok(()),
            Some(source) => self.lists().sift(gpu, op, source, self.frame),
            None => self.lists().screen(gpu, op),
        }
    }

    fn rescore(&mut self, gpu: &mut Gpu, op: &Rescore) -> Result<()> {
        let lists = self.lists();
        if self.screening && can_refine(self.batch.format) {
            if lists.count >= LEAST_PICKING {
                lists.pick(gpu)?;
                if op.settle {
                    lists.refine(gpu, &op.segment)?;
                    lists.trim(gpu, None)?;
                }
            }
            lists.refine(gpu, &op.segment)?;
        }
        lists.trim(gpu, op.settle.then_some(&op.segment))?;
        if op.settle {
            self.pending = Some(Survivors::request(gpu, lists, op.segment)?);
        }
        Ok(())
    }

    /// Finishes the last segment that was screened. A query that lost entries is answered for it there and then.
    fn collect(&mut self, gpu: &mut Gpu) -> Result<()> {
        let Some(survivors) = self.pending.take() else { return Ok(()) };
        let segment = survivors.segment;
        let lost = survivors.collect(gpu, &mut self.host)?;
        self.answer(gpu, &segment, &lost)
    }

    fn scan(&mut self, gpu: &mut Gpu, op: &Scan) -> Result<()> {
        self.collect(gpu)?;
        if op.all { self.answer(gpu, &op.segment, &self.host.valid_queries()) } else { Ok(()) }
    }

    /// Offers some queries the whole segment with no screen: by a sweep in f32 where that can tell the rows apart, and
    /// otherwise on the host.
    fn answer(&mut self, gpu: &mut Gpu, segment: &Segment, queries: &[usize]) -> Result<()> {
        let (k, rows) = (self.batch.k as usize, segment.count as usize);
        let room = 2 * SWEEP_GROWTH * k + 1024;
        let worthwhile = can_refine(self.batch.format) && rows > (SWEEP_GROWTH * k).max(TILE_ROWS);
        let at_once = if worthwhile { Lists::most(&self.batch, room) } else { 0 };
        let (mut swept, mut left) = (alloc::with_capacity(queries.len())?, alloc::with_capacity(queries.len())?);
        for &query in queries {
            match Some(self.host.list(query)).filter(|list| at_once > 0 && list.is_refinable()) {
                Some(list) => swept.push(list),
                None => left.push(query),
            }
        }
        for lists in swept.chunks(at_once.max(1)) {
            left.extend(self.sweep(gpu, segment, lists, room / 2)?);
        }
        self.host.scan(gpu, segment, &left)
    }

    /// Gives the queries that lost entries. The stages take evenly spread rows, at most `first_rows` at first.
    fn sweep(&mut self, gpu: &mut Gpu, segment: &Segment, lists: &[List], first_rows: usize) -> Result<Vec<usize>> {
        let (lists, rows) = (Lists::open(gpu, &self.batch, lists)?, segment.count as usize);
        let stages = (0..).take_while(|&stage| rows > first_rows * SWEEP_GROWTH.pow(stage)).count() as u32;
        for stage in (0..=stages).rev() {
            lists.sweep(gpu, segment, SWEEP_GROWTH.pow(stage), stage == stages)?;
            lists.trim(gpu, (stage == 0).then_some(segment))?;
        }
        Survivors::request(gpu, lists, *segment)?.collect(gpu, &mut self.host)
    }
}
