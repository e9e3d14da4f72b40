#include "g2o.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "alloc.h"
#include "fail.h"
#include "lines.h"

typedef struct {
    const char *tag;
    size_t dim, ids, pose_numbers, information_numbers;
} Kind;

static const Kind KINDS[] = {
    {"VERTEX_SE2", 2, 1, 3, 0},
    {"EDGE_SE2", 2, 2, 3, 6},
    {"VERTEX_SE3:QUAT", 3, 1, 7, 0},
    {"EDGE_SE3:QUAT", 3, 2, 7, 21},
};

enum { MAX_FIELDS = 2 + 7 + 21 };

static const char SEPARATORS[] = " \t";

static const Kind *find_kind(const Lines *at, const char *tag) {
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++) {
        if (strcmp(tag, KINDS[i].tag) == 0) return &KINDS[i];
    }
    fail_at(at->path, at->number,
            "unknown record '%.40s', expected VERTEX_SE2, EDGE_SE2, VERTEX_SE3:QUAT, EDGE_SE3:QUAT or FIX", tag);
}

static long long parse_id(const Lines *at, const char *field) {
    char *end;
    errno = 0;
    long long id = strtoll(field, &end, 10);
    if (*end || errno) fail_at(at->path, at->number, "the vertex id '%.40s' is not a 64-bit integer", field);
    return id;
}

static double parse_number(const Lines *at, const char *field) {
    char *end;
    double value = strtod(field, &end);
    if (*end == ',') fail_at(at->path, at->number, "'%.40s' has a comma, expected a number such as 1.5", field);
    if (*end || !isfinite(value)) fail_at(at->path, at->number, "'%.40s' is not a finite number", field);
    return value;
}

/* Parses the fields after the tag, which strtok has just returned. A vertex fills only ids[0] and the pose. */
static Edge parse_fields(const Lines *at, const Kind *kind) {
    const char *fields[MAX_FIELDS];
    size_t count = 0, expected = kind->ids + kind->pose_numbers + kind->information_numbers;
    for (const char *field; (field = strtok(NULL, SEPARATORS)); count++) {
        if (count < MAX_FIELDS) fields[count] = field;
    }
    if (count != expected) fail_at(at->path, at->number, "%s has %zu values, expected %zu", kind->tag, count, expected);

    Edge record = {.line = at->number};
    double numbers[MAX_FIELDS] = {0};
    for (size_t i = 0; i < kind->ids; i++) record.ids[i] = parse_id(at, fields[i]);
    for (size_t i = kind->ids; i < count; i++) numbers[i - kind->ids] = parse_number(at, fields[i]);
    if (!pose_from_numbers(kind->dim, numbers, &record.measurement)) {
        fail_at(at->path, at->number, "the quaternion cannot be normalised");
    }
    if (kind->information_numbers &&
        !weights_from_information(kind->dim, numbers + kind->pose_numbers, &record.tau, &record.kappa)) {
        fail_at(at->path, at->number,
                "the information matrix is not positive definite; expected its upper triangle, row by row");
    }
    return record;
}

static PoseGraph parse_records(Lines *at) {
    PoseGraph graph = {0};
    size_t vertex_capacity = 0, edge_capacity = 0;
    for (char *line; (line = next_line(at));) {
        line[strcspn(line, "#")] = '\0';
        const char *tag = strtok(line, SEPARATORS);
        /* FIX pins a vertex for a solver, and has no bearing on the energy. */
        if (!tag || strcmp(tag, "FIX") == 0) continue;

        const Kind *kind = find_kind(at, tag);
        if (graph.dim && graph.dim != kind->dim) fail_at(at->path, at->number, "%s in a %zuD graph", tag, graph.dim);
        graph.dim = kind->dim;
        Edge record = parse_fields(at, kind);
        if (kind->ids == 1) {
            graph.vertices = reserve(graph.vertices, &vertex_capacity, graph.vertex_count + 1, sizeof(Vertex));
            graph.vertices[graph.vertex_count++] = (Vertex){record.ids[0], record.line, record.measurement};
        } else {
            graph.edges = reserve(graph.edges, &edge_capacity, graph.edge_count + 1, sizeof(Edge));
            graph.edges[graph.edge_count++] = record;
        }
    }
    return graph;
}

static int compare_ids(const void *left, const void *right) {
    const Vertex *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static void sort_vertices(const char *path, PoseGraph *graph) {
    qsort(graph->vertices, graph->vertex_count, sizeof(Vertex), compare_ids);
    for (size_t i = 1; i < graph->vertex_count; i++) {
        size_t a = graph->vertices[i - 1].line, b = graph->vertices[i].line;
        if (graph->vertices[i - 1].id == graph->vertices[i].id) {
            fail_at(path, a > b ? a : b, "vertex %lld is already defined on line %zu", graph->vertices[i].id,
                    a > b ? b : a);
        }
    }
}

static size_t find_vertex(const char *path, const PoseGraph *graph, long long id, size_t line) {
    Vertex key = {.id = id};
    const Vertex *found = bsearch(&key, graph->vertices, graph->vertex_count, sizeof *found, compare_ids);
    if (!found) fail_at(path, line, "the edge names vertex %lld, which the file does not define", id);
    return (size_t)(found - graph->vertices);
}

PoseGraph read_g2o(const char *path) {
    File file = read_file(path);
    Lines lines = open_lines(&file);
    PoseGraph graph = parse_records(&lines);
    free(file.bytes);
    if (graph.vertex_count == 0) fail("%s: the file has no VERTEX_SE2 or VERTEX_SE3:QUAT lines", path);

    sort_vertices(path, &graph);
    for (size_t e = 0; e < graph.edge_count; e++) {
        Edge *edge = &graph.edges[e];
        for (size_t i = 0; i < 2; i++) edge->ends[i] = find_vertex(path, &graph, edge->ids[i], edge->line);
    }
    return graph;
}

void free_pose_graph(PoseGraph *graph) {
    free(graph->vertices);
    free(graph->edges);
}
