// Says why a kernel cannot run the collector, and what to change. Each returns false, like `log_error`.
#pragma once

#include <bpf/btf.h>

#include "core/support.h"

// Checks what can be known before anything is loaded. `types` is null if the kernel has no BTF.
bool kernel_is_supported(const struct btf *types);

bool explain_load_failure(int error);
bool explain_attach_failure(const char *hook, int error);
bool explain_silence(void);
