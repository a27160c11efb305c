package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/guard"
	"atelier/sessions/workspace/review"
)

// judge decides which changes need a yes of their own, and which are never made.
type judge struct {
	p *Project
	// obeyed holds the paths that are held for what this project makes of them, and above the
	// folders that lead there. Both are keyed by folded names.
	obeyed, above map[string]string
	ignorer       *ignorer
	// repositories holds, by folder, the one at or above it that git would take for a repository.
	repositories map[string]string
	settings     map[string]git.Settings
	// holdAll is why every change is held, if what the user's hooks call cannot be worked out.
	holdAll string
	// handedOver holds the files that may have conflict markers.
	handedOver set
}

type verdict struct {
	guard.Hold
	refused string
	// filtered is set if it is refused only in a commit, because the user's git would filter it.
	filtered bool
}

// allows reports whether a change may be made, given the paths that the user has said yes to.
func (v verdict) allows(name string, yes []string) bool {
	return v.refused == "" && (v.Reason == "" || slices.ContainsFunc(yes, func(y string) bool { return under(name, y) && under(y, v.Root) }))
}

func foldPath(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = guard.Fold(part)
	}
	return strings.Join(parts, "/")
}

func (s *space) newJudge(ctx context.Context) (*judge, error) {
	p := s.p
	j := &judge{p, map[string]string{}, map[string]string{}, p.ignorer(nil), map[string]string{}, map[string]git.Settings{}, "", s.HandedOver}
	for folder, host := range p.host.repos {
		settings, err := host.repo.Settings(ctx)
		if err != nil {
			return nil, cmp.Or(p.stillThere(), err)
		}
		j.settings[folder] = settings
		for _, path := range host.repo.Obeyed(settings) {
			j.obey(path, "your git runs it, or takes settings from it")
		}
	}
	followLink := func(name string, file hostFile) {
		if file.Kind == content.Link && guard.Held(name).Reason != "" {
			j.obey(p.hostPath(name), name+" links to it, and "+guard.Held(name).Reason)
		}
	}
	for i, name := range p.image.Names {
		followLink(name, p.image.Files[i])
	}
	for name, file := range p.state.Host {
		followLink(name, file)
	}
	j.holdCalled(s)
	return j, nil
}

func (j *judge) obey(path, reason string) {
	for _, path := range []string{path, leadsTo(path, 40)} {
		if name, inside := j.p.relative(path); inside && name != "" {
			j.obeyed[foldPath(name)] = cmp.Or(j.obeyed[foldPath(name)], reason)
			for folder := range upwards(parent(foldPath(name))) {
				j.above[folder] = reason
			}
		}
	}
}

// leadsTo resolves the links in a path, whether or not its end exists.
func leadsTo(path string, hops int) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || filepath.Dir(path) == path {
		return cmp.Or(resolved, path)
	}
	folder := leadsTo(filepath.Dir(path), hops)
	path = filepath.Join(folder, filepath.Base(path))
	if target, err := os.Readlink(path); err == nil && hops > 0 {
		if !filepath.IsAbs(target) {
			target = filepath.Join(folder, target)
		}
		return leadsTo(target, hops-1)
	}
	return path
}

// relative names a path of the host as a path of the project.
func (p *Project) relative(path string) (name string, inside bool) {
	name, err := filepath.Rel(p.folder, path)
	if name == "." {
		return "", true
	}
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// suspects reports whether a path's verdict could be anything but none.
func (j *judge) suspects(name string, isLink bool) bool {
	return isLink || j.handedOver[name] || guard.IsHead(name) || guard.IsManifest(name) || j.byName(name) != verdict{} || j.unfollowed(name) != guard.Hold{} || covered(j.p.state.LeftOut, name)
}

func (j *judge) byName(name string) verdict {
	if refused := guard.Unwritable(name, runtime.GOOS); refused != "" {
		return verdict{refused: refused}
	}
	for _, private := range append(slices.Clone(j.p.options.Private), j.p.dir) {
		if folder, inside := j.p.relative(private); inside && under(foldPath(name), foldPath(folder)) {
			return verdict{refused: "Atelier keeps its own files there"}
		}
	}
	if hold := guard.Held(name); hold.Reason != "" {
		return verdict{Hold: hold}
	}
	folded := foldPath(name)
	for above := range upwards(name) {
		if reason := j.obeyed[folded]; reason != "" {
			return verdict{Hold: guard.Hold{Root: above, Reason: reason}}
		}
		folded = parent(folded)
	}
	if folder := j.repository(parent(name)); folder != "" {
		return verdict{Hold: guard.Hold{Root: folder, Reason: looksLikeRepository}}
	}
	return verdict{Hold: guard.Hold{Reason: j.holdAll}}
}

const looksLikeRepository = "git would take its folder for a repository, and run what that says"

func (j *judge) repository(folder string) string {
	found, known := j.repositories[folder]
	if !known && folder != "" {
		found = j.repository(parent(folder))
		if j.isHead(j.p.hostAt(folder + "/HEAD").Entry) {
			found = folder
		}
		j.repositories[folder] = found
	}
	return found
}

func (j *judge) isHead(entry content.Entry) bool {
	if !entry.Exists() || entry.Size > 1<<20 {
		return entry.Exists()
	}
	data, err := j.p.store.Read(entry)
	return err != nil || guard.MakesRepository(data)
}

// unfollowed holds what the project's own rules keep out of git.
func (j *judge) unfollowed(name string) guard.Hold {
	if j.p.index.has(name) {
		return guard.Hold{}
	}
	if top := j.ignorer.top(name, false); top != "" {
		return guard.Hold{Root: top, Reason: "git ignores it"}
	}
	if j.p.leftOut(name) {
		return guard.Hold{Root: name, Reason: "the project's own version is left out of workspaces"}
	}
	return guard.Hold{}
}

// of judges a change, and both paths of a rename.
func (j *judge) of(change review.Change) verdict {
	v := j.ofFile(change.Path, change.New, change.Ignored)
	if v == (verdict{}) {
		v.Hold = j.heldEdit(change)
	}
	if v.Reason == "" && j.hasMarkers(change) {
		v.Hold = guard.Hold{Root: change.Path, Reason: "it still has conflict markers"}
	}
	if change.From != "" {
		from := j.ofFile(change.From, content.Entry{}, false)
		v.refused = cmp.Or(v.refused, from.refused)
		if v.Reason == "" && from.Reason != "" {
			v.Hold = guard.Hold{Root: change.Path, Reason: change.From + " goes, and " + from.Reason}
		}
	}
	return v
}

func (j *judge) ofFile(name string, entry content.Entry, named bool) verdict {
	v := j.byName(name)
	if entry.Kind == content.Link && v.refused == "" {
		v.refused = j.ofLink(name, entry)
		if reason := j.above[foldPath(name)]; reason != "" && v.Reason == "" {
			v.Hold = guard.Hold{Root: name, Reason: reason}
		}
	}
	if v.Reason == "" && guard.IsHead(name) && j.isHead(entry) {
		v.Hold = guard.Hold{Root: cmp.Or(parent(name), name), Reason: looksLikeRepository}
	}
	if host := j.p.hostAt(name); v.Reason == "" && host.Stored != "" && !host.Applied {
		v.Hold = guard.Hold{Root: name, Reason: "your git filters it, so the workspace had it only as git stores it, and this replaces your copy"}
	}
	if v.Reason == "" && !named {
		v.Hold = j.unfollowed(name)
	}
	return v
}

func (j *judge) ofLink(name string, entry content.Entry) string {
	if entry.Size > 4096 {
		return "the link is too long"
	}
	target, err := j.p.store.Read(entry)
	if err != nil {
		return err.Error()
	}
	reason, destination := guard.UnsafeLink(name, string(target))
	if reason != "" {
		return reason
	}
	// It may pass through a link that the project has already.
	if end, inside := j.p.relative(leadsTo(j.p.hostPath(destination), 40)); !inside || end != "" && guard.Unwritable(end, "linux") != "" {
		return "the link leads outside the project"
	}
	return ""
}

// inCommit judges what a commit does to a path.
func (j *judge) inCommit(change review.Change, isSubmodule, looksSecret bool, filter string) verdict {
	v := j.of(change)
	if filter != "" && v.refused == "" {
		return verdict{refused: "git is to pass it through the filter " + filter + ", which the cage lacks", filtered: true}
	}
	// A secret that the user already tracks is their own affair.
	tracked := j.p.index.has(change.Path)
	if v.Reason == "" && looksSecret && (!tracked || !guard.LooksSecret(change.Path, j.p.sniff(change.Path))) {
		v.Hold = guard.Hold{Root: change.Path, Reason: "it looks secret, and would stay in the history"}
	}
	if v.Reason == "" && !tracked && covered(j.p.state.LeftOut, change.Path) && change.New.Exists() {
		v.Hold = guard.Hold{Root: change.Path, Reason: "you let it into the workspace, but git does not track it"}
	}
	if isSubmodule && v.Reason == "" && j.p.index.repos[change.Path] == nil {
		v.Hold = guard.Hold{Root: change.Path, Reason: "it is a repository of its own"}
	}
	// Its content may have been too much to read.
	if v.Reason == "" && guard.IsHead(change.Path) && change.New.Exists() {
		v.Hold = guard.Hold{Root: cmp.Or(parent(change.Path), change.Path), Reason: looksLikeRepository}
	}
	// Once tracked, the user's file would be synced in.
	if j.p.leftOut(change.Path) && change.New.Exists() {
		if host, err := j.p.look(change.Path); err != nil || host.Exists() && host.Hash != change.New.Hash {
			v.refused = "the project has a left-out file of that name"
		}
	}
	return v
}
