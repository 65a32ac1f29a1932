// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the BPF programs put in the ring. Times are nanoseconds of the boot-time clock.
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
    PATH_LIMIT = 4096,
    ARGUMENTS_LIMIT = 32768,
    DNS_LIMIT = 4096,
    ACTION_TEXT_SIZE = 64,
    MUTED_CGROUP_LIMIT = 128,
    SPARE_SCRATCH_BUFFERS = 32, // besides one for each CPU
    SHA256_SIZE = 32,
    COMM_SIZE = 16,
    UNIX_ADDRESS_SIZE = 108,
    RULE_NAME_SIZE = 48,
    LOOP_STEPS = 16,
    LABEL_LIMIT = 8192,
    LABEL_NAME_SIZE = 256,
    SIGN_IN_CONNECTIONS = 4,
};

enum record_type {
    RECORD_FLOW,
    RECORD_WITHDRAWAL,
    RECORD_ACTION,
    RECORD_MAPPING,
    RECORD_PROCESS,
    RECORD_EXIT,
    RECORD_FILE,
    RECORD_RENAME,
    RECORD_TERMINAL,
    RECORD_INET_SOCKET,
    RECORD_UNIX_SOCKET,
    RECORD_NAT,
    RECORD_DNS,
    RECORD_ECHO,
    RECORD_MEASUREMENT,
    RECORD_DECISION,
    RECORD_LOOP,
    RECORD_LABEL,
    RECORD_SIGN_IN,
    RECORD_WAKE,
    RECORD_VOLUME,
    RECORD_TYPES,
};

enum op {
    OP_NONE,
    OP_FORK,
    OP_EXEC,
    OP_LOAD,
    OP_READ,
    OP_WRITE,
    OP_MAP,
    OP_CONNECT,
    OP_SEND,
    OP_ACCEPT,
    OP_RECEIVE,
    OP_TRANSFER,
    OP_CREATE,
    OP_RENAME,
    OP_LINK,
    OP_UNLINK,
    OP_TRUNCATE,
    OP_CHMOD,
    OP_CHOWN,
    OP_SETXATTR,
    OP_MOUNT,
    OP_COPY_UP,
    OP_SIGNAL,
    OP_PTRACE,
    OP_SETUID,
    OP_CAPABILITIES,
    OP_NAMESPACE,
    OP_MODULE,
    OP_BPF,
    OP_LISTEN,
    OP_OPEN,
    OP_EXIT,
    OP_LOGIN,
    OP_LOGIN_FAILED,
    OP_CLOCK,
    OPS,
};

enum object_kind { KIND_PROCESS, KIND_FILE, KIND_SOCKET, KIND_PIPE, KIND_MEMORY };

//            number         scope                    generation
// process    start time     self_exec_id             host pid
// inode      inode number   file system              inode generation
// terminal   time of birth  index                    1 for its output, 0 for its input
// socket     cookie         its peer, if that varies
struct object_key {
    __u64 number;
    __u64 scope;
    __u32 generation;
    __u16 kind;
    __u16 durable;
};

enum record_flag {
    FLAG_TENTATIVE = 1 << 0,  // flow: reported as its call began, so a withdrawal may follow
    FLAG_WRITABLE = 1 << 1,   // mapping
    FLAG_GONE = 1 << 2,       // file: the path no longer names it
    FLAG_EXCHANGE = 1 << 3,   // rename
    FLAG_REPLACES = 1 << 4,   // rename: the new path named another file
    FLAG_CUT = 1 << 5,        // process: the arguments are incomplete
    FLAG_MEASURE = 1 << 6,    // file: a rule wants its hash
    FLAG_HASH = 1 << 7,       // file: the kernel cannot hash it, so the daemon is to
    FLAG_SSHD = 1 << 8,       // sign-in: OpenSSH's server sent it
    FLAG_LOCAL = 1 << 9,      // sign-in: it has no peer, whatever its text says
    FLAG_STREAM = 1 << 10,    // flow: its socket is a connection
    FLAG_SERVED = 1 << 11,    // flow: the connection was accepted
    FLAG_UNREDUCED = 1 << 12, // flow: a loop's template needs it singly
};

// A withdrawal is a bare header: the thread and `first` of the tentative flows whose call failed.
struct record_header {
    __u8 type;
    __u8 op;
    __u16 flags;
    __u32 thread;
    __u64 time;
};

struct flow_record {
    struct record_header header; // `time` is the flow's last
    struct object_key source;
    struct object_key target;
    __u64 first;
    __u32 count;
    __u32 position; // TCP's sequence number of the first byte sent, or of the byte after those received; or 0
};

// The thread has woken or started another of its process.
struct wake_record {
    struct record_header header;
    __u64 woken;
};

enum namespace_kind {
    NAMESPACE_MOUNT,
    NAMESPACE_NET,
    NAMESPACE_PID,
    NAMESPACE_IPC,
    NAMESPACE_UTS,
    NAMESPACE_CGROUP,
    NAMESPACE_USER,
    NAMESPACE_KINDS,
};

// An edge with particulars, such as a signal or a set of namespaces; `op` says what they mean.
struct action_record {
    struct record_header header;
    struct object_key source;
    struct object_key target;
    __u64 values[2];
    char text[ACTION_TEXT_SIZE];
};

struct mapping_record {
    struct record_header header;
    struct object_key process;
    struct object_key object;
};

enum path_flag {
    PATH_CUT = 1 << 0,      // the beginning is missing
    PATH_UNROOTED = 1 << 1, // it leads to no mount, as a memfd's name does not
};

// Describes a path in the bytes after a record: its components from last to first, each after a byte of length.
struct path_info {
    __u16 size;
    __u16 flags;
    __u32 mount_namespace;
};

struct credentials {
    __u32 uid, euid, gid, egid;
    __u32 login_uid, session;
};

// `op` is OP_FORK, OP_EXEC, or OP_NONE for a process found running. A fork leaves out the program and arguments.
struct process_record {
    struct record_header header;
    struct object_key process;
    struct object_key parent;
    struct credentials credentials;
    __u32 ppid, ns_pid;
    char comm[COMM_SIZE];
    struct path_info cwd, cgroup, exe;
    __u64 arguments_size;
};

struct exit_record {
    struct record_header header;
    struct object_key process;
    __u64 status;
};

struct file_identity {
    struct object_key key;
    __u32 mode, owner;
};

// With an `op`, `actor` has just done that to the file.
struct file_record {
    struct record_header header;
    struct file_identity file;
    struct object_key actor;
    struct path_info path;
};

struct rename_record {
    struct record_header header;
    struct file_identity moved, replaced;
    struct object_key actor;
    struct path_info from, to;
};

struct terminal_record {
    struct record_header header;
    struct object_key terminal;
};

// IPv4 addresses are mapped into IPv6. Ports are in host order.
struct tuple {
    union address {
        __u32 words[4];
        __u64 halves[2];
    } local, remote;
    __u16 local_port, remote_port;
    __u32 protocol;
};

// `op` is OP_CONNECT or OP_ACCEPT if the socket's role is known.
struct inet_socket_record {
    struct record_header header;
    struct object_key socket;
    struct tuple tuple;
    __u64 network_namespace;
};

// How much a TCP connection had carried when it was closed.
struct volume_record {
    struct record_header header;
    struct object_key socket;
    __u64 sent, received;
};

struct unix_socket_record {
    struct record_header header;
    struct object_key socket;
    __u32 address_size;
    char address[UNIX_ADDRESS_SIZE];
};

// One connection as its initiator and its responder each see it.
struct nat_record {
    struct record_header header;
    struct tuple initiator, responder;
};

enum measured {
    MEASURED_NOT_YET,
    MEASURED_CLEAN,
    MEASURED_OPEN_FOR_WRITING,
    MEASURED_TOO_LARGE,
    MEASURED_FAILED,
    MEASURED_AFTERWARDS, // by the daemon
    MEASURED_RESULTS,
};

struct measurement_record {
    struct record_header header;
    struct object_key file;
    __u32 result;
    __u32 list_full; // said once
    __u8 sha256[SHA256_SIZE];
};

struct label_record {
    struct record_header header;
    struct object_key object;
    __u32 number;
};

// A label as it is spelt for the daemon: a colon before each name, and always both levels of its range.
struct label_text {
    __u32 low, high; // where each level's separator is
    __u32 size;      // from LABEL_LIMIT on, it is incomplete
    char text[LABEL_LIMIT + LABEL_NAME_SIZE];
};

enum audit_message { AUDIT_USER_AUTH = 1100, AUDIT_USER_ACCT = 1101, AUDIT_USER_START = 1105, AUDIT_USER_LOGIN = 1112 };

// A program's message to the audit socket. `op` is OP_LOGIN, OP_LOGIN_FAILED, or OP_NONE for a check that was passed.
struct sign_in_record {
    struct record_header header;
    struct object_key process, parent;
    __u32 message_type;
    __u32 connection_count;
    struct held_connection {
        struct object_key socket;
        union address peer;
    } connections[SIGN_IN_CONNECTIONS]; // the first that the process holds
    char beginning[768], ending[192];   // of the text
};

enum outcome {
    OUTCOME_DENIED,
    OUTCOME_WOULD_DENY,
    OUTCOME_ALERT,
    OUTCOME_ESCALATED,
    OUTCOME_RECORDED,
    OUTCOME_REFUSED, // by the kernel; no rule is named
    OUTCOMES,
};

// What a rule, or the kernel, made of an attempt at `op`.
struct decision_record {
    struct record_header header;
    struct object_key process, target;
    union address address;
    __u64 span;  // of an escalation
    __u32 value; // a mode, a signal, a protocol or an error number, as `about` says
    __u16 port;
    __u8 outcome, about;
    char rule[RULE_NAME_SIZE];
    char entry[ACTION_TEXT_SIZE]; // the name that was to be made, or reached, in the folder `target`
};

enum visibility { VISIBILITY_UNCHANGED, GONE_DARK, VISIBLE_AGAIN };

// An event in a monitor's ring. After it come the path, if there is one, and then the data.
struct monitor_record {
    __u64 time;
    union address address;
    struct path_info path;
    __u32 pid, thread;
    __u32 value; // as in a decision; also a size, a child's pid, an exit status or an open's access
    __u16 port;
    __u8 op, about;
    __u8 rule; // among the monitor's
    bool moved, has_path;
    __u8 visibility; // if it has changed, that is the event, and `op` is OP_NONE
};

enum deviation { DEVIATION_NONE, DEVIATION_OTHER, DEVIATION_EARLY, DEVIATION_LATE };

struct loop_step {
    struct object_key object;
    struct object_key peer; // the other end, if this sends into a Unix socket
    __u64 first, previous, last;
    __u64 count;
    __u64 op;
};

// A run of iterations that matched a template. With a deviation, it ended when the thread did `op`.
struct loop_record {
    struct record_header header;
    struct object_key process;
    __u64 elapsed;
    __u8 position; // of the step that is due
    __u8 deviation, alerts;
    _Alignas(8) char name[RULE_NAME_SIZE];
    struct loop_step steps[LOOP_STEPS];
};

// One for each CPU. Vital records say which processes ran, and are the last that the ring refuses.
struct counters {
    __u64 produced;
    __u64 lost_bulk;
    __u64 lost_vital;
    __u64 lost_no_memory;
};

static inline __attribute__((always_inline)) __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 32);
}

static inline __attribute__((always_inline)) __u64 hash_key(const struct object_key *key)
{
    return mix(mix(mix(0, key->number), key->scope), (__u64)key->kind << 32 | key->generation);
}

static inline __attribute__((always_inline)) __u64 hash_side(const union address *address, __u16 port)
{
    return mix(mix(port, address->halves[0]), address->halves[1]);
}

// Names one direction of a connection: from the local side to the remote one.
static inline __attribute__((always_inline)) __u64 hash_outbound(const struct tuple *tuple)
{
    return mix(hash_side(&tuple->local, tuple->local_port) * 3, hash_side(&tuple->remote, tuple->remote_port));
}

static inline __attribute__((always_inline)) __u64 hash_inbound(const struct tuple *tuple)
{
    return mix(hash_side(&tuple->remote, tuple->remote_port) * 3, hash_side(&tuple->local, tuple->local_port));
}
