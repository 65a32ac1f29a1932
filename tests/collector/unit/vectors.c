// Writes a fixed recording to standard output; test_vectors.py says what Python must read in it.
// With a folder as its argument, it leaves each record there too, for the fuzzer to start from.

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/stat.h>

#include "harness.h"

#define AT(type, op, milliseconds) {type, op, 0, 7, SECOND + ((milliseconds) * MILLISECOND)}
#define IPV4(address)                                                                                                  \
    {                                                                                                                  \
        .words = { 0, 0, htonl(0xffff), htonl(address) }                                                               \
    }
#define SAY(record, text) say(&(record), sizeof(record), text)

static const struct object_key shell = {500, 2, 40, KIND_PROCESS};
static const struct object_key child = {900, 2, 41, KIND_PROCESS};
static const struct object_key curl = {900, 3, 41, KIND_PROCESS};
static const struct file_identity script = {{12, 0x1122334455667788, 99, KIND_FILE, true}, S_IFREG | 0755, 33};
static const struct file_identity folder = {{13, 0x1122334455667788, 98, KIND_FILE, true}, S_IFDIR | 0700, 0};
static const struct file_identity segment = {{5, 1, 97, KIND_MEMORY}, S_IFREG | 0600, 0};
static const struct object_key connection = {4096, 77, 0, KIND_SOCKET};

static struct harness harness;
static const char *corpus;

static void say(const void *record, size_t size, struct buffer *text)
{
    if (corpus) {
        char *path = xasprintf("%s/%lu", corpus, harness.translator->records);
        FILE *seed = check_alloc(fopen(path, "we"));
        fwrite(&(uint16_t){size + (text ? text->size : 0)}, sizeof(uint16_t), 1, seed);
        fwrite(record, size, 1, seed);
        if (text)
            fwrite(text->data, text->size, 1, seed);
        fclose(seed);
        free(path);
    }
    feed(&harness, record, size, text);
}

static void start_curl(void)
{
    struct buffer text = {};
    struct process_record record = {
        AT(RECORD_PROCESS, OP_FORK, 1), child, shell, {33, 0, 34, 35, 1000, 3}, 40, 1, "sh"};
    record.cwd = add_path(&text, "");
    SAY(record, &text);

    static const char arguments[] = "curl\0\0a\n\xff";
    record.header = (struct record_header)AT(RECORD_PROCESS, OP_EXEC, 2);
    record.process = curl;
    record.parent = child;
    strcpy(record.comm, "curl");
    record.cwd = add_path(&text, "/tmp");
    record.cgroup = add_path(&text, "/docker/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef");
    record.exe = add_path(&text, "/usr/bin/curl");
    record.arguments_size = sizeof arguments;
    buffer_append(&text, arguments, sizeof arguments);
    SAY(record, &text);
}

static void download(void)
{
    struct buffer text = {};
    struct record_header answer = AT(RECORD_DNS, OP_NONE, 3);
    add_dns_answer(&text, "Files");
    SAY(answer, &text);

    struct tuple seen = {IPV4(0x0a000002), IPV4(0xc0000207), 40000, 443, IPPROTO_TCP};
    struct tuple beyond = {IPV4(0xc0000207), IPV4(0xc6336401), 443, 50000, IPPROTO_TCP};
    struct nat_record nat = {AT(RECORD_NAT, OP_NONE, 4), seen, beyond};
    SAY(nat, NULL);
    struct inet_socket_record socket = {AT(RECORD_INET_SOCKET, OP_CONNECT, 5), connection, seen, 4026531840};
    SAY(socket, NULL);
    struct flow_record receive = {AT(RECORD_FLOW, OP_RECEIVE, 9000), connection, curl, SECOND + (6 * MILLISECOND), 300};
    SAY(receive, NULL);
}

static void change_files(void)
{
    struct buffer text = {};
    struct file_record created = {AT(RECORD_FILE, OP_CREATE, 7), script, curl, add_path(&text, "/tmp/a/run.sh")};
    created.path.mount_namespace = 4026532000;
    SAY(created, &text);
    struct rename_record moved = {AT(RECORD_RENAME, OP_RENAME, 8), folder, {}, curl};
    moved.from = add_path(&text, "/tmp/a");
    moved.to = add_path(&text, "/tmp/b");
    SAY(moved, &text);
    struct file_record shared = {AT(RECORD_FILE, OP_NONE, 9), segment, curl, add_path(&text, "/memfd:x")};
    shared.path.flags = PATH_UNROOTED;
    SAY(shared, &text);
    struct mapping_record mapping = {AT(RECORD_MAPPING, OP_MAP, 10), curl, segment.key};
    SAY(mapping, NULL);
}

static void serve_briefly(void)
{
    const struct object_key server = {901, 2, 42, KIND_PROCESS};
    const struct object_key forked = {902, 2, 43, KIND_PROCESS};
    const struct object_key worker = {902, 3, 43, KIND_PROCESS};
    struct process_record starts[] = {
        {AT(RECORD_PROCESS, OP_EXEC, 11000), server, shell, .ppid = 40, .ns_pid = 42, .comm = "one"},
        {AT(RECORD_PROCESS, OP_FORK, 11001), forked, server, .ppid = 42, .ns_pid = 43, .comm = "one"},
        {AT(RECORD_PROCESS, OP_EXEC, 11002), worker, forked, .ppid = 42, .ns_pid = 2, .comm = "two"},
    };
    for (struct process_record *start = starts; start < starts + LENGTH(starts); start++) {
        struct buffer text = {};
        start->credentials = (struct credentials){33, 33, 34, 34, 1000, 3};
        start->cwd = add_path(&text, "/srv");
        start->cgroup = add_path(&text, "/docker/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef");
        if (start->header.op == OP_EXEC) {
            start->exe = add_path(&text, "/bin/box");
            start->arguments_size = strlen(start->comm) + 1;
            buffer_append(&text, start->comm, start->arguments_size);
        }
        SAY(*start, &text);
    }
    struct object_key client = {4097, 78, 0, KIND_SOCKET};
    struct tuple tuple = {IPV4(0x0a000002), IPV4(0xc0000208), 80, 40001, IPPROTO_TCP};
    struct inet_socket_record socket = {AT(RECORD_INET_SOCKET, OP_ACCEPT, 11003), client, tuple, 5};
    SAY(socket, NULL);
    struct flow_record flows[] = {
        {AT(RECORD_FLOW, OP_ACCEPT, 11004), client, worker, 12004 * MILLISECOND, 1},
        {AT(RECORD_FLOW, OP_RECEIVE, 11006), client, worker, 12005 * MILLISECOND, 1, UINT32_MAX},
        {AT(RECORD_FLOW, OP_SEND, 11007), worker, client, 12007 * MILLISECOND, 1, 9},
    };
    flows[1].header.thread++;
    for (size_t i = 0; i < LENGTH(flows); i++) {
        flows[i].header.flags = FLAG_STREAM | FLAG_SERVED;
        SAY(flows[i], NULL);
    }
    flows_release(&harness.translator->flows, harness.stream, UINT64_MAX);
}

int main(int argc, char *argv[])
{
    corpus = argc > 1 ? argv[1] : NULL;
    harness_open(&harness, 1768991639 * SECOND);
    harness.writer.site = "lab";
    start_curl();
    download();
    change_files();
    stream_cut(harness.stream, 11 * SECOND, false);

    struct action_record killing = {AT(RECORD_ACTION, OP_SIGNAL, 10001), shell, curl, {9}};
    SAY(killing, NULL);
    struct exit_record end = {AT(RECORD_EXIT, OP_NONE, 10002), curl, 9};
    SAY(end, NULL);
    stream_lose(harness.stream, LOSS_RING_FULL, 5, 11 * SECOND, 12 * SECOND);
    harness.stream->utc_offset = -250;
    stream_cut(harness.stream, 12 * SECOND, false);
    serve_briefly();
    stream_cut(harness.stream, 13 * SECOND, false);
    stream_cut(harness.stream, 17 * SECOND, true);

    fwrite(harness.frames.data, harness.frames.size, 1, stdout);
    harness_close(&harness);
    return 0;
}
