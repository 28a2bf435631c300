! The heat equation with overlapped halo updates, in a model that already has its bands of rows.
! It exits with 0 only on a right answer.
!
!     mpifort $(pkg-config --variable=fortran_module halospec) heat.f90 $(pkg-config --libs halospec) -o heat
!     mpirun -n 2 ./heat
program heat
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use halospec
  implicit none

  integer, parameter :: n = 200, steps = 500, ghosts(4) = 1
  ! The rate is the diffusivity times the time step, over the square of a cell's width.
  real(real64), parameter :: rate = 0.2_real64, pi = acos(-1.0_real64)
  real(real64), allocatable :: old(:, :), next(:, :)
  real(real64) :: first, last, exact
  integer :: rank, ranks, south, north, i, j, step
  type(halospec_comm) :: comm
  type(halospec_cells) :: cells
  type(halospec_exchange) :: halo
  type(halospec_region) :: interior, rim(4)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  south = rank*n/ranks + 1
  north = (rank + 1)*n/ranks

  ! A hot plate with cold edges: ghost cells beyond a wall keep their zeros.
  allocate (old(0:n + 1, south - 1:north + 1), next(0:n + 1, south - 1:north + 1), source=0.0_real64)
  do j = south, north
    do i = 1, n
      old(i, j) = sin(pi*i/(n + 1))*sin(pi*j/(n + 1))
    end do
  end do

  call halospec_comm_create(MPI_COMM_WORLD, comm)
  call halospec_cells_from_share(comm, halospec_grid(n, n), [1, south], [n, north], cells)
  call halospec_plan_halo(cells, ghosts, [halospec_array(old)], halo, settings='measure, overlap=compute')
  call halospec_halo_regions(halo, interior, rim)

  call halospec_cells_sum(cells, ghosts, old, first)
  do step = 1, steps
    call halospec_start(halo, old)
    call diffuse(interior)
    call halospec_finish(halo, old)
    do i = 1, 4
      call diffuse(rim(i))
    end do
    old(1:n, south:north) = next(1:n, south:north)
  end do
  call halospec_cells_sum(cells, ghosts, old, last)

  exact = (1 - 4*rate*(1 - cos(pi/(n + 1))))**steps
  if (rank == 0) print '(f14.12, a, f14.12)', last/first, ' of the heat is left; the exact share is ', exact
  call MPI_Finalize()
  if (.not. abs(last/first - exact) < 1e-11_real64) error stop 'the answer is wrong'

contains

  subroutine diffuse(part)
    type(halospec_region), intent(in) :: part
    integer :: i, j
    do j = part%first(2), part%last(2)
      do i = part%first(1), part%last(1)
        next(i, j) = old(i, j) + rate*(old(i, j - 1) + old(i, j + 1) + old(i - 1, j) + old(i + 1, j) - 4*old(i, j))
      end do
    end do
  end subroutine

end program
