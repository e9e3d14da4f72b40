// Ends a run that sums vectors.

// Delivers the quad at `first` of a sum of `len` values.
fn deliver_sum(run: Run, first: u32, len: u32, quad: vec4f) {
    var sum = quad;
#if QUADS
    if merges(run) {
        sum += bitcast<vec4f>(held_at(run.to + first));
    }
    deliver(run, run.to + first, bitcast<vec4u>(sum));
#else
    for (var i = 0u; i < 4u; i++) {
        let item = first + i * spread();
        if item < len {
            if merges(run) {
                sum[i] += bitcast<f32>(held_at(run.to + item));
            }
            deliver(run, run.to + item, bitcast<u32>(sum[i]));
        }
    }
#endif
}
