#include "platform/secret.h"

#include "platform/byte_order.h"
#include "platform/error.h"
#include "platform/hash.h"
#include "platform/random.h"
#include "platform/socket.h"

#include <string.h>

/* The last byte is the version of the handshake, and of the frames by which the rendezvous server
 * compares the ranks' source digests and refuses them. All that follows is covered by that digest.
 */
static const uint8_t greeting[8] = {'x', 'c', 'c', 'l', '\r', '\n', 0, 2};

enum {
    LABEL_BYTES = 8,
    CHALLENGE_BYTES = sizeof greeting + XCCL_SECRET_BYTES,
    RESPONSE_LABEL = XCCL_SECRET_BYTES,
    RESPONSE_PROOF = RESPONSE_LABEL + LABEL_BYTES,
    RESPONSE_BYTES = RESPONSE_PROOF + XCCL_SECRET_BYTES
};

xccl_status xccl_secret_random(xccl_secret *out)
{
    return xccl_random_bytes(out->bytes, sizeof out->bytes);
}

xccl_secret xccl_secret_derive(const xccl_secret *parent, const void *purpose, size_t bytes)
{
    xccl_secret derived;
    xccl_hash(parent, parent ? sizeof *parent : 0, purpose, bytes, derived.bytes, sizeof derived);
    return derived;
}

/* The role keeps one side's proof from being played back as the other's. */
static xccl_secret proof_of(const xccl_handshake *handshake, const char *role)
{
    struct {
        xccl_secret caller, listener;
        uint8_t label[LABEL_BYTES];
    } transcript = {handshake->caller_challenge, handshake->listener_challenge, {0}};
    xccl_store_little(transcript.label, handshake->label, LABEL_BYTES);
    xccl_secret key = xccl_secret_derive(&handshake->secret, role, strlen(role));
    return xccl_secret_derive(&key, &transcript, sizeof transcript);
}

/* Takes the same time wherever the difference lies. */
static xccl_status check_proof(const xccl_handshake *handshake, const char *role,
                               const uint8_t *given)
{
    xccl_secret expected = proof_of(handshake, role);
    unsigned difference = 0;
    for (size_t i = 0; i < sizeof expected.bytes; i++)
        difference |= expected.bytes[i] ^ given[i];
    if (difference != 0)
        return xccl_fail(XCCL_MISMATCH, "the other end has a different secret");
    return XCCL_OK;
}

/* A new socket has room for a whole handshake. */
static xccl_status say(int socket, const void *data, size_t bytes)
{
    size_t sent = 0;
    xccl_status status = xccl_socket_send_some(socket, data, bytes, &sent);
    if (status == XCCL_OK && sent != bytes)
        return xccl_fail(XCCL_NETWORK_ERROR, "a new connection has no room for the handshake");
    return status;
}

xccl_status xccl_handshake_call(xccl_handshake *handshake, const xccl_secret *secret,
                                uint64_t label)
{
    *handshake = (xccl_handshake){
        .stage = XCCL_HANDSHAKE_AWAITS_CHALLENGE, .label = label, .secret = *secret};
    return xccl_secret_random(&handshake->caller_challenge);
}

xccl_status xccl_handshake_answer(xccl_handshake *handshake, const xccl_secret *secret, int socket)
{
    *handshake = (xccl_handshake){.stage = XCCL_HANDSHAKE_AWAITS_RESPONSE, .secret = *secret};
    xccl_status status = xccl_secret_random(&handshake->listener_challenge);
    if (status != XCCL_OK)
        return status;
    uint8_t challenge[CHALLENGE_BYTES];
    memcpy(challenge, greeting, sizeof greeting);
    memcpy(challenge + sizeof greeting, &handshake->listener_challenge, XCCL_SECRET_BYTES);
    return say(socket, challenge, sizeof challenge);
}

/* Judges as much as has arrived, since another program's greeting may be shorter than ours. */
static xccl_status check_greeting(const uint8_t *input, size_t bytes)
{
    size_t version = sizeof greeting - 1;
    if (memcmp(input, greeting, bytes < version ? bytes : version) != 0)
        return xccl_fail(XCCL_MISMATCH, "a program other than xccl has taken the port");
    if (bytes > version && input[version] != greeting[version])
        return xccl_fail(XCCL_MISMATCH,
                         "the other end speaks version %d of xccl's protocol and this one version "
                         "%d, so they need the same release",
                         input[version], greeting[version]);
    return XCCL_OK;
}

static xccl_status respond(xccl_handshake *handshake, int socket)
{
    memcpy(&handshake->listener_challenge, handshake->input + sizeof greeting, XCCL_SECRET_BYTES);
    xccl_secret proof = proof_of(handshake, "caller");
    uint8_t response[RESPONSE_BYTES];
    memcpy(response, &handshake->caller_challenge, XCCL_SECRET_BYTES);
    xccl_store_little(response + RESPONSE_LABEL, handshake->label, LABEL_BYTES);
    memcpy(response + RESPONSE_PROOF, &proof, sizeof proof);
    handshake->stage = XCCL_HANDSHAKE_AWAITS_PROOF;
    return say(socket, response, sizeof response);
}

static xccl_status judge_response(xccl_handshake *handshake, int socket)
{
    memcpy(&handshake->caller_challenge, handshake->input, XCCL_SECRET_BYTES);
    handshake->label = xccl_load_little(handshake->input + RESPONSE_LABEL, LABEL_BYTES);
    xccl_status verdict = check_proof(handshake, "caller", handshake->input + RESPONSE_PROOF);
    /* Zeros let a rank with a mistyped token tell its mistake from a broken connection. */
    xccl_secret proof = verdict == XCCL_OK ? proof_of(handshake, "listener") : (xccl_secret){{0}};
    xccl_status status = say(socket, &proof, sizeof proof);
    return verdict != XCCL_OK ? verdict : status;
}

xccl_status xccl_handshake_advance(xccl_handshake *handshake, int socket)
{
    static const size_t expected[] = {[XCCL_HANDSHAKE_AWAITS_CHALLENGE] = CHALLENGE_BYTES,
                                      [XCCL_HANDSHAKE_AWAITS_RESPONSE] = RESPONSE_BYTES,
                                      [XCCL_HANDSHAKE_AWAITS_PROOF] = XCCL_SECRET_BYTES};
    xccl_handshake_stage stage = handshake->stage;
    if (stage == XCCL_HANDSHAKE_DONE)
        return XCCL_OK;
    size_t received = 0;
    xccl_status status = xccl_socket_receive_some(socket, handshake->input + handshake->received,
                                                  expected[stage] - handshake->received, &received);
    handshake->received += received;
    if (status == XCCL_OK && stage == XCCL_HANDSHAKE_AWAITS_CHALLENGE)
        status = check_greeting(handshake->input, handshake->received);
    if (status != XCCL_OK || handshake->received < expected[stage])
        return status;

    handshake->received = 0;
    if (stage == XCCL_HANDSHAKE_AWAITS_CHALLENGE)
        return respond(handshake, socket);
    status = stage == XCCL_HANDSHAKE_AWAITS_RESPONSE
                 ? judge_response(handshake, socket)
                 : check_proof(handshake, "listener", handshake->input);
    if (status == XCCL_OK)
        handshake->stage = XCCL_HANDSHAKE_DONE;
    return status;
}
