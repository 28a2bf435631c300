/* An MPI program whose calls the tests of `bench-cli record` know.
 *
 *   known MODE [NUMBER]
 *
 * It fails if it receives wrong data, and rank 0 prints one line.
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { HALO = 8192, MOST_RANKS = 8 };

static int rank, ranks, next, previous;
static double out[HALO * MOST_RANKS], in[HALO * MOST_RANKS];
static volatile sig_atomic_t signals;

static void expect(double found, double right) {
    if (found != right) MPI_Abort(WORLD, 9);
}

/* A step is 64 KiB to the next rank, 24 bytes back, three sums, and an uneven all-to-all. */
static void steps(int count) {
    int sent[MOST_RANKS], coming[MOST_RANKS], places[MOST_RANKS];
    for (int peer = 0; peer < ranks; peer++) {
        sent[peer] = 100 * rank + 10 * peer, coming[peer] = 100 * peer + 10 * rank;
        places[peer] = HALO * peer;
    }
    MPI_Bcast(out, 1000, MPI_CHAR, ranks - 1, WORLD);
    for (int step = 0; step < count; step++) {
        MPI_Request request;
        out[0] = rank + step;
        MPI_Irecv(in, HALO, MPI_DOUBLE, MPI_ANY_SOURCE, step + 1, WORLD, &request);
        MPI_Send(out, HALO, MPI_DOUBLE, next, step + 1, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect(in[0], previous + step);
        MPI_Irecv(in, 3, MPI_DOUBLE, next, 0, WORLD, &request);
        MPI_Send(out, 3, MPI_DOUBLE, previous, 0, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int sum = 0; sum < 3; sum++) {
            double one = 1;
            MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_DOUBLE, MPI_SUM, WORLD);
            expect(one, ranks);
        }
        MPI_Alltoallv(out, sent, places, MPI_DOUBLE, in, coming, places, MPI_DOUBLE, WORLD);
    }
}

/* A step is 4 KiB to the next rank, by the named calls. */
static void protocol(const char *name, int count) {
    MPI_Request requests[2];
    MPI_Win window;
    double *exposed;
    MPI_Recv_init(in, 512, MPI_DOUBLE, previous, 0, WORLD, &requests[0]);
    MPI_Send_init(out, 512, MPI_DOUBLE, next, 0, WORLD, &requests[1]);
    MPI_Win_allocate(4096, 8, MPI_INFO_NULL, WORLD, &exposed, &window);
    MPI_Win_fence(0, window);
    for (int step = 0; step < count; step++) {
        if (!strcmp(name, "persistent")) {
            MPI_Startall(2, requests);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        } else if (!strcmp(name, "sendrecv")) {
            MPI_Sendrecv(out, 512, MPI_DOUBLE, next, 0, in, 512, MPI_DOUBLE, previous, 0, WORLD, MPI_STATUS_IGNORE);
        } else if (!strcmp(name, "fence")) {
            MPI_Put(out, 512, MPI_DOUBLE, next, 0, 512, MPI_DOUBLE, window);
            MPI_Win_fence(0, window);
        } else {
            if (rank > 0) MPI_Recv(in, 512, MPI_DOUBLE, previous, 0, WORLD, MPI_STATUS_IGNORE);
            if (next > 0) MPI_Send(out, 512, MPI_DOUBLE, next, 0, WORLD);
        }
    }
    MPI_Win_free(&window);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* Rarer calls and arguments, once each, on two ranks that are numbered backwards. */
static void rarities(void) {
    MPI_Comm back, ring;
    MPI_Datatype strided;
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Win window;
    int counts[] = {3, 5}, places[] = {0, 3}, own = 1 - rank, done = 0, wraps = 1, index;
    long *exposed, one = 1, old;
    MPI_Comm_split(WORLD, 0, -rank, &back);
    MPI_Type_vector(10, 1, 2, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    if (own == 0) MPI_Ssend(out, 2, strided, 1, 7, back);
    if (own == 1) MPI_Recv(in, 99, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, back, &status);
    if (own == 1) expect(status.MPI_TAG, 7);
    MPI_Send(out, 9, MPI_DOUBLE, MPI_PROC_NULL, 0, back);
    MPI_Irecv(in, 1, MPI_DOUBLE, 1 - own, 5, back, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Waitany(1, requests, &index, MPI_STATUS_IGNORE);
    MPI_Gatherv(own ? out : MPI_IN_PLACE, own ? 5 : 0, own ? MPI_DOUBLE : MPI_DATATYPE_NULL, in,
                own ? NULL : counts, places, MPI_DOUBLE, 0, back);
    MPI_Scatter(out, own ? 0 : 4, MPI_DOUBLE, in, 4, MPI_DOUBLE, 0, back);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 6, MPI_DOUBLE, back);
    MPI_Reduce_scatter(out, in, counts, MPI_DOUBLE, MPI_SUM, back);
    MPI_Iallreduce(out, in, 7, MPI_DOUBLE, MPI_SUM, back, &requests[1]);
    while (!done) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    MPI_Cart_create(WORLD, 1, &ranks, &wraps, 0, &ring);
    MPI_Neighbor_alltoall(out, 2, MPI_DOUBLE, in, 2, MPI_DOUBLE, ring);
    MPI_Win_allocate(64, 8, MPI_INFO_NULL, back, &exposed, &window);
    MPI_Win_fence(0, window);
    if (own == 0) MPI_Get(in, 4, MPI_LONG, 1, 1, 4, MPI_LONG, window);
    if (own == 0) MPI_Fetch_and_op(&one, &old, MPI_LONG, 1, 0, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

/* The ranks take turns to be a second late, so both compute for equally long. */
static void late(void) {
    if (rank == 1) sleep(1);
    MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    if (rank == 0) sleep(1), MPI_Send(out, 1, MPI_DOUBLE, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(in, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Fails if the later nine tenths of the calls take another MiB of memory. */
static void endure(int count) {
    struct rusage early = {0}, last;
    for (int step = 0; step < count; step++) {
        MPI_Request requests[2];
        if (step == count / 10) getrusage(RUSAGE_SELF, &early);
        MPI_Irecv(in, 64, MPI_CHAR, rank, 0, WORLD, &requests[0]);
        MPI_Isend(out, 64, MPI_CHAR, rank, 0, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    getrusage(RUSAGE_SELF, &last);
    expect(last.ru_maxrss - early.ru_maxrss < 1024, 1);
}

static void count_signal(int number) { signals += number == SIGUSR1; }

/* Signals the process `id`, and expects that signal here exactly once. */
static void signalled(pid_t id) {
    signal(SIGUSR1, count_signal);
    MPI_Barrier(WORLD);
    if (rank == 0) kill(id, SIGUSR1);
    while (!signals) usleep(1000);
    usleep(200000);
    expect(signals, 1);
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "steps";
    int number = count > 2 ? atoi(words[2]) : 20;
    MPI_Init(&count, &words);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    if (!strcmp(mode, "steps")) steps(number);
    else if (!strcmp(mode, "rarities")) rarities();
    else if (!strcmp(mode, "late")) late();
    else if (!strcmp(mode, "endure")) endure(number);
    else if (!strcmp(mode, "signal-parent")) signalled(getppid());
    else if (!strcmp(mode, "signal-group")) signalled(0);
    else if (!strcmp(mode, "abort")) MPI_Abort(WORLD, number);
    else if (strcmp(mode, "exit")) protocol(mode, number);
    if (rank == 0) printf("%s on %d ranks\n", mode, ranks), fflush(stdout);
    MPI_Finalize();
    return !strcmp(mode, "exit") && rank == ranks - 1 ? number : 0;
}
