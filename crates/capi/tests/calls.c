// Checks every call of the C interface on two ranks, with right and with wrong arguments.
#include <halospec.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define REQUIRE(condition) require(condition, __LINE__)
#define OK(call) REQUIRE((call) == HALOSPEC_OK)
#define REFUSED(call, text) REQUIRE((call) != HALOSPEC_OK && strstr(halospec_last_error(), text))
#define LIST(data, element, n) ((halospec_array){data, element, {1, 1, n}})

static int rank;
static halospec_comm *comm;

static void require(bool holds, int line) {
    if (holds) return;
    fprintf(stderr, "line %d fails on rank %d; the last error is: %s\n", line, rank, halospec_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void handles(void) {
    halospec_exchange *sum;
    double value = 1;
    halospec_array array = LIST(&value, HALOSPEC_F64, 1);
    REFUSED(halospec_run(NULL, &array, 1), "is null");
    REFUSED(halospec_run((halospec_exchange *)comm, &array, 1), "another kind");
    OK(halospec_plan_sum(comm, 1, NULL, &sum));
    OK(halospec_free(sum));
    REFUSED(halospec_run(sum, &array, 1), "has been freed");
    REFUSED(halospec_free(sum), "has been freed");
    OK(halospec_free(NULL));

    // An error on one rank fails the plan on both.
    REFUSED(halospec_plan_sum(comm, 1, NULL, rank ? NULL : &sum), "is null");
    REQUIRE(halospec_plan_sum(comm, 1, rank ? "shared" : "auto", &sum) == HALOSPEC_MISMATCH);
    REFUSED(halospec_plan_sum(comm, 1, "transprot=auto", &sum), "unknown field");
    REFUSED(halospec_plan_sum(comm, 1, "sharde", &sum), "shared");
    REQUIRE(halospec_plan_sum(comm, 1, "missing.toml", &sum) == HALOSPEC_IO);
    halospec_comm *none;
    REFUSED(halospec_comm_create(MPI_COMM_NULL, &none), "MPI_COMM_NULL");
    REFUSED(halospec_comm_set_threads(comm, 2), "MPI_THREAD_FUNNELED");
}

static void halos(void) {
    halospec_grid grid = {4, 4, HALOSPEC_PERIODIC, HALOSPEC_POLE, HALOSPEC_POLE};
    halospec_ghosts ghosts = {0, 0, 1, 1, 0};
    halospec_cells *cells;
    OK(halospec_cells_in_blocks(comm, &grid, 1, 2, &cells));
    float h[4][4] = {{0}}, u[4][4] = {{0}};
    for (int j = 1; j < 3; j++) {
        for (int i = 0; i < 4; i++) h[j][i] = u[j][i] = 10 * (2 * rank + j) + i;
    }
    halospec_array fields[2] = {{h, HALOSPEC_F32, {1, 4, 4}}, {u, HALOSPEC_F32, {1, 4, 4}}};
    int positions[2] = {HALOSPEC_CENTRE, HALOSPEC_CENTRE + HALOSPEC_VECTOR};
    halospec_exchange *halo, *reverse;
    OK(halospec_plan_halo(cells, &ghosts, fields, 2, positions, 0, "Transport = persistent", &halo));
    OK(halospec_run(halo, fields, 2));
    int pole = rank ? 3 : 0, inner = 3 - pole;
    REQUIRE(h[inner][1] == (rank ? 21 : 31) && u[inner][1] == h[inner][1]);
    REQUIRE(h[pole][1] == (rank ? 43 : 13) && u[pole][1] == -h[pole][1]);
    const char *transport;
    OK(halospec_transport(halo, &transport));
    REQUIRE(!strcmp(transport, "persistent"));

    OK(halospec_plan_halo(cells, &ghosts, fields, 1, NULL, 1, NULL, &reverse));
    OK(halospec_start(reverse, fields, 1));
    OK(halospec_progress(reverse));
    OK(halospec_finish(reverse, fields, 1));
    REQUIRE(h[1][0] == 2 * 10 * (2 * rank + 1));

    // Wrong arrays on one rank fail the update on its neighbour too, and the next update works.
    halospec_array wrong[4] = {
        {u, HALOSPEC_F32, {1, 3, 4}}, {u, HALOSPEC_I32, {1, 4, 4}}, {NULL, HALOSPEC_F32, {1, 4, 4}}, fields[0]};
    const char *causes[4] = {"has the shape", "has type I32", "is null", "overlap"};
    for (int fault = 0; fault < 4; fault++) {
        halospec_array given[2] = {fields[0], rank ? wrong[fault] : fields[1]};
        REFUSED(halospec_run(halo, given, 2), rank ? causes[fault] : "");
    }
    OK(halospec_run(halo, fields, 2));
    REFUSED(halospec_plan_halo(cells, &ghosts, rank ? wrong : fields, 1, NULL, 0, NULL, &halo), "rank 1");
    REQUIRE(!halo);
}

static void patterns_and_sums(void) {
    int64_t other = 1 - rank, index = 1, place = 2, owned[2] = {10 * rank, 10 * rank + 1}, wanted = 10 * other + 1;
    halospec_pattern *by_index, *by_id;
    OK(halospec_pattern_from_indices(comm, 2, 1, &place, &other, &index, &by_index));
    OK(halospec_pattern_from_ids(comm, 2, owned, 1, NULL, &wanted, &by_id));
    halospec_exchange *plan;
    int32_t points[3] = {0, 5 + rank, 0}, leaf = 100;
    OK(halospec_plan_pattern(by_index, HALOSPEC_BROADCAST, HALOSPEC_I32, 1, 1, 1, "measure", &plan));
    OK(halospec_run(plan, &LIST(points, HALOSPEC_I32, 3), 1));
    REQUIRE(points[2] == 5 + other);
    OK(halospec_plan_pattern(by_id, HALOSPEC_SUM, HALOSPEC_I32, 1, 1, 1, NULL, &plan));
    OK(halospec_start(plan, &LIST(&leaf, HALOSPEC_I32, 1), 1));
    OK(halospec_finish(plan, &LIST(points, HALOSPEC_I32, 2), 1));
    REQUIRE(points[1] == 105 + rank);

    double terms[2] = {rank ? -1e30 : 1e30, 1 + rank}, total;
    OK(halospec_plan_exact_sum(comm, 1, NULL, &plan));
    OK(halospec_run(plan, (halospec_array[]){LIST(terms, HALOSPEC_F64, 2), LIST(&total, HALOSPEC_F64, 1)}, 2));
    REQUIRE(total == 3);
    OK(halospec_plan_sum(comm, 2, "algorithm=halfsum", &plan));
    REFUSED(halospec_run(plan, &LIST(terms, HALOSPEC_F64, 1), 1), "2 values");
    OK(halospec_run(plan, &LIST(terms, HALOSPEC_F64, 2), 1));
    REQUIRE(terms[0] == 0 && terms[1] == 3);
}

static void arrays(void) {
    // From one row on each rank to two columns on each rank, transposed.
    size_t shape[2] = {2, 4}, r = rank;
    halospec_layout rows = {{r, 0}, {r + 1, 4}, {0}, {0}}, columns = {{0, 2 * r}, {2, 2 * r + 2}, {1, 0}, {0}};
    double row[4] = {10 * rank, 10 * rank + 1, 10 * rank + 2, 10 * rank + 3}, moved[4];
    halospec_array both[2] = {LIST(row, HALOSPEC_F64, 4), LIST(moved, HALOSPEC_F64, 4)};
    halospec_exchange *plan;
    OK(halospec_plan_redistribute(comm, HALOSPEC_F64, 2, shape, &rows, &columns, NULL, &plan));
    OK(halospec_run(plan, both, 2));
    REQUIRE(moved[0] == 2 * rank && moved[1] == 10 + 2 * rank && moved[2] == 2 * rank + 1);
    rows.begin[0] = 0;
    REQUIRE(halospec_plan_redistribute(comm, HALOSPEC_F64, 2, shape, &rows, &columns, NULL, &plan) != HALOSPEC_OK);

    halospec_fft *fft;
    halospec_layout field, modes;
    double spectrum[6][2];
    OK(halospec_plan_fft(comm, HALOSPEC_F64, 2, shape, NULL, &fft));
    OK(halospec_fft_layouts(fft, &field, &modes));
    REQUIRE(field.begin[0] == r && field.end[1] == 4);
    halospec_array out = LIST(spectrum, HALOSPEC_COMPLEX_F64, 2 * (modes.end[1] - modes.begin[1]));
    REFUSED(halospec_fft_forward(fft, &(halospec_array){row, HALOSPEC_F64, {1, 2, 2}}, &out), "shape");
    OK(halospec_fft_forward(fft, &both[0], &out));
    REQUIRE(modes.begin[1] > 0 || fabs(spectrum[0][0] - 52) < 1e-13);
    OK(halospec_fft_inverse(fft, &out, &both[1]));
    REQUIRE(fabs(moved[3] - row[3]) < 1e-13);
}

// The sine of the latitude has one coefficient, and solid rotation has one of vorticity.
static void transforms(const char *problem, int tuning) {
    enum { ROOM = 2000 };
    static double lon[ROOM], lat[ROOM], grid[ROOM], v[ROOM], spectra[ROOM][2], divergence[ROOM][2];
    static size_t levels[1], m[ROOM], n[ROOM];
    halospec_transform *transform;
    halospec_sizes sizes;
    OK(halospec_plan_transform(comm, problem, HALOSPEC_F64, 1, tuning, "process-grid=1x2", &transform));
    OK(halospec_transform_sizes(transform, &sizes));
    size_t points = sizes.grid_shape[1] * sizes.grid_shape[2], count = sizes.spectral_shape[1];
    REQUIRE(points <= ROOM);
    OK(halospec_transform_points(transform, lon, lat));
    OK(halospec_transform_coefficients(transform, levels, m, n));
    halospec_array g = LIST(grid, HALOSPEC_F64, points), s = LIST(spectra, HALOSPEC_COMPLEX_F64, count);
    halospec_array north = LIST(v, HALOSPEC_F64, points), d = LIST(divergence, HALOSPEC_COMPLEX_F64, count);
    for (size_t i = 0; i < points; i++) grid[i] = cos(lat[i]), v[i] = 0;
    OK(halospec_vector_analysis(transform, &g, &north, &s, &d, 0));
    for (size_t k = 0; k < count; k++) REQUIRE((fabs(spectra[k][0]) > 1e-12) == (m[k] == 0 && n[k] == 1));
    OK(halospec_synthesis(transform, &s, &g, 0));
    for (size_t i = 0; i < points; i++) REQUIRE(fabs(grid[i] - 2 * sin(lat[i])) < 1e-12);
    OK(halospec_analysis(transform, &g, &s, 0));
    OK(halospec_vector_synthesis(transform, &s, &d, &g, &north, 0));
    for (size_t i = 0; i < points; i++) REQUIRE(fabs(grid[i] - cos(lat[i])) < 1e-12);
    REFUSED(halospec_synthesis(transform, &s, &LIST(grid, HALOSPEC_F64, points - 1), 0), "shape");
    REFUSED(halospec_synthesis(transform, &s, &LIST(grid, HALOSPEC_F32, points), 0), "type F32");
    REFUSED(halospec_plan_transform(comm, "T5@Q8", HALOSPEC_F64, 0, 0, NULL, &transform), "Q8");
}

int main(int argc, char **argv) {
    halospec_comm *early;
    REQUIRE(halospec_comm_from_fortran(0, &early) == HALOSPEC_INVALID);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm own;
    MPI_Comm_dup(MPI_COMM_WORLD, &own);
    OK(halospec_comm_create(own, &comm));
    MPI_Comm_free(&own);
    OK(halospec_comm_set_tuning(comm, NULL, 0.05));
    handles();
    halos();
    patterns_and_sums();
    arrays();
    transforms("T5", HALOSPEC_TUNE_SAME_BITS);
    transforms("T7@O8", HALOSPEC_UNTUNED);
    MPI_Finalize();
    halospec_exchange *late;
    return halospec_plan_sum(comm, 1, NULL, &late) != HALOSPEC_FINALIZED || halospec_free(comm) != HALOSPEC_OK;
}
