/* Any bytes on a bootstrap's link: what decodes must encode to the same bytes, and none pass the
 * handshake. And any messages to the member of a subset in the making. */
#include "fuzz.h"

#include "bootstrap/node.h"
#include "platform/socket.h"

enum { RANKS = 3, MEMBERS = 7, OWN_ENTRY = 0x5a };

static void decode(const xccl_frame *frame)
{
    /* A copy of the exact size, so that a read past the payload is seen. */
    uint8_t *payload = malloc(frame->bytes);
    uint8_t again[XCCL_WIRE_NOTICE_CAPACITY];
    memcpy(payload, frame->payload, frame->bytes);
    xccl_check_in check_in;
    xccl_welcome welcome;
    xccl_notice notice;
    if (xccl_wire_decode_check_in(payload, frame->bytes, &check_in)) {
        REQUIRE(check_in.rank >= 0 && check_in.rank < check_in.size);
        REQUIRE(check_in.size <= XCCL_MAX_RANKS);
        xccl_wire_encode_check_in(&check_in, again);
        REQUIRE(memcmp(again, payload, frame->bytes) == 0);
        REQUIRE(xccl_address_format(&check_in.address).text[0]);
    }
    if (xccl_wire_decode_welcome(payload, frame->bytes, RANKS, &welcome))
        REQUIRE(welcome.parent >= -1 && welcome.parent < RANKS);
    if (xccl_wire_decode_notice(payload, frame->bytes, RANKS, &notice)) {
        REQUIRE(notice.rank >= 0 && notice.rank < RANKS && notice.status != XCCL_OK);
        REQUIRE(memcmp(again, payload, xccl_wire_encode_notice(&notice, again)) == 0);
    }
    if (xccl_wire_is_table(payload, frame->bytes, RANKS))
        REQUIRE(frame->bytes == (size_t)RANKS * XCCL_WIRE_ADDRESS_BYTES);
    free(payload);
}

static void read_frames(feed input)
{
    static xccl_poller poller = {-1, -1};
    if (poller.descriptor < 0)
        REQUIRE(xccl_poller_open(&poller) == XCCL_OK);
    xccl_link *link = NULL;
    xccl_status status = xccl_link_adopt(&link, &poller, input.receiver);
    while (status == XCCL_OK && feed_more(&input)) {
        status = xccl_link_advance(link);
        for (bool found = true; status == XCCL_OK && found;) {
            xccl_frame frame;
            status = xccl_link_take(link, &frame, &found);
            if (status == XCCL_OK && found)
                decode(&frame);
        }
    }
    xccl_links_destroy(&link);
    close(input.sender);
}

static void shake_hands(feed input, bool as_caller)
{
    xccl_secret secret;
    xccl_handshake handshake;
    REQUIRE(xccl_secret_random(&secret) == XCCL_OK);
    xccl_status status = as_caller ? xccl_handshake_call(&handshake, &secret, 1)
                                   : xccl_handshake_answer(&handshake, &secret, input.receiver);
    while (status == XCCL_OK && feed_more(&input))
        status = xccl_handshake_advance(&handshake, input.receiver);
    REQUIRE(handshake.stage != XCCL_HANDSHAKE_DONE);
    close(input.receiver);
    close(input.sender);
}

/* A message is a byte for its sender and its tag, a byte for its length, and the rest. */
static void fill_inboxes(xccl_bootstrap *node, const uint8_t *data, size_t bytes)
{
    for (size_t at = 0; at + 2 <= bytes && at + 2 + data[at + 1] <= bytes; at += 2 + data[at + 1]) {
        xccl_frame frame = {XCCL_FRAME_MESSAGE, data[at] / 128, data + at + 2, data[at + 1]};
        REQUIRE(xccl_node_store(node, data[at] % MEMBERS, &frame) == XCCL_OK);
    }
}

static void muster(int place, const uint8_t *data, size_t bytes)
{
    static const int ranks[MEMBERS] = {0, 1, 2, 3, 4, 5, 6};
    const xccl_party party = {.ranks = ranks, .size = MEMBERS, .place = place};
    const xccl_node_options options = {.timeout_seconds = 1e-9};
    xccl_bootstrap *node = NULL;
    REQUIRE(xccl_node_create(place, MEMBERS, &options, &(xccl_address){0}, false, &node) ==
            XCCL_OK);
    for (int peer = 0; peer < MEMBERS; peer++)
        node->peers[peer].notices = XCCL_NOTICE_LEFT; /* so that it dials nobody */
    fill_inboxes(node, data, bytes);
    uint8_t all[MEMBERS] = {0};
    all[place] = OWN_ENTRY;
    xccl_status status = xccl_node_muster(node, &party, all, sizeof *all);
    REQUIRE(status == XCCL_OK || status == XCCL_TIMED_OUT);
    REQUIRE(all[place] == OWN_ENTRY);
    xccl_node_free(node);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (bytes > 0 && data[0] % 8 == 0)
        shake_hands(feed_open(data, bytes), data[0] % 16 == 0);
    else if (bytes > 0 && data[0] % 8 == 7)
        muster(data[0] / 8 % MEMBERS, data + 1, bytes - 1);
    else
        read_frames(feed_open(data, bytes));
    return 0;
}
