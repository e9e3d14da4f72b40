// The runs into which lists are cut, and where their results go. With QUADS a result moves 16 bytes at a time.

struct Run {
    first: u32,
    count: u32,
    to: u32,
    tag: u32,
    direct: bool,
}

#if QUADS
alias Result = vec4u;
#else
alias Result = u32;
#endif
// The runs, entries and labels.
var<storage, read> lists: array<u32>;
var<storage, read_write> results: array<Result>;
var<storage, read_write> spill: array<Result>;

fn run_at(number: u32) -> Run {
    let at = p.runs_at + 4u * number;
    return Run(lists[at], lists[at + 1u], lists[at + 2u], lists[at + 3u], number < p.direct);
}

fn merges(run: Run) -> bool {
    return run.direct && p.merge != 0u;
}

// What a run that merges finds at `word` of the results.
fn held_at(word: u32) -> Result {
    return results[(p.out_at + word) / select(1u, 4u, QUADS != 0u)];
}

fn deliver(run: Run, word: u32, value: Result) {
    let words = select(1u, 4u, QUADS != 0u);
    if run.direct {
        results[(p.out_at + word) / words] = value;
    } else {
        spill[word / words] = value;
    }
}
