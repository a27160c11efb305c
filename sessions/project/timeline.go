package project

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"atelier/sessions/control"
	"atelier/sessions/journal/timeline"
)

// followed keeps the timelines that were last asked for, so that asking again reads only what is new.
type followed struct {
	sessions *lru.Cache[string, *timeline.Session]
	files    *lru.Cache[string, *timeline.Files]
}

func newFollowed() (f followed) {
	const kept = 8
	f.sessions, _ = lru.New[string, *timeline.Session](kept) // only a size below one fails
	f.files, _ = lru.New[string, *timeline.Files](kept)
	return f
}

func (p *Project) follow(session string) (*timeline.Session, error) {
	if s, known := p.followed.sessions.Get(session); known {
		return s, nil
	}
	s, err := timeline.Open(p.config.JournalDir(), p.config.TextsDir(), session)
	if err == nil {
		p.followed.sessions.Add(session, s)
	}
	return s, err
}

// Timeline serves control.ReadTimeline.
func (p *Project) Timeline(_ context.Context, session string) (control.Timeline, error) {
	s, err := p.follow(session)
	if err != nil {
		return control.Timeline{}, err
	}
	return s.Timeline(true)
}

// Effects serves control.ReadEffects.
func (p *Project) Effects(_ context.Context, request control.EffectsRequest) (control.Effects, error) {
	s, err := p.follow(request.Session)
	if err != nil {
		return control.Effects{}, err
	}
	return s.Effects(request.Turn, request.Call)
}

// FileTurns serves control.FileTurns.
func (p *Project) FileTurns(_ context.Context, workspace string) (map[string]control.FileTurn, error) {
	files, known := p.followed.files.Get(workspace)
	if !known {
		files = timeline.OpenFiles(p.config.JournalDir(), p.config.TextsDir(), workspace)
		p.followed.files.Add(workspace, files)
	}
	return files.Turns()
}
