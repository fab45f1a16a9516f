/* Stores this rank's mark in each peer's page, and loads the peer's. The hosts meet before and
 * after, so it waits for nobody. */
#include "peer_trial.h"

#include <xccl/device/target.h>

XCCL_INLINE void try_peers(const xccl_peer_trial_arguments *trial, xccl_team team)
{
    for (uint32_t place = team.thread; place < XCCL_MAX_LOCAL_RANKS; place += team.threads) {
        xccl_peer_page *page = trial->pages[place];
        if (!page)
            continue;
        xccl_store_relaxed(&page->stored_by[trial->place], trial->own->mark);
        trial->own->loaded_from[place] = xccl_load_relaxed(&page->mark);
    }
    xccl_fence(); /* pairs, through the hosts' meeting, with each peer's reading its page */
}

XCCL_KERNEL(xccl_peer_trial, xccl_peer_trial_arguments, try_peers);
