//go:build linux

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"atelier/sessions/control"
)

// packedCommit sends every file straight into one pack, as a clone has them.
const packedCommit = "git init -qb main; git config gc.auto 0; git -c core.bigFileThreshold=1 add -Af; " + firstCommit + "; sync"

// growTree writes source-like files, of 3 KiB on average, twenty to a folder.
func (p *project) growTree(files int) {
	random := rand.New(rand.NewPCG(uint64(files), 1))
	for i := range files {
		var text strings.Builder
		for range 1 + int(random.ExpFloat64()*80) {
			fmt.Fprintf(&text, "\tvalue%d := compute(%d, other)\n", random.IntN(1000), random.Uint32())
		}
		p.write(fmt.Sprintf("tree/p%d/m%d/f%d.go", i/500, i/20%25, i%20), text.String())
	}
}

// BenchmarkWorkspace times the ways in and out of a workspace.
func BenchmarkWorkspace(b *testing.B) {
	for _, size := range []int{2_500, 25_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			empty, p := newProject(b), newProject(b)
			p.growTree(size)
			p.asUser(packedCommit)
			start := func(p *project) func() time.Duration {
				return func() time.Duration {
					defer p.must("stop")
					return timed(func() { p.must("run", "--", "true") })
				}
			}
			start(newProject(b))() // the first start of all is slower
			first := medians(1, start(empty), start(p), func() time.Duration { return timed(func() { p.asUser("cp -a . ../copy") }) })
			reportTime(b, "copy-in", first[1]-first[0])
			reportRatio(b, "copy-in/cp", first[1]-first[0], first[2])
			again := medians(3, start(empty), start(p))
			reportTime(b, "restart", again[1])
			reportRatio(b, "restart/empty", again[1], again[0])

			in, out := p.editLatencies()
			reportTime(b, "edit-in", in)
			reportTime(b, "edit-counted", out)
			p.sh("sed -i 3d tree/p0/m[0-4]/*")
			reportTime(b, "diff-100", timed(func() { p.must("diff") }))
			reportTime(b, "apply-100", timed(func() { p.must("apply") }))
		})
	}
}

// editLatencies times a host edit until the cage reads it, and an agent's until a watcher has the count.
func (p *project) editLatencies() (in, out time.Duration) {
	const script = `echo; while read -r way name; do
		if [ $way = in ]; then until [ -s $name ]; do read -rt 0.002 || true; done; echo; else echo x >$name; fi; done`
	cmd := p.command("run", "--", "bash", "-c", script)
	input, err := cmd.StdinPipe()
	p.check(err)
	output, err := cmd.StdoutPipe()
	p.check(err)
	p.check(cmd.Start())
	answers, counts := bufio.NewScanner(output), make(chan int, 1024)
	answers.Scan()
	ctx, cancel := context.WithCancel(p.Context())
	defer cancel()
	client := p.client()
	go control.Follow(ctx, client, control.WatchRequest{}, func(update control.Update) { //nolint:errcheck // ends with the context
		status := update.State.Workspaces
		counts <- status.Workspaces[0].Changes
	})
	made := 0
	took := medians(9, func() time.Duration {
		name := fmt.Sprint("tree/p1/m1/in", made)
		fmt.Fprintln(input, "in", name)
		time.Sleep(200 * time.Millisecond)
		return timed(func() { p.write(name, "x"); answers.Scan() })
	}, func() time.Duration {
		made++
		time.Sleep(200 * time.Millisecond)
		return timed(func() {
			fmt.Fprintln(input, "out", fmt.Sprint("tree/p2/m2/out", made))
			for <-counts != made {
			}
		})
	})
	p.check(input.Close())
	p.check(cmd.Wait())
	return took[0], took[1]
}

// BenchmarkFileWork times work on many files in a workspace, on the same guest's bare disk, and over virtiofsd.
// An ignored folder is not mirrored, and so shows what the overlay alone costs.
func BenchmarkFileWork(b *testing.B) {
	work := [][2]string{
		{"commit", "cp -r /workspace/tree new; cd new; git init -q; git add -A; git -c gc.auto=0 -c user.name=u -c user.email=u@example.test commit -qm all"},
		{"status", "cd new; git status"}, {"rg", "rg -c compute new"}, {"rm", "rm -rf new"},
	}
	for _, size := range []int{2_500, 25_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			p := newProject(b)
			p.growTree(size)
			p.write(".gitignore", "ignored\n")
			// Each step starts with its files on the disk, as a workspace's are after each command.
			rounds := func(folder string, run func(string) string) (took []time.Duration) {
				var steps []func() time.Duration
				for _, step := range work {
					steps = append(steps, func() time.Duration {
						return p.microseconds(run("cd " + folder + "; sync -f .; sleep 0.8; " + insideTime(step[1])))
					})
				}
				return medians(max(1, 7_500/size), steps...)
			}
			caged := func(script string) string { return p.sh(script) }
			caged("mkdir ignored; rg -c compute tree")
			bare, overlay, ours := rounds("~", caged), rounds("ignored", caged), rounds("/workspace", caged)
			for i, step := range work {
				reportTime(b, step[0], ours[i])
				reportRatio(b, step[0]+"/bare", ours[i], bare[i])
				reportRatio(b, step[0]+"-overlay/bare", overlay[i], bare[i])
			}
			// virtiofsd holds a descriptor for each file, and runs out of them on the larger tree.
			if p.must("stop"); size == 2_500 {
				peer := startBaseline(b, p.dir, false)
				peer.sh("rg -c compute tree")
				for i, theirs := range rounds("/workspace", peer.sh) {
					reportRatio(b, work[i][0]+"-virtiofsd/ours", theirs, ours[i])
				}
			}
		})
	}
}
