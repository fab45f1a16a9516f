#include <stdio.h>
#include <string.h>

#include <xccl/bootstrap.h>
#include <xccl/error.h>
#include <xccl/settings.h>
#include <xccl/version.h>

#include "command.h"
#include "values.h"

static const xccl_command *const commands[] = {&xccl_run_command,
                                               &xccl_perf_command,
                                               &xccl_tune_command,
                                               &xccl_plan_command,
                                               &xccl_info_command,
                                               &xccl_trace_command,
                                               NULL};

static const char *command_name(int index)
{
    return commands[index] ? commands[index]->name : NULL;
}

static void print_usage(FILE *stream)
{
    fprintf(stream, "usage: xccl COMMAND [ARGUMENT...]\n       xccl --version\n\n");
    for (int index = 0; commands[index]; index++)
        fprintf(stream, "  %-6s %s\n", commands[index]->name, commands[index]->summary);
    fprintf(stream, "\nEach command has --help.\n");
}

static void hint(void *command, const char *name, const char *nearest)
{
    if (nearest)
        fprintf(stderr, "xccl %s: %s is not a setting; did you mean %s?\n", *(const char **)command,
                name, nearest);
}

/* The library prints nothing unasked, so its command does, once in a job. `info` has its own way.
 */
static void hint_at_settings(const xccl_command *command)
{
    xccl_launcher_info launcher = {.struct_size = sizeof launcher};
    const char *name = command->name;
    (void)xccl_launcher_detect(&launcher);
    if (launcher.rank == 0 && command != &xccl_info_command)
        xccl_settings_list_unknown(hint, (void *)&name);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return XCCL_EXIT_USAGE;
    }
    if (strcmp(argv[1], "-h") == 0 || xccl_same_name(argv[1], "--help")) {
        print_usage(stdout);
        return 0;
    }
    if (xccl_same_name(argv[1], "--version")) {
        printf("xccl %s\n", xccl_version());
        return 0;
    }
    int index = 0;
    if (xccl_parse_choice(argv[1], command_name, &index) != XCCL_OK) {
        fprintf(stderr, "xccl: unknown command: %s\n", xccl_last_error());
        return XCCL_EXIT_USAGE;
    }
    hint_at_settings(commands[index]);
    return commands[index]->main(argc - 1, argv + 1);
}
