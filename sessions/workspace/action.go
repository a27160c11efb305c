package workspace

import (
	"cmp"
	"context"
	"io/fs"
	"os"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/guard"
	"atelier/sessions/workspace/review"
)

// action is one decision, with all that it takes to finish it after a crash, or to undo it.
//
// It is written in three steps. First every new file is made in a temporary folder in the project,
// which is where a full disk shows, and nothing has changed yet. Then the action is noted as
// pending. Then each file is renamed into place, which can be repeated.
type action struct {
	review.Record `cbor:"record"`
	By            string `cbor:"by"`
	// Steps and Moves change the project. Rewrites, Heads and Sides change the workspace.
	Steps    []step                  `cbor:"steps"`
	Moves    []refMove               `cbor:"moves"`
	Rewrites []rewrite               `cbor:"rewrites"`
	Heads    map[string][2]HeadState `cbor:"standings"`
	Sides    map[string][2]side      `cbor:"sides"`
	// Checkouts says what the cage was on, by folder.
	Checkouts map[string]checkout `cbor:"checkouts"`
	// Space, Branch and Throwaway describe the workspace, in case it has to be made again.
	Space     int    `cbor:"workspace"`
	Branch    string `cbor:"branch"`
	Throwaway bool   `cbor:"throwaway"`
	// Undoes is the action that this one takes back.
	Undoes int `cbor:"undoes"`
}

type checkout struct {
	On    string `cbor:"on"`
	Apart bool   `cbor:"apart"`
}

// fits reports whether an action's HEAD is on the line of history that the cage is on now.
func (a *action) fits(folder string, l *link) bool {
	then := a.Checkouts[folder]
	return then.On == l.On || !then.Apart && !l.Apart
}

// step replaces one file of the project.
type step struct {
	Path string        `cbor:"path"`
	From content.Entry `cbor:"from"`
	To   content.Entry `cbor:"to"`
	// A zero mode is the default for a new file.
	FromMode fs.FileMode `cbor:"from-mode"`
	ToMode   fs.FileMode `cbor:"to-mode"`
	// Base holds the workspace's base before and after.
	Base [2]content.Entry `cbor:"base"`
	// Half marks the first step of a rename.
	Ignored bool `cbor:"ignored"`
	Half    bool `cbor:"half"`
	// Ours is set if From was itself written by an apply.
	Ours bool `cbor:"ours"`
}

// refMove moves one ref of the project. With the current branch it moves the index too.
type refMove struct {
	Folder  string      `cbor:"folder"`
	Ref     string      `cbor:"ref"`
	From    string      `cbor:"from"`
	To      string      `cbor:"to"`
	Stage   git.Staging `cbor:"stage"`
	Unstage git.Staging `cbor:"unstage"`
	// Shared and Applied hold those of the link, before and after.
	Shared  [2]string `cbor:"shared"`
	Applied [2]run    `cbor:"applied"`
	Commits int       `cbor:"commits"`
	// First is the oldest commit that it brings to the project.
	First string `cbor:"first"`
	// Source is the side ref that it comes from, and Taken holds the link's note of that, before and after.
	Source string   `cbor:"source"`
	Taken  [2]taken `cbor:"taken"`
	// Name is what the user called a ref other than the current branch.
	Name string `cbor:"name"`
	// Message is that of a stash.
	Message string `cbor:"message"`
}

func (s *space) newAction(name, by string) *action {
	checkouts := map[string]checkout{}
	for folder, l := range s.Links {
		checkouts[folder] = checkout{l.On, l.Apart}
	}
	return &action{
		Record: review.Record{Workspace: s.Name, Action: name}, By: by, Heads: map[string][2]HeadState{}, Sides: map[string][2]side{},
		Space: s.ID, Branch: s.Branch, Throwaway: s.Throwaway, Checkouts: checkouts,
	}
}

// noteApplied brings the state in line with what an action did to the project.
func (p *Project) noteApplied(ctx context.Context, a *action, whole bool) {
	s := cmp.Or(p.spaceOf(a), &space{})
	if s.p == nil {
		s.adopt(p) // it has been removed
	}
	for _, st := range a.Steps {
		delete(s.Shown.Files, st.Path)
		delete(s.Conflicts, st.Path)
		if st.Ignored {
			s.AppliedIgnored[st.Path] = st.Base[1]
			continue
		}
		p.put(s.Base, st.Path, st.Base[1])
		if !p.leftOut(st.Path) {
			p.setHost(st.Path, p.written(st, a.Undoes == 0))
		}
	}
	for _, m := range a.Moves {
		if l := s.Links[m.Folder]; l != nil {
			s.noteMoved(l, m, a.Undoes != 0)
		}
	}
	p.addToHistory(ctx, a, whole)
}

func (s *space) noteMoved(l *link, m refMove, undoing bool) {
	if m.Shared != [2]string{} {
		delete(s.Shown.Heads, m.Folder)
		l.Shared, l.Applied = m.Shared[1], m.Applied[1]
	}
	l.Taken[m.Source] = m.Taken[1]
	if m.Taken[1] == (taken{}) {
		delete(l.Taken, m.Source)
	}
	delete(s.Shown.Heads, headKey(m.Folder, m.Ref))
	if !undoing || m.Ref == l.On || l.Refs[m.Ref] != m.From || l.Side.Refs[m.Ref] != "" {
		return
	}
	// The workspace's ref must not follow the project's back where it is the only one with that work.
	if host := s.p.host.repos[m.Folder]; m.Source == m.Ref || m.Shared != [2]string{} && !host.private.Reaches(s.p.life, l.Head, m.Shared[0]) {
		l.Side.Refs[m.Ref] = m.From
	}
}

// written is the project's file after a step. The next scan checks that it is so.
func (p *Project) written(st step, applied bool) hostFile {
	info, err := os.Lstat(p.hostPath(st.Path))
	if err != nil || !st.To.Exists() {
		return hostFile{}
	}
	found := p.withMode(foundPath{st.Path, stampOf(info)})
	file := hostFile{Entry: st.To, Stamp: found.stamp, Secret: guard.LooksSecret(st.Path, nil), Applied: applied, Stored: p.storedID(st.Path)}
	file.Stamp.Changed = -1
	if file.Stored != "" {
		// No workspace gets the user's own copy of a filtered file.
		file.Entry = st.Base[1]
		file.Applied = st.Base[1] == st.To
	}
	return file
}
