/* The members of communicators and windows, as ranks of the whole job. */

enum { MOST_GROUPS = 1 << 12, MOST_MEMBERS = 1 << 22 };

/* Communicators with the same members in the same order share one. It is never freed. */
typedef struct {
    /* The same on every rank. */
    uint64_t hash;
    uint32_t number;
    /* `own` is NOBODY in the remote group of an intercommunicator. */
    int size, own;
    /* NULL once the limits have been reached. */
    int *ranks;
    /* Bytes that this rank has sent to each other member, and received from each. */
    uint64_t to_all, from_all;
} Group;

static struct {
    Group all[MOST_GROUPS];
    uint32_t count;
    size_t members;
    /* Stands for the latest group that found no room. */
    Group unlisted;
    MPI_Group world;
    int comm_key, window_key;
    MPI_Comm latest_comm;
    Group *latest;
} groups;

/* Frees the handle. */
static Group *list_group(MPI_Group handle) {
    Group made = {.number = groups.count};
    PMPI_Group_size(handle, &made.size);
    PMPI_Group_rank(handle, &made.own);
    if (made.own == MPI_UNDEFINED) made.own = NOBODY;
    size_t size = (size_t)made.size;
    int *places = allocate(NULL, size * sizeof(int));
    made.ranks = allocate(NULL, size * sizeof(int));
    for (int at = 0; at < made.size; at++) places[at] = at;
    PMPI_Group_translate_ranks(handle, made.size, places, groups.world, made.ranks);
    PMPI_Group_free(&handle);
    free(places);
    for (int at = 0; at < made.size; at++) {
        if (made.ranks[at] == MPI_UNDEFINED) made.ranks[at] = NOBODY;
        made.hash = scramble((made.hash ^ made.hash >> 29) + (uint64_t)made.ranks[at] + 2);
    }
    for (Group *known = groups.all; known < groups.all + groups.count; known++) {
        if (known->hash == made.hash) return free(made.ranks), known;
    }
    if (groups.count == MOST_GROUPS || groups.members + size > MOST_MEMBERS) {
        free(made.ranks);
        ledger.has_lost_peers = true;
        groups.unlisted = (Group){.size = made.size, .own = made.own};
        return &groups.unlisted;
    }
    groups.members += size;
    groups.all[groups.count] = made;
    return &groups.all[groups.count++];
}

/* A new communicator may get the handle of one that has been freed. */
static int comm_freed(MPI_Comm comm, int key, void *group, void *state) {
    (void)comm, (void)key, (void)group, (void)state;
    groups.latest = NULL;
    return MPI_SUCCESS;
}

static Group *of_comm(MPI_Comm comm) {
    if (comm == MPI_COMM_WORLD) return &groups.all[0];
    if (!ledger.has_threads && groups.latest && comm == groups.latest_comm) return groups.latest;
    Group *group;
    int is_known, is_inter;
    PMPI_Comm_get_attr(comm, groups.comm_key, &group, &is_known);
    if (!is_known) {
        MPI_Group handle;
        PMPI_Comm_test_inter(comm, &is_inter);
        (is_inter ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &handle);
        group = list_group(handle);
        if (!group->ranks) return group;
        PMPI_Comm_set_attr(comm, groups.comm_key, group);
    }
    groups.latest_comm = comm;
    return groups.latest = group;
}

static Group *of_window(MPI_Win window) {
    Group *group;
    int is_known;
    PMPI_Win_get_attr(window, groups.window_key, &group, &is_known);
    if (!is_known) {
        MPI_Group handle;
        PMPI_Win_get_group(window, &handle);
        group = list_group(handle);
        if (group->ranks) PMPI_Win_set_attr(window, groups.window_key, group);
    }
    return group;
}

static void open_groups(void) {
    MPI_Group world;
    PMPI_Comm_group(MPI_COMM_WORLD, &groups.world);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    list_group(world);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, comm_freed, &groups.comm_key, NULL);
    PMPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, &groups.window_key, NULL);
}

/* NOBODY for MPI_PROC_NULL, and for a process outside the job. */
static int in_job(const Group *group, int member) {
    return group->ranks && member >= 0 && member < group->size ? group->ranks[member] : NOBODY;
}

static void add_bytes(uint64_t *by_peer, int peer, uint64_t bytes) {
    if (peer != NOBODY && peer != ledger.rank) by_peer[peer] += bytes;
}

static void count_traffic(const Event *event) {
    Group *group = &groups.all[event->group];
    switch ((Kind)event->kind) {
    case SEND:
    case PUT: add_bytes(ledger.to, event->peer, event->bytes); break;
    case GET: add_bytes(ledger.from, event->peer, event->bytes); break;
    case BLOCK:
    case TO_ROOT: add_bytes(ledger.to, in_job(group, event->peer), event->bytes); break;
    case FROM_ROOT: add_bytes(ledger.from, in_job(group, event->peer), event->bytes); break;
    case TO_ALL: group->to_all += event->bytes; break;
    case FROM_ALL: group->from_all += event->bytes; break;
    case TO_NEXT:
        add_bytes(ledger.to, in_job(group, (group->own + 1) % group->size), event->bytes);
        break;
    default: break;
    }
}
