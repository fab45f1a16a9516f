#include "field.h"

#include "digest.h"
#include "text.h"

#include <xccl/error.h>

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_TEXT = 128 };

static void append_path(const xccl_field *field, char *path, size_t capacity)
{
    if (!field->parent)
        return;
    append_path(field->parent, path, capacity);
    size_t used = strlen(path);
    if (field->key)
        snprintf(path + used, capacity - used, "%s%s", used ? "." : "", field->key);
    else
        snprintf(path + used, capacity - used, "[%zu]", field->index);
}

void xccl_field_refuse(const xccl_field *field, const char *format, ...)
{
    if (!xccl_field_ok(field))
        return;
    char path[192] = "";
    char problem[320];
    append_path(field, path, sizeof path);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    field->reader->status =
        xccl_fail(XCCL_INVALID_ARGUMENT, "%s: %s", path[0] ? path : "the top level", problem);
}

static bool expect(const xccl_field *field, bool is_right, const char *kind)
{
    if (!is_right)
        xccl_field_refuse(field, field->value ? "must be %s" : "is missing or null; it must be %s",
                          kind);
    return xccl_field_ok(field);
}

static uint64_t noted(const xccl_field *field, uint64_t value)
{
    uint64_t *digest = field->reader->reading->digest;
    *digest = xccl_digest_mix(*digest, value);
    return value;
}

xccl_field xccl_field_member(const xccl_field *object, const char *key)
{
    if (!key)
        return *object;
    expect(object, json_is_object(object->value), "an object");
    const json_t *value = object->reader->json->object_get(object->value, key);
    return (xccl_field){object->reader, json_is_null(value) ? NULL : value, object, key, 0};
}

xccl_field xccl_field_item(const xccl_field *list, size_t index)
{
    return (xccl_field){list->reader, list->reader->json->array_get(list->value, index), list, NULL,
                        index};
}

uint32_t xccl_field_length(const xccl_field *list, uint32_t least, uint32_t most)
{
    size_t length = list->reader->json->array_size(list->value);
    if (expect(list, json_is_array(list->value), "a list") && (length < least || length > most))
        xccl_field_refuse(list, "has %zu entries; it must have %s%u", length,
                          least == most    ? ""
                          : length < least ? "at least "
                                           : "at most ",
                          length < least ? least : most);
    return xccl_field_ok(list) ? (uint32_t)noted(list, length) : 0;
}

uint32_t xccl_field_length_if_any(const xccl_field *list, uint32_t most)
{
    return list->value ? xccl_field_length(list, 0, most) : (uint32_t)noted(list, 0);
}

/* jansson's integers end at 2^63, and plans hold 2^64 - 1, so all numbers are read as doubles. */
uint64_t xccl_field_number(const xccl_field *field, const char *key, uint64_t least, uint64_t most)
{
    xccl_field member = xccl_field_member(field, key);
    if (!expect(&member, json_is_number(member.value),
                json_is_string(member.value) ? "a number, without quotes" : "a number"))
        return least;
    double real = field->reader->json->number_value(member.value);
    uint64_t value = real >= 0x1p64 ? UINT64_MAX : real > 0 ? (uint64_t)real : 0;
    if ((double)value == real && value >= least && value <= most)
        return noted(field, value);
    xccl_field_refuse(&member, "is %.15g; it must be a whole number from %" PRIu64 " to %" PRIu64,
                      real, least, most);
    return least;
}

uint64_t xccl_field_number_or(const xccl_field *field, const char *key, uint64_t least,
                              uint64_t most, uint64_t fallback)
{
    return xccl_field_member(field, key).value ? xccl_field_number(field, key, least, most)
                                               : noted(field, fallback);
}

bool xccl_field_switch(const xccl_field *field, const char *key, bool required)
{
    xccl_field member = xccl_field_member(field, key);
    if (member.value || required)
        expect(&member, json_is_boolean(member.value), "true or false");
    return noted(field, json_is_true(member.value));
}

uint32_t xccl_field_index(const xccl_field *field, const char *key, uint32_t count,
                          const char *what)
{
    xccl_field member = xccl_field_member(field, key);
    uint32_t index = (uint32_t)xccl_field_number(&member, NULL, 0, UINT32_MAX);
    if (index < count)
        return index;
    xccl_field_refuse(&member, "%u is out of range: the count of %s is %u", index, what, count);
    return 0;
}

static void copy_text(const xccl_field *field, char out[LONGEST_TEXT])
{
    bool is_text = expect(field, json_is_string(field->value), "text in quotes");
    const char *text = is_text ? field->reader->json->string_value(field->value) : "";
    text += strspn(text, " \t");
    size_t length = strnlen(text, LONGEST_TEXT - 1);
    while (length > 0 && (text[length] & 0xc0) == 0x80) /* the cut is inside a character */
        length--;
    while (length > 0 && strchr(" \t", text[length - 1]))
        length--;
    snprintf(out, LONGEST_TEXT, "%.*s", (int)length, text);
    for (; *out; out++) {
        if (iscntrl((unsigned char)*out))
            *out = '?';
        noted(field, (uint64_t)tolower((unsigned char)*out));
    }
}

const char *xccl_field_text(const xccl_field *field, const char *key)
{
    xccl_field member = xccl_field_member(field, key);
    char *text = xccl_field_allocate(field, LONGEST_TEXT, 1);
    if (text)
        copy_text(&member, text);
    return text ? text : "";
}

/* The position of `text` among words that are separated by ", ", or -1. */
static int find_word(const char *words, const char *text,
                     int (*compare)(const char *, const char *, size_t))
{
    int index = 0;
    for (const char *word = words; *word; word += strspn(word, ", "), index++) {
        size_t length = strcspn(word, ",");
        if (strlen(text) == length && compare(word, text, length) == 0)
            return index;
        word += length;
    }
    return -1;
}

uint32_t xccl_field_choice(const xccl_field *field, const char *key, const char *choices)
{
    xccl_field member = xccl_field_member(field, key);
    char text[LONGEST_TEXT];
    copy_text(&member, text);
    int index = find_word(choices, text, strncasecmp);
    if (index >= 0)
        return (uint32_t)index;
    xccl_field_refuse(&member, "\"%.40s\" is not one of %s", text, choices);
    return 0;
}

static const char *printable(char *text)
{
    for (char *letter = text; *letter; letter++)
        if (iscntrl((unsigned char)*letter))
            *letter = '?';
    return text;
}

void xccl_field_allow(const xccl_field *object, const char *keys)
{
    if (!expect(object, json_is_object(object->value), "an object"))
        return;
    const xccl_jansson *json = object->reader->json;
    json_t *value = (json_t *)object->value;
    for (void *at = json->object_iter(value); at; at = json->object_iter_next(value, at)) {
        char key[LONGEST_TEXT];
        snprintf(key, sizeof key, "%s", json->object_iter_key(at));
        if (find_word(keys, key, strncmp) < 0)
            xccl_field_refuse(object, "the key \"%.40s\" is not one of %s", printable(key), keys);
    }
}

void *xccl_field_allocate(const xccl_field *field, size_t count, size_t size)
{
    if (!xccl_field_ok(field))
        return NULL;
    void *memory = xccl_pool_take(field->reader->reading->pool, count, size);
    if (!memory)
        field->reader->status = xccl_json_lack_memory();
    return memory;
}

xccl_status xccl_json_parse(const char *text, size_t bytes, const xccl_json_reading *reading)
{
    xccl_reader reader = {.reading = reading};
    reader.status = xccl_jansson_open(&reader.json);
    if (reader.status != XCCL_OK)
        return reader.status;
    json_error_t error;
    errno = 0;
    json_t *document =
        reader.json->loadb(text, bytes, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);
    /* jansson reports a failed allocation as a syntax error, or with no words at all. */
    if (!document && errno == ENOMEM)
        return xccl_json_lack_memory();
    if (!document)
        return xccl_fail(
            XCCL_INVALID_ARGUMENT, "line %d, column %d: %s%s", error.line, error.column,
            json_error_code(&error) == json_error_null_character ? "text may not hold \\u0000"
                                                                 : printable(error.text),
            xccl_json_advice(text, bytes, (size_t)error.position));
    xccl_field top = {.reader = &reader, .value = document};
    reading->read(&top, reading->state);
    reader.json->delete (document);
    return reader.status;
}
