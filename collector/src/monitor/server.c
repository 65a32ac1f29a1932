#include "monitor/server.h"

#include <errno.h>
#include <libgen.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "events/text.h"
#include "monitor/stream.h"
#include "policy/loader.h"

#define TICK_INTERVAL (500 * MILLISECOND)

enum { POLL_MILLISECONDS = 100, MOST_GENERATIONS = 1024 };

struct client {
    // One that is LEAVING still has rules in force. One that has LEFT is sent the rest of its ring.
    enum { VACANT, ASKING, WAITING, SERVED, LEAVING, LEFT } state;
    uint32_t pid;
    uint32_t sees; // a bit for each client whose process it is told about
    struct buffer asked;
    struct request request;
    struct feed feed;
};

struct monitors {
    const struct monitors_config *config;
    struct judges *judges;
    int listener, stop, events;
    pthread_t thread;
    struct client clients[MOST_MONITORS];
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a name
#define EACH_CLIENT(name, monitors)                                                                                    \
    for (struct client *name = (monitors)->clients; name < (monitors)->clients + MOST_MONITORS; name++)
// NOLINTEND(bugprone-macro-parentheses)

// Edge-triggered, and nameless: each wake-up looks at every client.
static void await(struct monitors *monitors, int file, uint32_t events)
{
    epoll_ctl(monitors->events, EPOLL_CTL_ADD, file, &(struct epoll_event){.events = events | EPOLLET});
}

static void vacate(struct client *client)
{
    feed_close(&client->feed);
    buffer_free(&client->asked);
    *client = (struct client){};
}

static void turn_away(struct client *client)
{
    feed_say_error(&client->feed, last_complaint());
    // What it sent and was never read would reset the connection, and take the error with it.
    for (char unread[LONGEST_REQUEST], turns = 0; turns < 8 && read(client->feed.socket, unread, sizeof unread) > 0;)
        turns++;
    vacate(client);
}

static struct client *find_room(struct monitors *monitors, uid_t uid)
{
    char user[16];
    struct client *vacant = NULL;
    uint64_t own = 0;
    EACH_CLIENT (client, monitors) {
        own += client->state != VACANT && client->request.uid == uid;
        vacant = client->state == VACANT && !vacant ? client : vacant;
    }
    if (monitors->config->users && !is_listed(monitors->config->users, user, snprintf(user, sizeof user, "%u", uid)))
        complain("this host does not let user %u monitor", uid);
    else if (own >= monitors->config->per_user)
        complain("user %u has as many monitors as this host allows", uid);
    else if (!vacant)
        complain("this host has as many monitors as it can serve");
    else
        return vacant;
    return NULL;
}

// Returns whether more may be waiting.
static bool admit(struct monitors *monitors)
{
    struct ucred peer = {-1, -1, -1};
    int socket = accept4(monitors->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return false;
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct client newcomer = {ASKING, peer.pid, .request = {.uid = peer.uid, .gid = peer.gid}, .feed = {socket, -1}};
    struct client *room = find_room(monitors, peer.uid);
    if (room) {
        *room = newcomer;
        await(monitors, socket, EPOLLIN | EPOLLOUT);
    } else {
        turn_away(&newcomer);
    }
    return true;
}

// A monitor sends one line, and after that only its leaving is news.
static void hear(struct client *client)
{
    char text[LONGEST_REQUEST + 1];
    ssize_t size = read(client->feed.socket, text, sizeof text);
    if (size < 0 && errno == EAGAIN)
        return;
    if (client->state == SERVED) {
        client->state = LEAVING;
        return;
    }
    if (size <= 0) {
        vacate(client);
        return;
    }
    buffer_append(&client->asked, text, size);
    char *end = memchr(client->asked.data, '\n', client->asked.size);
    if ((end ? (size_t)(end - (char *)client->asked.data) : client->asked.size) > LONGEST_REQUEST) {
        complain("a request is one line of at most %d bytes", LONGEST_REQUEST);
        turn_away(client);
    } else if (end) {
        *end = '\0';
        client->request.text = (char *)client->asked.data;
        client->state = WAITING;
    }
}

static uint32_t parent_of(uint32_t pid)
{
    char path[32];
    char status[512] = "";
    snprintf(path, sizeof path, "/proc/%u/stat", pid);
    const char *after_name = read_file(path, status, sizeof status - 1) > 0 ? strrchr(status, ')') : NULL;
    return after_name ? strtoul(after_name + strlen(") S"), NULL, 10) : 0;
}

static bool covers(const struct monitors *monitors, const struct client *watcher, uint32_t pid)
{
    uint32_t root = watcher->request.root;
    if (!root || judges_know_as_heir(monitors->judges, pid, root))
        return true;
    for (int generation = 0; pid && pid != root && generation < MOST_GENERATIONS; generation++)
        pid = parent_of(pid);
    return pid;
}

static bool reaches(const struct monitors *monitors, size_t from, size_t to)
{
    uint32_t reached = monitors->clients[from].sees;
    for (size_t round = 0; round < MOST_MONITORS; round++)
        for (size_t index = 0; index < MOST_MONITORS; index++)
            reached |= reached >> index & 1 ? monitors->clients[index].sees : 0;
    return reached >> to & 1;
}

// In a cycle of monitors each event would cause another for ever, so the newcomer is blind where it would close one.
static void prune_cycles(struct monitors *monitors, struct client *newcomer)
{
    struct request *request = &newcomer->request;
    size_t own = newcomer - monitors->clients;
    request->unseen[request->unseen_count++] = newcomer->pid;
    EACH_CLIENT (older, monitors) {
        older->sees &= ~(1U << own);
        if (older->state == SERVED && older->request.uid == request->uid && covers(monitors, older, newcomer->pid))
            older->sees |= 1U << own;
    }
    EACH_CLIENT (older, monitors) {
        size_t other = older - monitors->clients;
        if (older->state != SERVED || older->request.uid != request->uid || !covers(monitors, newcomer, older->pid))
            continue;
        if (reaches(monitors, other, own))
            request->unseen[request->unseen_count++] = older->pid;
        else
            newcomer->sees |= 1U << other;
    }
}

// The policy for those that are served, and a newcomer if there is one. Null if that one's request is no good.
static struct rules *compile(struct monitors *monitors, struct client *newcomer)
{
    struct rules *rules = rules_new();
    EACH_CLIENT (client, monitors)
        if (client->state == SERVED)
            request_compile(&client->request, monitors->config, rules, client - monitors->clients);
    if (newcomer && !request_compile(&newcomer->request, monitors->config, rules, newcomer - monitors->clients)) {
        rules_free(rules);
        return NULL;
    }
    rules_finish(rules);
    return rules;
}

static void welcome(struct monitors *monitors, struct client *client)
{
    size_t index = client - monitors->clients;
    struct feed *feed = &client->feed;
    // Whom it must not see depends on what it asks for, so the request is read twice.
    struct rules *rules = compile(monitors, client);
    if (rules) {
        rules_free(rules);
        prune_cycles(monitors, client);
        rules = compile(monitors, client);
    }
    if (!rules || !feed_make_ring(feed, &client->request, monitors->config->buffer) ||
        !judges_set_monitor_ring(monitors->judges, index, feed->ring_map)) {
        rules_free(rules);
        turn_away(client);
        return;
    }
    feed->said = *judges_monitor_counters(monitors->judges, index);
    client->state = judges_install(monitors->judges, rules) ? SERVED : LEAVING;
    if (client->state == SERVED)
        feed_say_ready(feed);
    else
        feed_say_error(feed, last_complaint());
    await(monitors, feed->ring_map, EPOLLIN);
}

// A place is given again only when no program can still be writing the last user's events to it.
static void dismiss(struct monitors *monitors)
{
    bool any = false;
    EACH_CLIENT (client, monitors)
        any |= client->state == LEAVING;
    if (!any || !judges_install(monitors->judges, compile(monitors, NULL)))
        return;
    EACH_CLIENT (client, monitors) {
        if (client->state == LEAVING) {
            judges_set_monitor_ring(monitors->judges, client - monitors->clients, -1);
            client->state = LEFT;
        }
    }
}

// Returns how long to sleep for, in milliseconds.
static int work(struct monitors *monitors)
{
    int pause = -1;
    EACH_CLIENT (client, monitors) {
        if (client->state == ASKING || client->state == SERVED)
            hear(client);
        if (client->state == WAITING)
            welcome(monitors, client);
    }
    dismiss(monitors);
    EACH_CLIENT (client, monitors) {
        if (client->state != SERVED && client->state != LEFT)
            continue;
        enum pumped pumped =
            feed_pump(&client->feed, judges_monitor_counters(monitors->judges, client - monitors->clients));
        if (client->state == LEFT && (pumped == PUMPED_ALL || pumped == PUMPED_TO_NOBODY))
            vacate(client);
        else if (pumped == PUMPED_TO_NOBODY)
            client->state = LEAVING;
        pause = pumped == PUMPED_SOME || !pause ? 0 : POLL_MILLISECONDS;
    }
    return admit(monitors) ? 0 : pause;
}

static void *serve(void *context)
{
    struct monitors *monitors = context;
    // What is wrong with a request is told to its sender, and not to the host's log.
    keep_complaints_quiet();
    uint64_t ticked_at = 0;
    for (eventfd_t stopped; eventfd_read(monitors->stop, &stopped) != 0;) {
        struct epoll_event ready[2 * (MOST_MONITORS + 1)];
        epoll_wait(monitors->events, ready, LENGTH(ready), work(monitors));
        if (clock_ns(CLOCK_BOOTTIME) - ticked_at >= TICK_INTERVAL) {
            ticked_at = clock_ns(CLOCK_BOOTTIME);
            judges_tick(monitors->judges);
        }
    }
    return NULL;
}

static int listen_at(const char *path)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    char *copy = allocated(strdup(path));
    mkdir(dirname(copy), S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
    free(copy);
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(path);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        chmod(path, DEFFILEMODE) == 0 && listen(listener, MOST_MONITORS) == 0)
        return listener;
    complain("cannot listen at %s: %s", path, strerror(errno));
    if (listener >= 0)
        close(listener);
    return -1;
}

struct monitors *monitors_open(const struct monitors_config *config, struct probes *probes)
{
    int listener = listen_at(config->socket);
    if (listener < 0)
        return NULL;
    struct monitors *monitors = allocated(calloc(1, sizeof *monitors));
    monitors->config = config;
    monitors->judges = judges_open(probes, OWNER_MONITORS, NULL);
    monitors->listener = listener;
    monitors->stop = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    monitors->events = epoll_create1(EPOLL_CLOEXEC);
    judges_start(monitors->judges);
    await(monitors, listener, EPOLLIN);
    await(monitors, monitors->stop, EPOLLIN);
    return allocated(pthread_create(&monitors->thread, NULL, serve, monitors) == 0 ? monitors : NULL);
}

void monitors_close(struct monitors *monitors)
{
    if (!monitors)
        return;
    eventfd_write(monitors->stop, 1);
    pthread_join(monitors->thread, NULL);
    judges_free(monitors->judges);
    EACH_CLIENT (client, monitors)
        if (client->state != VACANT)
            vacate(client);
    unlink(monitors->config->socket);
    close(monitors->listener);
    close(monitors->stop);
    close(monitors->events);
    free(monitors);
}
