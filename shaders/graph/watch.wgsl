// Notices that Mesa's software adapter has ended an invocation's loops early. It is for the kernels whose loops grow
// with one edge or node, and comes last among their files.

#if WATCHED
var<storage, read_write> cut_short: array<u32>;
#endif

// The last thing that an invocation does. Once it has used up its iterations, every loop stops after one.
fn check_loops() {
#if WATCHED
    var turns = 0u;
    while turns < 2u + p.zero {
        turns++;
    }
    if turns != 2u {
        cut_short[0] = 1u;
    }
#endif
}
