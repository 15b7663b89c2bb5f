! The same calls through mpif.h, the mpi module and the mpi_f08 module.
module tally
  implicit none
  integer :: truth, rank, next, previous
contains
  subroutine called(op)
    character(*), intent(in) :: op
    write (truth, '(3a)') 'call ', op, ' 0 -'
  end subroutine

  subroutine moved(role, op, peer, tag, bytes)
    character(*), intent(in) :: role, op
    integer, intent(in) :: peer, tag, bytes
    write (truth, '(a,1x,a,3(1x,i0),a)') role, op, peer, tag, bytes, ' calls.inc'
  end subroutine

  subroutine called_and_moved(role, op, peer, tag, bytes)
    character(*), intent(in) :: role, op
    integer, intent(in) :: peer, tag, bytes
    call called(op)
    call moved(role, op, peer, tag, bytes)
  end subroutine

  integer function create(stem) result(unit)
    character(*), intent(in) :: stem
    character(32) :: name
    write (name, '(2a,i0)') stem, '.', rank
    open (newunit=unit, file=name)
  end function

  subroutine wait_at_gate()
    use iso_c_binding
    interface
      subroutine usleep(microseconds) bind(c)
        import
        integer(c_int), value :: microseconds
      end subroutine
    end interface
    logical :: released
    write (truth, '(a)') 'gate'
    close (create('waiting'))
    do
      inquire (file='go', exist=released)
      if (released) exit
      call usleep(5000)
    end do
  end subroutine
end module

subroutine with_header(reversed, holey, tag)
  use tally
  implicit none
  include 'mpif.h'
  integer :: reversed, holey, requests(2), status(MPI_STATUS_SIZE)
#include "calls.inc"
end subroutine

subroutine with_module(reversed, holey, tag)
  use tally
  use mpi
  implicit none
  integer :: reversed, holey, requests(2), status(MPI_STATUS_SIZE)
#include "calls.inc"
end subroutine

subroutine with_f08(reversed, holey, tag)
  use tally
  use mpi_f08
  implicit none
  type(MPI_Comm) :: reversed
  type(MPI_Datatype) :: holey
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
#include "calls.inc"
end subroutine

program main
  use tally
  use mpi_f08
  implicit none
  type(MPI_Comm) :: reversed
  type(MPI_Datatype) :: holey

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  next = mod(rank + 1, 3)
  previous = mod(rank + 2, 3)
  truth = create('truth')
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed)
  call MPI_Type_vector(3, 2, 5, MPI_INTEGER, holey)
  call MPI_Type_commit(holey)
  call wait_at_gate()

  call with_header(reversed%MPI_VAL, holey%MPI_VAL, 10)
  call with_module(reversed%MPI_VAL, holey%MPI_VAL, 20)
  call with_f08(reversed, holey, 30)
  close (truth)
  call MPI_Type_free(holey)
  call MPI_Finalize()
end program
