// The C interface of halospec. docs/c-and-fortran.md is its manual. cbindgen wrote this file.
//
// Every function but halospec_last_error returns HALOSPEC_OK or the kind of its error. Indices start
// at 0, and a range excludes its end. A pointer must be null or valid for the length that is stated.
// A handle belongs to the thread that created it.

#ifndef HALOSPEC_H
#define HALOSPEC_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Collective. Creates the handle from which plans are made; see halospec_comm_from_fortran.
#define halospec_comm_create(mpi_comm, comm) halospec_comm_from_fortran(MPI_Comm_c2f(mpi_comm), comm)

// double, or real(8).
#define HALOSPEC_F64 0

// float, or real(4).
#define HALOSPEC_F32 1

// int32_t, or integer(4).
#define HALOSPEC_I32 2

// A complex number of two doubles.
#define HALOSPEC_COMPLEX_F64 3

// A complex number of two floats.
#define HALOSPEC_COMPLEX_F32 4

// A wall. Updates leave the ghost cells beyond it alone.
#define HALOSPEC_CLOSED 0

// The other end of the axis.
#define HALOSPEC_PERIODIC 1

// A pole at the outer edge of the row.
#define HALOSPEC_POLE 2

// A pole on which the row lies.
#define HALOSPEC_POLE_ROW 3

// A tripolar fold along the outer edge of the row.
#define HALOSPEC_FOLD 4

// A tripolar fold through the middle of the row.
#define HALOSPEC_FOLD_ROW 5

// A field at the centres of the cells.
#define HALOSPEC_CENTRE 0

// A field on the eastern faces.
#define HALOSPEC_EAST 1

// A field on the northern faces.
#define HALOSPEC_NORTH 2

// A field on the north-eastern corners.
#define HALOSPEC_NORTH_EAST 3

// A field on the western faces.
#define HALOSPEC_WEST 4

// A field on the southern faces.
#define HALOSPEC_SOUTH 5

// A field on the south-western corners.
#define HALOSPEC_SOUTH_WEST 6

// Add this to the position of a vector's component, which changes sign across a pole or a fold.
#define HALOSPEC_VECTOR 8

// Copies each root to its leaves.
#define HALOSPEC_BROADCAST 0

// Adds each leaf to its root.
#define HALOSPEC_SUM 1

// Gives each root the least of itself and its leaves.
#define HALOSPEC_MIN 2

// Gives each root the greatest of itself and its leaves.
#define HALOSPEC_MAX 3

// The most axes of an array that is redistributed.
#define HALOSPEC_MOST_AXES 6

// The call succeeded.
#define HALOSPEC_OK 0

// An argument makes no sense, a handle is not alive, or a call came out of turn.
#define HALOSPEC_INVALID 1

// The request is sound, but this MPI library, launch or machine cannot serve it.
#define HALOSPEC_UNAVAILABLE 2

// The ranks disagree about an argument that must be the same on all of them.
#define HALOSPEC_MISMATCH 3

// The MPI library reported a failure.
#define HALOSPEC_MPI 4

// A file could not be read or written.
#define HALOSPEC_IO 5

// MPI was finalized before the call.
#define HALOSPEC_FINALIZED 6

// The library has a fault. Abort the job, since other ranks may be waiting.
#define HALOSPEC_INTERNAL 7

// The transform runs as its settings say.
#define HALOSPEC_UNTUNED 0

// It measures every setting that is left open, but keeps the bits of its results.
#define HALOSPEC_TUNE_SAME_BITS 1

// It also tries the algorithms that add in another order.
#define HALOSPEC_TUNE_ANY_BITS 2

// A grid that is divided among the ranks, with one rectangle on each.
typedef struct halospec_cells halospec_cells;

// A group of ranks, from which plans are made.
typedef struct halospec_comm halospec_comm;

// A planned halo update, broadcast, reduction, sum or redistribution.
typedef struct halospec_exchange halospec_exchange;

// A distributed FFT in two or three dimensions.
typedef struct halospec_fft halospec_fft;

// Says which points, the leaves, are copies of which points of other ranks, the roots.
typedef struct halospec_pattern halospec_pattern;

// A distributed transform between a grid on the sphere and spherical harmonics.
typedef struct halospec_transform halospec_transform;

// The global grid, and what lies beyond its edges.
typedef struct halospec_grid {
  // The columns, which are the contiguous axis.
  size_t nx;
  // The rows.
  size_t ny;
  // HALOSPEC_CLOSED or HALOSPEC_PERIODIC.
  int west_and_east;
  // The boundary before the first row.
  int south;
  // The boundary after the last row.
  int north;
} halospec_grid;

// A rectangle of cells, in the indices of the global grid.
typedef struct halospec_region {
  size_t x_begin;
  size_t x_end;
  size_t y_begin;
  size_t y_end;
} halospec_region;

// How many ghost cells surround a rank's own cells in its arrays.
typedef struct halospec_ghosts {
  size_t west;
  size_t east;
  size_t south;
  size_t north;
  // Whether updates also fill the four corners, if it is not 0.
  int corners;
} halospec_ghosts;

// One of the host's arrays, which is contiguous. The library works on it in place, and keeps no
// pointer to it after a call.
typedef struct halospec_array {
  // The first element.
  void *data;
  // HALOSPEC_F64 or one of its kind.
  int element;
  // The extents in C's order, as in {levels, rows, columns}. A list of n values is {1, 1, n}.
  size_t shape[3];
} halospec_array;

// The box of a distributed array that one rank holds. Entries beyond the array's axes are ignored.
typedef struct halospec_layout {
  size_t begin[HALOSPEC_MOST_AXES];
  size_t end[HALOSPEC_MOST_AXES];
  // The axes in memory, from the slowest to the contiguous one. All zeros stand for C's order.
  size_t order[HALOSPEC_MOST_AXES];
  // How many more cells the rank's array has at both ends of each axis. They are left alone.
  size_t ghosts[HALOSPEC_MOST_AXES];
} halospec_layout;

// The shapes of this rank's arrays. A grid array has all levels.
typedef struct halospec_sizes {
  // {levels, latitudes, longitudes}, or {levels, 1, points} if the rings differ in length.
  size_t grid_shape[3];
  // {levels, coefficients}.
  size_t spectral_shape[2];
} halospec_sizes;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Collective. Takes the decomposition that the host already has: each rank passes the cells that
// it owns. The rectangles must tile the grid.
int halospec_cells_from_share(const struct halospec_comm *comm,
                              const struct halospec_grid *grid,
                              const struct halospec_region *share,
                              struct halospec_cells **cells);

// Collective. Cuts the grid into near-equal blocks, for `px` ranks along x and `py` along y.
int halospec_cells_in_blocks(const struct halospec_comm *comm,
                             const struct halospec_grid *grid,
                             size_t px,
                             size_t py,
                             struct halospec_cells **cells);

// Collective. Cuts the grid into the blocks on which a halo update of `levels` levels of `element`
// is fastest. With the transport `measure` in `settings`, it chooses the transport too. A halo
// that is then planned without settings uses the choice.
int halospec_cells_tuned(const struct halospec_comm *comm,
                         const struct halospec_grid *grid,
                         const struct halospec_ghosts *ghosts,
                         int element,
                         size_t levels,
                         const char *settings,
                         struct halospec_cells **cells);

// Gives the cells that this rank owns. Not collective.
int halospec_cells_share(const struct halospec_cells *cells, struct halospec_region *share);

// Collective. Gives the double nearest to the sum of all ranks' own cells of `array`. So the sum
// has the same bits on every decomposition.
int halospec_cells_sum(const struct halospec_cells *cells,
                       const struct halospec_ghosts *ghosts,
                       const struct halospec_array *array,
                       double *sum);

// Collective. Works on a duplicate of the communicator whose Fortran handle is `mpi_comm`, so the
// host's messages, error handler and MPI_Finalize are left alone. Plans use one thread at first.
int halospec_comm_from_fortran(int mpi_comm, struct halospec_comm **comm);

// Gives later plans this many threads, the calling one included. More than one need
// MPI_THREAD_FUNNELED. Not collective.
int halospec_comm_set_threads(struct halospec_comm *comm, size_t threads);

// Has later plans that measure save their choices in `file`, and use those that it holds. Each
// choice may take `budget` seconds. Null is no file, and 0 is the default budget. Not collective.
int halospec_comm_set_tuning(struct halospec_comm *comm, const char *file, double budget);

// Collective. Does the whole exchange. The function that planned it says which arrays it takes.
int halospec_run(struct halospec_exchange *exchange,
                 const struct halospec_array *arrays,
                 size_t count);

// Collective. Sends what the other ranks need, and returns while the messages travel.
int halospec_start(struct halospec_exchange *exchange,
                   const struct halospec_array *arrays,
                   size_t count);

// Collective. Waits for the messages of a started exchange, and writes them to the arrays.
int halospec_finish(struct halospec_exchange *exchange,
                    const struct halospec_array *arrays,
                    size_t count);

// Lets a started exchange advance; call it now and then during long work. Not collective.
int halospec_progress(struct halospec_exchange *exchange);

// Names the transport that the exchange runs on. The text lasts as long as the handle.
int halospec_transport(const struct halospec_exchange *exchange, const char **name);

// Collective. Plans the FFT of a real or complex field of `element`, with `axes` extents in
// `shape`. The conventions are those of NumPy's rfftn and fftn.
int halospec_plan_fft(const struct halospec_comm *comm,
                      int element,
                      size_t axes,
                      const size_t *shape,
                      const char *settings,
                      struct halospec_fft **fft);

// Gives this rank's parts of the field and of the spectrum. The index k of an axis of n points is
// the wavenumber k below n/2, and k - n above. Not collective.
int halospec_fft_layouts(const struct halospec_fft *fft,
                         struct halospec_layout *field,
                         struct halospec_layout *spectrum);

// Collective. Writes the transform of `field` to `spectrum`.
int halospec_fft_forward(struct halospec_fft *fft,
                         const struct halospec_array *field,
                         const struct halospec_array *spectrum);

// Collective. Writes the field that has this `spectrum`, and leaves the spectrum undefined.
int halospec_fft_inverse(struct halospec_fft *fft,
                         const struct halospec_array *spectrum,
                         const struct halospec_array *field);

// Collective. Plans the update of the ghost cells of `count` arrays of one type, of which only the
// shapes are read. Every call of the exchange takes these arrays, in this order.
//
// `positions` has an entry for each array, or is null for scalars at the centres. If `adds` is not
// 0, the exchange is the reverse update: it adds each ghost cell to the cell that it mirrors.
int halospec_plan_halo(const struct halospec_cells *cells,
                       const struct halospec_ghosts *ghosts,
                       const struct halospec_array *arrays,
                       size_t count,
                       const int *positions,
                       int adds,
                       const char *settings,
                       struct halospec_exchange **halo);

// Writes five rectangles, any of which may be empty. The first is the interior: the own cells
// from which a stencil as wide as the halo reaches no ghost cell. The others are the remaining
// own cells. Not collective.
int halospec_halo_regions(const struct halospec_exchange *halo, struct halospec_region *regions);

// Frees a handle of any kind; null is ignored. Not collective, and allowed after MPI_Finalize.
// What was made from the handle stays usable. A plan's memory comes back when all ranks have freed
// it and next make a plan, or when MPI is finalized.
int halospec_free(void *handle);

// Collective. This rank owns `roots` points. Its leaf i lies at `leaf_indices[i]` of its arrays,
// or at i if that is null, and mirrors the point `root_indices[i]` of the rank `root_ranks[i]`.
int halospec_pattern_from_indices(const struct halospec_comm *comm,
                                  size_t roots,
                                  size_t leaves,
                                  const int64_t *leaf_indices,
                                  const int64_t *root_ranks,
                                  const int64_t *root_indices,
                                  struct halospec_pattern **pattern);

// Collective. As halospec_pattern_from_indices, but finds the roots by global ids that are not
// negative: this rank's root i has the id `owned[i]`, and its leaf i mirrors the id `wanted[i]`.
int halospec_pattern_from_ids(const struct halospec_comm *comm,
                              size_t roots,
                              const int64_t *owned,
                              size_t leaves,
                              const int64_t *leaf_indices,
                              const int64_t *wanted,
                              struct halospec_pattern **pattern);

// Collective. Plans an `operation` on `count` arrays of `element`. Each has `layers` layers of
// points, and `block` consecutive values at each point.
//
// halospec_run takes arrays that hold both the roots and the leaves. halospec_start takes the
// arrays that are read, and halospec_finish those that are written, so these may differ.
int halospec_plan_pattern(const struct halospec_pattern *pattern,
                          int operation,
                          int element,
                          size_t count,
                          size_t layers,
                          size_t block,
                          const char *settings,
                          struct halospec_exchange **exchange);

// Collective. Plans the move of an array of `element`, with `axes` extents in `shape`, from one
// layout to another. In each layout, every element must belong to exactly one rank.
//
// halospec_run and halospec_start take the source and the target, and halospec_finish the target.
int halospec_plan_redistribute(const struct halospec_comm *comm,
                               int element,
                               size_t axes,
                               const size_t *shape,
                               const struct halospec_layout *from,
                               const struct halospec_layout *to,
                               const char *settings,
                               struct halospec_exchange **exchange);

// The cause of this thread's latest failed call, and the way out. The text is valid until another
// call fails.
const char *halospec_last_error(void);

// Collective. Plans the sum of `len` doubles over all ranks, as MPI_Allreduce does in place. Every
// call takes the one array; leave it alone between a start and its finish.
int halospec_plan_sum(const struct halospec_comm *comm,
                      size_t len,
                      const char *settings,
                      struct halospec_exchange **sum);

// Collective. Plans `count` sums that have the same bits however the terms are divided among the
// ranks. halospec_run takes `count` arrays of doubles, of any lengths, and then one array for the
// `count` results. halospec_start takes the terms alone, and halospec_finish the results.
int halospec_plan_exact_sum(const struct halospec_comm *comm,
                            size_t count,
                            const char *settings,
                            struct halospec_exchange **sum);

// Collective. Plans the transforms of a `problem` such as "T85L16" or "T319L8@O320", for grid
// arrays of HALOSPEC_F64 or HALOSPEC_F32. Derivatives use `radius`, or the Earth's if that is 0.
int halospec_plan_transform(const struct halospec_comm *comm,
                            const char *problem,
                            int element,
                            double radius,
                            int tuning,
                            const char *settings,
                            struct halospec_transform **transform);

// Gives the shapes of this rank's arrays. Not collective.
int halospec_transform_sizes(const struct halospec_transform *transform,
                             struct halospec_sizes *sizes);

// Writes the angles in radians of each of this rank's points on one level. Not collective.
int halospec_transform_points(const struct halospec_transform *transform,
                              double *longitudes,
                              double *latitudes);

// Writes the global index of each level of this rank's spectral arrays, and the wavenumber m and
// the degree n of each coefficient on one level. Not collective.
int halospec_transform_coefficients(const struct halospec_transform *transform,
                                    size_t *levels,
                                    size_t *m,
                                    size_t *n);

// Collective. From coefficients to the grid. If `adjoint` is not 0, this and the next three
// functions apply their adjoint, which reads the arrays that they otherwise write.
int halospec_synthesis(struct halospec_transform *transform,
                       const struct halospec_array *spectra,
                       const struct halospec_array *grid,
                       int adjoint);

// Collective. From the grid to coefficients.
int halospec_analysis(struct halospec_transform *transform,
                      const struct halospec_array *grid,
                      const struct halospec_array *spectra,
                      int adjoint);

// Collective. From the coefficients of vorticity and divergence to the eastward and northward wind.
int halospec_vector_synthesis(struct halospec_transform *transform,
                              const struct halospec_array *vorticity,
                              const struct halospec_array *divergence,
                              const struct halospec_array *u,
                              const struct halospec_array *v,
                              int adjoint);

// Collective. From the eastward and northward wind to the coefficients of vorticity and divergence.
int halospec_vector_analysis(struct halospec_transform *transform,
                             const struct halospec_array *u,
                             const struct halospec_array *v,
                             const struct halospec_array *vorticity,
                             const struct halospec_array *divergence,
                             int adjoint);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* HALOSPEC_H */
