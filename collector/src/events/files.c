#include "events/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "events/text.h"

void files_free(struct files *files)
{
    buffer_free(&files->path);
    buffer_free(&files->other_path);
}

static void describe(struct batch *batch, const struct file_identity *file, uint64_t at, const struct path_info *info)
{
    struct map facts = batch_describe(batch, &file->key, at);
    pack_uint32(put(facts, "mode"), file->mode);
    pack_int64(put(facts, "inode"), (int64_t)file->key.number);
    pack_uint32(put(facts, "owner"), file->owner);
    if (info->flags)
        pack_true(put(facts, "truncated"));
}

static void add_change(struct batch *batch, const struct file_record *record)
{
    char detail[32];
    enum op op = record->header.op;
    if (op == OP_CHMOD)
        snprintf(detail, sizeof detail, "%04o", record->file.mode & ALLPERMS);
    else if (op == OP_CHOWN)
        snprintf(detail, sizeof detail, "uid %u", record->file.owner);
    batch_add_edge(batch, &record->header, op, &record->actor, &record->file.key,
                   op == OP_CHMOD || op == OP_CHOWN ? detail : NULL);
}

bool files_add(struct files *files, struct batch *batch, const struct file_record *record, struct bytes rest)
{
    if (!take_path(&rest, &record->path, &files->path))
        return false;
    const struct object_key *key = &record->file.key;
    uint64_t at = record->header.time;
    struct bytes path = buffer_bytes(&files->path);
    enum op op = record->header.op;
    // A file that was created and removed within this batch has already been described.
    bool is_known = op == OP_UNLINK && batch_names(batch, key);
    if (key->kind == KIND_FILE && op != OP_CHMOD && op != OP_CHOWN && !record->path.flags && !batch->cause.at) {
        batch_add_file(batch, record, path, is_known);
        return true;
    }
    if (key->kind == KIND_FILE) {
        if (!is_known)
            describe(batch, &record->file, at, &record->path);
        batch_add_name(batch, key, at, path, record->header.flags & FLAG_GONE, record->path.mount_namespace);
    } else if (path.size) {
        pack_bytes(put(batch_describe(batch, key, at), "label"), path);
    }
    if (op != OP_NONE)
        add_change(batch, record);
    return true;
}

static void add_renaming(struct batch *batch, const struct rename_record *record, const struct file_identity *file,
                         struct bytes from, struct bytes to)
{
    uint64_t at = record->header.time;
    describe(batch, file, at, &record->to);
    batch_add_name(batch, &file->key, at, from, true, record->from.mount_namespace);
    batch_add_name(batch, &file->key, at, to, false, record->to.mount_namespace);
    batch_add_edge(batch, &record->header, OP_RENAME, &record->actor, &file->key, NULL);
}

// Readers apply moves in order, so two directories are exchanged by way of a temporary name that no file can have.
static void add_exchange(struct batch *batch, const struct rename_record *record, struct bytes one, struct bytes other)
{
    const struct bytes aside = {(const uint8_t *)"/\0", 2};
    uint64_t at = record->header.time;
    batch_add_move(batch, at - 2, one, aside, record->to.mount_namespace);
    batch_add_move(batch, at - 1, other, one, record->to.mount_namespace);
    batch_add_move(batch, at, aside, other, record->to.mount_namespace);
}

bool files_rename(struct files *files, struct batch *batch, const struct rename_record *record, struct bytes rest)
{
    if (!take_path(&rest, &record->from, &files->path) || !take_path(&rest, &record->to, &files->other_path))
        return false;
    struct bytes source = buffer_bytes(&files->path);
    struct bytes target = buffer_bytes(&files->other_path);
    const struct file_identity *replaced = &record->replaced;
    uint64_t at = record->header.time;
    add_renaming(batch, record, &record->moved, source, target);

    if (record->header.flags & FLAG_EXCHANGE) {
        add_renaming(batch, record, replaced, target, source);
        if (S_ISDIR(record->moved.mode) || S_ISDIR(replaced->mode))
            add_exchange(batch, record, source, target);
        return true;
    }
    if (record->header.flags & FLAG_REPLACES) {
        // A moment earlier, so that the file which now has the name is also the last that was active under it.
        struct record_header before = record->header;
        before.time--;
        describe(batch, replaced, before.time, &record->to);
        batch_add_name(batch, &replaced->key, before.time, target, true, record->to.mount_namespace);
        batch_add_edge(batch, &before, OP_UNLINK, &record->actor, &replaced->key, NULL);
    }
    if (S_ISDIR(record->moved.mode))
        batch_add_move(batch, at, source, target, record->to.mount_namespace);
    return true;
}

void files_add_terminal(struct batch *batch, const struct terminal_record *record)
{
    char label[64];
    const struct object_key *key = &record->terminal;
    snprintf(label, sizeof label, "/dev/pts/%" PRIu64 " %s", (uint64_t)key->scope,
             key->generation ? "output" : "input");
    pack_bytes(put(batch_describe(batch, key, record->header.time), "label"), bytes_of(label));
}
