/* Dispatch and combine. Within a host, dispatch stores straight into the peer's inbox, and combine
 * loads the answers from there. For another host the same code uses the outbox, which a port
 * channel sends in one piece and the peer's fills again with the answers.
 *
 * Nothing needs a second buffer or a flush: every rank hears from every other in both kernels, and
 * that is the proof that the peer has finished with what the next kernel overwrites. */
#include "layer.h"

XCCL_INLINE bool is_far(const layer *self, uint32_t peer)
{
    return self->local_rank_of[peer] < 0;
}

XCCL_INLINE parcel *parcel_for(const layer *self, uint32_t peer)
{
    if (is_far(self, peer))
        return &self->parcels[self->ranks + peer];
    return (parcel *)(void *)self->mesh.to[self->local_rank_of[peer]].remote + self->rank;
}

/* How many of the first `tokens` go to `peer`. Every block counts for itself, which is quicker than
 * waiting for one that counts for all. */
XCCL_INLINE uint32_t count_for(const manifest *list, uint32_t peer, uint32_t tokens)
{
    uint32_t count = 0;
    for (uint32_t token = 0; token < tokens; token++)
        count += list->ranks_of[token] >> peer & 1;
    return count;
}

/* Finds the slot of a token's copy for `peer`. With `label`, also says there what it is. */
XCCL_INLINE void place(const layer *self, manifest *list, uint32_t token, uint32_t peer, bool label)
{
    parcel *to = parcel_for(self, peer);
    uint32_t ranks = list->ranks_of[token], goes = ranks >> peer & 1;
    uint32_t slot = count_for(list, peer, token), copy = 0;
    if (label && token == TOKENS - 1)
        to->count = slot + goes;
    if (!goes)
        return;
    for (uint32_t lower = 0; lower < peer; lower++)
        copy += ranks >> lower & 1;
    list->rows[token][copy] = (uint8_t *)&to->rows[slot];
    if (ranks >> peer == 1) /* the last copy */
        list->copies[token] = (int32_t)copy + 1;
    if (label)
        to->routes[slot] = self->routes[token];
}

/* Blocks take the tokens in turn. */
XCCL_INLINE const manifest *draw_up(const layer *self, bool label, xccl_team team)
{
    manifest *list = (manifest *)xccl_shared_memory(team);
    for (uint32_t token = team.thread; token < TOKENS; token += team.threads) {
        route chosen = self->routes[token];
        uint32_t ranks = 0;
        for (uint32_t k = 0; k < TOP; k++)
            ranks |= 1u << rank_of(chosen.experts[k], self->ranks);
        list->ranks_of[token] = ranks;
    }
    xccl_block_sync(team);
    uint32_t tokens = (TOKENS + team.blocks - 1 - team.block) / team.blocks;
    for (uint32_t pair = team.thread; pair < tokens * self->ranks; pair += team.threads)
        place(self, list, pair / self->ranks * team.blocks + team.block, pair % self->ranks, label);
    xccl_block_sync(team);
    return list;
}

/* Each crew takes some of the block's tokens, and spreads them or sums their answers. */
XCCL_INLINE void move_rows(const layer *self, const manifest *list, bool outward, xccl_team team)
{
    xccl_team crew = xccl_team_group(team, CREW_WARPS * XCCL_WARP_THREADS);
    uint32_t first = team.thread / crew.threads * team.blocks + team.block;
    uint32_t stride = team.threads / crew.threads * team.blocks;
    for (uint32_t token = first; token < TOKENS; token += stride) {
        uint8_t *const *copies = list->rows[token];
        const uint8_t *input = (const uint8_t *)&self->input[token];
        uint8_t *output = (uint8_t *)&self->output[token];
        xccl_ends out = {copies, &input, list->copies[token], 1};
        xccl_ends back = {&output, (const uint8_t *const *)copies, 1, list->copies[token]};
        if (outward)
            xccl_spread(out, sizeof(row), crew);
        else
            xccl_combine(xccl_reduction_fixed(XCCL_BFLOAT16, XCCL_SUM), back, sizeof(row), crew);
    }
}

/* Sends each rank of another host a parcel, as far as it is filled, and waits for theirs. Outward
 * it goes from outbox to inbox, and back from inbox to outbox. */
XCCL_INLINE void ship(const layer *self, bool outward, xccl_team team)
{
    uint32_t from = outward ? self->ranks : 0, to = outward ? 0 : self->ranks;
    if (xccl_team_index(team) != 0)
        return;
    for (uint32_t peer = 0; peer < self->ranks; peer++) {
        if (!is_far(self, peer))
            continue;
        uint64_t bytes = offsetof(parcel, rows) + self->parcels[from + peer].count * sizeof(row);
        xccl_port_put_signal(&self->ports.to[peer], (to + self->rank) * sizeof(parcel),
                             (from + peer) * sizeof(parcel), bytes);
    }
    for (uint32_t peer = 0; peer < self->ranks; peer++)
        if (is_far(self, peer))
            xccl_port_wait(&self->ports.to[peer]);
}

XCCL_INLINE bool spans_hosts(const layer *self)
{
    return (uint32_t)self->mesh.size < self->ranks;
}

XCCL_INLINE void dispatch(const layer *self, xccl_team team)
{
    /* After a failure, peers may still be using their inboxes. */
    if (!xccl_block_all(!xccl_failed(self->mesh.context), team))
        return;
    move_rows(self, draw_up(self, true, team), true, team);
    if (spans_hosts(self) && xccl_mesh_grid_barrier(&self->mesh, team)) /* the outbox is full */
        ship(self, true, team);
    /* Each block waits for its twins on this host, so the kernel's end covers all their blocks. */
    xccl_mesh_barrier(&self->mesh, team);
}
XCCL_KERNEL(dispatch_kernel, layer, dispatch);

XCCL_INLINE void combine(const layer *self, xccl_team team)
{
    xccl_mesh_arrive(&self->mesh, team); /* this rank's experts have answered */
    const manifest *list = draw_up(self, false, team);
    if (spans_hosts(self)) {
        ship(self, false, team);
        if (!xccl_mesh_grid_barrier(&self->mesh, team)) /* the outbox holds the answers */
            return;
    }
    if (xccl_mesh_await(&self->mesh, team))
        move_rows(self, list, false, team);
}
XCCL_KERNEL(combine_kernel, layer, combine);
