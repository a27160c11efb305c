package tui

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/review"
)

func (r *rig) setWorkspace(summary review.Summary) {
	r.change(func(s *control.State) {
		s.Workspaces = review.Status{Workspaces: []review.Summary{summary}}
	})
}

func TestTheChangesViewAppliesWhatItShows(t *testing.T) {
	r, applied := newRig(t), make(chan review.Choice, 1)
	version := func(n int64) content.Entry { return content.Entry{Kind: content.File, Size: n} }
	now := review.Review{Summary: review.Summary{Name: "main", Changes: 1, Edits: 1}}
	control.Review.Handle(r.mux, func(context.Context, review.Request) (reply review.Review, _ error) {
		r.locked(func() { reply = now })
		reply.Files = []review.Change{{Path: ".envrc\x1b[2J\xff", Old: version(0), New: version(int64(reply.Edits)), Held: "shells load it"}}
		return reply, nil
	})
	control.Patch.Handle(r.mux, func(_ context.Context, request review.PatchRequest) ([]byte, error) {
		return fmt.Appendf(nil, "diff\n@@ -0,0 +1,1 @@\n+version %d%s hidden tail\n", request.Files[0].New.Size, strings.Repeat(" ", 200)), nil
	})
	control.Apply.Handle(r.mux, func(_ context.Context, choice review.Choice) (review.Outcome, error) {
		applied <- choice
		return review.Outcome{Record: review.Record{Files: 1}}, nil
	})
	r.setWorkspace(now.Summary)
	r.open(120, 30, Options{Start: &control.StartRequest{}})
	r.see("1 change", "shell$")
	r.press(prefix + "a")
	r.see(`.envrc\x1b[2J\xff`, "held: shells load it", "+version 1", "tail")
	r.locked(func() { now.Edits = 2 })
	r.setWorkspace(now.Summary)
	r.see("there is newer work", "+version 1")
	r.press("a")
	r.see("Apply a held file?")
	r.press("Y")
	if choice := <-applied; choice.Files[0].New.Size != 1 || choice.Yes[0] != choice.Files[0].Path {
		t.Errorf("applied %+v", choice)
	}
	r.see("Applied 1 file", "+version 2")
}

func TestASecondAgentIsOfferedItsOwnWorkspace(t *testing.T) {
	for key, want := range map[string]string{"\r": `{"fresh":true}`, "s": "", "a": "no session"} {
		r := newRig(t)
		control.Describe.Handle(r.mux, func(context.Context, control.Nothing) (state control.State, _ error) {
			r.locked(func() { state = r.state })
			return state, nil
		})
		r.addSession(control.StartRequest{Command: []string{"claude"}})
		r.open(120, 30, Options{Start: &control.StartRequest{Command: []string{"codex"}}})
		r.see("claude is running in workspace main")
		r.press(key)
		got := "no session"
		if key == "a" {
			r.see("claude$")
		} else {
			r.see("codex$")
		}
		if second := r.program("2"); second != nil {
			got = ""
			if second.request.Workspace.Fresh {
				got = `{"fresh":true}`
			}
		}
		if got != want {
			t.Errorf("after %q: got %s, want %s", key, got, want)
		}
	}
}

func TestAnotherBranchOffersThreeWaysOn(t *testing.T) {
	r := newRig(t)
	control.Carry.Handle(r.mux, func(_ context.Context, target review.Target) (review.Summary, error) {
		return review.Summary{Branch: "side of " + target.Workspace}, nil
	})
	r.setWorkspace(review.Summary{Name: "main", Paused: "the project is on side", Carriable: true})
	r.open(120, 30, Options{Start: &control.StartRequest{}})
	r.see("Sync is paused", "the project is on side", "shell$")
	r.press(prefix + "B")
	r.see("Wait:", "Carry the work over", "new workspace")
	r.press("c")
	r.see("now belongs to side of main")
}
