#include "seal/keys.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/state.h"

#define SECRET_FILE "seal-secret"
#define PUBLIC_FILE "seal-key"

enum { SEED_SIZE = crypto_kdf_KEYBYTES, LEAF = KEY_LEVELS - 1, SECTOR_SIZE = 512 };
enum purpose { TO_SIGN, FOR_CHILDREN, FOR_NEXT };

// At the leaves, `seeds` holds the current key's seed, which a restart needs. Above, it holds the next sibling's.
struct secrets {
    uint32_t period;
    uint8_t seeds[KEY_LEVELS][SEED_SIZE];
};

struct saved_keys {
    struct secrets secrets;
    uint8_t host[ID_SIZE];
    uint8_t host_key[crypto_sign_PUBLICKEYBYTES];
    struct certificate certificates[KEY_LEVELS][CHILDREN];
};

static_assert(sizeof(struct secrets) <= SECTOR_SIZE, "a crash cannot tear the secrets as they are overwritten");

struct keys {
    struct saved_keys saved;
    uint8_t signing_key[crypto_sign_SECRETKEYBYTES];
    char *path;
    int folder; // locked around each use of the file, which two collectors may share
};

struct __attribute__((packed)) certified {
    char context[13];
    uint8_t host[ID_SIZE];
    uint8_t level;
    uint32_t prefix;
    uint8_t key[crypto_sign_PUBLICKEYBYTES];
};

static uint32_t period_of(uint64_t time)
{
    return time >> PERIOD_SHIFT;
}

// The digits of a period, down to that level's.
static uint32_t prefix_of(uint32_t period, int level)
{
    return period >> (DIGIT_BITS * (LEAF - level));
}

static uint32_t digit_of(uint32_t period, int level)
{
    return prefix_of(period, level) % CHILDREN;
}

static void derive(uint8_t *derived, const uint8_t *seed, enum purpose purpose)
{
    uint8_t result[SEED_SIZE];
    crypto_kdf_derive_from_key(result, sizeof result, purpose, "backtrai", seed);
    memcpy(derived, result, sizeof result);
    sodium_memzero(result, sizeof result);
}

static void skip(uint8_t *seed, uint32_t siblings)
{
    while (siblings--)
        derive(seed, seed, FOR_NEXT);
}

static void make_pair(uint8_t *public_key, uint8_t *secret_key, const uint8_t *seed)
{
    uint8_t own[SEED_SIZE];
    derive(own, seed, TO_SIGN);
    crypto_sign_seed_keypair(public_key, secret_key, own);
    sodium_memzero(own, sizeof own);
}

// Certifies the children of `parent` from the current period's on, and leaves that one's seed at their level.
static void open_level(struct saved_keys *saved, int level, const uint8_t *parent)
{
    uint8_t parent_key[crypto_sign_SECRETKEYBYTES];
    uint8_t child_key[crypto_sign_SECRETKEYBYTES];
    uint8_t seed[SEED_SIZE];
    uint32_t period = saved->secrets.period;
    struct certified claim = {.level = level, .prefix = prefix_of(period, level)};
    memcpy(claim.context, "backtrail key", sizeof claim.context);
    memcpy(claim.host, saved->host, ID_SIZE);

    make_pair(claim.key, parent_key, parent);
    derive(seed, parent, FOR_CHILDREN);
    skip(seed, digit_of(period, level));
    memcpy(saved->secrets.seeds[level], seed, sizeof seed);
    for (uint32_t digit = digit_of(period, level); digit < CHILDREN; digit++, claim.prefix++) {
        struct certificate *certificate = &saved->certificates[level][digit];
        make_pair(claim.key, child_key, seed);
        memcpy(certificate->key, claim.key, sizeof claim.key);
        crypto_sign_detached(certificate->signature, NULL, (uint8_t *)&claim, sizeof claim, parent_key);
        skip(seed, 1);
    }
    sodium_memzero(parent_key, sizeof parent_key);
    sodium_memzero(child_key, sizeof child_key);
    sodium_memzero(seed, sizeof seed);
}

// Given the seed of the current key at `level`, opens all levels below it.
static void descend(struct saved_keys *saved, int level)
{
    for (; level < LEAF; level++) {
        open_level(saved, level + 1, saved->secrets.seeds[level]);
        skip(saved->secrets.seeds[level], 1);
    }
}

// libsodium leaves copies of what it worked on in the stack below us.
static void load_leaf_key(struct keys *keys)
{
    uint8_t public_key[crypto_sign_PUBLICKEYBYTES];
    make_pair(public_key, keys->signing_key, keys->saved.secrets.seeds[LEAF]);
    sodium_stackzero(16 * KIB);
}

static struct bytes bytes_to_save(const struct keys *keys)
{
    return (struct bytes){(const uint8_t *)&keys->saved, sizeof keys->saved};
}

static bool create(struct keys *keys, const uint8_t *host, uint32_t period)
{
    struct saved_keys *saved = &keys->saved;
    uint8_t root[SEED_SIZE];
    randombytes_buf(root, sizeof root);
    saved->secrets.period = period;
    memcpy(saved->host, host, ID_SIZE);
    make_pair(saved->host_key, keys->signing_key, root);
    open_level(saved, 0, root);
    sodium_memzero(root, sizeof root);
    descend(saved, 0);
    return state_save(keys->path, bytes_to_save(keys), false) ||
           log_error("cannot write %s: %s", keys->path, strerror(errno));
}

static bool load(struct keys *keys, const uint8_t *host, uint32_t period)
{
    long size = read_file(keys->path, &keys->saved, sizeof keys->saved);
    if (size < 0 && errno == ENOENT)
        return create(keys, host, period);
    if (size < 0)
        return log_error("cannot read %s: %s", keys->path, strerror(errno));
    return (size == sizeof keys->saved && memcmp(keys->saved.host, host, ID_SIZE) == 0) ||
           log_error("%s is damaged, or another host's; remove it to make a new key, and enrol that", keys->path);
}

static bool publish(const struct keys *keys, const char *folder)
{
    char text[(2 * crypto_sign_PUBLICKEYBYTES) + 1];
    char there[sizeof text];
    sodium_bin2hex(text, sizeof text, keys->saved.host_key, sizeof keys->saved.host_key);
    text[sizeof text - 1] = '\n';
    char *path = xasprintf("%s/" PUBLIC_FILE, folder);
    bool published = (read_file(path, there, sizeof there) == sizeof there && memcmp(text, there, sizeof text) == 0) ||
                     state_save(path, (struct bytes){(uint8_t *)text, sizeof text}, true) ||
                     log_error("cannot write %s: %s", path, strerror(errno));
    free(path);
    return published;
}

struct keys *keys_open(const char *folder, const uint8_t host[ID_SIZE], uint64_t time)
{
    // This memory is kept out of swap and core dumps. It is aligned as its size is.
    struct keys *keys = check_alloc(sodium_malloc(sizeof *keys));
    sodium_memzero(keys, sizeof *keys);
    keys->path = xasprintf("%s/" SECRET_FILE, folder);
    keys->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(keys->folder, LOCK_EX);
    bool ready = load(keys, host, period_of(time)) && publish(keys, folder);
    flock(keys->folder, LOCK_UN);
    if (!ready) {
        keys_free(keys);
        return NULL;
    }
    load_leaf_key(keys);
    if (period_of(time) < keys->saved.secrets.period)
        log_error("the clock is behind the sealing key; frames will not verify until it has caught up");
    keys_advance(keys, time);
    return keys;
}

void keys_free(struct keys *keys)
{
    if (keys->folder >= 0)
        close(keys->folder);
    free(keys->path);
    sodium_free(keys);
}

// Old secrets are overwritten where they lie, since the blocks of a file that was replaced stay on the disk.
static bool overwrite(const struct keys *keys, int file)
{
    const struct secrets *current = &keys->saved.secrets;
    uint32_t stored = 0;
    if (pread(file, &stored, sizeof stored, 0) != sizeof stored)
        return false;
    if (stored >= current->period)
        return true;
    if (prefix_of(stored, LEAF - 1) == prefix_of(current->period, LEAF - 1))
        return pwrite(file, current, sizeof *current, 0) == sizeof *current &&
               sync_file_range(file, 0, sizeof *current, SYNC_FILE_RANGE_WRITE) == 0;
    return state_save(keys->path, bytes_to_save(keys), true) && fsync(keys->folder) == 0 &&
           pwrite(file, &(struct secrets){}, sizeof *current, 0) == sizeof *current && fdatasync(file) == 0;
}

static void store(const struct keys *keys)
{
    flock(keys->folder, LOCK_EX);
    int file = open(keys->path, O_RDWR | O_CLOEXEC);
    if (file < 0 || !overwrite(keys, file))
        log_error("cannot erase the old key in %s: %s", keys->path, strerror(errno));
    if (file >= 0)
        close(file);
    flock(keys->folder, LOCK_UN);
}

void keys_advance(struct keys *keys, uint64_t time)
{
    struct secrets *secrets = &keys->saved.secrets;
    uint32_t period = period_of(time);
    if (period <= secrets->period)
        return;
    int level = 0;
    while (prefix_of(period, level) == prefix_of(secrets->period, level))
        level++;
    skip(secrets->seeds[level], digit_of(period, level) - digit_of(secrets->period, level) - (level < LEAF));
    secrets->period = period;
    descend(&keys->saved, level);
    load_leaf_key(keys);
    store(keys);
}

struct key_path keys_path(const struct keys *keys)
{
    struct key_path path = {.period = keys->saved.secrets.period};
    memcpy(path.host_key, keys->saved.host_key, sizeof path.host_key);
    for (int level = 0; level < KEY_LEVELS; level++)
        path.certificates[level] = keys->saved.certificates[level][digit_of(path.period, level)];
    return path;
}

void keys_sign(struct keys *keys, struct bytes message, uint8_t signature[crypto_sign_BYTES])
{
    crypto_sign_detached(signature, NULL, message.data, message.size, keys->signing_key);
}
