package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MaxMerged is the size up to which a file is treated as text, to be compared and merged by line.
const MaxMerged = 16 << 20

// MergeText merges two edits of a text. If they overlap, the result has git's conflict markers.
// It is nil for what is not text.
func (r *Repo) MergeText(ctx context.Context, base, ours, theirs []byte) (merged []byte, clean bool, err error) {
	dir, err := os.MkdirTemp(r.Dir, "merge-")
	if err != nil {
		return nil, false, err
	}
	defer os.RemoveAll(dir)
	args := []string{"merge-file", "-p", "-L", "project", "-L", "base", "-L", "workspace"}
	for i, text := range [][]byte{ours, base, theirs} {
		args = append(args, filepath.Join(dir, fmt.Sprint(i)))
		if err := os.WriteFile(args[len(args)-1], text, 0o600); err != nil || slices.Contains(text, 0) {
			return nil, false, err
		}
	}
	out := strings.Builder{}
	err = r.Run(ctx, nil, &out, args...)
	if exitCode(err) > 0 && exitCode(err) < 128 {
		return []byte(out.String()), false, nil
	}
	return append([]byte{}, out.String()...), err == nil, err
}

// Renames says which of the added texts each removed one became, by git's measure of likeness.
func (r *Repo) Renames(ctx context.Context, removed, added map[string][]byte) (map[string]string, error) {
	if len(removed) == 0 || len(added) == 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp(r.Dir, "renames-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	// The files get numbers for names, as the real ones are the guest's.
	names := map[string]string{}
	for side, texts := range map[string]map[string][]byte{"a": removed, "b": added} {
		if err := os.Mkdir(filepath.Join(dir, side), 0o700); err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(texts)) {
			file := fmt.Sprintf("%s/%s%07d", side, side, len(names))
			names[file] = name
			if err := os.WriteFile(filepath.Join(dir, file), texts[name], 0o600); err != nil {
				return nil, err
			}
		}
	}
	out, err := r.In(dir).Output(ctx, "", "diff", "--no-index", "--find-renames", "--diff-filter=R", "--name-status", "-z", "a", "b")
	if err != nil && exitCode(err) != 1 {
		return nil, err
	}
	renames := map[string]string{}
	for fields := splitNUL(out); len(fields) >= 3; fields = fields[3:] {
		renames[names[fields[1]]] = names[fields[2]]
	}
	return renames, nil
}

// ConflictError names a path on which commits could not be replayed.
type ConflictError string

func (e ConflictError) Error() string { return "both sides' commits change " + string(e) }

// mergeTrees returns the tree that has the changes from base to a commit, and from base to a tree.
// The base "" is the commit before the first.
func (r *Repo) mergeTrees(ctx context.Context, base, commit, tree string) (string, error) {
	ours, err := r.Resolve(ctx, r.treeOf(commit)+"^{tree}")
	if err != nil {
		return "", err
	}
	// Before version 2.40, git takes the base only from the history of the two sides.
	const nobody = "Atelier <> 0 +0000"
	args := []string{"merge-tree", "--write-tree", "--allow-unrelated-histories", "--name-only", "--messages", "-z"}
	for _, side := range []string{ours, tree} {
		id, err := r.Store(ctx, Commit{Tree: side, Parents: strings.Fields(base), Author: nobody, Committer: nobody})
		if err != nil {
			return "", err
		}
		args = append(args, id)
	}
	out, err := r.Output(ctx, "", args...)
	// The tree, the paths in conflict, an empty field, and the messages: paths before each one's type.
	fields := strings.Split(strings.TrimSpace(out), "\x00")
	switch collision := slices.Index(fields, "CONFLICT (rename involved in collision)"); {
	case exitCode(err) == 1 && len(fields) > 1:
		return "", ConflictError(cmp.Or(fields[1], "a folder's name"))
	case collision > 0: // git may call this clean, with its markers in the file
		return "", ConflictError(fields[collision-1])
	case err != nil && (exitCode(err) == 129 || strings.Contains(err.Error(), "--write-tree")):
		return "", errors.New("merging commits needs git 2.38 or later; install a newer git")
	case err != nil:
		return "", err
	}
	return fields[0], nil
}
