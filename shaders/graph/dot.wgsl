// The wide sums of products, a workgroup a chunk. Memory and the integer arithmetic of the sums both limit it.

struct Params {
    first_group: u32,
    x_at: u32,
    y_at: u32,
    partials_at: u32,
    count: u32,
}
var<immediate> p: Params;
var<storage, read> x: array<f32>;
var<storage, read> y: array<f32>;
var<storage, read_write> partials: array<vec2u>;

@compute @workgroup_size(THREADS)
fn dot_chunks(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let chunk = p.first_group + id.x;
    var sum = Wide();
    for (var first = chunk * CHUNK + thread; first < min((chunk + 1u) * CHUNK, p.count); first += 4u * THREADS) {
        var products = vec4f();
        for (var i = 0u; i < 4u; i++) {
            let item = min(first + i * THREADS, p.count - 1u);
            products[i] = times(y[p.y_at + item], x[p.x_at + item]);
        }
        for (var i = 0u; i < 4u; i++) {
            sum = add(sum, widen(select(0u, bitcast<u32>(products[i]), first + i * THREADS < p.count)));
        }
    }
    sum = sum_over_group(thread, sum);
    if thread == 0u {
        partials[p.partials_at + chunk] = pack(sum);
    }
}
