// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// All programs form one object, because they share tables that are plain arrays.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "record/file_metadata.bpf.c"
#include "record/io.bpf.c"
#include "record/labels.bpf.c"
#include "record/loops.bpf.c"
#include "record/measure.bpf.c"
#include "record/memory.bpf.c"
#include "record/network.bpf.c"
#include "record/opens.bpf.c"
#include "record/privileges.bpf.c"
#include "record/processes.bpf.c"
#include "record/sign_ins.bpf.c"
#include "record/splice.bpf.c"
#include "record/unix.bpf.c"

#include "policy/code.bpf.c"
#include "policy/files.bpf.c"
#include "policy/modes.bpf.c"
#include "policy/monitors.bpf.c"
#include "policy/network.bpf.c"
#include "policy/processes.bpf.c"
#include "policy/visibility.bpf.c"
// NOLINTEND(bugprone-suspicious-include)

// The kernel lets only GPL-compatible programs use LSM hooks, and knows no dual licence with Apache by name.
char LICENSE[] SEC("license") = "GPL";
