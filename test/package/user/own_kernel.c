/* A user's kernel, run on the host backend. ANSWER must reach both compilers from the build, and
 * xccl::xccl must bring the math library that the inverse root calls. */
#include <stdio.h>

#include <xccl/device/all.h>
#include <xccl/xccl.h>

typedef struct answer_arguments {
    uint64_t *word;
    float one;
} answer_arguments;

XCCL_INLINE void store_answer(const answer_arguments *arguments, xccl_team team)
{
    if (team.thread == 0 && xccl_float_inverse_root(arguments->one) > 0)
        xccl_store_release(arguments->word, ANSWER);
}
XCCL_KERNEL(answer, answer_arguments, store_answer);

int main(void)
{
    uint64_t word = 0;
    answer_arguments arguments = {&word, 1};
    xccl_launch_config grid = {.struct_size = sizeof grid, .blocks = 1, .threads = 2};
    xccl_comm *comm;
    xccl_kernel *kernel;
    if (xccl_comm_create_from_env(NULL, &comm) != XCCL_OK ||
        xccl_kernel_load(xccl_comm_device(comm), &answer, &kernel) != XCCL_OK ||
        xccl_launch(kernel, &grid, &arguments) != XCCL_OK) {
        fprintf(stderr, "%s\n", xccl_last_error());
        return 1;
    }
    printf("answer %d, %s a GPU image\n", (int)word, answer.image ? "with" : "without");
    xccl_kernel_unload(kernel);
    return xccl_comm_destroy(comm) != XCCL_OK;
}
