#include "core/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "events/text.h"

struct function_name {
    char text[128];
};

bool is_hook(const struct bpf_program *program)
{
    enum bpf_prog_type type = bpf_program__type(program);
    return bpf_program__autoload(program) &&
           (type == BPF_PROG_TYPE_LSM ||
            (type == BPF_PROG_TYPE_TRACING && bpf_program__expected_attach_type(program) != BPF_TRACE_ITER));
}

const char *hook_name(const struct bpf_program *program)
{
    return strchr(bpf_program__section_name(program), '/') + 1;
}

bool kernel_has_function(const struct btf *types, const char *name)
{
    return btf__find_by_name_kind(types, name, BTF_KIND_FUNC) > 0;
}

bool kernel_function_returns_pointer(const struct btf *types, const char *name)
{
    int function = btf__find_by_name_kind(types, name, BTF_KIND_FUNC);
    if (function <= 0)
        return false;
    const struct btf_type *prototype = btf__type_by_id(types, btf__type_by_id(types, function)->type);
    return btf_is_ptr(btf__type_by_id(types, prototype->type));
}

// Returns a descriptor of a new mount that is in no namespace and lasts until the descriptor is closed, or -1.
static int mount_privately(const char *type)
{
    int context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    int root = fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0 ? fsmount(context, FSMOUNT_CLOEXEC, 0) : -1;
    close(context);
    return root;
}

bool kernel_runs_bpf_lsm(const struct btf *types)
{
    if (!kernel_has_function(types, "bpf_lsm_file_open"))
        return false;
    char modules[256] = "";
    if (read_file("/sys/kernel/security/lsm", modules, sizeof modules - 1) < 0) {
        // Containers seldom have securityfs mounted.
        int root = mount_privately("securityfs");
        if (root < 0)
            return true;
        char *path = xasprintf("/proc/self/fd/%d/lsm", root);
        read_file(path, modules, sizeof modules - 1);
        free(path);
        close(root);
    }
    return !modules[0] || is_listed(modules, "bpf", strlen("bpf"));
}

// Returns the kernel function that the program attaches to.
static struct function_name function_of(const struct bpf_program *program)
{
    struct function_name name;
    const char *hook = hook_name(program);
    if (strncmp(bpf_program__section_name(program), "lsm", strlen("lsm")) != 0)
        snprintf(name.text, sizeof name.text, "%s", hook);
    else if (bpf_program__type(program) == BPF_PROG_TYPE_LSM)
        snprintf(name.text, sizeof name.text, "bpf_lsm_%s", hook);
    else
        snprintf(name.text, sizeof name.text, "security_%s", strcmp(hook, "bprm_check_security") ? hook : "bprm_check");
    return name;
}

bool hook_fit(struct bpf_program *program, const struct btf *types, bool without_lsm, enum bpf_attach_type replacement)
{
    if (bpf_program__expected_attach_type(program) == BPF_TRACE_RAW_TP)
        return true;
    if (!without_lsm || bpf_program__type(program) != BPF_PROG_TYPE_LSM)
        return kernel_has_function(types, function_of(program).text);
    bpf_program__set_type(program, BPF_PROG_TYPE_TRACING);
    bpf_program__set_expected_attach_type(program, replacement);
    return kernel_has_function(types, function_of(program).text) &&
           bpf_program__set_attach_target(program, 0, function_of(program).text) == 0;
}

bool hook_is_refused(const struct bpf_program *program, const struct btf *types)
{
    static const struct bpf_insn return_zero[] = {{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0}, {BPF_JMP | BPF_EXIT}};
    struct bpf_prog_load_opts options = {.sz = sizeof options,
                                         .expected_attach_type = bpf_program__expected_attach_type(program)};
    if (options.expected_attach_type == BPF_TRACE_RAW_TP)
        return false;
    options.attach_btf_id = btf__find_by_name_kind(types, function_of(program).text, BTF_KIND_FUNC);
    int trial = bpf_prog_load(bpf_program__type(program), "trial", "GPL", return_zero, LENGTH(return_zero), &options);
    if (trial >= 0)
        close(trial);
    return trial == -ENOENT || trial == -EINVAL;
}

uint64_t hook_skips(const struct bpf_program *program)
{
    struct bpf_prog_info info = {};
    uint32_t size = sizeof info;
    // The kernel never skips an LSM program.
    if (is_hook(program) && bpf_program__type(program) != BPF_PROG_TYPE_LSM)
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    return info.recursion_misses;
}

// Closing a link waits for an RCU grace period, about a tenth of a second for each. When a pin holds its last
// reference, a kernel thread does that waiting. So the links are pinned in a file system that goes away with them.
void hooks_detach(struct bpf_link *links[], size_t count)
{
    int pins = mount_privately("bpf");
    for (size_t i = count; i--;) {
        char *path = xasprintf("/proc/self/fd/%d/%zu", pins, i);
        if (pins >= 0)
            bpf_obj_pin(bpf_link__fd(links[i]), path);
        free(path);
        bpf_link__destroy(links[i]);
    }
    if (pins >= 0)
        close(pins);
}
