#include "pose.h"

#include <math.h>

bool pose_from_numbers(size_t dim, const double *numbers, Pose *pose) {
    if (dim == 2) {
        double c = cos(numbers[2]), s = sin(numbers[2]);
        *pose = (Pose){{{c, -s}, {s, c}}, {numbers[0], numbers[1]}};
        return true;
    }
    const double *q = numbers + 3;
    double norm = hypot(hypot(q[0], q[1]), hypot(q[2], q[3]));
    if (!isnormal(norm)) return false;
    double x = q[0] / norm, y = q[1] / norm, z = q[2] / norm, w = q[3] / norm;
    *pose = (Pose){{{1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)},
                    {2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)},
                    {2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)}},
                   {numbers[0], numbers[1], numbers[2]}};
    return true;
}

/* size / trace(B^-1), for the diagonal block B of `matrix` that starts at `first`. NaN if B has no such weight. */
static double block_weight(double matrix[6][6], size_t first, size_t size) {
    /* Padding with the identity lets one 3 x 3 formula serve every size. */
    double b[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    bool zero = true;
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < size; j++) {
            b[i][j] = matrix[first + i][first + j];
            zero = zero && b[i][j] == 0;
        }
    }
    if (zero) return 0;

    double minors[3] = {b[1][1] * b[2][2] - b[1][2] * b[1][2], b[0][0] * b[2][2] - b[0][2] * b[0][2],
                        b[0][0] * b[1][1] - b[0][1] * b[0][1]};
    double determinant = b[0][0] * minors[0] - b[0][1] * (b[0][1] * b[2][2] - b[1][2] * b[0][2]) +
                         b[0][2] * (b[0][1] * b[1][2] - b[1][1] * b[0][2]);
    if (!(b[0][0] > 0 && minors[2] > 0 && determinant > 0)) return NAN;
    double trace = 0;
    for (size_t i = 0; i < size; i++) trace += minors[i] / determinant;
    return (double)size / trace;
}

bool weights_from_information(size_t dim, const double *triangle, double *tau, double *kappa) {
    size_t size = dim == 2 ? 3 : 6;
    double matrix[6][6];
    for (size_t i = 0; i < size; i++) {
        for (size_t j = i; j < size; j++) matrix[i][j] = matrix[j][i] = *triangle++;
    }
    *tau = block_weight(matrix, 0, dim);
    *kappa = dim == 2 ? block_weight(matrix, 2, 1) : block_weight(matrix, 3, 3) / 2;
    return !isnan(*tau) && !isnan(*kappa);
}
