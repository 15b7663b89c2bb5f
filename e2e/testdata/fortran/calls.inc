! Three ranks. World rank r is rank 2 - r of reversed, and holey has 24 bytes.
integer :: tag, error, which, counts(3), places(3)
integer :: sent(2000), got(2000)

sent = 0
got = 0

call MPI_Irecv(got, 100, holey, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, requests(1), error)
call called_and_moved('receive', 'MPI_Irecv', previous, tag, 24*(tag + previous))
call MPI_Send(sent, tag + rank, holey, 2 - next, tag, reversed, error)
call called_and_moved('send', 'MPI_Send', next, tag, 24*(tag + rank))
call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
call called('MPI_Wait')

call MPI_Isend(sent, tag + rank, MPI_INTEGER, next, tag + 1, MPI_COMM_WORLD, requests(1), error)
call called_and_moved('send', 'MPI_Isend', next, tag + 1, 4*(tag + rank))
call MPI_Recv(got, 100, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, status, error)
call called_and_moved('receive', 'MPI_Recv', previous, tag + 1, 4*(tag + previous))
call MPI_Waitany(1, requests, which, status, error)
call called('MPI_Waitany')

call MPI_Sendrecv(sent, 1 + rank, MPI_INTEGER, next, tag + 2, got, 100, MPI_INTEGER, previous, tag + 2, &
                  MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
call called_and_moved('send', 'MPI_Sendrecv', next, tag + 2, 4*(1 + rank))
call moved('receive', 'MPI_Sendrecv', previous, tag + 2, 4*(1 + previous))

call MPI_Recv_init(got, 100, MPI_INTEGER, previous, tag + 3, MPI_COMM_WORLD, requests(1), error)
call called('MPI_Recv_init')
call MPI_Send_init(sent, 5 + rank, MPI_INTEGER, next, tag + 3, MPI_COMM_WORLD, requests(2), error)
call called('MPI_Send_init')
call MPI_Startall(2, requests, error)
call called_and_moved('send', 'MPI_Startall', next, tag + 3, 4*(5 + rank))
call moved('receive', 'MPI_Startall', previous, tag + 3, 4*(5 + previous))
call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
call called('MPI_Waitall')
call MPI_Request_free(requests(1), error)
call MPI_Request_free(requests(2), error)

call MPI_Bcast(got, tag, holey, 0, reversed, error)
call called_and_moved('other', 'MPI_Bcast', 2, 0, 24*tag)
call MPI_Allreduce(MPI_IN_PLACE, got, tag, MPI_INTEGER, MPI_SUM, reversed, error)
call called_and_moved('other', 'MPI_Allreduce', 0, 0, 4*tag)
counts = [tag, tag + 1, tag + 2]
places = [0, 100, 200]
call MPI_Allgatherv(MPI_IN_PLACE, 77, MPI_DATATYPE_NULL, got, counts, places, MPI_INTEGER, reversed, error)
call called_and_moved('other', 'MPI_Allgatherv', 0, 0, 4*(tag + 2 - rank))
call MPI_Barrier(MPI_COMM_WORLD, error)
call called('MPI_Barrier')
