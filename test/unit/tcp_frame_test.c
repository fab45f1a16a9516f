/* The pure parts of the tcp transport, and the choice of a network. */
#include "suite.h"

#include "comm/network.h"
#include "transport/tcp_frame.h"

static const uint8_t sample[XCCL_TCP_HEADER_BYTES] = {
    [0] = 1, [1] = 2, [8] = 3, [16] = 4, [20] = 1, [24] = 5, [31] = 0x80, [32] = 6};

START_TEST(a_header_has_its_documented_layout)
{
    xccl_tcp_frame frame;
    unit_ok(xccl_tcp_frame_decode(sample, &frame));
    ck_assert(frame.verb == XCCL_TCP_WRITE_PLAIN && frame.after == 3 && frame.amount == 6);
    ck_assert(frame.region == 0x100000004 && frame.offset == 0x8000000000000005);
    uint8_t header[XCCL_TCP_HEADER_BYTES];
    xccl_tcp_frame_encode(&frame, header);
    ck_assert_mem_eq(header, sample, sizeof sample);
}
END_TEST

static const struct {
    int place;
    uint8_t value;
    xccl_status status;
    const char *words;
} damages[] = {{0, 2, XCCL_NETWORK_ERROR, "stray byte 2"},
               {1, 0, XCCL_NETWORK_ERROR, "verb 0"},
               {1, 4, XCCL_NETWORK_ERROR, "verb 4"},
               {7, 1, XCCL_NETWORK_ERROR, "verb"},
               {32, 0, XCCL_NETWORK_ERROR, "no bytes"}};

START_TEST(a_damaged_header_is_refused)
{
    uint8_t header[XCCL_TCP_HEADER_BYTES];
    memcpy(header, sample, sizeof header);
    header[damages[_i].place] = damages[_i].value;
    xccl_tcp_frame frame = {.after = 99};
    unit_fails(xccl_tcp_frame_decode(header, &frame), damages[_i].status, damages[_i].words);
    ck_assert_uint_eq(frame.after, 99);
}
END_TEST

START_TEST(keys_and_addresses_are_checked)
{
    xccl_blob blob;
    xccl_tcp_target target = {0x123456789a, 7};
    xccl_tcp_key_encode(&target, &blob);
    target = (xccl_tcp_target){0};
    unit_ok(xccl_tcp_key_decode(&blob, &target));
    ck_assert(target.region == 0x123456789a && target.phase == 7);
    xccl_address read;
    unit_fails(xccl_tcp_address_decode(&blob, &read), XCCL_NETWORK_ERROR, "damaged");
    blob.data[1] = 8;
    unit_fails(xccl_tcp_key_decode(&blob, &target), XCCL_INVALID_ARGUMENT, "damaged");

    xccl_address address = xccl_address_loopback(XCCL_FAMILY_IPV6);
    address.port = 40000;
    xccl_tcp_address_encode(&address, &blob);
    unit_ok(xccl_tcp_address_decode(&blob, &read));
    ck_assert_mem_eq(&read, &address, sizeof read);
    unit_fails(xccl_tcp_key_decode(&blob, &target), XCCL_INVALID_ARGUMENT, "damaged");
    blob.data[1] = XCCL_FAMILY_UNIX;
    unit_fails(xccl_tcp_address_decode(&blob, &read), XCCL_NETWORK_ERROR, "damaged");
}
END_TEST

static const struct {
    uint64_t bytes;
    int stripes, parts;
} cuts[] = {{1, 4, 1},       {131071, 4, 1},  {131072, 4, 2},     {196613, 4, 3},
            {1 << 24, 1, 1}, {1000003, 7, 7}, {0x100000010, 8, 8}};

START_TEST(parts_cover_a_write_and_divide_no_word)
{
    uint64_t bytes = cuts[_i].bytes;
    int parts = xccl_tcp_count_parts(bytes, cuts[_i].stripes);
    ck_assert_int_eq(parts, cuts[_i].parts);
    for (uint64_t address = 0; address < 8; address++) {
        ck_assert_uint_eq(xccl_tcp_part_start(address, bytes, parts, 0), 0);
        ck_assert_uint_eq(xccl_tcp_part_start(address, bytes, parts, parts), bytes);
        for (int part = 0; part < parts; part++) {
            uint64_t start = xccl_tcp_part_start(address, bytes, parts, part);
            ck_assert(part == 0 || (address + start) % 8 == 0);
            ck_assert_uint_lt(start, xccl_tcp_part_start(address, bytes, parts, part + 1));
        }
    }
}
END_TEST

START_TEST(ib_is_chosen_only_where_all_have_it)
{
    const xccl_network_offer offers[] = {{""}, {""}, {"its port is down"}};
    xccl_network_choice choice;
    unit_ok(xccl_network_choose(XCCL_TRANSPORT_DEFAULT, offers, 2, &choice));
    ck_assert_int_eq(choice.network, XCCL_TRANSPORT_IB);
    unit_ok(xccl_network_choose(XCCL_TRANSPORT_DEFAULT, offers, 3, &choice));
    ck_assert_int_eq(choice.network, XCCL_TRANSPORT_TCP);
    ck_assert_str_eq(choice.reason, "rank 2 has no ib: its port is down");
    unit_ok(xccl_network_choose(XCCL_TRANSPORT_TCP, offers, 2, &choice));
    ck_assert(choice.network == XCCL_TRANSPORT_TCP && strstr(choice.reason, "XCCL_NET"));
    unit_ok(xccl_network_choose(XCCL_TRANSPORT_IB, offers, 2, &choice));
    ck_assert(choice.network == XCCL_TRANSPORT_IB && strstr(choice.reason, "XCCL_NET"));
    unit_fails(xccl_network_choose(XCCL_TRANSPORT_IB, offers, 3, &choice), XCCL_UNSUPPORTED,
               "rank 2 has none: its port is down");
}
END_TEST

UNIT_SUITE(tcp_frame)
{
    tcase_add_test(tests, a_header_has_its_documented_layout);
    tcase_add_loop_test(tests, a_damaged_header_is_refused, 0, UNIT_COUNT(damages));
    tcase_add_test(tests, keys_and_addresses_are_checked);
    tcase_add_loop_test(tests, parts_cover_a_write_and_divide_no_word, 0, UNIT_COUNT(cuts));
    tcase_add_test(tests, ib_is_chosen_only_where_all_have_it);
}
