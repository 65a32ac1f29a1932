// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Notices when a thread turns from one connection to another, or from answering to listening. The daemon needs each
// such turn to know for whom the thread works.
#pragma once

#include "lib/tasks.h"

enum { TURNS = 1 << 12, WAKES_AFTER_RECEIVE = 3, WAKES_AFTER_SEND = 1 };

// Threads that share a slot only cause extra reports.
struct turn {
    __u64 flow;   // the thread's last on a stream socket
    __u32 server; // the thread's id, if it has received from a client
    __u32 wakes;  // how many more are to be reported; locks wake threads far more often than requests do
};

static struct turn turns[TURNS];

// Returns whether this flow on a stream socket is another than the thread's last.
static __always_inline bool take_turn(__u64 socket_id, enum op op, bool served)
{
    __u32 thread = bpf_get_current_task_btf()->pid;
    struct turn *turn = &turns[thread % TURNS];
    __u64 flow = socket_id + op + ((__u64)thread << 32);
    if (turn->flow == flow)
        return false;
    turn->flow = flow;
    turn->wakes = op == OP_RECEIVE ? WAKES_AFTER_RECEIVE : WAKES_AFTER_SEND;
    if (served && op == OP_RECEIVE)
        turn->server = thread;
    return true;
}

// Reports that a thread which serves clients has set another thread of its process going.
static __always_inline void report_wake(struct task_struct *woken, bool is_new)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 thread = task->pid;
    struct turn *turn = &turns[thread % TURNS];
    if (turn->server != thread || !turn->wakes || woken->tgid != task->tgid || !watched())
        return;
    turn->wakes -= !is_new;
    struct wake_record wake = {header_now(RECORD_WAKE, OP_NONE), woken->pid};
    submit(&wake, sizeof wake, BULK);
}
