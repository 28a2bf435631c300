/* What each request stands for. There is an entry for each that the program holds, and no more. */

enum { BUCKETS = 1 << 12, FEW_REQUESTS = 32 };

typedef struct Request {
    struct Request *next;
    MPI_Request handle;
    bool is_persistent, is_active;
    /* Of a receive: where its source is a member, and when it was posted. */
    const Group *senders;
    uint64_t posted;
    uint64_t sent, size;
    /* What each start of a persistent request does. */
    Event *events;
    size_t count;
} Request;

static Request *buckets[BUCKETS], *spare_requests;

/* The link that leads to a request's entry, or the empty one where it belongs. */
static Request **link_to(MPI_Request handle) {
    Request **link = &buckets[(scramble((uint64_t)(uintptr_t)handle) >> 40) % BUCKETS];
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    return link;
}

static void forget(MPI_Request handle) {
    Request **link = link_to(handle), *request = *link;
    if (!request) return;
    *link = request->next;
    if (request->events) free(request->events);
    request->next = spare_requests;
    spare_requests = request;
}

/* Remembers the call of the note. Sends that finish at once may all have the same handle. */
static Request *track(MPI_Request handle) {
    forget(handle);
    Request *request = spare_requests ? spare_requests : zeroed(sizeof(Request));
    spare_requests = request->next;
    *request = (Request){.handle = handle, .is_active = true, .posted = note.start,
                         .sent = note.sent, .size = note.size};
    if (note.count && note.events[note.count - 1].kind == POST) {
        request->senders = &groups.all[note.events[note.count - 1].group];
    }
    return *link_to(handle) = request;
}

/* Moves what the note says to a persistent request, since nothing is sent until that starts. */
static void keep(MPI_Request handle) {
    Request *request = track(handle);
    size_t bytes = note.count * sizeof(Event);
    request->is_persistent = true;
    request->is_active = false;
    request->count = note.count;
    request->events = allocate(NULL, bytes);
    if (bytes) memcpy(request->events, note.events, bytes);
    note.sent = note.count = 0;
}

/* Open MPI gives a request a new handle if its last message is still under way. */
static void restart(MPI_Request handle, MPI_Request new_handle) {
    Request **link = link_to(handle), *request = *link;
    if (!request) return;
    if (new_handle != handle) {
        *link = request->next;
        forget(new_handle);
        request->handle = new_handle;
        request->next = NULL;
        *link_to(new_handle) = request;
    }
    request->is_active = true;
    request->posted = note.start;
    note.sent += request->sent;
    note_size(request->size);
    for (const Event *kept = request->events; kept < request->events + request->count; kept++) {
        Event *event = add_event((Kind)kept->kind, kept->peer, kept->bytes);
        event->name = kept->name;
        event->group = kept->group;
    }
}

static void received(const Group *senders, MPI_Status *status, uint64_t posted) {
    int peer = in_job(senders, status->MPI_SOURCE);
    MPI_Count bytes = 0;
    if (peer == NOBODY) return;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    if (bytes > 0) note_size((uint64_t)bytes);
    add_event(RECEIVED, peer, posted);
}

static void complete(MPI_Request handle, MPI_Status *status) {
    if (handle == MPI_REQUEST_NULL) return;
    Request *request = *link_to(handle);
    if (request && !request->is_active) return;
    int is_cancelled = 0;
    if (request && request->senders) PMPI_Test_cancelled(status, &is_cancelled);
    if (request && request->senders && !is_cancelled) {
        received(request->senders, status, request->posted);
    } else if (!note.count) {
        add_event(FINISHED, NOBODY, 0);
    }
    if (!request) return;
    if (!request->senders) note_size(request->size);
    request->is_active = false;
    if (!request->is_persistent) forget(handle);
}

/* The handles that a call is about to overwrite, and statuses for a program that ignores them. */
typedef struct {
    int count;
    MPI_Request *handles, few_handles[FEW_REQUESTS];
    MPI_Status *many_statuses, few_statuses[FEW_REQUESTS];
} Saved;

#define SAVED Saved saved __attribute__((cleanup(release)))

static void save(Saved *saved, int count, const MPI_Request *requests, MPI_Status **statuses) {
    size_t size = count > 0 && requests ? (size_t)count : 0;
    bool is_few = size <= FEW_REQUESTS;
    saved->count = (int)size;
    saved->handles = is_few ? saved->few_handles : allocate(NULL, size * sizeof(MPI_Request));
    for (size_t at = 0; at < size; at++) saved->handles[at] = requests[at];
    saved->many_statuses = NULL;
    if (statuses && *statuses == MPI_STATUSES_IGNORE) {
        if (!is_few) saved->many_statuses = allocate(NULL, size * sizeof(MPI_Status));
        *statuses = is_few ? saved->few_statuses : saved->many_statuses;
    }
}

static void release(Saved *saved) {
    if (saved->handles != saved->few_handles) free(saved->handles), free(saved->many_statuses);
}

/* Completes the requests that `which` lists, or else the first `count`. */
static void complete_some(const Saved *saved, int count, const int *which, MPI_Status *statuses) {
    for (int at = 0; at < count; at++) {
        int index = which ? which[at] : at;
        if (index >= 0 && index < saved->count) complete(saved->handles[index], &statuses[at]);
    }
}
