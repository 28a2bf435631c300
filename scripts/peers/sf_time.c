/* Times PetscSF on two ranks, on the patterns of examples/scattered.rs, and prints JSON.
 *
 * Each rank has n roots and n leaves, and every leaf names a random root of the other rank. A
 * figure is the median over the samples of the slower rank's seconds for one exchange.
 */
#include <petscsf.h>
#include <stdint.h>

enum { SAMPLES = 9 };
static const double SAMPLE_SECONDS = 0.004;

/* The same generator as in the example. */
static PetscInt below(uint64_t *state, PetscInt limit) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (PetscInt)((*state >> 33) % (uint64_t)limit);
}

static PetscErrorCode exchange(PetscSF sf, int reduces, double *roots, double *leaves) {
    if (reduces) {
        PetscCall(PetscSFReduceBegin(sf, MPI_DOUBLE, leaves, roots, MPI_SUM));
        return PetscSFReduceEnd(sf, MPI_DOUBLE, leaves, roots, MPI_SUM);
    }
    PetscCall(PetscSFBcastBegin(sf, MPI_DOUBLE, roots, leaves, MPI_REPLACE));
    return PetscSFBcastEnd(sf, MPI_DOUBLE, roots, leaves, MPI_REPLACE);
}

static PetscErrorCode sample(PetscSF sf, int reduces, double *roots, double *leaves, int repeats,
                             double *seconds) {
    MPI_Barrier(PETSC_COMM_WORLD);
    double begun = MPI_Wtime();
    for (int turn = 0; turn < repeats; turn++) PetscCall(exchange(sf, reduces, roots, leaves));
    *seconds = (MPI_Wtime() - begun) / repeats;
    return MPI_Allreduce(MPI_IN_PLACE, seconds, 1, MPI_DOUBLE, MPI_MAX, PETSC_COMM_WORLD);
}

static PetscErrorCode median(PetscSFType type, PetscInt n, int shuffled, int reduces, double *seconds) {
    int rank;
    MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
    PetscInt *places;
    PetscSFNode *wanted;
    double *roots, *leaves, times[SAMPLES];
    PetscCall(PetscMalloc4(n, &places, n, &wanted, n, &roots, n, &leaves));
    uint64_t state = (uint64_t)rank + 1;
    for (PetscInt i = 0; i < n; i++) {
        wanted[i] = (PetscSFNode){.rank = 1 - rank, .index = below(&state, n)};
        places[i] = i;
        roots[i] = leaves[i] = i;
    }
    for (PetscInt i = n - 1; shuffled && i > 0; i--) {
        PetscInt other = below(&state, i + 1), kept = places[i];
        places[i] = places[other];
        places[other] = kept;
    }
    PetscSF sf;
    PetscCall(PetscSFCreate(PETSC_COMM_WORLD, &sf));
    PetscCall(PetscSFSetType(sf, type));
    PetscCall(PetscSFSetGraph(sf, n, n, shuffled ? places : NULL, PETSC_COPY_VALUES, wanted,
                              PETSC_COPY_VALUES));
    PetscCall(PetscSFSetUp(sf));

    /* The first exchanges touch the buffers, and the next tell how many fill a sample. */
    for (int pass = 0; pass < 2; pass++) PetscCall(sample(sf, reduces, roots, leaves, 2, seconds));
    int repeats = 1 + (int)(SAMPLE_SECONDS / *seconds);
    for (int i = 0; i < SAMPLES; i++) PetscCall(sample(sf, reduces, roots, leaves, repeats, &times[i]));
    PetscCall(PetscSortReal(SAMPLES, times));
    *seconds = times[SAMPLES / 2];
    PetscCall(PetscSFDestroy(&sf));
    return PetscFree4(places, wanted, roots, leaves);
}

int main(int argc, char **argv) {
    const PetscInt sizes[] = {100, 10000, 1000000};
    /* The only other type for any graph, `window`, is hundreds of times slower on these. */
    const PetscSFType types[] = {PETSCSFBASIC, PETSCSFNEIGHBOR};
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    for (int row = 0; row < 12; row++) {
        int shuffled = row < 6, reduces = row / 3 % 2;
        PetscInt n = sizes[row % 3];
        PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%s\"%s, %d leaves %s\": {", row ? ",\n" : "{",
                              reduces ? "reduce" : "broadcast", (int)n,
                              shuffled ? "shuffled" : "in order"));
        for (int type = 0; type < 2; type++) {
            double seconds;
            PetscCall(median(types[type], n, shuffled, reduces, &seconds));
            PetscCall(PetscPrintf(PETSC_COMM_WORLD, "\"%s\": %.4e%s", types[type], seconds,
                                  type == 0 ? ", " : "}"));
        }
    }
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "}\n"));
    return PetscFinalize();
}
