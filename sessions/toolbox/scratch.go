package toolbox

import (
	"bufio"
	"context"
	"io"
	"strings"

	"atelier/sessions/egress/rule"
)

// Scratch boots a VM that holds no project data and no secret, and throws it away after work.
type Scratch func(ctx context.Context, work func(Run) error) error

// Run runs a job in the scratch VM, and has output read what it prints.
type Run func(job Job, output func(io.Reader) error) error

// Job is a shell script that ends at its first failure.
type Job struct {
	Script string
	// Root runs it outside any cage, where there is no network.
	Root bool
	// The rest is what its cage may do.
	Packages   []string // from Debian
	Added      []string // more of them, as by `atelier add`
	Writable   string
	Registries []string
	Allow      []rule.Rule
}

func readInto(text *string) func(io.Reader) error {
	return func(output io.Reader) error {
		content, err := io.ReadAll(io.LimitReader(output, 64<<10))
		*text = strings.TrimSpace(string(content))
		return err
	}
}

func readLinesInto(set map[string]bool) func(io.Reader) error {
	return func(output io.Reader) error {
		lines := bufio.NewScanner(io.LimitReader(output, 16<<20))
		for lines.Scan() {
			set[lines.Text()] = true
		}
		return lines.Err()
	}
}
