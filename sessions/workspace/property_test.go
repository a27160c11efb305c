//go:build linux

package workspace

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/workspace/review"
)

var seeds = flag.Uint64("seeds", 6, "how many runs of random edits to make")

// randomEdit returns a script that leaves token in some file, or moves or removes one.
func randomEdit(random *rand.Rand, token string) string {
	names := []string{"a", "b", "d", "d/x", "d/y", "e/f/g", "e"}
	name, other := names[random.IntN(len(names))], names[random.IntN(len(names))]
	return "(" + []string{
		fmt.Sprintf("test -f %s && sed -i '%ds/$/ %s/' %[1]s", name, 1+random.IntN(20), token),
		fmt.Sprintf("test -f %s && sed -i '%ds/$/ %s/' %[1]s", name, 1+random.IntN(20), token),
		fmt.Sprintf("rm -rf %s; mkdir -p $(dirname %[1]s) && seq 20 | sed '1s/$/ %s/' >%[1]s", name, token),
		"rm -rf " + name,
		fmt.Sprintf("mv -T %s %s", name, other),
		fmt.Sprintf("test -f %s && chmod +x %[1]s", name),
	}[random.IntN(6)] + ") 2>/dev/null || true"
}

// Whatever the two sides do, Atelier itself makes no line that either of them wrote vanish, writes
// to the project only in an apply, can undo that, and leaves the two alike once all is settled.
func TestRandomEditsOnBothSides(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, random := newRig(t, "mkdir d; seq 20 | tee a b d/x >/dev/null"), rand.New(rand.NewPCG(seed, 5))
			r.watching = seed%2 == 0
			r.restart()
			const tokens = "grep -rho 't[0-9]*' . | sort -u"
			keeps := func(what, before, after string) {
				for _, token := range strings.Fields(before) {
					expect(t, what+" keeps "+token, strings.Contains(after+"\n", token+"\n"), true)
				}
			}
			for turn := range 25 {
				// Both write before either is looked at.
				_, done := r.takeTurn()
				r.user(randomEdit(random, fmt.Sprint("t", 1000+turn)))
				sh(t, r.cage(r.name), randomEdit(random, fmt.Sprint("t", 2000+turn)))
				project := r.user(describeTree)
				users, agents := r.user("grep -rho t"+fmt.Sprint(1000+turn)+" . || true"), sh(t, r.cage(r.name), "grep -rho t"+fmt.Sprint(2000+turn)+" . || true")
				done()
				if random.IntN(6) == 0 {
					r.restart()
				}
				keeps("the workspace", agents, r.agent(tokens))
				expect(t, "the project, with no apply", r.user(describeTree), project)
				if random.IntN(3) == 0 {
					patchMatches(r)
					applied := r.apply().Files > 0
					keeps("the project", users, r.user(tokens))
					keeps("the workspace", agents, r.agent(tokens))
					if applied && random.IntN(2) == 0 {
						r.undo()
						expect(t, "the project, after an undo", r.user(describeTree), project)
					}
				}
			}
			r.apply()
			r.discard()
			r.expectChanges("", 0)
			r.expectAlike()
		})
	}
}

// patchMatches checks that git makes the workspace's files of the base's and the patch.
func patchMatches(r *rig) {
	changes, dir := r.review().Files, filepath.Join(r.top, "patched")
	if len(changes) == 0 {
		return
	}
	patch, err := r.Patch(r.ctx, review.PatchRequest{Files: changes})
	check(r, err)
	check(r, os.RemoveAll(dir))
	check(r, os.MkdirAll(dir, 0o755))
	check(r, os.WriteFile(dir+".patch", patch, 0o600))
	for _, change := range changes {
		if path := filepath.Join(dir, change.Source()); change.Old.Exists() {
			check(r, os.MkdirAll(filepath.Dir(path), 0o755))
			check(r, r.writeFile(path, change.Old, 0))
		}
	}
	sh(r, dir, "git apply ../patched.patch")
	for _, change := range changes {
		if change.New.Exists() {
			sh(r, dir, "cmp "+change.Path+" "+filepath.Join(r.cage(r.name), change.Path))
		}
	}
}
