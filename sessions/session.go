package sessions

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/denials"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/intent"
	"atelier/sessions/journal/replay"
	"atelier/sessions/network"
	"atelier/sessions/oversight"
	"atelier/sessions/plan"
	"atelier/sessions/terminal"
	"atelier/sessions/usage"
)

// The numbers of signals in the guest.
const sigkill, sigterm = 9, 15

// errKilled is why a session ends when the operator kills it.
var errKilled = errors.New("the session was killed")

// sessionKind says who a session is for.
type sessionKind struct {
	// parent is set for a command that Atelier runs for another session: for its start, or in its cage. It is hidden from the list.
	parent string
	// awaited is set where a client waits for the command's end, as `atelier run` does.
	awaited bool
	// service is the name of the project's service that it runs, if any.
	service string
	// task is an agent's first prompt, where the request has named it.
	task string
	// accepted is a service's services.Job.Accepted.
	accepted *config.Shared
}

func (k sessionKind) hidden() bool { return k.parent != "" }

// session is one command in one cage. start.go starts it, and run.go sees it to its end.
type session struct {
	id string
	sessionKind
	// terminal is nil for pipes.
	terminal *terminal.Terminal
	intent   *intent.Session

	// kill ends ctx, and with it the start or the command. Its first cause is the reason that users see.
	ctx  context.Context
	kill context.CancelCauseFunc

	// Each of these is set from its step of the start until the session's end.
	oversight atomic.Pointer[oversight.Session]
	notes     atomic.Pointer[denials.Notes]
	network   atomic.Pointer[network.Session]
	// child is the hidden session that its start waits for, if any.
	child atomic.Pointer[session]
	// inGuest is set once the guest has been told of the session. Until then it can report nothing of it.
	inGuest atomic.Bool
	// closedByUser is set by a kill, even of a session that has ended.
	closedByUser atomic.Bool

	// opened is closed when the start is over, either way. These are set before.
	opened   chan struct{}
	step     string // the last that was begun, for the log
	plan     *plan.Plan
	recorder *replay.Recorder
	// hostPorts lists those that were opened while it ran.
	hostPorts func() []uint16
	guest     *rpc.Conn // the command's input and output; nil if the start failed

	// exited is closed once exit is set. That is the guest's claim.
	exited   chan struct{}
	exit     wire.Exit
	exitOnce sync.Once
	// exitReported is set a moment earlier, so that a tripwire in the same report does not kill a finished command.
	exitReported atomic.Bool

	// done is closed once the clean-ups have run, last first. They can read and change result and endNote.
	done         chan struct{}
	cleanups     []func()
	result       wire.Exit
	outputCut    bool
	endNote      string
	tripwireNote string
	// release lets the workstation stop.
	release func()

	mu      sync.Mutex
	listing control.Session
	meter   usage.Meter
	// given is the user's name for it, if any.
	given string
	// granted holds what cages were given during this one's start, until sealed is set as it opens.
	granted []spec.Extension
	sealed  bool
}

// extendAtOpen keeps an extension for a cage that has not been asked for yet. It reports false for any other.
func (s *session) extendAtOpen(more spec.Extension) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sealed {
		s.granted = append(s.granted, more)
	}
	return !s.sealed
}

// seal adds to the plan what was granted since it was made.
func (s *session) seal() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealed = true
	for _, more := range s.granted {
		if err == nil && s.plan.CanTake(more) {
			s.plan.Open.Cage, err = s.plan.Open.Cage.With(more)
		}
	}
	return err
}

func (s *session) endsWithin(limit time.Duration) bool {
	select {
	case <-s.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

// atEnd adds a clean-up, which runs when the command is over or could not be started.
func (s *session) atEnd(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *session) over() bool { return isClosed(s.done) }

// setExit takes the word that the command has ended. Only the first counts.
func (s *session) setExit(exit wire.Exit) {
	s.exitOnce.Do(func() {
		s.exit = exit
		s.exit.Code &= 0xff
		s.exit.Reason = escape.Clip(exit.Reason, 1024)
		close(s.exited)
	})
}

// takeVerdict gives the tripwire as the reason for the command's end, unless it had finished by itself
// and all its output has arrived.
func (s *session) takeVerdict(verdict *oversight.Verdict) {
	if code := s.result.Code; s.outputCut || code == 128+sigkill || code == control.OwnFailure {
		s.result.Code, s.result.Reason = control.OwnFailure, verdict.Error()
		return
	}
	s.result.Reason = s.exit.Reason
	s.tripwireNote = verdict.Note()
}

// Write passes input to the command. It waits until the start is over.
func (s *session) Write(p []byte) (int, error) {
	<-s.opened
	if s.guest == nil {
		return 0, io.ErrClosedPipe
	}
	return s.guest.Write(p)
}

// showCommand lists the plan's command, which must have been checked for secrets.
func (s *session) showCommand() {
	// A long command line would fill every update.
	var command []string
	for _, word := range s.plan.Open.Command[:min(len(s.plan.Open.Command), 32)] {
		command = append(command, escape.Clip(word, 256))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listing.Program = escape.Clip(s.plan.Name, 64)
	s.listing.Agent = s.plan.StartsAgent
	if s.plan.StartsAgent {
		s.listing.Task = cmp.Or(s.task, taskIn(s.plan.Request.Command))
	}
	s.listing.Command = command
	if s.service != "" {
		s.listing.Program = s.service
		s.listing.Command = []string{escape.Clip(strings.Join(strings.Fields(s.plan.Config.Services[s.service]), " "), 256)}
	}
}

// workspace is "" for the console, and for a new workspace until that has been given its name.
func (s *session) workspace() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listing.Workspace
}

func (s *session) setWorkspace(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listing.Workspace = name
}

func (s *session) paused() bool {
	if child := s.child.Load(); child != nil && child.paused() {
		return true
	}
	watched := s.oversight.Load()
	return watched != nil && watched.Paused()
}

func (s *session) addUsage(heartbeat wire.Usage) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meter.Add(heartbeat)
}

func (s *session) describe() control.Session {
	s.mu.Lock()
	listed := s.listing
	foreground, samples := s.meter.Latest()
	s.mu.Unlock()
	s.addName(&listed)
	running := isClosed(s.opened) && s.guest != nil
	if running {
		listed.Notes = s.plan.Notes
	}
	if s.over() {
		listed.State = control.Exited
		listed.ExitCode = new(s.result.Code)
		listed.Reason = s.result.Reason
		listed.EndNote = strings.TrimSpace(s.tripwireNote + "\n" + s.endNote)
		return listed
	}
	listed.Foreground, listed.Usage = foreground, samples
	if s.service != "" {
		listed.Foreground = "" // it is the shell that Atelier puts around the command
	}
	switch {
	case s.paused():
		listed.State = control.Paused
	case !running:
		listed.State = control.Starting
	case s.terminal != nil:
		listed.State = usage.Activity(samples, s.terminal.Activity())
	default:
		listed.State = usage.Activity(samples, "")
	}
	return listed
}

// describeWith also says whether one of the questions is the session's.
func (s *session) describeWith(questions []control.Question) control.Session {
	listed := s.describe()
	asks := slices.ContainsFunc(questions, func(q control.Question) bool { return q.Attempt.Session == s.id })
	if asks && slices.Contains([]control.Activity{control.Working, control.Idle, control.Waiting}, listed.State) {
		listed.State = control.Asking
	}
	// The state is looked at after each change, by the notifier if by no client.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listing.State != listed.State {
		s.listing.State, s.listing.Since = listed.State, time.Now()
	}
	listed.Since = s.listing.Since
	return listed
}

func (s *session) countDenials(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listing.Denials += n
}

func (s *session) countTokens(used event.Tokens) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listing.Tokens = s.listing.Tokens.Plus(used)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// maxTask bounds what is listed of a first prompt, in bytes.
const maxTask = 200

func (s *session) givenName() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.given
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
