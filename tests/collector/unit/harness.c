#include "harness.h"

#include "events/text.h"

static enum delivery keep(void *context, struct bytes frame, bool final)
{
    struct harness *harness = context;
    if (harness->delivery == DELIVERED)
        buffer_add(&harness->frames, frame);
    return harness->delivery;
}

void harness_open(struct harness *harness, uint64_t clock_offset)
{
    *harness = (struct harness){.writer = {.name = "web1", .version = "0", .kernel = "6.1", .delta = SECOND}};
    memset(harness->writer.host, 'h', ID_SIZE);
    memset(harness->writer.boot, 'b', ID_SIZE);
    memset(harness->writer.run, 'r', ID_SIZE);
    harness->stream = stream_open(&harness->writer, (struct sink){keep, harness}, clock_offset, SECOND);
    harness->translator = translator_open(harness->stream, &harness->masks, "/dev/null", "/dev/null");
}

void harness_close(struct harness *harness)
{
    translator_free(harness->translator);
    stream_free(harness->stream);
    buffer_free(&harness->frames);
}

struct path_info add_path(struct buffer *text, const char *path)
{
    uint8_t components[PATH_LIMIT];
    reverse_path(components, path);
    buffer_append(text, components, strlen(path));
    return (struct path_info){.size = strlen(path)};
}

void feed(struct harness *harness, const void *record, size_t size, struct buffer *text)
{
    struct buffer whole = {};
    buffer_append(&whole, record, size);
    if (text) {
        buffer_add(&whole, buffer_bytes(text));
        buffer_free(text);
    }
    translate(harness->translator, whole.data, whole.size);
    buffer_free(&whole);
}

void add_dns_answer(struct buffer *message, const char *name)
{
    static const char header[] = "\0\1\x81\x80\0\1\0\2\0\0\0\0";
    static const char rest[] = "\0\0\1\0\1"
                               "\xc0\x0c\0\5\0\1\0\0\0\x3c\0\3\1x\0"
                               "\1x\0\0\1\0\1\0\0\0\x3c\0\4\xc0\0\2\7";
    buffer_append(message, header, sizeof header - 1);
    buffer_append(message, &(uint8_t){strlen(name)}, 1);
    buffer_add(message, bytes_of(name));
    buffer_append(message, rest, sizeof rest - 1);
}
