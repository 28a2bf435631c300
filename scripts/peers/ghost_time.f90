! Mod_Comm's ghosting of one 576x361x55 array in bands of rows, with three ghost rows on each side.
! The argument `halospec` or `sendrecv` chooses the way. Prints the median seconds of an update.
! As in `bench-cli ghost`, a sample is 500 updates, each of which first renews the rows that are sent.
program ghost_time
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use halospec
  implicit none

  integer, parameter :: nx = 576, ny = 361, nz = 55, width = 3, samples = 21, updates = 500
  real(real64), allocatable :: q(:, :, :), sent(:, :, :), received(:, :, :)
  real(real64) :: seconds(samples)
  character(16) :: way
  integer :: rank, ranks, south, north, sample, update, turn
  type(halospec_comm) :: comm
  type(halospec_cells) :: cells
  type(halospec_exchange) :: halo

  call get_command_argument(1, way)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  south = rank*ny/ranks + 1
  north = (rank + 1)*ny/ranks
  allocate (q(nx, south - width:north + width, nz), sent(nx, width, nz), received(nx, width, nz), source=0.0_real64)
  if (way == 'halospec') then
    call halospec_comm_create(MPI_COMM_WORLD, comm)
    call halospec_cells_from_share(comm, halospec_grid(nx, ny), [1, south], [nx, north], cells)
    call halospec_plan_halo(cells, [0, 0, width, width], [halospec_array(q)], halo)
  end if

  turn = 0
  do sample = 1, samples
    call MPI_Barrier(MPI_COMM_WORLD)
    seconds(sample) = MPI_Wtime()
    do update = 1, updates
      turn = turn + 1
      if (rank > 0) q(:, south:south + width - 1, :) = turn
      if (rank < ranks - 1) q(:, north - width + 1:north, :) = turn
      if (way == 'halospec') then
        call halospec_run(halo, q)
      else
        ! Even ranks start to the north and odd ones to the south, so that pairs swap together.
        call swap(merge(1, -1, mod(rank, 2) == 0))
        call swap(merge(-1, 1, mod(rank, 2) == 0))
      end if
    end do
    seconds(sample) = (MPI_Wtime() - seconds(sample))/updates
  end do
  if (rank > 0 .and. any(nint(q(:, south - width:south - 1, :)) /= turn)) error stop 'wrong ghosts'
  if (rank < ranks - 1 .and. any(nint(q(:, north + 1:, :)) /= turn)) error stop 'wrong ghosts'

  call MPI_Allreduce(MPI_IN_PLACE, seconds, samples, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD)
  if (rank == 0) print '(es12.5)', minval(seconds, [(2*count(seconds <= seconds(sample)) > samples, sample=1, samples)])
  call MPI_Finalize()

contains

  subroutine swap(step)
    integer, intent(in) :: step
    integer :: edge, ghost
    if (rank + step < 0 .or. rank + step >= ranks) return
    edge = merge(north - width + 1, south, step > 0)
    ghost = edge + step*width
    sent = q(:, edge:edge + width - 1, :)
    call MPI_Sendrecv(sent, size(sent), MPI_DOUBLE_PRECISION, rank + step, 0, &
                      received, size(received), MPI_DOUBLE_PRECISION, rank + step, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    q(:, ghost:ghost + width - 1, :) = received
  end subroutine

end program
