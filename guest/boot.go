//go:build linux

package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"atelier/guest/cage"
	"atelier/guest/child"
	"atelier/guest/tunnel"
	"atelier/guest/watch"
)

const noPrivileges = unix.MS_NOSUID | unix.MS_NODEV

// Each processor keeps free pages to itself, which are never given back to the host: at most this part of the memory.
const pageCaches, pageCachePart = "vm/percpu_pagelist_high_fraction", "512"

// settings are applied in order; the last cannot be undone.
var settings = [][2]string{
	{"kernel/kptr_restrict", "2"},
	{"kernel/dmesg_restrict", "1"},
	{"kernel/yama/ptrace_scope", "2"},
	{"kernel/io_uring_disabled", "2"},
	{"kernel/unprivileged_bpf_disabled", "1"},
	{"kernel/kexec_load_disabled", "1"},
	{"fs/protected_symlinks", "1"},
	{"fs/protected_hardlinks", "1"},
	// All cages share one uid, so what is counted by user must do for 32 of them.
	{"kernel/pid_max", "131072"},
	{"kernel/threads-max", "65536"},
	{"fs/inotify/max_user_instances", "4096"},
	{"fs/inotify/max_user_watches", "2097152"},
	{"fs/pipe-user-pages-soft", "0"},
	{"vm/compaction_proactiveness", "0"}, // it would wake an idle guest twice a second
	{pageCaches, pageCachePart},
	{"kernel/modules_disabled", "1"},
}

// boot is the first phase: it loads every module and hardens the kernel. It knows nothing of any
// project, so a snapshot taken after it serves them all.
func (s *supervisor) boot() (err error) {
	launcher, err := os.Open("/launcher")
	if err != nil {
		return err
	}
	s.spares = newSpares(launcher)
	if err := mountKernelFileSystems(); err != nil {
		return err
	}
	if err := setMonitorSlack(); err != nil {
		return err
	}
	idle := idleProcessors()
	// First, so that the kernel's workers have long finished with it when the others start.
	if len(idle) > 0 {
		if err := patchKernel(); err != nil {
			return err
		}
	}
	var steps errgroup.Group
	steps.Go(func() (err error) {
		if s.watcher, err = watch.Start(); err != nil {
			return fmt.Errorf("watch for denials: %w", err)
		}
		return nil
	})
	steps.Go(func() error {
		if err := loadModules(); err != nil {
			return err
		}
		if err := mountSystem(); err != nil {
			return err
		}
		if err := cage.Prepare(); err != nil {
			return err
		}
		// Now, because the first program on a cgroup makes the kernel rewrite its own code.
		localhosts, err := tunnel.NewLocalhosts(cage.AllCages)
		if err != nil {
			return fmt.Errorf("count the cages' listeners: %w", err)
		}
		s.localhosts = localhosts
		_, _ = bind(balloonDevice, 0) // where there is one, it hands freed memory back to the host
		for _, setting := range settings {
			if err := writeSetting("/proc/sys/"+setting[0], setting[1]); err != nil {
				return err
			}
		}
		return nil
	})
	if err := steps.Wait(); err != nil {
		return err
	}
	if err := raiseLimits(); err != nil {
		return err
	}
	if err := startProcessors(idle); err != nil {
		return err
	}
	if err := switchRoot(); err != nil {
		return fmt.Errorf("switch root: %w", err)
	}
	return nil
}

func raiseLimits() error {
	for resource, limit := range map[int]unix.Rlimit{
		unix.RLIMIT_NOFILE:     {Cur: 1 << 16, Max: 1 << 19},
		unix.RLIMIT_NPROC:      {Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY},
		unix.RLIMIT_SIGPENDING: {Cur: 1 << 17, Max: 1 << 17},
	} {
		if err := unix.Setrlimit(resource, &limit); err != nil {
			return err
		}
	}
	return nil
}

// setMonitorSlack gives child.MonitorSlack to the first thread that Go starts.
func setMonitorSlack() error {
	tasks, err := os.Open("/proc/self/task")
	if err != nil {
		return err
	}
	defer tasks.Close()
	oldest, err := tasks.Readdirnames(2)
	if err != nil {
		return err
	}
	return writeSetting("/proc/"+oldest[len(oldest)-1]+"/timerslack_ns", fmt.Sprint(child.MonitorSlack.Nanoseconds()))
}

func writeSetting(path, value string) error { return os.WriteFile(path, []byte(value), 0) }

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

func mountKernelFileSystems() error {
	if err := mount("proc", "/proc", "proc", noPrivileges, ""); err != nil {
		return err
	}
	if err := mount("sys", "/sys", "sysfs", noPrivileges, ""); err != nil {
		return err
	}
	if err := mount("cgroup", "/sys/fs/cgroup", "cgroup2", noPrivileges, "nsdelegate"); err != nil {
		return err
	}
	if err := mount("dev", "/dev", "devtmpfs", unix.MS_NOSUID, ""); err != nil {
		return err
	}
	return mount("pts", "/dev/pts", "devpts", unix.MS_NOSUID, "")
}

func loadModules() error {
	// Devices are bound one by one, so that this phase leaves the project's disks alone.
	if err := writeSetting(virtioBus+"/drivers_autoprobe", "0"); err != nil {
		return err
	}
	modules, _ := filepath.Glob("/*.ko")
	for _, name := range modules {
		if err := loadModule(name); err != nil {
			return fmt.Errorf("load %s: %w", strings.TrimPrefix(name, "/"), err)
		}
	}
	return nil
}

func loadModule(name string) error {
	module, err := os.Open(name)
	if err != nil {
		return err
	}
	defer module.Close()
	if err := unix.FinitModule(int(module.Fd()), "", 0); err != nil {
		return err
	}
	return os.Remove(name)
}

const newRoot = "/system"

func mountSystem() error {
	if err := mountSlot(systemSlot, newRoot); err != nil {
		return err
	}
	if err := mountSlot(toolboxSlot, newRoot+"/toolbox"); err != nil {
		return err
	}
	if err := mount("run", newRoot+"/run", "tmpfs", noPrivileges, "mode=755"); err != nil {
		return err
	}
	return mount("tmp", newRoot+"/tmp", "tmpfs", noPrivileges, "")
}

// switchRoot leaves the initramfs, from which bubblewrap cannot run.
func switchRoot() error {
	for _, dir := range []string{"/proc", "/sys", "/dev"} {
		if err := unix.Mount(dir, newRoot+dir, "", unix.MS_MOVE, ""); err != nil {
			return err
		}
	}
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return err
	}
	if err := unix.Chroot("."); err != nil {
		return err
	}
	return os.Chdir("/")
}
