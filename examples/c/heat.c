// The heat equation with overlapped halo updates. The first run measures which process grid and
// transport are fastest, and saves them in heat.choices. It exits with 0 only on a right answer.
//
//     mpicc heat.c $(pkg-config --cflags --libs halospec) -o heat
//     mpirun -n 2 ./heat
#include <halospec.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 200, STEPS = 500 };
// Diffusivity times the time step, over the square of a cell's width.
static const double RATE = 0.2;
static const double PI = 3.14159265358979323846;

static void check(int status) {
    if (status != HALOSPEC_OK) {
        fprintf(stderr, "heat: %s\n", halospec_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

// Where the global cell (i, j) lies in an array with one ghost cell around `own`.
static size_t place(halospec_region own, size_t i, size_t j) {
    return (j + 1 - own.y_begin) * (own.x_end - own.x_begin + 2) + i + 1 - own.x_begin;
}

static void diffuse(const double *old, double *next, halospec_region own, halospec_region part) {
    size_t row = own.x_end - own.x_begin + 2;
    for (size_t j = part.y_begin; j < part.y_end; j++) {
        for (size_t i = part.x_begin; i < part.x_end; i++) {
            size_t at = place(own, i, j);
            double around = old[at - row] + old[at + row] + old[at - 1] + old[at + 1];
            next[at] = old[at] + RATE * (around - 4 * old[at]);
        }
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    halospec_comm *comm;
    check(halospec_comm_create(MPI_COMM_WORLD, &comm));
    check(halospec_comm_set_tuning(comm, "heat.choices", 0));

    halospec_grid grid = {CELLS, CELLS, HALOSPEC_CLOSED, HALOSPEC_CLOSED, HALOSPEC_CLOSED};
    halospec_ghosts ghosts = {1, 1, 1, 1, 0};
    halospec_cells *cells;
    halospec_region own, parts[5];
    const char *settings = "transport=measure, overlap=compute";
    check(halospec_cells_tuned(comm, &grid, &ghosts, HALOSPEC_F64, 1, settings, &cells));
    check(halospec_cells_share(cells, &own));

    // A hot plate with cold edges: ghost cells beyond a wall keep their zeros.
    size_t rows = own.y_end - own.y_begin + 2, columns = own.x_end - own.x_begin + 2;
    double *old = calloc(rows * columns, sizeof *old), *next = calloc(rows * columns, sizeof *old);
    for (size_t j = own.y_begin; j < own.y_end; j++) {
        for (size_t i = own.x_begin; i < own.x_end; i++) {
            old[place(own, i, j)] = sin(PI * (j + 1) / (CELLS + 1)) * sin(PI * (i + 1) / (CELLS + 1));
        }
    }
    halospec_array field = {old, HALOSPEC_F64, {1, rows, columns}};
    double first, last;
    check(halospec_cells_sum(cells, &ghosts, &field, &first));

    halospec_exchange *halo;
    check(halospec_plan_halo(cells, &ghosts, &field, 1, NULL, 0, NULL, &halo));
    check(halospec_halo_regions(halo, parts));
    for (int step = 0; step < STEPS; step++) {
        check(halospec_start(halo, &field, 1));
        diffuse(old, next, own, parts[0]);
        check(halospec_finish(halo, &field, 1));
        for (int side = 1; side < 5; side++) diffuse(old, next, own, parts[side]);
        field.data = next, next = old, old = field.data;
    }

    check(halospec_cells_sum(cells, &ghosts, &field, &last));
    double exact = pow(1 - 4 * RATE * (1 - cos(PI / (CELLS + 1))), STEPS);
    const char *transport;
    check(halospec_transport(halo, &transport));
    if (own.x_begin + own.y_begin == 0) {
        printf("%.12f of the heat is left over %s; the exact share is %.12f\n", last / first, transport, exact);
    }
    check(halospec_free(halo));
    check(halospec_free(cells));
    check(halospec_free(comm));
    free(old);
    free(next);
    MPI_Finalize();
    return fabs(last / first - exact) < 1e-11 ? 0 : 1;
}
