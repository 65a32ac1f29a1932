#include "policy/object_table.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/host_files.h"

enum { ROOM_FOR_FILES = 1 << 15, MAX_HASHES = 1 << 20, MAX_SCANNED = 20000 };

static bool add_mark(int table, struct mark_key key, const struct mark *added)
{
    struct mark old = {};
    bpf_map_lookup_elem(table, &key, &old);
    struct mark mark = {old.under | added->under, old.except | added->except, old.programs | added->programs,
                        old.ancestors | added->ancestors};
    return memcmp(&mark, &old, sizeof mark) == 0 || bpf_map_update_elem(table, &key, &mark, BPF_ANY) == 0;
}

// Closes the file. One that failed to open has no key.
static bool take_key(int file, struct identifier identifier, struct mark_key *key)
{
    if (file < 0)
        return false;
    *key = identifier.identify(identifier.context, file);
    close(file);
    return true;
}

// A user's path follows no link, or it could tell them where one leads that they may not read.
void object_table_refresh(int table, struct rules *rules, struct identifier identifier)
{
    EACH (struct named, named, &rules->named) {
        struct mark_key key = {strtoul(named->text, NULL, 10), PID_SCOPE};
        bool found = named->text[0] != '/' || take_key(open_path(named->text, !rules->untrusted), identifier, &key);
        if (found && memcmp(&key, &named->marked, sizeof key) != 0 && add_mark(table, key, &named->mark))
            named->marked = key;
    }
}

// A file with a second name outside the folder would not be found under it by that name.
static void mark_linked_files(int table, const char *path, uint64_t rules, struct identifier identifier,
                              size_t *allowance)
{
    int folder = open_path(path, true);
    if (folder < 0)
        return;
    struct fd_path top = fd_path_of(folder);
    FTS *tree = fts_open((char *[]){top.text, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (FTSENT *entry; tree && *allowance && (entry = fts_read(tree));) {
        if (!--*allowance)
            log_error("the rules' folders hold over %d files; older hard links into %s and later ones are not covered",
                      MAX_SCANNED, path);
        uint64_t covering = entry->fts_level ? (uint64_t)entry->fts_parent->fts_number : rules;
        const char *below = entry->fts_level ? entry->fts_path + strlen(top.text) + 1 : ".";
        struct mark_key key;
        if (entry->fts_info == FTS_D) {
            struct mark mark = {};
            if (take_key(open_path_below(folder, below), identifier, &key))
                bpf_map_lookup_elem(table, &key, &mark);
            entry->fts_number = (long)(covering & ~mark.except);
            if (!entry->fts_number)
                fts_set(tree, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_F && entry->fts_statp->st_nlink > 1 &&
                   take_key(open_path_below(folder, below), identifier, &key)) {
            add_mark(table, key, &(struct mark){.under = covering});
        }
    }
    if (tree)
        fts_close(tree);
    close(folder);
}

static FILE *open_list(const char *path)
{
    int found = open_path(path, true);
    if (found < 0)
        return NULL;
    FILE *file = fopen(fd_path_of(found).text, "re");
    close(found);
    return file;
}

// A line of sha256sum's starts with a backslash if the name after the hash is escaped.
static bool read_hashes(const struct known_list *list, struct buffer *hashes)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    FILE *file = open_list(list->path);
    if (!file)
        return log_error("%s: cannot read %s: %s", list->origin, list->path, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    bool good = true;
    for (size_t number = 1; good && getline(&line, &capacity, file) > 0; number++) {
        const char *text =
            line + (strncmp(line, byte_order_mark, strlen(byte_order_mark)) ? 0 : strlen(byte_order_mark));
        text += strspn(text, " \t\r\n\\");
        struct known_hash hash = {.rule = list->rule};
        if (!*text || *text == '#')
            continue;
        if (strcspn(text, " \t\r\n") != 2 * SHA256_SIZE || !parse_hash(text, &hash.key))
            good = log_error("%s:%zu: the line does not start with a SHA-256", list->path, number);
        else if (hashes->size == MAX_HASHES * sizeof hash)
            good = log_error("%s: the lists hold more than %d hashes", list->origin, MAX_HASHES);
        buffer_append(hashes, &hash, sizeof hash);
    }
    if (good && ferror(file))
        good = log_error("%s: cannot read %s: %s", list->origin, list->path, strerror(errno));
    free(line);
    fclose(file);
    return good;
}

static int make_table(const struct buffer *hashes)
{
    struct bpf_map_create_opts options = {.sz = sizeof options, .map_flags = BPF_F_NO_PREALLOC};
    int table = bpf_map_create(BPF_MAP_TYPE_HASH, "marks", sizeof(struct mark_key), sizeof(struct mark),
                               ROOM_FOR_FILES + (hashes->size / sizeof(struct known_hash)), &options);
    bool made = table >= 0;
    EACH (struct known_hash, hash, hashes)
        made = made && add_mark(table, hash->key, &(struct mark){.except = hash->rule});
    if (made)
        return table;
    log_error("cannot make the rules' table: %s", strerror(errno));
    if (table >= 0)
        close(table);
    return -1;
}

int object_table_create(struct rules *rules, struct identifier identifier)
{
    struct buffer hashes = {};
    bool good = true;
    EACH (struct named, named, &rules->named)
        good = good && (named->text[0] != '/' || host_root_is_mounted());
    buffer_add(&hashes, buffer_bytes(&rules->hashes));
    EACH (struct known_list, list, &rules->lists)
        good = good && read_hashes(list, &hashes);
    int table = good ? make_table(&hashes) : -1;
    buffer_free(&hashes);
    if (table < 0)
        return -1;

    object_table_refresh(table, rules, identifier);
    size_t allowance = MAX_SCANNED;
    EACH (struct named, named, &rules->named)
        if (named->mark.under & rules->policy.deciding && !rules->untrusted)
            mark_linked_files(table, named->text, named->mark.under & rules->policy.deciding, identifier, &allowance);
    return table;
}
