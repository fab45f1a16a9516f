/* Large plans: what the checker proves within its limits, and how it refuses the rest. */
#include "suite.h"
#include "test/mp_unit/plan_template.h"

#include <xccl/version.h>

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct shape {
    int ranks;
    int blocks;
    enum { DIRECT, BY_PACKETS, RING, IDLE } kind;
} shape;

/* The peers of a rank are numbered from the next rank on. */
static int rank_of(shape plan, int rank, int peer)
{
    return (rank + 1 + peer) % plan.ranks;
}

static void write_numbers(FILE *out, int first, int count)
{
    for (int i = 0; i < count; i++)
        fprintf(out, "%s%d", i ? "," : "", first + i);
}

static void write_meeting(FILE *out, int first_signalled, int first_awaited, int count)
{
    for (int waits = 0; waits < 2; waits++) {
        fprintf(out, "{'name':'%s','channel_type':'memory','channel_ids':[",
                waits ? "wait" : "signal");
        write_numbers(out, waits ? first_awaited : first_signalled, count);
        fputs("]},", out);
    }
}

static void write_direct(FILE *out, shape plan, int chunk)
{
    int peers = plan.ranks - 1;
    write_meeting(out, 0, 0, peers);
    fputs("{'name':'rres'", out);
    for (int sinks = 0; sinks < 2; sinks++) {
        fprintf(out, ",'%s_buff':[" OWN(i, "%d"), sinks ? "dst" : "src", chunk);
        for (int peer = 0; peer < peers; peer++)
            fprintf(out, ",{'buffer_id':%d,'index':%d,'size':1}", peer, chunk);
        fputs("]", out);
    }
    fputs("},", out);
    write_meeting(out, 0, 0, peers);
}

/* Scratch holds each rank's share of this rank's chunks, and then all sums. */
static void write_by_packets(FILE *out, shape plan, int rank, int block)
{
    int peers = plan.ranks - 1;
    int chunks = plan.ranks * plan.blocks;
    int own = rank * plan.blocks + block;
    for (int peer = 0; peer < peers; peer++)
        fprintf(out, MOVE(ppkt, OWN(i, "%d"), "{'buffer_id':%d,'index':%d,'size':1}"),
                rank_of(plan, rank, peer) * plan.blocks + block, peer, own);
    fprintf(out, "{'name':'respkt','src_buff':[" OWN(i, "%d"), own);
    for (int peer = 0; peer < peers; peer++)
        fprintf(out, "," OWN(s, "%d"), rank_of(plan, rank, peer) * plan.blocks + block);
    fprintf(out, "],'dst_buff':[" OWN(i, "%d"), own);
    for (int peer = 0; peer < peers; peer++)
        fprintf(out, ",{'buffer_id':%d,'index':%d,'size':1}", peer, chunks + own);
    fputs("]},", out);
    for (int peer = 0; peer < peers; peer++) {
        int chunk = rank_of(plan, rank, peer) * plan.blocks + block;
        fprintf(out, MOVE(upkt, OWN(s, "%d"), OWN(i, "%d")), chunks + chunk, chunk);
    }
}

/* Each step reads the previous rank, which is the last peer. */
static void write_ring(FILE *out, shape plan, int rank, int block)
{
    int last = plan.ranks - 2;
    for (int step = 0; step < 2 * (plan.ranks - 1); step++) {
        int chunk = (rank + 2 * plan.ranks - 1 - step) % plan.ranks * plan.blocks + block;
        write_meeting(out, 0, last, 1);
        if (step < plan.ranks - 1)
            fprintf(out,
                    MOVE(rre, OWN(i, "%d") ",{'buffer_id':%d,'index':%d,'size':1}", OWN(i, "%d")),
                    chunk, last, chunk, chunk);
        else
            fprintf(out, MOVE(get, "{'buffer_id':%d,'index':%d,'size':1}", OWN(i, "%d")), last,
                    chunk, chunk);
    }
    write_meeting(out, last, 0, 1);
}

static void write_rank(FILE *out, shape plan, int rank)
{
    int peers = plan.kind == IDLE ? 0 : plan.ranks - 1;
    int chunks = plan.ranks * plan.blocks;
    fprintf(out,
            "%s{'id':%d,'input_chunks':%d,'output_chunks':%d,'scratch_chunks':%d,"
            "'channels':[{'channel_type':'memory','connected_to':[",
            rank ? "," : "", rank, chunks, chunks, 2 * chunks);
    for (int i = 0; i < plan.blocks * peers; i++)
        fprintf(out, "%s%d", i ? "," : "", rank_of(plan, rank, i % peers));
    fputs("]}],'remote_buffers':[", out);
    for (int peer = 0; peer < peers; peer++)
        fprintf(out, "%s{'rank':%d,'type':'%c','access_channel_types':['memory']}", peer ? "," : "",
                rank_of(plan, rank, peer), plan.kind == BY_PACKETS ? 's' : 'i');
    fputs("],'threadblocks':[", out);
    for (int block = 0; block < plan.blocks; block++) {
        fprintf(out, "%s{'id':%d,'channels':[{'channel_type':'memory','channel_ids':[",
                block ? "," : "", block);
        write_numbers(out, block * peers, peers);
        fputs("]}],'remote_buffer_refs':[{'access_channel_type':'memory','remote_buffer_ids':[",
              out);
        write_numbers(out, 0, peers);
        fputs("]}],'ops':[", out);
        if (plan.kind == DIRECT)
            write_direct(out, plan, rank * plan.blocks + block);
        if (plan.kind == BY_PACKETS)
            write_by_packets(out, plan, rank, block);
        if (plan.kind == RING)
            write_ring(out, plan, rank, block);
        fputs("{'name':'nop'}]}", out);
    }
    fputs("]}", out);
}

/* An all-reduce in place. */
static char *text_of(shape plan)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);
    fprintf(out, "{'name':'large','collective':'allreduce','inplace':true,%s,'gpus':[",
            plan.kind == BY_PACKETS ? PACKETS : SIMPLE);
    for (int rank = 0; rank < plan.ranks; rank++)
        write_rank(out, plan, rank);
    fputs("]}", out);
    fclose(out);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

static xccl_plan *plan_of(shape given)
{
    char *text = text_of(given);
    xccl_plan *plan = NULL;
    unit_ok(xccl_plan_parse(text, strlen(text), &plan));
    free(text);
    return plan;
}

/* Each test has a process of its own. It may then grow by `bytes` of address space. */
static bool cap_memory(size_t bytes)
{
    char sizes[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    ck_assert(file && fgets(sizes, sizeof sizes, file));
    fclose(file);
    size_t used = strtoul(sizes, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
    const char *lack = !xccl_built_with("json") ? "needs a build with jansson"
                       : used >> 40             ? "a sanitizer's address space cannot be capped"
                                                : NULL;
    if (lack)
        unit_skip(lack);
    else
        ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){used + bytes, RLIM_INFINITY}), 0);
    return !lack;
}

enum { STATED_LIMIT = 512 * 1000 * 1000, SMALL_CAP = 16 << 20 };

START_TEST(large_plans_are_proved_within_the_limit)
{
    static const shape shapes[] = {{64, 8, DIRECT}, {40, 8, BY_PACKETS}, {64, 8, RING}};
    if (!cap_memory(STATED_LIMIT))
        return;
    xccl_plan *plan = plan_of(shapes[_i]);
    unit_ok(xccl_plan_check(plan, xccl_plan_fit(plan, 1 << 20), NULL));
    xccl_plan_destroy(plan);
}
END_TEST

START_TEST(too_many_blocks_are_named)
{
    if (!cap_memory(STATED_LIMIT))
        return;
    xccl_plan *plan = plan_of((shape){64, 128, IDLE});
    unit_fails(xccl_plan_check(plan, 1 << 20, NULL), XCCL_UNSUPPORTED,
               "more than 512 MB to follow 8192 blocks on 64 ranks; use fewer");
    xccl_plan_destroy(plan);
}
END_TEST

START_TEST(too_many_passes_are_named)
{
    static const plan_template texts[] = {
        {SIMPLE, {PIPELINE(16, MEET)}},
        {SIMPLE, {PIPELINE(16, MOVE(copy, OWN(i, "0"), OWN(s, "0")))}},
        {SIMPLE, {PIPELINE(16, "")}},
    };
    if (!cap_memory(STATED_LIMIT))
        return;
    xccl_plan *plan = NULL;
    unit_ok(plan_make(&texts[_i], &plan));
    unit_fails(xccl_plan_check(plan, (size_t)1 << 35, NULL), XCCL_UNSUPPORTED,
               "1073741824 passes; use a smaller message or a larger unit_size");
    xccl_plan_destroy(plan);
}
END_TEST

START_TEST(a_proof_names_the_lack_of_memory)
{
    if (!cap_memory(SMALL_CAP))
        return;
    xccl_plan *plan = plan_of((shape){64, 32, IDLE});
    unit_fails(xccl_plan_check(plan, 1 << 20, NULL), XCCL_NO_MEMORY, "out of memory");
    xccl_plan_destroy(plan);
}
END_TEST

/* Each cap ends the reading at another allocation. */
START_TEST(reading_names_the_lack_of_memory)
{
    char *text = text_of((shape){64, 8, DIRECT});
    if (cap_memory((size_t)_i * 999983)) {
        xccl_plan *plan = NULL;
        unit_fails(xccl_plan_parse(text, strlen(text), &plan), XCCL_NO_MEMORY, "out of memory");
    }
    free(text);
}
END_TEST

START_TEST(a_small_file_needs_little_memory)
{
    char *text = text_of((shape){4, 2, DIRECT});
    FILE *file = tmpfile();
    ck_assert(file && fputs(text, file) >= 0 && fflush(file) == 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    xccl_plan *plan = NULL;
    if (cap_memory(SMALL_CAP))
        unit_ok(xccl_plan_load(path, &plan));
    xccl_plan_destroy(plan);
    fclose(file);
    free(text);
}
END_TEST

UNIT_SUITE(plan_limit)
{
    tcase_add_loop_test(tests, large_plans_are_proved_within_the_limit, 0, 3);
    tcase_add_test(tests, too_many_blocks_are_named);
    tcase_add_loop_test(tests, too_many_passes_are_named, 0, 3);
    tcase_add_test(tests, a_proof_names_the_lack_of_memory);
    tcase_add_loop_test(tests, reading_names_the_lack_of_memory, 1, 13);
    tcase_add_test(tests, a_small_file_needs_little_memory);
}
