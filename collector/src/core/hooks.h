// Fits the programs to the hooks that this kernel has, and detaches them.
#pragma once

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "core/support.h"

// Returns whether the program is loaded and waits for something to happen. The daemon runs the others itself.
bool is_hook(const struct bpf_program *program);

// Returns the name of the function, LSM hook or tracepoint in the program's section.
const char *hook_name(const struct bpf_program *program);

bool kernel_has_function(const struct btf *types, const char *name);
bool kernel_function_returns_pointer(const struct btf *types, const char *name);

// Returns whether BPF is among the active security modules. Where that cannot be found out, it is presumed to be.
bool kernel_runs_bpf_lsm(const struct btf *types);

// Returns whether the kernel has the program's hook. With `without_lsm`, an LSM program is first moved to the hook's
// security_* function, as a program of the type `replacement`.
bool hook_fit(struct bpf_program *program, const struct btf *types, bool without_lsm, enum bpf_attach_type replacement);

// Returns whether the kernel refuses every program for this one's function, as it does when the compiler has left only
// a specialised copy of it.
bool hook_is_refused(const struct bpf_program *program, const struct btf *types);

// Returns how often the kernel has skipped the program because it was already running on that CPU.
uint64_t hook_skips(const struct bpf_program *program);

// Destroys the links, and leaves the kernel to detach their programs in the background.
void hooks_detach(struct bpf_link *links[], size_t count);
