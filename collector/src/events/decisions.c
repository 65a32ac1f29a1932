#include "events/decisions.h"

#include <stdio.h>

#include "events/actions.h"
#include "events/text.h"
#include "policy.h"

static const char *const outcome_names[OUTCOMES] = {"denied",    "would_deny", "alert",
                                                    "escalated", "recorded",   "refused"};

// A refused socket may never be used, so nothing else would describe it.
static void describe_socket(struct network *network, struct batch *batch, const struct decision_record *record,
                            char *detail)
{
    struct map facts = batch_describe(batch, &record->target, record->header.time);
    pack_text(put(facts, "protocol"), record->value == IPPROTO_TCP ? "tcp" : "udp");
    if (record->about == ABOUT_LISTEN) {
        pack_uint16(put(facts, "local_port"), record->port);
        snprintf(detail, DETAIL_SIZE, "port %u", record->port);
        return;
    }
    const char *address = network_format_address(network, &record->address);
    pack_text(put(facts, "remote_ip"), address);
    pack_uint16(put(facts, "remote_port"), record->port);
    snprintf(detail, DETAIL_SIZE, strchr(address, ':') ? "[%s]:%u" : "%s:%u", address, record->port);
}

static bool is_about_refusal(const struct decision_record *record)
{
    return record->about >= ABOUT_REFUSED_READ && record->about <= ABOUT_REFUSED_EXEC;
}

bool decisions_add(struct network *network, struct batch *batch, const struct decision_record *record)
{
    char detail[DETAIL_SIZE];
    char cause[CAUSE_SIZE] = "rule:";
    char *rule = cause + strlen(cause);
    const char *error = is_about_refusal(record) ? strerrorname_np((int)record->value) : NULL;
    if (record->outcome == OUTCOME_REFUSED && error)
        snprintf(rule, RULE_NAME_SIZE, "%s", error);
    else
        memcpy(rule, record->rule, RULE_NAME_SIZE - 1);
    if (record->outcome >= OUTCOMES || !is_plain_name(rule))
        return false;
    escape_text(detail, record->entry, sizeof record->entry);
    size_t size = strlen(detail);
    if (record->about == ABOUT_LISTEN || record->about == ABOUT_CONNECT)
        describe_socket(network, batch, record, detail);
    else if (record->header.op == OP_SIGNAL)
        format_signal(detail, (int)record->value);
    else if (record->about == ABOUT_SET_MODE || record->about == ABOUT_EXEC_SETUID)
        snprintf(detail + size, sizeof detail - size, "%s%04o", size ? " " : "", record->value);
    else if (error && record->outcome != OUTCOME_REFUSED)
        snprintf(detail, sizeof detail, "%s", error);
    else if (error && record->entry[sizeof record->entry - 2])
        snprintf(detail + size, sizeof detail - size, "...");
    batch_add_decision(batch, record, rule, outcome_names[record->outcome], detail);
    if (record->outcome == OUTCOME_ESCALATED)
        batch_add_level(batch, &record->process, record->header.time, "full", record->span, cause);
    return true;
}
