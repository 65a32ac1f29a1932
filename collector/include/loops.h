// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the daemon and the kernel share about periodic threads: the templates, and how far each thread has come.
#pragma once

#include "records.h"

enum { MAX_LOOPS = 8, LOOP_THREADS = 64 };

struct step_template {
    __u64 inode;       // or 0, for any object of the kind
    __u64 least, most; // time since the step before; for the first, since the last iteration began
    __u16 op, kind;
    bool optional; // only some iterations take it
};

struct loop_template {
    __u64 program; // an inode number; 0 for no template
    __u32 length;
    bool alerts;
    _Alignas(8) char name[RULE_NAME_SIZE];
    struct step_template steps[LOOP_STEPS];
};

struct loop_templates {
    __u64 learning; // the inode number of a program whose every flow is reported
    struct loop_template loops[MAX_LOOPS];
};

// A thread that follows a template. Only that thread writes here; the daemon reads `run` to report it while it lasts.
struct loop_thread {
    __u32 thread; // or 0, if the slot is free
    __u32 loop;
    __u32 off_template; // how many flows there have been since a deviation
    bool proven;        // it has been through the whole loop, so it is no other thread that merely begins alike
    __u64 began, moved;
    struct loop_record run;
};
