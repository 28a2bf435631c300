/* The start and the end: clocks, and handing the ledger to bench-cli.
 *
 * Each rank's bench-cli listens on the socket that HALOSPEC_RECORDER names. At the end rank 0
 * fetches the ledgers one after another, and passes them on as ../ranks.rs reads them.
 */

/* The first word on a connection. The same numbers are in ../listener.rs. */
enum { STARTED = 1, WRONG_LIBRARY = 2, LEDGERS = 3 };
/* Of a large job, each rank hands over fewer events, so that they fit in one process. */
enum { MOST_EVENTS_OF_JOB = 1 << 22, FEWEST_EVENTS = 1 << 9, CLOCK_ROUNDS = 8 };

static struct {
    struct sockaddr_un address;
    MPI_Comm comm;
    /* Whether bench-cli has refused its arguments on this rank. */
    int is_refused;
    uint64_t start;
    /* What to add to this rank's clock to get rank 0's. */
    int64_t offset;
    /* The words that are being put together. */
    uint64_t *words;
    size_t count, room;
} session = {.address = {.sun_family = AF_UNIX}};

/* The program may change its environment before it starts MPI. */
__attribute__((constructor)) static void find_socket(void) {
    const char *path = getenv("HALOSPEC_RECORDER");
    if (path) snprintf(session.address.sun_path, sizeof session.address.sun_path, "%s", path);
    session.is_refused = getenv("HALOSPEC_REFUSED") != NULL;
}

static void put_bytes(const void *bytes, size_t length) {
    size_t words = (length + 7) / 8;
    if (session.count + words > session.room) {
        session.room = 2 * (session.count + words);
        session.words = allocate(session.words, 8 * session.room);
    }
    if (words) session.words[session.count + words - 1] = 0;
    if (words) memcpy(session.words + session.count, bytes, length);
    session.count += words;
}

static void put(uint64_t word) { put_bytes(&word, sizeof word); }

static void put_text(const char *text) {
    put(strlen(text));
    put_bytes(text, strlen(text));
}

/* Sends the words so far. If bench-cli has gone, the program goes on without a recording. */
static void flush_words(int line) {
    const char *at = (const char *)session.words, *end = at + 8 * session.count;
    while (at < end) {
        ssize_t done = send(line, at, (size_t)(end - at), MSG_NOSIGNAL);
        if (done < 0 && errno != EINTR) break;
        if (done > 0) at += done;
    }
    session.count = 0;
}

static int call_up(uint64_t subject) {
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (connect(line, (struct sockaddr *)&session.address, sizeof session.address) < 0 &&
           errno == EINTR) {}
    put(subject);
    return line;
}

/* Returns once bench-cli has dealt with the words, and has closed its end. */
static void hang_up(int line) {
    char nothing;
    flush_words(line);
    shutdown(line, SHUT_WR);
    while (recv(line, &nothing, 1, 0) < 0 && errno == EINTR) {}
    close(line);
}

/* The address of one MPI function, as a loaded library or those that it needs define it. */
static void *mpi_of(const char *path) {
    void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = library ? dlsym(library, "PMPI_Get_version") : NULL;
    if (library) dlclose(library);
    return function;
}

static int refuse_other_mpi(struct dl_phdr_info *library, size_t size, void *ours) {
    void *theirs = mpi_of(library->dlpi_name);
    Dl_info found;
    (void)size;
    if (!theirs || theirs == ours || !dladdr(theirs, &found)) return 0;
    int line = call_up(WRONG_LIBRARY);
    put_text(found.dli_fname);
    hang_up(line);
    _exit(2);
}

/* Each MPI has its own binary interface, so the program must have the one that this was built for. */
static void check_library(void) {
    Dl_info own;
    if (dladdr(&session, &own)) dl_iterate_phdr(refuse_other_mpi, mpi_of(own.dli_fname));
}

/* Collective. Each rank asks its parent in a binomial tree for the time, and trusts the quickest
 * answer. Clocks that agree within that answer's error are taken to be one clock. */
static int64_t clock_offset(void) {
    int64_t offset = 0, answer[2];
    for (int step = 1 << 30; step > 0; step /= 2) {
        int place = (int)(ledger.rank % (2 * (int64_t)step));
        bool has_child = place == 0 && step < ledger.ranks - ledger.rank;
        int64_t quickest = INT64_MAX;
        for (int round = 0; has_child && round < CLOCK_ROUNDS; round++) {
            PMPI_Recv(NULL, 0, MPI_BYTE, ledger.rank + step, 0, session.comm, MPI_STATUS_IGNORE);
            answer[0] = (int64_t)now();
            answer[1] = offset;
            PMPI_Send(answer, 2, MPI_INT64_T, ledger.rank + step, 0, session.comm);
        }
        for (int round = 0; place == step && round < CLOCK_ROUNDS; round++) {
            int64_t asked = (int64_t)now();
            PMPI_Sendrecv(NULL, 0, MPI_BYTE, ledger.rank - step, 0, answer, 2, MPI_INT64_T,
                          ledger.rank - step, 0, session.comm, MPI_STATUS_IGNORE);
            int64_t trip = (int64_t)now() - asked, ahead = answer[0] - asked - trip / 2;
            if (trip >= quickest) continue;
            quickest = trip;
            offset = answer[1] + (llabs(ahead) > trip / 2 ? ahead : 0);
        }
    }
    return offset;
}

static void open_session(void) {
    int threads;
    if (ledger.is_open || !*session.address.sun_path) return;
    PMPI_Comm_dup(MPI_COMM_WORLD, &session.comm);
    PMPI_Bcast(&session.is_refused, 1, MPI_INT, 0, session.comm);
    if (session.is_refused) PMPI_Finalize(), _exit(2);
    PMPI_Comm_rank(session.comm, &ledger.rank);
    PMPI_Comm_size(session.comm, &ledger.ranks);
    PMPI_Query_thread(&threads);
    ledger.has_threads = threads == MPI_THREAD_MULTIPLE;
    ledger.totals = zeroed(TOTALS * sizeof(Total));
    ledger.ring = zeroed(MOST_EVENTS * sizeof(Event));
    ledger.to = zeroed((size_t)ledger.ranks * sizeof(uint64_t));
    ledger.from = zeroed((size_t)ledger.ranks * sizeof(uint64_t));
    open_groups();
    int line = call_up(STARTED);
    put((uint64_t)ledger.rank);
    hang_up(line);
    session.offset = clock_offset();
    /* Without this, the ranks that were served first would wait for the others in their first call. */
    PMPI_Barrier(session.comm);
    session.start = now();
    ledger.is_open = true;
}

static void put_groups(void) {
    put(groups.count);
    for (const Group *group = groups.all; group < groups.all + groups.count; group++) {
        put(group->hash);
        /* The first member lists the members for all of them. */
        put(group->own == 0 ? (uint64_t)group->size : 0);
        for (int at = 0; at < group->size; at++) {
            if (group->own == 0) put((uint64_t)group->ranks[at]);
            add_bytes(ledger.to, group->ranks[at], group->to_all);
            add_bytes(ledger.from, group->ranks[at], group->from_all);
        }
    }
}

static void put_ledger(uint64_t end, int64_t offset) {
    char host[MPI_MAX_PROCESSOR_NAME + 1] = "";
    int length;
    PMPI_Get_processor_name(host, &length);
    put_text(host);
    put(session.start), put((uint64_t)session.offset), put(end), put((uint64_t)offset);
    put(ledger.has_ordered_op), put(ledger.has_lost_peers);
    put(ledger.name_count);
    for (int at = 0; at < ledger.name_count; at++) put_text(ledger.names[at]);
    put((uint64_t)ledger.total_count);
    for (const Total *total = ledger.totals; total < ledger.totals + TOTALS; total++) {
        if (total->key) put_bytes(total, sizeof *total);
    }
    put_groups();
    size_t peers = session.count;
    put(0);
    for (int peer = 0; peer < ledger.ranks; peer++) {
        if (!ledger.to[peer] && !ledger.from[peer]) continue;
        put((uint64_t)peer), put(ledger.to[peer]), put(ledger.from[peer]);
        session.words[peers]++;
    }
    uint64_t kept = MOST_EVENTS_OF_JOB / (uint64_t)ledger.ranks;
    if (kept < FEWEST_EVENTS) kept = FEWEST_EVENTS;
    if (kept > MOST_EVENTS) kept = MOST_EVENTS;
    if (kept > ledger.event_count) kept = ledger.event_count;
    put(ledger.event_count), put(kept);
    for (uint64_t at = ledger.event_count - kept; at < ledger.event_count; at++) {
        put_bytes(&ledger.ring[at % MOST_EVENTS], sizeof(Event));
    }
}

static void hand_over(uint64_t end, int64_t offset) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING + 1] = "";
    int line = call_up(LEDGERS), length;
    PMPI_Get_library_version(library, &length);
    put((uint64_t)ledger.ranks);
    put_text(library);
    put_ledger(end, offset);
    for (int rank = 1; rank < ledger.ranks; rank++) {
        MPI_Status status;
        flush_words(line);
        PMPI_Send(NULL, 0, MPI_BYTE, rank, 0, session.comm);
        PMPI_Probe(rank, 0, session.comm, &status);
        PMPI_Get_count(&status, MPI_UINT64_T, &length);
        session.count = session.room = (size_t)length;
        session.words = allocate(session.words, 8 * session.room);
        PMPI_Recv(session.words, length, MPI_UINT64_T, rank, 0, session.comm, MPI_STATUS_IGNORE);
    }
    hang_up(line);
}

static void close_session(void) {
    if (!ledger.is_open) return;
    uint64_t end = now();
    ledger.is_open = false;
    int64_t offset = clock_offset();
    if (ledger.rank == 0) {
        hand_over(end, offset);
    } else {
        put_ledger(end, offset);
        PMPI_Recv(NULL, 0, MPI_BYTE, 0, 0, session.comm, MPI_STATUS_IGNORE);
        PMPI_Send(session.words, (int)session.count, MPI_UINT64_T, 0, 0, session.comm);
    }
    /* A rank that exits with an error ends the job, so none leaves until the file is written. */
    PMPI_Barrier(session.comm);
    PMPI_Comm_free(&session.comm);
    PMPI_Group_free(&groups.world);
    PMPI_Comm_free_keyval(&groups.comm_key);
    PMPI_Win_free_keyval(&groups.window_key);
}
