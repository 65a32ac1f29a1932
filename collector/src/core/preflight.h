// Says why a kernel cannot run the collector, and what to change. Each `explain_` function returns false, like
// `log_error`.
#pragma once

#include <bpf/btf.h>

#include "core/support.h"

// Checks what can be known before anything is loaded. `types` is null if the kernel has no BTF.
bool kernel_is_supported(const struct btf *types);

// Returns whether a failure to attach with this error number is the host's, and not one hook's.
bool affects_every_hook(int error);

bool explain_load_failure(int error);
bool explain_attach_failure(const char *hook, int error);
bool explain_silence(void);
