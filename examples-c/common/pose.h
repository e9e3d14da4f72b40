/* Rigid motions in 2 and 3 dimensions, and the weights of a measured one. */
#ifndef EXAMPLES_POSE_H
#define EXAMPLES_POSE_H

#include <stdbool.h>
#include <stddef.h>

/* In 2D only the first two rows and columns count. */
typedef struct {
    double rotation[3][3];
    double translation[3];
} Pose;

/* From x y theta in 2D, or x y z qx qy qz qw in 3D. Returns false if the quaternion cannot be normalised. */
bool pose_from_numbers(size_t dim, const double *numbers, Pose *pose);

/*
 * SE-Sync's weights (Rosen, Carlone, Bandeira and Leonard) from an information matrix, given as its upper triangle
 * with translation first. With T and R as its diagonal blocks, tau = dim / trace(T^-1), and kappa is R in 2D and
 * 3 / (2 trace(R^-1)) in 3D. A block of zeros has weight 0. Returns false if any other is not positive definite.
 */
bool weights_from_information(size_t dim, const double *triangle, double *tau, double *kappa);

#endif
