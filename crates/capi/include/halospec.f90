! The Fortran module of halospec. docs/c-and-fortran.md is its manual.
!
! Arrays are in Fortran's order, indices start at 1, and a range includes its end. Ranks start at 0,
! as in MPI. Every subroutine takes an optional `status`; without it, an error stops the program
! with its message, as `allocate` does without `stat`. halospec.h describes each call.
module halospec
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use mpi_f08, only: MPI_Comm
  implicit none
  private

  public :: halospec_array, halospec_last_error, halospec_free
  public :: halospec_comm_create, halospec_comm_set_threads, halospec_comm_set_tuning
  public :: halospec_cells_from_share, halospec_cells_in_blocks, halospec_cells_tuned, halospec_cells_sum
  public :: halospec_plan_halo, halospec_halo_regions
  public :: halospec_run, halospec_start, halospec_finish, halospec_progress, halospec_transport
  public :: halospec_pattern_from_indices, halospec_pattern_from_ids, halospec_plan_pattern
  public :: halospec_plan_sum, halospec_plan_exact_sum, halospec_plan_redistribute
  public :: halospec_plan_fft, halospec_fft_forward, halospec_fft_inverse
  public :: halospec_plan_transform, halospec_transform_points, halospec_transform_coefficients
  public :: halospec_synthesis, halospec_analysis, halospec_vector_synthesis, halospec_vector_analysis

  integer, parameter, public :: &
    halospec_ok = 0, halospec_invalid = 1, halospec_unavailable = 2, halospec_mismatch = 3, &
    halospec_mpi = 4, halospec_io = 5, halospec_finalized = 6, halospec_internal = 7
  integer, parameter, public :: &
    halospec_f64 = 0, halospec_f32 = 1, halospec_i32 = 2, halospec_complex_f64 = 3, halospec_complex_f32 = 4
  integer, parameter, public :: &
    halospec_closed = 0, halospec_periodic = 1, halospec_pole = 2, halospec_pole_row = 3, &
    halospec_fold = 4, halospec_fold_row = 5
  integer, parameter, public :: &
    halospec_centre = 0, halospec_east = 1, halospec_north = 2, halospec_north_east = 3, &
    halospec_west = 4, halospec_south = 5, halospec_south_west = 6, halospec_vector = 8
  integer, parameter, public :: halospec_broadcast = 0, halospec_sum = 1, halospec_min = 2, halospec_max = 3
  integer, parameter, public :: halospec_untuned = 0, halospec_tune_same_bits = 1, halospec_tune_any_bits = 2

  integer, parameter :: most_axes = 6

  ! Describes an array without copying it. To keep one for a later call, give the array `target`.
  type, bind(c) :: halospec_array
    private
    type(c_ptr) :: data
    integer(c_int) :: element
    integer(c_size_t) :: extents(3)
  end type

  ! The global grid, and what lies beyond its edges.
  type, public :: halospec_grid
    integer :: nx, ny
    integer :: west_and_east = halospec_closed, south = halospec_closed, north = halospec_closed
  end type

  ! The cells from `first` to `last` of the global grid, as [i, j].
  type, public :: halospec_region
    integer :: first(2) = 1, last(2) = 0
  end type

  ! The box of a distributed array that one rank holds. `order` lists the axes as the rank's array
  ! has them, and is [1, 2, ...] if it is left out. `ghosts` are further cells at both ends of each axis.
  type, public :: halospec_layout
    integer, allocatable :: first(:), last(:), order(:), ghosts(:)
  end type

  type, public, abstract :: halospec_handle
    type(c_ptr), private :: handle = c_null_ptr
  end type
  type, public, extends(halospec_handle) :: halospec_comm
  end type
  type, public, extends(halospec_handle) :: halospec_pattern
  end type
  type, public, extends(halospec_handle) :: halospec_exchange
  end type
  type, public, extends(halospec_handle) :: halospec_cells
    ! This rank's own cells.
    type(halospec_region) :: share
  end type
  type, public, extends(halospec_handle) :: halospec_fft
    ! This rank's parts.
    type(halospec_layout) :: field, spectrum
  end type
  type, public, extends(halospec_handle) :: halospec_transform
    ! The shapes of this rank's arrays: (longitudes, latitudes, levels) and (coefficients, levels).
    integer :: grid_shape(3) = 0, spectral_shape(2) = 0
  end type

  type, bind(c) :: c_grid
    integer(c_size_t) :: nx, ny
    integer(c_int) :: west_and_east, south, north
  end type
  type, bind(c) :: c_region
    integer(c_size_t) :: x_begin, x_end, y_begin, y_end
  end type
  type, bind(c) :: c_ghosts
    integer(c_size_t) :: widths(4)
    integer(c_int) :: corners
  end type
  type, bind(c) :: c_layout
    integer(c_size_t), dimension(most_axes) :: begin = 0, end = 0, order = 0, ghosts = 0
  end type
  type, bind(c) :: c_sizes
    integer(c_size_t) :: grid_shape(3) = 0, spectral_shape(2) = 0
  end type

  interface halospec_array
    module procedure array_r8, array_r4, array_i4, array_c8, array_c4
  end interface
  interface halospec_comm_create
    module procedure comm_from_integer, comm_from_type
  end interface
  interface halospec_cells_sum
    module procedure cells_sum_r8, cells_sum_r4, cells_sum_i4
  end interface
  interface halospec_run
    module procedure run_list, run_r8, run_r4, run_i4, run_c8, run_c4
  end interface
  interface halospec_start
    module procedure start_list, start_r8, start_r4, start_i4, start_c8, start_c4
  end interface
  interface halospec_finish
    module procedure finish_list, finish_r8, finish_r4, finish_i4, finish_c8, finish_c4
  end interface
  interface halospec_fft_forward
    module procedure forward_r8, forward_r4, forward_c8, forward_c4
  end interface
  interface halospec_fft_inverse
    module procedure inverse_r8, inverse_r4, inverse_c8, inverse_c4
  end interface
  interface halospec_synthesis
    module procedure synthesis_r8, synthesis_r4
  end interface
  interface halospec_analysis
    module procedure analysis_r8, analysis_r4
  end interface
  interface halospec_vector_synthesis
    module procedure vector_synthesis_r8, vector_synthesis_r4
  end interface
  interface halospec_vector_analysis
    module procedure vector_analysis_r8, vector_analysis_r4
  end interface

  interface
    type(c_ptr) function c_last_error() bind(c, name='halospec_last_error')
      import
    end function
    integer(c_size_t) function strlen(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
    integer(c_int) function c_free(handle) bind(c, name='halospec_free')
      import
      type(c_ptr), value :: handle
    end function
    integer(c_int) function c_comm_from_fortran(mpi_comm, comm) bind(c, name='halospec_comm_from_fortran')
      import
      integer(c_int), value :: mpi_comm
      type(c_ptr), intent(out) :: comm
    end function
    integer(c_int) function c_comm_set_threads(comm, threads) bind(c, name='halospec_comm_set_threads')
      import
      type(c_ptr), value :: comm
      integer(c_size_t), value :: threads
    end function
    integer(c_int) function c_comm_set_tuning(comm, file, budget) bind(c, name='halospec_comm_set_tuning')
      import
      type(c_ptr), value :: comm
      character(kind=c_char), intent(in) :: file(*)
      real(c_double), value :: budget
    end function
    integer(c_int) function c_cells_from_share(comm, grid, share, cells) bind(c, name='halospec_cells_from_share')
      import
      type(c_ptr), value :: comm
      type(c_grid), intent(in) :: grid
      type(c_region), intent(in) :: share
      type(c_ptr), intent(out) :: cells
    end function
    integer(c_int) function c_cells_in_blocks(comm, grid, px, py, cells) bind(c, name='halospec_cells_in_blocks')
      import
      type(c_ptr), value :: comm
      type(c_grid), intent(in) :: grid
      integer(c_size_t), value :: px, py
      type(c_ptr), intent(out) :: cells
    end function
    integer(c_int) function c_cells_tuned(comm, grid, ghosts, element, levels, settings, cells) &
        bind(c, name='halospec_cells_tuned')
      import
      type(c_ptr), value :: comm
      type(c_grid), intent(in) :: grid
      type(c_ghosts), intent(in) :: ghosts
      integer(c_int), value :: element
      integer(c_size_t), value :: levels
      character(kind=c_char), intent(in) :: settings(*)
      type(c_ptr), intent(out) :: cells
    end function
    integer(c_int) function c_cells_share(cells, share) bind(c, name='halospec_cells_share')
      import
      type(c_ptr), value :: cells
      type(c_region), intent(out) :: share
    end function
    integer(c_int) function c_cells_sum(cells, ghosts, array, total) bind(c, name='halospec_cells_sum')
      import
      type(c_ptr), value :: cells
      type(c_ghosts), intent(in) :: ghosts
      type(halospec_array), intent(in) :: array
      real(c_double), intent(out) :: total
    end function
    integer(c_int) function c_plan_halo(cells, ghosts, arrays, n, positions, adds, settings, halo) &
        bind(c, name='halospec_plan_halo')
      import
      type(c_ptr), value :: cells
      type(c_ghosts), intent(in) :: ghosts
      type(halospec_array), intent(in) :: arrays(*)
      integer(c_size_t), value :: n
      integer(c_int), intent(in) :: positions(*)
      integer(c_int), value :: adds
      character(kind=c_char), intent(in) :: settings(*)
      type(c_ptr), intent(out) :: halo
    end function
    integer(c_int) function c_halo_regions(halo, regions) bind(c, name='halospec_halo_regions')
      import
      type(c_ptr), value :: halo
      type(c_region), intent(out) :: regions(*)
    end function
    integer(c_int) function c_run(exchange, arrays, n) bind(c, name='halospec_run')
      import
      type(c_ptr), value :: exchange
      type(halospec_array), intent(in) :: arrays(*)
      integer(c_size_t), value :: n
    end function
    integer(c_int) function c_start(exchange, arrays, n) bind(c, name='halospec_start')
      import
      type(c_ptr), value :: exchange
      type(halospec_array), intent(in) :: arrays(*)
      integer(c_size_t), value :: n
    end function
    integer(c_int) function c_finish(exchange, arrays, n) bind(c, name='halospec_finish')
      import
      type(c_ptr), value :: exchange
      type(halospec_array), intent(in) :: arrays(*)
      integer(c_size_t), value :: n
    end function
    integer(c_int) function c_progress(exchange) bind(c, name='halospec_progress')
      import
      type(c_ptr), value :: exchange
    end function
    integer(c_int) function c_transport(exchange, text) bind(c, name='halospec_transport')
      import
      type(c_ptr), value :: exchange
      type(c_ptr), intent(out) :: text
    end function
    integer(c_int) function c_pattern_from_indices(comm, roots, leaves, places, ranks, indices, pattern) &
        bind(c, name='halospec_pattern_from_indices')
      import
      type(c_ptr), value :: comm
      integer(c_size_t), value :: roots, leaves
      integer(c_int64_t), intent(in) :: places(*), ranks(*), indices(*)
      type(c_ptr), intent(out) :: pattern
    end function
    integer(c_int) function c_pattern_from_ids(comm, roots, owned, leaves, places, wanted, pattern) &
        bind(c, name='halospec_pattern_from_ids')
      import
      type(c_ptr), value :: comm
      integer(c_size_t), value :: roots, leaves
      integer(c_int64_t), intent(in) :: owned(*), places(*), wanted(*)
      type(c_ptr), intent(out) :: pattern
    end function
    integer(c_int) function c_plan_pattern(pattern, operation, element, n, layers, width, settings, exchange) &
        bind(c, name='halospec_plan_pattern')
      import
      type(c_ptr), value :: pattern
      integer(c_int), value :: operation, element
      integer(c_size_t), value :: n, layers, width
      character(kind=c_char), intent(in) :: settings(*)
      type(c_ptr), intent(out) :: exchange
    end function
    integer(c_int) function c_plan_sum(comm, n, settings, exchange) bind(c, name='halospec_plan_sum')
      import
      type(c_ptr), value :: comm
      integer(c_size_t), value :: n
      character(kind=c_char), intent(in) :: settings(*)
      type(c_ptr), intent(out) :: exchange
    end function
    integer(c_int) function c_plan_exact_sum(comm, n, settings, exchange) bind(c, name='halospec_plan_exact_sum')
      import
      type(c_ptr), value :: comm
      integer(c_size_t), value :: n
      character(kind=c_char), intent(in) :: settings(*)
      type(c_ptr), intent(out) :: exchange
    end function
    integer(c_int) function c_plan_redistribute(comm, element, axes, extents, from, to, settings, exchange) &
        bind(c, name='halospec_plan_redistribute')
      import
      type(c_ptr), value :: comm
      integer(c_int), value :: element
      integer(c_size_t), value :: axes
      integer(c_size_t), intent(in) :: extents(*)
      type(c_layout), intent(in) :: from, to
      character(kind=c_char), intent(in) :: settings(*)
      type(c_ptr), intent(out) :: exchange
    end function
    integer(c_int) function c_plan_fft(comm, element, axes, extents, settings, fft) bind(c, name='halospec_plan_fft')
      import
      type(c_ptr), value :: comm
      integer(c_int), value :: element
      integer(c_size_t), value :: axes
      integer(c_size_t), intent(in) :: extents(*)
      character(kind=c_char), intent(in) :: settings(*)
      type(c_ptr), intent(out) :: fft
    end function
    integer(c_int) function c_fft_layouts(fft, field, spectrum) bind(c, name='halospec_fft_layouts')
      import
      type(c_ptr), value :: fft
      type(c_layout), intent(out) :: field, spectrum
    end function
    integer(c_int) function c_fft_forward(fft, field, spectrum) bind(c, name='halospec_fft_forward')
      import
      type(c_ptr), value :: fft
      type(halospec_array), intent(in) :: field, spectrum
    end function
    integer(c_int) function c_fft_inverse(fft, spectrum, field) bind(c, name='halospec_fft_inverse')
      import
      type(c_ptr), value :: fft
      type(halospec_array), intent(in) :: spectrum, field
    end function
    integer(c_int) function c_plan_transform(comm, problem, element, radius, tuning, settings, transform) &
        bind(c, name='halospec_plan_transform')
      import
      type(c_ptr), value :: comm
      character(kind=c_char), intent(in) :: problem(*), settings(*)
      integer(c_int), value :: element, tuning
      real(c_double), value :: radius
      type(c_ptr), intent(out) :: transform
    end function
    integer(c_int) function c_transform_sizes(transform, sizes) bind(c, name='halospec_transform_sizes')
      import
      type(c_ptr), value :: transform
      type(c_sizes), intent(out) :: sizes
    end function
    integer(c_int) function c_transform_points(transform, longitudes, latitudes) &
        bind(c, name='halospec_transform_points')
      import
      type(c_ptr), value :: transform
      real(c_double), intent(out) :: longitudes(*), latitudes(*)
    end function
    integer(c_int) function c_transform_coefficients(transform, levels, m, n) bind(c, name='halospec_transform_coefficients')
      import
      type(c_ptr), value :: transform
      integer(c_size_t), intent(out) :: levels(*), m(*), n(*)
    end function
    integer(c_int) function c_synthesis(transform, spectra, grid, adjoint) bind(c, name='halospec_synthesis')
      import
      type(c_ptr), value :: transform
      type(halospec_array), intent(in) :: spectra, grid
      integer(c_int), value :: adjoint
    end function
    integer(c_int) function c_analysis(transform, grid, spectra, adjoint) bind(c, name='halospec_analysis')
      import
      type(c_ptr), value :: transform
      type(halospec_array), intent(in) :: grid, spectra
      integer(c_int), value :: adjoint
    end function
    integer(c_int) function c_vector_synthesis(transform, vorticity, divergence, u, v, adjoint) &
        bind(c, name='halospec_vector_synthesis')
      import
      type(c_ptr), value :: transform
      type(halospec_array), intent(in) :: vorticity, divergence, u, v
      integer(c_int), value :: adjoint
    end function
    integer(c_int) function c_vector_analysis(transform, u, v, vorticity, divergence, adjoint) &
        bind(c, name='halospec_vector_analysis')
      import
      type(c_ptr), value :: transform
      type(halospec_array), intent(in) :: u, v, vorticity, divergence
      integer(c_int), value :: adjoint
    end function
  end interface

contains

  ! ---- Errors and conversions

  function halospec_last_error() result(text)
    character(:), allocatable :: text
    text = fortran_text(c_last_error())
  end function

  subroutine check(code, status)
    integer(c_int), intent(in) :: code
    integer, intent(out), optional :: status
    if (present(status)) then
      status = code
    else if (code /= halospec_ok) then
      write (error_unit, '(2a)') 'halospec: ', halospec_last_error()
      error stop 1
    end if
  end subroutine

  function fortran_text(start) result(text)
    type(c_ptr), intent(in) :: start
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(start, letters, [strlen(start)])
    allocate (character(size(letters)) :: text)
    text = transfer(letters, text)
  end function

  function c_text(text)
    character(*), intent(in), optional :: text
    character(:, c_char), allocatable :: c_text
    c_text = c_null_char
    if (present(text)) c_text = trim(text)//c_null_char
  end function

  integer(c_int) function flag(wanted)
    logical, intent(in), optional :: wanted
    flag = 0
    if (present(wanted)) flag = merge(1, 0, wanted)
  end function

  elemental integer(c_size_t) function wide(n)
    integer, intent(in) :: n
    wide = int(n, c_size_t)
  end function

  integer(c_size_t) function one_or(n)
    integer, intent(in), optional :: n
    one_or = 1
    if (present(n)) one_or = n
  end function

  ! Axes beyond the third count as further levels. The library refuses a section with gaps.
  type(halospec_array) function described(element, a) result(array)
    integer, intent(in) :: element
    type(*), intent(in), target :: a(..)
    integer :: axis
    array%data = c_null_ptr
    array%element = element
    array%extents = 1
    do axis = 1, rank(a)
      array%extents(max(1, 4 - axis)) = array%extents(max(1, 4 - axis))*size(a, axis, c_size_t)
    end do
    if (product(array%extents) > 0 .and. is_contiguous(a)) array%data = c_loc(a)
  end function

  type(halospec_array) function array_r8(a) result(array)
    real(c_double), intent(in), target :: a(..)
    array = described(halospec_f64, a)
  end function

  type(halospec_array) function array_r4(a) result(array)
    real(c_float), intent(in), target :: a(..)
    array = described(halospec_f32, a)
  end function

  type(halospec_array) function array_i4(a) result(array)
    integer(c_int32_t), intent(in), target :: a(..)
    array = described(halospec_i32, a)
  end function

  type(halospec_array) function array_c8(a) result(array)
    complex(c_double), intent(in), target :: a(..)
    array = described(halospec_complex_f64, a)
  end function

  type(halospec_array) function array_c4(a) result(array)
    complex(c_float), intent(in), target :: a(..)
    array = described(halospec_complex_f32, a)
  end function

  function listed(element, a, b, c, d) result(arrays)
    integer, intent(in) :: element
    type(*), intent(in), target :: a(..)
    type(*), intent(in), optional, target :: b(..), c(..), d(..)
    type(halospec_array), allocatable :: arrays(:)
    arrays = [described(element, a)]
    if (present(b)) arrays = [arrays, described(element, b)]
    if (present(c)) arrays = [arrays, described(element, c)]
    if (present(d)) arrays = [arrays, described(element, d)]
  end function

  ! ---- Communicators

  subroutine halospec_free(object, status)
    class(halospec_handle), intent(inout) :: object
    integer, intent(out), optional :: status
    call check(c_free(object%handle), status)
    object%handle = c_null_ptr
  end subroutine

  subroutine comm_from_integer(mpi_handle, comm, status)
    integer, intent(in) :: mpi_handle
    type(halospec_comm), intent(out) :: comm
    integer, intent(out), optional :: status
    call check(c_comm_from_fortran(mpi_handle, comm%handle), status)
  end subroutine

  subroutine comm_from_type(mpi_handle, comm, status)
    type(MPI_Comm), intent(in) :: mpi_handle
    type(halospec_comm), intent(out) :: comm
    integer, intent(out), optional :: status
    call comm_from_integer(mpi_handle%MPI_VAL, comm, status)
  end subroutine

  subroutine halospec_comm_set_threads(comm, threads, status)
    type(halospec_comm), intent(in) :: comm
    integer, intent(in) :: threads
    integer, intent(out), optional :: status
    call check(c_comm_set_threads(comm%handle, wide(threads)), status)
  end subroutine

  subroutine halospec_comm_set_tuning(comm, file, budget, status)
    type(halospec_comm), intent(in) :: comm
    character(*), intent(in), optional :: file
    real, intent(in), optional :: budget
    integer, intent(out), optional :: status
    real(c_double) :: seconds
    seconds = 0
    if (present(budget)) seconds = budget
    call check(c_comm_set_tuning(comm%handle, c_text(file), seconds), status)
  end subroutine

  ! ---- Decompositions and halos. `ghosts` is [west, east, south, north].

  type(c_grid) function grid_of(grid)
    type(halospec_grid), intent(in) :: grid
    grid_of = c_grid(grid%nx, grid%ny, grid%west_and_east, grid%south, grid%north)
  end function

  type(c_ghosts) function ghosts_of(ghosts, corners)
    integer, intent(in) :: ghosts(4)
    logical, intent(in), optional :: corners
    ghosts_of = c_ghosts(wide(ghosts), flag(corners))
  end function

  elemental type(halospec_region) function region_of(region)
    type(c_region), intent(in) :: region
    region_of = halospec_region(int([region%x_begin, region%y_begin]) + 1, int([region%x_end, region%y_end]))
  end function

  subroutine read_share(code, cells, status)
    integer(c_int), value :: code
    type(halospec_cells), intent(inout) :: cells
    integer, intent(out), optional :: status
    type(c_region) :: share
    if (code == halospec_ok) code = c_cells_share(cells%handle, share)
    if (code == halospec_ok) cells%share = region_of(share)
    call check(code, status)
  end subroutine

  subroutine halospec_cells_from_share(comm, grid, first, last, cells, status)
    type(halospec_comm), intent(in) :: comm
    type(halospec_grid), intent(in) :: grid
    integer, intent(in) :: first(2), last(2)
    type(halospec_cells), intent(out) :: cells
    integer, intent(out), optional :: status
    integer(c_int) :: code
    code = c_cells_from_share(comm%handle, grid_of(grid), c_region(first(1) - 1, last(1), first(2) - 1, last(2)), &
                              cells%handle)
    call read_share(code, cells, status)
  end subroutine

  subroutine halospec_cells_in_blocks(comm, grid, px, py, cells, status)
    type(halospec_comm), intent(in) :: comm
    type(halospec_grid), intent(in) :: grid
    integer, intent(in) :: px, py
    type(halospec_cells), intent(out) :: cells
    integer, intent(out), optional :: status
    integer(c_int) :: code
    code = c_cells_in_blocks(comm%handle, grid_of(grid), wide(px), wide(py), cells%handle)
    call read_share(code, cells, status)
  end subroutine

  subroutine halospec_cells_tuned(comm, grid, ghosts, element, cells, levels, corners, settings, status)
    type(halospec_comm), intent(in) :: comm
    type(halospec_grid), intent(in) :: grid
    integer, intent(in) :: ghosts(4), element
    type(halospec_cells), intent(out) :: cells
    integer, intent(in), optional :: levels
    logical, intent(in), optional :: corners
    character(*), intent(in), optional :: settings
    integer, intent(out), optional :: status
    integer(c_int) :: code
    code = c_cells_tuned(comm%handle, grid_of(grid), ghosts_of(ghosts, corners), element, one_or(levels), &
                         c_text(settings), cells%handle)
    call read_share(code, cells, status)
  end subroutine

  subroutine cells_sum_r8(cells, ghosts, a, total, status)
    type(halospec_cells), intent(in) :: cells
    integer, intent(in) :: ghosts(4)
    real(c_double), intent(in), target :: a(..)
    real(c_double), intent(out) :: total
    integer, intent(out), optional :: status
    call check(c_cells_sum(cells%handle, ghosts_of(ghosts), array_r8(a), total), status)
  end subroutine

  subroutine cells_sum_r4(cells, ghosts, a, total, status)
    type(halospec_cells), intent(in) :: cells
    integer, intent(in) :: ghosts(4)
    real(c_float), intent(in), target :: a(..)
    real(c_double), intent(out) :: total
    integer, intent(out), optional :: status
    call check(c_cells_sum(cells%handle, ghosts_of(ghosts), array_r4(a), total), status)
  end subroutine

  subroutine cells_sum_i4(cells, ghosts, a, total, status)
    type(halospec_cells), intent(in) :: cells
    integer, intent(in) :: ghosts(4)
    integer(c_int32_t), intent(in), target :: a(..)
    real(c_double), intent(out) :: total
    integer, intent(out), optional :: status
    call check(c_cells_sum(cells%handle, ghosts_of(ghosts), array_i4(a), total), status)
  end subroutine

  subroutine halospec_plan_halo(cells, ghosts, arrays, halo, corners, positions, adds, settings, status)
    type(halospec_cells), intent(in) :: cells
    integer, intent(in) :: ghosts(4)
    type(halospec_array), intent(in) :: arrays(:)
    type(halospec_exchange), intent(out) :: halo
    logical, intent(in), optional :: corners, adds
    integer, intent(in), optional :: positions(:)
    character(*), intent(in), optional :: settings
    integer, intent(out), optional :: status
    integer(c_int) :: places(size(arrays))
    places = halospec_centre
    ! The library refuses the position -1, which stands for a list of the wrong length.
    if (present(positions)) places = reshape(positions, shape(places), pad=[-1])
    call check(c_plan_halo(cells%handle, ghosts_of(ghosts, corners), arrays, size(arrays, kind=c_size_t), places, &
                           flag(adds), c_text(settings), halo%handle), status)
  end subroutine

  subroutine halospec_halo_regions(halo, interior, rim, status)
    type(halospec_exchange), intent(in) :: halo
    type(halospec_region), intent(out) :: interior, rim(4)
    integer, intent(out), optional :: status
    type(c_region) :: regions(5)
    regions = c_region(0, 0, 0, 0)
    call check(c_halo_regions(halo%handle, regions), status)
    interior = region_of(regions(1))
    rim = region_of(regions(2:))
  end subroutine

  ! ---- Exchanges take up to four arrays of one type, or a list of any number.

  subroutine run_list(exchange, arrays, status)
    type(halospec_exchange), intent(in) :: exchange
    type(halospec_array), intent(in) :: arrays(:)
    integer, intent(out), optional :: status
    call check(c_run(exchange%handle, arrays, wide(size(arrays))), status)
  end subroutine

  subroutine run_r8(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    real(c_double), target :: a(..)
    real(c_double), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call run_list(exchange, listed(halospec_f64, a, b, c, d), status)
  end subroutine

  subroutine run_r4(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    real(c_float), target :: a(..)
    real(c_float), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call run_list(exchange, listed(halospec_f32, a, b, c, d), status)
  end subroutine

  subroutine run_i4(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    integer(c_int32_t), target :: a(..)
    integer(c_int32_t), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call run_list(exchange, listed(halospec_i32, a, b, c, d), status)
  end subroutine

  subroutine run_c8(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    complex(c_double), target :: a(..)
    complex(c_double), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call run_list(exchange, listed(halospec_complex_f64, a, b, c, d), status)
  end subroutine

  subroutine run_c4(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    complex(c_float), target :: a(..)
    complex(c_float), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call run_list(exchange, listed(halospec_complex_f32, a, b, c, d), status)
  end subroutine

  subroutine start_list(exchange, arrays, status)
    type(halospec_exchange), intent(in) :: exchange
    type(halospec_array), intent(in) :: arrays(:)
    integer, intent(out), optional :: status
    call check(c_start(exchange%handle, arrays, wide(size(arrays))), status)
  end subroutine

  subroutine start_r8(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    real(c_double), target :: a(..)
    real(c_double), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call start_list(exchange, listed(halospec_f64, a, b, c, d), status)
  end subroutine

  subroutine start_r4(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    real(c_float), target :: a(..)
    real(c_float), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call start_list(exchange, listed(halospec_f32, a, b, c, d), status)
  end subroutine

  subroutine start_i4(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    integer(c_int32_t), target :: a(..)
    integer(c_int32_t), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call start_list(exchange, listed(halospec_i32, a, b, c, d), status)
  end subroutine

  subroutine start_c8(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    complex(c_double), target :: a(..)
    complex(c_double), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call start_list(exchange, listed(halospec_complex_f64, a, b, c, d), status)
  end subroutine

  subroutine start_c4(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    complex(c_float), target :: a(..)
    complex(c_float), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call start_list(exchange, listed(halospec_complex_f32, a, b, c, d), status)
  end subroutine

  subroutine finish_list(exchange, arrays, status)
    type(halospec_exchange), intent(in) :: exchange
    type(halospec_array), intent(in) :: arrays(:)
    integer, intent(out), optional :: status
    call check(c_finish(exchange%handle, arrays, wide(size(arrays))), status)
  end subroutine

  subroutine finish_r8(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    real(c_double), target :: a(..)
    real(c_double), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call finish_list(exchange, listed(halospec_f64, a, b, c, d), status)
  end subroutine

  subroutine finish_r4(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    real(c_float), target :: a(..)
    real(c_float), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call finish_list(exchange, listed(halospec_f32, a, b, c, d), status)
  end subroutine

  subroutine finish_i4(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    integer(c_int32_t), target :: a(..)
    integer(c_int32_t), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call finish_list(exchange, listed(halospec_i32, a, b, c, d), status)
  end subroutine

  subroutine finish_c8(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    complex(c_double), target :: a(..)
    complex(c_double), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call finish_list(exchange, listed(halospec_complex_f64, a, b, c, d), status)
  end subroutine

  subroutine finish_c4(exchange, a, b, c, d, status)
    type(halospec_exchange), intent(in) :: exchange
    complex(c_float), target :: a(..)
    complex(c_float), optional, target :: b(..), c(..), d(..)
    integer, intent(out), optional :: status
    call finish_list(exchange, listed(halospec_complex_f32, a, b, c, d), status)
  end subroutine

  subroutine halospec_progress(exchange, status)
    type(halospec_exchange), intent(in) :: exchange
    integer, intent(out), optional :: status
    call check(c_progress(exchange%handle), status)
  end subroutine

  subroutine halospec_transport(exchange, name, status)
    type(halospec_exchange), intent(in) :: exchange
    character(:), allocatable, intent(out) :: name
    integer, intent(out), optional :: status
    type(c_ptr) :: text
    integer(c_int) :: code
    code = c_transport(exchange%handle, text)
    name = ''
    if (code == halospec_ok) name = fortran_text(text)
    call check(code, status)
  end subroutine

  ! ---- Patterns and sums

  ! `n` indices from 0. The library refuses the index -1, which stands for a list that is too short.
  function from_zero(n, indices) result(shifted)
    integer, intent(in) :: n
    integer, intent(in), optional :: indices(:)
    integer(c_int64_t) :: shifted(n)
    integer :: i
    shifted = [(i - 1, i=1, n)]
    if (present(indices)) shifted = reshape(indices - 1, [n], pad=[-1])
  end function

  subroutine halospec_pattern_from_indices(comm, roots, root_ranks, root_indices, pattern, leaf_indices, status)
    type(halospec_comm), intent(in) :: comm
    integer, intent(in) :: roots, root_ranks(:), root_indices(:)
    type(halospec_pattern), intent(out) :: pattern
    integer, intent(in), optional :: leaf_indices(:)
    integer, intent(out), optional :: status
    integer :: n
    n = size(root_ranks)
    call check(c_pattern_from_indices(comm%handle, wide(roots), wide(n), from_zero(n, leaf_indices), &
                                      int(root_ranks, c_int64_t), from_zero(n, root_indices), pattern%handle), status)
  end subroutine

  subroutine halospec_pattern_from_ids(comm, owned, wanted, pattern, leaf_indices, status)
    type(halospec_comm), intent(in) :: comm
    integer(c_int64_t), intent(in) :: owned(:), wanted(:)
    type(halospec_pattern), intent(out) :: pattern
    integer, intent(in), optional :: leaf_indices(:)
    integer, intent(out), optional :: status
    call check(c_pattern_from_ids(comm%handle, wide(size(owned)), owned, wide(size(wanted)), &
                                  from_zero(size(wanted), leaf_indices), wanted, pattern%handle), status)
  end subroutine

  ! Each of the `arrays` arrays has the shape (width, points, layers).
  subroutine halospec_plan_pattern(pattern, operation, element, exchange, arrays, layers, width, settings, status)
    type(halospec_pattern), intent(in) :: pattern
    integer, intent(in) :: operation, element
    type(halospec_exchange), intent(out) :: exchange
    integer, intent(in), optional :: arrays, layers, width
    character(*), intent(in), optional :: settings
    integer, intent(out), optional :: status
    call check(c_plan_pattern(pattern%handle, operation, element, one_or(arrays), one_or(layers), one_or(width), &
                              c_text(settings), exchange%handle), status)
  end subroutine

  subroutine halospec_plan_sum(comm, n, exchange, settings, status)
    type(halospec_comm), intent(in) :: comm
    integer, intent(in) :: n
    type(halospec_exchange), intent(out) :: exchange
    character(*), intent(in), optional :: settings
    integer, intent(out), optional :: status
    call check(c_plan_sum(comm%handle, wide(n), c_text(settings), exchange%handle), status)
  end subroutine

  subroutine halospec_plan_exact_sum(comm, n, exchange, settings, status)
    type(halospec_comm), intent(in) :: comm
    integer, intent(in) :: n
    type(halospec_exchange), intent(out) :: exchange
    character(*), intent(in), optional :: settings
    integer, intent(out), optional :: status
    call check(c_plan_exact_sum(comm%handle, wide(n), c_text(settings), exchange%handle), status)
  end subroutine

  ! ---- Redistributions and FFTs. C numbers the axes the other way round.

  ! The first `axes` entries of `list` in reverse, with `missing` for those that it lacks.
  function reversed(list, axes, missing)
    integer, allocatable, intent(in) :: list(:)
    integer, intent(in) :: axes, missing
    integer(c_size_t) :: reversed(axes)
    reversed = missing
    if (allocated(list)) reversed(axes:1:-1) = reshape(list, [axes], pad=[missing])
  end function

  type(c_layout) function layout_of(layout, axes)
    type(halospec_layout), intent(in) :: layout
    integer, intent(in) :: axes
    layout_of = c_layout()
    if (axes > most_axes) return
    layout_of%begin(:axes) = reversed(layout%first, axes, 1) - 1
    layout_of%end(:axes) = reversed(layout%last, axes, 0)
    layout_of%order(:axes) = axes - reversed(layout%order, axes, axes)
    layout_of%ghosts(:axes) = reversed(layout%ghosts, axes, 0)
  end function

  subroutine read_layout(own, axes, layout)
    type(c_layout), intent(in) :: own
    integer, intent(in) :: axes
    type(halospec_layout), intent(out) :: layout
    layout%first = int(own%begin(axes:1:-1)) + 1
    layout%last = int(own%end(axes:1:-1))
    layout%order = axes - int(own%order(axes:1:-1))
  end subroutine

  subroutine halospec_plan_redistribute(comm, element, extents, from, to, exchange, settings, status)
    type(halospec_comm), intent(in) :: comm
    integer, intent(in) :: element, extents(:)
    type(halospec_layout), intent(in) :: from, to
    type(halospec_exchange), intent(out) :: exchange
    character(*), intent(in), optional :: settings
    integer, intent(out), optional :: status
    integer :: axes
    axes = size(extents)
    call check(c_plan_redistribute(comm%handle, element, wide(axes), wide(extents(axes:1:-1)), layout_of(from, axes), &
                                   layout_of(to, axes), c_text(settings), exchange%handle), status)
  end subroutine

  subroutine halospec_plan_fft(comm, element, extents, fft, settings, status)
    type(halospec_comm), intent(in) :: comm
    integer, intent(in) :: element, extents(:)
    type(halospec_fft), intent(out) :: fft
    character(*), intent(in), optional :: settings
    integer, intent(out), optional :: status
    type(c_layout) :: field, spectrum
    integer :: axes, code
    axes = size(extents)
    code = c_plan_fft(comm%handle, element, wide(axes), wide(extents(axes:1:-1)), c_text(settings), fft%handle)
    if (code == halospec_ok) code = c_fft_layouts(fft%handle, field, spectrum)
    if (code == halospec_ok) call read_layout(field, axes, fft%field)
    if (code == halospec_ok) call read_layout(spectrum, axes, fft%spectrum)
    call check(code, status)
  end subroutine

  subroutine forward_r8(fft, field, spectrum, status)
    type(halospec_fft), intent(in) :: fft
    real(c_double), intent(in), target :: field(..)
    complex(c_double), intent(inout), target :: spectrum(..)
    integer, intent(out), optional :: status
    call check(c_fft_forward(fft%handle, array_r8(field), array_c8(spectrum)), status)
  end subroutine

  subroutine inverse_r8(fft, spectrum, field, status)
    type(halospec_fft), intent(in) :: fft
    complex(c_double), intent(inout), target :: spectrum(..)
    real(c_double), intent(inout), target :: field(..)
    integer, intent(out), optional :: status
    call check(c_fft_inverse(fft%handle, array_c8(spectrum), array_r8(field)), status)
  end subroutine

  subroutine forward_r4(fft, field, spectrum, status)
    type(halospec_fft), intent(in) :: fft
    real(c_float), intent(in), target :: field(..)
    complex(c_float), intent(inout), target :: spectrum(..)
    integer, intent(out), optional :: status
    call check(c_fft_forward(fft%handle, array_r4(field), array_c4(spectrum)), status)
  end subroutine

  subroutine inverse_r4(fft, spectrum, field, status)
    type(halospec_fft), intent(in) :: fft
    complex(c_float), intent(inout), target :: spectrum(..)
    real(c_float), intent(inout), target :: field(..)
    integer, intent(out), optional :: status
    call check(c_fft_inverse(fft%handle, array_c4(spectrum), array_r4(field)), status)
  end subroutine

  subroutine forward_c8(fft, field, spectrum, status)
    type(halospec_fft), intent(in) :: fft
    complex(c_double), intent(in), target :: field(..)
    complex(c_double), intent(inout), target :: spectrum(..)
    integer, intent(out), optional :: status
    call check(c_fft_forward(fft%handle, array_c8(field), array_c8(spectrum)), status)
  end subroutine

  subroutine inverse_c8(fft, spectrum, field, status)
    type(halospec_fft), intent(in) :: fft
    complex(c_double), intent(inout), target :: spectrum(..)
    complex(c_double), intent(inout), target :: field(..)
    integer, intent(out), optional :: status
    call check(c_fft_inverse(fft%handle, array_c8(spectrum), array_c8(field)), status)
  end subroutine

  subroutine forward_c4(fft, field, spectrum, status)
    type(halospec_fft), intent(in) :: fft
    complex(c_float), intent(in), target :: field(..)
    complex(c_float), intent(inout), target :: spectrum(..)
    integer, intent(out), optional :: status
    call check(c_fft_forward(fft%handle, array_c4(field), array_c4(spectrum)), status)
  end subroutine

  subroutine inverse_c4(fft, spectrum, field, status)
    type(halospec_fft), intent(in) :: fft
    complex(c_float), intent(inout), target :: spectrum(..)
    complex(c_float), intent(inout), target :: field(..)
    integer, intent(out), optional :: status
    call check(c_fft_inverse(fft%handle, array_c4(spectrum), array_c4(field)), status)
  end subroutine

  ! ---- Spherical harmonic transforms. An adjoint reads the arrays that its transform writes.

  subroutine halospec_plan_transform(comm, problem, element, transform, radius, tuning, settings, status)
    type(halospec_comm), intent(in) :: comm
    character(*), intent(in) :: problem
    integer, intent(in) :: element
    type(halospec_transform), intent(out) :: transform
    real(c_double), intent(in), optional :: radius
    integer, intent(in), optional :: tuning
    character(*), intent(in), optional :: settings
    integer, intent(out), optional :: status
    type(c_sizes) :: sizes
    real(c_double) :: metres
    integer :: search, code
    metres = 0
    if (present(radius)) metres = radius
    search = halospec_untuned
    if (present(tuning)) search = tuning
    code = c_plan_transform(comm%handle, c_text(problem), element, metres, search, c_text(settings), transform%handle)
    if (code == halospec_ok) code = c_transform_sizes(transform%handle, sizes)
    transform%grid_shape = int(sizes%grid_shape(3:1:-1))
    transform%spectral_shape = int(sizes%spectral_shape(2:1:-1))
    call check(code, status)
  end subroutine

  ! The angles in radians of each of this rank's points on one level.
  subroutine halospec_transform_points(transform, longitudes, latitudes, status)
    type(halospec_transform), intent(in) :: transform
    real(c_double), allocatable, intent(out) :: longitudes(:, :), latitudes(:, :)
    integer, intent(out), optional :: status
    allocate (longitudes(transform%grid_shape(1), transform%grid_shape(2)))
    allocate (latitudes, mold=longitudes)
    call check(c_transform_points(transform%handle, longitudes, latitudes), status)
  end subroutine

  ! The levels of this rank's spectral arrays, and the wavenumber and degree of each coefficient.
  subroutine halospec_transform_coefficients(transform, levels, m, n, status)
    type(halospec_transform), intent(in) :: transform
    integer, allocatable, intent(out) :: levels(:), m(:), n(:)
    integer, intent(out), optional :: status
    integer(c_size_t), allocatable :: indices(:), wavenumbers(:), degrees(:)
    allocate (indices(transform%spectral_shape(2)), source=0_c_size_t)
    allocate (wavenumbers(transform%spectral_shape(1)), degrees(transform%spectral_shape(1)), source=0_c_size_t)
    call check(c_transform_coefficients(transform%handle, indices, wavenumbers, degrees), status)
    levels = int(indices) + 1
    m = int(wavenumbers)
    n = int(degrees)
  end subroutine

  subroutine synthesis_r8(transform, spectra, grid, adjoint, status)
    type(halospec_transform), intent(in) :: transform
    complex(c_double), target :: spectra(..)
    real(c_double), target :: grid(..)
    logical, intent(in), optional :: adjoint
    integer, intent(out), optional :: status
    call check(c_synthesis(transform%handle, array_c8(spectra), array_r8(grid), flag(adjoint)), status)
  end subroutine

  subroutine analysis_r8(transform, grid, spectra, adjoint, status)
    type(halospec_transform), intent(in) :: transform
    real(c_double), target :: grid(..)
    complex(c_double), target :: spectra(..)
    logical, intent(in), optional :: adjoint
    integer, intent(out), optional :: status
    call check(c_analysis(transform%handle, array_r8(grid), array_c8(spectra), flag(adjoint)), status)
  end subroutine

  subroutine vector_synthesis_r8(transform, vorticity, divergence, u, v, adjoint, status)
    type(halospec_transform), intent(in) :: transform
    complex(c_double), target :: vorticity(..), divergence(..)
    real(c_double), target :: u(..), v(..)
    logical, intent(in), optional :: adjoint
    integer, intent(out), optional :: status
    call check(c_vector_synthesis(transform%handle, array_c8(vorticity), array_c8(divergence), &
                                  array_r8(u), array_r8(v), flag(adjoint)), status)
  end subroutine

  subroutine vector_analysis_r8(transform, u, v, vorticity, divergence, adjoint, status)
    type(halospec_transform), intent(in) :: transform
    real(c_double), target :: u(..), v(..)
    complex(c_double), target :: vorticity(..), divergence(..)
    logical, intent(in), optional :: adjoint
    integer, intent(out), optional :: status
    call check(c_vector_analysis(transform%handle, array_r8(u), array_r8(v), &
                                 array_c8(vorticity), array_c8(divergence), flag(adjoint)), status)
  end subroutine

  subroutine synthesis_r4(transform, spectra, grid, adjoint, status)
    type(halospec_transform), intent(in) :: transform
    complex(c_float), target :: spectra(..)
    real(c_float), target :: grid(..)
    logical, intent(in), optional :: adjoint
    integer, intent(out), optional :: status
    call check(c_synthesis(transform%handle, array_c4(spectra), array_r4(grid), flag(adjoint)), status)
  end subroutine

  subroutine analysis_r4(transform, grid, spectra, adjoint, status)
    type(halospec_transform), intent(in) :: transform
    real(c_float), target :: grid(..)
    complex(c_float), target :: spectra(..)
    logical, intent(in), optional :: adjoint
    integer, intent(out), optional :: status
    call check(c_analysis(transform%handle, array_r4(grid), array_c4(spectra), flag(adjoint)), status)
  end subroutine

  subroutine vector_synthesis_r4(transform, vorticity, divergence, u, v, adjoint, status)
    type(halospec_transform), intent(in) :: transform
    complex(c_float), target :: vorticity(..), divergence(..)
    real(c_float), target :: u(..), v(..)
    logical, intent(in), optional :: adjoint
    integer, intent(out), optional :: status
    call check(c_vector_synthesis(transform%handle, array_c4(vorticity), array_c4(divergence), &
                                  array_r4(u), array_r4(v), flag(adjoint)), status)
  end subroutine

  subroutine vector_analysis_r4(transform, u, v, vorticity, divergence, adjoint, status)
    type(halospec_transform), intent(in) :: transform
    real(c_float), target :: u(..), v(..)
    complex(c_float), target :: vorticity(..), divergence(..)
    logical, intent(in), optional :: adjoint
    integer, intent(out), optional :: status
    call check(c_vector_analysis(transform%handle, array_r4(u), array_r4(v), &
                                 array_c4(vorticity), array_c4(divergence), flag(adjoint)), status)
  end subroutine

end module
