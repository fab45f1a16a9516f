/* usage: compile SOURCE_TEXT [NVRTC_OPTION...]
 * Prints the PTX that NVRTC makes of the text, or its complaints. */
#include <stdio.h>
#include <stdlib.h>

#include <nvrtc.h>

static int print(nvrtcProgram program, nvrtcResult (*measure)(nvrtcProgram, size_t *),
                 nvrtcResult (*get)(nvrtcProgram, char *), FILE *to)
{
    size_t bytes;
    char *text = measure(program, &bytes) == NVRTC_SUCCESS ? malloc(bytes) : NULL;
    int failed = !text || get(program, text) != NVRTC_SUCCESS || fputs(text, to) == EOF;
    free(text);
    return failed;
}

int main(int count, char **words)
{
    nvrtcProgram program;
    if (count < 2 || nvrtcCreateProgram(&program, words[1], NULL, 0, NULL, NULL) != NVRTC_SUCCESS)
        return 2;
    nvrtcResult result = nvrtcCompileProgram(program, count - 2, (const char *const *)words + 2);
    int failed = print(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog, stderr) ||
                 result != NVRTC_SUCCESS || print(program, nvrtcGetPTXSize, nvrtcGetPTX, stdout);
    nvrtcDestroyProgram(&program);
    return failed;
}
