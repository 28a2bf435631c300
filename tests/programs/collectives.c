/* Makes the collective calls that its arguments name, and prints "ok" or "failed" for each.
 *
 *   collectives OP BYTES [OP BYTES]...
 *
 * BYTES is the message, the vector or each rank's block. "ordered" is a reduce and an allreduce
 * with an operator that does not commute.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { MOST_RANKS = 8, MOST_BYTES = 1 << 16 };

static int rank, ranks;
static unsigned char out[MOST_RANKS * MOST_BYTES], in[MOST_RANKS * MOST_BYTES];

/* Of two values, the result is that of the lower rank. */
static void first(void *lower, void *higher, int *count, MPI_Datatype *type) {
    (void)type;
    memcpy(higher, lower, (size_t)*count);
}

static int ordered(int bytes) {
    MPI_Op op;
    MPI_Op_create(first, 0, &op);
    memset(out, rank + 1, (size_t)bytes);
    MPI_Reduce(out, in, bytes, MPI_UNSIGNED_CHAR, op, 0, WORLD);
    MPI_Allreduce(out, in + bytes, bytes, MPI_UNSIGNED_CHAR, op, WORLD);
    MPI_Op_free(&op);
    for (int at = rank == 0 ? 0 : bytes; at < 2 * bytes; at++) {
        if (in[at] != 1) MPI_Abort(WORLD, 9);
    }
    return MPI_SUCCESS;
}

static int call(const char *op, int n) {
    MPI_Datatype byte = MPI_UNSIGNED_CHAR;
    int counts[MOST_RANKS], places[MOST_RANKS];
    for (int peer = 0; peer < ranks; peer++) counts[peer] = n, places[peer] = peer * n;
    if (!strcmp(op, "allreduce")) return MPI_Allreduce(out, in, n, byte, MPI_SUM, WORLD);
    if (!strcmp(op, "reduce")) return MPI_Reduce(out, in, n, byte, MPI_SUM, 0, WORLD);
    if (!strcmp(op, "bcast")) return MPI_Bcast(in, n, byte, 0, WORLD);
    if (!strcmp(op, "allgather")) return MPI_Allgather(out, n, byte, in, n, byte, WORLD);
    if (!strcmp(op, "alltoall")) return MPI_Alltoall(out, n, byte, in, n, byte, WORLD);
    if (!strcmp(op, "barrier")) return MPI_Barrier(WORLD);
    if (!strcmp(op, "ordered")) return ordered(n);
    return MPI_Alltoallv(out, counts, places, byte, in, counts, places, byte, WORLD);
}

int main(int count, char **words) {
    MPI_Init(&count, &words);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int at = 1; at + 1 < count; at += 2) {
        int code = call(words[at], atoi(words[at + 1]));
        if (rank == 0) puts(code == MPI_SUCCESS ? "ok" : "failed"), fflush(stdout);
    }
    return MPI_Finalize();
}
