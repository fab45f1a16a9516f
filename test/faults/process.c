#include "process.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xccl/stream.h>

static char title[160];

pid_t fork_child(void)
{
    pid_t child = fork();
    if (child < 0)
        give_up("cannot fork");
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

void start_ranks(int size, void (*play)(int rank))
{
    for (int rank = 0; rank < size; rank++) {
        if (fork_child() == 0) {
            play(rank);
            exit(PASSED);
        }
    }
}

void await_children(const char *note)
{
    for (int how = 0; wait(&how) > 0;)
        if (how != 0)
            give_up("a rank ended with wait status %#x %s", how, note);
}

void *shared_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        give_up("no shared memory");
    return memory;
}

void set_title(const char *format, ...)
{
    va_list rest;
    va_start(rest, format);
    (void)vsnprintf(title, sizeof title, format, rest);
    va_end(rest);
}

__attribute__((format(printf, 2, 0))) static void write_line(const char *verdict,
                                                             const char *format, va_list rest)
{
    char line[2048];
    (void)vsnprintf(line, sizeof line, format, rest);
    dprintf(STDOUT_FILENO, "%s%s: %s\n", verdict, title, line);
}

void say(const char *format, ...)
{
    va_list rest;
    va_start(rest, format);
    write_line("", format, rest);
    va_end(rest);
}

void give_up(const char *format, ...)
{
    va_list rest;
    va_start(rest, format);
    write_line("FAIL ", format, rest);
    va_end(rest);
    _exit(FAILED);
}

void skip(const char *reason)
{
    dprintf(STDOUT_FILENO, "skip %s: %s\n", title, reason);
    _exit(SKIPPED);
}

void require(xccl_status status)
{
    if (status != XCCL_OK)
        give_up("%s", xccl_last_error());
}

double seconds_now(void)
{
    return 1e-9 * (double)xccl_clock_ns();
}

void require_prompt(const char *what, double seconds, double most)
{
    if (seconds > most && getenv("XCCL_TEST_TIMED"))
        give_up("%s took %.2f s, and may take %g s", what, seconds, most);
}
