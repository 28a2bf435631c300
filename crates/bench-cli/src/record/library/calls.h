/* The calls that take counts. COUNT and OFFSET are their types, and SUFFIX ends their names. */

#define OUT const void *from, COUNT count, MPI_Datatype type
#define IN void *to, COUNT room, MPI_Datatype kind
#define OUTV const void *from, const COUNT counts[], const OFFSET places[], MPI_Datatype type
#define INV void *to, const COUNT rooms[], const OFFSET offsets[], MPI_Datatype kind
#define OUT_ from, count, type
#define IN_ to, room, kind
#define OUTV_ from, counts, places, type
#define INV_ to, rooms, offsets, kind

/* Point to point. */

#define ENVELOPE int peer, int tag, MPI_Comm comm
#define SENT sent(SEND, of_comm(comm), peer, count, type)
#define SENDS(name, started)                                                                       \
    CALL(name, (OUT, ENVELOPE), (OUT_, peer, tag, comm), SENT)                                     \
    STARTED(started, (OUT, ENVELOPE), (OUT_, peer, tag, comm), SENT)                               \
    CALL(name##_init, (OUT, ENVELOPE, MPI_Request *request), (OUT_, peer, tag, comm, request),     \
         SENT; keep(*request))
SENDS(Send, Isend)
SENDS(Bsend, Ibsend)
SENDS(Ssend, Issend)
SENDS(Rsend, Irsend)

AROUND(Recv, (IN, ENVELOPE, MPI_Status *status), (IN_, peer, tag, comm, status), OWN_STATUS,
       received(of_comm(comm), status, start))
STARTED(Irecv, (IN, ENVELOPE), (IN_, peer, tag, comm), posted(comm, peer, room, kind))
CALL(Recv_init, (IN, ENVELOPE, MPI_Request *request), (IN_, peer, tag, comm, request),
     posted(comm, peer, room, kind); keep(*request))
TIMED(Mrecv, (IN, MPI_Message *message, MPI_Status *status), (IN_, message, status))
STARTED(Imrecv, (IN, MPI_Message *message), (IN_, message), (void)0)

#define BOTH_WAYS OUT, int peer, int tag, IN, int source, int label, MPI_Comm comm
#define BOTH_WAYS_ OUT_, peer, tag, IN_, source, label, comm
#define IN_PLACE void *from, COUNT count, MPI_Datatype type, int peer, int tag, int source, int label, MPI_Comm comm
#define IN_PLACE_ OUT_, peer, tag, source, label, comm
AROUND(Sendrecv, (BOTH_WAYS, MPI_Status *status), (BOTH_WAYS_, status), OWN_STATUS,
       SENT; received(of_comm(comm), status, start))
AROUND(Sendrecv_replace, (IN_PLACE, MPI_Status *status), (IN_PLACE_, status), OWN_STATUS,
       SENT; received(of_comm(comm), status, start))
#if MPI_VERSION >= 4
STARTED(Isendrecv, (BOTH_WAYS), (BOTH_WAYS_), SENT; posted(comm, source, room, kind))
STARTED(Isendrecv_replace, (IN_PLACE), (IN_PLACE_), SENT; posted(comm, source, count, type))
#endif

/* Collectives. */

COLLECTIVE(Bcast, Ibcast, (IN, int root, MPI_Comm comm), (IN_, root, comm),
           broadcast(comm, root, room, kind))
COLLECTIVE(Gather, Igather, (OUT, IN, int root, MPI_Comm comm), (OUT_, IN_, root, comm),
           contributed(TO_ROOT, comm, root, from, EQUAL(count, type), EQUAL(room, kind)))
COLLECTIVE(Gatherv, Igatherv, (OUT, INV, int root, MPI_Comm comm), (OUT_, INV_, root, comm),
           contributed(TO_ROOT, comm, root, from, EQUAL(count, type), VARIED(rooms, kind)))
COLLECTIVE(Allgather, Iallgather, (OUT, IN, MPI_Comm comm), (OUT_, IN_, comm),
           contributed(TO_ALL, comm, 0, from, EQUAL(count, type), EQUAL(room, kind)))
COLLECTIVE(Allgatherv, Iallgatherv, (OUT, INV, MPI_Comm comm), (OUT_, INV_, comm),
           contributed(TO_ALL, comm, 0, from, EQUAL(count, type), VARIED(rooms, kind)))
COLLECTIVE(Scatter, Iscatter, (OUT, IN, int root, MPI_Comm comm), (OUT_, IN_, root, comm),
           scattered(comm, root, EQUAL(count, type), EQUAL(room, kind)))
COLLECTIVE(Scatterv, Iscatterv, (OUTV, IN, int root, MPI_Comm comm), (OUTV_, IN_, root, comm),
           scattered(comm, root, VARIED(counts, type), EQUAL(room, kind)))
COLLECTIVE(Alltoall, Ialltoall, (OUT, IN, MPI_Comm comm), (OUT_, IN_, comm),
           exchanged(TO_ALL, comm, EQUAL(room, kind)))
COLLECTIVE(Alltoallv, Ialltoallv, (OUTV, INV, MPI_Comm comm), (OUTV_, INV_, comm),
           exchanged_unevenly(comm, from == MPI_IN_PLACE ? VARIED(rooms, kind) : VARIED(counts, type)))

#define BY_TYPES(offset)                                                                           \
    const void *from, const COUNT counts[], const offset places[], const MPI_Datatype types[],     \
        void *to, const COUNT rooms[], const offset offsets[], const MPI_Datatype kinds[],         \
        MPI_Comm comm
#define BY_TYPES_ from, counts, places, types, to, rooms, offsets, kinds, comm
COLLECTIVE(Alltoallw, Ialltoallw, (BY_TYPES(OFFSET)), (BY_TYPES_),
           exchanged_unevenly(comm, from == MPI_IN_PLACE ? TYPED(rooms, kinds) : TYPED(counts, types)))

#define TERMS const void *from, void *to, COUNT count, MPI_Datatype type, MPI_Op op
#define TERMS_ from, to, count, type, op
#define SUMS(name, started)                                                                        \
    COLLECTIVE(name, started, (TERMS, MPI_Comm comm), (TERMS_, comm),                              \
               contributed(TO_NEXT, comm, 0, from, EQUAL(count, type), EQUAL(count, type)))
SUMS(Allreduce, Iallreduce)
SUMS(Scan, Iscan)
SUMS(Exscan, Iexscan)
COLLECTIVE(Reduce, Ireduce, (TERMS, int root, MPI_Comm comm), (TERMS_, root, comm),
           contributed(TO_ROOT, comm, root, from, EQUAL(count, type), EQUAL(count, type)))
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, (TERMS, MPI_Comm comm), (TERMS_, comm),
           exchanged(FROM_ALL, comm, EQUAL(count, type)))
COLLECTIVE(Reduce_scatter, Ireduce_scatter,
           (const void *from, void *to, const COUNT counts[], MPI_Datatype type, MPI_Op op,
            MPI_Comm comm),
           (from, to, counts, type, op, comm), exchanged(FROM_ALL, comm, VARIED(counts, type)))

COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, (OUT, IN, MPI_Comm comm), (OUT_, IN_, comm),
           with_neighbours(comm, EQUAL(count, type), true))
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, (OUT, INV, MPI_Comm comm), (OUT_, INV_, comm),
           with_neighbours(comm, EQUAL(count, type), true))
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, (OUT, IN, MPI_Comm comm), (OUT_, IN_, comm),
           with_neighbours(comm, EQUAL(count, type), false))
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, (OUTV, INV, MPI_Comm comm), (OUTV_, INV_, comm),
           with_neighbours(comm, VARIED(counts, type), false))
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, (BY_TYPES(MPI_Aint)), (BY_TYPES_),
           with_neighbours(comm, TYPED(counts, types), false))

/* One-sided calls. */

#define TARGET int peer, MPI_Aint at, COUNT length, MPI_Datatype layout
#define TARGET_ peer, at, length, layout
#define ONE_SIDED(name, started, parameters, arguments, after)                                     \
    CALL(name, parameters, arguments, after) STARTED(started, parameters, arguments, after)
ONE_SIDED(Put, Rput, (OUT, TARGET, MPI_Win win), (OUT_, TARGET_, win),
          sent(PUT, of_window(win), peer, count, type))
ONE_SIDED(Get, Rget, (IN, TARGET, MPI_Win win), (IN_, TARGET_, win),
          sent(GET, of_window(win), peer, room, kind))
ONE_SIDED(Accumulate, Raccumulate, (OUT, TARGET, MPI_Op op, MPI_Win win), (OUT_, TARGET_, op, win),
          sent(PUT, of_window(win), peer, count, type))
ONE_SIDED(Get_accumulate, Rget_accumulate, (OUT, IN, TARGET, MPI_Op op, MPI_Win win),
          (OUT_, IN_, TARGET_, op, win), updated(win, peer, op, count, type, room, kind))

/* Files, of which only the time is kept. */

#define ACCESSES(name, buffer, buffer_)                                                            \
    TIMED(File_##name, (MPI_File file, SPREAD buffer, MPI_Status *status),                         \
          (file, SPREAD buffer_, status))
#define ALL_ACCESSES(name, buffer, buffer_)                                                        \
    ACCESSES(name, buffer, buffer_)                                                                \
    ACCESSES(name##_all, buffer, buffer_)                                                          \
    ACCESSES(name##_shared, buffer, buffer_)                                                       \
    ACCESSES(name##_ordered, buffer, buffer_)                                                      \
    ACCESSES(name##_at, (MPI_Offset at, SPREAD buffer), (at, SPREAD buffer_))                      \
    ACCESSES(name##_at_all, (MPI_Offset at, SPREAD buffer), (at, SPREAD buffer_))
ALL_ACCESSES(read, (IN), (IN_))
ALL_ACCESSES(write, (OUT), (OUT_))
