//! The accounting of device memory, its limits and its pool.

use simsheaf::ffi::*;

use crate::support::abi::{Accelerator, Outcome, host, refused};
use crate::support::fenced::{Fenced, Layout};
use crate::support::search_reference::Metric::L2;
use crate::support::sheaf::{Family, KINDS, Sheaf};
use crate::support::target::{Target, skip};

cases!("memory":
    large_searches_take_bounded_scratch, is_counted_and_returned, taken_on_demand, pool_keeps_to_its_size, limit_covers_the_pool,
    refused_add_changes_nothing, growth_needs_no_second_copy, outgrown_rows_are_not_pooled, every_limit_gives_the_answer_or_a_status, pool_is_steady_after_the_first_evaluation,
    a_refusal_by_the_device_is_a_status,
);

const MIB: u64 = 1 << 20;

fn held(accelerator: &Accelerator) -> u64 {
    let stats = accelerator.stats();
    stats.memory_in_use + stats.memory_pooled
}

fn sheaf(target: &Target) -> Sheaf {
    Sheaf::random(&mut target.random(), &KINDS.map(|kind| Family::new([kind, None], 16, 3_000)))
}

fn is_counted_and_returned(target: &Target) {
    let (accelerator, rows) = (target.open(), target.random().gaussians(5_000 * 32));
    let idle = accelerator.stats().memory_in_use;
    let (buffer, index) = (accelerator.buffer(MIB).unwrap(), accelerator.index(L2, 32, &rows));
    let graph = accelerator.graph(&sheaf(target)).unwrap();
    let (in_use, reported) = (accelerator.stats().memory_in_use, index.info().memory_bytes + graph.info().memory_bytes);
    assert!(in_use >= idle + MIB + reported && reported >= 5_000 * 32 * 4, "{in_use} in use, {reported} reported");
    assert_eq!(index.search(&rows[..32], 1).ids, [0]);
    assert!(graph.total() > 0.0);
    assert_eq!(accelerator.stats().memory_in_use, in_use);
    drop((buffer, index, graph));
    let stats = accelerator.stats();
    assert!(stats.memory_in_use == idle && stats.memory_peak >= in_use);
}

fn taken_on_demand(target: &Target) {
    let rows = target.random().gaussians(10 * 64);
    let accelerators: Vec<_> = (0..64).map(|_| target.open_with(|options| options.cpu_threads = 1)).collect();
    let indexes: Vec<_> = accelerators.iter().map(|accelerator| accelerator.index(L2, 64, &rows)).collect();
    for (accelerator, index) in accelerators.iter().zip(&indexes) {
        assert_eq!(index.search(&rows, 1).ids, Vec::from_iter(0..10));
        assert!(held(accelerator) < MIB, "{} bytes for 10 rows", held(accelerator));
    }
}

fn pool_keeps_to_its_size(target: &Target) {
    for (pool_bytes, least) in [(0, 0), (3 * MIB, MIB)] {
        let accelerator = target.open_with(|options| options.pool_bytes = pool_bytes);
        drop([(); 8].map(|()| accelerator.buffer(MIB).unwrap()));
        let pooled = accelerator.stats().memory_pooled;
        assert!((least..=pool_bytes).contains(&pooled), "{pooled} bytes in a pool of {pool_bytes}");
    }
}

fn limit_covers_the_pool(target: &Target) {
    let accelerator = target.open_with(|options| options.memory_limit = 8 * MIB);
    let first = accelerator.buffer(5 * MIB).unwrap();
    refused(accelerator.buffer(4 * MIB), SIMSHEAF_ERROR_OUT_OF_MEMORY, &["limit", "8388608"]);
    drop(first);
    let _second = accelerator.buffer(7 * MIB).unwrap();
    assert!(held(&accelerator) <= 8 * MIB && accelerator.stats().memory_peak <= 8 * MIB);
}

fn growth_needs_no_second_copy(target: &Target) {
    let accelerator = target.open_with(|options| options.memory_limit = 16 * MIB);
    let rows = target.random().uniforms(30_300 * 64);
    let (first, later) = rows.split_at(30_000 * 64);
    let index = accelerator.index(L2, 64, first);
    later.chunks(64).for_each(|row| index.add(&host(row, 64)).unwrap());
    let queries = &rows[29_999 * 64..30_001 * 64];
    index.search(queries, 5).assert_is(&L2.search(64, &rows, queries, 5), ());
}

fn outgrown_rows_are_not_pooled(target: &Target) {
    let (accelerator, rows) = (target.open(), target.random().uniforms(1_000 * 64));
    let index = accelerator.index(L2, 64, &rows);
    (0..40).for_each(|_| index.add(&host(&rows, 64)).unwrap());
    let pooled = accelerator.stats().memory_pooled;
    assert!(pooled < MIB, "{pooled} bytes idle beside an index of {}", index.info().memory_bytes);
}

fn refused_add_changes_nothing(target: &Target) {
    let accelerator = target.open_with(|options| (options.memory_limit, options.max_buffer_bytes) = (8 * MIB, MIB));
    let rows = target.random().uniforms(70_000 * 32);
    let (kept, queries) = (&rows[..2_000 * 32], &rows[69_998 * 32..]);
    let index = accelerator.index(L2, 32, &kept[..1_000 * 32]);
    let before = accelerator.stats().memory_in_use;
    refused(index.add(&host(&rows, 32)), SIMSHEAF_ERROR_OUT_OF_MEMORY, &["limit"]);
    assert_eq!((index.info().count, accelerator.stats().memory_in_use), (1_000, before));
    index.add(&host(&kept[1_000 * 32..], 32)).unwrap();
    index.search(queries, 5).assert_is(&L2.search(32, kept, queries, 5), ());
}

/// Runs `body` with only `bytes` of address space to spare. It is for cases that run [`Target::alone`].
pub fn with_little_room<T>(bytes: u64, body: impl FnOnce() -> T) -> T {
    let set_limit = |rlim_cur| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointers are to live locals.
        unsafe {
            assert_eq!(libc::getrlimit(libc::RLIMIT_AS, &mut limit), 0);
            assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur, ..limit }), 0);
        }
        limit.rlim_cur
    };
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("VmSize:")?.strip_suffix("kB")).unwrap();
    let usual = set_limit(1024 * kib.trim().parse::<u64>().unwrap() + bytes);
    let outcome = body();
    set_limit(usual);
    outcome
}

/// The process is denied address space, which is what the CPU and a software adapter allocate.
fn a_refusal_by_the_device_is_a_status(target: &Target) {
    if target.open().device().features & (SIMSHEAF_FEATURE_HOST_MEMORY | SIMSHEAF_FEATURE_SOFTWARE) == 0 {
        skip("it would have to fill a GPU that others may be using");
    }
    target.alone(|| {
        let (accelerator, rows) = (target.open(), target.random().gaussians(1_000 * 16));
        let index = accelerator.index(L2, 16, &rows);
        let (found, before) = (index.search(&rows[..32], 3), accelerator.stats().memory_in_use);
        let outcome = with_little_room(32 * MIB, || accelerator.buffer(100 * MIB));
        refused(outcome, SIMSHEAF_ERROR_OUT_OF_MEMORY, &["104857600"]);
        assert_eq!(accelerator.stats().memory_in_use, before);
        accelerator.buffer(100 * MIB).unwrap();
        assert_eq!(index.search(&rows[..32], 3), found);
    });
}

/// Raises the limit in small steps, so that one allocation after another is the one to fail.
fn every_limit_gives_the_answer_or_a_status(target: &Target) {
    let (rows, sheaf) = (target.random().gaussians(6_000 * 16), sheaf(target));
    let queries = &rows[..9 * 16];
    let (found, energies) = (L2.search(16, &rows, queries, 10), target.open().check_energies(&sheaf, ()));
    let search = |accelerator: &Accelerator| {
        let index = accelerator.try_index(16, L2 as u32, std::ptr::null())?;
        index.add(&host(&rows, 16))?;
        index.try_search(&host(queries, 16), 10, 0, Default::default()).map(|got| got.assert_is(&found, ()))
    };
    let evaluate = |accelerator: &Accelerator| {
        let (graph, layout) = (accelerator.graph(&sheaf)?, Layout { offset: 1, ..Layout::default() });
        let (total, edges) = (Fenced::<f64>::output(1, 1, layout), Fenced::<f32>::output(sheaf.edges.len(), 1, layout));
        graph.evaluate(&host(&sheaf.states, 16), &total.raw, &edges.raw)?;
        assert!(total.read() == [energies.total] && edges.read() == energies.edges);
        Ok(())
    };
    for job in [&search as &dyn Fn(&Accelerator) -> Outcome, &evaluate] {
        let limits = std::iter::successors(Some(4_096), |limit| Some(limit + limit / 8));
        let enough = limits.take_while(|&limit| limit < 256 * MIB).position(|limit| {
            let accelerator = target.open_with(|options| options.memory_limit = limit);
            let (idle, outcome) = (accelerator.stats().memory_in_use, job(&accelerator));
            let stats = accelerator.stats();
            assert!(stats.memory_in_use == idle && stats.memory_peak <= limit, "limit {limit}: {outcome:?}");
            outcome.map_err(|failure| refused::<()>(Err(failure), SIMSHEAF_ERROR_OUT_OF_MEMORY, &["limit"])).is_ok()
        });
        assert!(enough > Some(0), "the first limit to suffice was number {enough:?}");
    }
}

fn pool_is_steady_after_the_first_evaluation(target: &Target) {
    let (accelerator, sheaf) = (target.open(), sheaf(target));
    let graph = accelerator.graph(&sheaf).unwrap();
    let evaluate = || {
        graph.energies_of(&host(&sheaf.states, 16), Layout::default());
        (held(&accelerator), accelerator.stats().memory_peak)
    };
    let first = evaluate();
    (0..20).for_each(|round| assert_eq!(evaluate(), first, "round {round}"));
}

/// A list for each query would take more than the bound, and so would a score for each of them and each row.
fn large_searches_take_bounded_scratch(target: &Target) {
    let (accelerator, mut random) = (target.open_fast(), target.random());
    let index = accelerator.index(L2, 2, &random.gaussians(2 * 20_000));
    let (held, queries) = (accelerator.stats().memory_in_use, random.gaussians(2 * 20_000));
    let [screened, scanned] = [0, SIMSHEAF_SEARCH_EXACT_SCAN].map(|flags| index.search_with(&queries, 20, flags));
    screened.assert_is(&scanned, ());
    assert!(accelerator.stats().memory_peak - held <= 256 * MIB, "{} bytes", accelerator.stats().memory_peak - held);
}
