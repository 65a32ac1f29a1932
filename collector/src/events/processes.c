#include "events/processes.h"

#include <stdio.h>
#include <sys/wait.h>

// NOLINTNEXTLINE(readability-identifier-naming): pids are consecutive, and need no mixing
#define HASH_FUNCTION(key, size, hash) ((hash) = *(const uint32_t *)(key))
#include <uthash.h>

#include "events/text.h"

enum { MAX_MAPPINGS = 1024 };

struct mapping {
    struct object_key object;
    uint64_t first; // in stream time, since the flow must be named again exactly
    bool writable;
};

struct process {
    uint32_t pid;
    struct process_record record;
    struct container container;
    struct buffer cwd, cgroup, exe;
    struct buffer argv; // packed
    struct buffer mappings;
    bool program_cut;
    UT_hash_handle hh;
};

static struct process *find_pid(const struct processes *processes, uint32_t pid)
{
    struct process *process = NULL;
    HASH_FIND_INT(processes->by_pid, &pid, process);
    return process;
}

static struct process *find(const struct processes *processes, const struct object_key *key)
{
    struct process *process = find_pid(processes, key->generation);
    return process && same_object(&process->record.process, key) ? process : NULL;
}

static void discard(struct process *process)
{
    buffer_free(&process->cwd);
    buffer_free(&process->cgroup);
    buffer_free(&process->exe);
    buffer_free(&process->argv);
    buffer_free(&process->mappings);
    free(process);
}

static void forget(struct processes *processes, struct process *process)
{
    HASH_DEL(processes->by_pid, process);
    if (!processes->spare && process->argv.capacity + process->mappings.capacity <= KIB)
        processes->spare = process;
    else
        discard(process);
}

void processes_free(struct processes *processes)
{
    while (processes->by_pid)
        forget(processes, processes->by_pid); // NOLINT(clang-analyzer-unix.Malloc): HASH_DEL moves the head on
    if (processes->spare)
        discard(processes->spare);
    users_free(&processes->users);
    buffer_free(&processes->pods.waiting);
    buffer_free(&processes->cwd);
    buffer_free(&processes->cgroup);
    buffer_free(&processes->exe);
    buffer_free(&processes->described.cwd);
    buffer_free(&processes->described.cgroup);
}

static size_t count_mappings(const struct process *process)
{
    return process->mappings.size / sizeof(struct mapping);
}

static struct mapping *mappings_of(const struct process *process)
{
    return (struct mapping *)process->mappings.data;
}

static void add_map_flows(struct batch *batch, const struct object_key *process, const struct mapping *mapping,
                          uint64_t last, bool lasting)
{
    struct flow flow = {OP_MAP, &mapping->object,  process, mapping->first - batch->clock_offset, last,
                        1,      .lasting = lasting};
    batch_add_flow(batch, &flow);
    if (mapping->writable) {
        flow.source = process;
        flow.target = &mapping->object;
        batch_add_flow(batch, &flow);
    }
}

static void add_all_map_flows(struct batch *batch, const struct process *process, uint64_t last, bool lasting)
{
    for (size_t i = 0; i < count_mappings(process); i++)
        add_map_flows(batch, &process->record.process, &mappings_of(process)[i], last, lasting);
}

// A mapping that does not fit in the table is still reported, but is neither inherited nor ended.
void processes_map(struct processes *processes, struct batch *batch, const struct mapping_record *record)
{
    struct process *process = find(processes, &record->process);
    struct mapping mapping = {record->object, record->header.time + batch->clock_offset,
                              record->header.flags & FLAG_WRITABLE};
    for (size_t i = 0; process && i < count_mappings(process); i++) {
        const struct mapping *known = &mappings_of(process)[i];
        if (same_object(&known->object, &mapping.object) && known->writable >= mapping.writable)
            return;
    }
    if (process && count_mappings(process) < MAX_MAPPINGS)
        buffer_append(&process->mappings, &mapping, sizeof mapping);
    add_map_flows(batch, &record->process, &mapping, record->header.time, true);
}

static void put_credentials(struct map facts, const struct processes *processes, const struct credentials *ids,
                            bool contained)
{
    pack_uint32(put(facts, "uid"), ids->uid);
    pack_uint32(put(facts, "euid"), ids->euid);
    pack_uint32(put(facts, "gid"), ids->gid);
    pack_uint32(put(facts, "egid"), ids->egid);
    // A container has users of its own, whom the host's names would misname.
    const char *name = contained && ids->uid != 0 ? NULL : user_name(&processes->users, ids->uid);
    char number[16];
    if (!name)
        snprintf(number, sizeof number, "%u", ids->uid);
    pack_bytes(put(facts, "user"), bytes_of(name ? name : number));
}

static struct bytes comm_of(const struct process_record *record)
{
    return (struct bytes){(const uint8_t *)record->comm, strnlen(record->comm, COMM_SIZE)};
}

static void remember_context(struct context *context, struct batch *batch, const struct process *process)
{
    batch->has_context = true;
    buffer_copy(&context->cwd, &process->cwd);
    buffer_copy(&context->cgroup, &process->cgroup);
    context->credentials = process->record.credentials;
    context->container = process->container;
}

// Adds the fork or exec as one event, if it can be told in so few words.
static bool add_start(const struct context *last, struct batch *batch, const struct process *process)
{
    const struct process_record *record = &process->record;
    bool is_plain = (record->header.op == OP_FORK || record->header.op == OP_EXEC) && !batch->cause.at &&
                    process->exe.size && process->argv.size && !process->program_cut && !(record->cwd.flags & PATH_CUT);
    if (!is_plain || !batch->has_context ||
        memcmp(&record->credentials, &last->credentials, sizeof last->credentials) != 0 ||
        !buffers_are_equal(&process->cwd, &last->cwd) || !buffers_are_equal(&process->cgroup, &last->cgroup))
        return false;
    struct buffer *out = batch_begin_start(batch, record);
    pack_bytes(out, buffer_bytes(&process->exe));
    buffer_add(out, buffer_bytes(&process->argv));
    pack_bytes(out, comm_of(record));
    return true;
}

static void describe(struct processes *processes, struct batch *batch, const struct process *process, uint64_t at)
{
    const struct process_record *record = &process->record;
    const struct credentials *ids = &record->credentials;
    remember_context(&processes->described, batch, process);
    struct map facts = batch_describe(batch, &record->process, at);
    if (process->exe.size)
        pack_bytes(put(facts, "exe"), buffer_bytes(&process->exe));
    if (process->argv.size)
        buffer_add(put(facts, "argv"), buffer_bytes(&process->argv));
    pack_bytes(put(facts, "comm"), comm_of(record));
    pack_bytes(put(facts, "cwd"), buffer_bytes(&process->cwd));
    pack_bytes(put(facts, "cgroup"), buffer_bytes(&process->cgroup));
    put_credentials(facts, processes, ids, process->container.id[0]);
    if (ids->login_uid != UINT32_MAX) {
        pack_uint32(put(facts, "login_uid"), ids->login_uid);
        pack_uint32(put(facts, "session"), ids->session);
    }
    if (process->container.id[0])
        pack_text(put(facts, "container"), process->container.id);
    if (process->program_cut || record->cwd.flags & PATH_CUT)
        pack_true(put(facts, "truncated"));
    pack_uint32(put(facts, "ppid"), record->ppid);
    if (record->ns_pid != process->pid)
        pack_uint32(put(facts, "ns_pid"), record->ns_pid);

    // For a process that was already running, the time of its fork is known but not that of its last exec.
    bool found = record->header.op == OP_NONE;
    pack_uint64(put(facts, "started"), (found ? record->process.number : record->header.time) + batch->clock_offset);
    if (found && record->process.number < processes->recording_since)
        pack_true(put(facts, "preexisting"));
}

static struct map describe_end(struct batch *batch, const struct object_key *key, uint64_t at)
{
    struct map facts = batch_describe(batch, key, at);
    pack_uint64(put(facts, "ended"), at + batch->clock_offset);
    return facts;
}

static void end(struct processes *processes, struct batch *batch, struct process *process, uint64_t at)
{
    add_all_map_flows(batch, process, at, false);
    forget(processes, process);
}

static void inherit(struct process *child, const struct process *parent, uint64_t at)
{
    buffer_add(&child->exe, buffer_bytes(&parent->exe));
    buffer_add(&child->argv, buffer_bytes(&parent->argv));
    child->program_cut = parent->program_cut;
    if (parent->mappings.size)
        buffer_add(&child->mappings, buffer_bytes(&parent->mappings));
    for (size_t i = 0; i < count_mappings(child); i++)
        mappings_of(child)[i].first = at;
}

static void set_program(struct processes *processes, struct process *process, const struct process_record *record,
                        struct bytes arguments)
{
    uint8_t command_line[ARGUMENTS_LIMIT];
    process->program_cut = record->header.flags & FLAG_CUT || record->exe.flags & PATH_CUT;
    if (record->header.op == OP_NONE) {
        char path[32];
        snprintf(path, sizeof path, "/proc/%u/cmdline", process->pid);
        long size = read_file(path, command_line, sizeof command_line);
        arguments = (struct bytes){command_line, size < 0 ? 0 : size};
        process->program_cut |= size == sizeof command_line;
    }
    buffer_add(&process->exe, buffer_bytes(&processes->exe));
    if (arguments.size)
        pack_arguments(&process->argv, arguments, processes->masks);
}

static struct process *enter(struct processes *processes, const struct process_record *record)
{
    struct process *process = processes->spare ? processes->spare : check_alloc(calloc(1, sizeof *process));
    processes->spare = NULL;
    process->pid = record->process.generation;
    process->record = *record;
    process->program_cut = false;
    process->exe.size = process->argv.size = process->mappings.size = 0;
    buffer_copy(&process->cwd, &processes->cwd);
    buffer_copy(&process->cgroup, &processes->cgroup);
    process->container = buffers_are_equal(&process->cgroup, &processes->described.cgroup)
                             ? processes->described.container
                             : container_of_cgroup(buffer_bytes(&process->cgroup));
    if (process->container.pod_uid[0])
        pods_await(&processes->pods, &record->process, process->container.pod_uid, record->header.time);
    HASH_ADD_INT(processes->by_pid, pid, process);
    return process;
}

// The parent of a process found running may have adopted it, or called exec since.
static void add_lineage(struct batch *batch, const struct process_record *record)
{
    uint64_t forked = record->process.number;
    struct flow presumed = {OP_FORK, &record->parent, &record->process, forked, forked, 1, .inferred = true};
    if (record->header.op != OP_NONE)
        batch_add_edge(batch, &record->header, record->header.op, &record->parent, &record->process, NULL);
    else if (record->parent.generation != 0)
        batch_add_flow(batch, &presumed);
}

bool processes_add(struct processes *processes, struct batch *batch, const struct process_record *record,
                   struct bytes rest)
{
    if (!take_path(&rest, &record->cwd, &processes->cwd) || !take_path(&rest, &record->cgroup, &processes->cgroup) ||
        !take_path(&rest, &record->exe, &processes->exe) || rest.size != record->arguments_size)
        return false;
    enum op op = record->header.op;
    uint64_t at = record->header.time;

    struct process *process = find_pid(processes, record->process.generation);
    if (process && op == OP_NONE && same_object(&process->record.process, &record->process)) {
        // The process is known already, unless its parent had not been found when it was forked.
        if (!process->exe.size) {
            set_program(processes, process, record, rest);
            describe(processes, batch, process, at);
        }
        return true;
    }
    if (process)
        end(processes, batch, process, at);

    process = enter(processes, record);
    const struct process *parent = op == OP_FORK ? find(processes, &record->parent) : NULL;
    if (parent)
        inherit(process, parent, at + batch->clock_offset);
    else if (op != OP_FORK)
        set_program(processes, process, record, rest);
    if (!add_start(&processes->described, batch, process)) {
        if (op == OP_EXEC)
            describe_end(batch, &record->parent, at);
        describe(processes, batch, process, at);
        add_lineage(batch, record);
    }
    add_all_map_flows(batch, process, at, true);
    return true;
}

void processes_exit(struct processes *processes, struct batch *batch, const struct exit_record *record)
{
    struct process *process = find(processes, &record->process);
    if (process)
        end(processes, batch, process, record->header.time);
    int status = (int)record->status;
    struct map facts = describe_end(batch, &record->process, record->header.time);
    if (WIFSIGNALED(status))
        pack_int(put(facts, "exit_signal"), WTERMSIG(status));
    else
        pack_int(put(facts, "exit_code"), WEXITSTATUS(status));
}

// A setuid program changes user before its exec is reported, which then gives the new one.
void processes_change_user(struct processes *processes, struct batch *batch, const struct action_record *record)
{
    struct process *process = find(processes, &record->source);
    if (!process)
        return;
    struct credentials *ids = &process->record.credentials;
    *ids = (struct credentials){record->values[0],       record->values[0] >> 32, record->values[1],
                                record->values[1] >> 32, ids->login_uid,          ids->session};
    put_credentials(batch_describe(batch, &record->source, record->header.time), processes, ids,
                    process->container.id[0]);
}

void processes_describe_all(struct processes *processes, struct stream *stream, uint64_t now)
{
    for (struct process *process = processes->by_pid; process; process = process->hh.next) {
        describe(processes, &stream->batch, process, now);
        add_all_map_flows(&stream->batch, process, now, true);
        if (process->container.pod_uid[0])
            pods_await(&processes->pods, &process->record.process, process->container.pod_uid, now);
        stream_cut_if_full(stream);
    }
}

const struct object_key *processes_living(const struct processes *processes, uint32_t pid)
{
    const struct process *process = find_pid(processes, pid);
    return process ? &process->record.process : NULL;
}
