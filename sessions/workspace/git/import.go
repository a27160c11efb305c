package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// storeHistory writes commits whose IDs are known, parents first. The last must reach all the others.
func (r *Repo) storeHistory(ctx context.Context, commits []Commit) error {
	stream := bytes.NewReader(r.importStream(commits))
	// fast-import sets zlib up for each object, and without the padding glibc grows and shrinks the heap each time.
	err := r.With("MALLOC_TOP_PAD_=16777216").Run(ctx, stream, io.Discard, "-c", "pack.compression=0", "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--date-format=raw-permissive")
	if err == nil && r.Has(ctx, commits[len(commits)-1].ID) {
		return nil
	}
	// fast-import refuses a malformed author, or mends it and so gives the commit another ID.
	r.removeImportReports()
	return r.storeLiterally(ctx, commits)
}

// removeImportReports removes the file that fast-import writes at each refusal, or they would pile up.
func (r *Repo) removeImportReports() {
	names, _ := fs.Glob(os.DirFS(r.Dir), "fast_import_crash_*")
	for _, name := range names {
		_ = os.Remove(filepath.Join(r.Dir, name)) // or else the next refusal does
	}
}

// importStream is input for fast-import that makes commits and leaves no ref.
func (r *Repo) importStream(commits []Commit) (stream []byte) {
	const ref = "refs/import"
	marks := make(map[string]int, len(commits))
	emptyTree := r.treeOf("")
	for i, commit := range commits {
		marks[commit.ID] = i + 1
		if len(commit.Parents) == 0 {
			stream = fmt.Appendf(stream, "reset %s\n", ref)
		}
		stream = fmt.Appendf(stream, "commit %s\nmark :%d\nauthor %s\ncommitter %s\ndata %d\n%s\n",
			ref, i+1, commit.Author, commit.Committer, len(commit.Message), commit.Message)
		verb := "from"
		for _, parent := range commit.Parents {
			stream = fmt.Appendf(stream, "%s :%d\n", verb, marks[parent])
			verb = "merge"
		}
		if commit.Tree == emptyTree {
			stream = append(stream, "deleteall\n"...)
		} else {
			stream = fmt.Appendf(stream, "M 040000 %s \"\"\n", commit.Tree)
		}
	}
	return fmt.Appendf(stream, "reset %s\n", ref)
}

// storeLiterally writes those of commits that r lacks, byte for byte. It is slow, as each takes two files.
func (r *Repo) storeLiterally(ctx context.Context, commits []Commit) error {
	var ids []string
	for _, commit := range commits {
		ids = append(ids, commit.ID)
	}
	present, err := r.Lookup(ctx, ids)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(r.Dir, "commits-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var names []string
	for i, commit := range commits {
		if present[i] != "" {
			continue
		}
		name := filepath.Base(dir) + "/" + strconv.Itoa(i)
		if err := os.WriteFile(filepath.Join(r.Dir, name), commit.encode(), 0o600); err != nil {
			return err
		}
		names = append(names, name)
	}
	if _, err := r.Output(ctx, "", "mktree"); err != nil { // the empty tree, which a commit may name
		return err
	}
	_, err = r.Output(ctx, lines(names), "hash-object", "--literally", "-t", "commit", "-w", "--stdin-paths")
	return err
}
