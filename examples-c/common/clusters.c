#include "clusters.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "alloc.h"

enum { NAME_BYTES = 32 };

/* The spread of a cluster, relative to that of the centres. At this width neighbours sometimes cross clusters. */
static const float SPREAD = 1.8f;

/* A linear congruential generator, since rand() differs between C libraries. */
static uint32_t random_bits(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(*state >> 32);
}

/* Bell-shaped, in [-2, 2]. */
static float random_offset(uint64_t *state) {
    float sum = -2;
    for (int i = 0; i < 4; i++) sum += (float)random_bits(state) * 0x1p-32f;
    return sum;
}

bool *generate_clusters(ClusterPlan plan, Matrix *vectors, Labels *labels) {
    uint64_t state = 1;
    *vectors = (Matrix){allocate(plan.items, plan.dim * sizeof(float)), plan.items, plan.dim};
    *labels = (Labels){plan.items, allocate(plan.items, sizeof(size_t)), plan.clusters,
                       allocate(plan.clusters, sizeof(char *))};
    for (size_t c = 0; c < plan.clusters; c++) {
        labels->names[c] = allocate(NAME_BYTES, 1);
        snprintf(labels->names[c], NAME_BYTES, "cluster-%zu", c);
    }

    float *centres = allocate(plan.clusters, plan.dim * sizeof *centres);
    for (size_t i = 0; i < plan.clusters * plan.dim; i++) centres[i] = random_offset(&state);
    for (size_t item = 0; item < plan.items; item++) {
        labels->classes[item] = random_bits(&state) % plan.clusters;
        const float *centre = centres + labels->classes[item] * plan.dim;
        float *row = vectors->values + item * plan.dim;
        for (size_t i = 0; i < plan.dim; i++) row[i] = centre[i] + SPREAD * random_offset(&state);
    }
    free(centres);

    bool *flipped = allocate(plan.items, sizeof *flipped);
    for (size_t done = 0; done < plan.flips;) {
        size_t item = random_bits(&state) % plan.items, wrong = random_bits(&state) % plan.clusters;
        if (flipped[item] || wrong == labels->classes[item]) continue;
        labels->classes[item] = wrong;
        flipped[item] = true;
        done++;
    }
    return flipped;
}
