package intent

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"atelier/guest/wire"
	"atelier/sessions/escape"
)

const (
	// maxProcesses bounds those that are remembered. The one that was quiet longest goes.
	maxProcesses = 8192
	// maxLine and maxParents bound what is kept to say who started a process.
	maxLine, maxParents = 120, 4
	// reportTime is how long a connection waits for the report of its process's command.
	reportTime = time.Second
)

// process is one run of a program, and all that it forks. The zero value is one of which nothing is known.
type process struct {
	tie
	// from is the run that started it, and first the one at the top of that chain. A second shell in the cage has its own.
	from, first uint64
	// agent is the nearest run, itself included, that has asked a model for a call. It is 0 below a call's command.
	agent uint64
	line  string
}

// tie names the call that caused something. With no call there is none.
type tie struct {
	call  *call
	guess bool
}

type processes struct {
	byRun *simplelru.LRU[uint64, process]
	// newest is the highest run that has been reported. reported is closed by the next, and nil while nobody waits.
	newest   uint64
	reported chan struct{}
}

func newProcesses() processes {
	byRun, _ := simplelru.NewLRU[uint64, process](maxProcesses, nil) // only a size below one fails
	return processes{byRun: byRun}
}

func (p *processes) get(run uint64) process {
	found, _ := p.byRun.Get(run)
	return found
}

func (p *processes) markAgent(run uint64) {
	if found, known := p.byRun.Get(run); known {
		found.agent = run
		p.byRun.Add(run, found)
	}
}

func (p *processes) noteReported(run uint64) {
	p.newest = max(p.newest, run)
	if p.reported != nil {
		close(p.reported)
		p.reported = nil
	}
}

// parents returns the command lines of the ancestors that are tied to the same call, nearest first.
func (p *processes) parents(child process) (lines []string) {
	for at := p.get(child.from); at.call == child.call && at.line != "" && len(lines) < maxParents; at = p.get(at.from) {
		lines = append(lines, at.line)
	}
	return lines
}

// Executed takes the guest's report of a command. Call it before the command's event is recorded.
func (s *Session) Executed(reported wire.Process) {
	if reported.Run == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	parent := s.processes.get(reported.From)
	p := process{tie: s.inheritedLocked(parent), from: reported.From, first: parent.first, agent: parent.agent}
	if reported.From == 0 {
		p.first = reported.Run
	}
	p.line = strings.Clone(escape.Clip(strings.Join(reported.Command, " "), maxLine))
	if len(s.calls) > 0 && (p.call == nil || p.agent != 0) {
		p = s.startedByAgentLocked(p, readCommandLine(reported))
	}
	s.processes.byRun.Add(reported.Run, p)
	s.processes.noteReported(reported.Run)
}

// startedByAgentLocked ties a process that is not yet below any call's command.
func (s *Session) startedByAgentLocked(p process, line commandLine) process {
	matched := s.matchLocked(p, line)
	switch isGit := len(line.words) > 0 && path.Base(line.words[0]) == "git"; {
	case matched.call != nil:
		// Where the reports of its ancestors were lost, it could be below another call.
		matched.guess = matched.guess || p.first == 0
		p.tie, p.agent = matched, 0
	case p.call == nil && !isGit: // agents run git all the time, for snapshots and status lines
		p.tie = s.guessLocked(p, func(c *call) bool { return !c.isShell || c.started == 0 && line.isShell || p.first == 0 })
	}
	return p
}

// inheritedLocked returns a process's tie. A shell that is left running may by now work for a call that types into it.
func (s *Session) inheritedLocked(p process) tie {
	if p.call != nil && !p.call.ended.IsZero() {
		if typing := s.latestLocked(func(c *call) bool { return c.types }); typing != nil {
			return tie{typing, true}
		}
	}
	return p.tie
}

// mayServe reports whether the agent could have started p for a call. What a call's command runs is that call's,
// even if another call has asked for the same.
func (s *Session) mayServe(p process, c *call) bool {
	first := s.processes.get(c.agent).first
	sameTree := p.first == first || p.first == 0 || first == 0
	return sameTree && (p.call == nil || p.agent != 0 && (p.guess || p.agent == c.agent))
}

// matchLocked finds the call whose command a new process runs.
func (s *Session) matchLocked(p process, line commandLine) tie {
	var best bestMatch
	scores := map[*call]int{}
	for _, c := range s.calls {
		if !c.endedWithin(lateReport) || !s.mayServe(p, c) {
			continue
		}
		// Of two calls with the same command, one that has not been started yet comes first.
		score := 2 * line.matches(c.signs)
		if score > 0 && c.hasMoreToStart() {
			score++
		}
		scores[c] = score
		best.offer(c, score)
	}
	if best.call == nil {
		return tie{}
	}
	if !line.isShell && !best.call.direct && len(best.call.commands) > 0 {
		return tie{best.call, true} // the call's command is for a shell, so this may be the agent's own
	}
	for c, score := range scores {
		c.confusable = c.confusable || best.tied && score == best.score
	}
	again := !best.call.hasMoreToStart()
	best.call.started++
	return tie{best.call, best.call.confusable || again}
}

func (c *call) hasMoreToStart() bool { return c.started < len(c.commands)+len(c.searches) }

// guessLocked ties something that the agent itself does to the call that it is likeliest to be working on.
func (s *Session) guessLocked(p process, could func(*call) bool) tie {
	c := s.latestLocked(func(c *call) bool { return len(c.tasks) == 0 && s.mayServe(p, c) && could(c) })
	return tie{c, c != nil}
}

// AwaitReport waits until the guest has reported the command of a process that connects. The report
// and the connection come by different ways, and the connection's events need the process's tie.
func (s *Session) AwaitReport(ctx context.Context, run uint64) {
	late := time.After(reportTime)
	for {
		s.mu.Lock()
		p := &s.processes
		if len(s.calls) == 0 || run <= p.newest {
			s.mu.Unlock()
			return
		}
		p.reported = cmp.Or(p.reported, make(chan struct{}))
		reported := p.reported
		s.mu.Unlock()
		select {
		case <-reported:
		case <-ctx.Done():
			return
		case <-late:
			s.mu.Lock()
			defer s.mu.Unlock()
			p.noteReported(run) // it was lost, so the next connection need not wait
			return
		}
	}
}
