#include "core/daemon.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/health_server.h"
#include "core/state.h"
#include "events/measurements.h"
#include "loops/manager.h"
#include "monitor/server.h"
#include "output/outputs.h"
#include "policy/manager.h"
#include "seal/seal.h"

#define POLL_INTERVAL (100 * MILLISECOND)
#define WITHDRAWAL_WINDOW (250 * MILLISECOND)
#define BATCH_INTERVAL (500 * MILLISECOND)
#define URGENT_INTERVAL (10 * MILLISECOND)
#define HEARTBEAT_INTERVAL (5 * SECOND)
#define REFRESH_INTERVAL (600 * SECOND)

enum { READER_NICENESS = -10, EXIT_NOT_EXECUTABLE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128 };

struct daemon {
    struct config *config;
    struct utsname system;
    struct writer writer;
    struct outputs outputs;
    struct health_server *health;
    struct probes *probes;
    struct stream *stream;
    struct translator *translator;
    struct policy_manager *policy_manager;
    struct monitors *monitors;
    struct loop_manager *loop_manager;

    struct counters counted; // what the kernel had lost by `counted_at`
    uint64_t counted_at;
    uint64_t skipped, skipped_at;
    uint64_t echoes, echo_sent_at, echoed_at;
    uint64_t refreshed_at, urgent_cut_at;
    bool needs_refresh; // descriptions may have been lost

    pid_t command;
    bool lacked_huge_pages; // before the collector turned them off for itself
    int exit_status;
};

static uint64_t now_ns(void)
{
    return clock_ns(CLOCK_BOOTTIME);
}

static void describe_writer(struct daemon *daemon)
{
    const struct config *config = daemon->config;
    uname(&daemon->system);
    daemon->writer.name = config->host_name ? config->host_name : daemon->system.nodename;
    daemon->writer.site = config->site;
    daemon->writer.version = BACKTRAIL_VERSION;
    daemon->writer.kernel = daemon->system.release;
    daemon->writer.delta = config->repeat_interval;
    if (config->control.key.given && config->kafka.brokers)
        daemon->writer.groups = config->control.groups ? config->control.groups : "";
}

// Starts recording. Returns 0, or the status to exit with.
static int start(struct daemon *daemon, struct sink sink, uint64_t clock_offset)
{
    const struct config *config = daemon->config;
    daemon->counted_at = daemon->skipped_at = daemon->refreshed_at = now_ns();
    daemon->stream = stream_open(&daemon->writer, sink, clock_offset, daemon->counted_at);
    daemon->translator =
        translator_open(daemon->stream, &daemon->config->masks, config->accounts.passwd, config->pod_logs);
    daemon->translator->hasher.largest = config->measure.largest;
    daemon->policy_manager = policy_manager_open(daemon->config, daemon->probes, daemon->translator);
    if (!daemon->policy_manager)
        return EXIT_BAD_INPUT;
    loop_manager_install(daemon->loop_manager, daemon->probes);
    return probes_start(daemon->probes, daemon->translator) && policy_manager_start(daemon->policy_manager)
               ? 0
               : EXIT_CANNOT_RUN;
}

static void release(struct daemon *daemon)
{
    health_server_close(daemon->health);
    monitors_close(daemon->monitors);
    policy_manager_free(daemon->policy_manager);
    loop_manager_free(daemon->loop_manager);
    probes_free(daemon->probes);
    seal_free(daemon->writer.seal);
    if (daemon->translator)
        translator_free(daemon->translator);
    if (daemon->stream)
        stream_free(daemon->stream);
}

// The kernel only counts, so a loss is placed between the last look and this one.
static void count_losses(struct daemon *daemon)
{
    struct stream *stream = daemon->stream;
    uint64_t since = daemon->counted_at;
    daemon->counted_at = now_ns();
    struct counters before = daemon->counted;
    struct counters after = probes_counters(daemon->probes);
    uint64_t now = now_ns();
    stream_lose(stream, LOSS_RING_FULL, after.lost_bulk - before.lost_bulk, since, now);
    stream_lose(stream, LOSS_RING_FULL_VITAL, after.lost_vital - before.lost_vital, since, now);
    stream_lose(stream, LOSS_NO_MEMORY, after.lost_no_memory - before.lost_no_memory, since, now);
    uint64_t refusals = probes_take_dropped_refusals(daemon->probes);
    if (refusals)
        stream_hide(stream, "refusal_rate", refusals, since, now);
    daemon->needs_refresh |= after.lost_vital > before.lost_vital || after.lost_no_memory > before.lost_no_memory;
    if (after.lost_bulk > before.lost_bulk)
        causes_forget(&daemon->translator->flows.causes, now);
    daemon->counted = after;
}

// This takes a system call for each hook, so it runs less often than a tick.
static void count_skipped_hooks(struct daemon *daemon)
{
    uint64_t since = daemon->skipped_at;
    daemon->skipped_at = now_ns();
    uint64_t skipped = probes_skipped(daemon->probes) + policy_manager_skipped(daemon->policy_manager);
    stream_lose(daemon->stream, LOSS_HOOK_SKIPPED, skipped - daemon->skipped, since, now_ns());
    daemon->skipped = skipped;
}

// Describes every node again, for readers that lost its first description or have aged it out.
static void refresh(struct daemon *daemon, uint64_t now)
{
    uint64_t interval = daemon->needs_refresh ? HEARTBEAT_INTERVAL : REFRESH_INTERVAL;
    if (daemon->translator->shedding || now - daemon->refreshed_at < interval)
        return;
    daemon->refreshed_at = now;
    probes_reset_reduction(daemon->probes);
    intervals_close_all(&daemon->translator->flows.intervals, daemon->stream);
    processes_describe_all(&daemon->translator->processes, daemon->stream, now);
    if (daemon->needs_refresh)
        probes_scan_processes(daemon->probes);
    daemon->needs_refresh = false;
}

static void watch_disk(struct daemon *daemon)
{
    bool nearly_full = outputs_nearly_full(&daemon->outputs);
    if (nearly_full != daemon->translator->shedding)
        log_error(nearly_full ? "little room is left for frames, so only process records are kept"
                              : "there is room again, and all records are kept");
    daemon->translator->shedding = nearly_full;
    daemon->needs_refresh |= nearly_full;
}

// Stream time follows the wall clock forward, as when a host first learns the time, but never back.
static void follow_clock(struct daemon *daemon)
{
    struct stream *stream = daemon->stream;
    if (boottime_to_utc() > (int64_t)(stream->batch.clock_offset + CLOCK_LEAP)) {
        flows_settle(&daemon->translator->flows, stream, now_ns());
        stream_cut(stream, now_ns(), false);
        stream->batch.clock_offset = state_clock_offset(daemon->config->state_dir, &daemon->writer);
    }
    int64_t difference = boottime_to_utc() - (int64_t)stream->batch.clock_offset;
    stream->utc_offset = llabs(difference) < (int64_t)MILLISECOND ? 0 : difference;
}

static void publish(struct daemon *daemon, uint64_t now)
{
    struct stream *stream = daemon->stream;
    const struct outputs *outputs = &daemon->outputs;
    if (daemon->translator->echoes > daemon->echoes)
        daemon->echoed_at = now;
    daemon->echoes = daemon->translator->echoes;
    struct metrics metrics = {
        .updated = now,
        .echoed = daemon->echoed_at,
        .produced = daemon->counted.produced,
        .received = daemon->translator->records,
        .events = stream->events,
        .frames = stream->sequence,
        .bytes = stream->bytes,
        .spool_bytes = spool_backlog(&outputs->spool),
        .kafka_acknowledged = outputs->kafka.acknowledged,
        .kafka_errors = outputs->kafka.errors,
        .shedding = daemon->translator->shedding,
        .ring_size = daemon->config->ring_size,
        .ring_fill = probes_take_ring_fill(daemon->probes),
        .write_delay = stream->longest_delay,
    };
    stream->longest_delay = 0;
    memcpy(metrics.lost, stream->lost, sizeof metrics.lost);
    health_server_publish(daemon->health, &metrics);
    if (now - daemon->echo_sent_at >= HEARTBEAT_INTERVAL) {
        daemon->echo_sent_at = now;
        probes_send_echo();
    }
}

static void tick(struct daemon *daemon)
{
    struct stream *stream = daemon->stream;
    struct processes *processes = &daemon->translator->processes;
    count_losses(daemon);
    policy_manager_tick(daemon->policy_manager);
    uint64_t now = now_ns();
    if (now - daemon->skipped_at >= HEARTBEAT_INTERVAL)
        count_skipped_hooks(daemon);
    refresh(daemon, now);
    intervals_review(&daemon->translator->flows.intervals, stream, now);
    loop_manager_install(daemon->loop_manager, daemon->probes);
    loop_manager_report(daemon->loop_manager, daemon->probes, &stream->batch, daemon->writer.delta);
    measurements_request(daemon->config->measure.also);
    users_refresh(&processes->users);
    pods_resolve(&processes->pods, stream, now);
    follow_clock(daemon);
    if (daemon->health)
        publish(daemon, now_ns());
}

static void cut_if_due(struct stream *stream)
{
    uint64_t now = now_ns();
    if (now - stream->batch.began >= (stream_has_pending(stream) ? BATCH_INTERVAL : HEARTBEAT_INTERVAL))
        stream_cut(stream, now, false);
}

// A deviation is written at once, but a loop that never matches must not have a frame sealed for each iteration.
static void cut_if_urgent(struct daemon *daemon)
{
    uint64_t now = now_ns();
    if (!daemon->stream->urgent || now - daemon->urgent_cut_at < URGENT_INTERVAL)
        return;
    daemon->urgent_cut_at = now;
    stream_cut(daemon->stream, now, false);
}

// Returns whether the ring is empty.
static bool work(struct daemon *daemon)
{
    struct translator *translator = daemon->translator;
    uint64_t now = now_ns();
    bool drained = probes_drain(daemon->probes);
    cut_if_urgent(daemon);
    watch_disk(daemon);
    // Withdrawals may still be in a ring that is not empty.
    if (drained)
        flows_release(&translator->flows, daemon->stream, now - WITHDRAWAL_WINDOW);
    if (translator->module_loaded)
        probes_watch_nat(daemon->probes);
    translator->module_loaded = false;
    hasher_collect(&translator->hasher, &daemon->stream->batch);
    policy_manager_poll(daemon->policy_manager);
    if (now - daemon->counted_at >= BATCH_INTERVAL)
        tick(daemon);
    cut_if_due(daemon->stream);
    outputs_pump(&daemon->outputs);
    return drained;
}

static bool spawn(struct daemon *daemon, char *const command[])
{
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    prctl(PR_SET_THP_DISABLE, daemon->lacked_huge_pages, 0, 0, 0);
    int error = posix_spawnp(&daemon->command, command[0], NULL, &attributes, command, environ);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    posix_spawnattr_destroy(&attributes);
    if (error)
        daemon->exit_status = error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    return !error || log_error("cannot run %s: %s", command[0], strerror(error));
}

// Returns whether the signal asks the collector to stop. A SIGHUP from the kernel says that the terminal has gone.
static bool is_request_to_stop(const struct daemon *daemon, const struct signalfd_siginfo *received)
{
    bool has_rules = daemon->config->file || daemon->config->control.key.given;
    if (received->ssi_signo == SIGHUP)
        return received->ssi_code == SI_KERNEL || !has_rules;
    return received->ssi_signo == SIGTERM || received->ssi_signo == SIGINT;
}

static bool has_command_ended(struct daemon *daemon)
{
    int status = 0;
    if (!daemon->command || waitpid(daemon->command, &status, WNOHANG) <= 0)
        return false;
    daemon->exit_status = WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

// With a command, signals are passed on to it, and the collector stops when it does. Otherwise any signal that does not
// ask for a stop or a reload is ignored, so that none can end the collector uncleanly.
static bool should_stop(struct daemon *daemon, int signals)
{
    struct signalfd_siginfo received;
    while (read(signals, &received, sizeof received) == sizeof received) {
        bool stop = is_request_to_stop(daemon, &received);
        bool from_terminal = received.ssi_code == SI_KERNEL; // which sends its signals to the command too
        if (received.ssi_signo == SIGHUP && !stop && daemon->config->file)
            policy_manager_reload(daemon->policy_manager);
        else if (received.ssi_signo == SIGTSTP && from_terminal && daemon->command)
            raise(SIGSTOP); // otherwise the shell would wait for ever
        else if (daemon->command && received.ssi_signo != SIGCHLD && !from_terminal)
            kill(daemon->command, (int)received.ssi_signo);
        if (daemon->command ? has_command_ended(daemon) : stop)
            return true;
    }
    return false;
}

// On busy CPUs the reader must get its turn before the ring fills. Without the privilege it runs as it is.
static void schedule_reader(const struct reader_config *reader)
{
    setpriority(PRIO_PROCESS, 0, READER_NICENESS);
    if (reader->priority && sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){(int)reader->priority}))
        log_error("cannot give the reader real-time priority: %s", strerror(errno));
    if (!reader->cpu)
        return;
    cpu_set_t cpus = {};
    CPU_SET(reader->cpu - 1, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus))
        log_error("cannot pin the reader to CPU %" PRIu64 ": %s", reader->cpu - 1, strerror(errno));
}

static void serve(struct daemon *daemon, int signals)
{
    // Edge-triggered: the ring reads as ready whenever it holds a record, and we want to sleep until it asks.
    int events = epoll_create1(EPOLL_CLOEXEC);
    epoll_ctl(events, EPOLL_CTL_ADD, probes_descriptor(daemon->probes),
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    epoll_ctl(events, EPOLL_CTL_ADD, signals, &(struct epoll_event){.events = EPOLLIN});
    schedule_reader(&daemon->config->reader);
    watch_disk(daemon);
    tick(daemon);
    while (!should_stop(daemon, signals)) {
        struct epoll_event ready[2];
        if (work(daemon))
            epoll_wait(events, ready, LENGTH(ready),
                       (daemon->stream->urgent ? URGENT_INTERVAL : POLL_INTERVAL) / MILLISECOND);
    }
    close(events);
}

static void finish(struct daemon *daemon)
{
    struct stream *stream = daemon->stream;
    // Enough for a full ring; on a host that never pauses, what comes after that is after our end.
    for (uint64_t turns = (daemon->config->ring_size / MIB) + 1; turns && !probes_drain(daemon->probes);)
        turns--;
    flows_settle(&daemon->translator->flows, stream, now_ns());
    hasher_finish(&daemon->translator->hasher, &stream->batch);
    loop_manager_report(daemon->loop_manager, daemon->probes, &stream->batch, 0);
    pods_resolve(&daemon->translator->processes.pods, stream, now_ns());
    count_losses(daemon);
    count_skipped_hooks(daemon);
    policy_manager_tick(daemon->policy_manager);
    stream_cut(stream, now_ns(), true);
    outputs_flush(&daemon->outputs);
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        if (stream->lost[reason])
            log_error("%" PRIu64 " events were lost (%s)", stream->lost[reason], loss_names[reason]);
}

// This must run before any thread starts, so that all inherit the signal mask.
static int catch_signals(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    // The C library lets no program block the signals that it keeps for itself, and by default they end a process.
    struct {
        sighandler_t handler;
        uint64_t rest[3];
    } ignore = {SIG_IGN};
    for (int reserved = __SIGRTMIN; reserved < SIGRTMIN; reserved++)
        syscall(SYS_rt_sigaction, reserved, &ignore, NULL, sizeof(uint64_t));
    sigdelset(&signals, SIGPIPE);
    sigdelset(&signals, SIGXFSZ);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static int record_to_outputs(struct daemon *daemon, int signals, char *const command[])
{
    const struct config *config = daemon->config;
    if (!(daemon->loop_manager = loop_manager_open(&config->loops)))
        return EXIT_BAD_INPUT;
    if (config->listen && !(daemon->health = health_server_open(config->listen)))
        return EXIT_BAD_INPUT;
    uint64_t clock_offset = state_clock_offset(config->state_dir, &daemon->writer);
    if (config->seal &&
        !(daemon->writer.seal = seal_open(config->state_dir, daemon->writer.host, now_ns() + clock_offset)))
        return EXIT_BAD_INPUT;
    daemon->writer.segment = daemon->outputs.segmented ? &daemon->outputs.segments.position : NULL;
    daemon->probes = probes_load(config, &daemon->writer);
    int failure = daemon->probes ? start(daemon, outputs_sink(&daemon->outputs), clock_offset) : EXIT_CANNOT_RUN;
    if (failure)
        return failure;
    if (config->monitors.socket && !(daemon->monitors = monitors_open(config, daemon->probes)))
        return EXIT_BAD_INPUT;
    if (!command[0] || spawn(daemon, command))
        serve(daemon, signals);
    finish(daemon);
    return daemon->exit_status;
}

int record(struct config *config, char *const command[])
{
    struct daemon daemon = {.config = config};
    // Huge pages would fill the heap's free stretches and untouched tables, which doubles its memory.
    daemon.lacked_huge_pages = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) > 0;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    int signals = catch_signals();
    describe_writer(&daemon);
    if (!state_identify(config->state_dir, &daemon.writer))
        return EXIT_BAD_INPUT;
    int status = outputs_open(&daemon.outputs, config, daemon.writer.host)
                     ? record_to_outputs(&daemon, signals, command)
                     : EXIT_BAD_INPUT;
    outputs_close(&daemon.outputs);
    release(&daemon);
    return status;
}

static enum delivery discard(void *context, struct bytes frame, bool final)
{
    return DELIVERED;
}

int check(struct config *config)
{
    struct daemon daemon = {.config = config};
    if (!(daemon.loop_manager = loop_manager_open(&config->loops)))
        return EXIT_BAD_INPUT;
    describe_writer(&daemon);
    daemon.probes = probes_load(config, &daemon.writer);
    // A check denies nothing, and reads no published rules.
    config->rules->enforce = config->control.key.given = false;
    int failure = daemon.probes ? start(&daemon, (struct sink){discard, NULL}, 0) : EXIT_CANNOT_RUN;
    if (!failure) {
        printf("Linux %s can run the collector %s, and an event came back.\n", daemon.system.release,
               probes_use_lsm(daemon.probes) ? "with BPF-LSM" : "without BPF-LSM, so with no unknown_code rules");
        for (size_t i = 0; i < daemon.writer.blind_count; i++)
            printf("Traces will say: %s.\n", daemon.writer.blind[i]);
    }
    release(&daemon);
    return failure;
}
