#include "core/state.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/host_files.h"

enum { FIRMWARE_ID = 1, SYSTEMD_ID };

struct machine_id {
    uint8_t source; // or 0, if the machine has no id
    uint8_t digest[ID_SIZE];
};

struct saved_clock {
    uint8_t boot[ID_SIZE];
    uint64_t offset;
};

bool state_save(const char *path, struct bytes content, bool replace)
{
    char *draft = xasprintf("%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    bool saved = file >= 0 && append_whole(file, content) && fsync(file) == 0 &&
                 (replace ? rename(draft, path) : link(draft, path)) == 0;
    int cause = errno;
    if (file >= 0) {
        close(file);
        unlink(draft);
    }
    free(draft);
    errno = cause;
    return saved;
}

static bool read_id(const char *path, uint8_t id[ID_SIZE])
{
    char text[64];
    size_t size = 0;
    long length = read_file(path, text, sizeof text);
    if (length < 0)
        return log_error("cannot read %s: %s", path, strerror(errno));
    if (sodium_hex2bin(id, ID_SIZE, text, length, "-\r\n ", &size, NULL) != 0 || size != ID_SIZE)
        return log_error("%s does not hold an id of 32 hex digits", path);
    return true;
}

static bool make_host_id(const char *path)
{
    uint8_t id[ID_SIZE];
    char text[(2 * ID_SIZE) + 1];
    randombytes_buf(id, sizeof id);
    sodium_bin2hex(text, sizeof text, id, sizeof id);
    text[sizeof text - 1] = '\n';
    // Of two collectors that start at once, one makes the id and both use it.
    return state_save(path, (struct bytes){(uint8_t *)text, sizeof text}, false) || errno == EEXIST ||
           log_error("cannot write %s: %s", path, strerror(errno));
}

// Returns a digest of the firmware's id for this machine, which a hypervisor makes afresh for each clone. Where there
// is none, systemd's id stands in.
static struct machine_id identify_machine(void)
{
    struct machine_id id = {FIRMWARE_ID};
    uint8_t text[64];
    long size = read_file("/sys/class/dmi/id/product_uuid", text, sizeof text);
    int file = size > 0 ? -1 : open_path("/etc/machine-id", true);
    if (file >= 0) {
        id.source = SYSTEMD_ID;
        size = read_file(fd_path_of(file).text, text, sizeof text);
        close(file);
    }
    if (size < 2 * ID_SIZE)
        return (struct machine_id){};
    crypto_generichash(id.digest, sizeof id.digest, text, size, NULL, 0);
    return id;
}

// A state folder that was copied with a machine's image must not make the clones one host, or let them share a key.
static bool forget_other_machine(const char *folder)
{
    static const char *const identifying[] = {"seal-secret", "seal-key", "host-id"};
    struct machine_id current = identify_machine();
    struct machine_id saved = {};
    char *path = xasprintf("%s/machine", folder);
    read_file(path, &saved, sizeof saved);
    bool changed = current.source && memcmp(&saved, &current, sizeof saved) != 0;
    if (changed && saved.source == current.source) {
        log_error("%s comes from another machine, so this one gets a host id and a key of its own", folder);
        for (size_t i = 0; i < LENGTH(identifying); i++) {
            char *old = xasprintf("%s/%s", folder, identifying[i]);
            unlink(old);
            free(old);
        }
    }
    bool noted = !changed || state_save(path, (struct bytes){(uint8_t *)&current, sizeof current}, true) ||
                 log_error("cannot write %s: %s", path, strerror(errno));
    free(path);
    return noted;
}

bool state_identify(const char *folder, struct writer *writer)
{
    if (sodium_init() < 0)
        return log_error("libsodium cannot start");
    if (mkdir(folder, S_IRWXU) != 0 && errno != EEXIST)
        return log_error("cannot make the state folder %s: %s; run as root, or set state_dir", folder, strerror(errno));
    if (!forget_other_machine(folder))
        return false;
    randombytes_buf(writer->run, ID_SIZE);
    char *path = xasprintf("%s/host-id", folder);
    bool known = (access(path, F_OK) == 0 || make_host_id(path)) && read_id(path, writer->host) &&
                 read_id("/proc/sys/kernel/random/boot_id", writer->boot);
    free(path);
    return known;
}

int64_t boottime_to_utc(void)
{
    return (int64_t)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME));
}

uint64_t state_clock_offset(const char *folder, const struct writer *writer)
{
    int64_t distance = boottime_to_utc();
    char *path = xasprintf("%s/clock", folder);
    struct saved_clock clock;
    if (read_file(path, &clock, sizeof clock) != sizeof clock || memcmp(clock.boot, writer->boot, ID_SIZE) != 0 ||
        distance > (int64_t)(clock.offset + CLOCK_LEAP)) {
        clock.offset = distance > 0 ? distance : 0;
        memcpy(clock.boot, writer->boot, ID_SIZE);
        if (!state_save(path, (struct bytes){(uint8_t *)&clock, sizeof clock}, true))
            log_error("cannot write %s: %s", path, strerror(errno));
    }
    free(path);
    return clock.offset;
}
