#include "monitor/server.h"

#include <errno.h>
#include <libgen.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "events/text.h"
#include "monitor/process_status.h"
#include "monitor/stream.h"
#include "policy/loader.h"

#define TICK_INTERVAL (500 * MILLISECOND)

enum { POLL_MILLISECONDS = 100, MAX_GENERATIONS = 1024 };

struct client {
    // One that is LEAVING still has rules in force. One that has LEFT is sent the rest of its ring.
    enum { UNUSED, READING_REQUEST, WAITING, ACTIVE, LEAVING, LEFT } state;
    uint32_t pid;
    uint32_t sees; // a bit for each client whose process it is told about
    struct buffer asked;
    struct request request;
    struct monitor_stream stream;
};

struct monitors {
    const struct monitors_config *config;
    const struct account_files *accounts;
    struct loader *loader;
    int listener, stop, events;
    pthread_t thread;
    struct client clients[MAX_MONITORS];
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a name
#define EACH_CLIENT(name, monitors)                                                                                    \
    for (struct client *name = (monitors)->clients; name < (monitors)->clients + MAX_MONITORS; name++)
// NOLINTEND(bugprone-macro-parentheses)

// The events carry no data, since each wake-up looks at every client.
static void watch_descriptor(struct monitors *monitors, int file, uint32_t events)
{
    epoll_ctl(monitors->events, EPOLL_CTL_ADD, file, &(struct epoll_event){.events = events | EPOLLET});
}

static void close_client(struct client *client)
{
    monitor_stream_close(&client->stream);
    buffer_free(&client->asked);
    *client = (struct client){};
}

static void reject_client(struct client *client)
{
    monitor_stream_send_error(&client->stream, last_error());
    // What it sent and was never read would reset the connection, and take the error with it.
    for (char unread[MAX_REQUEST_SIZE], turns = 0; turns < 8 && read(client->stream.socket, unread, sizeof unread) > 0;)
        turns++;
    close_client(client);
}

static struct client *find_client_slot(struct monitors *monitors, uid_t uid)
{
    char user[16];
    struct client *vacant = NULL;
    uint64_t own = 0;
    EACH_CLIENT (client, monitors) {
        own += client->state != UNUSED && client->request.uid == uid;
        vacant = client->state == UNUSED && !vacant ? client : vacant;
    }
    if (monitors->config->users && !is_listed(monitors->config->users, user, snprintf(user, sizeof user, "%u", uid)))
        log_error("this host does not let user %u monitor", uid);
    else if (own >= monitors->config->per_user)
        log_error("user %u has as many monitors as this host allows", uid);
    else if (!vacant)
        log_error("this host has as many monitors as it can serve");
    else
        return vacant;
    return NULL;
}

// Returns whether more may be waiting.
static bool accept_client(struct monitors *monitors)
{
    struct ucred peer = {-1, -1, -1};
    int socket = accept4(monitors->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return false;
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct client new_client = {READING_REQUEST, peer.pid, .request = {.uid = peer.uid, .gid = peer.gid},
                                .stream = {socket, -1}};
    new_client.request.sees_all = peer.uid == 0 && may_trace_all(peer.pid);
    struct client *room = find_client_slot(monitors, peer.uid);
    if (room) {
        *room = new_client;
        watch_descriptor(monitors, socket, EPOLLIN | EPOLLOUT);
    } else {
        reject_client(&new_client);
    }
    return true;
}

// A monitor sends one line. Anything that can be read after that means that it is leaving.
static void read_client(struct client *client)
{
    char text[MAX_REQUEST_SIZE + 1];
    ssize_t size = read(client->stream.socket, text, sizeof text);
    if (size < 0 && errno == EAGAIN)
        return;
    if (client->state == ACTIVE) {
        client->state = LEAVING;
        return;
    }
    if (size <= 0) {
        close_client(client);
        return;
    }
    buffer_append(&client->asked, text, size);
    char *end = memchr(client->asked.data, '\n', client->asked.size);
    if ((end ? (size_t)(end - (char *)client->asked.data) : client->asked.size) > MAX_REQUEST_SIZE) {
        log_error("a request is one line of at most %d bytes", MAX_REQUEST_SIZE);
        reject_client(client);
    } else if (end) {
        *end = '\0';
        client->request.text = (char *)client->asked.data;
        client->state = WAITING;
    }
}

// Checks a request's `pid`, so that its sender does not wait for events that cannot come.
static bool may_watch_root(const struct request *request)
{
    uint32_t root = request->root;
    if (!root)
        return true;
    bool may_signal = kill((pid_t)root, 0) == 0;
    if (!may_signal && errno == ESRCH)
        return log_error("there is no process %u", root);
    if (!request->sees_all && !may_be_traced_by(root, request->uid, request->gid))
        return log_error("user %u may not see process %u: it is another user's, privileged or not dumpable",
                         request->uid, root);
    return !request->pauses || may_signal || log_error("the collector cannot pause processes, as it lacks CAP_KILL");
}

static bool covers(const struct monitors *monitors, const struct client *watcher, const struct client *watched)
{
    uint32_t root = watcher->request.root;
    uint32_t pid = watched->pid;
    if (!watcher->request.sees_all && watcher->request.uid != watched->request.uid)
        return false;
    if (!root || loader_is_descendant(monitors->loader, pid, root))
        return true;
    for (int generation = 0; pid && pid != root && generation < MAX_GENERATIONS; generation++)
        pid = parent_of(pid);
    return pid;
}

static bool reaches(const struct monitors *monitors, size_t from, size_t to)
{
    uint32_t reached = monitors->clients[from].sees;
    for (size_t round = 0; round < MAX_MONITORS; round++)
        for (size_t index = 0; index < MAX_MONITORS; index++)
            reached |= reached >> index & 1 ? monitors->clients[index].sees : 0;
    return reached >> to & 1;
}

// In a cycle of monitors each event would cause another for ever, so the newcomer is blind where it would close one.
static void prune_cycles(struct monitors *monitors, struct client *new_client)
{
    struct request *request = &new_client->request;
    size_t own = new_client - monitors->clients;
    request->unseen[request->unseen_count++] = new_client->pid;
    EACH_CLIENT (older, monitors) {
        older->sees &= ~(1U << own);
        if (older->state == ACTIVE && covers(monitors, older, new_client))
            older->sees |= 1U << own;
    }
    EACH_CLIENT (older, monitors) {
        size_t other = older - monitors->clients;
        if (older->state != ACTIVE || !covers(monitors, new_client, older))
            continue;
        if (reaches(monitors, other, own))
            request->unseen[request->unseen_count++] = older->pid;
        else
            new_client->sees |= 1U << other;
    }
}

// Compiles one policy for the active clients and `new_client`, which may be null. Returns null if its request is bad.
static struct rules *compile(struct monitors *monitors, struct client *new_client)
{
    struct rules *rules = rules_new();
    EACH_CLIENT (client, monitors)
        if (client->state == ACTIVE)
            request_compile(&client->request, monitors->config, rules, client - monitors->clients);
    // An active monitor may name a user who has since been removed, and that name then matches nobody.
    accounts_resolve(rules, monitors->accounts);
    if (new_client &&
        !(request_compile(&new_client->request, monitors->config, rules, new_client - monitors->clients) &&
          accounts_resolve(rules, monitors->accounts) && may_watch_root(&new_client->request))) {
        rules_free(rules);
        return NULL;
    }
    rules_finish(rules);
    return rules;
}

static void start_client(struct monitors *monitors, struct client *client)
{
    size_t index = client - monitors->clients;
    struct monitor_stream *stream = &client->stream;
    // Whom it must not see depends on what it asks for, so the request is read twice.
    struct rules *rules = compile(monitors, client);
    if (rules) {
        rules_free(rules);
        prune_cycles(monitors, client);
        rules = compile(monitors, client);
    }
    if (!rules || !monitor_stream_make_ring(stream, &client->request, monitors->config->buffer) ||
        !loader_set_monitor_ring(monitors->loader, index, stream->ring_map)) {
        rules_free(rules);
        reject_client(client);
        return;
    }
    stream->reported = *loader_monitor_counters(monitors->loader, index);
    client->state = loader_install(monitors->loader, rules) ? ACTIVE : LEAVING;
    if (client->state == ACTIVE)
        monitor_stream_send_ready(stream);
    else
        monitor_stream_send_error(stream, last_error());
    watch_descriptor(monitors, stream->ring_map, EPOLLIN);
}

// A client's slot is reused only when no program can still be writing the last user's events to it.
static void remove_leaving_clients(struct monitors *monitors)
{
    bool any = false;
    EACH_CLIENT (client, monitors)
        any |= client->state == LEAVING;
    if (!any || !loader_install(monitors->loader, compile(monitors, NULL)))
        return;
    EACH_CLIENT (client, monitors) {
        if (client->state == LEAVING) {
            loader_set_monitor_ring(monitors->loader, client - monitors->clients, -1);
            loader_forget_processes(monitors->loader, client - monitors->clients);
            client->state = LEFT;
        }
    }
}

static enum pumped pump_client(struct monitors *monitors, struct client *client)
{
    size_t index = client - monitors->clients;
    const struct monitor_counters *counters = loader_monitor_counters(monitors->loader, index);
    enum pumped pumped = monitor_stream_pump(&client->stream, counters);
    uint64_t paused = __atomic_load_n(&counters->paused, __ATOMIC_ACQUIRE);
    if (pumped == PUMPED_ALL && paused != client->stream.reported.paused) {
        client->stream.reported.paused = paused;
        loader_resume_processes(monitors->loader, index);
    }
    return pumped;
}

// Returns how long to sleep for, in milliseconds.
static int work(struct monitors *monitors)
{
    int pause = -1;
    EACH_CLIENT (client, monitors) {
        if (client->state == READING_REQUEST || client->state == ACTIVE)
            read_client(client);
        if (client->state == WAITING)
            start_client(monitors, client);
    }
    remove_leaving_clients(monitors);
    EACH_CLIENT (client, monitors) {
        if (client->state != ACTIVE && client->state != LEFT)
            continue;
        enum pumped pumped = pump_client(monitors, client);
        if (client->state == LEFT && (pumped == PUMPED_ALL || pumped == PUMPED_DISCONNECTED))
            close_client(client);
        else if (pumped == PUMPED_DISCONNECTED)
            client->state = LEAVING;
        pause = pumped == PUMPED_SOME || !pause ? 0 : POLL_MILLISECONDS;
    }
    return accept_client(monitors) || (pause && loader_detach_unneeded(monitors->loader)) ? 0 : pause;
}

static void *serve(void *context)
{
    struct monitors *monitors = context;
    // What is wrong with a request is told to its sender, and not to the host's log.
    log_silence_thread();
    uint64_t ticked_at = 0;
    for (eventfd_t stopped; eventfd_read(monitors->stop, &stopped) != 0;) {
        struct epoll_event ready[2 * (MAX_MONITORS + 1)];
        epoll_wait(monitors->events, ready, LENGTH(ready), work(monitors));
        if (clock_ns(CLOCK_BOOTTIME) - ticked_at >= TICK_INTERVAL) {
            ticked_at = clock_ns(CLOCK_BOOTTIME);
            loader_tick(monitors->loader);
        }
    }
    return NULL;
}

static int listen_at(const char *path)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    char *copy = check_alloc(strdup(path));
    mkdir(dirname(copy), S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
    free(copy);
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(path);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        chmod(path, DEFFILEMODE) == 0 && listen(listener, MAX_MONITORS) == 0)
        return listener;
    log_error("cannot listen at %s: %s", path, strerror(errno));
    if (listener >= 0)
        close(listener);
    return -1;
}

struct monitors *monitors_open(const struct config *config, struct probes *probes)
{
    int listener = listen_at(config->monitors.socket);
    if (listener < 0)
        return NULL;
    struct monitors *monitors = check_alloc(calloc(1, sizeof *monitors));
    monitors->config = &config->monitors;
    monitors->accounts = &config->accounts;
    monitors->loader = loader_open(probes, OWNER_MONITORS, NULL);
    monitors->listener = listener;
    monitors->stop = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    monitors->events = epoll_create1(EPOLL_CLOEXEC);
    loader_start(monitors->loader);
    watch_descriptor(monitors, listener, EPOLLIN);
    watch_descriptor(monitors, monitors->stop, EPOLLIN);
    return check_alloc(pthread_create(&monitors->thread, NULL, serve, monitors) == 0 ? monitors : NULL);
}

void monitors_close(struct monitors *monitors)
{
    if (!monitors)
        return;
    eventfd_write(monitors->stop, 1);
    pthread_join(monitors->thread, NULL);
    // The processes that wait for a monitor must go on.
    EACH_CLIENT (client, monitors)
        client->state = client->state == ACTIVE && client->request.pauses ? LEAVING : client->state;
    remove_leaving_clients(monitors);
    loader_free(monitors->loader);
    EACH_CLIENT (client, monitors)
        if (client->state != UNUSED)
            close_client(client);
    unlink(monitors->config->socket);
    close(monitors->listener);
    close(monitors->stop);
    close(monitors->events);
    free(monitors);
}
