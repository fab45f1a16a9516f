/* The pipeline for regular calls: 2, 4 or 8 ranks, no root, and equal
 * aligned shards. Peers see the same turns as from pipeline.h, but a group of threads serves one
 * peer for good, and holds its piece in registers.
 *
 * The barrier guards only the scratch, so the slow loads, of the input, go between its halves. A
 * group waits for its own peer alone. The first group, whose threads signal, serves this rank, and
 * so holds nobody up while it waits for its fence. */
#include "pipeline_turn.h"
#include "straight.h"

typedef struct station {
    xccl_team group;
    int32_t peer;     /* whom the group serves; this rank if there is no such peer */
    uint32_t bytes;   /* of the block's span */
    uint64_t begin;   /* of that span in each shard */
    uint8_t *scratch; /* the peer's */
    uint32_t written; /* where this turn's half lies in a scratch */
    uint32_t read;
    uint64_t arrivals;
    bool idle; /* there are more groups than ranks */
} station;

XCCL_INLINE station station_of(const xccl_arguments *call, xccl_team team)
{
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    xccl_groups groups = xccl_team_groups(team, call->group_shift);
    pipeline_turn turn = first_turn(call, team);
    station self;
    self.group = groups.team;
    self.idle = groups.first >= (uint32_t)mesh->size;
    self.peer = self.idle ? mesh->rank : mesh->rank ^ (int32_t)groups.first;
    self.bytes = (uint32_t)(turn.end - turn.begin);
    self.begin = (uint64_t)turn.begin;
    self.scratch = mesh->to[self.peer].remote;
    self.written = turn.written;
    self.read = turn.read;
    self.arrivals = xccl_mesh_barrier_count(mesh, team);
    return self;
}

XCCL_INLINE void swap_halves(station *self)
{
    uint32_t written = self->written;
    self->written = self->read;
    self->read = written;
}

XCCL_INLINE bool await_own_peer(const xccl_mesh_handle *mesh, station *self, xccl_team team)
{
    self->arrivals++;
    return self->peer == mesh->rank || xccl_mesh_await_peer(mesh, self->peer, self->arrivals, team);
}

/* The length of the piece at `at` of the span. One before the span has wrapped to beyond it. */
XCCL_INLINE uint32_t piece_at(const xccl_arguments *call, const station *self, uint32_t at)
{
    uint32_t left = at < self->bytes ? self->bytes - at : 0;
    return left < (uint32_t)call->step ? left : (uint32_t)call->step;
}

XCCL_INLINE void reduce_piece(const xccl_arguments *call, xccl_reduction reduction, int32_t ranks,
                              const station *self, uint32_t at, xccl_team team)
{
    const xccl_flow *flow = &call->flow;
    int32_t rank = call->scratch.mesh.rank;
    const uint8_t *input = input_at(flow, rank, (int64_t)(self->begin + at));
    uint8_t *output = output_at(flow, rank, (int64_t)(self->begin + at));
    uint32_t bytes = piece_at(call, self, at);
    XCCL_NO_UNROLL
    for (uint32_t mine = 16 * team.thread; mine < bytes; mine += 16 * team.threads) {
        xccl_vector parts[XCCL_BATCH];
        XCCL_UNROLL
        for (int32_t i = 0; i < ranks; i++)
            parts[i] = xccl_load_vector(
                (i == rank ? input : slot_of(call, call->scratch.mine, self->read, i)) + mine);
        xccl_vector result = reduce_vectors(reduction, parts, ranks);
        if (flow->sinks == XCCL_EVERY_RANK)
            xccl_store_vector(slot_of(call, call->scratch.mine, self->written, ranks) + mine,
                              result);
        xccl_store_vector_once(output + mine, result);
    }
}

XCCL_INLINE bool reduce_turns(const xccl_arguments *call, xccl_reduction reduction, int32_t ranks,
                              station *self, xccl_held held, xccl_team team)
{
    const xccl_flow *flow = &call->flow;
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    uint32_t step = (uint32_t)call->step;
    bool moves = self->peer != mesh->rank;
    bool pulls = flow->sinks == XCCL_EVERY_RANK;
    bool ok = true;
    for (uint32_t at = 0;; at += step) {
        if (moves && ok)
            xccl_store_held(slot_of(call, self->scratch, self->written, mesh->rank), &held,
                            piece_at(call, self, at), 0, self->group);
        if (!xccl_block_all(ok, team)) /* every source has landed, and the outbox is free */
            return false;
        reduce_piece(call, reduction, ranks, self, at - step, team);
        uint32_t pulled = moves && pulls ? piece_at(call, self, at - 2 * step) : 0;
        held = xccl_hold(slot_of(call, self->scratch, self->read, ranks), pulled, 0, self->group);
        bool last = at >= self->bytes + (pulls ? step : 0);
        if (!last)
            xccl_mesh_arrive(mesh, team);
        xccl_store_held(output_at(flow, self->peer, (int64_t)(self->begin + (at - 2 * step))),
                        &held, pulled, XCCL_WRITTEN_ONCE, self->group);
        if (last)
            return true;
        held = xccl_hold(input_at(flow, self->peer, (int64_t)(self->begin + at + step)),
                         moves ? piece_at(call, self, at + step) : 0, XCCL_READ_ONCE, self->group);
        ok = await_own_peer(mesh, self, team);
        swap_halves(self);
    }
}

XCCL_INLINE bool exchange_turns(const xccl_arguments *call, station *self, xccl_held held,
                                xccl_team team)
{
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    const uint8_t *input = input_at(&call->flow, self->peer, (int64_t)self->begin);
    uint8_t *output = output_at(&call->flow, self->peer, (int64_t)self->begin);
    uint32_t step = (uint32_t)call->step;
    bool own = self->peer == mesh->rank;
    bool ok = true;
    for (uint32_t at = 0; at < self->bytes; at += step) {
        uint32_t bytes = self->idle || !ok ? 0 : piece_at(call, self, at);
        if (own)
            xccl_store_held(output + at, &held, bytes, XCCL_WRITTEN_ONCE, self->group);
        else
            xccl_store_held(slot_of(call, self->scratch, self->written, mesh->rank), &held, bytes,
                            0, self->group);
        if (!xccl_block_all(ok, team))
            return false;
        xccl_mesh_arrive(mesh, team);
        held = xccl_hold(input + at + step, self->idle ? 0 : piece_at(call, self, at + step),
                         XCCL_READ_ONCE, self->group);
        ok = await_own_peer(mesh, self, team);
        if (ok && !own) {
            xccl_held landed =
                xccl_hold(slot_of(call, call->scratch.mine, self->written, self->peer), bytes, 0,
                          self->group);
            xccl_store_held(output + at, &landed, bytes, XCCL_WRITTEN_ONCE, self->group);
        }
        swap_halves(self);
    }
    return ok;
}

/* Only this rank's own group has an input. */
XCCL_INLINE bool gather_turns(const xccl_arguments *call, station *self, xccl_held held,
                              xccl_team team)
{
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    uint8_t *output = output_at(&call->flow, self->peer, (int64_t)self->begin);
    uint32_t step = (uint32_t)call->step;
    bool own = self->peer == mesh->rank;
    for (uint32_t at = 0; at < self->bytes; at += step) {
        uint8_t *outbox = slot_of(call, self->scratch, self->written, mesh->size);
        uint32_t bytes = self->idle ? 0 : piece_at(call, self, at);
        if (own) {
            xccl_store_held(outbox, &held, bytes, 0, self->group);
            xccl_store_held(output + at, &held, bytes, XCCL_WRITTEN_ONCE, self->group);
            held = xccl_hold(call->flow.send + self->begin + at + step,
                             self->idle ? 0 : piece_at(call, self, at + step), XCCL_READ_ONCE,
                             self->group);
        }
        xccl_mesh_arrive(mesh, team);
        bool ok = await_own_peer(mesh, self, team);
        if (ok && !own) {
            held = xccl_hold(outbox, bytes, 0, self->group);
            xccl_store_held(output + at, &held, bytes, XCCL_WRITTEN_ONCE, self->group);
        }
        if (!xccl_block_all(ok, team)) /* the other half's outbox is free */
            return false;
        swap_halves(self);
    }
    return true;
}

XCCL_INLINE void regular_pipeline(const xccl_arguments *call, xccl_reduction reduction,
                                  xccl_team team)
{
    const xccl_mesh_handle *mesh = &call->scratch.mesh;
    /* After a failed barrier a late peer may still be reading the half that would be written. */
    bool failed = xccl_failed(mesh->context);
    station self = station_of(call, team);
    bool gathers = !reduces(reduction) && !call->flow.apart;
    bool own = self.peer == mesh->rank;
    bool loads = reduces(reduction) ? !own : !self.idle && (own || !gathers);
    xccl_held held = xccl_hold(input_at(&call->flow, self.peer, (int64_t)self.begin),
                               loads ? piece_at(call, &self, 0) : 0, XCCL_READ_ONCE, self.group);
    xccl_round round = begin_comparison(&call->compared, &call->mailbox, team);
    if (!xccl_block_all(!failed, team)) {
        conclude(call, false, false);
        return;
    }
    bool ok = gathers               ? gather_turns(call, &self, held, team)
              : !reduces(reduction) ? exchange_turns(call, &self, held, team)
              : mesh->size == 8     ? reduce_turns(call, reduction, 8, &self, held, team)
              : mesh->size == 4     ? reduce_turns(call, reduction, 4, &self, held, team)
                                    : reduce_turns(call, reduction, 2, &self, held, team);
    conclude(call, true, end_comparison(&call->compared, round, ok, team));
}

XCCL_SUM_VARIANTS(xccl_regular_pipeline, regular_pipeline);
XCCL_VARIANT(xccl_regular_pipeline_copy, regular_pipeline, no_reduction());
