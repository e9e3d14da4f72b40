// Ranks a list's entries. A workgroup takes a list, and finds a k-th greatest value a byte at a time by counting.
// Latency limits it.

var<storage, read_write> survivors: atomic<u32>;

const HELD = 4u;

var<workgroup> bins: array<atomic<u32>, 256>;
var<workgroup> sixteenths: array<u32, 16>;
// The leading bytes of the value, and its rank among those that have them. The rank is 0 if there are too few.
var<workgroup> found: vec2u;
var<workgroup> sizes: vec2u;
var<workgroup> kept: atomic<u32>;

// The k-th greatest low end, or else bound of an unknown entry, rounded down to its leading `bytes`. It is `least` if
// fewer than k are over that.
fn kth_greatest(list: u32, count: u32, lows: bool, least: f32, bytes: u32, thread: u32) -> f32 {
    var known = vec2u(0u, p.k);
    for (var shift = 32u; shift > 32u - 8u * bytes; shift -= 8u) {
        for (var bin = thread; bin < 256u; bin += THREADS) {
            atomicStore(&bins[bin], 0u);
        }
        if thread == 0u {
            found = vec2u();
        }
        workgroupBarrier();
        for (var slot = thread; slot < count; slot += THREADS) {
            var value = entries[list * p.room + slot].low;
            if !lows {
                value = select(UNKNOWN, entries[list * p.room + slot].high, value == UNKNOWN);
            }
            let leading = ordered(bitcast<u32>(value)) >> (shift - 8u);
            if value > least && leading >> 8u == known.x {
                atomicAdd(&bins[leading & 0xffu], 1u);
            }
        }
        workgroupBarrier();
        if thread < 16u {
            var sum = 0u;
            for (var bin = 0u; bin < 16u; bin++) {
                sum += atomicLoad(&bins[16u * thread + bin]);
            }
            sixteenths[thread] = sum;
        }
        workgroupBarrier();
        for (var bin = thread; bin < 256u; bin += THREADS) {
            let own = atomicLoad(&bins[bin]);
            if own == 0u {
                continue;
            }
            var above = 0u;
            for (var other = 1u; other < 16u; other++) {
                above += select(0u, sixteenths[other], other > bin / 16u);
                above += select(0u, atomicLoad(&bins[(bin & 0xf0u) + other]), other > bin % 16u);
            }
            if above < known.y && known.y <= above + own {
                found = vec2u((known.x << 8u) | bin, known.y - above);
            }
        }
        known = workgroupUniformLoad(&found);
        if known.y == 0u {
            return least;
        }
    }
    let rank = known.x << (32u - 8u * bytes);
    return bitcast<f32>(select(~rank, rank & ~SIGN_BIT, rank >= SIGN_BIT));
}

// The list's count and mode, in a way that barriers may depend on.
fn count_and_mode(list: u32, thread: u32) -> vec2u {
    if thread == 0u {
        sizes = vec2u(atomicLoad(&lists[list].count), lists[list].mode);
        atomicStore(&kept, 0u);
    }
    return workgroupUniformLoad(&sizes);
}

// Sets the cut so that about k unknown entries reach it: those that the screen finds likeliest.
@compute @workgroup_size(THREADS)
fn pick(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let list = p.first_group + id.x;
    let before = count_and_mode(list, thread);
    if before.y == OPEN && before.x > 2u * p.k && before.x <= p.room {
        let cut = kth_greatest(list, before.x, false, UNKNOWN, 2u, thread);
        if thread == 0u {
            lists[list].cut = cut;
        }
    }
}

// As `bound::floor`, with twice its margins for the roundings here.
fn floor_for(list: u32, bar: f32) -> f32 {
    let exact = (bar - lists[list].offset) * lists[list].gain;
    if bar > UNKNOWABLE && lists[list].gain > 0.0 && abs(exact) < 0x1p118f {
        return max(lists[list].floor, exact - (abs(exact) * 0x1p-19f + 0x1p-119f));
    }
    return lists[list].floor;
}

// Raises the bar to the k-th greatest low end, and the floor to match, and drops the entries that cannot reach them.
// If `end` is 1 the segment is done, and the list takes a range of `survivors` unless it has more than `start`.
@compute @workgroup_size(THREADS)
fn trim(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let list = p.first_group + id.x;
    let first = list * p.room;
    let before = count_and_mode(list, thread);
    let count = before.x;
    if before.y != OPEN || count > p.room {
        if thread == 0u && before.y == OPEN {
            lists[list].mode = LOST;
            lists[list].floor = LARGEST;
        }
        return;
    }
    var bar = max(lists[list].bar, UNKNOWABLE);
    if count >= p.k {
        bar = kth_greatest(list, count, true, bar, 4u, thread);
    }
    let floor = floor_for(list, bar);
    // An entry moves to a slot that has been read already.
    for (var done = 0u; done < count; done += HELD * THREADS) {
        var held: array<Entry, HELD>;
        for (var part = 0u; part < HELD; part++) {
            held[part] = entries[first + min(done + part * THREADS + thread, count - 1u)];
        }
        storageBarrier();
        for (var part = 0u; part < HELD; part++) {
            let entry = held[part];
            if done + part * THREADS + thread < count && !(entry.high < select(bar, floor, entry.low <= UNKNOWABLE)) {
                entries[first + atomicAdd(&kept, 1u)] = entry;
            }
        }
    }
    workgroupBarrier();
    if thread == 0u {
        let left = atomicLoad(&kept);
        lists[list].bar = bar;
        lists[list].floor = floor;
        lists[list].cut = UNKNOWN;
        atomicStore(&lists[list].count, left);
        if p.end == 1u && left > p.start {
            lists[list].mode = CROWDED;
        } else if p.end == 1u {
            lists[list].start = atomicAdd(&survivors, left);
        }
    }
}
