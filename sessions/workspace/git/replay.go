package git

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// FirstParents picks the line of first parents that ends at the last of commits.
func FirstParents(commits []Commit) (line []Commit) {
	for _, commit := range slices.Backward(commits) {
		if len(line) == 0 || commit.ID == line[len(line)-1].Parent() {
			line = append(line, commit)
		}
	}
	slices.Reverse(line)
	return line
}

// Replay is a rebase with no work tree, which keeps merges. Its result reaches onto, the commits in
// their old or new form, and nothing else: any other parent is replaced by onto. Names and times
// are kept, so it always gives the same commits. Those whose changes are there already are dropped.
func (r *Repo) Replay(ctx context.Context, commits []Commit, onto string) (head string, err error) {
	if len(commits) == 0 {
		return onto, nil
	}
	replayed := map[string]string{onto: onto}
	first, fits := FirstParents(commits)[0].ID, r.Reaches(ctx, commits[len(commits)-1].ID, onto)
	for _, commit := range commits {
		before := commit.Parents
		if len(before) == 0 {
			before = []string{""}
		}
		after := make([]string, len(before))
		for i, parent := range before {
			if _, known := replayed[parent]; !known && r.Reaches(ctx, onto, parent) {
				replayed[parent] = parent
			} else if !known {
				replayed[parent] = onto
			}
			after[i] = replayed[parent]
		}
		if commit.ID == first && !fits {
			after[0] = onto
		}
		if head, err = r.reparent(ctx, commit, before, after); err != nil {
			return "", err
		}
		replayed[commit.ID] = head
	}
	return head, nil
}

// reparent gives a commit other parents, and its tree the changes from each old one to the new.
func (r *Repo) reparent(ctx context.Context, commit Commit, before, after []string) (_ string, err error) {
	if slices.Equal(before, after) {
		return commit.ID, nil
	}
	tree := commit.Tree
	commit.Parents = nil
	for i, parent := range after {
		if parent != before[i] {
			if commit.Tree, err = r.mergeTrees(ctx, before[i], parent, commit.Tree); err != nil {
				return "", err
			}
		}
		if parent != "" && !slices.ContainsFunc(commit.Parents, func(other string) bool { return r.Reaches(ctx, other, parent) }) {
			commit.Parents = append(commit.Parents, parent)
		}
	}
	trees, err := r.Lookup(ctx, []string{r.treeOf(before[0]) + "^{tree}", r.treeOf(after[0]) + "^{tree}"})
	if err != nil {
		return "", err
	}
	// As in git, a commit that was empty from the start is kept.
	if wasEmpty := trees[0] == tree && len(before) == 1; len(commit.Parents) < 2 && trees[1] == commit.Tree && !wasEmpty {
		return after[0], nil
	}
	return r.Store(ctx, commit)
}

// Rewrite returns a commit or a tag whose history has replacements for some commits in their place.
// No tree changes. It adds the commits that it makes to replacements.
func (r *Repo) Rewrite(ctx context.Context, tip string, have []string, replacements map[string]string) (string, error) {
	peeled, err := r.Peel(ctx, strings.Fields(tip)...)
	if err != nil {
		return "", err
	}
	commits, err := r.Own(ctx, peeled[tip], have...)
	if err != nil {
		return "", err
	}
	for _, commit := range commits {
		before := slices.Clone(commit.Parents)
		for i, parent := range before {
			commit.Parents[i] = cmp.Or(replacements[parent], parent)
		}
		if replacements[commit.ID] == "" && !slices.Equal(before, commit.Parents) {
			if replacements[commit.ID], err = r.Store(ctx, commit); err != nil {
				return "", err
			}
		}
	}
	if replacement := replacements[peeled[tip]]; replacement != "" {
		return r.Retag(ctx, tip, peeled[tip], replacement)
	}
	return tip, nil
}

// Retag returns a tag like one that leads to a commit, but for another. For a plain commit that is the other.
func (r *Repo) Retag(ctx context.Context, tag, commit, other string) (string, error) {
	if tag == commit {
		return other, nil
	} else if commit == other {
		return tag, nil
	}
	text, err := r.Output(ctx, "", "cat-file", "tag", tag)
	if err != nil {
		return "", err
	}
	_, rest, _ := strings.Cut(text, "\ntag ")
	return r.Output(ctx, "object "+other+"\ntype commit\ntag "+rest+"\n", "hash-object", "-t", "tag", "-w", "--stdin")
}

// Store writes a commit, and returns its ID.
func (r *Repo) Store(ctx context.Context, commit Commit) (string, error) {
	return r.Output(ctx, string(commit.encode()), "hash-object", "-t", "commit", "-w", "--stdin")
}

// Sign writes a commit, with the user as its committer and signer, to another folder of objects.
func (r *Repo) Sign(ctx context.Context, commit Commit, objects string) (string, error) {
	name, rest, _ := strings.Cut(commit.Author, "<")
	email, date, _ := strings.Cut(rest, "> ")
	args := []string{"commit-tree", "-S", commit.Tree}
	for _, parent := range commit.Parents {
		args = append(args, "-p", parent)
	}
	return r.With("GIT_OBJECT_DIRECTORY="+objects, alternates(r), "GIT_AUTHOR_NAME="+name, "GIT_AUTHOR_EMAIL="+email, "GIT_AUTHOR_DATE=@"+date).
		Output(ctx, commit.Message, args...)
}
