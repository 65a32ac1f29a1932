#include "events/causes.h"

#include <sys/param.h>

#define PATIENCE (10 * SECOND)          // for which a request can still explain a deed
#define LONG_POLL (100 * MILLISECOND)   // a reply that took this long brings new work, as a queue's does
#define RETELLING_INTERVAL (5 * SECOND) // so that a reader need not look far back for a send's cause

static const struct inflow no_request;

static inline struct thread *find_thread(struct causes *causes, uint32_t id, const struct object_key *process)
{
    struct thread *thread = &causes->threads[id % THREAD_SLOTS];
    return thread->id == id && same_object(&thread->process, process) ? thread : NULL;
}

static struct thread *enter_thread(struct causes *causes, uint32_t id, const struct object_key *process)
{
    struct thread *thread = &causes->threads[id % THREAD_SLOTS];
    if (!find_thread(causes, id, process))
        *thread = (struct thread){id, .process = *process};
    return thread;
}

static inline struct channel *set_of(struct causes *causes, const struct object_key *key)
{
    size_t set = mix(key->number + key->scope, key->generation) % (CHANNEL_SLOTS / CHANNEL_WAYS);
    return &causes->channels[set * CHANNEL_WAYS];
}

static inline struct channel *find_channel(struct causes *causes, const struct object_key *key)
{
    struct channel *set = set_of(causes, key);
    for (struct channel *it = set; it < set + CHANNEL_WAYS; it++)
        if (it->key.number == key->number && same_object(&it->key, key))
            return it;
    return NULL;
}

// Returns when the channel was last used, or a later time if a request or a reply is still due on it.
static inline uint64_t needed_until(const struct channel *channel)
{
    bool is_waiting = channel->state != ANSWERED || channel->awaits_reply || channel->connecting;
    return MAX(MAX(channel->received_at, channel->sent_at), channel->asked.at) + (is_waiting ? PATIENCE : 0);
}

static inline struct channel *enter_channel(struct causes *causes, const struct object_key *key)
{
    struct channel *channel = find_channel(causes, key);
    if (channel)
        return channel;
    struct channel *set = channel = set_of(causes, key);
    for (struct channel *it = set + 1; it < set + CHANNEL_WAYS; it++)
        if (needed_until(it) < needed_until(channel))
            channel = it;
    *channel = (struct channel){*key};
    return channel;
}

// Returns the client's connection, if this is still its latest request.
static inline struct channel *client_of(struct causes *causes, const struct inflow *request)
{
    struct channel *client = request->served && !request->is_over ? find_channel(causes, &request->source) : NULL;
    return client && client->received_at == request->at ? client : NULL;
}

static inline enum request_state state_of(struct causes *causes, const struct inflow *request)
{
    const struct channel *client = client_of(causes, request);
    return client ? client->state : ANSWERED;
}

static bool is_recent(const struct inflow *request, uint64_t now)
{
    return request->at + PATIENCE > now;
}

// It takes the place of an earlier one from the same source, or else of the oldest that waits for nothing.
static void push(struct causes *causes, struct thread *thread, const struct inflow *request)
{
    struct inflow *recent = thread->recent;
    size_t leaving = 0;
    while (leaving < RECENT_REQUESTS && recent[leaving].at && !recent[leaving].handed &&
           !same_object(&recent[leaving].source, &request->source))
        leaving++;
    if (leaving == RECENT_REQUESTS) {
        leaving--;
        while (leaving && state_of(causes, &recent[leaving]) == PENDING && is_recent(&recent[leaving], request->at))
            leaving--;
        leaving = leaving ? leaving : RECENT_REQUESTS - 1;
    }
    memmove(recent + 1, recent, leaving * sizeof *recent);
    recent[0] = *request;
}

static void hand(struct causes *causes, struct thread *worker, const struct inflow *request)
{
    struct inflow handed = *request;
    handed.handed = handed.guessed = true;
    client_of(causes, request)->claimed = true;
    push(causes, worker, &handed);
}

// A pool's thread that finds work queued takes it without being woken, oldest first.
static void take_queued(struct causes *causes, struct thread *worker, uint64_t now)
{
    const struct thread *dispatcher = find_thread(causes, worker->dispatcher, &worker->process);
    for (size_t place = RECENT_REQUESTS; dispatcher && place--;) {
        const struct inflow *request = &dispatcher->recent[place];
        const struct channel *client = client_of(causes, request);
        if (client && client->state == PENDING && !client->claimed && is_recent(request, now)) {
            hand(causes, worker, request);
            return;
        }
    }
}

// Returns the latest request that still waits for the thread, or else the latest of all.
static struct inflow choose(struct causes *causes, struct thread *thread, uint64_t now)
{
    const struct inflow *latest = NULL;
    const struct inflow *waiting = NULL;
    bool has_rival = false;
    for (const struct inflow *it = thread->recent; it < thread->recent + RECENT_REQUESTS && it->at; it++) {
        if (it->at > now || it->at < causes->valid_from)
            continue;
        latest = latest ? latest : it;
        if ((it == latest || is_recent(it, now)) && state_of(causes, it) == PENDING) {
            has_rival |= waiting != NULL;
            waiting = waiting ? waiting : it;
        }
    }
    if (!latest)
        return no_request;
    bool is_answered = latest->served && !waiting && state_of(causes, latest) == ANSWERED;
    if (is_answered && (latest->handed || !is_recent(latest, now)))
        return no_request;
    struct inflow chosen = *(latest->served && waiting ? waiting : latest);
    chosen.guessed |= has_rival || !is_recent(&chosen, now) || waiting != (latest->served ? latest : NULL);
    return chosen;
}

// An event loop may act for an earlier request at any time, but it passes a request on as soon as it has read it.
static struct inflow cause_of_deed(struct causes *causes, struct thread *thread, uint64_t now)
{
    if (thread->recent[0].handed && state_of(causes, thread->recent) == ANSWERED)
        take_queued(causes, thread, now);
    struct inflow cause = choose(causes, thread, now);
    cause.guessed |= thread->interleaves;
    return cause;
}

static void take_request(struct causes *causes, struct thread *thread, const struct inflow *request)
{
    for (const struct inflow *it = thread->recent; it < thread->recent + 2 && !thread->interleaves; it++)
        thread->interleaves =
            !it->handed && !same_object(&it->source, &request->source) && state_of(causes, it) != ANSWERED;
    struct channel *client = enter_channel(causes, &request->source);
    if (client->state == ANSWERED)
        client->turn = request->at;
    client->received_at = request->at;
    client->state = PENDING;
    client->claimed = false;
    thread->accepted.at = 0;
    push(causes, thread, request);
}

// A reply lets the thread go on with the request for which it asked. Without one, the reply is itself the work.
static void take_reply(struct causes *causes, struct thread *thread, const struct inflow *reply)
{
    struct channel *server = enter_channel(causes, &reply->source);
    struct inflow *latest = thread->recent;
    server->has_replied = true;
    server->awaits_reply = false;
    if (server->asked.at) {
        struct channel *client = client_of(causes, &server->asked);
        if (client && client->state == FORWARDED)
            client->state = PENDING;
        push(causes, thread, &server->asked);
    } else if (!latest->at || same_object(&latest->source, &reply->source)) {
        *latest = *reply;
    } else if (latest->served ? !is_recent(latest, reply->at) : reply->at - server->sent_at >= LONG_POLL) {
        push(causes, thread, reply);
    } else if (!latest->served) {
        latest->guessed = true;
    }
}

// Most pipes carry a command's output, or wake their own writer. One is a cause only while what another thread wrote
// into it had a cause.
static void take_pipe_read(struct causes *causes, const struct flow_record *record, struct inflow *read)
{
    struct channel *pipe = find_channel(causes, &record->source);
    struct thread *thread = find_thread(causes, read->thread, &record->target);
    if (pipe)
        pipe->is_own = pipe->sender == read->thread;
    if (pipe && pipe->asked.at && !pipe->is_own) {
        read->guessed = pipe->asked.guessed;
        pipe->awaits_reply = false;
        push(causes, enter_thread(causes, read->thread, &record->target), read);
    } else if (thread && same_object(&thread->recent[0].source, &record->source)) {
        memset(thread->recent, 0, sizeof thread->recent);
    }
}

void causes_take_inflow(struct causes *causes, const struct flow_record *record, bool reported)
{
    const struct record_header *header = &record->header;
    bool is_pipe = header->op == OP_READ && record->source.kind == KIND_PIPE;
    bool is_connection = (header->op == OP_RECEIVE || header->op == OP_ACCEPT) && header->flags & FLAG_STREAM;
    if (!is_pipe && !is_connection)
        return;
    bool continues = record->count > 1;
    struct inflow request = {record->source,
                             continues ? header->time : record->first,
                             header->thread,
                             record->position,
                             header->op,
                             header->flags & FLAG_SERVED,
                             reported && !continues};
    if (is_pipe) {
        take_pipe_read(causes, record, &request);
        return;
    }
    struct thread *thread = enter_thread(causes, header->thread, &record->target);
    if (header->op == OP_ACCEPT) {
        request.guessed = thread->accepted.at || (thread->recent[0].served && is_recent(thread->recent, request.at));
        thread->accepted = request;
    } else if (request.served) {
        take_request(causes, thread, &request);
    } else {
        take_reply(causes, thread, &request);
    }
}

// An answer has no cause but its own request. Yet a broker or a queue answers one client because of another, whose
// request then came later and still waits.
static struct inflow cause_of_answer(struct causes *causes, struct thread *thread, struct channel *client, uint64_t now)
{
    struct inflow cause = no_request;
    client->state = ANSWERED;
    if (thread && same_object(&thread->recent[0].source, &client->key)) {
        thread->recent[0].is_over = true;
        if (thread->recent[0].handed)
            take_queued(causes, thread, now);
    } else if (thread) {
        cause = choose(causes, thread, now);
        cause.guessed = true;
    }
    bool came_later = cause.at > MAX(client->received_at, client->sent_at);
    return came_later && !cause.handed && state_of(causes, &cause) == PENDING ? cause : no_request;
}

static struct inflow cause_of_question(struct causes *causes, struct thread *thread, struct channel *server,
                                       const struct flow_record *record)
{
    enum op op = record->header.op;
    struct inflow cause = server->connecting ? server->asked : no_request;
    if (!cause.at && thread)
        cause = choose(causes, thread, record->first);
    struct channel *client = client_of(causes, &cause);
    // A line for a log goes through a pipe or a Unix socket after the answer, and is never replied to.
    bool has_replies = record->position || server->has_replied || op == OP_CONNECT || server->connecting;
    if (!cause.served || server->is_own || (!has_replies && state_of(causes, &cause) != PENDING))
        cause = no_request;
    else if (client && client->state == PENDING && has_replies)
        client->state = FORWARDED;

    bool overtakes = server->awaits_reply && server->asked.at && !same_object(&server->asked.source, &cause.source);
    server->asked = cause;
    server->asked.guessed |= overtakes;
    server->connecting = op == OP_CONNECT;
    server->awaits_reply = op != OP_CONNECT;
    return cause;
}

// A file that was made for a request is still written for it, whichever thread of a pool does that.
static struct inflow cause_of_write(struct causes *causes, struct thread *thread, const struct flow_record *record)
{
    struct inflow cause = cause_of_deed(causes, thread, record->first);
    const struct channel *file = cause.at && !cause.guessed ? NULL : find_channel(causes, &record->target);
    bool is_own = file && same_object(&file->owner, &record->source);
    return is_own && state_of(causes, &file->asked) != ANSWERED ? file->asked : cause;
}

bool causes_take_outflow(struct causes *causes, const struct flow_record *record, struct inflow *cause)
{
    const struct record_header *header = &record->header;
    struct thread *thread = find_thread(causes, header->thread, &record->source);
    cause->at = 0;
    if (record->target.kind != KIND_PIPE && !(header->flags & FLAG_STREAM)) {
        if (thread)
            *cause = cause_of_write(causes, thread, record);
        return false;
    }
    if (!thread && !find_channel(causes, &record->target) && !(header->flags & FLAG_STREAM))
        return false;

    struct channel *channel = enter_channel(causes, &record->target);
    *cause = header->flags & FLAG_SERVED ? cause_of_answer(causes, thread, channel, record->first)
                                         : cause_of_question(causes, thread, channel, record);
    channel->sent_at = header->time;
    channel->sender = header->thread;
    const struct channel *client = client_of(causes, cause);
    uint64_t turn = client ? client->turn : cause->at;
    if (turn == channel->told_turn && (!turn || header->time - channel->told_at < RETELLING_INTERVAL))
        return false;
    // A connect tells nothing of the bytes that follow it.
    channel->told_turn = header->op == OP_CONNECT ? 0 : turn;
    channel->told_at = header->time;
    return true;
}

// A thread that is in the middle of its own request was only waiting for a lock.
void causes_take_wake(struct causes *causes, const struct wake_record *record)
{
    struct thread *waker = &causes->threads[record->header.thread % THREAD_SLOTS];
    if (waker->id != record->header.thread || record->woken % THREAD_SLOTS == waker->id % THREAD_SLOTS)
        return;
    struct inflow request = choose(causes, waker, record->header.time);
    if (request.handed || state_of(causes, &request) != PENDING)
        return;
    struct thread *woken = enter_thread(causes, record->woken, &waker->process);
    if (woken->recent[0].handed || state_of(causes, woken->recent) == ANSWERED) {
        woken->dispatcher = waker->id;
        hand(causes, woken, &request);
    }
}

struct cause causes_cite(struct batch *batch, struct inflow *request, const struct object_key *process)
{
    if (request->at && !request->reported) {
        struct flow flow = {request->op,     &request->source,
                            process,         request->at,
                            request->at,     1,
                            request->thread, .position = request->position};
        batch_add_flow(batch, &flow);
        request->reported = true;
    }
    return (struct cause){request->at, request->at && request->guessed};
}

void causes_take_news(struct causes *causes, struct batch *batch, const struct flow_record *read)
{
    struct thread *thread = find_thread(causes, read->header.thread, &read->target);
    if (!thread)
        return;
    thread->has_news = true;
    if (state_of(causes, thread->recent) == PENDING)
        causes_cite(batch, thread->recent, &thread->process);
}

bool causes_tells_news(struct causes *causes, const struct flow_record *send)
{
    struct thread *thread = find_thread(causes, send->header.thread, &send->source);
    if (!thread) {
        // A thread that has only ever sent is entered now, so that its next read is noticed.
        enter_thread(causes, send->header.thread, &send->source);
        return false;
    }
    bool had_news = thread->has_news;
    thread->has_news = false;
    return had_news;
}

static void report_rivals(struct causes *causes, struct batch *batch, struct thread *thread, bool all, uint64_t now)
{
    for (struct inflow *it = thread->recent; it < thread->recent + RECENT_REQUESTS; it++)
        if (it->served && is_recent(it, now) && (all || state_of(causes, it) != ANSWERED))
            causes_cite(batch, it, &thread->process);
}

struct cause causes_explain(struct causes *causes, struct batch *batch, const struct record_header *header,
                            const struct object_key *process, const struct object_key *target)
{
    struct thread *thread = find_thread(causes, header->thread, process);
    if (!thread)
        return (struct cause){};
    struct inflow cause = cause_of_deed(causes, thread, header->time);
    enum request_state state = state_of(causes, &cause);
    // A forking server hands a connection to its child before anything is read from it.
    if (header->op == OP_FORK && state != PENDING && thread->accepted.at > causes->valid_from &&
        is_recent(&thread->accepted, header->time)) {
        cause = thread->accepted;
        thread->accepted.at = 0;
    }
    if (cause.guessed) {
        struct thread *dispatcher = cause.handed ? find_thread(causes, thread->dispatcher, process) : NULL;
        report_rivals(causes, batch, dispatcher ? dispatcher : thread, state == ANSWERED, header->time);
    }
    struct cause cited = causes_cite(batch, &cause, process);
    if (header->op == OP_CREATE && cause.served) {
        struct channel *file = enter_channel(causes, target);
        file->owner = *process;
        file->asked = cause;
    }
    return cited;
}
