/* Lloyd's k-means on points that are shared among the ranks: a program that is bound by its
 * collectives, and knows nothing of halospec. Each iteration sums the clusters over all ranks.
 *
 *   kmeans [ITERATIONS]
 *
 * Prints the seconds of an iteration, and the sum of the squared distances, as JSON.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POINTS = 256, CLUSTERS = 64, AXES = 63 };

/* The last entry of a cluster's sums is its count of points. */
static double points[POINTS][AXES], centres[CLUSTERS][AXES], sums[CLUSTERS][AXES + 1];

static double squared_distance(const double *a, const double *b) {
    double sum = 0;
    for (int axis = 0; axis < AXES; axis++) sum += (a[axis] - b[axis]) * (a[axis] - b[axis]);
    return sum;
}

static double iterate(int rank, int ranks) {
    double cost = 0;
    memset(sums, 0, sizeof sums);
    for (int point = rank; point < POINTS; point += ranks) {
        int nearest = 0;
        double least = 1e300;
        for (int cluster = 0; cluster < CLUSTERS; cluster++) {
            double distance = squared_distance(points[point], centres[cluster]);
            if (distance < least) least = distance, nearest = cluster;
        }
        for (int axis = 0; axis < AXES; axis++) sums[nearest][axis] += points[point][axis];
        sums[nearest][AXES]++;
        cost += least;
    }
    MPI_Allreduce(MPI_IN_PLACE, sums, CLUSTERS * (AXES + 1), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &cost, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int cluster = 0; cluster < CLUSTERS; cluster++) {
        for (int axis = 0; axis < AXES && sums[cluster][AXES] > 0; axis++) {
            centres[cluster][axis] = sums[cluster][axis] / sums[cluster][AXES];
        }
    }
    return cost;
}

int main(int count, char **words) {
    int rank, ranks, iterations = count > 1 ? atoi(words[1]) : 500;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int at = 0; at < POINTS * AXES; at++) points[at / AXES][at % AXES] = drand48();
    memcpy(centres, points, sizeof centres);
    double cost = iterate(rank, ranks), start = MPI_Wtime();
    for (int done = 0; done < iterations; done++) cost = iterate(rank, ranks);
    double seconds = (MPI_Wtime() - start) / iterations;
    if (rank == 0) printf("{\"seconds\": %.4g, \"cost\": %.10g}\n", seconds, cost);
    return MPI_Finalize();
}
