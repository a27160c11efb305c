package workspace

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/lazy"
	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/guard"
)

// maxRefs bounds the refs that have a file of their own, and the stashes.
const maxRefs = 100_000

// gitFile is a small file of a repository in the guest.
type gitFile struct {
	content.Entry
	data    []byte
	version uint64
}

// guestRepo is what a repository in the guest says of itself. Git never runs on it: the host only
// reads its files.
type guestRepo struct {
	dir string
	// entries holds what was listed, and files what was read, by their names in dir.
	entries map[string]wire.Record
	files   map[string]gitFile
	// refs holds the refs, and the detached HEADs of linked worktrees. Those in garbled name nothing.
	refs    map[string]string
	garbled []string
	stashes []string
	// left holds the last commits at which a detached HEAD was left for something else.
	left []string
	// on is a branch, or HEAD, or "" if HEAD is neither. head is "" before its first commit.
	on, head string
}

const (
	stashLog = "logs/" + git.Stash
	headLog  = "logs/HEAD"
)

var leftDetached = lazy.Regexp(`(?m)^([0-9a-f]{40}|[0-9a-f]{64}) .*\tcheckout: moving from [0-9a-f]{40}`)

func (g *guest) readRepository(dir string) (*guestRepo, error) {
	r := &guestRepo{dir: dir, entries: map[string]wire.Record{}, files: map[string]gitFile{}, refs: map[string]string{}}
	if err := g.listRepository(r); err != nil {
		return nil, err
	}
	var stale []string
	for name, entry := range r.entries {
		wanted := path.Base(name) == "HEAD" || name == "packed-refs" || name == stashLog || under(name, "refs") && isRefName(name)
		if known := g.gitFiles[dir][name]; wanted && known.version == entry.Version && known.version != 0 {
			r.files[name] = known
		} else if wanted && entry.Type != wire.Folder {
			stale = append(stale, dir+"/"+name)
		}
	}
	// Git packs a ref before it removes its file, so packed-refs is read last.
	slices.Sort(stale)
	slices.Reverse(stale)
	data, files, err := g.readSmall(stale...)
	if err != nil {
		return nil, err
	}
	for i, file := range files {
		if file.unreadable != "" {
			return nil, fmt.Errorf("%s: %s", stale[i], file.unreadable)
		} else if file.Exists() {
			r.files[stale[i][len(dir)+1:]] = gitFile{file.Entry, data[i], file.version.ID}
		}
	}
	g.gitFiles[dir] = r.files
	r.parse()
	return r, nil
}

func (g *guest) listRepository(r *guestRepo) error {
	// The usual folders are asked for at once, so that most repositories take one round trip.
	level, listed := []string{"", "refs", "refs/heads", "refs/tags", "logs", "logs/refs", "objects/pack", "worktrees"}, set{}
	for depth := 0; len(level) > 0; depth++ {
		for i, name := range level {
			listed[name] = true
			level[i] = path.Join(r.dir, name)
		}
		entries, err := g.list(level...)
		if err != nil {
			return err
		}
		level = nil
		for _, entry := range entries {
			name, inside := strings.CutPrefix(entry.Path, r.dir+"/")
			if !inside {
				return rpc.Violation("an entry of a folder that was not asked for")
			}
			r.entries[name] = entry
			if entry.Type == wire.Folder && !listed[name] && (under(name, "refs") || parent(name) == "worktrees") {
				level = append(level, name)
			}
		}
		if len(r.entries) > maxRefs || depth > MaxDepth {
			return fmt.Errorf("%s has more than %d refs, or names nested too deep", r.dir, maxRefs)
		}
	}
	return nil
}

func isRefName(name string) bool {
	return guard.WellFormed(name) && len(name) < 1024 && !strings.HasSuffix(name, ".lock") && !strings.Contains(name, "/.") && !strings.Contains(name, "@{")
}

func (r *guestRepo) parse() {
	for line := range strings.Lines(string(r.files["packed-refs"].data)) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); git.IsID(id) && strings.HasPrefix(name, "refs/") && isRefName(name) {
			r.refs[name] = id
		}
	}
	for name, file := range r.files {
		if name == "HEAD" || name == "packed-refs" || under(name, "logs") {
			continue
		}
		delete(r.refs, name)
		if text := string(bytes.TrimSpace(file.data)); git.IsID(text) {
			r.refs[name] = text
		} else if !strings.HasPrefix(text, "ref: ") {
			r.garbled = append(r.garbled, name)
		}
	}
	if top := r.refs[git.Stash]; top != "" {
		for line := range strings.Lines(string(r.files[stashLog].data)) {
			if fields := strings.SplitN(line, " ", 3); len(fields) == 3 && git.IsID(fields[1]) && fields[1] != top && len(r.stashes) < maxRefs {
				r.stashes = append(r.stashes, fields[1])
			}
		}
		r.stashes = append(r.stashes, top)
		slices.Reverse(r.stashes)
		delete(r.refs, git.Stash)
	}
	// Only the end of the log is searched, as it grows for as long as the workspace lives.
	log := r.files[headLog].data
	for _, match := range leftDetached().FindAllSubmatch(log[max(0, len(log)-64<<10):], -1) {
		r.left = remember(r.left, string(match[1]))
	}
	head := string(bytes.TrimSpace(r.files["HEAD"].data))
	if branch, is := strings.CutPrefix(head, "ref: "); is && strings.HasPrefix(branch, "refs/heads/") && isRefName(branch) {
		r.on, r.head = branch, r.refs[branch]
	} else if git.IsID(head) {
		r.on, r.head = "HEAD", head
	}
}

func (r *guestRepo) has(name string) bool { return r.entries[name].Type != wire.NoFile }

// busy reports whether a rebase or the like is unfinished.
func (r *guestRepo) busy() bool { return slices.ContainsFunc(git.Operations(), r.has) }

func (r *guestRepo) locked() bool {
	return r.has("index.lock") || r.has("HEAD.lock") || r.has("packed-refs.lock")
}

// tips lists every object that the repository names.
func (r *guestRepo) tips() []string {
	return slices.Concat(slices.Collect(maps.Values(r.refs)), r.stashes, strings.Fields(r.head))
}

// put writes a file that was read, unless the agent has changed it since. With no data it removes it.
func (r *guestRepo) put(name string, data []byte) delivery {
	file := deliverBytes(r.dir+"/"+name, r.files[name].Entry, data)
	if data == nil {
		file.request.Type = wire.NoFile
		file.request.Size = int64(max(0, strings.Count(name, "/")-2)) // an empty folder would be in a ref's way
	}
	return file
}

// force is put, whatever is there.
func (r *guestRepo) force(name string, data []byte) delivery {
	file := r.put(name, data)
	file.request.Flags = wire.Force
	return file
}

// setRefs returns what gives some refs new values. The value "" deletes a ref.
func (r *guestRepo) setRefs(values map[string]string) (files []delivery) {
	packed, dropped := []byte{}, false
	for line := range bytes.Lines(r.files["packed-refs"].data) {
		// A line that starts with ^ belongs to the tag before it.
		if _, name, isRef := bytes.Cut(bytes.TrimSpace(line), []byte(" ")); isRef {
			value, changes := values[string(name)]
			dropped = changes && value == ""
		}
		if !dropped {
			packed = append(packed, line...)
		}
	}
	if len(packed) != len(r.files["packed-refs"].data) {
		files = append(files, r.put("packed-refs", packed))
	}
	var writes []delivery
	for _, name := range sortedKeys(values) {
		if values[name] != "" {
			writes = append(writes, r.put(name, []byte(values[name]+"\n")))
		} else if r.files[name].Exists() {
			files = append(files, r.put(name, nil))
		}
	}
	return append(files, writes...)
}

// setRefsAndStashes is setRefs that also makes these the stashes.
func (r *guestRepo) setRefsAndStashes(ctx context.Context, private *git.Repo, values map[string]string, stashes []string) ([]delivery, error) {
	if slices.Equal(stashes, r.stashes) {
		return r.setRefs(values), nil
	}
	var log []byte
	top := ""
	for _, id := range slices.Backward(stashes) {
		commits, err := private.Log(ctx, "-1", id)
		if err != nil || len(commits) == 0 {
			return nil, cmp.Or(err, fmt.Errorf("the stash %s is no commit", id))
		}
		log = fmt.Appendf(log, "%s %s %s\t%s\n", cmp.Or(top, strings.Repeat("0", len(id))), id, commits[0].Committer, commits[0].Subject())
		top = id
	}
	values[git.Stash] = top
	return append(r.setRefs(values), r.put(stashLog, log)), nil
}
