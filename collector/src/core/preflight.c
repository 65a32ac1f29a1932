#include "core/preflight.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/hooks.h"

enum { KERNEL_ENOTSUPP = 524 };

static bool read_line(const char *path, char *line, size_t capacity)
{
    long size = read_file(path, line, capacity - 1);
    line[size > 0 ? size : 0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return size > 0;
}

bool kernel_is_supported(const struct btf *types)
{
    if (!types)
        return log_error("this kernel has no BTF in /sys/kernel/btf/vmlinux; use one built with CONFIG_DEBUG_INFO_BTF, "
                         "as those of Debian 12 and later are");
    return kernel_has_function(types, "bpf_user_ringbuf_drain") ||
           log_error("this kernel's BPF is too old; use Linux 6.1 or later, or a kernel with its BPF backported");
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

bool affects_every_hook(int error)
{
    return error == KERNEL_ENOTSUPP || error == EPERM || error == ENOMEM || error == EMFILE || error == ENFILE;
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
    return log_error("the LSM programs are attached but never run; set bpf_lsm to false, or add bpf to lsm= on the "
                     "kernel's command line and reboot");
}
