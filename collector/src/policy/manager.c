#include "policy/manager.h"

#include <errno.h>
#include <inttypes.h>

#include "core/budget.h"
#include "core/state.h"
#include "events/text.h"
#include "policy/control_consumer.h"
#include "policy/control_message.h"

enum { MESSAGES_PER_POLL = 64 };

struct policy_manager {
    const struct config *config;
    struct stream *stream;
    struct processes *processes;
    struct loader *loader;
    struct control control;
    struct recipient recipient;
    char *saved_message_path; // its path
    uint64_t issued;          // the time of the last published rules that were applied
    uint64_t refused_issue;   // the time of the last that were refused
    uint64_t logged_at;

    enum level level;
    uint64_t cpu_percent;
    struct budget budget;
    bool started;
};

static void announce_level(struct policy_manager *manager, const char *cause)
{
    struct stream *stream = manager->stream;
    enum level ceiling = LEVEL_FULL - manager->budget.lowered;
    const char *level = level_names[manager->level < ceiling ? manager->level : ceiling];
    if (level != stream->rules.level)
        batch_add_level(&stream->batch, NULL, clock_ns(CLOCK_BOOTTIME), level, 0, cause);
    stream->rules.level = level;
}

// Takes `rules` over. Null stands for those that have just been refused.
static bool activate(struct policy_manager *manager, struct rules *rules, bool published)
{
    struct active_rules *reported = &manager->stream->rules;
    if (rules && !accounts_resolve(rules, &manager->config->accounts)) {
        rules_free(rules);
        rules = NULL;
    }
    if (!rules || !loader_install(manager->loader, rules)) {
        escape_text(reported->refused, last_error(), (sizeof reported->refused - 1) / 4);
        return manager->started && log_error("the rules in force stay");
    }
    *reported = (struct active_rules){.level = reported->level, .enforce = rules->enforce, .published = published};
    if (published || rules_are_needed(rules))
        strcpy(reported->version, rules->version);
    manager->level = rules->policy.level;
    manager->cpu_percent = rules->cpu_percent;
    // The time taken to load rules does not count against the budget.
    manager->budget.since = 0;
    announce_level(manager, "rules");
    if (manager->started)
        log_error("rules %s are in force", rules->version);
    return true;
}

static struct rules *read_own_rules(const struct policy_manager *manager)
{
    struct config config;
    config_init(&config);
    const char *file = manager->config->file;
    struct rules *rules = !file || config_read_file(&config, file) ? config_take_rules(&config) : NULL;
    config_free(&config);
    return rules;
}

void policy_manager_reload(struct policy_manager *manager)
{
    if (manager->stream->rules.published)
        log_error("published rules are in force, and those in %s apply once they are withdrawn", manager->config->file);
    else
        activate(manager, read_own_rules(manager), false);
}

static bool apply_rules_message(struct policy_manager *manager, const struct control_message *parsed)
{
    bool published = parsed->command == COMMAND_RULES;
    bool applied = activate(manager, published ? rules_parse(parsed->body, "published rules") : read_own_rules(manager),
                            published);
    *(applied ? &manager->issued : &manager->refused_issue) = parsed->issued;
    return applied;
}

static void escalate(struct policy_manager *manager, const struct control_message *parsed, uint64_t utc)
{
    struct batch *batch = &manager->stream->batch;
    const struct object_key *process = processes_living(manager->processes, parsed->pid);
    uint64_t span = parsed->expires - utc < MAX_ESCALATION ? parsed->expires - utc : MAX_ESCALATION;
    // A process that was forked later is another one with the same pid.
    if (!process || process->number + batch->clock_offset > parsed->started) {
        log_error("process %" PRIu64 " has ended, and is not escalated", parsed->pid);
        return;
    }
    struct object_key root = *process;
    if (loader_escalate(manager->loader, parsed->pid, span))
        batch_add_level(batch, &root, clock_ns(CLOCK_BOOTTIME), level_names[LEVEL_FULL], span, "control");
}

static void handle_message(struct policy_manager *manager, struct bytes message)
{
    struct control_message parsed;
    enum message_status check = control_message_read(&parsed, message, &manager->recipient);
    uint64_t utc = clock_ns(CLOCK_REALTIME);
    if ((check == MESSAGE_FORGED || check == MESSAGE_MALFORMED) && utc - manager->logged_at > 30 * SECOND) {
        manager->logged_at = utc;
        log_error("a control message is ignored: %s",
                  check == MESSAGE_FORGED ? "it is not signed by control.key" : "this version cannot read it");
    }
    if (check != MESSAGE_GOOD || parsed.expires <= utc)
        return;
    if (parsed.command == COMMAND_ESCALATE)
        escalate(manager, &parsed, utc);
    else if (parsed.issued > manager->issued && parsed.issued != manager->refused_issue &&
             apply_rules_message(manager, &parsed) && !state_save(manager->saved_message_path, message, true))
        log_error("cannot write %s: %s", manager->saved_message_path, strerror(errno));
}

void policy_manager_poll(struct policy_manager *manager)
{
    struct bytes message;
    for (int taken = 0;
         manager->control.consumer && taken < MESSAGES_PER_POLL && (message = control_next(&manager->control)).data;
         taken++)
        handle_message(manager, message);
}

// The saved message still applies after it has expired, but not under another key or in other groups.
static bool resume_published_rules(struct policy_manager *manager)
{
    uint8_t *saved = check_alloc(malloc(MAX_FRAME));
    long size = read_file(manager->saved_message_path, saved, MAX_FRAME);
    struct control_message parsed;
    bool resumed = size > 0 &&
                   control_message_read(&parsed, (struct bytes){saved, size}, &manager->recipient) == MESSAGE_GOOD &&
                   parsed.command != COMMAND_ESCALATE && apply_rules_message(manager, &parsed);
    free(saved);
    return resumed;
}

struct policy_manager *policy_manager_open(struct config *config, struct probes *probes, struct translator *translator)
{
    struct policy_manager *manager = check_alloc(calloc(1, sizeof *manager));
    struct stream *stream = translator->stream;
    const struct control_config *control = &config->control;
    *manager = (struct policy_manager){config,
                                       stream,
                                       &translator->processes,
                                       loader_open(probes, OWNER_HOST, stream),
                                       .recipient = {control->key.bytes, stream->writer->host, control->groups},
                                       .saved_message_path = xasprintf("%s/published-rules", config->state_dir)};
    stream->rules.level = level_names[LEVEL_FULL];
    bool listening = control->key.given && config->kafka.brokers;
    if ((!listening || control_open(&manager->control, &config->kafka, control->topic)) &&
        ((control->key.given && resume_published_rules(manager)) ||
         activate(manager, config_take_rules(config), false)))
        return manager;
    policy_manager_free(manager);
    return NULL;
}

void policy_manager_free(struct policy_manager *manager)
{
    if (!manager)
        return;
    loader_free(manager->loader);
    control_close(&manager->control);
    free(manager->saved_message_path);
    free(manager);
}

bool policy_manager_start(struct policy_manager *manager)
{
    manager->started = true;
    return loader_start(manager->loader);
}

uint64_t policy_manager_skipped(const struct policy_manager *manager)
{
    return loader_skipped(manager->loader);
}

void policy_manager_tick(struct policy_manager *manager)
{
    loader_tick(manager->loader);
    // Only this thread's time counts. Otherwise users could lower the level with their monitors.
    uint64_t cpu = manager->cpu_percent ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    if (budget_review(&manager->budget, manager->cpu_percent, clock_ns(CLOCK_BOOTTIME), cpu)) {
        loader_lower_level(manager->loader, manager->budget.lowered);
        announce_level(manager, "budget");
    }
}
