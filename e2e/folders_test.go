//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"atelier/sessions/event"
)

// moveOutOfTmp puts a new project where real ones are: at a path that is read-only in a cage.
func (p *project) moveOutOfTmp() {
	cache, err := os.UserCacheDir()
	p.check(err)
	base, err := os.MkdirTemp(cache, "atelier-test-")
	p.check(err)
	p.dir = filepath.Join(base, "myapp")
	p.check(os.Mkdir(p.dir, 0o755))
	p.Cleanup(func() {
		p.must("stop", "--all")
		p.dir = p.home // for the harness's own clean-up
		p.check(os.RemoveAll(base))
	})
}

// beside returns a folder next to the project, which a test can write to as it does to that.
func (p *project) beside(name string) *project {
	other := *p
	other.dir = filepath.Join(filepath.Dir(p.dir), name)
	return &other
}

// serving starts a session that keeps running, and returns its id and a function that runs a script in its one shell.
func (p *project) serving(flags ...string) (id string, sh func(script string) string) {
	box := fmt.Sprint("box-", time.Now().UnixNano())
	loop := fmt.Sprintf(`for ((n = 1; ; n++)); do until [ -e /workspace/%s/$n ]; do sleep 0.05; done
		. /workspace/%[1]s/$n >~/%[1]s 2>&1; mv ~/%[1]s ~/%[1]s-$n; done`, box)
	id = p.must(bashArguments(loop, append(flags, "--detach", "--tripwire", "alert"))...)
	count := 0
	return id, func(script string) string {
		count++
		p.write(box+"/draft", script)
		p.check(os.Rename(filepath.Join(p.dir, box, "draft"), filepath.Join(p.dir, box, fmt.Sprint(count))))
		return p.sh(fmt.Sprintf("until cat ~/%s-%d 2>/dev/null; do sleep 0.05; done", box, count))
	}
}

func TestFolders(t *testing.T) {
	p := newProject(t)
	p.moveOutOfTmp()
	api := p.beside("api")
	p.write("README", "the project\n")
	api.write("a.txt", "one\n")
	api.write(".gitignore", "*.log\n")
	api.write("build.log", "ignored-canary\n")
	api.write(".env", "TOKEN=secret-canary\n")
	p.check(os.Symlink(filepath.Join(p.home, "state"), filepath.Join(api.dir, "out")))

	p.equal(p.sh(fmt.Sprintf(`cd %s; cat README ../api/a.txt; echo new >made; cd /workspace; cat made ../api/a.txt; ls -A ../api | xargs
		ls ../api/out/ 2>/dev/null; grep -c %s /run/atelier/folders`, p.dir, api.dir), "--folder", "../api"),
		"the project\none\nnew\none\n.gitignore a.txt out\n1")

	denials := p.eventsOf(event.Denial, func() {
		p.equal(p.sh(`cd ../api; for try in 'touch new' 'rm a.txt' 'chmod 777 a.txt' 'mv a.txt /tmp' 'ln a.txt /workspace/hard' 'tee a.txt'; do
			if $try </dev/null 2>/dev/null; then echo $try; fi; done; cat a.txt`, "--folder", api.dir, "--tripwire", "alert"), "one")
	})
	if len(denials) == 0 || denials[0].Layer != "mount" || denials[0].Target != api.dir+"/new" {
		t.Errorf("the denials: %+v", denials)
	}

	// The spare cage that the last session left must not have it, nor may root find what was left out.
	p.equal(p.sh(`ls -d ../api `+api.dir+` /run/atelier/folders 2>/dev/null; true`), "")
	p.equal(p.asGuestRoot(`cd /data/workspaces; grep -rla one .folder-* | wc -l; grep -rla -- -canary .folder-* | wc -l`), "1\n0")
}

func TestLongFoldersInRunningSessions(t *testing.T) {
	inLongRun(t)
	p := newProject(t)
	inTmp := p.beside("in-tmp")
	p.moveOutOfTmp()
	api, inner := p.beside("api"), p.beside("api/vendor/inner")
	p.write("README", "the project\n")
	api.write("sub/a.txt", "one\n")
	api.write(".gitignore", "vendor\n")
	inner.write("b.txt", "inner\n")
	inTmp.write("c.txt", "in tmp\n")
	inTmp.write("sub/d.txt", "below\n")
	first, inFirst := p.serving()
	second, inSecond := p.serving()
	const quiet = " 2>/dev/null"

	t.Run("a grant reaches its session alone, and follows edits", func(t *testing.T) {
		p := p.in(t)
		p.must("folder", "add", "--session", first, "../api")
		p.equal(inFirst("cat ../api/sub/a.txt"), "one")
		p.equal(inSecond("ls -d ../api "+api.dir+quiet), "")
		api.write("sub/a.txt", "two\n")
		api.write("sub/id_rsa", "secret\n")
		api.write("sub/z.txt", "new\n")
		p.eventually("the edits arrive", func() bool { return inFirst("cat ../api/sub/*") == "two\nnew" })
	})
	t.Run("folders nest in either order, around the project too", func(t *testing.T) {
		p := p.in(t)
		p.must("folder", "add", "--session", first, inner.dir)
		p.equal(inFirst("cat ../api/vendor/inner/b.txt"), "inner")
		p.must("folder", "add", "--session", second, "..")
		p.equal(inSecond("cat "+api.dir+"/sub/a.txt; cat "+inner.dir+"/b.txt"+quiet+"; echo kept >"+p.dir+"/made; cat /workspace/made"), "two\nkept")
		p.must("folder", "add", "--session", first, "..")
		p.equal(inFirst("cat "+inner.dir+"/b.txt "+p.dir+"/made"), "inner\nkept")
		p.must("folder", "remove", "..")
		p.equal(inFirst("cat "+inner.dir+"/b.txt "+p.dir+"/made"), "inner\nkept")
		p.equal(inSecond("ls "+filepath.Dir(p.dir)+"; cat "+p.dir+"/made"), "myapp\nkept")
	})
	t.Run("a link at the mount point is not followed", func(t *testing.T) {
		p := p.in(t)
		above := filepath.Dir(inTmp.dir)
		for _, plant := range []string{"ln -s /workspace " + above, "rm " + above + "; mkdir " + above + "; ln -s /etc " + inTmp.dir} {
			inFirst(plant)
			p.contains(p.try("folder", "add", "--session", first, inTmp.dir).stderr, "a link or a file in the way")
			p.equal(inFirst("ls -d /workspace/in-tmp /etc/c.txt"+quiet), "")
		}
		inFirst("rm " + inTmp.dir)
		p.must("folder", "add", "--session", first, inTmp.dir)
		p.equal(inFirst("cat "+inTmp.dir+"/c.txt; touch "+inTmp.dir+"/new"+quiet+" || echo refused; mv "+above+" /tmp/moved"), "in tmp\nrefused")
		// It can no longer be found to be unmounted.
		p.equal(inFirst("cd /tmp/moved/in-tmp/sub; cat d.txt"), "below")
		p.must("folder", "remove", inTmp.dir)
		p.equal(inFirst("cat d.txt ../c.txt /tmp/moved/in-tmp/c.txt"+quiet+"; cd /workspace"), "")
	})
	t.Run("a withdrawal closes it to a program that is inside", func(t *testing.T) {
		p := p.in(t)
		p.must("folder", "add", "../api")
		p.equal(inSecond("cd ../api/sub; cat a.txt"), "two")
		p.must("folder", "remove", "../api")
		p.equal(inSecond("ls -A"+quiet+"; cat a.txt ../.gitignore"+quiet+"; cd /workspace; ls -d /api "+api.dir+quiet), "")
		p.equal(inFirst("cat "+inner.dir+"/b.txt; ls "+api.dir), "inner\nvendor")
		p.must("folder", "remove", inner.dir)
		p.equal(p.asGuestRoot("ls -A /data/workspaces; grep folder- /proc/mounts | wc -l"), "main\n0")
	})
	t.Run("a later start has what changed meanwhile, and another project nothing", func(t *testing.T) {
		p := p.in(t)
		p.must("folder", "add", "../api")
		p.must("stop")
		api.write("sub/a.txt", "three\n")
		p.check(os.Remove(filepath.Join(api.dir, "sub/z.txt")))
		p.equal(p.sh("cat ../api/sub/*"), "three")
		other := p.beside("other")
		other.write("README", "another project\n")
		p.must("stop")
		p.equal(other.sh("ls -d ../api "+api.dir+" "+p.dir+quiet+"; true"), "")
	})
}

// BenchmarkFolder compares starts with and without a folder of 30,000 files.
func BenchmarkFolder(b *testing.B) {
	p := newProject(b)
	p.moveOutOfTmp()
	big := p.beside("big")
	p.write("README", "the project\n")
	for i := range 30_000 {
		big.write(fmt.Sprintf("pkg%d/dir%d/file%d.go", i/1000, i/20, i), strings.Repeat(fmt.Sprintf("// line of file %d\n", i), 200))
	}
	start := func(flags ...string) func() time.Duration {
		return rested(func() time.Duration {
			return timed(func() { p.must(append(append([]string{"run"}, flags...), "true")...) })
		})
	}
	stopped := func(measure func() time.Duration) func() time.Duration {
		return func() time.Duration {
			p.must("stop")
			return measure()
		}
	}
	without, with := start(), start("--folder", big.dir)
	without()
	reportTime(b, "first-copy", with())
	running := medians(11, without, with)
	reportTime(b, "running", running[0])
	reportRatio(b, "running-with/without", running[1], running[0])
	booting := medians(7, stopped(without), stopped(with))
	reportTime(b, "stopped", booting[0])
	reportRatio(b, "stopped-with/without", booting[1], booting[0])
	with()
	reportTime(b, "withdrawal", timed(func() { p.must("folder", "remove", big.dir) }))
}
