#include "text.h"

#include <xccl/error.h>

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static xccl_status refuse_size(const xccl_json_format *format)
{
    return xccl_fail(XCCL_UNSUPPORTED, "a %s may have at most %zu MiB", format->name,
                     format->most_bytes >> 20);
}

xccl_status xccl_json_lack_memory(void)
{
    return xccl_fail(XCCL_NO_MEMORY, "out of memory: reading JSON takes about 20 times its size; "
                                     "raise the process's memory limit");
}

static xccl_status check_depth(const char *text, size_t bytes, int most)
{
    size_t line = 1;
    size_t line_start = 0;
    int depth = 0;
    bool quoted = false;
    for (size_t at = 0; at < bytes; at++) {
        char letter = text[at];
        if (letter == '\n') {
            line++;
            line_start = at + 1;
        } else if (letter == '"') {
            quoted = !quoted;
        } else if (quoted) {
            at += letter == '\\';
        } else if (letter == ']' || letter == '}') {
            depth--;
        } else if ((letter == '[' || letter == '{') && ++depth > most) {
            return xccl_fail(XCCL_UNSUPPORTED, "line %zu, column %zu: nested deeper than %d", line,
                             at - line_start + 1, most);
        }
    }
    return XCCL_OK;
}

xccl_status xccl_json_check_text(const xccl_json_format *format, const char **text, size_t *bytes)
{
    const char *start = *text;
    if (*bytes > format->most_bytes)
        return refuse_size(format);
    if (*bytes >= 2 &&
        (!start[0] || !start[1] || !memcmp(start, "\xff\xfe", 2) || !memcmp(start, "\xfe\xff", 2)))
        return xccl_fail(XCCL_INVALID_ARGUMENT,
                         "line 1, column 1: this is UTF-16 or not text; save the %s as UTF-8",
                         format->name);
    if (*bytes >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0) {
        *text += 3;
        *bytes -= 3;
    }
    return check_depth(*text, *bytes, format->most_depth);
}

/* The last letter before `*position` that is not a space, or 0. Moves the position to it. */
static char step_back(const char *text, size_t *position)
{
    while (*position > 0)
        if (!isspace((unsigned char)text[--*position]))
            return text[*position];
    return '\0';
}

const char *xccl_json_advice(const char *text, size_t bytes, size_t position)
{
    if (position > bytes)
        return "";
    bool at_end = position == bytes;
    char last = step_back(text, &position);
    if (last == '\0' && at_end && position == 0)
        return "; the text is empty";
    if (last == '/' || last == '#')
        return "; JSON has no comments";
    if (last == '`')
        return "; remove the Markdown fence around the JSON";
    if (last == '\'')
        return "; JSON puts text in double quotes";
    if ((last == '}' || last == ']') && step_back(text, &position) == ',')
        return "; remove the comma before it";
    return "";
}

static xccl_status read_all(const xccl_json_format *format, FILE *file, char **out, size_t *bytes)
{
    /* A pipe does not say how long it is. Pages that are never read into cost nothing. */
    struct stat about;
    bool sized = fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode);
    size_t most = sized ? (size_t)about.st_size : format->most_bytes;
    if (most > format->most_bytes)
        return refuse_size(format);
    char *text = malloc(most + 1);
    if (!text)
        return xccl_json_lack_memory();
    size_t length = fread(text, 1, most + 1, file);
    if (ferror(file)) {
        xccl_status status = xccl_fail(XCCL_INVALID_ARGUMENT, "%s", strerror(errno));
        free(text);
        return status;
    }
    *out = text;
    *bytes = length;
    return XCCL_OK;
}

xccl_status xccl_json_load_text(const xccl_json_format *format, const char *path, char **text,
                                size_t *bytes)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "%s", strerror(errno));
    xccl_status status = read_all(format, file, text, bytes);
    fclose(file);
    return status;
}
