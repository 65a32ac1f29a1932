#include "events/translator.h"

#include "events/actions.h"
#include "events/decisions.h"
#include "events/measurements.h"
#include "loops/events.h"

static const size_t record_sizes[RECORD_TYPES] = {
    [RECORD_FLOW] = sizeof(struct flow_record),
    [RECORD_WITHDRAWAL] = sizeof(struct record_header),
    [RECORD_ACTION] = sizeof(struct action_record),
    [RECORD_MAPPING] = sizeof(struct mapping_record),
    [RECORD_PROCESS] = sizeof(struct process_record),
    [RECORD_EXIT] = sizeof(struct exit_record),
    [RECORD_FILE] = sizeof(struct file_record),
    [RECORD_RENAME] = sizeof(struct rename_record),
    [RECORD_TERMINAL] = sizeof(struct terminal_record),
    [RECORD_INET_SOCKET] = sizeof(struct inet_socket_record),
    [RECORD_UNIX_SOCKET] = sizeof(struct unix_socket_record),
    [RECORD_NAT] = sizeof(struct nat_record),
    [RECORD_DNS] = sizeof(struct record_header),
    [RECORD_MEASUREMENT] = sizeof(struct measurement_record),
    [RECORD_DECISION] = sizeof(struct decision_record),
    [RECORD_LOOP] = sizeof(struct loop_record),
    [RECORD_LABEL] = sizeof(struct label_record),
    [RECORD_SIGN_IN] = sizeof(struct sign_in_record),
    [RECORD_WAKE] = sizeof(struct wake_record),
    [RECORD_VOLUME] = sizeof(struct volume_record),
    [RECORD_ECHO] = sizeof(struct record_header),
};

struct translator *translator_open(struct stream *stream, struct masks *masks, const char *passwd_file,
                                   const char *pod_logs)
{
    struct translator *translator = check_alloc(calloc(1, sizeof *translator));
    translator->stream = stream;
    translator->processes = (struct processes){
        .masks = masks, .users.file = passwd_file, .pods.log_folder = pod_logs, .recording_since = stream->batch.began};
    translator->flows.connections.network = &translator->network;
    users_refresh(&translator->processes.users);
    return translator;
}

void translator_free(struct translator *translator)
{
    hasher_finish(&translator->hasher, &translator->stream->batch);
    processes_free(&translator->processes);
    files_free(&translator->files);
    intervals_free(&translator->flows.intervals);
    labels_free(&translator->labels);
    free(translator);
}

static inline void explain(struct translator *translator, const struct record_header *header,
                           const struct object_key *actor, const struct object_key *target)
{
    struct batch *batch = &translator->stream->batch;
    if (causes_may_know(&translator->flows.causes, header->thread) && header->op != OP_NONE)
        batch->cause = causes_explain(&translator->flows.causes, batch, header, actor, target);
}

static bool take_process(struct translator *translator, const struct process_record *record, struct bytes rest)
{
    explain(translator, &record->header, &record->parent, &record->process);
    return processes_add(&translator->processes, &translator->stream->batch, record, rest);
}

static bool take_rename(struct translator *translator, const struct rename_record *record, struct bytes rest)
{
    explain(translator, &record->header, &record->actor, &record->moved.key);
    return files_rename(&translator->files, &translator->stream->batch, record, rest);
}

static void take_action(struct translator *translator, const struct action_record *record)
{
    if (record->header.op == OP_SIGNAL &&
        intervals_absorb_signal(&translator->flows.intervals, &translator->stream->batch, record))
        return;
    explain(translator, &record->header, &record->source, &record->target);
    actions_add(&translator->stream->batch, record);
    if (record->header.op == OP_SETUID)
        processes_change_user(&translator->processes, &translator->stream->batch, record);
    translator->module_loaded |= record->header.op == OP_MODULE;
}

static bool take_file(struct translator *translator, const struct file_record *record, struct bytes rest)
{
    if (record->header.op == OP_CHMOD &&
        intervals_absorb_chmod(&translator->flows.intervals, &translator->stream->batch, record))
        return true;
    explain(translator, &record->header, &record->actor, &record->file.key);
    if (!files_add(&translator->files, &translator->stream->batch, record, rest))
        return false;
    if (record->header.flags & FLAG_MEASURE && !record->path.flags)
        measurements_request_opened(buffer_bytes(&translator->files.path));
    if (record->header.flags & FLAG_HASH)
        hasher_request(&translator->hasher, record, buffer_bytes(&translator->files.path));
    return true;
}

static bool dispatch(struct translator *translator, const void *record, struct bytes rest)
{
    struct batch *batch = &translator->stream->batch;
    switch (((const struct record_header *)record)->type) {
    case RECORD_FLOW:
        flows_take(&translator->flows, translator->stream, record);
        return true;
    case RECORD_WITHDRAWAL:
        flows_withdraw(&translator->flows, record);
        return true;
    case RECORD_WAKE:
        causes_take_wake(&translator->flows.causes, record);
        return true;
    case RECORD_ACTION:
        take_action(translator, record);
        return true;
    case RECORD_MAPPING:
        processes_map(&translator->processes, batch, record);
        return true;
    case RECORD_PROCESS:
        return take_process(translator, record, rest);
    case RECORD_EXIT:
        sign_ins_exit(&translator->sign_ins, batch, record);
        processes_exit(&translator->processes, batch, record);
        return true;
    case RECORD_FILE:
        return take_file(translator, record, rest);
    case RECORD_RENAME:
        return take_rename(translator, record, rest);
    case RECORD_TERMINAL:
        files_add_terminal(batch, record);
        return true;
    case RECORD_INET_SOCKET:
        if (!connections_take_socket(&translator->flows.connections, translator->stream, record))
            network_add_socket(&translator->network, batch, record);
        return true;
    case RECORD_UNIX_SOCKET:
        return network_add_unix_socket(batch, record);
    case RECORD_VOLUME:
        network_add_volume(batch, record);
        return true;
    case RECORD_NAT:
        network_add_nat(&translator->network, batch, record);
        return true;
    case RECORD_DNS:
        dns_learn(&translator->network.dns, rest);
        return true;
    case RECORD_MEASUREMENT:
        return measurements_add(batch, record);
    case RECORD_DECISION:
        return decisions_add(&translator->network, batch, record);
    case RECORD_LOOP:
        translator->stream->urgent |= ((const struct loop_record *)record)->deviation != DEVIATION_NONE;
        return loop_runs_add(batch, record);
    case RECORD_LABEL:
        return labels_add(&translator->labels, batch, record);
    case RECORD_SIGN_IN:
        return sign_ins_add(&translator->sign_ins, batch, &translator->processes.users, record);
    case RECORD_ECHO:
        translator->echoes++;
        return true;
    default:
        return false;
    }
}

static bool is_vital(const struct record_header *header)
{
    return header->type == RECORD_PROCESS || header->type == RECORD_EXIT || header->type == RECORD_ECHO ||
           header->type == RECORD_SIGN_IN || header->op == OP_MODULE || header->op == OP_BPF;
}

// Any other record may be a deed whose cause has been gathered, or may change what is known of a connection.
static bool lets_connections_wait(enum record_type type)
{
    const uint32_t routine =
        1 << RECORD_FLOW | 1 << RECORD_WITHDRAWAL | 1 << RECORD_INET_SOCKET | 1 << RECORD_NAT | 1 << RECORD_WAKE;
    return routine >> type & 1;
}

static bool take(struct translator *translator, const struct record_header *header, size_t size)
{
    if (size < sizeof *header || header->type >= RECORD_TYPES || header->op >= OPS || size < record_sizes[header->type])
        return false;
    if (translator->shedding && !is_vital(header)) {
        stream_lose(translator->stream, LOSS_DISK_FULL, 1, header->time, header->time);
        return true;
    }
    size_t fixed = record_sizes[header->type];
    struct stream *stream = translator->stream;
    if (!lets_connections_wait(header->type))
        connections_release(&translator->flows.connections, stream);
    bool good = dispatch(translator, header, (struct bytes){(const uint8_t *)header + fixed, size - fixed});
    stream->batch.cause = (struct cause){};
    // A loop's record has the time at which its run began, unless it deviated.
    if (!stream->waiting_since && stream->batch.event_count && (header->type != RECORD_LOOP || stream->urgent))
        stream->waiting_since = header->time;
    return good;
}

void translate(struct translator *translator, const void *record, size_t size)
{
    struct stream *stream = translator->stream;
    translator->records++;
    if (!take(translator, record, size))
        stream_lose(stream, LOSS_BAD_RECORD, 1, stream->batch.earliest, clock_ns(CLOCK_BOOTTIME));
    stream_cut_if_full(stream);
}
