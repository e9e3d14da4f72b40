//! The kernel sets, and the choice among them.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod bits;
#[cfg(target_arch = "x86_64")]
mod blocked;
mod canonical;
mod doubles;
mod floats;
mod portable;
mod probe;

pub use self::bits::{score_bits, share};
pub use self::doubles::{Doubles, WIDTH, WithDoubles};
pub use self::floats::{Floats, WithFloats};
pub use self::probe::{Probe, TileState};
use crate::backend::devices::forced_kernels;
use crate::backend::search_ops::TILE_ROWS;
use crate::core::error::{Result, error};

pub const CACHE_LINE: usize = 64;

const VARIABLE: &str = "SIMSHEAF_CPU_KERNELS";
/// Fastest first.
pub const NAMES: [&str; 3] = ["avx512vnni", "avx2", "portable"];

/// A set of kernels that this processor can run.
#[derive(Clone, Copy)]
pub struct Kernels {
    name: &'static str,
    set: Set,
    /// Whether codes are made for a GPU's screen: a tile is one strip, and queries use every level.
    pub for_gpu: bool,
}

#[derive(Clone, Copy)]
enum Set {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

/// The rows that a screen kernel takes at once: see [`super::layout`].
pub struct Strip {
    pub codes: *const u8,
    pub terms: *const f32,
    /// The codes that will be wanted next. They are only prefetched.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub next_codes: *const u8,
    pub code_dim: usize,
    pub first_row: u32,
    /// How many of its rows exist. Another thread may be writing the rest, so they must not even be read.
    pub rows: usize,
}

impl Kernels {
    /// The set that the environment asks for, or else the fastest.
    pub fn choose() -> Result<Self> {
        match forced_kernels(VARIABLE, &NAMES)? {
            Some(name) => Self::named(name).map_err(|error| error.at(VARIABLE)),
            None => Ok(NAMES.into_iter().find_map(Self::supported).expect("the portable set runs anywhere")),
        }
    }

    pub fn named(name: &'static str) -> Result<Self> {
        Self::supported(name).ok_or_else(|| error!(Unavailable, "this processor cannot run the {name} kernels"))
    }

    fn supported(name: &'static str) -> Option<Self> {
        let set = match name {
            #[cfg(target_arch = "x86_64")]
            "avx512vnni" if avx512::detected() => Set::Avx512,
            #[cfg(target_arch = "x86_64")]
            "avx2" if avx2::detected() => Set::Avx2,
            "portable" => Set::Portable,
            _ => return None,
        };
        Some(Self { name, set, for_gpu: false })
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn strip_rows(self) -> usize {
        match self.set {
            _ if self.for_gpu => TILE_ROWS,
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => avx512::STRIP_ROWS,
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => avx2::STRIP_ROWS,
            Set::Portable => portable::STRIP_ROWS,
        }
    }

    pub fn query_levels(self) -> u32 {
        match self.set {
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 if !self.for_gpu => avx2::QUERY_LEVELS,
            _ => i8::MAX as u32,
        }
    }

    /// How many times too large a query's codes are for this set's sums. They must be rounded again if it is over 1.
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn excess(self, codes: &[i8]) -> f64 {
        match self.set {
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 if !self.for_gpu => avx2::excess(codes),
            _ => 0.0,
        }
    }

    /// See [`Probe::starts`].
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn starts(self, codes: &[i8]) -> Vec<i32> {
        match self.set {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => avx512::starts(codes),
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => avx2::starts(codes),
            Set::Portable => Vec::new(),
        }
    }

    /// Runs `work` compiled for this set's instructions. That reaches only what is inlined into it, so the closure and
    /// its hot callees are marked `inline(always)`. Rust never fuses or reorders floating point, so results are the
    /// same in every set.
    #[inline(always)]
    pub fn vectorised(self, work: impl FnOnce()) {
        match self.set {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a `Kernels` is made only for a set that was detected.
            Set::Avx512 => unsafe { avx512::vectorised(work) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: likewise.
            Set::Avx2 => unsafe { avx2::vectorised(work) },
            Set::Portable => work(),
        }
    }

    /// Runs `work` with this set's widest f64, compiled for its instructions.
    ///
    /// # Safety
    /// As the work asks.
    pub unsafe fn with_doubles(self, work: impl WithDoubles) {
        // SAFETY: the caller's promise, and the set was detected.
        unsafe {
            match self.set {
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 => avx512::vectorised(
                    #[inline(always)]
                    || work.run::<doubles::Avx512>(),
                ),
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => avx2::vectorised(
                    #[inline(always)]
                    || work.run::<doubles::Avx>(),
                ),
                Set::Portable => work.run::<doubles::Baseline>(),
            }
        }
    }

    /// The lanes of the [`Floats`] that [`Self::with_floats`] gives.
    pub fn float_lanes(self) -> usize {
        match self.set {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => floats::x86::Avx512::WIDTH,
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => floats::x86::Avx2::WIDTH,
            Set::Portable => floats::Portable::WIDTH,
        }
    }

    /// Runs `work` with this set's widest f32, compiled for its instructions.
    pub fn with_floats(self, work: impl WithFloats) {
        // SAFETY: the set was detected.
        unsafe {
            match self.set {
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 => avx512::vectorised(
                    #[inline(always)]
                    || work.run::<floats::x86::Avx512>(),
                ),
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => avx2::vectorised(
                    #[inline(always)]
                    || work.run::<floats::x86::Avx2>(),
                ),
                Set::Portable => work.run::<floats::Portable>(),
            }
        }
    }

    /// Offers each probe those of the strip's rows whose upper bound is not under its floor.
    ///
    /// # Safety
    /// The strip's rows were quantised for this set, and the probes' codes have the same length.
    #[inline]
    pub unsafe fn screen(self, strip: &Strip, probes: &[Probe]) {
        // SAFETY: the caller's promise, and the set was detected.
        unsafe {
            match self.set {
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 => avx512::screen(strip, probes),
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => avx2::screen(strip, probes),
                Set::Portable => portable::screen(strip, probes),
            }
        }
    }
}

/// Hints that the cache line at `place`, which need not be valid, will soon be read.
#[inline(always)]
pub fn prefetch<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = place;
}
