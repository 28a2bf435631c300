/* What a call's arguments mean for the ledger. These read only what MPI reads on this rank. */

/* A buffer with a block for each peer. The blocks share a count or a type, or each has its own. */
typedef struct {
    MPI_Count count;
    const void *counts;
    size_t width;
    MPI_Datatype type;
    const MPI_Datatype *types;
} Blocks;

#define EQUAL(count, type) ((Blocks){count, NULL, 0, type, NULL})
#define VARIED(counts, type) ((Blocks){0, counts, sizeof(COUNT), type, NULL})
#define TYPED(counts, types) ((Blocks){0, counts, sizeof(COUNT), MPI_DATATYPE_NULL, types})

static uint64_t bytes_of(MPI_Count count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0) PMPI_Type_size_x(type, &size);
    return (uint64_t)count * (uint64_t)size;
}

static uint64_t block(Blocks blocks, int at) {
    if (blocks.width == sizeof(int)) blocks.count = ((const int *)blocks.counts)[at];
    if (blocks.width > sizeof(int)) blocks.count = ((const MPI_Count *)blocks.counts)[at];
    return bytes_of(blocks.count, blocks.types ? blocks.types[at] : blocks.type);
}

static uint64_t all_blocks(Blocks blocks, int count) {
    if (!blocks.width) return block(blocks, 0) * (uint64_t)count;
    uint64_t bytes = 0;
    for (int at = 0; at < count; at++) bytes += block(blocks, at);
    return bytes;
}

static void moved(Kind kind, const Group *group, int member, uint64_t bytes) {
    if (member == MPI_PROC_NULL) return;
    if (kind != GET) note.sent += bytes;
    note_size(bytes);
    if (in_job(group, member) != NOBODY) add_event(kind, in_job(group, member), bytes);
}

static void sent(Kind kind, const Group *group, int member, MPI_Count count, MPI_Datatype type) {
    moved(kind, group, member, bytes_of(count, type));
}

/* A fetch that changes nothing has no operand. */
static void updated(MPI_Win window, int member, MPI_Op op, MPI_Count count, MPI_Datatype type,
                    MPI_Count fetched, MPI_Datatype fetched_type) {
    if (op == MPI_NO_OP) sent(GET, of_window(window), member, fetched, fetched_type);
    else sent(PUT, of_window(window), member, count, type);
}

static void posted(MPI_Comm comm, int member, MPI_Count count, MPI_Datatype type) {
    const Group *group = of_comm(comm);
    if (member == MPI_PROC_NULL) return;
    note_size(bytes_of(count, type));
    if (group->ranks) add_event(POST, in_job(group, member), 0)->group = group->number;
}

/* The group of a collective. Of one on an intercommunicator only the time is kept. */
static const Group *members_of(MPI_Comm comm) {
    const Group *group = of_comm(comm);
    if (group->own == NOBODY) return ledger.has_lost_peers = true, NULL;
    note.members = group->size;
    return group;
}

static void took_part(Kind kind, const Group *group, int root, uint64_t own_block, uint64_t bytes) {
    note.sent = bytes;
    note_size(own_block);
    if (group->ranks) add_event(kind, root, own_block)->group = group->number;
}

static void meeting(MPI_Comm comm) {
    const Group *group = members_of(comm);
    if (group) took_part(MEETING, group, 0, 0, 0);
}

static void broadcast(MPI_Comm comm, int root, MPI_Count count, MPI_Datatype type) {
    const Group *group = members_of(comm);
    if (!group) return;
    uint64_t bytes = bytes_of(count, type);
    took_part(FROM_ROOT, group, root, bytes, root == group->own ? bytes : 0);
}

/* A gather or a reduction. With MPI_IN_PLACE, the receive buffer describes this rank's block. */
static void contributed(Kind kind, MPI_Comm comm, int root, const void *from, Blocks own,
                        Blocks all) {
    const Group *group = members_of(comm);
    if (!group) return;
    uint64_t bytes = from == MPI_IN_PLACE ? block(all, group->own) : block(own, 0);
    took_part(kind, group, root, bytes, bytes);
}

static void scattered(MPI_Comm comm, int root, Blocks all, Blocks own) {
    const Group *group = members_of(comm);
    if (!group) return;
    if (root != group->own) took_part(FROM_ROOT, group, root, block(own, 0), 0);
    else took_part(FROM_ROOT, group, root, block(all, root), all_blocks(all, group->size));
}

/* MPI_Alltoall, or a reduction whose result is scattered. */
static void exchanged(Kind kind, MPI_Comm comm, Blocks all) {
    const Group *group = members_of(comm);
    if (group) took_part(kind, group, 0, block(all, group->own), all_blocks(all, group->size));
}

/* MPI_Alltoallv or MPI_Alltoallw. Its size is that of the mean block. */
static void exchanged_unevenly(MPI_Comm comm, Blocks all) {
    const Group *group = members_of(comm);
    if (!group) return;
    uint64_t total = 0;
    for (int member = 0; member < group->size; member++) {
        uint64_t bytes = block(all, member);
        total += bytes;
        if (bytes && group->ranks) add_event(BLOCK, member, bytes)->group = group->number;
    }
    took_part(MEETING, group, 0, 0, total);
    note_size(total / (uint64_t)group->size);
}

/* A neighbourhood collective is kept as the messages that it stands for. */
static void with_neighbours(MPI_Comm comm, Blocks blocks, bool is_one_block) {
    const Group *group = of_comm(comm);
    int topology, sources = 0, targets = 0, is_weighted;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) PMPI_Cartdim_get(comm, &sources), targets = sources *= 2;
    if (topology == MPI_GRAPH) PMPI_Graph_neighbors_count(comm, group->own, &sources), targets = sources;
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &sources, &targets, &is_weighted);
    int *from = allocate(NULL, 2 * (size_t)(sources + targets) * sizeof(int)), *to = from;
    if (topology == MPI_GRAPH) PMPI_Graph_neighbors(comm, group->own, sources, from);
    if (topology == MPI_DIST_GRAPH) {
        to = from + 2 * sources;
        PMPI_Dist_graph_neighbors(comm, sources, from, from + sources, targets, to, to + targets);
    }
    for (int at = 0; topology == MPI_CART && at < sources; at += 2) {
        PMPI_Cart_shift(comm, at / 2, 1, &from[at], &from[at + 1]);
    }
    for (int at = 0; at < targets; at++) moved(SEND, group, to[at], block(blocks, at));
    for (int at = 0; at < sources; at++) {
        if (in_job(group, from[at]) != NOBODY) add_event(RECEIVED, in_job(group, from[at]), 0);
    }
    if (is_one_block) note.sent = block(blocks, 0);
    free(from);
}
