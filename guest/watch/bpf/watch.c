//go:build ignore

// Reports failed calls, forks, execs and exits of caged processes. It gathers paths and command
// lines on the spot, because the process may be gone before the supervisor looks.
// One object serves amd64 and arm64: every kernel offset is relocated when it is loaded.

#include <linux/bpf.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs___x86 { unsigned long di, si, dx, r10, r8, r9, orig_ax; };
struct pt_regs___arm64 { __u64 regs[31], orig_x0; int syscallno; };
struct qstr { const unsigned char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; void *private_data; };
struct fdtable { unsigned int max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };
struct fs_struct { struct path pwd; };
struct mm_struct { struct file *exe_file; unsigned long arg_start, arg_end; };
struct sock_common { __u16 skc_num; };
struct sock { struct sock_common __sk_common; };
struct socket { short type; struct sock *sk; };
typedef struct { int counter; } atomic_t;
struct signal_struct { atomic_t live; };
struct task_struct {
	int pid, tgid;
	struct fs_struct *fs;
	struct files_struct *files;
	struct mm_struct *mm;
	struct signal_struct *signal;
};
#pragma clang attribute pop

enum kind { FAILED, CONNECTED, FORKED, EXECUTED, EXITED, LIMITED };
enum { EPERM = 1, EAGAIN = 11, EACCES = 13, EBUSY = 16, EINVAL = 22, ENOSPC = 28, EROFS = 30, ENETUNREACH = 101, EINPROGRESS = 115, EDQUOT = 122 };

#define AT_FDCWD -100
#define NONE 7 // in place of an argument's index
#define EMPTY 6 // the same, for a path argument with no text
#define NAME_MAX 256
#define PATH_MAX 4096
#define ARGS_MAX 2048
#define TAIL_SIZE 1024
#define ADDRESS_MAX 110
#define DATA_MAX 32768
#define RING_SIZE (1 << 20)
#define WAKE_GAP_NS 1000000 // less than drainInterval in watch.go

// record is one event. Its parts follow in data, one after another.
struct record {
	enum kind kind;
	__u32 pid;
	__u64 cgroup;
	__u64 args[6];
	__u32 call, error;
	__u32 other; // a fork's child, the process at a limit, or a socket's type << 16 | local port
	__u16 part_sizes[4];
	__u32 size;
	char data[];
};

// file_argument holds the indexes of a folder descriptor and of a path relative to it.
struct file_argument { __u8 dir, path; };

// call says which arguments name files and sockets; calls.go fills it in.
struct call {
	_Bool watched, connects, in_message, forks, open_how, takes_ids;
	__u8 address;
	struct file_argument files[2];
};

struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, RING_SIZE); } records SEC(".maps");
// From the cgroup id of each watched cage to how many of its records were lost.
struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 256); __type(key, __u64); __type(value, __u64); } cages SEC(".maps");
// One record for each processor; tracepoints run with preemption off.
struct { __uint(type, BPF_MAP_TYPE_ARRAY); __uint(max_entries, 1); __uint(key_size, 4); __uint(value_size, sizeof(struct record) + DATA_MAX + PATH_MAX); } scratch SEC(".maps");

const volatile struct call calls[512];
const volatile __u32 connect_call;
__u64 last_wake;
// This keeps struct record in the object's type information, from which bpf2go writes it in Go.
const struct record *record_type;

static __always_inline struct record *begin(enum kind kind)
{
	__u64 cgroup = bpf_get_current_cgroup_id();
	if (!bpf_map_lookup_elem(&cages, &cgroup))
		return 0;
	__u32 cpu = bpf_get_smp_processor_id();
	struct record *r = bpf_map_lookup_elem(&scratch, &cpu);
	if (r) {
		__builtin_memset(r, 0, __builtin_offsetof(struct record, data));
		r->kind = kind;
		r->pid = bpf_get_current_pid_tgid() >> 32;
		r->cgroup = cgroup;
	}
	return r;
}

// finish wakes the supervisor only for a failure or a filling ring: the rest can wait.
static __always_inline int finish(struct record *r)
{
	__u64 used = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA), wake = BPF_RB_NO_WAKEUP;
	if (r->kind == FAILED || used > RING_SIZE / 8) {
		__u64 now = bpf_ktime_get_ns();
		if (now - last_wake > WAKE_GAP_NS)
			last_wake = now, wake = BPF_RB_FORCE_WAKEUP;
	}
	// A flood of failures leaves room for the records that say who is who.
	int crowding = r->kind == FAILED && used > RING_SIZE / 4 * 3;
	__u64 size = __builtin_offsetof(struct record, data) + (r->size & (DATA_MAX - 1));
	if (crowding || bpf_ringbuf_output(&records, r, size, wake)) {
		__u64 *lost = bpf_map_lookup_elem(&cages, &r->cgroup);
		if (lost)
			__sync_fetch_and_add(lost, 1);
	}
	return 0;
}

static __always_inline char *end(struct record *r) { return r->data + (r->size & (DATA_MAX - 1)); }

static __always_inline void grow(struct record *r, __u32 part, long n)
{
	if (n > 0) {
		r->size += n;
		r->part_sizes[part & 3] += n;
	}
}

struct walk { struct record *r; struct vfsmount *mnt; struct dentry *dentry; __u32 part; };

// climb adds one name, or crosses one mount, on the way from a file up to the root.
static long climb(__u32 step, struct walk *w)
{
	struct dentry *dentry = w->dentry, *parent = BPF_CORE_READ(dentry, d_parent);
	struct vfsmount *mnt = w->mnt;
	struct record *r = w->r;
	if (dentry == BPF_CORE_READ(mnt, mnt_root)) {
		struct mount *mount = (void *)mnt - __builtin_preserve_field_info(((struct mount *)0)->mnt, BPF_FIELD_BYTE_OFFSET);
		struct mount *above = BPF_CORE_READ(mount, mnt_parent);
		w->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		w->mnt = __builtin_preserve_access_index(&above->mnt);
		return above == mount;
	}
	if (dentry == parent || r->part_sizes[w->part & 3] > PATH_MAX)
		return 1;
	grow(r, w->part, bpf_probe_read_kernel_str(end(r), NAME_MAX, BPF_CORE_READ(dentry, d_name.name)));
	w->dentry = parent;
	return 0;
}

// add_path writes a path's names innermost first, each ended by a NUL.
static __always_inline void add_path(struct record *r, __u32 part, struct path *path)
{
	struct walk w = {r, BPF_CORE_READ(path, mnt), BPF_CORE_READ(path, dentry), part};
	bpf_loop(PATH_MAX, climb, &w, 0);
}

static __always_inline struct task_struct *current(void) { return (void *)bpf_get_current_task(); }

static __always_inline struct file *file_of(__u32 fd)
{
	struct task_struct *task = current();
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = 0;
	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + fd);
	return file;
}

static __always_inline __u64 argument(struct record *r, __u64 index) { return index < 6 ? r->args[index] : 0; }

// add_file writes two parts: the folder that a path argument starts from, and the argument.
static __always_inline void add_file(struct record *r, __u32 part, __u8 dir, __u8 path)
{
	if (dir == NONE && path == NONE)
		return;
	int fd = dir == NONE ? AT_FDCWD : argument(r, dir);
	struct task_struct *task = current();
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	struct file *file = file_of(fd);
	add_path(r, part, fd == AT_FDCWD ? __builtin_preserve_access_index(&fs->pwd) : __builtin_preserve_access_index(&file->f_path));
	grow(r, part + 1, bpf_probe_read_user_str(end(r), PATH_MAX, (void *)argument(r, path)));
}

static __always_inline void add_socket(struct record *r, const volatile struct call *call)
{
	struct file *file = file_of(r->args[0]);
	struct socket *socket = BPF_CORE_READ(file, private_data);
	r->other = BPF_CORE_READ(socket, type) << 16 | BPF_CORE_READ(socket, sk, __sk_common.skc_num);
	void *address = (void *)argument(r, call->address);
	__u64 size = (__u32)argument(r, call->address + 1);
	if (call->in_message) {
		struct { void *name; __u32 size; } message = {};
		bpf_probe_read_user(&message, sizeof message, address);
		address = message.name;
		size = message.size;
	}
	if (size <= ADDRESS_MAX && !bpf_probe_read_user(end(r), size, address))
		grow(r, 0, size);
}

SEC("tp_btf/sys_exit")
int call_ended(__u64 *context)
{
	struct pt_regs___x86 *x86 = (void *)context[0];
	struct pt_regs___arm64 *arm64 = (void *)context[0];
	int on_x86 = bpf_core_field_exists(x86->orig_ax);
	__u64 number = on_x86 ? x86->orig_ax : arm64->syscallno;
	long error = -context[1];

	int connected = number == connect_call && (error == 0 || error == EINPROGRESS);
	if (!connected && error != EPERM && error != EACCES && error != EBUSY && error != EAGAIN && error != EINVAL &&
	    error != ENOSPC && error != EROFS && error != ENETUNREACH && error != EDQUOT)
		return 0;
	if (number >= sizeof calls / sizeof *calls || !calls[number].watched)
		return 0;
	const volatile struct call *call = &calls[number];
	if (call->forks != (error == EAGAIN) || (error == EINVAL && !call->takes_ids))
		return 0;
	struct record *r = begin(connected ? CONNECTED : call->forks ? LIMITED : FAILED);
	if (!r)
		return 0;
	r->other = call->forks ? r->pid : 0;
	r->call = number;
	r->error = error;
	if (on_x86) {
		r->args[0] = x86->di, r->args[1] = x86->si, r->args[2] = x86->dx;
		r->args[3] = x86->r10, r->args[4] = x86->r8, r->args[5] = x86->r9;
	} else {
		r->args[0] = arm64->orig_x0, r->args[1] = arm64->regs[1], r->args[2] = arm64->regs[2];
		r->args[3] = arm64->regs[3], r->args[4] = arm64->regs[4], r->args[5] = arm64->regs[5];
	}
	if (call->open_how) // its first field has the flags
		bpf_probe_read_user(&r->args[2], sizeof r->args[2], (void *)r->args[2]);
	if (call->connects) {
		add_socket(r, call);
		if (!connected) // a Unix socket's path may be relative
			add_file(r, 2, NONE, EMPTY);
	} else {
		add_file(r, 0, call->files[0].dir, call->files[0].path);
		add_file(r, 2, call->files[1].dir, call->files[1].path);
	}
	return finish(r);
}

SEC("raw_tp/sched_process_fork")
int forked(__u64 *context)
{
	struct task_struct *child = (void *)context[1];
	struct record *r = begin(FORKED);
	if (!r)
		return 0;
	r->other = BPF_CORE_READ(child, tgid);
	return r->other == r->pid ? 0 : finish(r); // a thread is no new process
}

SEC("raw_tp/sched_process_exec")
int executed(__u64 *context)
{
	struct record *r = begin(EXECUTED);
	if (!r)
		return 0;
	struct task_struct *task = current();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct file *exe = BPF_CORE_READ(mm, exe_file);
	add_path(r, 0, __builtin_preserve_access_index(&exe->f_path));
	__u64 start = BPF_CORE_READ(mm, arg_start), size = BPF_CORE_READ(mm, arg_end) - start;
	void *tail = size > ARGS_MAX ? (void *)(start + size - TAIL_SIZE) : 0;
	if (size > ARGS_MAX)
		size = ARGS_MAX;
	if (!bpf_probe_read_user(end(r), size, (void *)start))
		grow(r, 1, size);
	if (tail && !bpf_probe_read_user(end(r), TAIL_SIZE, tail))
		grow(r, 2, TAIL_SIZE);
	return finish(r);
}

SEC("raw_tp/mark_victim")
int out_of_memory(__u64 *context)
{
	struct task_struct *victim = (void *)context[0];
	struct record *r = begin(LIMITED);
	if (!r)
		return 0;
	r->other = BPF_CORE_READ(victim, tgid);
	return finish(r);
}

SEC("raw_tp/sched_process_exit")
int exited(__u64 *context)
{
	struct task_struct *task = current();
	struct record *r = begin(EXITED);
	return r && !BPF_CORE_READ(task, signal, live.counter) ? finish(r) : 0;
}
