#include "events/text.h"

#include <stdio.h>

bool take_path(struct bytes *rest, const struct path_info *info, struct buffer *path)
{
    size_t size = info->size;
    if (size > rest->size)
        return false;
    if (size >= path->capacity)
        buffer_grow(path, size);
    // Each byte of length becomes a slash, so the path is as long as its components.
    for (size_t at = 0; at < size;) {
        size_t length = rest->data[at];
        size_t end = at + 1 + length;
        if (end > size)
            return false;
        path->data[size - end] = '/';
        memcpy(path->data + size - end + 1, rest->data + at + 1, length);
        at = end;
    }
    *rest = (struct bytes){rest->data + size, rest->size - size};
    path->size = size;
    if (info->flags && size)
        memmove(path->data, path->data + 1, --path->size);
    else if (!info->flags && !size)
        path->data[path->size++] = '/';
    return true;
}

void reverse_path(uint8_t *components, const char *path)
{
    for (size_t end = strlen(path); end > 0;) {
        const char *name = (const char *)memrchr(path, '/', end) + 1;
        size_t length = path + end - name;
        *components = length;
        components = mempcpy(components + 1, name, length);
        end -= length + 1;
    }
}

void escape_text(char *out, const char *text, size_t capacity)
{
    for (size_t i = 0; i < capacity && text[i]; i++) {
        unsigned char byte = text[i];
        if (byte >= ' ' && byte <= '~')
            *out++ = (char)byte;
        else
            out += snprintf(out, sizeof "\\xNN", "\\x%02x", byte);
    }
    *out = '\0';
}

bool is_plain_name(const char *text)
{
    size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-");
    return length && length < RULE_NAME_SIZE && !text[length];
}

bool is_listed(const char *list, const char *name, size_t length)
{
    for (; list; list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL)
        if (strcspn(list, ",") == length && strncmp(list, name, length) == 0)
            return true;
    return false;
}

void format_address(char text[INET6_ADDRSTRLEN], const union address *address)
{
    if (!address->halves[0] && address->words[2] == htonl(0xffff))
        inet_ntop(AF_INET, &address->words[3], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}
