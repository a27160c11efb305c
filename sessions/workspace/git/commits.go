package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The modes that git gives to what is not a plain file.
const (
	ExecutableMode = "100755"
	LinkMode       = "120000"
	SubmoduleMode  = "160000"
	NoMode         = "000000"
)

// Version is one entry of a tree or an index.
type Version struct{ Mode, ID string }

// Edit is what a commit does to one path.
type Edit struct {
	Path     string
	Old, New Version
}

// Own lists the commits that head reaches and none of others does, parents first.
func (r *Repo) Own(ctx context.Context, head string, others ...string) ([]Commit, error) {
	if head == "" || slices.Contains(others, head) {
		return nil, nil
	}
	return r.log(ctx, revisions(nil, others), head, "--ignore-missing", "--stdin")
}

// Beyond returns those of tips that lead to a commit which none of others reaches.
func (r *Repo) Beyond(ctx context.Context, tips, others []string) (map[string]bool, error) {
	if len(tips) == 0 {
		return nil, nil
	}
	peeled, err := r.Peel(ctx, tips...)
	if err != nil {
		return nil, err
	}
	if len(peeled) == 0 {
		return nil, nil
	}
	out, err := r.recall(ctx, revisions(slices.Collect(maps.Values(peeled)), others), "rev-list", "--ignore-missing", "--stdin")
	commits, beyond := strings.Fields(out), map[string]bool{}
	slices.Sort(commits)
	for tip, commit := range peeled {
		if _, found := slices.BinarySearch(commits, commit); found {
			beyond[tip] = true
		}
	}
	return beyond, err
}

// Peel maps those of ids that are commits, or tags of commits, to the commits. r must have them all.
func (r *Repo) Peel(ctx context.Context, ids ...string) (map[string]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	ids = slices.Sorted(slices.Values(ids))
	out, err := r.recall(ctx, strings.Join(ids, "^{commit}\n")+"^{commit}\n", "cat-file", "--buffer", "--batch-check=%(objectname)")
	peeled := map[string]string{}
	for i, commit := range strings.Split(out, "\n") {
		if IsID(commit) {
			peeled[ids[i]] = commit
		}
	}
	return peeled, err
}

// Lookup returns the object that each name stands for, or "" where r has none.
func (r *Repo) Lookup(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	input := make([]string, len(names))
	for i, name := range names {
		if !strings.ContainsAny(name, "\r\n") {
			input[i] = name
		}
	}
	out, err := r.Output(ctx, lines(input), "cat-file", "--buffer", "--batch-check=%(objectname)")
	ids := strings.Split(out, "\n")
	if err != nil || len(ids) != len(names) {
		return nil, cmp.Or(err, errors.New("git cat-file: not every name was answered"))
	}
	for i, id := range ids {
		if !IsID(id) {
			ids[i] = ""
		}
	}
	return ids, nil
}

// revisions is input for rev-list --stdin: what tips reach and have does not.
func revisions(tips, have []string) string {
	input := slices.Clone(tips)
	input = slices.DeleteFunc(input, func(id string) bool { return id == "" })
	for _, id := range have {
		if id != "" {
			input = append(input, "^"+id)
		}
	}
	slices.Sort(input)
	return lines(slices.Compact(input))
}

// Reaches reports whether commit is head or comes before it. Every head reaches "".
func (r *Repo) Reaches(ctx context.Context, head, commit string) bool {
	if commit == "" || commit == head || head == "" {
		return commit == "" || commit == head
	}
	_, err := r.recall(ctx, "", "merge-base", "--is-ancestor", commit, head)
	return err == nil
}

// treeOf names a commit's tree. "" is the commit before the first.
func (r *Repo) treeOf(commit string) string {
	if commit == "" {
		return objectID(r.Format, "tree", nil)
	}
	return commit
}

var diffOptions = []string{"diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"}

// Diff lists the paths that differ between two commits.
func (r *Repo) Diff(ctx context.Context, from, to string) ([]Edit, error) {
	if from == to {
		return nil, nil
	}
	out, err := r.recall(ctx, "", slices.Concat(diffOptions, []string{r.treeOf(from), r.treeOf(to)})...)
	return parseEdits(out)[""], err
}

// Edits lists what each commit does to its first parent.
func (r *Repo) Edits(ctx context.Context, commits []Commit) (map[string][]Edit, error) {
	var pairs []string
	for _, commit := range commits {
		pairs = append(pairs, strings.TrimSpace(commit.ID+" "+commit.Parent()))
	}
	if len(pairs) == 0 {
		return nil, nil
	}
	out, err := r.recall(ctx, lines(pairs), slices.Concat(diffOptions, []string{"--stdin", "--root"})...)
	return parseEdits(out), err
}

func parseEdits(out string) map[string][]Edit {
	edits, commit := map[string][]Edit{}, ""
	for fields := strings.Split(out, "\x00"); len(fields) >= 2; fields = fields[1:] {
		if parts := strings.Fields(strings.TrimPrefix(fields[0], ":")); len(parts) == 5 {
			fields = fields[1:]
			edits[commit] = append(edits[commit], Edit{fields[0], Version{parts[0], parts[2]}, Version{parts[1], parts[3]}})
		} else {
			commit = fields[0]
		}
	}
	return edits
}

// Blobs returns the content of those objects that are no larger than limit, up to half of maxOutput in all.
func (r *Repo) Blobs(ctx context.Context, ids []string, limit int) (map[string][]byte, error) {
	blobs, room := map[string][]byte{}, maxOutput/2
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	return blobs, r.Read(ctx, ids, func(id string, size int64, body io.Reader) error {
		if size > int64(min(limit, room)) {
			return nil
		}
		blobs[id] = make([]byte, size)
		room -= int(size)
		_, err := io.ReadFull(body, blobs[id])
		return err
	})
}

// Read passes the content of each object that r has to use, which need not read all of it.
func (r *Repo) Read(ctx context.Context, ids []string, use func(id string, size int64, body io.Reader) error) error {
	if len(ids) == 0 {
		return nil
	}
	in, out := io.Pipe()
	defer in.Close()
	go func() {
		_ = out.CloseWithError(r.Run(ctx, strings.NewReader(lines(ids)), out, "cat-file", "--buffer", "--batch=%(objectsize)"))
	}()
	objects := bufio.NewReaderSize(in, 64<<10)
	for _, id := range ids {
		header, err := objects.ReadString('\n')
		if err != nil {
			return err
		}
		size, err := strconv.ParseInt(strings.TrimSpace(header), 10, 64)
		if err != nil {
			continue // it is missing
		}
		body := &io.LimitedReader{R: objects, N: size}
		if err := use(id, size, body); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, objects, body.N+1); err != nil {
			return err
		}
	}
	return nil
}

// Unpack stores a pack from the guest. Its objects are checked only when they are exported.
func (r *Repo) Unpack(ctx context.Context, pack io.Reader) error {
	return r.Run(ctx, pack, io.Discard, "index-pack", "--stdin")
}

// Export copies what tips reach, and have does not, into another repository, if every object is
// well formed and complete. No ref moves.
func (r *Repo) Export(ctx context.Context, to *Repo, tips, have []string) error {
	objects, err := r.objects(ctx, tips, have)
	if err != nil || objects == "" {
		return err
	}
	in, out := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		packed <- r.Run(ctx, strings.NewReader(objects), out, "pack-objects", "-q", "--stdout", "--window=0", "--delta-base-offset")
		_ = out.Close()
	}()
	// From a subfolder, index-pack finds the objects only if it is told where they are.
	err = to.With("GIT_DIR="+to.Dir).Run(ctx, in, io.Discard, "index-pack", "--stdin", "--strict")
	_ = in.Close()
	return errors.Join(err, <-packed)
}

// Missing returns those of ids that r lacks.
func (r *Repo) Missing(ctx context.Context, ids []string) ([]string, error) {
	present, err := r.present(ctx, ids)
	slices.Sort(present)
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { _, found := slices.BinarySearch(present, id); return found }), err
}

// Pack writes what tips reach, and have does not, to a pack and its index in scratch, and returns
// their paths.
func (r *Repo) Pack(ctx context.Context, scratch string, tips, have []string) ([]string, error) {
	objects, err := r.objects(ctx, tips, have)
	if err != nil || objects == "" {
		return nil, err
	}
	return r.pack(ctx, objects, scratch)
}
