/* The order in which a group's launches go. */
#include "collectives/turns.h"

#include "suite.h"

#include <string.h>

enum { MOST = 16 };

/* Each member is a communicator's letter and a device's digit, and each launch a member's digit and
 * a stream's: 0 is the default stream. The order is that of the launches, in hexadecimal. */
static const struct {
    const char *members;
    const char *launches;
    const char *order;
} groups[] = {
    /* Device by device, and already in turns. */
    {"a0 a1", "02 02 02 12 12 12", "031425"},
    {"a0 a1", "02 12 02 12", "0123"},
    /* One rank of each communicator: nothing moves. */
    {"a0 b0 c1", "02 02 13 24 02 13", "012345"},
    /* Two communicators on each device's stream. */
    {"a0 b0 a1 b1", "02 12 02 22 32 22", "031425"},
    /* Device 1 is busy with b first, so a waits for that. */
    {"a0 b1 a1 b2", "02 02 02 12 12 22 22 22 32 32", "3849051627"},
    /* Nor may a start before b has made way, or c would pile up behind it. */
    {"a0 c0 b1 a1 b2 c3", "02 12 12 22 32 42 52 52", "35041627"},
    /* Ranks on one device take turns only on streams of their own. */
    {"a0 a0", "02 02 13 13", "0213"},
    {"a0 a0", "02 02 12 12", "0123"},
    {"a0 a0", "02 02 10 10", "0123"},
    {"a0 a1", "00 00 10 10", "0213"},
    /* Opposite orders on two streams, and ranks with unequal numbers of launches. */
    {"a0 b0 b1 a1", "02 02 12 22 22 32", "031245"},
    {"a0 a1", "02 02 02 12", "0312"},
};

START_TEST(ranks_take_turns_and_streams_keep_their_order)
{
    static const char devices[10];
    xccl_group_member members[MOST] = {0};
    xccl_group_launch launches[MOST] = {0};
    size_t member_count = (strlen(groups[_i].members) + 1) / 3;
    size_t count = (strlen(groups[_i].launches) + 1) / 3;
    for (size_t i = 0; i < member_count; i++) {
        const char *text = groups[_i].members + 3 * i;
        members[i] = (xccl_group_member){(uint64_t)text[0], &devices[text[1] - '0']};
    }
    for (size_t i = 0; i < count; i++) {
        const char *text = groups[_i].launches + 3 * i;
        launches[i] =
            (xccl_group_launch){(size_t)(text[0] - '0'), (xccl_stream)(uintptr_t)(text[1] - '0')};
    }

    size_t order[MOST];
    char seen[MOST + 1] = "";
    unit_ok(xccl_take_turns(members, member_count, launches, count, order));
    for (size_t i = 0; i < count; i++)
        seen[i] = "0123456789abcdef"[order[i]];
    ck_assert_str_eq(seen, groups[_i].order);
}
END_TEST

UNIT_SUITE(turns)
{
    tcase_add_loop_test(tests, ranks_take_turns_and_streams_keep_their_order, 0,
                        UNIT_COUNT(groups));
}
