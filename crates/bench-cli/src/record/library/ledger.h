/* Totals by call and size, traffic by peer, and a ring of the latest events. */

enum {
    MOST_EVENTS = 1 << 16,
    /* Distinct pairs of a call and a size always fit. The rest is for sizes of communicators. */
    TOTALS = 1 << 15,
    MOST_TOTALS_BY_MEMBERS = 1 << 12,
    MOST_NAMES = 512,
    NOBODY = -1,
};

/* The same numbers are in ../ranks.rs. */
typedef enum {
    SEND,     /* `bytes` go to `peer` */
    POST,     /* a receive has been posted */
    RECEIVED, /* a message from `peer` has arrived; `bytes` is the time at which it was posted */
    FINISHED, /* another request has completed */
    PUT,
    GET,
    EPOCH, /* puts and gets have been completed */
    BLOCK, /* the next collective sends `bytes` to the member `peer` */
    /* The collectives, by where this rank's block of `bytes` goes. `peer` is the root. */
    MEETING,
    TO_ROOT,
    FROM_ROOT,
    TO_ALL,
    FROM_ALL,
    TO_NEXT,
} Kind;

/* Five words. Times are in nanoseconds. */
typedef struct {
    uint64_t start, end, bytes;
    int32_t peer;
    /* Where in the program the call was made. */
    uint32_t site;
    uint16_t name, kind;
    uint32_t group;
} Event;

typedef struct {
    /* The name, the members of a collective, and the bits in the size. 0 marks a free place. */
    uint64_t key;
    uint64_t count, sent, size, nanoseconds;
} Total;

typedef struct {
    const char *text;
    /* From 1, once it has been used. */
    uint16_t number;
} Name;

static struct {
    bool is_open, has_threads, has_ordered_op, has_lost_peers;
    pthread_mutex_t lock;
    int rank, ranks;
    const char *names[MOST_NAMES];
    uint16_t name_count;
    Total *totals;
    int total_count;
    /* Bytes by peer. `from` holds only what the sender has not counted in its `to`. */
    uint64_t *to, *from;
    Event *ring;
    uint64_t event_count;
} ledger = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* What is known of the call that has just returned. The lock guards it. */
static struct {
    uint64_t start, end;
    /* What the caller passed to be sent, and the longest message or the block of a collective. */
    uint64_t sent, size;
    uint32_t site;
    uint16_t name;
    int members;
    Event *events;
    size_t count, room;
} note;

static __thread bool is_inside_call __attribute__((tls_model("initial-exec")));

static void count_traffic(const Event *event);

static inline uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline uint64_t scramble(uint64_t word) { return word * 0x9e3779b97f4a7c15; }

static uint64_t enter_call(void) {
    is_inside_call = true;
    return now();
}

static void begin_note(Name *name, void *site, uint64_t start) {
    uint64_t end = now();
    if (ledger.has_threads) pthread_mutex_lock(&ledger.lock);
    if (!name->number) {
        ledger.names[ledger.name_count++] = name->text;
        name->number = ledger.name_count;
    }
    note.start = start;
    note.end = end;
    note.name = name->number;
    note.site = (uint32_t)(uintptr_t)site;
    note.sent = note.size = note.count = 0;
    note.members = 0;
}

static void note_size(uint64_t bytes) {
    if (bytes > note.size) note.size = bytes;
}

static Event *add_event(Kind kind, int peer, uint64_t bytes) {
    if (note.count == note.room) {
        note.room = 2 * note.room + 16;
        note.events = allocate(note.events, note.room * sizeof(Event));
    }
    Event *event = &note.events[note.count++];
    *event = (Event){note.start, note.end, bytes, peer, note.site, note.name, (uint16_t)kind, 0};
    return event;
}

static Total *total_of(uint64_t members) {
    uint64_t bits = note.size ? 64 - (uint64_t)__builtin_clzll(note.size) : 0;
    uint64_t key = note.name | bits << 16 | members << 32;
    size_t at = (scramble(key) >> 40) % TOTALS;
    while (ledger.totals[at].key && ledger.totals[at].key != key) at = (at + 1) % TOTALS;
    if (!ledger.totals[at].key) {
        if (members && ledger.total_count >= MOST_TOTALS_BY_MEMBERS) return total_of(0);
        ledger.total_count++;
        ledger.totals[at].key = key;
    }
    return &ledger.totals[at];
}

static void commit_note(void) {
    Total *total = total_of((uint64_t)note.members);
    total->count++;
    total->sent += note.sent;
    total->size += note.size;
    total->nanoseconds += note.end - note.start;
    for (size_t at = 0; at < note.count; at++) {
        count_traffic(&note.events[at]);
        ledger.ring[ledger.event_count++ % MOST_EVENTS] = note.events[at];
    }
    if (ledger.has_threads) pthread_mutex_unlock(&ledger.lock);
    is_inside_call = false;
}
