/* Pose graphs in g2o's text format: VERTEX_SE2 and EDGE_SE2, or VERTEX_SE3:QUAT and EDGE_SE3:QUAT. */
#ifndef EXAMPLES_G2O_H
#define EXAMPLES_G2O_H

#include "pose.h"

typedef struct {
    long long id;
    size_t line;
    Pose pose;
} Vertex;

typedef struct {
    long long ids[2]; /* the source and the target, as the file names them */
    size_t ends[2];   /* the same, as indices into the vertices */
    size_t line;
    Pose measurement;
    double tau, kappa; /* the weights of translation and rotation */
} Edge;

typedef struct {
    size_t dim;       /* 2 or 3 */
    Vertex *vertices; /* by ascending id, at least one */
    size_t vertex_count;
    Edge *edges; /* in the file's order */
    size_t edge_count;
} PoseGraph;

PoseGraph read_g2o(const char *path);

void free_pose_graph(PoseGraph *graph);

#endif
