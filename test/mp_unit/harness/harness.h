/* Tests that need several ranks. Every .c file of test/mp_unit is part of build/bin/xccl_mp_unit;
 * those named *_kernels.c are compiled for both backends. A case is the code of one rank:
 *
 *     MP_CASE(barrier_returns, .layouts = "2 3 3+1", .fewest_ranks = 2)
 *     {
 *         mp_ok(xccl_bootstrap_barrier(xccl_comm_bootstrap(test->comm)));
 *     }
 *
 * Its full name is the file's and its own: bootstrap_test.c gives "bootstrap.barrier_returns".
 * Ranks may be threads, and a process may run several cases, so a case keeps no static state and
 * does not change the environment. See xccl_mp_unit --help. */
#ifndef XCCL_TEST_HARNESS_H
#define XCCL_TEST_HARNESS_H

#include <xccl/xccl.h>

/* A case whose needs are not met is reported as skipped, with the reason. */
enum {
    MP_NEEDS_POWER_OF_TWO = 1,
    MP_NEEDS_GPU = 2,
    MP_NEEDS_HOST_BACKEND = 4,
    MP_NEEDS_IB = 8,
    MP_NEEDS_PROCESSES = 16,  /* ranks are not threads */
    MP_NEEDS_THREADS = 32,    /* always met but under a launcher: the ranks run as threads */
    MP_NEEDS_PEER_ACCESS = 64 /* the ranks of each host of the layout map each other */
};

enum {
    MP_NO_COMM = 1,         /* the case makes its own communicators; it still has a device */
    MP_PRIMITIVES_ONLY = 2, /* the communicator has no collectives */
    MP_FRESH = 4,           /* never shares its processes with another case */
    MP_LISTED_LAYOUTS = 8,  /* --ranks does not replace its layouts */
    MP_ONLY_BY_NAME = 16,   /* meant to fail: runs only when its full name is given */
    MP_ALONE = 32           /* no other case runs at the same time, whatever --jobs says */
};

/* What one rank of a case is given. */
typedef struct mp_test {
    int rank;
    int size;
    int host; /* this rank's, in the layout */
    int hosts;
    int parameter; /* from 0 to the case's `parameters` - 1 */
    int variant;   /* which alternative of the case's `environment` is in force */
    bool threads;  /* the ranks are threads of one process */
    xccl_backend backend;
    xccl_device *device;
    xccl_stream stream;
    xccl_comm *comm; /* NULL with MP_NO_COMM */
} mp_test;

/* Zero in a field asks for its default. A case runs once for each layout, variant and parameter. */
typedef struct mp_case {
    const char *layouts;     /* rank counts, or ranks on each host: "1 4 3+1"; default "2" */
    const char *environment; /* "A=1 B=2", or variants: "A=1 | A=2 B=2" */
    int parameters;          /* default 1 */
    int fewest_ranks;
    int most_ranks;
    int fewest_hosts;
    unsigned needs;
    unsigned flags;
    int seconds; /* the time limit of one run; default 120 */

    /* MP_CASE fills in the rest. */
    const char *file;
    const char *name;
    void (*run)(const mp_test *test);
    struct mp_case *next;
} mp_case;

void mp_register(mp_case *definition);

/* Give at least one field of mp_case after the name. */
#define MP_CASE(case_name, ...)                                                         \
    static void case_name(const mp_test *test);                                         \
    __attribute__((constructor)) static void register_##case_name(void)                 \
    {                                                                                   \
        static mp_case definition = {__VA_ARGS__, .file = __FILE__, .name = #case_name, \
                                     .run = (case_name)};                               \
        mp_register(&definition);                                                       \
    }                                                                                   \
    static void case_name(__attribute__((unused)) const mp_test *test)

#define MP_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Checks. One that does not hold ends the case, and the report names the rank and the line. Call
 * these, and all that follows, on the thread that runs the case. */

#define mp_fail(...) mp_fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define mp_check(condition) ((condition) ? (void)0 : mp_fail("%s", #condition))
#define mp_equal(seen, expected) \
    mp_equal_at(__FILE__, __LINE__, #seen, (int64_t)(seen), (int64_t)(expected))
#define mp_ok(call) mp_status_at(__FILE__, __LINE__, #call, (call), XCCL_OK, "")

/* The call returns `status`, and xccl_last_error() holds `words`. */
#define mp_fails(call, status, words) \
    mp_status_at(__FILE__, __LINE__, #call, (call), (status), (words))

/* xccl_last_error() holds `words`. */
#define mp_error_names(words) mp_error_names_at(__FILE__, __LINE__, (words))

/* `bytes` at `seen`, in any kind of memory, equal those at `expected`, in host memory. */
#define mp_same(seen, expected, bytes) \
    mp_same_at(__FILE__, __LINE__, #seen, (seen), (expected), (bytes))

_Noreturn void mp_fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void mp_equal_at(const char *file, int line, const char *what, int64_t seen, int64_t expected);
void mp_status_at(const char *file, int line, const char *call, xccl_status seen,
                  xccl_status expected, const char *words);
void mp_error_names_at(const char *file, int line, const char *words);
void mp_same_at(const char *file, int line, const char *what, const void *seen,
                const void *expected, size_t bytes);

/* Says where the case is, such as "count 127, in place", for the report of a later failure. */
void mp_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ends the case as skipped, for a need that only shows at run time. All ranks call it. */
_Noreturn void mp_skip(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Clean-up. After a case has passed, the harness synchronises the stream
 * and waits for all ranks. It then releases what was deferred, latest first, then the
 * communicators with all that was made on them, then the buffers, whose guards it checks. A rank
 * that fails releases nothing: its process ends. */

void mp_defer(void (*release)(void *object), void *object);

/* Releases `object` now: something deferred, a communicator of the harness's, or a buffer, whose
 * guards are checked. A second call does nothing. */
void mp_release(void *object);

/* Zeroed ordinary memory that lasts for the case. */
void *mp_host_memory(size_t bytes);

/* Between ranks. These do not go through the communicator, so they work after it has failed. */

enum { MP_GATHER_MAX = 2048 };

void mp_barrier(void);

/* Gathers at most MP_GATHER_MAX `bytes` from each rank. */
void mp_allgather(const void *mine, void *all, size_t bytes);

/* A further communicator of all ranks, laid out as the case is. `config` may be NULL. */
xccl_status mp_comm_create(const xccl_comm_config *config, xccl_comm **out);

void mp_sleep(double seconds);

/* Buffers: filled with MP_POISON, between guard bytes that nothing may change. */

enum { MP_POISON = 0xa5 };

typedef enum mp_memory_kind {
    MP_DEVICE_MEMORY, /* from xccl_alloc */
    MP_PINNED_MEMORY, /* from xccl_alloc_host */
    MP_PAGEABLE_MEMORY
} mp_memory_kind;

/* Device memory, aligned to 256 bytes. */
void *mp_buffer(size_t bytes);

/* Starts `offset` bytes past a multiple of 256. */
void *mp_buffer_of(mp_memory_kind kind, size_t bytes, size_t offset);

/* These take any kind of memory and return when done. They do not wait for the stream. */
void mp_copy(void *to, const void *from, size_t bytes);
void mp_poison(void *buffer, size_t bytes);
void mp_fill(void *buffer, size_t bytes, uint64_t seed);

/* The buffer holds what mp_fill writes for `seed`. */
#define mp_check_filled(buffer, bytes, seed) \
    mp_check_filled_at(__FILE__, __LINE__, #buffer, (buffer), (bytes), (seed))
#define mp_check_poisoned(buffer, bytes) \
    mp_check_poisoned_at(__FILE__, __LINE__, #buffer, (buffer), (bytes))

void mp_check_filled_at(const char *file, int line, const char *what, const void *buffer,
                        size_t bytes, uint64_t seed);
void mp_check_poisoned_at(const char *file, int line, const char *what, const void *buffer,
                          size_t bytes);

/* A seed that differs by rank and round. */
uint64_t mp_seed(int rank, uint64_t round);

/* The next number of the sequence that started with `*state`, which may be any value. */
uint64_t mp_random(uint64_t *state);

/* Kernels. */

/* Loaded for the rest of the case. Load every kernel before launching one that waits. */
xccl_kernel *mp_kernel(const xccl_kernel_code *code);

/* Queues the kernel on the case's stream. */
void mp_launch(xccl_kernel *kernel, uint32_t blocks, uint32_t threads, const void *arguments);

#endif
