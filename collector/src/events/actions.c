#include "events/actions.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "events/text.h"

void format_signal(char detail[DETAIL_SIZE], int signal)
{
    const char *name = sigabbrev_np(signal);
    if (name)
        snprintf(detail, DETAIL_SIZE, "SIG%s", name);
    else
        snprintf(detail, DETAIL_SIZE, "signal %d", signal);
}

static void format_namespaces(char *detail, uint64_t changed)
{
    static const char *const names[NAMESPACE_KINDS] = {
        [NAMESPACE_MOUNT] = "mnt", [NAMESPACE_NET] = "net",       [NAMESPACE_PID] = "pid",   [NAMESPACE_IPC] = "ipc",
        [NAMESPACE_UTS] = "uts",   [NAMESPACE_CGROUP] = "cgroup", [NAMESPACE_USER] = "user",
    };
    size_t size = 0;
    for (size_t kind = 0; kind < NAMESPACE_KINDS; kind++)
        if (changed >> kind & 1)
            size += snprintf(detail + size, DETAIL_SIZE - size, "%s%s", size ? " " : "", names[kind]);
}

static void format_clock(char *detail, time_t seconds)
{
    struct tm time;
    if (gmtime_r(&seconds, &time))
        strftime(detail, DETAIL_SIZE, "to %FT%TZ", &time);
}

void actions_add(struct batch *batch, const struct action_record *record)
{
    char detail[DETAIL_SIZE] = "";
    uint64_t value = record->values[0];
    uint64_t groups = record->values[1];
    switch (record->header.op) {
    case OP_SIGNAL:
        format_signal(detail, (int)value);
        break;
    case OP_NAMESPACE:
        format_namespaces(detail, value);
        break;
    case OP_SETUID:
        snprintf(detail, sizeof detail, "uid %u euid %u gid %u egid %u", (uint32_t)value, (uint32_t)(value >> 32),
                 (uint32_t)groups, (uint32_t)(groups >> 32));
        break;
    case OP_CAPABILITIES:
        snprintf(detail, sizeof detail, "permitted 0x%" PRIx64, value);
        break;
    case OP_CLOCK:
        format_clock(detail, (time_t)value);
        break;
    case OP_SETXATTR:
        escape_text(stpcpy(detail, value ? "removed " : ""), record->text, sizeof record->text);
        break;
    default:
        escape_text(detail, record->text, sizeof record->text);
    }
    batch_add_edge(batch, &record->header, record->header.op, &record->source, &record->target,
                   detail[0] ? detail : NULL);
}
