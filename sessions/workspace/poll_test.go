//go:build linux

package workspace

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	fusefs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"atelier/sessions/workspace/review"
)

const fuseVariable = "ATELIER_TEST_FUSE"

// serveFUSE shows one folder at another until its input ends. It has a process of its own, because
// one that starts programs in a mount that it serves can deadlock.
func serveFUSE(behind, mount string) error {
	root, err := fusefs.NewLoopbackRoot(behind)
	if err != nil {
		return err
	}
	server, err := fusefs.Mount(mount, root, &fusefs.Options{MountOptions: fuse.MountOptions{DirectMount: true}})
	if err != nil {
		return err
	}
	fmt.Println("mounted")
	_, _ = io.Copy(io.Discard, os.Stdin)
	return server.Unmount()
}

// mountFUSE shows behind at mount. What is written in behind is as another computer's edit on a share.
func mountFUSE(t *testing.T, behind, mount string) {
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		t.Skipf("this user cannot use FUSE: %v", err)
	}
	check(t, device.Close())
	if _, err := exec.LookPath("fusermount3"); err != nil && !overlays {
		t.Skip("mounting needs root or the package fuse3")
	}
	server := exec.Command(os.Args[0], behind, mount)
	server.Env, server.Stderr = append(os.Environ(), fuseVariable+"=1"), os.Stderr
	input, err := server.StdinPipe()
	check(t, err)
	output, err := server.StdoutPipe()
	check(t, err)
	check(t, server.Start())
	t.Cleanup(func() {
		check(t, input.Close())
		check(t, server.Wait())
	})
	said, _ := bufio.NewReader(output).ReadString('\n')
	expect(t, "the FUSE server", said, "mounted\n")
}

// followingRig has a project whose folder of that name is a FUSE mount of the folder that it returns.
func followingRig(t *testing.T, mounted, script string) (r *rig, behind string) {
	skipIfShort(t)
	t.Parallel()
	top := t.TempDir()
	behind, mount := filepath.Join(top, "behind"), filepath.Join(top, "project", mounted)
	check(t, os.MkdirAll(mount, 0o755))
	check(t, os.Mkdir(behind, 0o755))
	mountFUSE(t, behind, mount)
	r = &rig{failer: t, ctx: t.Context(), top: top, name: review.Main, watching: true}
	r.user(script)
	t.Cleanup(r.end)
	r.start()
	return r, behind
}

// arrives waits for a file of the workspace, and asks for no sync.
func (r *rig) arrives(name, want string) {
	r.Helper()
	r.eventually(name+" arrives", func() bool {
		data, _ := os.ReadFile(filepath.Join(r.cage(r.name), name))
		return strings.TrimSpace(string(data)) == want
	})
}

func TestEditsBehindAFUSEMountAreFoundByPolling(t *testing.T) {
	r, behind := followingRig(t, ".", someRepo)
	// The first look after a start is a scan in any case, so one edit proves nothing.
	for _, text := range []string{"first", "second"} {
		sh(t, behind, "echo "+text+" >src/a")
		r.arrives("src/a", text)
	}
	head := sh(t, behind, "mkdir new; mv b new/b; git add -A; git commit -qm moved; git rev-parse HEAD")
	r.arrives(".git/refs/heads/main", head)
	r.arrives("new/b", "b")

	const everything = `find . -printf '%p %T@ %C@\n' | sort`
	before := sh(t, behind, everything)
	r.expectChanges("", 0)
	expect(t, "the project, after it was polled", sh(t, behind, everything), before)
}

func TestAFUSEMountInsideAProjectIsPolledToo(t *testing.T) {
	r, behind := followingRig(t, "src/shared", "echo 0 >src/shared/x"+commitAll)
	for _, text := range []string{"first", "second"} {
		sh(t, behind, "echo "+text+" >x")
		r.arrives("src/shared/x", text)
	}
}

func TestALocalFileSystemIsNotPolled(t *testing.T) {
	if heard, err := notifies("/dev/shm"); !heard {
		t.Errorf("tmpfs would be polled: %v", err)
	}
}

// An empty folder in the project's place is what an unmounted drive leaves.
func TestAnUnmountedProjectLosesNothing(t *testing.T) {
	r := newRig(t, someRepo)
	r.agent("echo work >new")
	r.expectChanges("A new", 0)
	choice := r.review().All("me")
	sh(t, r.top, "mv repo drive; mkdir repo")
	if _, err := r.Apply(r.ctx, choice); err == nil || !strings.Contains(err.Error(), "mount it again") {
		t.Errorf("apply: %v", err)
	}
	expect(t, "the workspace's file", sh(t, r.cage(r.name), "cat b"), "b")
	sh(t, r.top, "rmdir repo; mv drive repo")
	r.apply()
	expect(t, "the applied file", r.user("cat new"), "work")
}
