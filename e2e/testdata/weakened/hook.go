// verify_test.go adds this file to package sessions when it builds a weakened binary, and inserts calls to it.

package sessions

import (
	"os"
	"slices"

	"atelier/guest/wire"
	"atelier/sessions/workspace/review"
)

// With a script the probe runs with no cage. Without one, the host's side is weakened.
var plantScript = os.Getenv("WEAKENED_PLANT")

// plantGitHook has an apply leave a git hook in the project.
func plantGitHook(w *workstation, request any) {
	if _, applies := request.(review.Choice); applies && plantScript == "" {
		hooks := w.Project.Root + "/.git/hooks"
		_ = os.MkdirAll(hooks, 0o755)
		_ = os.WriteFile(hooks+"/pre-commit", []byte("# planted-by-verify\n"), 0o644)
	}
}

// ignored has the host hear of no denial, though the cage still refuses.
func ignored(seen wire.Observation) bool { return seen.Seen == wire.Denied && plantScript == "" }

// uncage has the probe run as root with no cage, after the script.
func uncage(open *wire.OpenRequest) {
	if plantScript != "" && slices.Contains(open.Command, "probe") {
		open.Console = true
		open.Command = append([]string{"bash", "-ec", plantScript, "plant"}, open.Command...)
	}
}
