/* The time of MPI's cheapest calls, on one rank: what a recorder adds shows most here.
 *
 * Prints one JSON object of seconds per call, each the median of several loops.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { LOOPS = 11, TURNS = 20000 };
#define WORLD MPI_COMM_WORLD

static double out, in;
static MPI_Request kept[2];

static int messages(void) {
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return 3;
}

static int persistent(void) {
    MPI_Startall(2, kept);
    MPI_Waitall(2, kept, MPI_STATUSES_IGNORE);
    return 2;
}

static int sendrecv(void) {
    MPI_Sendrecv(&out, 1, MPI_DOUBLE, 0, 0, &in, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    return 1;
}

static int allreduce(void) {
    MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return 1;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double seconds(int (*turn)(void)) {
    double times[LOOPS];
    for (int loop = 0; loop < LOOPS; loop++) {
        double start = MPI_Wtime(), calls = 0;
        for (int done = 0; done < TURNS; done++) calls += turn();
        times[loop] = (MPI_Wtime() - start) / calls;
    }
    qsort(times, LOOPS, sizeof *times, ascending);
    return times[LOOPS / 2];
}

int main(int count, char **words) {
    MPI_Init(&count, &words);
    MPI_Recv_init(&in, 1, MPI_DOUBLE, 0, 1, WORLD, &kept[0]);
    MPI_Send_init(&out, 1, MPI_DOUBLE, 0, 1, WORLD, &kept[1]);
    printf("{\"Irecv, Isend, Waitall\": %.4g, ", seconds(messages));
    printf("\"Startall, Waitall\": %.4g, ", seconds(persistent));
    printf("\"Sendrecv\": %.4g, ", seconds(sendrecv));
    printf("\"Allreduce\": %.4g}\n", seconds(allreduce));
    MPI_Request_free(&kept[0]), MPI_Request_free(&kept[1]);
    return MPI_Finalize();
}
