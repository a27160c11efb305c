// Package attention tells the user what needs them while they look elsewhere: at once by a command of
// theirs (notify.go), and by a summary when they come back (absence.go).
package attention

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

const (
	// The command runs burst times in a row at most, and after that once in each gap.
	burst, gap = 3, 10 * time.Second
	// settleTime merges a burst of changes, and passes over a question that is answered at once.
	settleTime  = 500 * time.Millisecond
	commandTime = 30 * time.Second
)

// kinds has the states in which a session needs its user, and the word that the command is told.
var kinds = map[control.Activity]string{control.Asking: "question", control.Waiting: "waiting", control.Paused: "paused", control.Exited: "exited"}

func kindOf(s control.Session) string {
	// The end of a command on pipes is its caller's news, and a service has no turns.
	if s.State == control.Exited && !s.Terminal || s.Service && (s.State == control.Waiting || s.State == control.Exited) {
		return ""
	}
	return kinds[s.State]
}

// Notify runs the user's notify_command whenever a session begins to need them, until ctx ends.
// What the limit holds back is told later, if it is still so. changes is closed by the state's next change.
func Notify(ctx context.Context, project config.Project, changes func() <-chan struct{}, state func() control.State) {
	limit := rate.NewLimiter(rate.Every(gap), burst)
	for told := map[string]string{}; ctx.Err() == nil; {
		changed, now, held := changes(), map[string]string{}, false
		for _, s := range state().Sessions {
			kind := kindOf(s)
			if kind != "" && told[s.ID] != kind {
				if !limit.Allow() {
					held = true
					continue
				}
				run(ctx, project, s.ID, kind)
			}
			now[s.ID] = kind
		}
		told = now
		if !held {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(settleTime):
		case <-ctx.Done():
		}
	}
}

// run tells the command nothing that the guest has chosen.
func run(ctx context.Context, project config.Project, session, kind string) {
	settings, err := project.Dirs.Settings()
	if err != nil || len(settings.NotifyCommand) == 0 {
		return // each start reports a mistake in the settings
	}
	ctx, cancel := context.WithTimeout(ctx, commandTime)
	defer cancel()
	facts := []string{"ATELIER_PROJECT=" + project.Root, "ATELIER_SESSION=" + session, "ATELIER_EVENT=" + kind}
	if _, _, err := project.Host(nil).Run(ctx, facts, settings.NotifyCommand...); err != nil {
		slog.Warn("the notify_command failed", "error", err)
	}
}
