#include "core/preflight.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { KERNEL_ENOTSUPP = 524 };

static bool has_function(const struct btf *types, const char *name)
{
    return btf__find_by_name_kind(types, name, BTF_KIND_FUNC) > 0;
}

static bool read_line(const char *path, char *line, size_t capacity)
{
    long size = read_file(path, line, capacity - 1);
    line[size > 0 ? size : 0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return size > 0;
}

static bool lists_bpf(const char *modules)
{
    for (const char *name = modules; name; name = strchr(name, ',') ? strchr(name, ',') + 1 : NULL)
        if (strncmp(name, "bpf", 3) == 0 && (name[3] == ',' || name[3] == '\0'))
            return true;
    return false;
}

bool kernel_is_supported(const struct btf *types)
{
    if (!types)
        return log_error("this kernel has no BTF in /sys/kernel/btf/vmlinux; use one built with CONFIG_DEBUG_INFO_BTF, "
                         "as those of Debian 12 and later are");
    if (!has_function(types, "bpf_lsm_file_open"))
        return log_error("this kernel has no BPF-LSM; use one built with CONFIG_BPF_LSM");
    if (!has_function(types, "bpf_user_ringbuf_drain"))
        return log_error("this kernel is too old; use Linux 6.1 or later");
    // Containers often lack securityfs. Then the echo tells.
    char modules[256];
    if (read_line("/sys/kernel/security/lsm", modules, sizeof modules) && !lists_bpf(modules))
        return log_error(
            "BPF-LSM is built in but not switched on; add lsm=%s,bpf to the kernel's command line and reboot", modules);
    return true;
}

bool explain_load_failure(int error)
{
    char lockdown[128];
    if (read_line("/sys/kernel/security/lockdown", lockdown, sizeof lockdown) && strstr(lockdown, "[confidentiality]"))
        return log_error("the kernel is locked down for confidentiality, which forbids BPF to read its memory; "
                         "boot with lockdown=integrity");
    if (error == EPERM)
        return log_error(
            "not permitted to load BPF programs; run as root, or with CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN, "
            "outside any user namespace");
    if (error == ENOMEM)
        return log_error("not enough memory for the BPF maps; raise the memory limit, or lower ring_size");
    return log_error("the kernel refused the BPF programs: %s; --verbose shows its reasons", strerror(error));
}

bool explain_attach_failure(const char *hook, int error)
{
    if (error == KERNEL_ENOTSUPP)
        return log_error("cannot attach %s: this kernel has no BPF trampolines; use one built with "
                         "CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS",
                         hook);
    return log_error("cannot attach %s: %s", hook, strerror(error));
}

bool explain_silence(void)
{
    char enabled[8];
    if (read_line("/proc/sys/kernel/ftrace_enabled", enabled, sizeof enabled) && enabled[0] == '0')
        return log_error("the programs are attached but ftrace is off; run sysctl kernel.ftrace_enabled=1");
    return log_error(
        "the LSM programs are attached but never run; add bpf to lsm= on the kernel's command line and reboot");
}
