package sessions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"atelier/sessions/agents"
	"atelier/sessions/control"
	"atelier/sessions/workspace/review"
)

// startDetached starts a session that runs whether or not anyone is attached.
func (w *workstation) startDetached(ctx context.Context, request control.StartRequest) (_ control.Session, err error) {
	replaced := request.Restart
	if replaced != "" {
		request, err = w.restart(ctx, request)
	} else if request.Like != "" {
		request, err = w.another(request)
	}
	if err != nil {
		return control.Session{}, err
	}
	s, err := w.start(ctx, request, sessionKind{task: request.Task})
	if err != nil {
		return control.Session{}, err
	}
	if request.Terminal == nil {
		_ = s.guest.CloseWrite() // nobody can give it input; a lost guest shows in its end
	}
	if s.canComeBack() {
		w.remember(s, replaced)
		s.atEnd(func() { w.rememberIfInterrupted(s) })
	}
	go func() { w.finish(s, w.run(s, nil)) }()
	return s.describe(), nil
}

// another returns the request for one more agent like a session's, which may do no more than that one.
func (w *workstation) another(asked control.StartRequest) (request control.StartRequest, _ error) {
	model, err := w.sessions.find(asked.Like)
	if err != nil {
		return request, err
	}
	if !isClosed(model.opened) || model.guest == nil || !model.plan.StartsAgent {
		return request, fmt.Errorf("session %s is not an agent that has started", model.id)
	}
	request = model.plan.Request
	request.Terminal, request.Theme, request.Tag, request.FromTUI = asked.Terminal, asked.Theme, asked.Tag, asked.FromTUI
	request.Name, request.Task, request.Folders, request.Egress.Publish = "", asked.Task, nil, nil
	throwaway := request.Workspace.Throwaway
	request.Workspace = control.WorkspaceChoice{Fresh: !throwaway, Throwaway: throwaway}
	preset, err := agents.Load(w.Project.Dirs, request.Command[0])
	if err != nil {
		return request, err
	}
	if asked.Task != "" && preset.Task == nil {
		return request, fmt.Errorf("%s takes no task as it starts; give none, and type it there", preset.Name)
	}
	request.Command = slices.Concat(request.Command[:1], preset.TaskArguments(asked.Task), preset.FlagsIn(request.Command[1:]))
	return request, nil
}

// rename serves control.Rename.
func (w *workstation) rename(_ context.Context, request control.RenameRequest) (none control.Nothing, _ error) {
	s, err := w.sessions.find(request.Session)
	if err == nil {
		err = w.name(s, request.Name)
	}
	if err != nil {
		return none, err
	}
	if isClosed(s.opened) && s.guest != nil && !isClosed(s.exited) && s.canComeBack() {
		w.remember(s, s.id)
	}
	w.status.Changed()
	return none, nil
}

// restart ends the session that a request names, and returns the request that starts it again.
func (w *workstation) restart(ctx context.Context, asked control.StartRequest) (request control.StartRequest, _ error) {
	s, err := w.sessions.find(asked.Restart)
	switch {
	case err != nil:
		return w.bringBack(asked, err)
	case !isClosed(s.opened) || s.guest == nil:
		return request, fmt.Errorf("session %s has not started yet", s.id)
	case s.service != "":
		return request, fmt.Errorf("%s is a service; once it is ended, the next session starts it again", s.service)
	case s.terminal == nil || s.awaited || !s.plan.HasOwnCage():
		return request, fmt.Errorf("session %s has no cage and terminal of its own, so start it again as before", s.id)
	case s.plan.Request.Workspace.Throwaway:
		return request, fmt.Errorf("the workspace of session %s ends with it, so it cannot be restarted", s.id)
	}
	request = s.requestAgain()
	request.Egress.HostPorts = slices.Concat(request.Egress.HostPorts, s.hostPorts())
	request, err = w.resuming(request, asked, hasTwinIn(s.describe(), w.state().Sessions))
	if err != nil {
		return request, err
	}
	if err := w.folders.CheckOwn(ctx, s.id); err != nil {
		return request, err
	}
	_, err = w.kill(ctx, s.id)
	request.Folders = w.folders.TakeOwn(s.id)
	return request, err
}

// bringBack is restart for an agent of an earlier workstation. unknown is the error for any other session.
func (w *workstation) bringBack(asked control.StartRequest, unknown error) (control.StartRequest, error) {
	kept, err := w.agentsRecord().Read()
	at := slices.IndexFunc(kept, func(a keptAgent) bool { return a.Session.ID == asked.Restart })
	if at < 0 {
		return asked, cmp.Or(err, unknown)
	}
	agent := kept[at]
	isItsWorkspace := func(s review.Summary) bool { return s.Name == agent.Session.Workspace }
	if !slices.ContainsFunc(w.files.Status().Workspaces, isItsWorkspace) {
		w.editAgents(func(kept []keptAgent) []keptAgent { return without(kept, asked.Restart) })
		return asked, fmt.Errorf("%s cannot come back, as workspace %s has been removed", agent.Session.Name, agent.Session.Workspace)
	}
	environ := asked.Egress.Environ
	agent.Request.Egress.Environ = environ
	for i, name := range agent.Request.Env {
		if strings.Contains(name, "=") {
			continue
		}
		at := slices.IndexFunc(environ, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
		if at < 0 {
			return asked, fmt.Errorf("%s had --env %s; set that variable in your shell, and attach again", agent.Session.Name, name)
		}
		agent.Request.Env[i] = environ[at]
	}
	return w.resuming(agent.Request, asked, hasTwinIn(agent.Session, listingsOf(kept)))
}

// resuming fits an earlier request to the user's terminal, and has its agent go on with the conversation.
func (w *workstation) resuming(request, asked control.StartRequest, hasTwin bool) (control.StartRequest, error) {
	request.Terminal, request.Theme, request.Tag = asked.Terminal, asked.Theme, asked.Tag
	choice, err := agents.Choose(w.Project.Dirs, request, false)
	if err == nil && choice.Starts {
		request.Command = append(request.Command[:1:1], choice.Preset.ResumeArguments(request.Command[1:], hasTwin)...)
	}
	return request, err
}

// hasTwinIn reports whether another of the sessions runs the same program in the same workspace.
func hasTwinIn(own control.Session, sessions []control.Session) bool {
	return slices.ContainsFunc(sessions, func(other control.Session) bool {
		return other.ID != own.ID && other.Program == own.Program && other.Workspace == own.Workspace
	})
}
