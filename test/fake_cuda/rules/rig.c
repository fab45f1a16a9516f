#include "rig.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE_WORDS = 512 };

struct driver_calls cu;
static void *library;

void rig_skip(const char *reason)
{
    unit_skip(reason);
    _exit(0);
}

void rig_load(void)
{
    library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        rig_skip("needs a CUDA driver");
    *(void **)&cu.GetProcAddress = dlsym(library, "cuGetProcAddress_v2");
    ck_assert(cu.GetProcAddress);
#define FIND(name, version, ending) \
    cu.GetProcAddress("cu" #name, (void **)&cu.name, version, CU_GET_PROC_ADDRESS_DEFAULT, NULL);
    FAKE_CALLS(FIND)
#undef FIND
}

bool rig_is(const char *machine)
{
    const char *name = getenv("FAKE_GPUS_MACHINE");
    return name && strcmp(name, machine) == 0;
}

void rig_control(const char *name, void *function)
{
    void *address = dlsym(library, name);
    if (!address)
        rig_skip("needs the fake driver");
    memcpy(function, (const void *)&address, sizeof address);
}

static gpu furnish(CUdevice device, CUcontext context)
{
    gpu made = {.device = device, .context = context};
    CUmodule module = NULL;
    int version = 0;
    works(cu.ModuleLoadData(&module, rule_kernel.image));
    works(cu.ModuleGetFunction(&made.function, module, rule_kernel.entry));
    works(cu.FuncGetAttribute(&version, CU_FUNC_ATTRIBUTE_PTX_VERSION, made.function));
    works(cu.StreamCreate(&made.stream, CU_STREAM_NON_BLOCKING));
    works(cu.StreamCreate(&made.second, CU_STREAM_NON_BLOCKING));
    size_t bytes = PAGE_WORDS * sizeof *made.words;
    made.words = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    works(cu.MemHostRegister(made.words, bytes,
                             CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP));
    made.gate = &made.words[PAGE_WORDS - 1];
    return made;
}

gpu rig_open(CUdevice device)
{
    int devices = 0;
    rig_load();
    if (cu.Init(0) != CUDA_SUCCESS || cu.DeviceGetCount(&devices) != CUDA_SUCCESS ||
        device >= devices)
        rig_skip(device ? "needs more GPUs" : "needs a GPU");
    CUcontext context = NULL;
    works(cu.DevicePrimaryCtxRetain(&context, device));
    works(cu.CtxSetCurrent(context));
    return furnish(device, context);
}

gpu rig_open_context(CUdevice device)
{
    CUcontext context = NULL;
    works(cu.CtxCreate(&context, 0, device));
    return furnish(device, context);
}

CUresult launch_shaped(const gpu *on, CUstream stream, launch_shape shape, rule_arguments arguments)
{
    CUlaunchConfig config = {shape.blocks,     1, 1, shape.threads, 1, 1, shape.shared_bytes,
                             .hStream = stream};
    void *parameters[] = {&arguments, &shape.handle};
    return cu.LaunchKernelEx(&config, on->function, parameters, NULL);
}

CUresult launch(const gpu *on, CUstream stream, rule_deed deed, uint64_t *word, uint64_t value)
{
    return launch_shaped(on, stream, (launch_shape){.blocks = 1, .threads = 1},
                         (rule_arguments){deed, word, value, NULL});
}

CUresult run(const gpu *on, rule_deed deed, uint64_t *word, uint64_t value)
{
    works(cu.CtxSetCurrent(on->context));
    works(launch(on, on->stream, deed, word, value));
    return cu.StreamSynchronize(on->stream);
}

void close_gate(const gpu *on, CUstream stream)
{
    __atomic_store_n(on->gate, 0, __ATOMIC_RELEASE);
    works(launch(on, stream, AWAIT, on->gate, 0));
}

void open_gate(const gpu *on)
{
    __atomic_store_n(on->gate, 1, __ATOMIC_RELEASE);
}

void await_word(const uint64_t *word, uint64_t value)
{
    for (int turn = 0; turn < 10000 && __atomic_load_n(word, __ATOMIC_ACQUIRE) != value; turn++)
        usleep(1000);
    ck_assert_uint_eq(__atomic_load_n(word, __ATOMIC_ACQUIRE), value);
}

uint64_t settled(const uint64_t *word)
{
    usleep(50000);
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

uint64_t read_word(const uint64_t *word)
{
    uint64_t value = 0;
    works(cu.MemcpyDtoH(&value, address_of(word), sizeof value));
    return value;
}

CUmemGenericAllocationHandle create_chunk(CUdevice device, int handle_types)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes =
                                          (CUmemAllocationHandleType)handle_types,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    CUmemGenericAllocationHandle chunk = 0;
    works(cu.MemCreate(&chunk, CHUNK_BYTES, &properties, 0));
    return chunk;
}

uint64_t *map_chunk(CUmemGenericAllocationHandle chunk)
{
    CUdeviceptr address = 0;
    works(cu.MemAddressReserve(&address, CHUNK_BYTES, 0, 0, 0));
    works(cu.MemMap(address, CHUNK_BYTES, 0, chunk, 0));
    return (uint64_t *)(uintptr_t)address;
}

CUresult allow(uint64_t *memory, CUdevice device, CUmemAccess_flags flags)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device}, flags};
    return cu.MemSetAccess(address_of(memory), CHUNK_BYTES, &access, 1);
}

uint64_t *usable_chunk(const gpu *on, CUmemGenericAllocationHandle chunk)
{
    uint64_t *memory = map_chunk(chunk);
    works(cu.CtxSetCurrent(on->context));
    works(allow(memory, on->device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    works(cu.MemsetD8Async(address_of(memory), 0, CHUNK_BYTES, on->stream));
    works(cu.StreamSynchronize(on->stream));
    return memory;
}

int rig_fork(void (*body)(int socket))
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    pid_t child = check_fork();
    close(ends[child == 0 ? 0 : 1]);
    if (child != 0)
        return ends[0];
    /* The parent may skip the test, and then says nothing. */
    if (recv(ends[1], &(char){0}, 1, MSG_PEEK) > 0)
        body(ends[1]);
    _exit(0);
}

void rig_join(int socket)
{
    int status = -1;
    ck_assert_int_gt(wait(&status), 0);
    ck_assert_int_eq(status, 0);
    close(socket);
}
