package sessions

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"atelier/sessions/agents"
	"atelier/sessions/control"
)

// rename serves control.Rename.
func (w *workstation) rename(_ context.Context, request control.RenameRequest) (none control.Nothing, _ error) {
	s, err := w.sessions.find(request.Session)
	if err != nil {
		return none, err
	}
	defer w.status.Changed()
	return none, w.name(s, request.Name)
}

// name gives a session a name that no other running one was given.
func (w *workstation) name(s *session, text string) error {
	name, err := control.CheckName(text)
	if err != nil {
		return err
	}
	if s.service != "" {
		return fmt.Errorf("%s is a service, and has the name that the settings give it", s.service)
	}
	w.naming.Lock()
	defer w.naming.Unlock()
	for _, other := range w.sessions.all() {
		if other != s && !other.over() && strings.EqualFold(cmp.Or(other.givenName(), other.service), name) {
			return fmt.Errorf("session %s is called %s; choose another name", other.id, name)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.given = name
	return nil
}

// withTask moves a request's task into its agent's command line.
func (w *workstation) withTask(request control.StartRequest) (control.StartRequest, error) {
	choice, err := agents.Choose(w.Project.Dirs, request, false)
	if err != nil {
		return request, err
	}
	if !choice.Starts || choice.Preset.Task == nil {
		return request, fmt.Errorf("%.40q takes no task as it starts; start it with none, and type the task", strings.Join(request.Command, " "))
	}
	request.Command = append(request.Command, choice.Preset.TaskArguments(request.Task)...)
	return request, nil
}
