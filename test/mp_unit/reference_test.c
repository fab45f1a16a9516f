/* Holds the reference to answers that are written out here. */
#include "harness.h"
#include "reference_collective.h"

#include <math.h>
#include <string.h>

#define ONE_RANK_ALONE .layouts = "1", .flags = MP_NO_COMM | MP_LISTED_LAYOUTS

static const struct {
    xccl_dtype dtype;
    double value;
    uint64_t bits;
} roundings[] = {
    {XCCL_FLOAT16, 1, 0x3c00},
    {XCCL_FLOAT16, -0.0, 0x8000},
    {XCCL_FLOAT16, 2049, 0x6800}, /* ties go to the even neighbour */
    {XCCL_FLOAT16, 2051, 0x6802},
    {XCCL_FLOAT16, 65519, 0x7bff},
    {XCCL_FLOAT16, 65520, 0x7c00},
    {XCCL_FLOAT16, 0x1p-25, 0},
    {XCCL_FLOAT16, 0x1.01p-25, 1},
    {XCCL_FLOAT16, 0x1.ffep-15, 0x0400},
    {XCCL_BFLOAT16, 257, 0x4380},
    {XCCL_BFLOAT16, -259, 0xc382},
    {XCCL_BFLOAT16, 0x1.ffp127, 0x7f80},
    {XCCL_BFLOAT16, 0x1p-133, 1},
    {XCCL_FLOAT8_E4M3, 1, 0x38},
    {XCCL_FLOAT8_E4M3, 256, 0x78},
    {XCCL_FLOAT8_E4M3, 448, 0x7e},
    {XCCL_FLOAT8_E4M3, 480, 0x7e},
    {XCCL_FLOAT8_E4M3, -INFINITY, 0xfe},
    {XCCL_FLOAT8_E4M3, 0x1p-9, 1},
    {XCCL_FLOAT8_E4M3, NAN, 0x7f},
    {XCCL_FLOAT8_E5M2, 1, 0x3c},
    {XCCL_FLOAT8_E5M2, 57344, 0x7b},
    {XCCL_FLOAT8_E5M2, 1e6, 0x7b},
    {XCCL_FLOAT8_E5M2, INFINITY, 0x7b},
    {XCCL_FLOAT8_E5M2, 0x1p-16, 1},
    {XCCL_FLOAT32, 0.1, 0x3dcccccd},
    {XCCL_FLOAT32, 1e39, 0x7f800000},
    {XCCL_FLOAT64, 0.1, 0x3fb999999999999a},
    {XCCL_FLOAT64, 0x1p-1074, 1},
};

MP_CASE(rounds_to_known_bits, ONE_RANK_ALONE)
{
    for (size_t row = 0; row < MP_COUNT(roundings); row++) {
        const reference_format *format = reference_format_of(roundings[row].dtype);
        mp_note("row %zu", row);
        mp_equal(reference_encode(format, roundings[row].value), roundings[row].bits);
    }
}

MP_CASE(small_floats_read_back, ONE_RANK_ALONE)
{
    static const struct {
        xccl_dtype dtype;
        int nans;
        int infinities;
    } rows[] = {{XCCL_FLOAT8_E4M3, 2, 0},
                {XCCL_FLOAT8_E5M2, 6, 2},
                {XCCL_FLOAT16, 2046, 2},
                {XCCL_BFLOAT16, 254, 2}};
    for (size_t row = 0; row < MP_COUNT(rows); row++) {
        const reference_format *format = reference_format_of(rows[row].dtype);
        int nans = 0;
        int infinities = 0;
        for (uint64_t bits = 0; bits <= reference_all_ones(format); bits++) {
            double value = reference_decode(format, bits);
            nans += isnan(value) != 0;
            infinities += isinf(value) != 0;
            if (isfinite(value))
                mp_equal(reference_encode(format, value), bits);
        }
        mp_equal(nans, rows[row].nans);
        mp_equal(infinities, rows[row].infinities);
    }
}

static const struct {
    const char *rule;
    xccl_dtype dtype;
    xccl_op op;
    const char *hosts; /* a digit for each rank */
    double inputs[4];
    double result;
    double scalars[4];
} answers[] = {
    {"signed wraps", XCCL_INT8, XCCL_SUM, "00", {100, 100}, .result = -56},
    {"unsigned wraps", XCCL_UINT32, XCCL_PROD, "00", {65536, 65537}, .result = 65536},
    {"signed order", XCCL_INT64, XCCL_MIN, "000", {3, -2, 1}, .result = -2},
    {"unsigned order", XCCL_UINT8, XCCL_MAX, "000", {3, 200, 1}, .result = 200},
    {"wraps, then divides", XCCL_INT8, XCCL_AVG, "00", {100, 100}, .result = -28},
    {"divides toward zero", XCCL_INT32, XCCL_AVG, "000", {-4, -3, -1}, .result = -2},
    {"divides last", XCCL_UINT64, XCCL_AVG, "01", {1, 1}, .result = 1},
    {"scales integers", XCCL_INT32, XCCL_PREMUL_SUM, "00", {2, 3}, -11, {5, -7}},
    {"rank order", XCCL_FLOAT32, XCCL_SUM, "000", {0x1p24, 1, -0x1p24}, .result = 0},
    {"hosts first", XCCL_FLOAT32, XCCL_SUM, "010", {0x1p24, 1, -0x1p24}, .result = 1},
    {"fp64 keeps more", XCCL_FLOAT64, XCCL_SUM, "000", {0x1p24, 1, -0x1p24}, .result = 1},
    {"adds in fp32", XCCL_BFLOAT16, XCCL_SUM, "000", {256, 1, 1}, .result = 258},
    {"adds in no more", XCCL_BFLOAT16, XCCL_SUM, "000", {0x1p24, 1, -0x1p24}, .result = 0},
    {"rounds each level", XCCL_BFLOAT16, XCCL_SUM, "001", {256, 1, 1}, .result = 256},
    {"starts from no zero", XCCL_FLOAT16, XCCL_SUM, "00", {-0.0, -0.0}, .result = -0.0},
    {"overflows", XCCL_FLOAT16, XCCL_PROD, "00", {256, 256}, .result = INFINITY},
    {"saturates", XCCL_FLOAT8_E4M3, XCCL_SUM, "00", {448, 448}, .result = 448},
    {"saturates once", XCCL_FLOAT8_E4M3, XCCL_SUM, "000", {448, 448, -448}, .result = 448},
    {"saturates each level", XCCL_FLOAT8_E4M3, XCCL_SUM, "001", {448, 448, -448}, .result = 0},
    {"keeps NaN", XCCL_FLOAT8_E5M2, XCCL_SUM, "00", {1, NAN}, .result = NAN},
    {"first NaN wins", XCCL_FLOAT32, XCCL_MIN, "00", {NAN, 1}, .result = NAN},
    {"later NaN wins", XCCL_FLOAT32, XCCL_MAX, "000", {1, NAN, 2}, .result = NAN},
    {"first zero wins min", XCCL_FLOAT32, XCCL_MIN, "00", {0, -0.0}, .result = 0},
    {"first zero wins max", XCCL_FLOAT32, XCCL_MAX, "00", {-0.0, 0}, .result = -0.0},
    {"divides, then rounds", XCCL_FLOAT16, XCCL_AVG, "00", {65504, 65504}, .result = 65504},
    {"divides by all ranks", XCCL_FLOAT32, XCCL_AVG, "0001", {1, 2, 3, 10}, .result = 4},
    {"divides on each host", XCCL_FLOAT16, XCCL_AVG, "01", {0x1p-24, 0x1p-24}, .result = 0},
    {"is no reciprocal", XCCL_FLOAT32, XCCL_AVG, "000", {5, 0, 0}, .result = 0x1.aaaaaap0},
    {"rounds each product", XCCL_BFLOAT16, XCCL_PREMUL_SUM, "00", {17, -288}, 0, {17, 1}},
    {"does not fuse", XCCL_FLOAT32, XCCL_PREMUL_SUM, "00", {-16785408, 4097}, 0, {1, 4097}},
    {"scales one rank", XCCL_FLOAT64, XCCL_PREMUL_SUM, "0", {3}, 1.5, {0.5}},
};

static uint64_t bits_of(const reference_format *format, double value)
{
    return format->fraction_bits ? reference_encode(format, value)
                                 : (uint64_t)(int64_t)value & reference_all_ones(format);
}

MP_CASE(reduces_to_known_answers, ONE_RANK_ALONE)
{
    for (size_t row = 0; row < MP_COUNT(answers); row++) {
        const reference_format *format = reference_format_of(answers[row].dtype);
        int host_of[4];
        uint64_t inputs[4];
        uint64_t scalars[4];
        int ranks = (int)strlen(answers[row].hosts);
        for (int rank = 0; rank < ranks; rank++) {
            host_of[rank] = answers[row].hosts[rank] - '0';
            inputs[rank] = bits_of(format, answers[row].inputs[rank]);
            scalars[rank] = bits_of(format, answers[row].scalars[rank]);
        }
        reference_reduction reduction = {answers[row].dtype, answers[row].op, ranks, host_of,
                                         scalars};
        mp_note("%s", answers[row].rule);
        mp_equal(reference_reduce(&reduction, inputs), bits_of(format, answers[row].result));
    }

    mp_note("infinity in fp8");
    const uint64_t infinities[] = {0x7c, 0x7c};
    reference_reduction fp8 = {XCCL_FLOAT8_E5M2, XCCL_MAX, 2, (const int[]){0, 0}, NULL};
    mp_equal(reference_reduce(&fp8, infinities), 0x7b);
    fp8.ranks = 1;
    mp_equal(reference_reduce(&fp8, infinities), 0x7c);
}

/* Data on which every order gave one sum would let an algorithm add in any order. */
MP_CASE(mixed_data_shows_the_order_of_a_sum, ONE_RANK_ALONE)
{
    static const xccl_dtype dtypes[] = {XCCL_FLOAT16, XCCL_BFLOAT16, XCCL_FLOAT32, XCCL_FLOAT64};
    for (size_t row = 0; row < MP_COUNT(dtypes); row++) {
        reference_input input = {.dtype = dtypes[row]};
        reference_reduction sum = {dtypes[row], XCCL_SUM, 3, (const int[]){0, 0, 0}, NULL};
        int differences = 0;
        for (size_t index = 0; index < REFERENCE_PERIOD; index++) {
            uint64_t ring[4];
            for (int place = 0; place < 4; place++)
                ring[place] = reference_element(&input, place % 3, 0, index);
            differences += reference_reduce(&sum, ring) != reference_reduce(&sum, ring + 1);
        }
        mp_note("%s", xccl_dtype_name(dtypes[row]));
        mp_check(differences >= 10);
    }
}

MP_CASE(finds_a_wrong_element, ONE_RANK_ALONE)
{
    enum { COUNT = 2 * REFERENCE_PERIOD + 5 };
    uint32_t sent[2][2][COUNT];
    uint32_t received[2][COUNT];
    reference_call call = {.collective = XCCL_ALLTOALL,
                           .count = COUNT,
                           .input = {.dtype = XCCL_UINT32},
                           .ranks = 2,
                           .host_of = (const int[]){0, 0}};
    for (call.rank = 0; call.rank < 2; call.rank++) {
        reference_fill_send(&call, sent[call.rank]);
        memcpy(received[call.rank], sent[call.rank][1], sizeof received[0]);
    }
    reference_difference wrong;
    call.rank = 1;
    mp_check(reference_matches(&call, REFERENCE_RECV, received, &wrong));
    mp_check(!reference_matches(&call, REFERENCE_RECV, sent[1], &wrong));
    received[1][COUNT - 1] ^= 1;
    mp_check(!reference_matches(&call, REFERENCE_RECV, received, &wrong));
    mp_check(wrong.part == 1 && wrong.index == COUNT - 1 && wrong.found == (wrong.expected ^ 1));

    call.collective = XCCL_ALLREDUCE;
    for (size_t index = 0; index < COUNT; index++)
        received[0][index] = sent[0][0][index] + sent[1][0][index];
    mp_check(reference_matches(&call, REFERENCE_RECV, received, &wrong));
    call.input.round++;
    mp_check(!reference_matches(&call, REFERENCE_RECV, received, &wrong));
}
