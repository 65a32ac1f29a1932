// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The few kernel types and constants that the programs use. libbpf finds each field's real offset at load time.
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/magic.h>
#include <linux/stat.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

enum {
    PID_MAX_LIMIT = 1 << 22,
    MAX_ERRNO = 4095,
    EIOCBQUEUED = 529,
    PF_KTHREAD = 0x200000,
    FMODE_READ = 0x1,
    FMODE_WRITE = 0x2,
    FMODE_CREATED = 0x100000,
    FMODE_NOACCOUNT = 1 << 29,
    OPENED_FOR_EXEC = 0x20,
    OPENED_UNNAMED = 020000000,
    O_ACCMODE = 03,
    O_CREAT = 0100,
    O_TRUNC = 01000,
    MAY_WRITE = 0x2,
    MAY_READ = 0x4,
    MAP_SHARED = 0x1,
    READING_MODULE = 2,
    DUMPABLE_MASK = 3,
    PR_SET_DUMPABLE = 4,
    SIGKILL = 9,
    SIGSTOP = 19,
    SIGIO = 29,
    SB_KERNMOUNT = 1 << 22,
    FS_REQUIRES_DEV = 1,
    RENAME_EXCHANGE = 2,
    VM_WRITE = 0x2,
    VM_EXEC = 0x4,
    VM_SHARED = 0x8,
    VM_MAYSHARE = 0x80,
    PROT_READ = 0x1,
    PROT_WRITE = 0x2,
    PROT_EXEC = 0x4,
    READ_IMPLIES_EXEC = 0x400000,
    PTRACE_MODE_ATTACH = 0x2,
    PERF_BPF_EVENT_PROG_LOAD = 1,
    MINOR_BITS = 20,
    MEM_MAJOR = 1,
    TTYAUX_MAJOR = 5,
    PTY_SLAVE_MAJOR = 136,
    AF_UNIX = 1,
    AF_INET = 2,
    AF_INET6 = 10,
    SOCK_STREAM = 1,
    SOCK_DGRAM = 2,
    SOCK_RAW = 3,
    SOCK_SEQPACKET = 5,
    MSG_FASTOPEN = 0x20000000,
    TCP_ESTABLISHED = 1,
    TCP_CLOSE_WAIT = 8,
    TCP_LISTEN = 10,
    IPPROTO_TCP = 6,
    IPPROTO_UDP = 17,
    IPPROTO_SCTP = 132,
    IPS_NAT_MASK = 0x30,
    NFCT_INFOMASK = 7,
    ADJ_SETOFFSET = 0x100,
};

// Packet headers and the first registers of a probe have a fixed layout.
struct ipv4_header {
    __u32 other[3];
    __u32 source, destination;
};

struct ipv6_header {
    __u64 other;
    __u64 source[2], destination[2];
};

struct udp_header {
    __be16 source, destination;
};

// clang-format off
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct { int counter; } atomic_t;
typedef struct { __s64 counter; } atomic64_t;
typedef struct { __u32 val; } kuid_t;
typedef struct { __u32 val; } kgid_t;
typedef struct { __u8 b[16]; } uuid_t;
typedef struct { struct net *net; } possible_net_t;

#ifdef __TARGET_ARCH_arm64
struct pt_regs { __u64 regs[1]; };
#define FIRST_ARGUMENT regs[0]
#define SYSCALL(name) "__arm64_sys_" name
#else
struct pt_regs { unsigned long di; };
#define FIRST_ARGUMENT di
#define SYSCALL(name) "__x64_sys_" name
#define SYSCALL_32(name) "__ia32_sys_" name
#endif

struct list_head { struct list_head *next; };
struct hlist_node { struct hlist_node *next; };
struct hlist_head { struct hlist_node *first; };
struct hlist_bl_node { struct hlist_bl_node **pprev; };
struct ns_common { unsigned int inum; };
struct mnt_namespace { struct ns_common ns; struct mount *root; };
struct net { struct ns_common ns; };

struct file_system_type { int fs_flags; };
struct super_block {
    __u32 s_dev;
    unsigned long s_flags, s_magic;
    struct file_system_type *s_type;
    struct list_head s_mounts;
    uuid_t s_uuid;
};
struct super_block___6_18 { struct mount *s_mounts; };
struct address_space { atomic_t i_mmap_writable; };
struct posix_acl_entry { short e_tag; };
struct posix_acl { unsigned int a_count; struct posix_acl_entry a_entries[]; };
struct inode {
    unsigned short i_mode;
    kuid_t i_uid;
    struct posix_acl *i_default_acl;
    struct super_block *i_sb;
    void *i_security;
    unsigned long i_ino;
    unsigned int i_nlink;
    __u32 i_rdev, i_generation;
    struct hlist_head i_dentry;
    atomic_t i_writecount;
    struct address_space i_data;
};
struct qstr { __u32 hash, len; __u64 hash_len; const unsigned char *name; };
struct dentry {
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct super_block *d_sb;
    union { struct hlist_node d_alias; } d_u;
};
struct dentry___7_1 { struct hlist_node d_alias; };
struct vfsmount { struct dentry *mnt_root; };
struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    struct list_head mnt_instance;
    struct mount *mnt_next_for_sb;
    struct mnt_namespace *mnt_ns;
};
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; struct inode *f_inode; unsigned int f_mode, f_flags; void *private_data; };
struct backing_file { struct path user_path; };
struct btrfs_root { struct btrfs_key { __u64 objectid; } root_key; };
struct btrfs_inode { struct btrfs_root *root; struct inode vfs_inode; };
struct ovl_inode { struct ovl_entry *oe; };
struct filename { const char *name; };
struct nameidata { struct inode *inode; struct filename *name; };
struct open_flags { int open_flag; };
struct renamedata { struct dentry *old_dentry; };
struct kiocb { struct file *ki_filp; };
struct io_event { __s64 res; };
struct aio_kiocb { struct io_event ki_res; };
struct io_cqe { __s32 res; };
struct io_kiocb { struct file *file; struct io_cqe cqe; };

struct tty_driver { short type, subtype; };
enum tty_driver_type { TTY_DRIVER_TYPE_PTY = 4 }; // the value is that of the macro which preceded the enum
enum tty_driver_subtype { PTY_TYPE_MASTER = 1 };
struct tty_driver___6_15 { enum tty_driver_type type; enum tty_driver_subtype subtype; };
struct tty_struct { struct tty_driver *driver; int index; struct tty_struct *link; };
struct tty_file_private { struct tty_struct *tty; };

struct user_namespace { int level; };
struct cred {
    kuid_t uid, euid, suid;
    kgid_t gid, egid, sgid;
    struct { __u64 val; } cap_permitted, cap_effective;
    void *security;
    struct user_namespace *user_ns;
};
struct mm_struct { unsigned long flags, arg_start, arg_end; struct task_struct *owner; struct file *exe_file; };
struct mm_struct___6_18 { struct { unsigned long __mm_flags[1]; } flags; };
struct task_exec_state { enum task_dumpable { TASK_DUMPABLE_OWNER = 1 } dumpable; };
struct vm_area_struct { unsigned long vm_flags; struct file *vm_file; };
struct fs_struct { int umask; struct path pwd; };
struct fdtable { struct file **fd; };
struct files_struct { struct fdtable *fdt; };
struct signal_struct { atomic_t live; int group_exit_code; };
struct futex_q { struct task_struct *task; };
struct upid { int nr; };
struct pid { unsigned int level; struct upid numbers[1]; };
struct nsproxy {
    struct uts_namespace *uts_ns;
    struct ipc_namespace *ipc_ns;
    struct mnt_namespace *mnt_ns;
    struct pid_namespace *pid_ns_for_children;
    struct net *net_ns;
    struct cgroup_namespace *cgroup_ns;
};
struct kernfs_node { struct kernfs_node *parent; const char *name; __u64 id; };
struct kernfs_node___6_15 { struct kernfs_node *__parent; };
struct cgroup { struct kernfs_node *kn; };
struct css_set { struct cgroup *dfl_cgrp; };
struct task_struct {
    unsigned int flags;
    unsigned int personality;
    struct mm_struct *mm;
    struct task_exec_state *exec_state;
    unsigned in_execve : 1;
    int pid, tgid;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    __u64 start_boottime, self_exec_id;
    const struct cred *real_cred, *cred;
    char comm[16];
    struct fs_struct *fs;
    struct files_struct *files;
    struct nsproxy *nsproxy;
    struct signal_struct *signal;
    kuid_t loginuid;
    unsigned int sessionid;
    struct css_set *cgroups;
};
struct linux_binprm { struct file *file; const char *filename, *interp; char buf[256]; };
struct timespec64 { __s64 tv_sec; long tv_nsec; };
struct __kernel_timex { unsigned int modes; struct __kernel_timex_timeval { __s64 tv_sec; } time; };
struct module { char name[56]; };
struct bpf_prog_aux { char name[16]; };
struct bpf_prog { struct bpf_prog_aux *aux; };

struct in6_addr { union { __be32 u6_addr32[4]; } in6_u; };
struct sock_common {
    __be32 skc_daddr, skc_rcv_saddr;
    __be16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    unsigned char skc_state;
    possible_net_t skc_net;
    atomic64_t skc_cookie;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct sock { struct sock_common __sk_common; __u32 sk_max_ack_backlog; __u16 sk_type, sk_protocol; };
struct msghdr { void *msg_name; int msg_namelen; unsigned int msg_flags; };
struct inet_sock { __be16 inet_sport; };
struct tcp_sock {
    struct tcp_fastopen_request *fastopen_req;
    __u32 copied_seq, write_seq, snd_nxt;
    __u64 bytes_sent, bytes_retrans, bytes_received;
};
struct socket { struct sock *sk; };
struct sockaddr_un { char sun_path[108]; };
struct unix_address { int len; struct sockaddr_un name[1]; };
struct unix_sock { struct unix_address *addr; struct sock *peer; };
struct sk_buff {
    struct sock *sk;
    unsigned long _nfct;
    unsigned int len, data_len;
    __be16 protocol;
    __u16 transport_header, network_header;
    unsigned char *head, *data;
};
union flowi_uli { struct { __be16 dport, sport; } ports; };
struct flowi4 { __be32 saddr, daddr; union flowi_uli uli; };
struct flowi6 { struct in6_addr daddr, saddr; union flowi_uli uli; };

union nf_inet_addr { __u32 all[4]; };
struct nf_conntrack_man { union nf_inet_addr u3; union nf_conntrack_man_proto { __be16 all; } u; __u16 l3num; };
struct nf_conntrack_tuple {
    struct nf_conntrack_man src;
    struct { union nf_inet_addr u3; union { __be16 all; } u; __u8 protonum; } dst;
};
struct nf_conntrack_tuple_hash { struct nf_conntrack_tuple tuple; };
struct nf_conn { struct nf_conntrack_tuple_hash tuplehash[2]; unsigned long status; };

struct bpf_iter_meta { struct seq_file *seq; };
struct bpf_iter__task { struct bpf_iter_meta *meta; struct task_struct *task; };
struct bpf_iter__task_vma { struct bpf_iter_meta *meta; struct task_struct *task; struct vm_area_struct *vma; };

#pragma clang attribute pop
// clang-format on

// A function's result, wherever this kernel's list of arguments puts it.
static __always_inline long returned(void *ctx)
{
    __u64 value = 0;
    bpf_get_func_ret(ctx, &value);
    return (long)value;
}

// For a result that is otherwise a pointer.
static __always_inline bool is_error(long result)
{
    return (unsigned long)result >= (unsigned long)-MAX_ERRNO;
}

static __always_inline bool succeeded(void *ctx)
{
    return (int)returned(ctx) == 0;
}

// Set where BPF is not among the security modules. The daemon then attaches each LSM program to the hook's security_*
// function: at its return if the program only records, and ahead of it if the program can refuse.
const volatile bool without_lsm;

// Returns whether the other security modules allowed the operation. An LSM program runs only if they did.
static __always_inline bool was_allowed(void *ctx)
{
    return !without_lsm || succeeded(ctx);
}

// A function verified on its own takes numbers only. This instruction does nothing, but its result is a number.
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = (__u64)pointer;
    asm("%0 = le64 %0" : "+r"(address));
    return address;
}

// Some verifiers take an LSM hook's arguments to be never null, and drop a plain test. Newer ones demand that test.
static __always_inline bool is_null(const void *argument)
{
    return !address_of(argument) || !argument;
}

static __always_inline void *pointer_at(const void *address)
{
    void *pointer = NULL;
    bpf_probe_read_kernel(&pointer, sizeof pointer, address);
    return pointer;
}

// This is always 0, but the verifier cannot know that. A count that starts here does not make it follow a loop round by
// round.
__u64 unknown_zero;
