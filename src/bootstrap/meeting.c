#include "bootstrap/meeting.h"

#include "bootstrap/late_ranks.h"
#include "bootstrap/registrar.h"
#include "platform/interface.h"
#include "platform/source_digest.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

/* The registrar keeps the deadline, since it knows who is missing. Its word gets this long. */
static const uint64_t grace_ns = 2000000000;

static const double probe_seconds = 1;
static const uint64_t least_pause_ns = 100000;
static const uint64_t most_pause_ns = 100000000;

static xccl_status find_interface(const xccl_meeting *meeting, xccl_address *out)
{
    /* Many systems give their own name a loopback address, which says nothing of the others. */
    bool misleads = meeting->root_is_named && xccl_address_is_loopback(&meeting->root);
    xccl_interface interface;
    xccl_status status =
        xccl_interface_find(meeting->interfaces, misleads ? NULL : &meeting->root, &interface);
    if (status != XCCL_OK)
        return status;
    xccl_log(XCCL_LOG_INFO, "rank %d of %d uses %s (%s) and meets the others at %s", meeting->rank,
             meeting->size, interface.name, xccl_address_format(&interface.address).text,
             xccl_address_format(&meeting->root).text);
    *out = interface.address;
    return XCCL_OK;
}

/* One rank on its way in. */
typedef struct arrival {
    const xccl_meeting *meeting;
    xccl_patience patience;
    xccl_address interface;
    int socket;             /* to the registrar */
    xccl_greeting greeting; /* its `failure` is also set when this rank sees the meeting fail */
    uint64_t failed_before; /* the meeting at this address that this rank last saw fail, or 0 */
} arrival;

static xccl_status set_out(const xccl_meeting *meeting, arrival *rank)
{
    *rank = (arrival){
        .meeting = meeting,
        .patience = xccl_patience_for(meeting->options.timeout_seconds, meeting->options.cancel)};
    return find_interface(meeting, &rank->interface);
}

static xccl_status call_once(arrival *rank, uint64_t label, xccl_patience patience)
{
    xccl_address root = rank->meeting->root;
    if (xccl_address_is_link_local(&root) && rank->interface.scope != 0)
        root.scope = rank->interface.scope;
    return xccl_entrance_call(&root, &rank->meeting->key, label, patience, &rank->greeting,
                              &rank->socket);
}

/* A rank that tries again is not sent away by the failure that it has already reported. */
static xccl_status call_next_meeting(arrival *rank)
{
    xccl_status status = call_once(rank, XCCL_CALLER_RANK, rank->patience);
    if (status != XCCL_OK || rank->greeting.meeting != rank->failed_before)
        return status;
    xccl_socket_close(rank->socket);
    rank->greeting = (xccl_greeting){0};
    return xccl_fail(XCCL_PEER_FAILED, "it has not started again since the last meeting failed");
}

/* The pauses grow with the wait, so a prompt root is found at once and a late one costs little. */
static xccl_status call_until_answered(arrival *rank)
{
    uint64_t pause = least_pause_ns;
    for (;;) {
        xccl_status status = call_next_meeting(rank);
        if (status != XCCL_PEER_FAILED && status != XCCL_NETWORK_ERROR)
            return status;
        if (xccl_deadline_passed(rank->patience.deadline))
            return XCCL_TIMED_OUT; /* the last attempt's message stands */
        status = xccl_patience_check((xccl_patience){XCCL_NEVER, rank->patience.cancel});
        if (status != XCCL_OK)
            return status;
        xccl_sleep_ns(pause);
        if (pause < most_pause_ns)
            pause += pause / 4;
    }
}

static xccl_status explain_failed_call(const xccl_meeting *meeting, xccl_status status)
{
    xccl_address_text root = xccl_address_format(&meeting->root);
    if (status == XCCL_TIMED_OUT)
        return xccl_fail(status,
                         "rank %d waited %g s for rank 0 at %s: %s; check that rank 0 runs and "
                         "that no other program has taken the port",
                         meeting->rank, meeting->options.timeout_seconds, root.text,
                         xccl_last_error());
    const char *variables = meeting->job_variables;
    if (status == XCCL_MISMATCH)
        return xccl_fail(
            status,
            "rank %d cannot join at %s: %s; if another job has the port, choose a free "
            "one; otherwise %s%s%s",
            meeting->rank, root.text, xccl_last_error(),
            meeting->key.is_public ? XCCL_TOKEN_ADVICE
                                   : "give all ranks the same id or XCCL_JOB_TOKEN",
            variables ? "; they must also agree on " : "", variables ? variables : "");
    if (status == XCCL_PEER_FAILED)
        return xccl_fail(status,
                         "nobody answers for this unique id: %s; an id serves one bootstrap, and "
                         "the process that made it must live until the ranks have met",
                         xccl_last_error());
    return status;
}

static xccl_status send_check_in(const arrival *rank, const xccl_bootstrap *node)
{
    int milliseconds = xccl_deadline_milliseconds(rank->patience.deadline, INT_MAX);
    xccl_check_in check_in = {node->rank, node->size,
                              milliseconds == INT_MAX ? UINT32_MAX : (uint32_t)milliseconds,
                              node->address};
    uint8_t bytes[XCCL_WIRE_HEADER_BYTES + XCCL_WIRE_CHECK_IN_BYTES];
    xccl_wire_encode_header(
        &(xccl_frame){XCCL_FRAME_CHECK_IN, xccl_source_digest, NULL, XCCL_WIRE_CHECK_IN_BYTES},
        bytes);
    xccl_wire_encode_check_in(&check_in, bytes + XCCL_WIRE_HEADER_BYTES);
    return xccl_socket_send(rank->socket, bytes, sizeof bytes, rank->patience);
}

/* Keeps xccl_last_error() for the ranks that are still to come, if a rank's end is the cause. */
static xccl_status note_failure(arrival *rank, xccl_status status)
{
    if (status == XCCL_PEER_FAILED)
        snprintf(rank->greeting.failure, sizeof rank->greeting.failure, "%.1023s",
                 xccl_last_error());
    return status;
}

/* Reads one frame exactly; what follows is for the node's thread. */
static xccl_status receive_welcome(arrival *rank, xccl_welcome *out)
{
    const xccl_meeting *meeting = rank->meeting;
    uint8_t bytes[XCCL_WIRE_NOTICE_CAPACITY];
    xccl_frame frame = {0};
    xccl_notice refusal;
    xccl_status status =
        xccl_socket_receive(rank->socket, bytes, XCCL_WIRE_HEADER_BYTES, rank->patience);
    bool fits =
        status == XCCL_OK && xccl_wire_decode_header(bytes, &frame) && frame.bytes <= sizeof bytes;
    if (fits)
        status = xccl_socket_receive(rank->socket, bytes, frame.bytes, rank->patience);
    if (status != XCCL_OK)
        return xccl_fail(status,
                         "rank %d was not let in at %s: %s; the process there (rank 0, or the "
                         "maker of the unique id) has ended, or another has claimed this rank",
                         meeting->rank, xccl_address_format(&meeting->root).text,
                         xccl_last_error());
    if (fits && frame.kind == XCCL_FRAME_NOTICE &&
        xccl_wire_decode_notice(bytes, frame.bytes, meeting->size, &refusal))
        return note_failure(rank, xccl_fail(refusal.status, "%s", refusal.text));
    if (fits && frame.kind == XCCL_FRAME_WELCOME &&
        xccl_wire_decode_welcome(bytes, frame.bytes, meeting->size, out))
        return XCCL_OK;
    return xccl_fail(XCCL_NETWORK_ERROR, "the answer from %s is malformed",
                     xccl_address_format(&meeting->root).text);
}

/* Checks in and starts the node, which takes over the socket. */
static xccl_status enter(arrival *rank, xccl_bootstrap *node)
{
    xccl_welcome welcome = {0};
    xccl_socket_limit_silence(rank->socket, node->options.silence_seconds);
    xccl_status status = xccl_link_adopt(&node->links, &node->poller, rank->socket);
    if (status == XCCL_OK)
        status = send_check_in(rank, node);
    if (rank->patience.deadline < XCCL_NEVER - grace_ns)
        rank->patience.deadline += grace_ns;
    if (status == XCCL_OK)
        status = receive_welcome(rank, &welcome);
    if (status != XCCL_OK)
        return status;

    node->registrar = node->links;
    node->parent = welcome.parent;
    node->secret =
        xccl_secret_derive(&rank->meeting->key.secret, &welcome.nonce, sizeof welcome.nonce);
    if (welcome.parent != XCCL_NO_PEER)
        status = xccl_node_dial(node, welcome.parent, welcome.parent_address, XCCL_LABEL_CHILD);
    return status == XCCL_OK ? xccl_node_start(node) : status;
}

static xccl_status await_table(xccl_bootstrap *node, xccl_patience patience)
{
    xccl_status status = XCCL_OK;
    pthread_mutex_lock(&node->mutex);
    while (status == XCCL_OK && !node->table) {
        status = xccl_node_obstacle(node, NULL);
        if (status == XCCL_OK && (status = xccl_node_wait(node, patience)) == XCCL_TIMED_OUT)
            xccl_fail(status,
                      "rank %d waited %g s for the other ranks, and the process at which they meet "
                      "does not answer",
                      node->rank, node->options.timeout_seconds);
    }
    pthread_mutex_unlock(&node->mutex);
    return status;
}

/* Listens only after the registrar has answered, so that a rank cannot draw the root's port. */
static xccl_status attend(arrival *rank, xccl_bootstrap **out)
{
    const xccl_meeting *meeting = rank->meeting;
    if (rank->greeting.failure[0]) {
        xccl_socket_close(rank->socket);
        return xccl_fail(XCCL_PEER_FAILED, "%s", rank->greeting.failure);
    }
    xccl_bootstrap *node = NULL;
    xccl_status status = xccl_node_create(meeting->rank, meeting->size, &meeting->options,
                                          &rank->interface, true, &node);
    if (status != XCCL_OK) {
        xccl_socket_close(rank->socket);
        return status;
    }
    status = enter(rank, node);
    if (status != XCCL_OK) {
        xccl_node_free(node);
        return status;
    }
    return xccl_node_complete(node, note_failure(rank, await_table(node, rank->patience)), out);
}

xccl_status xccl_meeting_join(const xccl_meeting *meeting, xccl_bootstrap **out)
{
    arrival rank;
    xccl_status status = set_out(meeting, &rank);
    if (status == XCCL_OK)
        status = explain_failed_call(meeting, call_once(&rank, XCCL_CALLER_RANK, rank.patience));
    return status == XCCL_OK ? attend(&rank, out) : status;
}

xccl_status xccl_meeting_listen(const xccl_meeting *meeting, int *out)
{
    xccl_address address = meeting->root;
    if (meeting->root_is_named)
        address = (xccl_address){.family = address.family, .port = address.port};
    return xccl_socket_listen(&address, out);
}

/* Sets *listener, unless this job's own registrar has the port. Then there are two of rank 0, and
 * checking in there tells everyone. Ranks of a failed meeting let go of the port when called. */
static xccl_status claim_port(arrival *rank, int *listener)
{
    xccl_patience patience = xccl_patience_for(probe_seconds, rank->patience.cancel);
    for (uint64_t pause = least_pause_ns;; pause += pause / 4) {
        xccl_status status = xccl_meeting_listen(rank->meeting, listener);
        if (status == XCCL_OK)
            return XCCL_OK;
        if (errno != EADDRINUSE)
            return xccl_fail(status, "rank 0 %s; the address must be one of its own host's",
                             xccl_last_error());
        status = xccl_patience_check(patience);
        if (status == XCCL_ABORTED)
            return status;
        if (status != XCCL_OK)
            return xccl_fail(XCCL_NETWORK_ERROR,
                             "rank 0 cannot listen at %s: the port is taken; end the program that "
                             "has it, or give the job another port (XCCL_ROOT)",
                             xccl_address_format(&rank->meeting->root).text);
        if (call_once(rank, XCCL_CALLER_ROOT, patience) == XCCL_OK) {
            if (!rank->greeting.failure[0])
                return XCCL_OK;
            xccl_socket_close(rank->socket);
            rank->greeting = (xccl_greeting){0};
        }
        xccl_sleep_ns(pause);
    }
}

static xccl_status host(arrival *rank, xccl_bootstrap **out)
{
    int listener = -1;
    xccl_registrar *registrar = NULL;
    xccl_status status = claim_port(rank, &listener);
    if (listener >= 0)
        status = xccl_registrar_start(listener, rank->meeting, &registrar);
    if (status == XCCL_OK && registrar)
        status = call_once(rank, XCCL_CALLER_RANK, rank->patience);
    if (status == XCCL_OK)
        status = attend(rank, out);
    xccl_registrar_stop(registrar);
    return status;
}

/* It calls for a moment all the same, so that rank 0 learns why this rank stays away. */
static xccl_status refuse_remote_root(arrival *rank, xccl_bootstrap **out)
{
    const xccl_meeting *meeting = rank->meeting;
    xccl_patience whole = rank->patience;
    rank->patience = xccl_patience_for(2 * probe_seconds, whole.cancel);
    xccl_status status = call_until_answered(rank);
    rank->patience = whole;
    if (status == XCCL_OK) /* the address is forwarded to this machine */
        return attend(rank, out);
    if (status == XCCL_ABORTED)
        return status;
    return xccl_fail(XCCL_MISMATCH,
                     "rank %d cannot join at %s, on another machine, without a token; %s",
                     meeting->rank, xccl_address_format(&meeting->root).text, XCCL_TOKEN_ADVICE);
}

static xccl_status visit(arrival *rank, xccl_bootstrap **out)
{
    if (rank->meeting->key.is_public && !xccl_socket_can_listen_at(rank->meeting->root))
        return refuse_remote_root(rank, out);
    xccl_status status = explain_failed_call(rank->meeting, call_until_answered(rank));
    return status == XCCL_OK ? attend(rank, out) : status;
}

xccl_status xccl_meeting_hold(const xccl_meeting *meeting, xccl_bootstrap **out)
{
    arrival rank;
    xccl_status status = set_out(meeting, &rank);
    if (status != XCCL_OK)
        return status;
    rank.failed_before = xccl_late_ranks_stop_telling(meeting);
    status = meeting->rank == 0 ? host(&rank, out) : visit(&rank, out);
    /* Of two ranks, one is the cause and the other knows. */
    if (!rank.greeting.failure[0] || meeting->size <= 2)
        return status;
    xccl_late_ranks_tell(meeting, &rank.greeting);
    return xccl_fail(status, "%s", rank.greeting.failure);
}

xccl_status xccl_meeting_skip(const xccl_meeting *meeting, xccl_bootstrap **out)
{
    xccl_address interface = xccl_address_loopback(XCCL_FAMILY_IPV4);
    xccl_bootstrap *node = NULL;
    xccl_status status = meeting->interfaces[0] ? find_interface(meeting, &interface) : XCCL_OK;
    if (status == XCCL_OK)
        status = xccl_node_create(0, 1, &meeting->options, &interface, false, &node);
    if (status != XCCL_OK)
        return status;
    status = xccl_secret_random(&node->secret);
    if (status == XCCL_OK)
        status = xccl_node_start(node);
    if (status != XCCL_OK) {
        xccl_node_free(node);
        return status;
    }
    return xccl_node_complete(node, XCCL_OK, out);
}
