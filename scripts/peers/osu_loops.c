/* The loops of the OSU micro-benchmarks, in C: the baseline for the preset `acceptance`.
 *
 *   mpicc -O2 osu_loops.c -o osu_loops && mpirun -n 2 ./osu_loops
 *
 * Prints one JSON object of seconds per operation, each the mean of one loop after a warm-up, as
 * OSU gives it. An operation of "bw" and "bibw" is a window of 64 messages. "bw-apart" is "bw" with
 * a buffer for each message, which shows what OSU gains by having only one.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, LARGEST = 1 << 20, PAGE = 4096 };
#define WORLD MPI_COMM_WORLD

static int rank, peer, bytes;
static char *out, *in;

static void latency(void) {
    if (rank == 0) MPI_Send(out, bytes, MPI_CHAR, peer, 1, WORLD);
    MPI_Recv(in, bytes, MPI_CHAR, peer, 1, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, bytes, MPI_CHAR, peer, 1, WORLD);
}

static void stream(int sends, int receives, size_t stride) {
    MPI_Request requests[2 * WINDOW];
    for (int i = 0; i < receives; i++)
        MPI_Irecv(in + i * stride, bytes, MPI_CHAR, peer, 1, WORLD, requests + i);
    for (int i = 0; i < sends; i++)
        MPI_Isend(out + i * stride, bytes, MPI_CHAR, peer, 1, WORLD, requests + receives + i);
    if (sends) MPI_Waitall(sends, requests + receives, MPI_STATUSES_IGNORE);
    if (receives) MPI_Waitall(receives, requests, MPI_STATUSES_IGNORE);
}

static void one_way(size_t stride) {
    stream(rank == 0 ? WINDOW : 0, rank == 0 ? 0 : WINDOW, stride);
    if (rank == 0) MPI_Recv(in, 1, MPI_CHAR, peer, 2, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, 1, MPI_CHAR, peer, 2, WORLD);
}

static void bw(void) { one_way(0); }
static void bw_apart(void) { one_way(bytes); }
static void bibw(void) { stream(WINDOW, WINDOW, 0); }
static void barrier(void) { MPI_Barrier(WORLD); }
static void bcast(void) { MPI_Bcast(in, bytes, MPI_CHAR, 0, WORLD); }
static void reduce(void) { MPI_Reduce(out, in, bytes / 4, MPI_FLOAT, MPI_SUM, 0, WORLD); }
static void allreduce(void) { MPI_Allreduce(out, in, bytes / 4, MPI_FLOAT, MPI_SUM, WORLD); }
static void allgather(void) { MPI_Allgather(out, bytes, MPI_CHAR, in, bytes, MPI_CHAR, WORLD); }
static void alltoall(void) { MPI_Alltoall(out, bytes, MPI_CHAR, in, bytes, MPI_CHAR, WORLD); }

/* Rank 0's time for the whole loop. */
static double between_two(void (*operation)(void), int turns) {
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    for (int turn = 0; turn < turns; turn++) operation();
    double seconds = (MPI_Wtime() - start) / turns;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, WORLD);
    return operation == latency ? seconds / 2 : seconds;
}

/* The time inside each call, as a mean over the ranks. */
static double collective(void (*operation)(void), int turns) {
    double seconds = 0;
    MPI_Barrier(WORLD);
    for (int turn = 0; turn < turns; turn++) {
        double start = MPI_Wtime();
        operation();
        seconds += MPI_Wtime() - start;
        if (operation != barrier) MPI_Barrier(WORLD);
    }
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return seconds / 2 / turns;
}

static const struct {
    const char *name;
    void (*operation)(void);
    double (*loop)(void (*)(void), int);
} BENCHMARKS[] = {
    {"latency", latency, between_two},   {"bw", bw, between_two},
    {"bw-apart", bw_apart, between_two}, {"bibw", bibw, between_two},
    {"barrier", barrier, collective},    {"bcast", bcast, collective},
    {"reduce", reduce, collective},      {"allreduce", allreduce, collective},
    {"allgather", allgather, collective}, {"alltoall", alltoall, collective},
};

int main(int argc, char **argv) {
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    out = aligned_alloc(PAGE, (size_t)WINDOW * LARGEST);
    in = aligned_alloc(PAGE, (size_t)WINDOW * LARGEST);
    if (ranks != 2 || !out || !in) {
        if (rank == 0) fprintf(stderr, "osu_loops needs exactly 2 ranks, and 128 MiB on each\n");
        MPI_Abort(WORLD, 2);
    }
    peer = 1 - rank;
    memset(out, 'a', (size_t)WINDOW * LARGEST);
    memset(in, 'b', (size_t)WINDOW * LARGEST);

    const int sizes[] = {8, 8192, LARGEST};
    const char *separator = "{";
    for (size_t which = 0; which < sizeof BENCHMARKS / sizeof *BENCHMARKS; which++) {
        for (size_t size = 0; size < sizeof sizes / sizeof *sizes; size++) {
            void (*operation)(void) = BENCHMARKS[which].operation;
            bytes = sizes[size];
            BENCHMARKS[which].loop(operation, 2);
            int turns = 2 + (int)(0.003 / BENCHMARKS[which].loop(operation, 2));
            BENCHMARKS[which].loop(operation, turns / 2);
            double seconds = BENCHMARKS[which].loop(operation, 4 * turns);
            if (rank == 0) printf("%s\"%s/%d\": %.4g", separator, BENCHMARKS[which].name, bytes, seconds);
            separator = ", ";
        }
    }
    if (rank == 0) printf("}\n");
    MPI_Finalize();
    return 0;
}
