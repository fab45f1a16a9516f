/* Exits with 0 if device functions are right on the host backend under a compiler's usual flags. */
#include <xccl/device/all.h>

#include <stdio.h>

static __attribute__((noinline)) uint32_t reload(float *number, const void *same)
{
    uint32_t before = xccl_load_half_word(same, 4);
    *number = 2;
    return before ^ xccl_load_half_word(same, 4);
}

static __attribute__((noinline)) double overwrite(double *number, void *same)
{
    *number = 2;
    xccl_store_word(same, 0, 8);
    return *number;
}

int main(void)
{
    float narrow = 0;
    double wide = 0;
    void *volatile places[] = {&narrow, &wide};
    bool aliases = reload(&narrow, places[0]) == 0x40000000 && overwrite(&wide, places[1]) == 0;

    /* Each square loses its last bit when it is rounded, and keeps it in a fused multiply-add. */
    volatile float a = 1 + 0x1p-13f;
    volatile double b = 1 + 0x1p-27;
    bool rounds = xccl_float_multiply(a, a) - (1 + 0x1p-12f) == 0 &&
                  xccl_double_multiply(b, b) - (1 + 0x1p-26) == 0;
    printf("words see other types: %d; products are rounded: %d\n", aliases, rounds);
    return !(aliases && rounds);
}
