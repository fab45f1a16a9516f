/* The GPUs' address space: one range of this process's, and a table that says for each page what is
 * mapped there and who may touch it. */
#ifndef XCCL_TEST_FAKE_CUDA_MEMORY_H
#define XCCL_TEST_FAKE_CUDA_MEMORY_H

#include "allocation.h"

enum { FAKE_PAGE_BYTES = 2 << 20, FAKE_PAGES = 1 << 18, FAKE_READ = 1, FAKE_WRITE = 2 };

typedef enum fake_page_kind {
    FAKE_UNMAPPED,
    FAKE_MAPPED,   /* by cuMemMap */
    FAKE_LEGACY,   /* by cuMemAlloc */
    FAKE_OPENED,   /* by cuIpcOpenMemHandle */
    FAKE_POOLED,   /* by cuMemAllocAsync */
    FAKE_MULTICAST /* by cuMemMap, of a multicast object */
} fake_page_kind;

/* The engine reads it without the lock: a program that unmaps what a kernel uses is wrong. */
typedef struct fake_page {
    uint8_t *reservation; /* its start, or NULL for a free page */
    size_t reserved_bytes;

    fake_page_kind kind;
    int gpu;       /* whose memory it is */
    uint8_t *base; /* of the whole mapping */
    size_t bytes;
    uint64_t id;
    fake_allocation *allocation;
    CUcontext context;              /* that owns it; without one, `rights` count */
    uint8_t rights[FAKE_MOST_GPUS]; /* FAKE_READ and FAKE_WRITE */
    int opens;                      /* of the first page of FAKE_OPENED */
} fake_page;

extern uint8_t *fake_space;
extern fake_page fake_pages[FAKE_PAGES];
extern size_t fake_pages_ever_used; /* all from here on are free */

static inline void *fake_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}

/* NULL outside the GPUs' address space. */
static inline fake_page *fake_page_at(const void *address)
{
    uintptr_t index = ((uintptr_t)address - (uintptr_t)fake_space) / FAKE_PAGE_BYTES;
    return index < FAKE_PAGES ? &fake_pages[index] : NULL;
}

/* NULL unless a mapping holds this very byte. */
static inline fake_page *fake_mapping_at(const void *address)
{
    fake_page *page = fake_page_at(address);
    return page && page->kind && (size_t)((const uint8_t *)address - page->base) < page->bytes
               ? page
               : NULL;
}

static inline unsigned fake_rights(const fake_page *page, CUcontext context)
{
    if (!page->context)
        return page->rights[context->gpu];
    bool reaches = page->context == context || context->peers[page->gpu] == page->context;
    return reaches ? FAKE_READ | FAKE_WRITE : 0;
}

void fake_memory_start(void);

/* Whether this thread may touch GPU memory. Any other gets SIGSEGV, if the CPU has protection keys.
 */
void fake_memory_open(bool open);

bool fake_can_map(int gpu, const fake_allocation *allocation);

CUresult fake_memory_reserve(size_t bytes, size_t alignment, uint8_t **out);
void fake_memory_unreserve(uint8_t *start);

/* Maps `mapping.allocation` as `mapping` says, and takes a reference to it. */
void fake_memory_map(fake_page mapping);
void fake_memory_unmap(uint8_t *base);

/* Frees what belongs to the context. */
void fake_memory_forget(CUcontext context);

#endif
