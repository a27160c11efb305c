// Package sudo answers a cage's stand-ins for sudo, apt and docker (spec.StandIns). It runs nothing
// that they send: a request for Debian packages becomes a question to the user, and the rest is refused.
package sudo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/plan"
	"atelier/sessions/toolbox"
)

const (
	// askTime is how long a question waits, unless its session's stay until they are answered.
	askTime = 10 * time.Minute
	// programTime is how long a stand-in may take to send its command, or to read a line.
	programTime         = 20 * time.Second
	maxSessionQuestions = 4
	maxSessionCalls     = 16

	noLists = "a cage has no lists of the packages that Debian offers, so apt cannot look one up\n" +
		"`dpkg -l` and `dpkg -s NAME` show what is installed, and `sudo apt install NAME` asks the user for more"
)

// Workstation is what the stand-ins need of their workstation.
type Workstation struct {
	Record   func(event.Event)
	Changed  func()
	Attended func() bool
	// NewID numbers a question among all the workstation's.
	NewID func() uint64
	// Lacking returns those of the packages that the project does not have, or why it can take none.
	Lacking func(names []string) ([]string, error)
	// Add returns once the running cages have the packages. It goes on though the program has gone.
	Add func(request control.PackagesRequest, progress func(string)) error
}

// Server answers the stand-ins of one VM.
type Server struct {
	w Workstation

	mu        sync.Mutex
	questions []*question
	// calls counts the open ones by session.
	calls map[string]int
}

type question struct {
	control.Question
	answered chan control.AnswerRequest
}

// New returns a server with no question waiting.
func New(w Workstation) *Server { return &Server{w: w, calls: map[string]int{}} }

func (s *Server) countCalls(session string, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls[session] += change; s.calls[session] == 0 {
		delete(s.calls, session)
	}
	return s.calls[session]
}

// Serve answers one stand-in. It gives up a question when ctx ends.
func (s *Server) Serve(ctx context.Context, conn *rpc.Conn, from wire.ConnectRequest, session *plan.Plan) {
	defer conn.Close()
	defer s.countCalls(from.Session, -1)
	if s.countCalls(from.Session, 1) > maxSessionCalls {
		return
	}
	_ = conn.SetReadDeadline(time.Now().Add(programTime))
	command, err := readCommand(conn)
	if len(command) == 0 {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.CopyN(io.Discard, conn, maxBytes) // a stand-in sends nothing more, so this waits for its end
		cancel()
	}()
	send := func(verb, text string) {
		_ = conn.SetWriteDeadline(time.Now().Add(programTime))
		_, _ = fmt.Fprintln(conn, verb, escape.Line(text)) // the program may have gone
	}
	say := func(text string) {
		for line := range strings.Lines(text) {
			send("say", "atelier: "+strings.TrimSpace(line))
		}
	}
	defer conn.CloseWrite() //nolint:errcheck // as above

	attempt := attemptBy(from, command)
	names, onlyApt := packagesOf(command)
	switch {
	case err == nil && readsLists(command):
		say(noLists)
		send("exit", "1")
		return
	case strings.HasPrefix(command[0], "docker"):
		attempt.Call, err = "docker", errors.New("this cage has no container engine")
	case (err != nil || !onlyApt) && isApt(command[0]):
		send("real", "")
		return
	case err != nil || !onlyApt:
		attempt.Call, err = "sudo", errors.New("a cage has no root. `sudo apt install NAME` is the one exception: it asks the user")
	case len(names) > 0:
		attempt.Call, attempt.Target = "install", escape.Clip(strings.Join(names, " "), 512)
		err = s.install(ctx, attempt, names, session, say)
	case strings.Contains(strings.Join(command, " "), "update"):
		say("nothing to update: `sudo apt install NAME` always takes Debian's latest")
	}
	if err == nil {
		send("exit", "0")
		return
	}
	attempt.Reason = escape.Clip(err.Error(), 512)
	if attempt.Target == "" {
		attempt.Target = escape.Clip(strings.Join(command[1:], " "), 512)
	}
	s.w.Record(attempt)
	say(err.Error() + "\n" + spec.DenialsFile + " explains")
	send("exit", "1")
}

func attemptBy(from wire.ConnectRequest, command []string) event.Event {
	e := event.Event{Kind: event.Denial, Session: from.Session, Layer: event.Capability, Exe: spec.StandIns + "/" + escape.Clip(command[0], 16), PID: from.Process.PID, Run: from.Process.Run}
	for _, word := range command[:min(len(command), 32)] {
		e.Command = append(e.Command, escape.Clip(word, 256))
	}
	return e
}

func (s *Server) install(ctx context.Context, attempt event.Event, names []string, session *plan.Plan, say func(string)) error {
	wanted, err := toolbox.PackageNames(names)
	if err != nil {
		return err
	}
	lacking, err := s.w.Lacking(wanted)
	if err != nil {
		return err
	}
	// Even what the project has may be missing from this cage, if that began before the settings changed.
	request := control.PackagesRequest{Session: attempt.Session, Egress: session.Request.Egress}
	if len(lacking) > 0 {
		request.Names = lacking
		if request.By, err = s.ask(ctx, attempt, lacking, session.Policy.Patient, say); err != nil {
			return fmt.Errorf("%w; on the host, `atelier add %s` installs it", err, strings.Join(lacking, " "))
		}
	}
	if err := s.w.Add(request, say); err != nil {
		return err
	}
	say("installed: " + strings.Join(wanted, " "))
	return nil
}

// ask returns who said yes.
func (s *Server) ask(ctx context.Context, attempt event.Event, names []string, patient bool, say func(string)) (by string, _ error) {
	if !patient && !s.w.Attended() {
		return "", errors.New("nobody is attached to be asked")
	}
	q := &question{control.Question{ID: s.w.NewID(), Attempt: attempt, Packages: names, Asked: time.Now()}, make(chan control.AnswerRequest, 1)}
	if !patient {
		q.Expires = q.Asked.Add(askTime)
	}
	if err := s.list(q); err != nil {
		return "", err
	}
	defer s.take(q.ID)
	s.w.Record(event.Event{Kind: event.Session, Session: attempt.Session, Action: "ask", Reason: "to add " + strings.Join(names, " ")})
	say("asking the user to add " + strings.Join(names, " "))
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for patient || s.w.Attended() && time.Now().Before(q.Expires) {
		select {
		case answer := <-q.answered:
			if answer.Decision == control.No {
				return "", errors.New("the user said no, so carry on without it")
			}
			return answer.By, nil
		case <-ctx.Done():
			return "", errors.New("the program gave up before the user answered")
		case <-tick.C:
		}
	}
	return "", errors.New("the user did not answer")
}

func (s *Server) list(q *question) error {
	defer s.w.Changed()
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := 0
	for _, other := range s.questions {
		if other.Attempt.Session == q.Attempt.Session {
			waiting++
		}
	}
	if waiting >= maxSessionQuestions {
		return fmt.Errorf("%d questions about packages are waiting already", waiting)
	}
	s.questions = append(s.questions, q)
	return nil
}

// take returns a question that was waiting until now, or nil.
func (s *Server) take(id uint64) *question {
	defer s.w.Changed()
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.questions, func(q *question) bool { return q.ID == id })
	if at < 0 {
		return nil
	}
	q := s.questions[at]
	s.questions = slices.Delete(s.questions, at, at+1)
	return q
}

// Questions lists what is waiting, oldest first.
func (s *Server) Questions() (questions []control.Question) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.questions {
		questions = append(questions, q.Question)
	}
	return questions
}

// Answer reports whether the answer was for one of these questions. Packages are added for good,
// so it takes only Always for a yes.
func (s *Server) Answer(answer control.AnswerRequest) (mine bool, _ error) {
	if !slices.ContainsFunc(s.Questions(), func(q control.Question) bool { return q.ID == answer.ID }) {
		return false, nil
	}
	if answer.Decision != control.Always && answer.Decision != control.No {
		return true, errors.New("a package is added to the project for good, so the answer is always or no")
	}
	q := s.take(answer.ID)
	if q == nil {
		return true, errors.New("that request is no longer waiting")
	}
	q.answered <- answer
	return true, nil
}
