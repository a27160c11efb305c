package sessions

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	"atelier/sessions/agents"
	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// maxTask bounds what is listed of a first prompt, in bytes.
const maxTask = 200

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

func (s *session) givenName() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.given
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

// taskIn takes an agent's last argument for its first prompt, if that has several words.
func taskIn(command []string) string {
	last := command[len(command)-1]
	if _, value, found := strings.Cut(last, "="); found && strings.HasPrefix(last, "-") {
		last = value
	}
	if len(command) == 1 || !strings.ContainsFunc(last, unicode.IsSpace) {
		return ""
	}
	return last
}

// addName completes a listing with the session's task and name.
func (s *session) addName(listed *control.Session) {
	if listed.Agent && s.terminal != nil {
		task := escape.Clip(cmp.Or(listed.Task, s.terminal.FirstPrompt()), 4*maxTask)
		listed.Task = escape.Clip(strings.Join(strings.Fields(task), " "), maxTask)
	} else {
		listed.Task = ""
	}
	listed.Name = cmp.Or(s.givenName(), control.NameOfTask(listed.Task), listed.Program)
}
