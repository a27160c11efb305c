package main

import (
	"fmt"

	"atelier/sessions/config"
	"atelier/sessions/event"
	"atelier/sessions/journal"
)

// recordForAll journals a decision about a credential, which no workstation takes part in. `log --all` shows it.
func recordForAll(dirs config.Dirs, action, target, reason string) error {
	decision := event.Event{Kind: event.Operator, Action: action, Target: target, Reason: reason, By: config.UserName()}
	if err := journal.Append(dirs.JournalDir(), decision); err != nil {
		return fmt.Errorf("that was done, but not recorded: %w", err)
	}
	return nil
}
