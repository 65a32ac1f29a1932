#include "policy/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>
#include <sys/param.h>
#include <unistd.h>

#include "collector.skel.h"
#include "core/preflight.h"
#include "policy/object_table.h"

enum group {
    GROUP_PATHS,
    GROUP_FILE,
    GROUP_WRITE,
    GROUP_MODE,
    GROUP_SETUID,
    GROUP_LISTEN,
    GROUP_CONNECT,
    GROUP_SIGNAL,
    GROUP_PROCESS,
    GROUP_HERITAGE,
    GROUP_CODE,
    GROUP_MEASURE,
    GROUP_MONITOR,
    GROUP_DATA,
    GROUPS,
};

static const char *const prefixes[GROUPS] = {
    "rule_paths_",  "rule_file_",    "rule_write_",    "rule_mode_", "rule_setuid_",  "rule_listen_",  "rule_connect_",
    "rule_signal_", "rule_process_", "rule_heritage_", "rule_code_", "rule_measure_", "rule_monitor_", "rule_data_",
};

enum { MOST_LINKS = 64, ANCESTOR_BITS = 64 };

struct judges {
    struct probes *probes; // null for the monitors, whose thread must not read the ring
    struct stream *stream;
    struct collector *shared; // whose maps all programs use
    enum owner owner;
    struct collector *loaded[GROUPS]; // groups that were first needed together share one
    struct link {
        struct bpf_link *link;
        enum group group;
    } links[MOST_LINKS];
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

static unsigned groups_for(const struct rules *rules)
{
    const struct policy *policy = &rules->policy;
    static const unsigned by_about[ABOUTS] = {
        [ABOUT_ANYTHING] = 1 << GROUP_PROCESS,
        [ABOUT_READ] = 1 << GROUP_FILE,
        [ABOUT_WRITE] = 1 << GROUP_FILE | 1 << GROUP_WRITE,
        [ABOUT_EXEC] = 1 << GROUP_FILE,
        [ABOUT_SET_MODE] = 1 << GROUP_MODE,
        [ABOUT_EXEC_SETUID] = 1 << GROUP_SETUID,
        [ABOUT_LISTEN] = 1 << GROUP_LISTEN,
        [ABOUT_CONNECT] = 1 << GROUP_CONNECT,
        [ABOUT_SIGNAL] = 1 << GROUP_SIGNAL,
        [ABOUT_UNKNOWN_CODE] = 1 << GROUP_CODE,
    };
    unsigned groups = (rules->named.size ? 1 << GROUP_PATHS : 0) |
                      (policy->then[THEN_MEASURE] ? 1 << GROUP_MEASURE : 0) |
                      (rules->ancestor_count || policy->then[THEN_ESCALATE] ? 1 << GROUP_HERITAGE : 0);
    groups |= (policy->by_op[OP_FORK] | policy->by_op[OP_EXIT] ? 1 << GROUP_MONITOR : 0) |
              (policy->with_data ? 1 << GROUP_DATA : 0);
    for (enum about about = 0; about < ABOUTS; about++)
        groups |= policy->about[about] & policy->deciding ? by_about[about] : 0;
    return groups;
}

static bool is_among(const struct bpf_program *program, unsigned groups)
{
    for (enum group group = 0; group < GROUPS; group++)
        if (groups >> group & 1 && strncmp(bpf_program__name(program), prefixes[group], strlen(prefixes[group])) == 0)
            return true;
    return false;
}

// A hook that this kernel lacks has its work done by another. Without process accounting, monitors see no exits.
static bool has_hook(const struct btf *types, const struct bpf_program *program)
{
    char function[128];
    bool lsm = bpf_program__type(program) == BPF_PROG_TYPE_LSM;
    if (!lsm && bpf_program__expected_attach_type(program) != BPF_TRACE_FENTRY)
        return true;
    snprintf(function, sizeof function, "%s%s", lsm ? "bpf_lsm_" : "",
             strchr(bpf_program__section_name(program), '/') + 1);
    return btf__find_by_name_kind(types, function, BTF_KIND_FUNC) > 0;
}

// A second copy of the object, with other programs and the same maps.
static bool load(struct judges *judges, unsigned groups)
{
    for (enum group group = 0; group < GROUPS; group++)
        groups &= judges->loaded[group] ? ~(1U << group) : ~0U;
    if (!groups)
        return true;
    struct collector *bpf = allocated(collector__open());
    struct btf *types = allocated(btf__load_vmlinux_btf());
    struct bpf_program *program = NULL;
    bpf_object__for_each_program (program, bpf->obj)
        bpf_program__set_autoload(program, is_among(program, groups) && has_hook(types, program));
    btf__free(types);
    *bpf->rodata = *judges->shared->rodata;
    bpf->rodata->served_owner = judges->owner;
    struct bpf_map *original = bpf_object__next_map(judges->shared->obj, NULL);
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(bpf->obj, map));) {
        if (!strstr(bpf_map__name(map), ".rodata"))
            bpf_map__reuse_fd(map, bpf_map__fd(original));
        original = bpf_object__next_map(judges->shared->obj, original);
    }
    int error = collector__load(bpf);
    malloc_trim(0);
    if (error) {
        collector__destroy(bpf);
        return explain_load_failure(-error);
    }
    for (enum group group = 0; group < GROUPS; group++)
        judges->loaded[group] = groups >> group & 1 ? bpf : judges->loaded[group];
    return true;
}

static void detach(struct judges *judges, unsigned groups)
{
    for (size_t i = judges->link_count; i--;) {
        if (groups >> judges->links[i].group & 1) {
            bpf_link__destroy(judges->links[i].link);
            judges->links[i] = judges->links[--judges->link_count];
        }
    }
    judges->attached &= ~groups;
}

static bool attach(struct judges *judges, unsigned groups)
{
    for (enum group group = 0; group < GROUPS && judges->started; group++) {
        if (!((groups & ~judges->attached) >> group & 1))
            continue;
        struct bpf_program *program = NULL;
        bpf_object__for_each_program (program, judges->loaded[group]->obj) {
            if (!is_among(program, 1U << group) || !is_hook(program))
                continue;
            struct bpf_link *link = bpf_program__attach(program);
            if (!link) {
                explain_attach_failure(bpf_program__section_name(program), errno);
                detach(judges, 1U << group);
                return false;
            }
            judges->links[judges->link_count++] = (struct link){link, group};
            if (judges->probes)
                probes_drain(judges->probes);
        }
        judges->attached |= 1U << group;
    }
    return true;
}

static struct mark_key identify(void *context, int file)
{
    struct judges *judges = context;
    run_program(judges->loaded[GROUP_PATHS]->progs.rule_paths_identify, file, 0);
    return judges->shared->bss->identified[judges->owner];
}

static void settle(struct judges *judges)
{
    uint64_t escalations = __atomic_load_n(&judges->shared->bss->escalations, __ATOMIC_ACQUIRE);
    if (escalations != judges->settled)
        judges->spent_at = MAX(judges->spent_at, clock_ns(CLOCK_BOOTTIME) + judges->longest_span);
    judges->settled = escalations;
    if (judges->attached >> GROUP_HERITAGE & 1)
        probes_iterate(judges->probes, judges->loaded[GROUP_HERITAGE]->progs.rule_heritage_settles);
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
    for (struct test *test = policy->tests; test < policy->tests + MOST_TESTS; test++)
        if (test->fact == FACT_ANCESTORS)
            test->mask = test->value = moved_to[__builtin_ctzll(test->mask)];
}

static void count_hidden(struct judges *judges)
{
    int cpus = libbpf_num_possible_cpus();
    struct hidden *each = allocated(calloc(cpus, sizeof *each));
    uint64_t since = judges->counted_at;
    judges->counted_at = clock_ns(CLOCK_BOOTTIME);
    for (uint32_t slot = 0; slot < LENGTH(judges->counted); slot++) {
        bpf_map_lookup_elem(bpf_map__fd(judges->shared->maps.hidden), &slot, each);
        for (size_t cause = 0; cause < HIDING_CAUSES; cause++) {
            uint64_t total = 0;
            for (int cpu = 0; cpu < cpus; cpu++)
                total += each[cpu].counts[cause];
            uint64_t count = total - judges->counted[slot].counts[cause];
            judges->counted[slot].counts[cause] = total;
            if (!count)
                continue;
            char name[CAUSE_SIZE];
            if (cause < MOST_RULES)
                snprintf(name, sizeof name, "rule:%s", judges->shared->bss->policies[slot].rules[cause].name);
            else
                strcpy(name, cause == HIDDEN_BY_LEVEL ? "level" : "budget");
            stream_hide(judges->stream, name, count, since, clock_ns(CLOCK_BOOTTIME));
        }
    }
    free(each);
}

struct judges *judges_open(struct probes *probes, enum owner owner, struct stream *stream)
{
    struct judges *judges = allocated(calloc(1, sizeof *judges));
    *judges = (struct judges){owner == OWNER_HOST ? probes : NULL,
                              stream,
                              probes_object(probes),
                              owner,
                              .rules = rules_new(),
                              .slot = 2 * owner,
                              .table = -1,
                              .counted_at = clock_ns(CLOCK_BOOTTIME)};
    return judges;
}

void judges_free(struct judges *judges)
{
    if (!judges)
        return;
    detach(judges, ~0U);
    for (enum group group = 0; group < GROUPS; group++) {
        struct collector *bpf = judges->loaded[group];
        for (enum group later = group; later < GROUPS; later++)
            judges->loaded[later] = judges->loaded[later] == bpf ? NULL : judges->loaded[later];
        if (bpf)
            collector__destroy(bpf);
    }
    if (judges->table >= 0)
        close(judges->table);
    rules_free(judges->rules);
    free(judges);
}

static bool take_over(struct judges *judges, struct rules *rules)
{
    struct collector__bss *tables = judges->shared->bss;
    uint32_t slot = judges->slot ^ 1;
    keep_ancestor_bits(rules, judges->rules);
    for (size_t rule = 0; rule < rules->rule_count; rule++)
        judges->longest_span = MAX(judges->longest_span, rules->policy.rules[rule].span);
    int table = marks_make(rules, (struct identifier){identify, judges});
    if (table < 0)
        return false;
    // This returns only once every program that may have been reading the slot has ended.
    if (bpf_map_update_elem(bpf_map__fd(judges->shared->maps.marks), &slot, &table, BPF_ANY) != 0) {
        complain("cannot hand the rules' table to the kernel: %s", strerror(errno));
        close(table);
        return false;
    }
    if (judges->owner == OWNER_HOST)
        count_hidden(judges);
    tables->policies[slot] = rules->policy;
    randombytes_buf(&tables->policies[slot].salt, sizeof rules->policy.salt);
    __atomic_store_n(&tables->in_force[judges->owner], slot + 1, __ATOMIC_RELEASE);
    if (judges->table >= 0)
        close(judges->table);
    judges->table = table;
    judges->slot = slot;
    return true;
}

// Heritages are only right while every fork is seen, so that group stays.
static void detach_unneeded(struct judges *judges)
{
    detach(judges, ~(groups_for(judges->rules) | 1U << GROUP_HERITAGE));
}

bool judges_install(struct judges *judges, struct rules *rules)
{
    unsigned groups = groups_for(rules);
    bool needed = rules_are_needed(rules);
    bool installed = !needed || (load(judges, groups) && attach(judges, groups) && take_over(judges, rules));
    if (!needed)
        judges->shared->bss->in_force[judges->owner] = 0;
    rules_free(installed ? judges->rules : rules);
    judges->rules = installed ? rules : judges->rules;
    detach_unneeded(judges);
    settle(judges);
    return installed;
}

bool judges_start(struct judges *judges)
{
    judges->started = true;
    bool attached = attach(judges, groups_for(judges->rules));
    settle(judges);
    return attached;
}

void judges_tick(struct judges *judges)
{
    struct collector__bss *tables = judges->shared->bss;
    if (judges->table < 0)
        return;
    if (judges->rules->named.size) {
        marks_refresh(judges->table, judges->rules, (struct identifier){identify, judges});
        // A new salt empties both caches.
        __atomic_fetch_add(&tables->policies[judges->slot].salt, 1, __ATOMIC_RELEASE);
    }
    if (judges->owner != OWNER_HOST)
        return;
    count_hidden(judges);
    if (judges->settled != tables->escalations)
        settle(judges);
    else if (clock_ns(CLOCK_BOOTTIME) > judges->spent_at)
        tables->spent_escalations = judges->settled;
}

bool judges_escalate(struct judges *judges, uint32_t pid, uint64_t span)
{
    if (!load(judges, 1U << GROUP_HERITAGE) || !attach(judges, 1U << GROUP_HERITAGE))
        return false;
    run_program(judges->loaded[GROUP_HERITAGE]->progs.rule_heritage_escalates, pid, span);
    judges->spent_at = MAX(judges->spent_at, clock_ns(CLOCK_BOOTTIME) + span);
    settle(judges);
    return true;
}

void judges_lower_level(struct judges *judges, uint32_t steps)
{
    judges->shared->bss->levels_lowered = steps;
}

bool judges_know_as_heir(const struct judges *judges, uint32_t pid, uint32_t ancestor)
{
    char text[16];
    struct heritage heritage = {};
    snprintf(text, sizeof text, "%u", ancestor);
    bpf_map_lookup_elem(bpf_map__fd(judges->shared->maps.heritages), &pid, &heritage);
    return heritage.ancestors[judges->owner] & ancestor_bit_in(judges->rules, text);
}

bool judges_set_monitor_ring(struct judges *judges, uint32_t index, int ring)
{
    int rings = bpf_map__fd(judges->shared->maps.monitor_rings);
    return (ring < 0 ? bpf_map_delete_elem(rings, &index) : bpf_map_update_elem(rings, &index, &ring, BPF_ANY)) == 0 ||
           complain("cannot hand the monitor's buffer to the kernel: %s", strerror(errno));
}

const struct monitor_counters *judges_monitor_counters(const struct judges *judges, uint32_t index)
{
    return &judges->shared->bss->monitor_counters[index];
}
