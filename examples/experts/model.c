/* The kernels that talk to nobody. They stand in for a model's, and are not tuned. */
#include "layer.h"

XCCL_INLINE bool is_among(const route *chosen, uint32_t count, uint32_t expert)
{
    bool found = false;
    for (uint32_t k = 0; k < count; k++)
        found = found || chosen->experts[k] == expert;
    return found;
}

/* Scores are positive, and the best become the weights. */
XCCL_INLINE void choose(const layer *self, xccl_team team)
{
    for (uint64_t token = xccl_team_index(team); token < TOKENS; token += xccl_team_size(team)) {
        const float *scores = &self->scores[token * EXPERTS];
        route chosen = {{0}, {0}};
        for (uint32_t k = 0; k < TOP; k++)
            for (uint32_t expert = 0; expert < EXPERTS; expert++)
                if (scores[expert] > chosen.weights[k] && !is_among(&chosen, k, expert)) {
                    chosen.experts[k] = (uint8_t)expert;
                    chosen.weights[k] = scores[expert];
                }
        self->routes[token] = chosen;
    }
}
XCCL_KERNEL(route_kernel, layer, choose);

XCCL_INLINE void answer(const layer *self, const route *chosen, row *token, xccl_team team)
{
    float gain = 0;
    for (uint32_t k = 0; k < TOP; k++)
        if (rank_of(chosen->experts[k], self->ranks) == self->rank)
            gain += chosen->weights[k] * gain_of(chosen->experts[k]);
    uint64_t *words = (uint64_t *)(void *)token;
    for (uint32_t i = team.thread; i < WIDTH / 4; i += team.threads) {
        xccl_floats floats = xccl_unpack(XCCL_BFLOAT16, words[i]);
        for (int lane = 0; lane < 4; lane++)
            floats.lane[lane] *= gain;
        words[i] = xccl_pack(XCCL_BFLOAT16, floats);
    }
}

XCCL_INLINE void answer_all(const layer *self, xccl_team team)
{
    if (xccl_failed(self->mesh.context)) /* so the inbox may be half filled */
        return;
    for (parcel *inbox = self->parcels; inbox < self->parcels + self->ranks; inbox++)
        for (uint32_t slot = team.block; slot < inbox->count; slot += team.blocks)
            answer(self, &inbox->routes[slot], &inbox->rows[slot], team);
}
XCCL_KERNEL(experts_kernel, layer, answer_all);

XCCL_INLINE void copy(const copy_arguments *arguments, xccl_team team)
{
    xccl_copy(arguments->to, arguments->from, arguments->bytes, team);
}
XCCL_KERNEL(copy_kernel, copy_arguments, copy);
