/* Destroy while the GPU is busy, in processes that hold nothing else of the library's. */
#include "holdings.h"
#include "interpose.h"
#include "network.h"
#include "process.h"
#include "suites.h"
#include "work.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <unistd.h>

enum { EXIT_OVER_IPC, EXIT_OVER_TCP, LAST_CLOSE, MUCH_PINNED, FRESH_CONTEXTS, CASES };
enum { LARGE_ALLREDUCE = 15, NON_BLOCKING = 1, PINNED_BYTES = 512 << 20 };

static const char spin_for_3_seconds[] =
    ".version 7.0\n.target sm_80\n.address_size 64\n"
    ".visible .entry spin() { .reg .u64 end, now; .reg .pred early;\n"
    "mov.u64 end, %globaltimer; add.u64 end, end, 3000000000;\n"
    "again: mov.u64 now, %globaltimer; setp.lt.u64 early, now, end; @early bra again; ret; }\n";

static long chosen;
static network net;
static atomic_bool *has_destroyed;

static xccl_comm *join(int rank, int size)
{
    if (chosen != FRESH_CONTEXTS && !hold_gpu_context())
        give_up("cannot make a CUDA context");
    xccl_comm_config config = {.struct_size = sizeof config,
                               .timeout_seconds = 10,
                               .host_id = rank && chosen == EXIT_OVER_TCP ? "far" : "near",
                               .network = XCCL_TRANSPORT_TCP};
    xccl_unique_id id;
    xccl_comm *comm = NULL;
    require(xccl_unique_id_from_address(net.root, &id));
    require(xccl_comm_create_from_id(&id, rank, size, &config, &comm));
    return comm;
}

static void destroy_promptly(xccl_comm *comm)
{
    double started = seconds_now();
    require(xccl_comm_destroy(comm));
    require_prompt("destroy", seconds_now() - started, 1);
}

/* Rank 1 makes its last call when rank 0 has been in exit for longer than an exit's farewell. */
static void exit_ahead_of_the_peer(int rank)
{
    work job = {0};
    require(work_begin(&job, join(rank, 2)));
    require(work_once(&job, LARGE_ALLREDUCE));
    if (rank == 0) {
        require(work_queue(&job, LARGE_ALLREDUCE));
        destroy_promptly(job.comm);
        *has_destroyed = true;
        return;
    }
    while (!*has_destroyed)
        usleep(1000);
    usleep(1200000);
    require(work_once(&job, LARGE_ALLREDUCE));
    work_end(&job);
}

static void *driver_call(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

static void start_own_kernel(void)
{
    int (*load)(void **, const void *);
    int (*find)(void **, void *, const char *);
    int (*create_stream)(void **, unsigned);
    int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  void *, void **, void **);
    *(void **)&load = driver_call("cuModuleLoadData");
    *(void **)&find = driver_call("cuModuleGetFunction");
    *(void **)&create_stream = driver_call("cuStreamCreate");
    *(void **)&launch = driver_call("cuLaunchKernel");
    void *module = NULL, *function = NULL, *stream = NULL;
    if (load(&module, spin_for_3_seconds) || find(&function, module, "spin") ||
        create_stream(&stream, NON_BLOCKING) ||
        launch(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL))
        give_up("cannot launch a kernel");
}

static void free_pinned(void *memory)
{
    require(xccl_free(memory));
}

static void destroy_beside_a_kernel(int rank)
{
    mallopt(M_ARENA_MAX, 1); /* each further arena would reserve 64 MiB */
    xccl_comm *comm = join(rank, 1);
    xccl_device *held = NULL;
    void *pinned = NULL;
    if (chosen == MUCH_PINNED) {
        require(xccl_device_open(XCCL_BACKEND_CUDA, -1, &held));
        require(xccl_alloc_host(held, PINNED_BYTES, &pinned));
        require(xccl_comm_set_slot(comm, &chosen, pinned, free_pinned));
    }
    start_own_kernel();
    double started = seconds_now();
    destroy_promptly(comm);
    if (seconds_now() - started > 2.5)
        give_up("destroy waited for the application's kernel");
    if (chosen != MUCH_PINNED)
        return;
    long mapped_bytes = count_holdings().mapped_bytes;
    comm = join(rank, 1);
    if (count_holdings().mapped_bytes >= mapped_bytes)
        give_up("the next communicator did not release the pinned memory");
    require(xccl_comm_destroy(comm));
    xccl_device_close(held);
}

/* Nothing else holds the context, so it ends with each communicator. The kernels' code does not. */
static void outlive_contexts(int rank)
{
    for (int round = 0; round < 2; round++) {
        work job = {0};
        require(work_begin(&job, join(rank, 1)));
        require(work_once(&job, LARGE_ALLREDUCE));
        work_end(&job);
    }
}

void run_leaving_case(const options *given, long number)
{
    static const char *const titles[] = {
        "exit ahead of the peer, over ipc", "exit ahead of the peer, over tcp",
        "the device's last close", "much pinned memory", "a fresh context for each communicator"};
    chosen = number % CASES;
    set_title("%s", titles[chosen]);
    if (!given->gpu)
        skip("needs a GPU");
    has_destroyed = shared_memory(sizeof *has_destroyed);
    network_open(&net, false);
    if (chosen < LAST_CLOSE)
        start_ranks(2, exit_ahead_of_the_peer);
    else
        start_ranks(1, chosen == FRESH_CONTEXTS ? outlive_contexts : destroy_beside_a_kernel);
    await_children("");
}
