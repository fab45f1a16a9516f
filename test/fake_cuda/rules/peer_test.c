/* Rules for several GPUs. Each test looks at GPU 0 and one other. */
#include "rig.h"

#include <stdlib.h>
#include <unistd.h>

enum { FABRIC = 8 };

static bool are_peers(CUdevice first, CUdevice second)
{
    int can = 0;
    works(cu.DeviceCanAccessPeer(&can, first, second));
    return can;
}

static bool has_atomics(CUdevice first, CUdevice second)
{
    int has = 0;
    works(cu.DeviceGetP2PAttribute(&has, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, first,
                                   second));
    return has;
}

START_TEST(each_machine_has_its_links)
{
    static const struct {
        const char *name;
        int devices;
        bool peers[3]; /* GPU 0 with 1, 2 and the last */
        bool atomics;
    } machines[] = {
        {"nvswitch", 8, {1, 1, 1}, 1},   {"pcie", 8, {1, 1, 1}, 0},  {"pairs", 4, {1, 0, 0}, 1},
        {"broken-p2p", 8, {1, 1, 1}, 0}, {"rack", 72, {1, 1, 0}, 1}, {"isolated", 8, {0, 0, 0}, 0},
    };
    rig_open(0);
    int row = 0;
    while (row < UNIT_COUNT(machines) && !rig_is(machines[row].name))
        row++;
    if (row == UNIT_COUNT(machines))
        rig_skip("needs the fake driver");
    int devices = 0;
    works(cu.DeviceGetCount(&devices));
    ck_assert_int_eq(devices, machines[row].devices);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(are_peers(0, i < 2 ? i + 1 : devices - 1), machines[row].peers[i]);
    ck_assert_int_eq(has_atomics(0, 1), machines[row].atomics);
}
END_TEST

START_TEST(a_peer_needs_access_to_be_given)
{
    gpu owner = rig_open(0);
    gpu peer = rig_open(1);
    uint64_t *memory = usable_chunk(&owner, create_chunk(0, 0));
    gives(run(&peer, STORE, memory, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}
END_TEST

START_TEST(access_is_given_only_over_a_link)
{
    gpu owner = rig_open(0);
    gpu peer = rig_open(2);
    uint64_t *memory = usable_chunk(&owner, create_chunk(0, 0));
    if (!are_peers(2, 0)) {
        is_refused(allow(memory, 2, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
        return;
    }
    works(allow(memory, 2, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    works(run(&peer, STORE, &memory[0], 7));
    works(run(&peer, APPEND, &memory[1], 7));
    works(cu.MemcpyAsync(address_of(&memory[2]), address_of(&(uint64_t){7}), 8, peer.stream));
    works(cu.StreamSynchronize(peer.stream));
    for (int i = 0; i < 3; i++)
        ck_assert_uint_eq(read_word(&memory[i]), rig_is("broken-p2p") ? 0 : 7);
}
END_TEST

START_TEST(peer_access_of_contexts_goes_one_way)
{
    gpu owner = rig_open(0);
    CUdeviceptr memory[2];
    works(cu.MemAlloc(&memory[0], 8));
    gpu peer = rig_open(1);
    works(cu.MemAlloc(&memory[1], 8));
    if (!are_peers(1, 0)) {
        gives(cu.CtxEnablePeerAccess(owner.context, 0), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
        return;
    }
    works(cu.CtxEnablePeerAccess(owner.context, 0));
    gives(cu.CtxEnablePeerAccess(owner.context, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    works(run(&peer, STORE, (uint64_t *)(uintptr_t)memory[0], 1));
    gives(run(&owner, STORE, (uint64_t *)(uintptr_t)memory[1], 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}
END_TEST

START_TEST(a_copy_needs_no_peer_access)
{
    gpu first = rig_open(0);
    gpu second = rig_open(1);
    uint64_t *to = usable_chunk(&first, create_chunk(0, 0));
    uint64_t *from = usable_chunk(&second, create_chunk(1, 0));
    works(run(&second, STORE, from, 7));
    works(cu.MemcpyAsync(address_of(to), address_of(from), sizeof *to, second.stream));
    works(cu.StreamSynchronize(second.stream));
    ck_assert_uint_eq(read_word(to), 7);
}
END_TEST

/* Real PCIe would lose an update now and then. The fake says so at once. */
START_TEST(an_atomic_needs_a_link_that_has_them)
{
    gpu owner = rig_open(0);
    gpu peer = rig_open(1);
    if (!rig_is("pcie") && !has_atomics(1, 0))
        rig_skip("needs peer atomics, or the fake PCIe machine");
    uint64_t *memory = usable_chunk(&owner, create_chunk(0, 0));
    works(allow(memory, 1, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    works(run(&owner, ADD, memory, 1));
    gives(run(&peer, ADD, memory, 1),
          rig_is("pcie") ? CUDA_ERROR_ILLEGAL_INSTRUCTION : CUDA_SUCCESS);
}
END_TEST

typedef struct offer {
    CUipcMemHandle handle;
    bool are_peers;
} offer;

static void open_in_container(int socket)
{
    offer given;
    CUdeviceptr memory = 0;
    ck_assert_int_eq(read(socket, &given, sizeof given), sizeof given);
    setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    rig_open(0);
    CUresult result =
        cu.IpcOpenMemHandle(&memory, given.handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    ck_assert_int_eq(result == CUDA_SUCCESS, given.are_peers);
}

START_TEST(a_handle_opens_only_with_peer_access)
{
    int socket = rig_fork(open_in_container);
    rig_open(1);
    rig_open(0);
    CUdeviceptr memory = 0;
    offer made = {.are_peers = are_peers(1, 0)};
    works(cu.MemAlloc(&memory, CHUNK_BYTES));
    works(cu.IpcGetMemHandle(&made.handle, memory));
    ck_assert_int_eq(write(socket, &made, sizeof made), sizeof made);
    rig_join(socket);
}
END_TEST

static void import_on_another_node(int socket)
{
    CUipcMemHandle handle; /* as large as a fabric handle */
    CUmemGenericAllocationHandle chunk = 0;
    ck_assert_int_eq(read(socket, &handle, sizeof handle), sizeof handle);
    setenv("CUDA_VISIBLE_DEVICES", "71", 1);
    gpu on = rig_open(0);
    works(cu.MemImportFromShareableHandle(&chunk, &handle, (CUmemAllocationHandleType)FABRIC));
    works(run(&on, ADD, usable_chunk(&on, chunk), 7));
}

START_TEST(only_a_fabric_handle_crosses_nodes)
{
    int socket = rig_fork(import_on_another_node);
    gpu on = rig_open(0);
    if (!rig_is("rack"))
        rig_skip("needs the fake rack");
    CUipcMemHandle handle;
    CUmemGenericAllocationHandle chunk = create_chunk(0, FABRIC);
    uint64_t *memory = usable_chunk(&on, chunk);
    is_refused(allow(memory, 71, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    works(cu.MemExportToShareableHandle(&handle, chunk, (CUmemAllocationHandleType)FABRIC, 0));
    ck_assert_int_eq(write(socket, &handle, sizeof handle), sizeof handle);
    rig_join(socket);
    ck_assert_uint_eq(read_word(memory), 7);
}
END_TEST

UNIT_SUITE(peer)
{
    tcase_add_test(tests, each_machine_has_its_links);
    tcase_add_test(tests, a_peer_needs_access_to_be_given);
    tcase_add_test(tests, access_is_given_only_over_a_link);
    tcase_add_test(tests, peer_access_of_contexts_goes_one_way);
    tcase_add_test(tests, a_copy_needs_no_peer_access);
    tcase_add_test(tests, an_atomic_needs_a_link_that_has_them);
    tcase_add_test(tests, a_handle_opens_only_with_peer_access);
    tcase_add_test(tests, only_a_fabric_handle_crosses_nodes);
}
