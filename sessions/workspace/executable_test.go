//go:build linux

package workspace

import (
	"testing"

	"atelier/sessions/workspace/review"
)

// No file of the project has the bit here, as on Windows, and git is set up as it is there.
func TestWithoutExecutableBitsTheIndexSaysWhatRuns(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := &rig{failer: t, ctx: t.Context(), top: t.TempDir(), name: review.Main, windowsModes: true}
	sh(t, r.top, `mkdir project; cd project; for name in run plain later; do echo $name >$name; done
		git init -qb main; git config core.filemode false; git add -A; git update-index --chmod=+x run; git commit -qm first`)
	t.Cleanup(r.end)
	r.start()
	expectRunning := func(when, want string) {
		t.Helper()
		expect(t, "what runs "+when, r.agent("find . -maxdepth 1 -type f -perm -100 -printf '%P\n' | sort | xargs"), want)
		r.expectChanges("", 0)
	}
	expectRunning("at first", "run")

	r.user("echo more >>run; git update-index --chmod=+x later")
	expectRunning("after an edit and a change of the index", "later run")

	r.agent("chmod +x plain; chmod -x run")
	r.apply()
	r.user("chmod -x plain; echo more >>plain; echo more >>run")
	r.restart()
	expectRunning("after an apply, edits and a restart", "later plain")

	r.user("git update-index --chmod=-x later")
	expectRunning("after the index has taken the bit away", "plain")
}
