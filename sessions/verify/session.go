package verify

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/control"
)

const (
	// patience starts once a cage is open, and allows for emulation on a busy host.
	patience  = 3 * time.Minute
	maxOutput = 1 << 20
)

// The probe comes by stdin, so that the cage is the one that any other command gets.
const receiveProbe = `cat >/tmp/probe-$$ && chmod +x /tmp/probe-$$ && exec /tmp/probe-$$ "$@"`

// runProbe runs the probe in a cage of its own. When it returns, the cage's events are in the journal.
func (t *Trial) runProbe(ctx context.Context, program []byte, workspace control.WorkspaceChoice, arguments []string, stdout io.Writer) error {
	request := t.request
	request.Workspace = workspace
	request.Command = append([]string{"sh", "-c", receiveProbe, "probe"}, arguments...)
	session, stream, err := control.Run.Open(ctx, t.Client, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	go func() {
		_, _ = stream.Write(program) // a failure shows on reading
		_ = stream.CloseWrite()
	}()
	var complaints strings.Builder
	for total, began := 0, time.Now(); total < maxOutput && time.Since(began) < patience; {
		kind, payload, err := stream.ReadFrame()
		switch total += len(payload); {
		case err != nil:
			return fmt.Errorf("the workstation has gone: %w", err)
		case kind == rpc.Message:
			if err := rpc.Decode(payload, &session); err != nil || session.ExitCode != nil && *session.ExitCode == 0 {
				return err
			}
			return fmt.Errorf("the probe failed: %.500s", strings.TrimSpace(session.Reason+" "+complaints.String()))
		case kind == rpc.Stderr:
			complaints.Write(payload)
		case len(payload) > 0:
			if _, err := stdout.Write(payload); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("the probe ran for over %v, or printed over %d bytes", patience, maxOutput)
}
