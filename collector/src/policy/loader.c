#include "policy/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "collector.skel.h"
#include "core/preflight.h"
#include "events/text.h"
#include "policy/object_table.h"

enum group {
    GROUP_PATHS,
    GROUP_FILE,
    GROUP_MOVE,
    GROUP_ENTRY,
    GROUP_WRITE,
    GROUP_MODE,
    GROUP_SETUID,
    GROUP_LISTEN,
    GROUP_CONNECT,
    GROUP_SIGNAL,
    GROUP_PROCESS,
    GROUP_INHERIT,
    GROUP_CODE,
    GROUP_MEASURE,
    GROUP_MONITOR,
    GROUP_DATA,
    GROUP_VISIBILITY,
    GROUPS,
};

static const char *const prefixes[GROUPS] = {
    "rule_paths_",  "rule_file_",    "rule_move_",    "rule_entry_",  "rule_write_",      "rule_mode_",
    "rule_setuid_", "rule_listen_",  "rule_connect_", "rule_signal_", "rule_process_",    "rule_inherit_",
    "rule_code_",   "rule_measure_", "rule_monitor_", "rule_data_",   "rule_visibility_",
};

enum { MAX_LINKS = 96, ANCESTOR_BITS = 64 };

struct loader {
    struct probes *probes; // null for the monitors, whose thread must not read the ring
    struct stream *stream;
    struct collector *shared; // whose maps all programs use
    enum owner owner;
    struct collector *loaded[GROUPS]; // groups that were first needed together share one
    struct link {
        struct bpf_link *link;
        const struct bpf_program *program;
        enum group group;
    } links[MAX_LINKS];
    size_t link_count;
    unsigned attached;
    bool started;

    struct rules *rules;
    uint32_t slot;
    int table;
    uint64_t settled;      // escalations that every process has inherited
    uint64_t spent_at;     // when those will have run out
    uint64_t longest_span; // of any that a rule may have made
    struct hidden counted[2];
    uint64_t counted_at;
};

// The recording programs then do the work of the hooks that busy programs pass.
static bool observes_changes(const struct policy *policy)
{
    return policy->observed & policy->about[ABOUT_WRITE];
}

static unsigned groups_for(const struct rules *rules)
{
    const struct policy *policy = &rules->policy;
    static const unsigned by_about[ABOUTS] = {
        [ABOUT_ANYTHING] = 1 << GROUP_PROCESS,
        [ABOUT_READ] = 1 << GROUP_FILE | 1 << GROUP_MOVE,
        [ABOUT_WRITE] = 1 << GROUP_FILE | 1 << GROUP_MOVE | 1 << GROUP_ENTRY | 1 << GROUP_WRITE,
        [ABOUT_EXEC] = 1 << GROUP_FILE | 1 << GROUP_MOVE,
        [ABOUT_SET_MODE] = 1 << GROUP_MODE,
        [ABOUT_EXEC_SETUID] = 1 << GROUP_SETUID,
        [ABOUT_LISTEN] = 1 << GROUP_LISTEN,
        [ABOUT_CONNECT] = 1 << GROUP_CONNECT,
        [ABOUT_SIGNAL] = 1 << GROUP_SIGNAL,
        [ABOUT_UNKNOWN_CODE] = 1 << GROUP_CODE,
    };
    // At the full level, with nothing ignored, it does not matter whom a rule for recording flows is about.
    bool filters = policy->level != LEVEL_FULL || policy->then[THEN_IGNORE];
    uint64_t idle = filters ? 0 : policy->then[THEN_RECORD] & ~policy->deciding;
    unsigned groups = (rules->named.size ? 1 << GROUP_PATHS : 0) |
                      (policy->then[THEN_MEASURE] ? 1 << GROUP_MEASURE : 0) |
                      (rules->by_ancestry & ~idle || policy->then[THEN_ESCALATE] ? 1 << GROUP_INHERIT : 0);
    groups |= (policy->by_op[OP_FORK] | policy->by_op[OP_EXIT] ? 1 << GROUP_MONITOR : 0) |
              (policy->with_data ? 1 << GROUP_DATA : 0);
    for (size_t index = 0; index < MAX_MONITORS; index++)
        groups |= policy->monitors[index].rules && !policy->monitors[index].sees_all ? 1 << GROUP_VISIBILITY : 0;
    for (enum about about = 0; about < ABOUTS; about++)
        groups |= policy->about[about] & policy->deciding ? by_about[about] : 0;
    return observes_changes(policy) ? groups & ~(1U << GROUP_FILE | 1U << GROUP_ENTRY) : groups;
}

static bool is_among(const struct bpf_program *program, unsigned groups)
{
    for (enum group group = 0; group < GROUPS; group++)
        if (groups >> group & 1 && strncmp(bpf_program__name(program), prefixes[group], strlen(prefixes[group])) == 0)
            return true;
    return false;
}

// Some kernels have these hooks' work done by another. Without process accounting, monitors see no exits.
static bool is_optional(const struct bpf_program *program)
{
    const char *hook = hook_name(program);
    return is_listed(
        "file_truncate,file_post_open,inode_set_acl,set_dumpable,task_exec_state_set_dumpable,acct_collect", hook,
        strlen(hook));
}

// Rules whose hooks the kernel lacks are refused, since they would seem to be in force and not be.
static bool choose_programs(struct collector *bpf, unsigned groups)
{
    bool without_lsm = bpf->rodata->without_lsm;
    if (without_lsm && groups >> GROUP_CODE & 1)
        return log_error("unknown_code needs BPF-LSM; add bpf to lsm= on the kernel's command line and reboot");
    struct btf *types = check_alloc(btf__load_vmlinux_btf());
    bool complete = true;
    struct bpf_program *program = NULL;
    bpf_object__for_each_program (program, bpf->obj) {
        bpf_program__set_autoload(program, is_among(program, groups));
        if (!complete || !is_hook(program) || hook_fit(program, types, without_lsm, BPF_MODIFY_RETURN))
            continue;
        bpf_program__set_autoload(program, false);
        complete =
            is_optional(program) || log_error("these rules need %s, which this kernel lacks", hook_name(program));
    }
    if (bpf_program__autoload(bpf->progs.rule_code_is_script))
        bpf_program__set_autoload(bpf->progs.rule_code_is_script_again, false);
    btf__free(types);
    return complete;
}

// Loads these groups' programs from a second copy of the object, which shares the first one's maps.
static bool load(struct loader *loader, unsigned groups)
{
    for (enum group group = 0; group < GROUPS; group++)
        groups &= loader->loaded[group] ? ~(1U << group) : ~0U;
    if (!groups)
        return true;
    struct collector *bpf = check_alloc(collector__open());
    *bpf->rodata = *loader->shared->rodata;
    bpf->rodata->served_owner = loader->owner;
    if (!choose_programs(bpf, groups)) {
        collector__destroy(bpf);
        return false;
    }
    struct bpf_map *original = bpf_object__next_map(loader->shared->obj, NULL);
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(bpf->obj, map));) {
        if (!strstr(bpf_map__name(map), ".rodata"))
            bpf_map__reuse_fd(map, bpf_map__fd(original));
        original = bpf_object__next_map(loader->shared->obj, original);
    }
    int error = collector__load(bpf);
    malloc_trim(0);
    if (error) {
        collector__destroy(bpf);
        return explain_load_failure(-error);
    }
    for (enum group group = 0; group < GROUPS; group++)
        loader->loaded[group] = groups >> group & 1 ? bpf : loader->loaded[group];
    return true;
}

// Returns false if none of these groups' programs is attached.
static bool detach_one(struct loader *loader, unsigned groups)
{
    loader->attached &= ~groups;
    for (size_t i = loader->link_count; i--;) {
        if (groups >> loader->links[i].group & 1) {
            bpf_link__destroy(loader->links[i].link);
            loader->links[i] = loader->links[--loader->link_count];
            return true;
        }
    }
    return false;
}

static bool is_attached(const struct loader *loader, const struct bpf_program *program)
{
    for (size_t i = 0; i < loader->link_count; i++)
        if (loader->links[i].program == program)
            return true;
    return false;
}

static bool attach(struct loader *loader, unsigned groups)
{
    for (enum group group = 0; group < GROUPS && loader->started; group++) {
        if (!((groups & ~loader->attached) >> group & 1))
            continue;
        struct bpf_program *program = NULL;
        bpf_object__for_each_program (program, loader->loaded[group]->obj) {
            if (!is_among(program, 1U << group) || !is_hook(program) || is_attached(loader, program))
                continue;
            struct bpf_link *link = bpf_program__attach_trace(program);
            if (!link)
                return explain_attach_failure(bpf_program__section_name(program), errno);
            loader->links[loader->link_count++] = (struct link){link, program, group};
            if (loader->probes)
                probes_drain(loader->probes);
        }
        loader->attached |= 1U << group;
    }
    return true;
}

static struct mark_key identify(void *context, int file)
{
    struct loader *loader = context;
    run_program(loader->loaded[GROUP_PATHS]->progs.rule_paths_identify, file, 0);
    return loader->shared->bss->identified[loader->owner];
}

static void settle(struct loader *loader)
{
    uint64_t escalations = __atomic_load_n(&loader->shared->bss->escalations, __ATOMIC_ACQUIRE);
    if (escalations != loader->settled)
        loader->spent_at = MAX(loader->spent_at, clock_ns(CLOCK_BOOTTIME) + loader->longest_span);
    loader->settled = escalations;
    if (loader->attached >> GROUP_INHERIT & 1)
        probes_iterate(loader->probes, loader->loaded[GROUP_INHERIT]->progs.rule_inherit_existing);
}

static uint64_t ancestor_bit_in(const struct rules *rules, const char *text)
{
    EACH (struct named, named, &rules->named)
        if (strcmp(named->text, text) == 0)
            return named->mark.ancestors;
    return 0;
}

// Orphans carry their ancestors as bits, so an ancestor keeps its bit from one policy to the next, and a new one gets
// a bit that no process has.
static void keep_ancestor_bits(struct rules *rules, const struct rules *old)
{
    uint64_t moved_to[ANCESTOR_BITS] = {};
    struct policy *policy = &rules->policy;
    EACH (struct named, named, &rules->named) {
        if (!named->mark.ancestors)
            continue;
        uint64_t taken = policy->ancestors | old->policy.ancestors;
        uint64_t kept = ancestor_bit_in(old, named->text);
        uint64_t bit = kept ? kept : ~taken & (taken + 1);
        moved_to[__builtin_ctzll(named->mark.ancestors)] = bit;
        named->mark.ancestors = bit;
        policy->ancestors |= bit;
    }
    for (struct test *test = policy->tests; test < policy->tests + MAX_TESTS; test++)
        if (test->fact == FACT_ANCESTORS)
            test->mask = test->value = moved_to[__builtin_ctzll(test->mask)];
}

static void count_hidden(struct loader *loader)
{
    int cpus = libbpf_num_possible_cpus();
    struct hidden *each = check_alloc(calloc(cpus, sizeof *each));
    uint64_t since = loader->counted_at;
    loader->counted_at = clock_ns(CLOCK_BOOTTIME);
    for (uint32_t slot = 0; slot < LENGTH(loader->counted); slot++) {
        bpf_map_lookup_elem(bpf_map__fd(loader->shared->maps.hidden), &slot, each);
        for (size_t cause = 0; cause < HIDDEN_CAUSES; cause++) {
            uint64_t total = 0;
            for (int cpu = 0; cpu < cpus; cpu++)
                total += each[cpu].counts[cause];
            uint64_t count = total - loader->counted[slot].counts[cause];
            loader->counted[slot].counts[cause] = total;
            if (!count)
                continue;
            char name[CAUSE_SIZE];
            if (cause < MAX_RULES)
                snprintf(name, sizeof name, "rule:%s", loader->shared->bss->policies[slot].rules[cause].name);
            else
                strcpy(name, cause == HIDDEN_BY_LEVEL ? "level" : "budget");
            stream_hide(loader->stream, name, count, since, clock_ns(CLOCK_BOOTTIME));
        }
    }
    free(each);
}

uint64_t loader_skipped(const struct loader *loader)
{
    uint64_t skipped = 0;
    for (enum group group = 0; group < GROUPS; group++) {
        struct bpf_program *program = NULL;
        while (loader->loaded[group] && (program = bpf_object__next_program(loader->loaded[group]->obj, program)))
            skipped += is_hook(program) && is_among(program, 1U << group) ? hook_skips(program) : 0;
    }
    return skipped;
}

// The kernel does not say for which process it skipped a program, so every monitor is told.
static void count_monitors_skips(struct loader *loader)
{
    uint64_t skipped = loader_skipped(loader);
    for (size_t index = 0; index < MAX_MONITORS; index++)
        loader->shared->bss->monitor_counters[index].skipped = skipped;
}

struct loader *loader_open(struct probes *probes, enum owner owner, struct stream *stream)
{
    struct loader *loader = check_alloc(calloc(1, sizeof *loader));
    *loader = (struct loader){owner == OWNER_HOST ? probes : NULL,
                              stream,
                              probes_object(probes),
                              owner,
                              .rules = rules_new(),
                              .slot = 2 * owner,
                              .table = -1,
                              .counted_at = clock_ns(CLOCK_BOOTTIME)};
    return loader;
}

void loader_free(struct loader *loader)
{
    if (!loader)
        return;
    // The programs stay attached a little longer, and must not go on refusing.
    loader->shared->bss->active_slot[loader->owner] = 0;
    struct bpf_link *links[MAX_LINKS];
    for (size_t i = 0; i < loader->link_count; i++)
        links[i] = loader->links[i].link;
    hooks_detach(links, loader->link_count);
    for (enum group group = 0; group < GROUPS; group++) {
        struct collector *bpf = loader->loaded[group];
        for (enum group later = group; later < GROUPS; later++)
            loader->loaded[later] = loader->loaded[later] == bpf ? NULL : loader->loaded[later];
        if (bpf)
            collector__destroy(bpf);
    }
    if (loader->table >= 0)
        close(loader->table);
    rules_free(loader->rules);
    free(loader);
}

static uint32_t levels_filtered_by(const struct policy *policy)
{
    return policy->then[THEN_IGNORE] ? LEVELS : LEVEL_FULL - policy->level;
}

// Tells the recording programs when they need to consult the host's rules at all, and has them ask afresh.
static void announce_rules(struct loader *loader)
{
    struct collector__bss *tables = loader->shared->bss;
    if (loader->owner == OWNER_HOST) {
        tables->levels_filtered = MAX(levels_filtered_by(&loader->rules->policy), tables->levels_lowered);
        tables->observing_changes = observes_changes(&loader->rules->policy);
    }
    __atomic_fetch_add(&tables->match_epoch, MATCH_EPOCH_STEP, __ATOMIC_RELEASE);
}

static bool switch_policy(struct loader *loader, struct rules *rules)
{
    struct collector__bss *tables = loader->shared->bss;
    uint32_t slot = loader->slot ^ 1;
    keep_ancestor_bits(rules, loader->rules);
    for (size_t rule = 0; rule < rules->rule_count; rule++)
        loader->longest_span = MAX(loader->longest_span, rules->policy.rules[rule].span);
    int table = object_table_create(rules, (struct identifier){identify, loader});
    if (table < 0)
        return false;
    // This returns only once every program that may have been reading the slot has ended.
    if (bpf_map_update_elem(bpf_map__fd(loader->shared->maps.marks), &slot, &table, BPF_ANY) != 0) {
        log_error("cannot hand the rules' table to the kernel: %s", strerror(errno));
        close(table);
        return false;
    }
    if (loader->owner == OWNER_HOST) {
        count_hidden(loader);
        tables->levels_filtered = MAX(tables->levels_filtered, levels_filtered_by(&rules->policy));
        tables->observing_changes |= observes_changes(&rules->policy);
    }
    tables->policies[slot] = rules->policy;
    randombytes_buf(&tables->policies[slot].salt, sizeof rules->policy.salt);
    __atomic_store_n(&tables->active_slot[loader->owner], slot + 1, __ATOMIC_RELEASE);
    if (loader->table >= 0)
        close(loader->table);
    loader->table = table;
    loader->slot = slot;
    return true;
}

// Inherited state is right only while every fork is seen, so that group stays attached.
bool loader_detach_unneeded(struct loader *loader)
{
    return detach_one(loader, ~(groups_for(loader->rules) | 1U << GROUP_INHERIT));
}

bool loader_install(struct loader *loader, struct rules *rules)
{
    unsigned groups = groups_for(rules);
    bool needed = rules_are_needed(rules);
    bool installed = !needed || (load(loader, groups) && attach(loader, groups) && switch_policy(loader, rules));
    if (!needed)
        loader->shared->bss->active_slot[loader->owner] = 0;
    rules_free(installed ? loader->rules : rules);
    loader->rules = installed ? rules : loader->rules;
    announce_rules(loader);
    while (loader->owner == OWNER_HOST && loader_detach_unneeded(loader))
        if (loader->started)
            probes_drain(loader->probes);
    settle(loader);
    if (loader->owner == OWNER_MONITORS)
        count_monitors_skips(loader);
    return installed;
}

bool loader_start(struct loader *loader)
{
    loader->started = true;
    bool attached = attach(loader, groups_for(loader->rules));
    settle(loader);
    return attached;
}

void loader_tick(struct loader *loader)
{
    struct collector__bss *tables = loader->shared->bss;
    if (loader->table < 0)
        return;
    if (loader->rules->named.size) {
        object_table_refresh(loader->table, loader->rules, (struct identifier){identify, loader});
        // A new salt empties both caches.
        __atomic_fetch_add(&tables->policies[loader->slot].salt, 1, __ATOMIC_RELEASE);
    }
    if (loader->owner == OWNER_MONITORS) {
        count_monitors_skips(loader);
        return;
    }
    announce_rules(loader);
    count_hidden(loader);
    if (loader->settled != tables->escalations)
        settle(loader);
    else if (clock_ns(CLOCK_BOOTTIME) > loader->spent_at)
        tables->expired_escalations = loader->settled;
}

bool loader_escalate(struct loader *loader, uint32_t pid, uint64_t span)
{
    if (!load(loader, 1U << GROUP_INHERIT) || !attach(loader, 1U << GROUP_INHERIT))
        return false;
    run_program(loader->loaded[GROUP_INHERIT]->progs.rule_inherit_escalate, pid, span);
    loader->spent_at = MAX(loader->spent_at, clock_ns(CLOCK_BOOTTIME) + span);
    settle(loader);
    return true;
}

void loader_lower_level(struct loader *loader, uint32_t steps)
{
    loader->shared->bss->levels_lowered = steps;
    announce_rules(loader);
}

bool loader_is_descendant(const struct loader *loader, uint32_t pid, uint32_t ancestor)
{
    char text[16];
    struct inherited_state inherited_state = {};
    snprintf(text, sizeof text, "%u", ancestor);
    bpf_map_lookup_elem(bpf_map__fd(loader->shared->maps.inherited_states), &pid, &inherited_state);
    return inherited_state.ancestors[loader->owner] & ancestor_bit_in(loader->rules, text);
}

bool loader_set_monitor_ring(struct loader *loader, uint32_t index, int ring)
{
    int rings = bpf_map__fd(loader->shared->maps.monitor_rings);
    return (ring < 0 ? bpf_map_delete_elem(rings, &index) : bpf_map_update_elem(rings, &index, &ring, BPF_ANY)) == 0 ||
           log_error("cannot hand the monitor's buffer to the kernel: %s", strerror(errno));
}

const struct monitor_counters *loader_monitor_counters(const struct loader *loader, uint32_t index)
{
    return &loader->shared->bss->monitor_counters[index];
}

// Removes a monitor's entries from a table of processes, and sends each process the signal unless that is 0.
static void empty_table(const struct bpf_map *map, uint32_t index, int signal)
{
    struct buffer keys = {};
    struct monitored_process key;
    for (void *last = NULL; keys.size < sizeof key * MAX_MONITORED_PROCESSES * 2 &&
                            bpf_map_get_next_key(bpf_map__fd(map), last, &key) == 0;
         last = &key)
        buffer_append(&keys, &key, sizeof key);
    EACH (struct monitored_process, process, &keys)
        if (process->monitor == index && bpf_map_delete_elem(bpf_map__fd(map), process) == 0 && signal)
            kill((pid_t)process->pid, signal);
    buffer_free(&keys);
}

void loader_resume_processes(struct loader *loader, uint32_t index)
{
    empty_table(loader->shared->maps.paused_processes, index, SIGCONT);
}

void loader_forget_processes(struct loader *loader, uint32_t index)
{
    loader_resume_processes(loader, index);
    empty_table(loader->shared->maps.seen_processes, index, 0);
}
