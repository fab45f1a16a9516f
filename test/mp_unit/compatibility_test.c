/* Programs built with other headers than the library: their structs are shorter or longer. */
#include "harness.h"

#include <string.h>

/* A struct as later headers have it, with one more field. */
#define LATER(type)     \
    struct {            \
        type known;     \
        uint64_t added; \
    }

static bool accepts_all(void *state, const xccl_call *call)
{
    (void)state, (void)call;
    return true;
}

static xccl_status count_launch(void *state, const xccl_call *call)
{
    (void)call;
    ++*(int *)state;
    return XCCL_OK;
}

static void must_not_run(void *state)
{
    (void)state;
    mp_fail("a field past struct_size was read");
}

MP_CASE(a_later_field_must_be_zero, .layouts = "1", .flags = MP_LISTED_LAYOUTS)
{
    xccl_comm *comm = test->comm;
    int launches = 0;
    const char *name = NULL;
    xccl_pipes *pipes = NULL;
    char text[32];
    LATER(xccl_alltoallv_layout) layout = {{.struct_size = sizeof layout}, 0};
    LATER(xccl_call) call = {{sizeof call, XCCL_ALLTOALLV, .layout = &layout.known}, 0};
    LATER(xccl_pipes_config) shapes = {{.struct_size = sizeof shapes}, 0};
    LATER(xccl_call_note) note = {{sizeof note, "step", .dtype = -1, -1, -1, -1}, 0};
    LATER(xccl_algorithm)
    own = {{sizeof own, "own", &launches, accepts_all, count_launch, NULL}, 0};
    LATER(xccl_tuning_rule)
    rules[] = {{{sizeof *rules, XCCL_REDUCE, .max_bytes = 8}, 0},
               {{sizeof *rules, XCCL_GATHER, .max_bytes = 8}, 0}};

    for (int set = 1; set >= 0; set--) {
        xccl_status status = set ? XCCL_UNSUPPORTED : XCCL_OK;
        layout.added = shapes.added = note.added = own.added = rules[1].added = (uint64_t)set;
        mp_equal(xccl_algorithm_for(comm, &call.known, &name), status);
        mp_equal(xccl_pipes_create(comm, &shapes.known, &pipes), status);
        mp_equal(xccl_call_note_describe(&note.known, text, sizeof text), status);
        mp_equal(xccl_algorithm_add(comm, &own.known), status);
        mp_equal(xccl_tuning_set(comm, &rules[0].known, MP_COUNT(rules)), status);
    }
    call.added = 1;
    mp_fails(xccl_submit(comm, &call.known), XCCL_UNSUPPORTED, "as new as the headers");
}

MP_CASE(a_missing_field_is_not_touched, .layouts = "1", .flags = MP_LISTED_LAYOUTS | MP_NO_COMM)
{
    xccl_launcher_info launcher = {offsetof(xccl_launcher_info, local_rank), .local_rank = 77};
    mp_ok(xccl_launcher_detect(&launcher));
    mp_check(launcher.size >= 1 && launcher.local_rank == 77);

    xccl_comm *comm = NULL;
    int launches = 0;
    mp_ok(mp_comm_create(NULL, &comm));
    xccl_algorithm own = {offsetof(xccl_algorithm, release),
                          "own",
                          &launches,
                          accepts_all,
                          count_launch,
                          must_not_run};
    mp_ok(xccl_algorithm_add(comm, &own));
    void *buffer = mp_buffer(8);
    xccl_call call = {offsetof(xccl_call, stream),
                      XCCL_ALLREDUCE,
                      XCCL_INT32,
                      XCCL_PREMUL_SUM,
                      .send = buffer,
                      buffer,
                      2,
                      .device_scalar = &launches};
    memset(&call.stream, 0xff, sizeof(xccl_stream));
    mp_ok(xccl_submit(comm, &call));
    mp_equal(launches, 1);
    mp_release(comm);
}

MP_CASE(an_added_algorithm_may_have_a_built_in_name, .layouts = "1", .flags = MP_LISTED_LAYOUTS)
{
    int launches = 0;
    xccl_algorithm own = {sizeof own, "pipeline", &launches, accepts_all, count_launch, NULL};
    mp_ok(xccl_algorithm_add(test->comm, &own));
    mp_fails(xccl_algorithm_add(test->comm, &own), XCCL_INVALID_ARGUMENT, "is taken");
    mp_ok(xccl_algorithm_force(test->comm, "pipeline"));
    mp_ok(xccl_barrier(test->comm, test->stream));
    mp_equal(launches, 1);
}
