#include "access.h"

#include "block.h"
#include "device_calls.h"
#include "memory.h"
#include "pinned.h"

#include <string.h>

typedef enum access { LOAD, STORE, ATOMIC } access;

/* The ends of this library, which holds the kernels' constants. */
extern const uint8_t __ehdr_start[] __attribute__((visibility("hidden")));
extern const uint8_t _end[] __attribute__((visibility("hidden")));

static struct {
    void *address;
    size_t bytes;
    uint8_t before[1024];
} lost;

fake_traffic fake_traffic_of[FAKE_MOST_GPUS];

FAKE_EXPORT fake_gpus_take_traffic_call fake_gpus_take_traffic;

void fake_gpus_take_traffic(int device, fake_traffic *out)
{
    int gpu = 0;
    fake_require(fake_gpu_of(device, &gpu) == CUDA_SUCCESS, "a device that this process sees");
    *out = fake_traffic_of[gpu];
    out->gpu = gpu;
    fake_traffic_of[gpu] = (fake_traffic){0};
}

static bool arrives_on_gpu(const uint8_t *address, size_t bytes, access kind)
{
    const fake_page *page = fake_mapping_at(address);
    CUcontext context = fake_running_context;
    if (!page)
        fake_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "no memory is mapped", address);
    if (page->kind == FAKE_MULTICAST)
        fake_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "a plain access of a multicast address", address);
    if (!(fake_rights(page, context) & (kind == LOAD ? FAKE_READ : FAKE_WRITE)))
        fake_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "this GPU has been given no access", address);
    size_t within = (size_t)(page->base + page->bytes - address);
    if (bytes > within)
        arrives_on_gpu(address + within, bytes - within, kind);
    fake_traffic *traffic = &fake_traffic_of[context->gpu];
    (kind == LOAD ? traffic->loaded : traffic->stored)[page->gpu] +=
        bytes < within ? bytes : within;
    if (kind == LOAD || page->gpu == context->gpu)
        return true;
    fake_link link = fake_link_between(context->gpu, page->gpu);
    if (kind == ATOMIC && link == FAKE_PCIE)
        fake_fault(CUDA_ERROR_ILLEGAL_INSTRUCTION,
                   "an atomic on a peer's memory, over a link without atomics", address);
    return link != FAKE_BROKEN_LINK;
}

static bool arrives_off_chip(const void *address, size_t bytes, size_t alignment, access kind)
{
    if (kind == LOAD && (const uint8_t *)address >= __ehdr_start && (const uint8_t *)address < _end)
        return true;
    if ((uintptr_t)address & (alignment - 1))
        fake_fault(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access", address);
    fake_undo_lost_store();
    fake_progress |= kind != LOAD;
    if (fake_page_at(address))
        return arrives_on_gpu(address, bytes, kind);
    if (!fake_pinned_holds(address, bytes))
        fake_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "host memory that is not pinned", address);
    return true;
}

/* Faults if the access is illegal, and says whether it gets to the memory. */
static inline bool arrives(const void *address, size_t bytes, size_t alignment, access kind)
{
    return (uintptr_t)address - (uintptr_t)fake_chip < FAKE_CHIP_BYTES ||
           arrives_off_chip(address, bytes, alignment, kind);
}

void fake_undo_lost_store(void)
{
    if (!lost.bytes)
        return;
    memcpy(lost.address, lost.before, lost.bytes);
    lost.bytes = 0;
}

static inline void before_store(void *address, size_t bytes, size_t alignment)
{
    if (arrives(address, bytes, alignment, STORE))
        return;
    fake_require(bytes <= sizeof lost.before, "smaller structs to be stored over a broken link");
    lost.address = address;
    lost.bytes = bytes;
    memcpy(lost.before, address, bytes);
}

xccl_vector fake_load_vector(const void *from)
{
    arrives(from, sizeof(xccl_vector), sizeof(xccl_vector), LOAD);
    return xccl_load_vector(from);
}

void fake_store_vector(void *to, xccl_vector value)
{
    if (arrives(to, sizeof value, sizeof value, STORE))
        xccl_store_vector(to, value);
}

void *fake_memcpy(void *to, const void *from, size_t bytes)
{
    if (bytes && arrives(from, bytes, 1, LOAD) && arrives(to, bytes, 1, STORE))
        memcpy(to, from, bytes);
    return to;
}

uint32_t fake_load_word(const uint32_t *word)
{
    arrives(word, sizeof *word, sizeof *word, LOAD);
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

uint64_t fake_add(uint64_t *word, uint64_t value)
{
    bool lands = arrives(word, sizeof *word, sizeof *word, ATOMIC);
    return __atomic_fetch_add(word, lands ? value : 0, __ATOMIC_SEQ_CST);
}

/* What -fsanitize=thread makes the compiler call: before each plain access, and in place of each
 * atomic one. The last arguments are memory orders, of which x86-64 needs none. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, bugprone-macro-parentheses)

#define PLAIN_ACCESSES(bytes)                    \
    void __tsan_read##bytes(const void *address) \
    {                                            \
        arrives(address, bytes, bytes, LOAD);    \
    }                                            \
    void __tsan_write##bytes(void *address)      \
    {                                            \
        before_store(address, bytes, bytes);     \
    }

PLAIN_ACCESSES(1)
PLAIN_ACCESSES(2)
PLAIN_ACCESSES(4)
PLAIN_ACCESSES(8)

/* Also called for a struct of 16 bytes that is aligned to 8. */
void __tsan_read16(const void *address)
{
    arrives(address, 16, 8, LOAD);
}

void __tsan_write16(void *address)
{
    before_store(address, 16, 8);
}

void __tsan_read_range(const void *address, size_t bytes)
{
    arrives(address, bytes, 1, LOAD);
}

void __tsan_write_range(void *address, size_t bytes)
{
    before_store(address, bytes, 1);
}

#define ATOMIC_LOAD_AND_STORE(bits, type)                               \
    type __tsan_atomic##bits##_load(const type *word, int order)        \
    {                                                                   \
        fake_poll();                                                    \
        arrives(word, sizeof *word, sizeof *word, LOAD);                \
        return __atomic_load_n(word, __ATOMIC_ACQUIRE);                 \
    }                                                                   \
    void __tsan_atomic##bits##_store(type *word, type value, int order) \
    {                                                                   \
        if (arrives(word, sizeof *word, sizeof *word, STORE))           \
            __atomic_store_n(word, value, __ATOMIC_RELEASE);            \
    }

ATOMIC_LOAD_AND_STORE(32, uint32_t)
ATOMIC_LOAD_AND_STORE(64, uint64_t)

uint64_t __tsan_atomic64_fetch_add(uint64_t *word, uint64_t value, int order)
{
    return fake_add(word, value);
}

uint32_t __tsan_atomic32_exchange(uint32_t *word, uint32_t value, int order)
{
    return arrives(word, sizeof *word, sizeof *word, ATOMIC)
               ? __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST)
               : *word;
}

bool __tsan_atomic64_compare_exchange_strong(uint64_t *word, uint64_t *expected, uint64_t value,
                                             int order, int failure_order)
{
    fake_poll();
    if (!arrives(word, sizeof *word, sizeof *word, ATOMIC))
        value = *expected;
    return __atomic_compare_exchange_n(word, expected, value, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

void __tsan_atomic_signal_fence(int order)
{
}

void __tsan_init(void)
{
}

// NOLINTEND(misc-unused-parameters, bugprone-macro-parentheses)
