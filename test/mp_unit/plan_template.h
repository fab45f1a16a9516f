/* Plans for two ranks, written once for both: @ is the rank, ^ its peer, and ' a double quote. */
#ifndef XCCL_TEST_PLAN_TEMPLATE_H
#define XCCL_TEST_PLAN_TEMPLATE_H

#include <xccl/plan.h>

#include <stdio.h>
#include <string.h>

// clang-format off
#define OWN(type, index) "{'type':'" #type "','index':" index ",'size':1}"
#define PEER(id, index) "{'buffer_id':" #id ",'index':" index ",'size':1}"
#define BOTH(buffer) "{" buffer ",'index':0,'size':2}"
#define PEER_INPUT(index) PEER(0, index)
#define PEER_OUTPUT(index) PEER(1, index)
#define PEER_SCRATCH(index) PEER(2, index)
#define ALL(index) "{'switch_channel_id':0,'index':" index ",'size':1}"
#define STEP(name, more) "{'name':'" #name "'" more "},"
#define ON(type, id) ",'channel_type':'" #type "','channel_ids':[" #id "]"
#define FROM_TO(from, to) ",'src_buff':[" from "],'dst_buff':[" to "]"
#define MOVE(name, from, to) STEP(name, ON(memory, 0) FROM_TO(from, to))
#define PART(name, part, from, to) \
    STEP(name, ON(memory, 0) FROM_TO(from, to) ",'tbg_info':{'tb_id':" #part ",'tbg_size':2}")
#define POST(name, from, to) STEP(name, ON(port, 0) FROM_TO(from, to))
#define SIGNAL STEP(signal, ON(memory, 0))
#define WAIT STEP(wait, ON(memory, 0))
#define MEET SIGNAL WAIT
#define PORT_SIGNAL STEP(signal, ON(port, 0))
#define PORT_WAIT STEP(wait, ON(port, 0))
#define RELEASE STEP(sem_release, ",'semaphore_ids':[0]")
#define ACQUIRE STEP(sem_acquire, ",'semaphore_ids':[0]")
#define BARRIER(blocks) STEP(barrier, ",'barrier_id':0,'num_threadblocks':" #blocks)
#define PIPELINE(unit, steps) \
    STEP(pipeline, ",'iter_context':{'unit_size':" #unit ",'num_chunks':1},'ops':[" steps "{'name':'nop'}]")

#define SIMPLE "'protocol':'Simple'"
#define PACKETS "'protocol':'LL','use_double_scratch_buffer':true"
#define SUM_DIRECTLY MOVE(rres, OWN(i, "@") "," PEER_INPUT("@"), OWN(i, "@") "," PEER_INPUT("@"))
#define SUM_BY_PACKETS \
    MOVE(ppkt, OWN(i, "^"), PEER_SCRATCH("0")) \
    MOVE(respkt, OWN(i, "@") "," OWN(s, "0"), OWN(i, "@") "," PEER_SCRATCH("1")) \
    MOVE(upkt, OWN(s, "1"), OWN(i, "^"))
// clang-format on

/* An all-reduce in place, with 2 chunks of input and 4 of scratch. */
typedef struct plan_template {
    const char *header;
    const char *blocks[3];
} plan_template;

enum { PLAN_TEXT_CAPACITY = 32 << 10 };

static inline void plan_write_rank(FILE *out, const plan_template *plan)
{
    fputs("{'id':@,'input_chunks':2,'output_chunks':2,'scratch_chunks':4,\n"
          "'channels':[{'channel_type':'memory','connected_to':[^]},"
          "{'channel_type':'port','connected_to':[^]},"
          "{'channel_type':'switch','buffer_type':'i','rank_groups':[{'ranks':[0,1]}]}],\n"
          "'semaphores':[{'init_value':0},{'init_value':0}],'remote_buffers':[",
          out);
    for (const char *type = "ios"; *type; type++)
        fprintf(out, "{'rank':^,'type':'%c','access_channel_types':['memory','port']}%s", *type,
                type[1] ? "," : "],\n'threadblocks':[");
    for (int block = 0; block < 3 && plan->blocks[block]; block++)
        fprintf(out,
                "%s{'id':%d,'channels':[{'channel_type':'memory','channel_ids':[0]},"
                "{'channel_type':'port','channel_ids':[0]},"
                "{'channel_type':'switch','channel_ids':[0]}],'remote_buffer_refs':["
                "{'access_channel_type':'memory','remote_buffer_ids':[0,1,2]},"
                "{'access_channel_type':'port','remote_buffer_ids':[0,1,2]}],\n"
                "'ops':[%s{'name':'nop'}]}",
                block ? "," : "", block, plan->blocks[block]);
    fputs("]}", out);
}

static inline void plan_write(const plan_template *plan, char text[PLAN_TEXT_CAPACITY])
{
    FILE *out = fmemopen(text, PLAN_TEXT_CAPACITY, "w");
    fprintf(out, "{'name':'sample','collective':'allreduce','inplace':true,%s,'gpus':[\n",
            plan->header);
    plan_write_rank(out, plan);
    long second = ftell(out);
    fputs(",\n", out);
    plan_write_rank(out, plan);
    fputs("]}", out);
    fclose(out);
    for (long at = 0; text[at]; at++) {
        if (text[at] == '\'')
            text[at] = '"';
        if (text[at] == '@' || text[at] == '^')
            text[at] = (text[at] == '@') == (at < second) ? '0' : '1';
    }
}

static inline xccl_status plan_make(const plan_template *plan, xccl_plan **out)
{
    char text[PLAN_TEXT_CAPACITY];
    plan_write(plan, text);
    return xccl_plan_parse(text, strlen(text), out);
}

/* Between them they have every operation of the format. */
// clang-format off
static const plan_template right_plans[] = {
    {SIMPLE, {MEET SUM_DIRECTLY MEET}},
    {PACKETS, {SUM_BY_PACKETS}},
    {SIMPLE, {STEP(rlxsignal, ON(memory, 0)) STEP(rlxwait, ON(memory, 0))
              MOVE(glres, ALL("@"), ALL("@")) MEET}},
    {SIMPLE, {MEET STEP(glre, ON(switch, 0) ",'buffer_offset':@,'size':1,'dst_chunk':" OWN(s, "0"))
              MOVE(gstore, OWN(s, "0"), ALL("@")) MEET}},
    {SIMPLE, {MEET MOVE(get, PEER_INPUT("@"), OWN(s, "0"))
              MOVE(res, OWN(i, "@") "," OWN(s, "0"), OWN(i, "@") "," PEER_INPUT("@")) MEET}},
    /* Two blocks release one semaphore. */
    {SIMPLE, {MEET BARRIER(3) ACQUIRE ACQUIRE MEET,
              BARRIER(3) PART(rre, 0, OWN(i, "@") "," PEER_INPUT("@"), OWN(i, "@"))
              PART(put, 0, OWN(i, "@"), PEER_INPUT("@")) RELEASE,
              BARRIER(3) PART(rre, 1, OWN(i, "@") "," PEER_INPUT("@"), OWN(i, "@"))
              PART(put, 1, OWN(i, "@"), PEER_INPUT("@")) RELEASE}},
    /* Two blocks hand passes on, so copies of the plan take slices of each pass. */
    {SIMPLE, {MEET PIPELINE(4000, MOVE(get, PEER_INPUT("@"), OWN(s, "0")) RELEASE),
              PIPELINE(4000, ACQUIRE MOVE(res, OWN(i, "@") "," OWN(s, "0"), OWN(i, "@") "," PEER_INPUT("@")))
              MEET}},
    /* Packets that announce plain data. */
    {PACKETS, {MOVE(put, OWN(i, "^"), PEER_SCRATCH("0")) MOVE(ppkt, OWN(i, "@"), PEER_SCRATCH("1"))
               MOVE(repkt, OWN(i, "^") "," OWN(s, "1"), OWN(i, "^"))
               MOVE(re, OWN(i, "@") "," OWN(s, "0"), OWN(i, "@"))}},
    {PACKETS ",'buffer_alignment':4",
     {MOVE(cpkt, OWN(i, "^"), OWN(s, "2")) MOVE(rppkt, OWN(s, "2"), PEER_SCRATCH("0"))
      MOVE(recspkt, OWN(i, "@") "," OWN(s, "0"), OWN(i, "@") "," OWN(s, "3") "," PEER_SCRATCH("1"))
      MOVE(upkt, OWN(s, "1"), OWN(i, "^"))}},
    /* Each word that one block overwrites comes from the word that the other has read there. */
    {PACKETS, {MOVE(ppkt, OWN(i, "^"), PEER_SCRATCH("0")),
               MOVE(respkt, OWN(i, "@") "," OWN(s, "0"), OWN(i, "@") "," PEER_SCRATCH("1"))
               MOVE(upkt, OWN(s, "1"), OWN(i, "^"))}},
    /* The last two use only ports. */
    {PACKETS, {MOVE(cpkt, OWN(i, "^"), OWN(s, "2")) POST(ppkt, OWN(s, "2"), PEER_SCRATCH("0"))
               MOVE(recpkt, OWN(i, "@") "," OWN(s, "0"), OWN(i, "@") "," OWN(s, "3"))
               MOVE(upkt, OWN(s, "1"), OWN(i, "^")),
               POST(rppkt, OWN(s, "3"), PEER_SCRATCH("1"))}},
    {SIMPLE ",'reuse_resources':true",
     {PORT_SIGNAL PORT_WAIT
      PIPELINE(1024, POST(pws, OWN(i, "^"), PEER_SCRATCH("0")) PORT_WAIT
               MOVE(re, OWN(i, "@") "," OWN(s, "0"), OWN(i, "@")))
      STEP(flush, ON(port, 0)) POST(pwsf, OWN(i, "@"), PEER_OUTPUT("@")) PORT_WAIT}},
};
// clang-format on

enum { RIGHT_PLANS = sizeof right_plans / sizeof *right_plans, PORT_PLANS = 2 };

#endif
