#include "core/history.h"

#include "core/comm.h"

#include <xccl/struct_size.h>

#include <string.h>

_Static_assert(sizeof(xccl_call_note) % sizeof(uint64_t) == 0, "a note is whole words");

void xccl_comm_note_call(xccl_comm *comm, const xccl_call_note *note)
{
    xccl_call_note copy;
    if (!comm || xccl_struct_read("xccl_call_note", note, &copy, sizeof copy) != XCCL_OK ||
        !copy.name)
        return;
    xccl_history *history = &comm->history;
    uint64_t position = __atomic_load_n(&history->written, __ATOMIC_RELAXED);
    uint64_t words[XCCL_NOTE_WORDS];
    memcpy(words, &copy, sizeof words);
    /* Release: a reader that sees one of these words also sees that `written` has come this far. */
    for (size_t i = 0; i < XCCL_NOTE_WORDS; i++)
        __atomic_store_n(&history->slots[position % XCCL_HISTORY_SLOTS][i], words[i],
                         __ATOMIC_RELEASE);
    __atomic_store_n(&history->written, position + 1, __ATOMIC_RELEASE);
}

size_t xccl_history_read(const xccl_history *history, xccl_call_note notes[XCCL_REPORT_CALLS])
{
    uint64_t end = __atomic_load_n(&history->written, __ATOMIC_ACQUIRE);
    size_t count = 0;
    for (uint64_t at = end > XCCL_REPORT_CALLS ? end - XCCL_REPORT_CALLS : 0; at < end; at++) {
        uint64_t words[XCCL_NOTE_WORDS];
        for (size_t i = 0; i < XCCL_NOTE_WORDS; i++)
            words[i] =
                __atomic_load_n(&history->slots[at % XCCL_HISTORY_SLOTS][i], __ATOMIC_ACQUIRE);
        bool is_intact =
            __atomic_load_n(&history->written, __ATOMIC_RELAXED) - at < XCCL_HISTORY_SLOTS;
        if (is_intact)
            memcpy(&notes[count++], words, sizeof words);
    }
    return count;
}
