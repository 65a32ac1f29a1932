#include "policy/manager.h"

#include <errno.h>
#include <inttypes.h>

#include "core/budget.h"
#include "core/state.h"
#include "events/text.h"
#include "policy/control_consumer.h"
#include "policy/control_message.h"

enum { ORDERS_AT_A_TIME = 64 };

struct rulebook {
    const struct config *config;
    struct stream *stream;
    struct processes *processes;
    struct judges *judges;
    struct control control;
    struct addressee addressee;
    char *saved_order;      // its path
    uint64_t issued;        // of the last order about rules that was obeyed
    uint64_t refused_issue; // and of the last that could not be
    uint64_t complained_at;

    enum level level;
    uint64_t cpu_percent;
    struct budget budget;
    bool started;
};

static void announce_level(struct rulebook *rulebook, const char *cause)
{
    struct stream *stream = rulebook->stream;
    enum level ceiling = LEVEL_FULL - rulebook->budget.lowered;
    const char *level = level_names[rulebook->level < ceiling ? rulebook->level : ceiling];
    if (level != stream->rules.level)
        batch_add_level(&stream->batch, NULL, clock_ns(CLOCK_BOOTTIME), level, 0, cause);
    stream->rules.level = level;
}

// Takes `rules` over. Null stands for those that have just been refused.
static bool enact(struct rulebook *rulebook, struct rules *rules, bool published)
{
    struct rules_in_force *said = &rulebook->stream->rules;
    if (!rules || !judges_install(rulebook->judges, rules)) {
        escape_text(said->refused, last_complaint(), (sizeof said->refused - 1) / 4);
        return rulebook->started && complain("the rules in force stay");
    }
    *said = (struct rules_in_force){.level = said->level, .enforce = rules->enforce, .published = published};
    if (published || rules_are_needed(rules))
        strcpy(said->version, rules->version);
    rulebook->level = rules->policy.level;
    rulebook->cpu_percent = rules->cpu_percent;
    // Loading rules is no part of what the budget is for.
    rulebook->budget.since = 0;
    announce_level(rulebook, "rules");
    if (rulebook->started)
        complain("rules %s are in force", rules->version);
    return true;
}

static struct rules *read_own_rules(const struct rulebook *rulebook)
{
    struct config config;
    config_init(&config);
    const char *file = rulebook->config->file;
    struct rules *rules = !file || config_read_file(&config, file) ? config_take_rules(&config) : NULL;
    config_free(&config);
    return rules;
}

void rulebook_reload(struct rulebook *rulebook)
{
    if (rulebook->stream->rules.published)
        complain("published rules are in force, and those in %s apply once they are withdrawn", rulebook->config->file);
    else
        enact(rulebook, read_own_rules(rulebook), false);
}

static bool obey_rules(struct rulebook *rulebook, const struct order *order)
{
    bool published = order->command == COMMAND_RULES;
    bool obeyed =
        enact(rulebook, published ? rules_parse(order->body, "published rules") : read_own_rules(rulebook), published);
    *(obeyed ? &rulebook->issued : &rulebook->refused_issue) = order->issued;
    return obeyed;
}

static void escalate(struct rulebook *rulebook, const struct order *order, uint64_t utc)
{
    struct batch *batch = &rulebook->stream->batch;
    const struct object_key *process = processes_living(rulebook->processes, order->pid);
    uint64_t span = order->expires - utc < LONGEST_ESCALATION ? order->expires - utc : LONGEST_ESCALATION;
    // One that was forked later only has the same pid.
    if (!process || process->number + batch->clock_offset > order->started) {
        complain("process %" PRIu64 " has ended, and is not escalated", order->pid);
        return;
    }
    struct object_key root = *process;
    if (judges_escalate(rulebook->judges, order->pid, span))
        batch_add_level(batch, &root, clock_ns(CLOCK_BOOTTIME), level_names[LEVEL_FULL], span, "control");
}

static void take_order(struct rulebook *rulebook, struct bytes message)
{
    struct order order;
    enum order_check check = order_read(&order, message, &rulebook->addressee);
    uint64_t utc = clock_ns(CLOCK_REALTIME);
    if ((check == ORDER_FORGED || check == ORDER_MALFORMED) && utc - rulebook->complained_at > 30 * SECOND) {
        rulebook->complained_at = utc;
        complain("a control message is ignored: %s",
                 check == ORDER_FORGED ? "it is not signed by control.key" : "this version cannot read it");
    }
    if (check != ORDER_GOOD || order.expires <= utc)
        return;
    if (order.command == COMMAND_ESCALATE)
        escalate(rulebook, &order, utc);
    else if (order.issued > rulebook->issued && order.issued != rulebook->refused_issue &&
             obey_rules(rulebook, &order) && !state_save(rulebook->saved_order, message, true))
        complain("cannot write %s: %s", rulebook->saved_order, strerror(errno));
}

void rulebook_listen(struct rulebook *rulebook)
{
    struct bytes message;
    for (int taken = 0;
         rulebook->control.consumer && taken < ORDERS_AT_A_TIME && (message = control_next(&rulebook->control)).data;
         taken++)
        take_order(rulebook, message);
}

// The saved order counts although it has expired, but not under another key or in other groups.
static bool resume_published_rules(struct rulebook *rulebook)
{
    uint8_t *saved = allocated(malloc(MAX_FRAME));
    long size = read_file(rulebook->saved_order, saved, MAX_FRAME);
    struct order order;
    bool resumed = size > 0 && order_read(&order, (struct bytes){saved, size}, &rulebook->addressee) == ORDER_GOOD &&
                   order.command != COMMAND_ESCALATE && obey_rules(rulebook, &order);
    free(saved);
    return resumed;
}

struct rulebook *rulebook_open(struct config *config, struct probes *probes, struct translator *translator)
{
    struct rulebook *rulebook = allocated(calloc(1, sizeof *rulebook));
    struct stream *stream = translator->stream;
    const struct control_config *control = &config->control;
    *rulebook = (struct rulebook){config,
                                  stream,
                                  &translator->processes,
                                  judges_open(probes, OWNER_HOST, stream),
                                  .addressee = {control->key.bytes, stream->writer->host, control->groups},
                                  .saved_order = formatted("%s/published-rules", config->state_dir)};
    stream->rules.level = level_names[LEVEL_FULL];
    bool listening = control->key.given && config->kafka.brokers;
    if ((!listening || control_open(&rulebook->control, &config->kafka, control->topic)) &&
        ((control->key.given && resume_published_rules(rulebook)) || enact(rulebook, config_take_rules(config), false)))
        return rulebook;
    rulebook_free(rulebook);
    return NULL;
}

void rulebook_free(struct rulebook *rulebook)
{
    if (!rulebook)
        return;
    judges_free(rulebook->judges);
    control_close(&rulebook->control);
    free(rulebook->saved_order);
    free(rulebook);
}

bool rulebook_start(struct rulebook *rulebook)
{
    rulebook->started = true;
    return judges_start(rulebook->judges);
}

void rulebook_tick(struct rulebook *rulebook)
{
    judges_tick(rulebook->judges);
    // This thread's alone, or users could lower the level with their monitors.
    uint64_t cpu = rulebook->cpu_percent ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    if (budget_review(&rulebook->budget, rulebook->cpu_percent, clock_ns(CLOCK_BOOTTIME), cpu)) {
        judges_lower_level(rulebook->judges, rulebook->budget.lowered);
        announce_level(rulebook, "budget");
    }
}
