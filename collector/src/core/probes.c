#include "core/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector.skel.h"
#include "core/preflight.h"
#include "events/text.h"

#define HOST_PID_NAMESPACE 0xEFFFFFFCU

enum { RECORDS_AT_A_TIME = 20000, SCAN_STEP = 64, MAX_PROGRAMS = 192 };

struct probes {
    struct collector *bpf;
    struct ring_buffer *ring;
    struct translator *translator;
    struct bpf_link *links[MAX_PROGRAMS];
    size_t link_count;
    bool watching_nat, sees_host_pids;
    size_t allowance;                  // records left before a drain pauses
    uint64_t backlog, largest_backlog; // bytes read since the ring was last empty
    struct writer *writer;             // its blind spots are ours to free
};

static void add_blind_spot(struct probes *probes, char *spot)
{
    struct writer *writer = probes->writer;
    bool listed = writer->blind_count == BLIND_SPOTS;
    for (size_t i = 0; i < writer->blind_count; i++)
        listed |= strcmp(writer->blind[i], spot) == 0;
    if (listed)
        free(spot);
    else
        writer->blind[writer->blind_count++] = spot;
}

static void name_blind_hook(struct probes *probes, const struct bpf_program *program, const char *cause)
{
    add_blind_spot(probes, xasprintf("calls through %s were not recorded, as %s", hook_name(program), cause));
}

// Kernel functions are no stable interface: a release may rename one, and a compiler may inline it. With
// `try_each`, the kernel is also asked whether it takes a program for each function that it lists.
static void choose_programs(struct probes *probes, const struct btf *types, bool try_each)
{
    struct bpf_program *program = NULL;
    bpf_object__for_each_program (program, probes->bpf->obj) {
        // The policy loader loads these when rules need them.
        if (strncmp(bpf_program__name(program), "rule_", strlen("rule_")) == 0)
            bpf_program__set_autoload(program, false);
        if (!is_hook(program) || (hook_fit(program, types, !probes_use_lsm(probes), BPF_TRACE_FEXIT) &&
                                  !(try_each && hook_is_refused(program, types))))
            continue;
        bpf_program__set_autoload(program, false);
        name_blind_hook(probes, program, "this kernel lacks it");
    }
}

static uint64_t jiffies_in(uint64_t interval)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return interval / tick.tv_nsec;
}

static void set_up_measuring(struct collector *bpf, const struct measure_config *config, const struct btf *types)
{
    bool in_kernel = !bpf->rodata->without_lsm && kernel_has_function(types, "ima_file_hash");
    bpf->rodata->hashing = config->enabled;
    bpf->rodata->max_measured_size = config->largest;
    bpf->rodata->max_measurements = config->files;
    bpf->bss->daemon_hashes = !in_kernel;
    bpf_map__set_max_entries(bpf->maps.measurements, config->files);
    bpf_program__set_autoload(bpf->progs.measure_program, config->enabled && in_kernel);
    bpf_program__set_autoload(bpf->progs.measure_mapping, config->enabled && in_kernel);
    bpf_program__set_autoload(bpf->progs.measure_module, config->enabled && in_kernel);
    bpf_program__set_autoload(bpf->progs.request_program_hash, config->enabled && !in_kernel);
    bpf_program__set_autoload(bpf->progs.request_mapping_hash, config->enabled && !in_kernel);
    bpf_program__set_autoload(bpf->progs.request_module_hash, config->enabled && !in_kernel);
}

static void set_up_loops(struct collector *bpf, const struct loops_config *config)
{
    bpf->rodata->has_loops = config->file || config->learn;
    bpf_program__set_autoload(bpf->progs.loop_thread_exits, config->file);
    bpf_program__set_autoload(bpf->progs.loop_thread_execs, config->file);
}

// The kernel offers SELinux's file system only if SELinux is on.
static void set_up_labels(struct collector *bpf, bool wanted)
{
    char filesystems[4 * KIB] = "";
    read_file("/proc/filesystems", filesystems, sizeof filesystems - 1);
    bpf->rodata->has_labels = wanted && strstr(filesystems, "\tselinuxfs\n");
    bpf_program__set_autoload(bpf->progs.find_label_tables, bpf->rodata->has_labels);
    bpf_program__set_autoload(bpf->progs.format_label, bpf->rodata->has_labels);
}

uint32_t run_program(const struct bpf_program *program, uint64_t first, uint64_t second)
{
    uint64_t arguments[] = {first, second};
    struct bpf_test_run_opts options = {.sz = sizeof options, .ctx_in = arguments, .ctx_size_in = sizeof arguments};
    bpf_prog_test_run_opts(bpf_program__fd(program), &options);
    return options.retval;
}

static const struct label_text *read_label(void *context, uint32_t number)
{
    struct collector *bpf = context;
    run_program(bpf->progs.format_label, number, 0);
    return &bpf->bss->label_text;
}

// Returns 0 or an error number.
static int open_and_load(struct probes *probes, const struct config *config, const struct btf *types, bool try_each)
{
    collector__destroy(probes->bpf);
    struct collector *bpf = probes->bpf = collector__open();
    if (!bpf)
        return errno;
    bpf->rodata->without_lsm = !config->bpf_lsm || !kernel_runs_bpf_lsm(types);
    bpf->rodata->mkdir_returns_dentry = kernel_function_returns_pointer(types, "vfs_mkdir");
    bpf->rodata->ring_size = config->ring_size;
    bpf->rodata->delta_jiffies = jiffies_in(config->repeat_interval);
    if (config->mute_cgroup) {
        reverse_path(bpf->rodata->muted_cgroup, config->mute_cgroup);
        bpf->rodata->muted_cgroup_size = strlen(config->mute_cgroup);
    }
    set_up_measuring(bpf, &config->measure, types);
    set_up_loops(bpf, &config->loops);
    set_up_labels(bpf, config->security_labels);
    // Where these are missing, other hooks see the same calls.
    bpf_program__set_autoload(bpf->progs.acl_set, kernel_has_function(types, "vfs_set_acl"));
    bpf_program__set_autoload(bpf->progs.acl_removed, kernel_has_function(types, "vfs_remove_acl"));
    bpf_program__set_autoload(bpf->progs.splice_call_begins, kernel_has_function(types, "__do_splice"));
    bpf_program__set_autoload(bpf->progs.splice_call_returns, kernel_has_function(types, "__do_splice"));
    choose_programs(probes, types, try_each);
    bpf_map__set_max_entries(bpf->maps.ring, config->ring_size);
    bpf_map__set_max_entries(bpf->maps.scratch_buffers, libbpf_num_possible_cpus() + SPARE_SCRATCH_BUFFERS);
    return -collector__load(bpf);
}

static void release_pages_within(const void *data, size_t size)
{
    const size_t page = getpagesize();
    size_t before = -(uintptr_t)data % page;
    if (size > before)
        madvise((char *)data + before, (size - before) / page * page, MADV_DONTNEED);
}

// libbpf keeps each program's instructions, with a copy of every function that it calls, and never reads them again.
// The object's file is part of ours, so its pages come back if rules need it.
static void release_instructions(const struct collector *bpf)
{
    struct bpf_program *program = NULL;
    bpf_object__for_each_program (program, bpf->obj)
        release_pages_within(bpf_program__insns(program), bpf_program__insn_cnt(program) * sizeof(struct bpf_insn));
    release_pages_within(bpf->skeleton->data, bpf->skeleton->data_sz);
}

static bool load(struct probes *probes, const struct config *config)
{
    struct btf *types = btf__load_vmlinux_btf();
    bool supported = kernel_is_supported(types);
    int error = supported ? open_and_load(probes, config, types, false) : 0;
    // One program that the kernel refuses fails the whole object.
    if (error == ENOENT || error == EINVAL)
        error = open_and_load(probes, config, types, true);
    btf__free(types);
    malloc_trim(0); // the kernel's types took several megabytes
    if (supported && !error)
        release_instructions(probes->bpf);
    if (supported && !error)
        error = -bpf_prog_test_run_opts(bpf_program__fd(probes->bpf->progs.register_collector),
                                        &(struct bpf_test_run_opts){.sz = sizeof(struct bpf_test_run_opts)});
    return supported && (!error || explain_load_failure(error));
}

static bool has_unified_cgroups(void)
{
    char groups[16 * KIB] = "\n";
    return read_file("/proc/self/cgroup", groups + 1, sizeof groups - 2) <= 0 || strstr(groups, "\n0::");
}

static bool has_audit_socket(void)
{
    int audit = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_AUDIT);
    if (audit < 0)
        return errno != EPROTONOSUPPORT;
    close(audit);
    return true;
}

static void name_host_blind_spots(struct probes *probes, const struct config *config)
{
    const struct collector *bpf = probes->bpf;
    if (config->mute_cgroup)
        add_blind_spot(probes, xasprintf("what processes in the cgroup %s did was not recorded", config->mute_cgroup));
    if (!probes->sees_host_pids)
        add_blind_spot(probes,
                       xasprintf("older processes are not described, as the collector lacks the host's pid namespace"));
    if (bpf->rodata->has_labels && !run_program(bpf->progs.find_label_tables, 0, 0))
        add_blind_spot(probes, xasprintf("security labels were not recorded, as the collector may not look up the "
                                         "kernel's symbols; that takes CAP_SYSLOG, and kernel.kptr_restrict below 2"));
    if (!has_audit_socket())
        add_blind_spot(probes, xasprintf("sign-ins were not recorded, as the kernel has no audit socket (audit=0)"));
    if (!has_unified_cgroups())
        add_blind_spot(probes, xasprintf("containers and pods were not named, as the host has only cgroup v1"));
    if (bpf->bss->daemon_hashes && config->measure.enabled)
        add_blind_spot(probes, xasprintf("code was hashed only after it had started, and could be swapped first, as %s",
                                         probes_use_lsm(probes) ? "this kernel has no IMA" : "BPF-LSM is off"));
}

struct probes *probes_load(const struct config *config, struct writer *writer)
{
    struct probes *probes = check_alloc(calloc(1, sizeof *probes));
    probes->writer = writer;
    if (!load(probes, config)) {
        probes_free(probes);
        return NULL;
    }
    struct stat pids;
    probes->sees_host_pids = stat("/proc/self/ns/pid", &pids) == 0 && pids.st_ino == HOST_PID_NAMESPACE;
    name_host_blind_spots(probes, config);
    return probes;
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    hooks_detach(probes->links, probes->link_count);
    while (probes->writer->blind_count)
        free(probes->writer->blind[--probes->writer->blind_count]);
    ring_buffer__free(probes->ring);
    collector__destroy(probes->bpf);
    free(probes);
}

bool probes_use_lsm(const struct probes *probes)
{
    return !probes->bpf->rodata->without_lsm;
}

static int take_record(void *context, void *record, size_t size)
{
    struct probes *probes = context;
    translate(probes->translator, record, size);
    probes->backlog += size + BPF_RINGBUF_HDR_SZ;
    return --probes->allowance ? 0 : -EAGAIN;
}

bool probes_drain(struct probes *probes)
{
    probes->allowance = RECORDS_AT_A_TIME;
    bool emptied = ring_buffer__consume(probes->ring) != -EAGAIN;
    probes->largest_backlog = MAX(probes->largest_backlog, probes->backlog);
    probes->backlog = emptied ? 0 : probes->backlog;
    return emptied;
}

uint64_t probes_take_ring_fill(struct probes *probes)
{
    uint64_t fill = MIN(probes->largest_backlog, probes->bpf->rodata->ring_size);
    probes->largest_backlog = 0;
    return fill;
}

void probes_iterate(struct probes *probes, struct bpf_program *program)
{
    struct bpf_link *link = bpf_program__attach_iter(program, NULL);
    int iterator = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
    if (iterator < 0) {
        log_error("cannot list the running processes: %s", strerror(errno));
    } else {
        char progress[SCAN_STEP];
        for (ssize_t size; (size = read(iterator, progress, sizeof progress)) > 0 || (size < 0 && errno == EAGAIN);)
            if (probes)
                probes_drain(probes);
        close(iterator);
    }
    bpf_link__destroy(link);
}

void probes_scan_processes(struct probes *probes)
{
    if (!probes->sees_host_pids)
        return;
    probes_iterate(probes, probes->bpf->progs.find_processes);
    probes_iterate(probes, probes->bpf->progs.find_mappings);
}

static bool is_return_hook(const struct bpf_program *program)
{
    return bpf_program__expected_attach_type(program) == BPF_TRACE_FEXIT;
}

// A hook that will not attach becomes a blind spot, and its function gets no other program.
static bool attach_hooks(struct probes *probes, bool at_returns, struct buffer *failed)
{
    struct bpf_program *program = NULL;
    bpf_object__for_each_program (program, probes->bpf->obj) {
        bool wanted = is_hook(program) && is_return_hook(program) == at_returns;
        EACH (const char *, name, failed)
            wanted = wanted && strcmp(*name, hook_name(program)) != 0;
        if (!wanted)
            continue;
        struct bpf_link *link = bpf_program__attach_trace(program);
        if (link) {
            probes->links[probes->link_count++] = link;
        } else if (affects_every_hook(errno)) {
            return explain_attach_failure(bpf_program__section_name(program), errno);
        } else {
            char *cause = xasprintf("no program could be attached to it (%s)", strerror(errno));
            name_blind_hook(probes, program, cause);
            free(cause);
            buffer_append(failed, &(const char *){hook_name(program)}, sizeof(const char *));
        }
        probes_drain(probes);
    }
    return true;
}

// Where __do_splice is inlined into the system call, do_splice may be too, and only a trial shows that.
static void check_splice(struct probes *probes)
{
    int ends[2];
    if (bpf_program__autoload(probes->bpf->progs.splice_call_begins) || pipe2(ends, O_CLOEXEC) != 0)
        return;
    splice(ends[0], NULL, ends[1], NULL, 1, SPLICE_F_NONBLOCK);
    close(ends[0]);
    close(ends[1]);
    if (!probes->bpf->bss->own_splice_seen)
        name_blind_hook(probes, probes->bpf->progs.splice_call_begins, "this kernel lacks it");
}

bool probes_start(struct probes *probes, struct translator *translator)
{
    probes->translator = translator;
    translator->labels.read_label = probes->bpf->rodata->has_labels ? read_label : NULL;
    translator->labels.context = probes->bpf;
    probes->ring = ring_buffer__new(probes_descriptor(probes), take_record, probes, NULL);
    if (!probes->ring)
        return explain_load_failure(errno);
    // Returns first, so that no call is seen to begin and never to end.
    struct buffer failed = {};
    bool attached = attach_hooks(probes, true, &failed) && attach_hooks(probes, false, &failed);
    buffer_free(&failed);
    if (!attached)
        return false;
    check_splice(probes);
    probes_watch_nat(probes);
    probes_scan_processes(probes);
    probes_send_echo();
    for (uint64_t deadline = clock_ns(CLOCK_BOOTTIME) + (2 * SECOND); !translator->echoes; probes_drain(probes))
        if (clock_ns(CLOCK_BOOTTIME) > deadline)
            return explain_silence();
    return true;
}

struct collector *probes_object(const struct probes *probes)
{
    return probes->bpf;
}

int probes_descriptor(const struct probes *probes)
{
    return bpf_map__fd(probes->bpf->maps.ring);
}

void probes_reset_reduction(struct probes *probes)
{
    __atomic_fetch_add(&probes->bpf->bss->epoch, 1, __ATOMIC_RELAXED);
}

void probes_send_echo(void)
{
    kill(getpid(), 0);
}

void probes_watch_nat(struct probes *probes)
{
    if (probes->watching_nat || access("/proc/sys/net/netfilter/nf_conntrack_max", F_OK) != 0)
        return;
    probes->watching_nat = true;
    struct bpf_link *link =
        bpf_program__attach_kprobe(probes->bpf->progs.connection_tracked, false, "__nf_conntrack_confirm");
    if (link)
        probes->links[probes->link_count++] = link;
    else
        log_error("cannot watch connection tracking: %s; addresses beyond NAT will be missing", strerror(errno));
}

struct counters probes_counters(const struct probes *probes)
{
    struct counters sum = {};
    int cpus = libbpf_num_possible_cpus();
    struct counters *each = check_alloc(calloc(cpus, sizeof *each));
    bpf_map_lookup_elem(bpf_map__fd(probes->bpf->maps.counters), &(uint32_t){0}, each);
    for (int cpu = 0; cpu < cpus; cpu++) {
        sum.produced += each[cpu].produced;
        sum.lost_bulk += each[cpu].lost_bulk;
        sum.lost_vital += each[cpu].lost_vital;
        sum.lost_no_memory += each[cpu].lost_no_memory;
    }
    free(each);
    return sum;
}

uint64_t probes_take_dropped_refusals(struct probes *probes)
{
    return __atomic_exchange_n(&probes->bpf->bss->refusals_dropped, 0, __ATOMIC_RELAXED);
}

uint64_t probes_skipped(const struct probes *probes)
{
    uint64_t skipped = 0;
    struct bpf_program *program = NULL;
    bpf_object__for_each_program (program, probes->bpf->obj)
        skipped += hook_skips(program);
    return skipped;
}
