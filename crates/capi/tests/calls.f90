! Checks the Fortran module on two ranks: its order of axes, its indices, and its refusals.
program calls
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use mpi
  use halospec
  implicit none

  type(halospec_comm) :: comm
  integer :: rank, status

  call MPI_Init(status)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  call halospec_comm_create(MPI_COMM_WORLD, comm)
  call halospec_comm_set_threads(comm, 1)
  call halospec_comm_set_tuning(comm, budget=0.05)
  call halos()
  call patterns_and_sums()
  call arrays()
  call transforms()
  call halospec_free(comm)
  call MPI_Finalize(status)

contains

  subroutine require(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what//'; the last error is: '//halospec_last_error()
  end subroutine

  ! Checks that the latest call has failed, and that its message on rank 1 holds `cause`.
  subroutine refused(cause)
    character(*), intent(in) :: cause
    character(:), allocatable :: message
    message = halospec_last_error()
    call require(status /= halospec_ok .and. (rank == 0 .or. index(message, cause) > 0), cause)
  end subroutine

  subroutine halos()
    type(halospec_cells) :: cells
    type(halospec_exchange) :: halo, copy, never
    type(halospec_region) :: interior, rim(4)
    integer, allocatable :: mask(:, :, :)
    real(real32), allocatable :: u(:, :), v(:, :), wide(:, :)
    real(real64) :: total
    character(:), allocatable :: transport
    integer :: i, j, k, west, east

    call halospec_cells_in_blocks(comm, halospec_grid(8, 3, west_and_east=halospec_periodic), 2, 1, cells)
    west = cells%share%first(1)
    east = cells%share%last(1)
    call require(west == 4*rank + 1 .and. east == 4*rank + 4 .and. cells%share%last(2) == 3, 'the share')
    allocate (mask(west - 1:east + 1, 3, 2), source=0)
    mask(west:east, :, :) = reshape([(((100*k + 10*j + i, i=west, east), j=1, 3), k=1, 2)], [4, 3, 2])
    call halospec_plan_halo(cells, [1, 1, 0, 0], [halospec_array(mask)], halo)
    call halospec_run(halo, mask)
    call require(mask(west - 1, 3, 2) == 230 + 8 - 4*rank .and. mask(east + 1, 1, 1) == 110 + 5 - 4*rank, 'ghosts')
    call halospec_halo_regions(halo, interior, rim)
    call require(all(interior%first == [west + 1, 1]) .and. all(interior%last == [east - 1, 3]), 'the interior')
    call halospec_cells_sum(cells, [1, 1, 0, 0], mask, total)
    call require(nint(total) == 48*150 + 48*20 + 6*36, 'the sum of the cells')

    allocate (u(west - 1:east + 1, 3), v(west - 1:east + 1, 3), wide(12, 3), source=real(rank, real32))
    call halospec_plan_halo(cells, [1, 1, 0, 0], [halospec_array(u), halospec_array(v)], halo, settings='persistent')
    call halospec_transport(halo, transport)
    call require(transport == 'persistent', 'the transport')
    call halospec_start(halo, u, v)
    call halospec_progress(halo)
    call halospec_finish(halo, u, v)
    call require(nint(v(west - 1, 2)) == 1 - rank, 'the second field')

    ! An error on rank 1 alone fails the update on both ranks.
    call halospec_run(halo, u, wide(1:6*(1 + rank):1 + rank, :), status=status)
    call refused('not contiguous')
    call halospec_run(halo, u, v(:, 1:3 - rank), status=status)
    call refused('has the shape')
    call halospec_run(halo, u, status=status)
    call refused('takes 2 arrays')
    call halospec_run(halo, mask, status=status)
    call refused('')
    call halospec_run(halo, u, v)

    call halospec_run(never, u, v, status=status)
    call refused('is null')
    copy = halo
    call halospec_free(halo)
    call halospec_run(copy, u, v, status=status)
    call refused('has been freed')
    call halospec_cells_from_share(comm, halospec_grid(8, 3), [1, 1], [8 - 4*rank, 3], cells, status)
    call refused('')
    call halospec_cells_tuned(comm, halospec_grid(8, 1), [1, 1, 0, 0], halospec_f32, cells)
    call require(cells%share%first(1) == 4*rank + 1, 'the tuned share')
  end subroutine

  subroutine patterns_and_sums()
    type(halospec_pattern) :: pattern
    type(halospec_exchange) :: plan
    real(real64) :: points(3), total(1)

    points = [1, 2, 0] + 10*rank
    call halospec_pattern_from_indices(comm, 2, [1 - rank], [2], pattern, leaf_indices=[3])
    call halospec_plan_pattern(pattern, halospec_broadcast, halospec_f64, plan)
    call halospec_run(plan, points)
    call require(nint(points(3)) == 12 - 10*rank, 'a broadcast')
    call halospec_pattern_from_ids(comm, [7_int64 + rank], [8_int64 - rank], pattern, leaf_indices=[2])
    call halospec_plan_pattern(pattern, halospec_max, halospec_f64, plan)
    call halospec_run(plan, points(1:2))
    call require(nint(points(1)) == 12 - rank, 'a maximum')
    call halospec_pattern_from_indices(comm, 2, [1 - rank], [1 - rank], pattern, status=status)
    call refused('too small')

    call halospec_plan_exact_sum(comm, 1, plan)
    call halospec_run(plan, [1e30_real64*(1 - 2*rank), 0.5_real64], total)
    call halospec_plan_sum(comm, 1, plan)
    call halospec_run(plan, total)
    call require(nint(total(1)) == 2, 'the sums')
  end subroutine

  subroutine arrays()
    type(halospec_exchange) :: plan
    type(halospec_fft) :: fft
    real(real32) :: column(4, 1), rows(2, 2), back(4, 1)
    complex(real32), allocatable :: spectrum(:, :)
    integer :: i

    ! From one column of a(4, 2) on each rank to two of its rows, transposed.
    column(:, 1) = [(i + 10*(rank + 1), i=1, 4)]
    call halospec_plan_redistribute(comm, halospec_f32, [4, 2], halospec_layout([1, rank + 1], [4, rank + 1]), &
                                    halospec_layout([2*rank + 1, 1], [2*rank + 2, 2], order=[2, 1]), plan)
    call halospec_run(plan, column, rows)
    call require(all(nint(rows) == reshape([11, 21, 12, 22] + 2*rank, [2, 2])), 'a redistribution')

    call halospec_plan_fft(comm, halospec_f32, [4, 2], fft)
    call require(all(fft%field%first == [1, rank + 1]) .and. all(fft%spectrum%order == [1, 2]), 'the layouts')
    allocate (spectrum(fft%spectrum%first(1):fft%spectrum%last(1), 2))
    call halospec_fft_forward(fft, column, spectrum)
    if (rank == 0) call require(abs(spectrum(1, 1) - 140) + abs(spectrum(1, 2) + 40) < 1e-4, 'an FFT')
    call halospec_fft_inverse(fft, spectrum, back)
    call require(all(abs(back - column) < 1e-4), 'an inverse FFT')
  end subroutine

  subroutine transforms()
    type(halospec_transform) :: transform
    real(real64), allocatable :: lon(:, :), lat(:, :)
    real(real32), allocatable :: grid(:, :), back(:, :)
    complex(real32), allocatable :: spectra(:), pulled(:)
    integer, allocatable :: levels(:), m(:), n(:)
    real(real64) :: products(2)
    type(halospec_exchange) :: plan

    call halospec_plan_transform(comm, 'T10', halospec_f32, transform)
    call halospec_transform_points(transform, lon, lat)
    call halospec_transform_coefficients(transform, levels, m, n)
    call require(all(levels == [1]), 'the levels')
    allocate (grid(size(lon, 1), size(lon, 2)), source=real(cos(lat)*cos(lon), real32))
    allocate (spectra(transform%spectral_shape(1)), pulled(transform%spectral_shape(1)))
    allocate (back, mold=grid)
    call halospec_analysis(transform, grid, spectra)
    call require(all(abs(spectra) > 1e-5 .eqv. (m == 1 .and. n == 1)), 'an analysis')
    call halospec_synthesis(transform, spectra, back)
    call require(all(abs(back - grid) < 1e-5), 'a synthesis')

    call halospec_synthesis(transform, pulled, grid, adjoint=.true.)
    products = [sum(back*grid), sum(real(spectra*conjg(pulled)))]
    call halospec_plan_sum(comm, 2, plan)
    call halospec_run(plan, products)
    call require(abs(products(1)/products(2) - 1) < 1e-5, 'an adjoint')

    deallocate (back)
    allocate (back(size(grid, 2), size(grid, 1)), source=0.0)
    call halospec_analysis(transform, back, spectra, status=status)
    call refused('has the shape')
  end subroutine

end program
