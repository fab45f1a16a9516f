/* usage: mock_framework STEP...
 *
 * Reaches NCCL's API in the ways that frameworks do, and makes a communicator:
 *
 *   load:LIBRARY  opens the library and calls nothing, as JAX does with pip's NCCL
 *   call:LIBRARY  opens it and calls what dlsym finds on the handle, as XLA and vLLM do
 *   main:LIBRARY  opens it and calls its run_linked, as Python does with PyTorch
 *   linked        calls what the linker bound; needs -DLINKED
 *
 * Each step ends the group that the step before it began, which fails unless one library with one
 * state serves them all. */
#include <dlfcn.h>
#include <nccl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct api {
    __typeof__(ncclCommInitAll) *init;
    __typeof__(ncclCommDestroy) *destroy;
    __typeof__(ncclGroupStart) *group_start;
    __typeof__(ncclGroupEnd) *group_end;
} api;

static bool run(api nccl, bool in_group)
{
    ncclComm_t comm = NULL;
    return (!in_group || nccl.group_end() == ncclSuccess) &&
           nccl.init(&comm, 1, NULL) == ncclSuccess && nccl.destroy(comm) == ncclSuccess &&
           nccl.group_start() == ncclSuccess;
}

bool run_linked(bool in_group);
bool run_linked(bool in_group)
{
#ifdef LINKED
    return run((api){ncclCommInitAll, ncclCommDestroy, ncclGroupStart, ncclGroupEnd}, in_group);
#else
    (void)in_group;
    return false;
#endif
}

static void *or_exit(void *result)
{
    if (!result) {
        puts(dlerror());
        exit(1);
    }
    return result;
}

#define FIND(library, name) (__extension__(__typeof__(name) *) or_exit(dlsym(library, #name)))

static bool take_step(const char *step, bool *in_group)
{
    const char *colon = strchr(step, ':');
    void *library = colon ? or_exit(dlopen(colon + 1, RTLD_NOW | RTLD_LOCAL)) : NULL;
    if (strncmp(step, "load:", 5) == 0)
        return true;
    bool was_in_group = *in_group;
    *in_group = true;
    if (!library)
        return run_linked(was_in_group);
    if (strncmp(step, "main:", 5) == 0)
        return FIND(library, run_linked)(was_in_group);
    return run((api){FIND(library, ncclCommInitAll), FIND(library, ncclCommDestroy),
                     FIND(library, ncclGroupStart), FIND(library, ncclGroupEnd)},
               was_in_group);
}

int main(int argc, char **argv)
{
    bool in_group = false;
    for (int index = 1; index < argc; index++) {
        if (!take_step(argv[index], &in_group)) {
            printf("%s failed\n", argv[index]);
            return 1;
        }
    }
    return 0;
}
