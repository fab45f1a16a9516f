/* Groups whose sends and receives share a buffer. */
#include "nccl_ranks.h"

enum { LARGE = 20000003 }; /* more than any pipe holds */

static int ahead(const mp_test *test, int distance)
{
    return (test->rank + distance + test->size) % test->size;
}

static xccl_status ring(const mp_test *test, const void *send, void *recv, size_t bytes)
{
    mp_ok(xccl_group_start());
    mp_ok(xccl_recv(test->comm, recv, bytes, XCCL_UINT8, ahead(test, -1), test->stream));
    mp_ok(xccl_send(test->comm, send, bytes, XCCL_UINT8, ahead(test, 1), test->stream));
    return xccl_group_end();
}

/* Rank 0 comes late, so that its neighbour's message is there before it has sent its own. */
MP_CASE(a_ring_passes_its_buffers_on, .layouts = "2 3 2+1", .fewest_ranks = 2,
        .environment = "XCCL_HOST_TEAM=1x1 | XCCL_HOST_TEAM=2x3")
{
    static const size_t sizes[] = {8, 70001, LARGE};
    uint8_t *buffer = mp_buffer(2 * (size_t)LARGE);
    for (size_t round = 0; round < 3 * MP_COUNT(sizes); round++) {
        size_t bytes = sizes[round / 3];
        uint8_t *send = buffer + bytes / 2;
        uint8_t *recv = buffer + round % 3 * (bytes / 2); /* below, at and above the send */
        mp_note("%zu bytes, received at %td from the send", bytes, recv - send);
        mp_poison(buffer, 2 * bytes);
        mp_fill(send, bytes, mp_seed(test->rank, round));
        mp_sleep(test->rank == 0 ? 0.02 : 0);
        mp_ok(ring(test, send, recv, bytes));
        mp_ok(xccl_comm_synchronize(test->comm, test->stream));
        mp_check_filled(recv, bytes, mp_seed(ahead(test, -1), round));
    }
}

MP_CASE(a_graph_keeps_its_staging_when_a_larger_group_follows, .layouts = "3", .fewest_ranks = 2)
{
    enum { BYTES = 3 << 20 };
    uint8_t *buffer = mp_buffer(LARGE);
    xccl_graph *graph = NULL;
    mp_ok(xccl_graph_begin(test->device, test->stream));
    mp_ok(ring(test, buffer, buffer, BYTES));
    mp_ok(xccl_graph_end(test->device, test->stream, &graph));
    mp_ok(ring(test, buffer, buffer, LARGE));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_fill(buffer, BYTES, mp_seed(test->rank, 0));
    for (int replay = 0; replay < 2; replay++)
        mp_ok(xccl_graph_launch(graph, test->stream));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_check_filled(buffer, BYTES, mp_seed(ahead(test, -2), 0));
    xccl_graph_destroy(graph);
}

/* Part p goes to rank p. It is replaced by what p sends, as in nccl-tests, or the rank after p. */
MP_CASE(an_alltoall_of_messages_works_in_place, .layouts = "3 2+2", .parameters = 2)
{
    enum { PART = 5000001 };
    uint8_t *buffer = mp_buffer((size_t)test->size * PART);
    for (int peer = 0; peer < test->size; peer++)
        mp_fill(buffer + (size_t)peer * PART, PART, mp_seed(test->rank, (uint64_t)peer));
    mp_ok(xccl_group_start());
    for (int peer = 0; peer < test->size; peer++) {
        uint8_t *part = buffer + (size_t)peer * PART;
        int source = (peer + test->parameter) % test->size;
        mp_ok(xccl_send(test->comm, part, PART, XCCL_UINT8, peer, test->stream));
        mp_ok(xccl_recv(test->comm, part, PART, XCCL_UINT8, source, test->stream));
    }
    mp_ok(xccl_group_end());
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    for (int peer = 0; peer < test->size; peer++)
        mp_check_filled(buffer + (size_t)peer * PART, PART,
                        mp_seed((peer + test->parameter) % test->size, (uint64_t)test->rank));
}

static xccl_status receive_twice(const mp_test *test, const void *send, uint8_t *recv, size_t bytes,
                                 size_t distance)
{
    mp_ok(xccl_group_start());
    for (size_t i = 0; i < 2; i++) {
        mp_ok(xccl_send(test->comm, send, bytes, XCCL_UINT8, ahead(test, 1), test->stream));
        mp_ok(xccl_recv(test->comm, recv + i * distance, bytes, XCCL_UINT8, ahead(test, -1),
                        test->stream));
    }
    return xccl_group_end();
}

MP_CASE(two_receives_into_one_buffer_are_refused, .layouts = "2")
{
    enum { BYTES = 64 };
    uint8_t *send = mp_buffer(BYTES), *recv = mp_buffer(2 * (size_t)BYTES);
    mp_fill(send, BYTES, mp_seed(test->rank, 0));
    mp_fails(receive_twice(test, send, recv, BYTES, 0), XCCL_INVALID_ARGUMENT, "overlap");
    mp_fails(receive_twice(test, send, recv, BYTES, BYTES - 1), XCCL_INVALID_ARGUMENT, "overlap");
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    mp_check_poisoned(recv, 2 * (size_t)BYTES);

    mp_fill(send, BYTES, mp_seed(test->rank, 1)); /* nothing of the refused groups is under way */
    mp_ok(receive_twice(test, send, recv, BYTES, BYTES));
    mp_ok(xccl_comm_synchronize(test->comm, test->stream));
    for (size_t i = 0; i < 2; i++)
        mp_check_filled(recv + i * BYTES, BYTES, mp_seed(ahead(test, -1), 1));
}

MP_CASE(a_swap_across_communicators_is_refused, .layouts = "2")
{
    xccl_comm *other = NULL;
    uint8_t *buffer = mp_buffer(64);
    mp_ok(mp_comm_create(NULL, &other));
    mp_ok(xccl_group_start());
    mp_ok(xccl_send(test->comm, buffer, 64, XCCL_UINT8, ahead(test, 1), test->stream));
    mp_ok(xccl_recv(other, buffer + 63, 1, XCCL_UINT8, ahead(test, -1), test->stream));
    mp_fails(xccl_group_end(), XCCL_INVALID_ARGUMENT, "another communicator");
    mp_check_poisoned(buffer, 64);
}

/* PyTorch's pipelines warm up by receiving from both neighbours into one tensor. */
MP_CASE(under_nccl_the_later_receive_stays, .layouts = "3", .parameters = 2, .flags = MP_NO_COMM)
{
    enum { BYTES = 3000001 };
    ncclComm_t comm = nccl_join(test);
    uint8_t *send = mp_buffer(BYTES), *recv = mp_buffer(BYTES);
    mp_fill(send, BYTES, mp_seed(test->rank, 0));
    int last = test->parameter ? 1 : -1;
    nccl_ok(ncclGroupStart());
    for (int way = -1; way <= 1; way += 2) {
        nccl_ok(ncclSend(send, BYTES, ncclUint8, ahead(test, way), comm, test->stream));
        nccl_ok(ncclRecv(recv, BYTES, ncclUint8, ahead(test, way * last), comm, test->stream));
    }
    nccl_ok(ncclGroupEnd());
    nccl_ok(nccl_settle(test, comm));
    mp_check_filled(recv, BYTES, mp_seed(ahead(test, last), 0));
    nccl_ok(ncclCommDestroy(comm));
}
