/* The library that `bench-cli record` builds with the application's mpicc, and preloads.
 *
 * It defines each call under both its names, MPI_X and PMPI_X, and passes it on to the next library
 * that has that name. Fortran and C++ bindings call one of the two, so they need no wrappers of
 * their own. A call that is made inside another is not recorded, so none is counted twice.
 *
 * It sends no message between MPI_Init and MPI_Finalize, and its memory has a fixed limit.
 *
 *   ledger.h     totals by call and size, traffic by peer, and a ring of the latest events
 *   groups.h     the members of communicators and windows, as ranks of the whole job
 *   requests.h   what each request in flight stands for
 *   describe.h   what a call's arguments mean for the ledger
 *   calls.h      the calls that take counts; included once for each width of count
 *   session.h    the start and the end: clocks, and handing the ledger to bench-cli
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* A rank that cannot record must not go on, since the others would wait for it at the end. */
static void fail(const char *cause) {
    fprintf(stderr, "error: the recorder %s\n", cause);
    abort();
}

static void *allocate(void *old, size_t bytes) {
    void *memory = realloc(old, bytes + 1);
    if (!memory) fail("ran out of memory; run the program with more memory for each rank");
    return memory;
}

static void *zeroed(size_t bytes) { return memset(allocate(NULL, bytes), 0, bytes); }

static void *next_named(const char *name) {
    void *function = dlsym(RTLD_NEXT, name);
    if (!function)
        fail("needs a function that the program's MPI library lacks, because it was built for "
             "another library; use --mpicc to name the C compiler of the program's MPI library");
    return function;
}

/* Each of these uses only those before it. */
#include "ledger.h"
#include "groups.h"
#include "requests.h"
#include "describe.h"
#include "session.h"

#define SPREAD(...) __VA_ARGS__

#define ENTRY(symbol, watched, parameters, arguments)                                              \
    int symbol parameters {                                                                        \
        static int(*next) parameters;                                                              \
        if (!next) next = next_named(#symbol);                                                     \
        if (is_inside_call || !ledger.is_open) return next arguments;                              \
        return watched(next, __builtin_return_address(0), SPREAD arguments);                       \
    }

/* `after` runs only if the call has succeeded, so it sees no invalid argument. */
#define DEFINE(name, suffix, parameters, arguments, before, after)                                 \
    static __attribute__((noinline)) int watched_##name##suffix(                                   \
        int(*next) parameters, void *site, SPREAD parameters) {                                    \
        static Name own = {"MPI_" #name, 0};                                                       \
        before;                                                                                    \
        uint64_t start = enter_call();                                                             \
        int code = next arguments;                                                                 \
        begin_note(&own, site, start);                                                             \
        if (code == MPI_SUCCESS) { after; }                                                        \
        commit_note();                                                                             \
        return code;                                                                               \
    }                                                                                              \
    ENTRY(MPI_##name##suffix, watched_##name##suffix, parameters, arguments)                       \
    ENTRY(PMPI_##name##suffix, watched_##name##suffix, parameters, arguments)

#define EXPANDED(...) DEFINE(__VA_ARGS__)
#define AROUND(name, parameters, arguments, before, after)                                         \
    EXPANDED(name, SUFFIX, parameters, arguments, before, after)
#define CALL(name, parameters, arguments, after) AROUND(name, parameters, arguments, , after)
#define TIMED(name, parameters, arguments) CALL(name, parameters, arguments, )

/* A call, its nonblocking form, and its persistent form. */
#define STARTED(name, parameters, arguments, after)                                                \
    CALL(name, (SPREAD parameters, MPI_Request *request), (SPREAD arguments, request),             \
         after; track(*request))
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PERSISTENT_COLLECTIVE(name, parameters, arguments, after)                                  \
    CALL(name, (SPREAD parameters, MPI_Info info, MPI_Request *request),                           \
         (SPREAD arguments, info, request), after; keep(*request))
#else
#define PERSISTENT_COLLECTIVE(...)
#endif
#define COLLECTIVE(name, started, parameters, arguments, after)                                    \
    CALL(name, parameters, arguments, after)                                                       \
    STARTED(started, parameters, arguments, after)                                                 \
    PERSISTENT_COLLECTIVE(name##_init, parameters, arguments, after)

/* The recorder reads a status even where the program does not. */
#define OWN_STATUS                                                                                 \
    MPI_Status own_status;                                                                         \
    if (status == MPI_STATUS_IGNORE) status = &own_status

#if MPI_VERSION >= 4
#define SUFFIX _c
#define COUNT MPI_Count
#define OFFSET MPI_Aint
#include "calls.h"
#undef SUFFIX
#undef COUNT
#undef OFFSET
#endif

#define SUFFIX
#define COUNT int
#define OFFSET int
#include "calls.h"

COLLECTIVE(Barrier, Ibarrier, (MPI_Comm comm), (comm), meeting(comm))

/* Starting and completing requests. */

#define SAVE_HANDLE MPI_Request handle = request ? *request : MPI_REQUEST_NULL
#define SAVE_ONE SAVE_HANDLE; OWN_STATUS
#define SAVE_ANY SAVED; save(&saved, count, requests, NULL); OWN_STATUS
#define SAVE_ALL SAVED; save(&saved, count, requests, &statuses)

AROUND(Start, (MPI_Request *request), (request), SAVE_HANDLE, restart(handle, *request))
AROUND(Startall, (int count, MPI_Request requests[]), (count, requests),
       SAVED; save(&saved, count, requests, NULL),
       for (int at = 0; at < saved.count; at++) restart(saved.handles[at], requests[at]))
AROUND(Request_free, (MPI_Request *request), (request), SAVE_HANDLE, forget(handle))
AROUND(Wait, (MPI_Request *request, MPI_Status *status), (request, status), SAVE_ONE,
       complete(handle, status))
AROUND(Test, (MPI_Request *request, int *flag, MPI_Status *status), (request, flag, status),
       SAVE_ONE, if (*flag) complete(handle, status))
AROUND(Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status),
       (count, requests, index, status), SAVE_ANY, complete_some(&saved, 1, index, status))
AROUND(Testany, (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status),
       (count, requests, index, flag, status), SAVE_ANY,
       if (*flag) complete_some(&saved, 1, index, status))
AROUND(Waitall, (int count, MPI_Request requests[], MPI_Status *statuses),
       (count, requests, statuses), SAVE_ALL, complete_some(&saved, count, NULL, statuses))
AROUND(Testall, (int count, MPI_Request requests[], int *flag, MPI_Status *statuses),
       (count, requests, flag, statuses), SAVE_ALL,
       if (*flag) complete_some(&saved, count, NULL, statuses))
#define SOME(name)                                                                                 \
    AROUND(name, (int count, MPI_Request requests[], int *done, int which[], MPI_Status *statuses),\
           (count, requests, done, which, statuses), SAVE_ALL,                                     \
           if (*done != MPI_UNDEFINED) complete_some(&saved, *done, which, statuses))
SOME(Waitsome)
SOME(Testsome)

/* A matched probe takes its message, so the message counts as received there. */

TIMED(Probe, (int peer, int tag, MPI_Comm comm, MPI_Status *status), (peer, tag, comm, status))
TIMED(Iprobe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
      (peer, tag, comm, flag, status))
AROUND(Mprobe, (int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
       (peer, tag, comm, message, status), OWN_STATUS, received(of_comm(comm), status, start))
AROUND(Improbe,
       (int peer, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status),
       (peer, tag, comm, flag, message, status), OWN_STATUS,
       if (*flag) received(of_comm(comm), status, start))

/* One-sided calls without counts. */

CALL(Fetch_and_op,
     (const void *from, void *to, MPI_Datatype type, int peer, MPI_Aint at, MPI_Op op, MPI_Win win),
     (from, to, type, peer, at, op, win), updated(win, peer, op, 1, type, 1, type))
CALL(Compare_and_swap,
     (const void *from, const void *old, void *to, MPI_Datatype type, int peer, MPI_Aint at,
      MPI_Win win),
     (from, old, to, type, peer, at, win), sent(PUT, of_window(win), peer, 1, type))
#define ENDS_EPOCH(name, parameters, arguments)                                                    \
    CALL(name, parameters, arguments, add_event(EPOCH, NOBODY, 0))
ENDS_EPOCH(Win_fence, (int mode, MPI_Win win), (mode, win))
ENDS_EPOCH(Win_complete, (MPI_Win win), (win))
ENDS_EPOCH(Win_unlock, (int peer, MPI_Win win), (peer, win))
ENDS_EPOCH(Win_unlock_all, (MPI_Win win), (win))
ENDS_EPOCH(Win_flush, (int peer, MPI_Win win), (peer, win))
ENDS_EPOCH(Win_flush_all, (MPI_Win win), (win))
ENDS_EPOCH(Win_flush_local, (int peer, MPI_Win win), (peer, win))
ENDS_EPOCH(Win_flush_local_all, (MPI_Win win), (win))
TIMED(Win_post, (MPI_Group group, int mode, MPI_Win win), (group, mode, win))
TIMED(Win_start, (MPI_Group group, int mode, MPI_Win win), (group, mode, win))
TIMED(Win_wait, (MPI_Win win), (win))
TIMED(Win_test, (MPI_Win win, int *flag), (win, flag))
TIMED(Win_lock, (int kind, int peer, int mode, MPI_Win win), (kind, peer, mode, win))
TIMED(Win_lock_all, (int mode, MPI_Win win), (mode, win))
TIMED(Win_sync, (MPI_Win win), (win))

/* Calls that can take long, of which only the time is kept. */

CALL(Op_create, (MPI_User_function *function, int commutes, MPI_Op *op), (function, commutes, op),
     ledger.has_ordered_op |= !commutes)
TIMED(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made))
TIMED(Comm_free, (MPI_Comm *comm), (comm))
TIMED(Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *made), (comm, group, made))
TIMED(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made),
      (comm, group, tag, made))
TIMED(Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *made), (comm, color, key, made))
TIMED(Comm_split_type, (MPI_Comm comm, int kind, int key, MPI_Info info, MPI_Comm *made),
      (comm, kind, key, info, made))
TIMED(Cart_create,
      (MPI_Comm comm, int count, const int sizes[], const int wraps[], int reorder, MPI_Comm *made),
      (comm, count, sizes, wraps, reorder, made))
TIMED(Cart_sub, (MPI_Comm comm, const int kept[], MPI_Comm *made), (comm, kept, made))
TIMED(Win_create, (void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *win),
      (base, size, unit, info, comm, win))
TIMED(Win_allocate,
      (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win),
      (size, unit, info, comm, base, win))
TIMED(Win_allocate_shared,
      (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win),
      (size, unit, info, comm, base, win))
TIMED(Win_free, (MPI_Win *win), (win))
TIMED(File_open, (MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file),
      (comm, name, mode, info, file))
TIMED(File_close, (MPI_File *file), (file))
TIMED(File_sync, (MPI_File file), (file))
TIMED(File_set_size, (MPI_File file, MPI_Offset size), (file, size))
TIMED(File_set_view,
      (MPI_File file, MPI_Offset at, MPI_Datatype unit, MPI_Datatype view, const char *form,
       MPI_Info info),
      (file, at, unit, view, form, info))

/* The start and the end. */

#define BOUNDARY(symbol, parameters, arguments, before, after)                                     \
    int symbol parameters {                                                                        \
        int(*next) parameters = next_named(#symbol);                                               \
        bool was_inside = is_inside_call;                                                          \
        is_inside_call = true;                                                                     \
        before;                                                                                    \
        int code = next arguments;                                                                 \
        if (code == MPI_SUCCESS) { after; }                                                        \
        is_inside_call = was_inside;                                                               \
        return code;                                                                               \
    }
#define INIT(name, parameters, arguments)                                                          \
    BOUNDARY(MPI_##name, parameters, arguments, check_library(), open_session())                   \
    BOUNDARY(PMPI_##name, parameters, arguments, check_library(), open_session())
INIT(Init, (int *count, char ***words), (count, words))
INIT(Init_thread, (int *count, char ***words, int asked, int *given), (count, words, asked, given))
BOUNDARY(MPI_Finalize, (void), (), close_session(), )
BOUNDARY(PMPI_Finalize, (void), (), close_session(), )
