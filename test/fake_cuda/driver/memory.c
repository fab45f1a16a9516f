#include "memory.h"

#include "multicast.h"
#include "pinned.h"

#include <sys/mman.h>

uint8_t *fake_space;
fake_page fake_pages[FAKE_PAGES];
size_t fake_pages_ever_used;

static int protection_key = -1;

static void *map_nothing(void *start, size_t bytes, int flags)
{
    flags |= MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *mapped = mmap(start, bytes, PROT_NONE, flags, -1, 0);
    fake_require(mapped != MAP_FAILED, "address space");
    return mapped;
}

static size_t pages_in(size_t bytes)
{
    return (bytes + FAKE_PAGE_BYTES - 1) / FAKE_PAGE_BYTES;
}

void fake_memory_start(void)
{
    uintptr_t start = (uintptr_t)map_nothing(NULL, (size_t)(FAKE_PAGES + 1) * FAKE_PAGE_BYTES, 0);
    fake_space = fake_pointer(pages_in(start) * FAKE_PAGE_BYTES);
    protection_key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
}

void fake_memory_open(bool open)
{
    if (protection_key >= 0)
        pkey_set(protection_key, open ? 0 : PKEY_DISABLE_ACCESS);
}

/* Between nodes, only a fabric handle leads. */
bool fake_can_map(int gpu, const fake_allocation *allocation)
{
    if (allocation->multicast)
        return fake_multicast_has(allocation->multicast, gpu);
    int owner = allocation->header.gpu;
    return fake_link_between(gpu, owner) != FAKE_NO_LINK &&
           (allocation->by_fabric || fake_same_node(gpu, owner));
}

/* Takes the lowest addresses that are free, so that they come again as the real driver's do. */
CUresult fake_memory_reserve(size_t bytes, size_t alignment, uint8_t **out)
{
    size_t count = pages_in(bytes);
    for (size_t index = 0, free_pages = 0; index < FAKE_PAGES; index++) {
        uint8_t *address = fake_space + index * FAKE_PAGE_BYTES;
        bool fits = !fake_pages[index].reservation &&
                    (free_pages || !alignment || (uintptr_t)address % alignment == 0);
        free_pages = fits ? free_pages + 1 : 0;
        if (free_pages < count || !fits)
            continue;
        *out = address - (count - 1) * FAKE_PAGE_BYTES;
        for (size_t i = 0; i < count; i++)
            fake_pages[index - i] = (fake_page){.reservation = *out, .reserved_bytes = bytes};
        fake_pages_ever_used = index < fake_pages_ever_used ? fake_pages_ever_used : index + 1;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

void fake_memory_unreserve(uint8_t *start)
{
    fake_page *first = fake_page_at(start);
    for (size_t i = pages_in(first->reserved_bytes); i-- > 0;)
        first[i] = (fake_page){0};
}

void fake_memory_map(fake_page mapping)
{
    fake_page *first = fake_page_at(mapping.base);
    size_t count = pages_in(mapping.bytes);
    if (mapping.kind != FAKE_MULTICAST) {
        const int access = PROT_READ | PROT_WRITE;
        size_t bytes = count * FAKE_PAGE_BYTES;
        fake_require(mmap(mapping.base, bytes, access, MAP_SHARED | MAP_FIXED,
                          mapping.allocation->descriptor, FAKE_HEADER_BYTES) != MAP_FAILED &&
                         pkey_mprotect(mapping.base, bytes, access, protection_key) == 0,
                     "a mapping");
    }
    mapping.reservation = first->reservation;
    mapping.reserved_bytes = first->reserved_bytes;
    mapping.gpu = mapping.allocation->header.gpu;
    mapping.id = fake_new_id();
    mapping.allocation->references++;
    for (size_t i = 0; i < count; i++)
        first[i] = mapping;
}

void fake_memory_unmap(uint8_t *base)
{
    fake_page *first = fake_page_at(base);
    fake_page mapping = *first;
    for (size_t i = 0; i < pages_in(mapping.bytes); i++)
        first[i] = (fake_page){.reservation = mapping.reservation,
                               .reserved_bytes = mapping.reserved_bytes};
    map_nothing(base, pages_in(mapping.bytes) * FAKE_PAGE_BYTES, MAP_FIXED);
    fake_allocation_release(mapping.allocation);
}

void fake_memory_forget(CUcontext context)
{
    for (size_t i = 0; i < fake_pages_ever_used; i++) {
        uint8_t *base = fake_pages[i].base;
        if (fake_pages[i].context == context) {
            fake_memory_unmap(base);
            fake_memory_unreserve(base);
        }
    }
    fake_pinned_forget(context);
}
