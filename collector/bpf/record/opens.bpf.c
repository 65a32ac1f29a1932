// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Opens that create a file, may change one or read a script, and opens and execs that are refused.
//
// lsm/file_open is never reached by an open that is refused, and a second hook would cost each open as much again.

#include "lib/changes.h"
#include "lib/refusals.h"
#include "lib/scripts.h"

// The walk has let go of its path by now. It still has the inode at which it stopped: the file, or else the folder that
// could not be searched or written.
static __always_inline int open_refused(struct nameidata *walk, int flags, int result)
{
    struct inode *inode = walk->inode;
    __u64 name = S_ISDIR(inode->i_mode) ? address_of(walk->name->name) : 0;
    enum op op = flags & (O_ACCMODE | O_TRUNC) ? OP_WRITE : OP_READ;
    if (flags & OPENED_FOR_EXEC)
        op = OP_EXEC;
    else if (flags & O_CREAT && name)
        op = OP_CREATE;
    return report_refusal(op, result, (struct path_ref){0, first_name_of(inode)}, name);
}

// An open that creates nothing is no flow, and costs no more than these tests.
SEC("fexit/path_openat")
int BPF_PROG(open_returns, struct nameidata *walk, const struct open_flags *asked, unsigned int how, struct file *file)
{
    long result = (long)address_of(file);
    if (is_error(result))
        return is_refusal((int)result) ? open_refused(walk, asked->open_flag, (int)result) : 0;
    if (!file)
        return 0;
    unsigned int mode = file->f_mode;
    if (mode & FMODE_CREATED) {
        observe_change(OP_CREATE, address_of(file->f_path.mnt), file->f_path.dentry);
        changed(file->f_inode, path_ref_of(&file->f_path), OP_CREATE);
    } else if (mode & FMODE_WRITE) {
        forget_measurement(file->f_inode);
        observe_file_change(OP_WRITE, file);
    } else if (mode & FMODE_READ) {
        hash_if_script(file);
    }
    return 0;
}

// A security module can refuse a program after it has been opened.
SEC("fexit/bprm_execve")
int BPF_PROG(exec_returns, struct linux_binprm *exec)
{
    int result = (int)returned(ctx);
    return is_refusal(result) ? report_refusal(OP_EXEC, result, path_ref_of(&exec->file->f_path), 0) : 0;
}
