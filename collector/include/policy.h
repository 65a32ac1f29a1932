// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Rules as the daemon compiles them and the programs read them. A set of rules is a word with one bit for each.
#pragma once

#include "records.h"

enum {
    MAX_RULES = 64,
    MAX_TESTS = 1024,
    MAX_RANGES = 256,
    SIGNALS = 64,
    MAX_MONITORS = 32,
    MAX_MONITORED_PROCESSES = 1 << 15,
    MONITOR_DATA_LIMIT = 4096
};

// The host's rules and the monitors' are two policies. Each is written into the slot that is not in use, and then
// takes over by one store.
enum owner { OWNER_HOST, OWNER_MONITORS, OWNERS };
enum { POLICY_SLOTS = 2 * OWNERS };

enum level { LEVEL_VITAL, LEVEL_STANDARD, LEVEL_FULL, LEVELS };

enum then { THEN_RECORD, THEN_IGNORE, THEN_ALERT, THEN_ESCALATE, THEN_DENY, THEN_MEASURE, THENS };

enum about {
    ABOUT_ANYTHING, // the rule has no `what`
    ABOUT_READ,
    ABOUT_WRITE,
    ABOUT_EXEC,
    ABOUT_SET_MODE,
    ABOUT_EXEC_SETUID,
    ABOUT_LISTEN,
    ABOUT_CONNECT,
    ABOUT_SIGNAL,
    ABOUT_UNKNOWN_CODE,
    ABOUT_REFUSED_READ,
    ABOUT_REFUSED_WRITE,
    ABOUT_REFUSED_EXEC,
    ABOUT_SIGN_IN,
    ABOUT_FAILED_SIGN_IN,
    ABOUTS,
};

enum mode_kind { MODE_SETUID, MODE_SETGID, MODE_WORLD_WRITABLE, MODE_KINDS };

enum fact { FACT_UID, FACT_EUID, FACT_GID, FACT_EGID, FACT_PID, FACT_PROGRAMS, FACT_ANCESTORS, FACT_CONTAINER, FACTS };

// A container's fact is this bit and the first digits of its id.
#define IN_CONTAINER (1ULL << 63)
enum { CONTAINER_DIGITS = 12 };

// Every `who` is part of one chain of tests, and every signal's `to` part of another. Tests only lead downwards, and
// end at index 0.
struct test {
    __u64 mask, value;
    __u64 grants; // rules whose `who` is met once this test is reached
    __u16 fact;
    __u16 pass, fail;
};

// A network or, if `port` is set, a port. Longer prefixes come first, and exceptions first among equals.
struct range {
    union address address, mask;
    __u64 within, except;
    __u64 port;
};

struct rule {
    char name[RULE_NAME_SIZE];
    __u64 span; // of an escalation
    __u32 error;
    __u16 outcome, monitor;
};

struct monitor {
    __u64 rules;
    __u32 uid, gid;
    __u32 ring_size, max_data;
    __u32 first_rule;
    bool wants_time, wants_path, immediate, refuses, pauses;
    bool sees_all;     // it is root's
    bool follows_tree; // it has a pid
};

// The key of what is kept about a process for one monitor.
struct monitored_process {
    __u32 pid, monitor;
};

struct monitor_counters {
    __u64 lost, refused, paused;
    __u64 skipped; // the daemon counts these
};

struct policy {
    __u64 salt; // keeps what is cached for one policy from serving the next, and from being guessed
    __u64 level;
    __u64 then[THENS];
    __u64 about[ABOUTS];
    __u64 deciding;   // rules whose every match is a decision, and not just a choice of what to record
    __u64 observed;   // those of them that the recording programs apply, after the event
    __u64 enforced;   // deny rules that do more than report
    __u64 everywhere; // rules that match whatever no mark or range speaks of
    __u64 any_port, any_target;
    __u64 by_target; // rules about signals whose `to` is a who
    __u64 by_mode[MODE_KINDS], by_signal[SIGNALS];
    __u64 ancestors; // the bits of FACT_ANCESTORS that are in use
    __u32 facts;     // one bit for each that is tested
    __u32 first_test, first_target_test, range_count;
    struct test tests[MAX_TESTS];
    struct range ranges[MAX_RANGES];
    struct rule rules[MAX_RULES];
    // For monitors only.
    __u64 by_op[OPS], with_data;
    struct monitor monitors[MAX_MONITORS];
};

//          number                 scope
// inode    inode number           device, generation and subvolume
// pid      pid                    PID_SCOPE
// code     its SHA-256's first sixteen bytes
struct mark_key {
    __u64 number, scope;
};

// Stamps add the epoch of matches to addresses, so its steps must be unlike any distance between two of those.
#define MATCH_EPOCH_STEP 0x9e3779b97f4a7c15ULL

#define PID_SCOPE (~0ULL)

// What the rules say about one file, pid or hash.
struct mark {
    __u64 under, except;       // rules
    __u64 programs, ancestors; // bits of the two facts
};

// What a process hands down to its children.
struct inherited_state {
    __u64 ancestors[OWNERS];
    __u64 escalated_until;
};

// Why something was not recorded: the index of an `ignore` rule, or one of these.
enum { HIDDEN_BY_LEVEL = MAX_RULES, HIDDEN_BY_BUDGET, HIDDEN_CAUSES };

struct hidden {
    __u64 counts[HIDDEN_CAUSES];
};
