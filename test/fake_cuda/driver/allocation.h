/* A piece of GPU memory or a multicast object. Each is a memfd that starts with a header, so
 * another process needs only the descriptor. */
#ifndef XCCL_TEST_FAKE_CUDA_ALLOCATION_H
#define XCCL_TEST_FAKE_CUDA_ALLOCATION_H

#include "context.h"

enum { FAKE_HEADER_BYTES = 4096, FAKE_HANDLE_TYPE_FABRIC = 8 };

typedef struct fake_header {
    uint64_t magic;
    size_t bytes;
    int gpu; /* -1 for a multicast object */
    unsigned handle_types;
} fake_header;

typedef struct fake_allocation {
    fake_header header;
    int descriptor;
    int handles;    /* that the program holds */
    int references; /* those, mappings and bindings */
    bool imported;
    bool by_fabric;
    struct fake_multicast *multicast;
} fake_allocation;

/* How a process finds another's allocation, for as long as that holds it. */
typedef struct fake_locator {
    int process;
    int descriptor;
    uint64_t inode;
} fake_locator;

/* These give one reference. */
CUresult fake_allocation_create(fake_header header, fake_allocation **out);
CUresult fake_allocation_open(const fake_locator *locator, fake_allocation **out);

void fake_allocation_release(fake_allocation *allocation);

fake_locator fake_allocation_locate(const fake_allocation *allocation);

/* Turns the reference into a handle of the program's, and back. */
CUmemGenericAllocationHandle fake_allocation_hand_out(fake_allocation *allocation);
CUresult fake_allocation_find(CUmemGenericAllocationHandle handle, fake_allocation **out);

CUresult fake_check_handle_types(unsigned long long types);

#endif
