package sessions

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

// keptAgent is on disk for as long as its agent runs, so that it is still there after a crash.
type keptAgent struct {
	Session control.Session      `json:"session"`
	Request control.StartRequest `json:"request"`
}

func (w *workstation) agentsRecord() config.Record[[]keptAgent] {
	return config.Record[[]keptAgent](filepath.Join(w.Project.State, "agents.json"))
}

func listingsOf(kept []keptAgent) (listed []control.Session) {
	for _, agent := range kept {
		listed = append(listed, agent.Session)
	}
	return listed
}

func (s *session) canComeBack() bool {
	return s.plan.StartsAgent && s.terminal != nil && !s.awaited && !s.plan.Request.Workspace.Throwaway
}

// requestAgain asks for the session as it is now: in its workspace, and with its name.
func (s *session) requestAgain() control.StartRequest {
	request := s.plan.Request
	request.Workspace = control.WorkspaceChoice{Name: s.workspace()}
	request.Name, request.Task = s.givenName(), s.describe().Task
	return request
}

// remember keeps an agent in place of the session with the id replaced.
func (w *workstation) remember(s *session, replaced string) {
	listed, request := s.describe(), s.requestAgain()
	// The user's variables hold secrets. A folder may be withdrawn meanwhile, so it has to be given again.
	request.Env = slices.Clone(request.Env)
	for i, pair := range request.Env {
		if slices.Contains(request.Egress.Environ, pair) {
			request.Env[i], _, _ = strings.Cut(pair, "=")
		}
	}
	request.Egress.Environ, request.Folders = nil, nil
	w.editAgents(func(kept []keptAgent) []keptAgent {
		return append(without(kept, replaced), keptAgent{
			control.Session{ID: s.id, Name: listed.Name, Program: listed.Program, Task: listed.Task, Workspace: listed.Workspace, Started: listed.Started},
			request,
		})
	})
}

// rememberIfInterrupted runs at an agent's end.
func (w *workstation) rememberIfInterrupted(s *session) {
	if w.life.Err() != nil && !s.closedByUser.Load() {
		w.remember(s, s.id)
	} else {
		w.editAgents(func(kept []keptAgent) []keptAgent { return without(kept, s.id) })
	}
}

func without(kept []keptAgent, id string) []keptAgent {
	return slices.DeleteFunc(kept, func(a keptAgent) bool { return a.Session.ID == id })
}

// editAgents fails no session: the conversation is in the workspace either way.
func (w *workstation) editAgents(edit func([]keptAgent) []keptAgent) {
	err := w.agentsRecord().Update(func(kept *[]keptAgent) error {
		*kept = edit(*kept)
		return nil
	})
	if err != nil {
		slog.Warn("the list of running agents was not saved", "error", err)
	}
}

func (w *workstation) isListed(a keptAgent) bool {
	_, err := w.sessions.find(a.Session.ID)
	return err == nil
}

// interrupted serves control.Interrupted.
func (w *workstation) interrupted(context.Context, control.Nothing) ([]control.Session, error) {
	kept, err := w.agentsRecord().Read()
	return listingsOf(slices.DeleteFunc(kept, w.isListed)), err
}

// forgetInterrupted serves control.ForgetInterrupted.
func (w *workstation) forgetInterrupted(context.Context, control.Nothing) (none control.Nothing, _ error) {
	return none, w.agentsRecord().Update(func(kept *[]keptAgent) error {
		*kept = slices.DeleteFunc(*kept, func(a keptAgent) bool { return !w.isListed(a) })
		return nil
	})
}
