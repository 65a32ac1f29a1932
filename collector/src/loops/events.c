#include "loops/events.h"

#include <inttypes.h>
#include <stdio.h>

#include "events/text.h"

static void add_flows(struct batch *batch, const struct loop_record *record, const struct loop_step *step)
{
    bool inward = step->op == OP_READ || step->op == OP_RECEIVE;
    struct flow flow = {step->op,
                        inward ? &step->object : &record->process,
                        inward ? &record->process : &step->object,
                        step->first,
                        step->last,
                        step->count,
                        .thread = record->header.thread};
    if (!step->count)
        return;
    batch_add_flow(batch, &flow);
    if (step->peer.kind == KIND_SOCKET) {
        flow.op = OP_TRANSFER;
        flow.source = &step->object;
        flow.target = &step->peer;
        batch_add_flow(batch, &flow);
    }
}

static void add_deviation(struct batch *batch, const struct loop_record *record, const char *name)
{
    char detail[80];
    unsigned step = record->position + 1;
    if (record->deviation == DEVIATION_OTHER)
        snprintf(detail, sizeof detail, "in place of step %u", step);
    else
        snprintf(detail, sizeof detail, "%s for step %u, after %" PRIu64 " us",
                 record->deviation == DEVIATION_EARLY ? "early" : "late", step, (uint64_t)record->elapsed / 1000);
    // The flow itself shows the object. An edge to it from here would bring it into traces that it has no part in.
    struct decision_record decision = {record->header, record->process, record->process};
    batch_add_decision(batch, &decision, name, record->alerts ? "alert" : "recorded", detail);
}

bool loop_runs_add(struct batch *batch, const struct loop_record *record)
{
    char name[RULE_NAME_SIZE] = "";
    memcpy(name, record->name, sizeof name - 1);
    bool good = is_plain_name(name);
    for (size_t i = 0; i < LOOP_STEPS; i++)
        good &= record->steps[i].op < OPS;
    if (!good)
        return false;

    for (size_t i = 0; i < LOOP_STEPS; i++) {
        struct loop_step step = record->steps[i];
        // The iteration that deviated is reported whole, so the steps that it had taken leave the run.
        if (record->deviation && i < record->position && step.count > 1) {
            struct loop_step earlier = step;
            earlier.last = step.previous;
            earlier.count--;
            add_flows(batch, record, &earlier);
            step.first = step.last;
            step.count = 1;
        }
        add_flows(batch, record, &step);
    }
    if (record->deviation)
        add_deviation(batch, record, name);
    return true;
}
