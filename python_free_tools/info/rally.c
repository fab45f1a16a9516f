#include "rally.h"

#include <xccl/device/port_channel.h>

/* A failed send shows in the next receive. The answer to the last one has freed `outgoing`. */
XCCL_INLINE void send_word(const xccl_rally_arguments *arguments, uint64_t word)
{
    if (arguments->memory) {
        xccl_put_uint64(arguments->memory, sizeof word, word);
        xccl_signal(&arguments->memory->semaphore);
    } else {
        arguments->court->outgoing = word;
        xccl_port_put_signal(arguments->port, sizeof word, 0, sizeof word);
    }
}

XCCL_INLINE void rally(const xccl_rally_arguments *arguments, xccl_team team)
{
    (void)team;
    xccl_rally_court *court = arguments->court;
    const xccl_semaphore_handle *semaphore =
        arguments->memory ? &arguments->memory->semaphore : &arguments->port->semaphore;
    uint64_t word = 0;
    for (int set = 0; set < XCCL_RALLY_SETS; set++) {
        uint64_t start = xccl_now_ns();
        for (int round = 0; round < XCCL_RALLY_ROUNDS; round++) {
            word += 0x9e3779b97f4a7c15;
            if (arguments->serves)
                send_word(arguments, word);
            if (!xccl_wait(semaphore))
                return;
            if (court->incoming != (arguments->serves ? ~word : word))
                court->wrong++;
            if (!arguments->serves)
                send_word(arguments, ~word);
        }
        court->nanoseconds[set] = xccl_now_ns() - start;
    }
}
XCCL_KERNEL(xccl_rally, xccl_rally_arguments, rally);
