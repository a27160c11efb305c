package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/transfer"
	"atelier/sessions/workspace/guard"
	"atelier/vm"
)

// copyFiles serves `atelier cp`, and records whatever has crossed.
func (w *workstation) copyFiles(ctx context.Context, request control.CopyRequest) (none control.Copied, _ error) {
	owner, err := w.cageOwner(request.Session)
	if err != nil {
		return none, err
	}
	if !filepath.IsAbs(request.Host) {
		return none, errors.New("the host's path is not absolute")
	}
	dirs := w.Project.Dirs
	job := transfer.Copy{CopyRequest: request, Project: w.Project.Root, Private: []string{dirs.State, dirs.Cache, dirs.Config}}
	job.Run = func(command []string, talk func(io.Writer, io.Reader) error) error {
		return w.runBeside(ctx, owner.ID, command, talk)
	}
	job.InProject = func(paths []string) (map[string]guard.Verdict, error) {
		return w.files.JudgePaths(ctx, owner.Open.Workspace, paths)
	}
	copied, err := job.Do()

	record := event.Event{Kind: event.Operator, Session: owner.ID, Action: "copy-in", Target: request.Cage, Sent: copied.Bytes, By: request.By}
	record.Reason = fmt.Sprintf("from %s: %d sent, %d left out", request.Host, copied.Files, copied.LeftOutCount)
	if request.Out {
		record.Action, record.Sent, record.Received = "copy-out", 0, copied.Bytes
		record.Reason = fmt.Sprintf("to %s: %d copied, %d left out", request.Host, copied.Files, copied.LeftOutCount)
	}
	if err != nil {
		record.Reason += "; " + escape.Clip(err.Error(), 300)
	}
	w.project.Record(record)
	return copied, err
}

// runBeside runs a hidden command in a session's cage, while talk uses its input and output.
func (w *workstation) runBeside(ctx context.Context, session string, command []string, talk func(io.Writer, io.Reader) error) error {
	s, err := w.start(ctx, control.StartRequest{Join: session, Command: command}, sessionKind{parent: session, awaited: true})
	if err != nil {
		return err
	}
	defer w.sessions.remove(s)
	defer context.AfterFunc(ctx, func() { s.kill(context.Cause(ctx)) })()
	stall := time.AfterFunc(w.Deadlines.Transfer, func() { s.kill(errors.New("the cage has stopped answering")) })
	defer stall.Stop()
	moved := func() { stall.Reset(w.Deadlines.Transfer) }
	s.guest.ExpectBulk()

	output, stdout := io.Pipe()
	var stderr vm.Tail
	go func() {
		defer stdout.Close()
		w.finish(s, w.run(s, func(kind rpc.Kind, bytes []byte) {
			if kind == rpc.Stderr {
				_, _ = stderr.Write(bytes)
			} else if len(bytes) > 0 {
				moved()
				_, _ = stdout.Write(bytes) // fails once talk has
			}
		}))
	}()
	talkErr := talk(notifyingWriter{s.guest, moved}, output)
	_ = s.guest.CloseWrite() // a lost guest shows in its end
	// What follows an archive is padding. A command that has failed gets a moment to say why.
	const maxPadding, lastWords = 1 << 20, time.Second
	if talkErr != nil {
		defer time.AfterFunc(lastWords, func() { s.kill(talkErr) }).Stop()
	}
	if rest, _ := io.CopyN(io.Discard, output, maxPadding); rest == maxPadding {
		s.kill(cmp.Or(talkErr, errors.New("the cage sent more than was asked for")))
	}
	_ = output.Close()
	<-s.done

	complaint := strings.TrimSpace(stderr.String())
	switch {
	case talkErr != nil && !errors.Is(talkErr, io.EOF) && !errors.Is(talkErr, io.ErrUnexpectedEOF):
		return talkErr
	case s.result.Code != 0 || s.result.Reason != "":
		return fmt.Errorf("in the cage: %s", cmp.Or(complaint, s.result.Reason, fmt.Sprint("exit code ", s.result.Code)))
	}
	return talkErr
}

type notifyingWriter struct {
	io.Writer
	wrote func()
}

func (n notifyingWriter) Write(p []byte) (int, error) {
	defer n.wrote()
	return n.Writer.Write(p)
}
