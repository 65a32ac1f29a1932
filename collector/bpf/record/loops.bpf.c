// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Follows periodic threads through their loops. Iterations that match a template only lengthen a run.

#include "loops.h"
#include "lib/reduction.h"

enum { LEARNING = 1 << MAX_LOOPS, MAX_OFF_TEMPLATE_FLOWS = 4 * LOOP_STEPS };

struct loop_templates templates;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, LOOP_THREADS);
    __type(key, __u32);
    __type(value, struct loop_thread);
} loop_threads SEC(".maps");

static __always_inline struct loop_thread *loop_thread_of(__u32 thread)
{
    __u32 slot = thread % LOOP_THREADS;
    return bpf_map_lookup_elem(&loop_threads, &slot);
}

// A bit for each template of the running program.
__noinline int loops_of_program(void)
{
    __u64 program = bpf_get_current_task_btf()->mm->exe_file->f_inode->i_ino;
    int found = templates.learning == program ? LEARNING : 0;
#pragma clang loop unroll(full)
    for (int i = 0; i < MAX_LOOPS; i++) {
        __u64 differs = templates.loops[i].program ^ program;
        barrier_var(differs); // so that the verifier has one path to follow, and not 256
        found |= (int)(~(differs | -differs) >> 63) << i;
    }
    return program ? found : 0;
}

static __always_inline bool fits(const struct step_template *step, const struct endpoint *endpoint, enum op op)
{
    return step->op == op && step->kind == endpoint->key.kind && (!step->inode || step->inode == endpoint->key.number);
}

static __always_inline bool is_same(const struct object_key *one, const struct object_key *other)
{
    return one->number == other->number && one->scope == other->scope && one->generation == other->generation;
}

// Each flow counts as news, so that whoever depends on it reports again.
static __always_inline void raise_flow_target(const struct endpoint *endpoint, enum op op)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (flows_in(op))
        raise_version(process_version_slot(task->tgid));
    else
        raise_target(task, endpoint);
}

// A template has a write whether or not it goes through, so this one is never withdrawn either.
__noinline int report_unreduced(const struct endpoint *endpoint, enum op op)
{
    if (!endpoint)
        return 0;
    struct flow_record record = {header_now(RECORD_FLOW, op), current_process(), endpoint->key, 0, 1};
    record.first = record.header.time;
    record.header.flags = FLAG_UNREDUCED;
    if (flows_in(op)) {
        record.target = record.source;
        record.source = endpoint->key;
    }
    raise_flow_target(endpoint, op);
    submit_flow(&record, endpoint);
    return 0;
}

__noinline int end_run(__u32 thread)
{
    struct loop_thread *tracked = loop_thread_of(thread);
    if (!tracked)
        return 0;
    struct loop_record *run = &tracked->run;
    if (run->deviation || run->steps[0].count)
        submit(run, sizeof *run, run->deviation ? URGENT : BULK);
    run->deviation = DEVIATION_NONE;
    run->position = 0;
    for (int i = 0; i < LOOP_STEPS; i++)
        run->steps[i].count = 0;
    return 0;
}

__noinline int report_deviation(void)
{
    __u32 thread = bpf_get_current_task_btf()->pid;
    struct loop_thread *tracked = loop_thread_of(thread);
    return tracked && tracked->thread == thread && tracked->run.deviation ? end_run(thread) : 0;
}

static __always_inline int leave_loop(__u32 thread)
{
    struct loop_thread *tracked = loop_thread_of(thread);
    if (tracked && tracked->thread == thread) {
        end_run(thread);
        __sync_lock_test_and_set(&tracked->thread, 0);
    }
    return 0;
}

// A thread whose slot is taken is left to plain reduction.
__noinline int join_loop(const struct endpoint *endpoint, enum op op, int candidates)
{
    __u32 thread = bpf_get_current_task_btf()->pid;
    struct loop_thread *tracked = loop_thread_of(thread);
    if (!endpoint || !tracked)
        return false;
    __u32 index = 0;
    while (index < MAX_LOOPS && !(candidates >> index & 1 && fits(&templates.loops[index].steps[0], endpoint, op)))
        index++;
    if (index == MAX_LOOPS || __sync_val_compare_and_swap(&tracked->thread, 0, thread))
        return false;
    tracked->loop = index;
    tracked->off_template = tracked->began = tracked->proven = 0;
    tracked->run.header = header_now(RECORD_LOOP, OP_NONE);
    tracked->run.process = current_process();
    tracked->run.alerts = templates.loops[index].alerts;
    __builtin_memcpy(tracked->run.name, templates.loops[index].name, RULE_NAME_SIZE);
    return true;
}

// The count is written last, so the daemon never finds half a step.
static __always_inline void take_step(struct loop_step *step, const struct endpoint *endpoint, enum op op, __u64 now)
{
    if (!step->count) {
        step->op = op;
        step->object = endpoint->key;
        step->peer = (struct object_key){};
        if (endpoint->peer && !flows_in(op))
            step->peer = unix_key(endpoint->peer, endpoint->key.number, endpoint->key.scope);
        step->first = now;
    }
    step->previous = step->last;
    step->last = now;
    barrier();
    step->count++;
}

static __always_inline void move_to_next_step(struct loop_thread *tracked, const struct loop_template *loop)
{
    __u32 next = tracked->run.position + 1;
    tracked->run.position = next < loop->length ? next : 0;
    tracked->proven |= !tracked->run.position;
}

// Moves the thread past each optional step that this flow is not, in its object or its time.
__noinline int skip_optional_steps(const struct endpoint *endpoint, enum op op)
{
    struct loop_thread *tracked = loop_thread_of(bpf_get_current_task_btf()->pid);
    if (!endpoint || !tracked)
        return 0;
    const struct loop_template *loop = &templates.loops[tracked->loop % MAX_LOOPS];
#pragma clang loop unroll(disable)
    for (int skipped = 0; skipped < LOOP_STEPS; skipped++) {
        __u64 position = *(volatile __u8 *)&tracked->run.position;
        barrier_var(position);
        const struct step_template *step = &loop->steps[position % LOOP_STEPS];
        if (!step->optional)
            break;
        __u64 elapsed = bpf_ktime_get_boot_ns() - tracked->moved;
        if (fits(step, endpoint, op) && elapsed >= step->least && elapsed <= step->most)
            break;
        move_to_next_step(tracked, loop);
    }
    return 0;
}

// Lengthens the run, or else says what is wrong with this flow.
__noinline int advance(const struct endpoint *endpoint, enum op op)
{
    struct loop_thread *tracked = loop_thread_of(bpf_get_current_task_btf()->pid);
    if (!endpoint || !tracked)
        return DEVIATION_NONE;
    struct loop_record *run = &tracked->run;
    const struct loop_template *loop = &templates.loops[tracked->loop % MAX_LOOPS];
    __u32 position = run->position % LOOP_STEPS;
    const struct step_template *expected = &loop->steps[position];
    struct loop_step *step = &run->steps[position];
    __u64 now = bpf_ktime_get_boot_ns();
    __u64 elapsed = now - (position ? tracked->moved : tracked->began);

    enum deviation deviation = DEVIATION_NONE;
    if (!fits(expected, endpoint, op) || (step->count && !is_same(&step->object, &endpoint->key)))
        deviation = DEVIATION_OTHER;
    else if (tracked->began && (elapsed < expected->least || elapsed > expected->most))
        deviation = elapsed < expected->least ? DEVIATION_EARLY : DEVIATION_LATE;
    if ((deviation == DEVIATION_OTHER || !position) && fits(&loop->steps[0], endpoint, op))
        tracked->began = now;
    else if (!position && elapsed >= expected->least)
        tracked->began = 0; // this may be the first step's stand-in, or come just before it; so that one is not timed
    tracked->moved = now;
    if (deviation) {
        run->header.time = now;
        run->header.op = op;
        run->elapsed = elapsed;
        return deviation;
    }
    take_step(step, endpoint, op, now);
    raise_flow_target(endpoint, op);
    move_to_next_step(tracked, loop);
    return DEVIATION_NONE;
}

__noinline int follow_loop(const struct endpoint *endpoint, enum op op)
{
    int candidates = loops_of_program();
    __u32 thread = bpf_get_current_task_btf()->pid;
    struct loop_thread *tracked = loop_thread_of(thread);
    if (!candidates || !endpoint || !tracked || !watched())
        return UNFOLLOWED;
    if (candidates & LEARNING)
        return OUTSIDE_A_RUN;
    if (tracked->thread != thread && !join_loop(endpoint, op, candidates))
        return UNFOLLOWED;

    if (tracked->off_template && !fits(&templates.loops[tracked->loop % MAX_LOOPS].steps[0], endpoint, op)) {
        if (++tracked->off_template == MAX_OFF_TEMPLATE_FLOWS)
            leave_loop(thread);
        return OUTSIDE_A_RUN;
    }
    tracked->off_template = 0;
    skip_optional_steps(endpoint, op);
    enum deviation deviation = advance(endpoint, op);
    if (!deviation)
        return IN_A_RUN;
    if (!tracked->proven) {
        leave_loop(thread);
        return UNFOLLOWED;
    }
    tracked->off_template = 1;
    tracked->run.deviation = deviation;
    return OUTSIDE_A_RUN;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(loop_thread_exits, struct task_struct *task)
{
    return leave_loop(task->pid);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(loop_thread_execs, struct task_struct *task, int former_thread)
{
    return leave_loop(former_thread);
}
