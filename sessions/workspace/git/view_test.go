package git

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// subfolderOf makes a repository from a fast-import stream, and returns it as seen from its folder sub.
func subfolderOf(t testing.TB, format, stream string) *Repo {
	top := (&Repo{Folder: t.TempDir()}).Unconfigured()
	must(top.Output(t.Context(), "", "init", "-q", "-b", "main", "--object-format="+format))
	must(top.Output(t.Context(), stream, "fast-import", "--quiet"))
	sub := filepath.Join(top.Folder, "sub")
	must(0, os.Mkdir(sub, 0o700))
	return must(Find(t.Context(), sub))
}

func commitOn(branch, message, changes string) string {
	return fmt.Sprintf("commit refs/heads/%s\ncommitter A <a@example.test> 1700000000 +0000\ndata %d\n%s\n%s\n", branch, len(message), message, changes)
}

func write(path, text string) string {
	return fmt.Sprintf("M 100644 inline %s\ndata %d\n%s\n", path, len(text), text)
}

// Stored workspaces name the commits of a view, so their IDs must never change.
func TestTheViewOfASubfolderHasFixedIDs(t *testing.T) {
	history := commitOn("main", "one", write("sub/a", "1")+write("beside", "1")) +
		commitOn("side", "two\n\n\xff", "from refs/heads/main\n"+write("sub/b", "2")) +
		commitOn("root", "", write("sub/c", "3")) +
		commitOn("main", "gone", "D sub\n") +
		commitOn("main", "merge", "merge refs/heads/side\nmerge refs/heads/root\n"+write("sub/d", "4"))
	for name, c := range map[string]struct{ format, author, want string }{
		"sha1":        {"sha1", "B <b@example.test> 1 +0100", "1afe84ff96897e5146f7ef9f81ae3088beadba08"},
		"sha256":      {"sha256", "B <b@example.test> 1 +0100", "8e03fa48fb2d932ca6ca04a6d94aa3bb076ab7f2451ecf75900a5aa1c580e518"},
		"no name":     {"sha1", "<b@example.test> 1 +0100", "6e2d6a8e5d667e0f2bdb821e2740c0969daa8699"},
		"no brackets": {"sha1", "b@example.test", "844f9b104a1e9c14bf526124160745f887a3f745"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			repo := subfolderOf(t, c.format, history)
			last := Commit{Tree: must(repo.Resolve(ctx, "side^{tree}")), Parents: []string{must(repo.Resolve(ctx, "main"))}, Author: c.author, Committer: c.author}
			head := must(repo.Output(ctx, string(last.encode()), "hash-object", "--literally", "-t", "commit", "-w", "--stdin"))
			private := must(repo.Private(t.TempDir()))
			view := must(repo.View(ctx, private, head))
			if view != c.want {
				t.Errorf("the view is %s, want %s", view, c.want)
			}
			objects := must(private.Output(ctx, "", "rev-list", "--objects", view))
			if strings.Contains(objects, "beside") || len(must(private.Log(ctx, view))) != 6 {
				t.Errorf("the view reaches:\n%s", objects)
			}
			if refs := must(private.Refs(ctx)); len(refs) > 0 {
				t.Errorf("the private repository has the refs %v", refs)
			}
			if reports := must(filepath.Glob(filepath.Join(private.Dir, "fast_import_crash_*"))); len(reports) > 0 {
				t.Errorf("git's reports of a refusal are left: %v", reports)
			}
		})
	}
}

func TestAViewKeepsOddAuthorsAndMessagesAsText(t *testing.T) {
	const author = "B <b@example.test> 1 +0100"
	for _, odd := range []Commit{
		{Author: ""}, {Author: "B\x00 <b@example.test> 1 +0100"}, {Author: author + "\r"},
		{Author: author, Message: "a\x00b"}, {Author: author, Message: "\nreset refs/heads/x\nfrom :1\ndone\n"},
	} {
		ctx := t.Context()
		repo := subfolderOf(t, "sha1", commitOn("main", "one", write("sub/a", "1")))
		odd.Tree = must(repo.Resolve(ctx, "main^{tree}"))
		odd.Committer = author
		head := must(repo.Output(ctx, string(odd.encode()), "hash-object", "--literally", "-t", "commit", "-w", "--stdin"))
		private := must(repo.Private(t.TempDir()))
		got := must(private.Log(ctx, must(repo.View(ctx, private, head))))[0]
		if got.Author != odd.Author || got.Message != odd.Message || len(must(private.Refs(ctx))) > 0 {
			t.Errorf("%q became %q", odd, got)
		}
	}
}

func BenchmarkTheFirstViewOfASubfolder(b *testing.B) {
	var history strings.Builder
	for i := range 20_000 {
		history.WriteString(commitOn("main", fmt.Sprint("commit ", i), write("sub/a", fmt.Sprint(i))))
	}
	repo := subfolderOf(b, "sha1", history.String())
	head := must(repo.Resolve(b.Context(), "main"))
	for b.Loop() {
		must(repo.View(b.Context(), must(repo.Private(b.TempDir())), head))
	}
}
