package agents

import "strings"

// TaskArguments returns the arguments that start the agent on a task.
func (p *Preset) TaskArguments(task string) (arguments []string) {
	if task == "" {
		return nil
	}
	// With a space before it, no parser takes it for a flag or a subcommand.
	if strings.HasPrefix(task, "-") || !strings.Contains(task, " ") {
		task = " " + task
	}
	for _, argument := range p.Task {
		arguments = append(arguments, strings.ReplaceAll(argument, "{task}", task))
	}
	return arguments
}
