! Ten steps, each with 800 bytes to the next rank and a sum of 16 bytes. With -DF08 it uses the
! module mpi_f08, and otherwise the module mpi.
program known
#ifdef F08
  use mpi_f08
  implicit none
  type(MPI_Request) :: requests(2)
#else
  use mpi
  implicit none
  integer :: requests(2)
#endif
  integer :: rank, ranks, step, code
  double precision, asynchronous :: sent(100), received(100)
  double precision :: sums(2)

  call MPI_Init(code)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, code)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, code)
  do step = 1, 10
    sent = step
    call MPI_Irecv(received, 100, MPI_DOUBLE_PRECISION, modulo(rank - 1, ranks), 0, MPI_COMM_WORLD, requests(1), code)
    call MPI_Isend(sent, 100, MPI_DOUBLE_PRECISION, modulo(rank + 1, ranks), 0, MPI_COMM_WORLD, requests(2), code)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, code)
    sums = received(1:2)
    call MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, code)
    if (nint(sums(2)) /= step * ranks) error stop 9
  end do
  call MPI_Barrier(MPI_COMM_WORLD, code)
  call MPI_Finalize(code)
end program
