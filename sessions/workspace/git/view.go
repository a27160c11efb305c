package git

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // git's object names
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
)

// Commit is a commit object, less its signature.
type Commit struct {
	ID, Tree          string
	Parents           []string
	Author, Committer string
	Message           string
}

// Parent is the first parent, or "".
func (c Commit) Parent() string { return cmp.Or(c.Parents...) }

// Subject is the first line of the message.
func (c Commit) Subject() string {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return subject
}

func (c Commit) encode() []byte {
	data := fmt.Appendf(nil, "tree %s\n", c.Tree)
	for _, parent := range c.Parents {
		data = fmt.Appendf(data, "parent %s\n", parent)
	}
	return fmt.Appendf(data, "author %s\ncommitter %s\n\n%s", c.Author, c.Committer, c.Message)
}

// Log lists commits, parents first. Arguments are those of rev-list.
func (r *Repo) Log(ctx context.Context, args ...string) ([]Commit, error) {
	return r.log(ctx, "", args...)
}

func (r *Repo) log(ctx context.Context, input string, args ...string) ([]Commit, error) {
	out, err := r.recall(ctx, input, append([]string{"rev-list", "--reverse", "--topo-order", "--parents"}, args...)...)
	if err != nil || out == "" {
		return nil, err
	}
	var commits []Commit
	var ids []string
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		commits = append(commits, Commit{ID: fields[0], Parents: fields[1:]})
		ids = append(ids, fields[0])
	}
	out, err = r.recall(ctx, lines(ids), "cat-file", "--buffer", "--batch=%(objectsize)")
	for i := 0; err == nil && i < len(commits); i++ {
		header, rest, _ := strings.Cut(out, "\n")
		size, bad := strconv.Atoi(header)
		if bad != nil || size > len(rest) {
			return nil, fmt.Errorf("commit %s cannot be read", commits[i].ID)
		}
		commits[i].decode(rest[:size])
		out = strings.TrimPrefix(rest[size:], "\n")
	}
	return commits, err
}

func (c *Commit) decode(object string) {
	headers, message, _ := strings.Cut(object, "\n\n")
	c.Message = message
	fields := map[string]*string{"tree": &c.Tree, "author": &c.Author, "committer": &c.Committer}
	for line := range strings.SplitSeq(headers, "\n") {
		if key, value, _ := strings.Cut(line, " "); fields[key] != nil && *fields[key] == "" {
			*fields[key] = value
		}
	}
}

// View returns the commit that stands for head in the cage. At the top of a repository that is
// head itself. A subfolder gets a history of its own, written to private, so that the cage sees
// nothing of the folders beside it.
func (r *Repo) View(ctx context.Context, private *Repo, head string) (string, error) {
	if r.Prefix == "" || head == "" {
		return head, nil
	}
	commits, err := r.Log(ctx, "--simplify-merges", head, "--", ".")
	if err != nil || len(commits) == 0 {
		return "", err
	}
	var subtrees []string
	for _, commit := range commits {
		subtrees = append(subtrees, commit.Tree+":"+strings.TrimSuffix(r.Prefix, "/"))
	}
	out, err := r.Output(ctx, lines(subtrees), "cat-file", "--buffer", "--batch-check=%(objecttype) %(objectname)")
	subtrees = strings.Split(out, "\n")
	if err != nil || len(subtrees) != len(commits) {
		return "", fmt.Errorf("read the history of %q: %w", r.Prefix, err)
	}
	emptyTree := r.treeOf("")
	views := map[string]string{}
	view := ""
	for i, commit := range commits {
		commit.Tree = emptyTree
		if tree, isTree := strings.CutPrefix(subtrees[i], "tree "); isTree {
			commit.Tree = tree
		}
		for j, parent := range commit.Parents {
			commit.Parents[j] = views[parent]
		}
		commit.Parents = slices.DeleteFunc(commit.Parents, func(id string) bool { return id == "" })
		view = objectID(r.Format, "commit", commit.encode())
		views[commit.ID] = view
		commit.ID = view
		commits[i] = commit
	}
	if private.Has(ctx, view) {
		return view, nil
	}
	return view, private.storeHistory(ctx, commits)
}

// Has reports whether r holds an object.
func (r *Repo) Has(ctx context.Context, id string) bool {
	ids, _ := r.present(ctx, []string{id})
	return len(ids) == 1
}

func newHash(format string) hash.Hash {
	if format == "sha256" {
		return sha256.New()
	}
	return sha1.New() //nolint:gosec // git's object names
}

// BlobHash returns the hash that, given a file of this size, names it as git does.
func BlobHash(format string, size int64) hash.Hash {
	sum := newHash(format)
	_, _ = fmt.Fprintf(sum, "blob %d\x00", size)
	return sum
}

// objectID names an object as git does.
func objectID(format, kind string, data []byte) string {
	sum := newHash(format)
	_, _ = fmt.Fprintf(sum, "%s %d\x00%s", kind, len(data), data)
	return hex.EncodeToString(sum.Sum(nil))
}
