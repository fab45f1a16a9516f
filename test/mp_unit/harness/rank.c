#include "rank.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef struct owned {
    mp_stage stage;
    void *object;
    void (*release)(void *state);
    void *state;
    struct owned *next;
} owned;

static _Thread_local struct {
    mp_test test;
    int link;
    owned *latest;
    jmp_buf skip;
    mp_message verdict;
    char note[512];
} self;

/* Ranks of this process that may still have a kernel running, or launch one. */
static atomic_int active_ranks;

const mp_test *mp_current(void)
{
    return &self.test;
}

/* A client of MPS that ends in the middle of a kernel can give the others an illegal address. So
 * end our kernels first, and wait for the ranks that share the process; the supervisor limits the
 * wait.
 */
static _Noreturn void leave_failed(void)
{
    for (const owned *item = self.latest; item; item = item->next)
        if (item->stage == MP_STAGE_COMMS)
            xccl_comm_abort(item->object);
    if (self.test.stream)
        xccl_stream_synchronize(self.test.device, self.test.stream);
    fflush(stdout);
    if (self.test.backend == XCCL_BACKEND_CUDA)
        for (active_ranks--; active_ranks > 0;)
            mp_sleep(0.005);
    _exit(1);
}

void mp_fail_at(const char *file, int line, const char *format, ...)
{
    char reason[1280];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);

    const char *slash = strrchr(file, '/');
    self.verdict.kind = MP_FAILED;
    snprintf(self.verdict.data, sizeof self.verdict.data, "%s:%d: %s%s%s", slash ? slash + 1 : file,
             line, self.note, self.note[0] ? ": " : "", reason);
    mp_link_send(self.link, &self.verdict, sizeof self.verdict);
    leave_failed();
}

void mp_skip(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self.verdict.data, sizeof self.verdict.data, format, arguments);
    va_end(arguments);
    self.verdict.kind = MP_SKIPPED;
    longjmp(self.skip, 1);
}

void mp_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self.note, sizeof self.note, format, arguments);
    va_end(arguments);
}

void mp_own(mp_stage stage, void *object, void (*release)(void *state), void *state)
{
    owned *item = malloc(sizeof *item);
    mp_check(item);
    *item = (owned){stage, object, release, state, self.latest};
    self.latest = item;
}

void mp_defer(void (*release)(void *object), void *object)
{
    mp_own(MP_STAGE_DEFERRED, object, release, object);
}

void mp_release(void *object)
{
    owned **link = &self.latest;
    while (*link && (*link)->object != object)
        link = &(*link)->next;
    if (!*link)
        return;
    owned item = **link;
    free(*link);
    *link = item.next;
    item.release(item.state);
}

static void release_all(void)
{
    for (mp_stage stage = 0; stage < MP_STAGES; stage++) {
        for (const owned *item = self.latest; item;) {
            if (item->stage != stage) {
                item = item->next;
                continue;
            }
            mp_release(item->object);
            item = self.latest;
        }
    }
}

void mp_allgather(const void *mine, void *all, size_t bytes)
{
    mp_check(bytes > 0 && bytes <= MP_GATHER_MAX);
    mp_message message = {.kind = MP_GATHER, .bytes = (uint32_t)bytes};
    memcpy(message.data, mine, bytes);
    if (!mp_link_send(self.link, &message, sizeof message) ||
        !mp_link_receive(self.link, all, bytes * (size_t)self.test.size))
        leave_failed();
}

/* ThreadSanitizer cannot see the order that the supervisor's process gives, so it is told. */
void mp_barrier(void)
{
    static unsigned arrivals;
    char all[MP_MAX_RANKS];
    __atomic_fetch_add(&arrivals, 1, __ATOMIC_RELEASE);
    mp_allgather("", all, 1);
    (void)__atomic_load_n(&arrivals, __ATOMIC_ACQUIRE);
}

void mp_sleep(double seconds)
{
    struct timespec left = {.tv_sec = (time_t)seconds};
    left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) != 0)
        continue;
}

static int gather_for_bootstrap(void *user, const void *mine, void *all, size_t bytes)
{
    (void)user;
    mp_allgather(mine, all, bytes);
    return 0;
}

static void destroy_comm(void *comm)
{
    mp_ok(xccl_comm_destroy(comm));
}

xccl_status mp_comm_create(const xccl_comm_config *config, xccl_comm **out)
{
    const mp_test *test = &self.test;
    xccl_comm_config chosen = config ? *config : (xccl_comm_config){.struct_size = sizeof chosen};
    char host_id[32];
    snprintf(host_id, sizeof host_id, "host%d", test->host);
    if (!chosen.host_id && test->hosts > 1)
        chosen.host_id = host_id;
    if (!chosen.device && chosen.backend == XCCL_BACKEND_DEFAULT)
        chosen.device = test->device;

    xccl_bootstrap *bootstrap;
    xccl_status status = xccl_bootstrap_create_from_callback(gather_for_bootstrap, NULL, test->rank,
                                                             test->size, NULL, &bootstrap);
    if (status != XCCL_OK)
        return status;
    status = xccl_comm_create(bootstrap, &chosen, out);
    if (status == XCCL_OK)
        mp_own(MP_STAGE_COMMS, *out, destroy_comm, *out);
    else
        xccl_bootstrap_destroy(bootstrap);
    return status;
}

/* As a program does with cudaSetDevice, since NCCL's API takes the current GPU. The open device
 * keeps the context. */
static void select_gpu(int ordinal)
{
    int (*retain)(void **context, int device);
    int (*release)(int device);
    int (*set_current)(void *context);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    *(void **)&retain = dlsym(driver, "cuDevicePrimaryCtxRetain");
    *(void **)&release = dlsym(driver, "cuDevicePrimaryCtxRelease_v2");
    *(void **)&set_current = dlsym(driver, "cuCtxSetCurrent");
    void *context = NULL;
    mp_check(retain(&context, ordinal) == 0 && set_current(context) == 0 && release(ordinal) == 0);
}

static bool has_hosts_of_layout(const mp_test *test)
{
    const xccl_comm_config config = {.struct_size = sizeof config,
                                     .flags = XCCL_COMM_PRIMITIVES_ONLY};
    xccl_comm *comm = NULL;
    mp_ok(mp_comm_create(&config, &comm));
    int hosts = xccl_comm_topology(comm)->hosts;
    mp_barrier();
    mp_release(comm);
    return hosts == test->hosts;
}

static void set_up(mp_rank *rank, const mp_case *definition)
{
    mp_test *test = &self.test;
    int devices;
    mp_ok(xccl_backend_probe(XCCL_BACKEND_DEFAULT, &test->backend, &devices));
    if ((definition->needs & MP_NEEDS_GPU) && test->backend != XCCL_BACKEND_CUDA)
        mp_skip("needs a GPU");
    if ((definition->needs & MP_NEEDS_HOST_BACKEND) && test->backend != XCCL_BACKEND_HOST)
        mp_skip("needs the host backend");

    mp_ok(xccl_device_open(test->backend, test->rank % devices, &test->device));
    xccl_device_close(rank->device);
    rank->device = test->device;
    if (test->backend == XCCL_BACKEND_CUDA && test->rank % devices != 0)
        select_gpu(test->rank % devices);
    mp_ok(xccl_stream_create(test->device, &test->stream));
    if ((definition->needs & MP_NEEDS_PEER_ACCESS) && devices > 1 && !has_hosts_of_layout(test))
        mp_skip("needs GPUs with peer access");
    if (definition->flags & MP_NO_COMM)
        return;
    const xccl_comm_config config = {
        .struct_size = sizeof config,
        .flags = definition->flags & MP_PRIMITIVES_ONLY ? XCCL_COMM_PRIMITIVES_ONLY : 0,
    };
    mp_ok(mp_comm_create(&config, &test->comm));
}

static void tear_down(void)
{
    const mp_test *test = &self.test;
    mp_note("cleaning up");
    if (!test->device)
        return;
    mp_ok(xccl_stream_synchronize(test->device, test->stream));
    mp_barrier();
    release_all();
    xccl_stream stream = test->stream;
    self.test.stream = NULL;
    mp_ok(xccl_stream_destroy(test->device, stream));
}

void mp_rank_run(mp_rank *rank, const mp_run *run)
{
    self.link = rank->link;
    self.verdict = (mp_message){.kind = MP_PASSED};
    self.note[0] = '\0';
    self.test = (mp_test){
        .rank = rank->rank,
        .size = run->layout.size,
        .host = mp_layout_host_of(&run->layout, rank->rank),
        .hosts = run->layout.hosts,
        .parameter = run->parameter,
        .variant = run->variant,
        .threads = run->threads,
    };
    active_ranks++;
    if (setjmp(self.skip) == 0) {
        set_up(rank, run->definition);
        run->definition->run(&self.test);
    }
    tear_down();
    active_ranks--;
    fflush(stdout);
    mp_link_send(self.link, &self.verdict, sizeof self.verdict);
}
