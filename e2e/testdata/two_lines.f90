! Calls one binding from two lines of one routine, as fast as it can.
program two_lines
  use mpi_f08
  implicit none
  integer :: step, values(2)
  call MPI_Init()
  do step = 1, 1000000
    call MPI_Bcast(values, 1, MPI_INTEGER, 0, MPI_COMM_SELF)
    call MPI_Bcast(values, 2, MPI_INTEGER, 0, MPI_COMM_SELF)
  end do
  call MPI_Finalize()
end program
