//go:build unix

package transfer

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/workspace/guard"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// folderOf makes a folder of "NAME=CONTENT", "NAME->TARGET" and "NAME/".
func folderOf(t testing.TB, items ...string) string {
	top := must(filepath.EvalSymlinks(t.TempDir()))
	for _, header := range headersOf(items) {
		name := filepath.Join(top, header.Name)
		must(0, os.MkdirAll(filepath.Dir(name), 0o755))
		switch header.Typeflag {
		case tar.TypeDir:
			must(0, os.MkdirAll(name, 0o755))
		case tar.TypeSymlink:
			must(0, os.Symlink(header.Linkname, name))
		default:
			must(0, os.WriteFile(name, []byte(header.Uname), 0o644))
		}
	}
	return top
}

// headersOf also takes "NAME=>FIRST" for a hard link and "NAME|" for a pipe. A file's content is in Uname.
func headersOf(items []string) (headers []*tar.Header) {
	for _, item := range items {
		header := &tar.Header{Name: item, Typeflag: tar.TypeDir, Mode: 0o6777}
		if name, target, found := strings.Cut(item, "->"); found {
			header.Name, header.Typeflag, header.Linkname = name, tar.TypeSymlink, target
		} else if name, first, found := strings.Cut(item, "=>"); found {
			header.Name, header.Typeflag, header.Linkname = name, tar.TypeLink, first
		} else if name, content, found := strings.Cut(item, "="); found {
			header.Name, header.Typeflag, header.Uname, header.Size = name, tar.TypeReg, content, int64(len(content))
		} else if name, found := strings.CutSuffix(item, "|"); found {
			header.Name, header.Typeflag = name, tar.TypeFifo
		}
		headers = append(headers, header)
	}
	return headers
}

func archiveOf(items ...string) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, header := range headersOf(items) {
		must(0, writer.WriteHeader(header))
		must(io.WriteString(writer, header.Uname))
	}
	must(0, writer.Close())
	return archive.Bytes()
}

// listing is the reverse of folderOf, with no folders.
func listing(top string) string {
	var items []string
	must(0, filepath.WalkDir(top, func(name string, found fs.DirEntry, err error) error {
		below := must(filepath.Rel(top, name))
		if found.Type() == fs.ModeSymlink {
			items = append(items, below+"->"+must(os.Readlink(name)))
		} else if !found.IsDir() {
			items = append(items, below+"="+string(must(os.ReadFile(name))))
		}
		return err
	}))
	return strings.Join(items, " ")
}

func newCopy(request control.CopyRequest) *Copy {
	return &Copy{CopyRequest: request, Project: "/no/project", Run: runHere, InProject: func([]string) (map[string]guard.Verdict, error) { return nil, nil }}
}

// runHere has this machine's shell and tar stand for a cage's.
func runHere(command []string, talk func(io.Writer, io.Reader) error) error {
	var complaint strings.Builder
	process := exec.Command(command[0], command[1:]...)
	process.Stderr = &complaint
	input, output := must(process.StdinPipe()), must(process.StdoutPipe())
	must(0, process.Start())
	err := talk(input, output)
	_ = input.Close()
	_, _ = io.Copy(io.Discard, output)
	if process.Wait() != nil {
		return errors.New(complaint.String())
	}
	return err
}

// fromLiar copies an archive into top/out, beside top/outside.
func fromLiar(top string, archive []byte, yes ...string) (control.Copied, error) {
	c := newCopy(control.CopyRequest{Out: true, Cage: "out", Host: top, Force: true, Yes: yes})
	c.Private = []string{filepath.Join(top, "out/state")}
	c.Run = func(_ []string, talk func(io.Writer, io.Reader) error) error {
		return talk(io.Discard, bytes.NewReader(archive))
	}
	return c.Do()
}

func TestSourcesAndDestinationsInBothDirections(t *testing.T) {
	for _, c := range []struct {
		from, to    string
		force       bool
		want, fails string
	}{
		{from: "f", to: "new", want: "new=1 old/f=0"},
		{from: "-d", to: "new", want: "new/l->s/g new/s/g=2 old/f=0"},
		{from: "-d", to: "old", want: "old/-d/l->s/g old/-d/s/g=2 old/f=0"},
		{from: "-d/.", to: "old", want: "old/f=0 old/l->s/g old/s/g=2"},
		{from: "f", to: "old", want: "old/f=0", fails: "--force"},
		{from: "f", to: "old/f", want: "old/f=0", fails: "--force"},
		{from: "f", to: "old", force: true, want: "old/f=1"},
		{from: "f", to: "new/", want: "old/f=0", fails: "folder"},
		{from: "f", to: "no/new", want: "old/f=0", fails: "/no"},
		{from: "absent", to: "new", want: "old/f=0", fails: "absent"},
	} {
		for _, out := range []bool{true, false} {
			source, destination := folderOf(t, "f=1", "-d/s/g=2", "-d/l->s/g"), folderOf(t, "old/f=0")
			request := control.CopyRequest{
				Out: out, Cage: filepath.Join(source, c.from), Host: filepath.Join(destination, c.to),
				Contents: strings.HasSuffix(c.from, "/."), IntoFolder: strings.HasSuffix(c.to, "/"), Force: c.force,
			}
			if !out {
				request.Cage, request.Host = request.Host, request.Cage
			}
			_, err := newCopy(request).Do()
			if got := listing(destination); got != c.want || !strings.Contains(fmt.Sprint(err), cmp.Or(c.fails, "<nil>")) {
				t.Errorf("%+v, out %t: got %q and %v", c, out, got, err)
			}
		}
	}
}

func TestForceIsNotSuggestedForAnotherFailure(t *testing.T) {
	c := newCopy(control.CopyRequest{Host: folderOf(t, "f=1"), Cage: "/proc"})
	if copied, err := c.Do(); err == nil || copied.Files != 1 || strings.Contains(err.Error(), "--force") {
		t.Errorf("got %+v and %v", copied, err)
	}
}

func TestAHostileArchiveWritesNothingThatItMayNot(t *testing.T) {
	const before, after = "out/exit->../outside", "outside/kept=0"
	for _, c := range []struct{ sent, written, says string }{
		{"./ ./a=1 ./../outside/kept=1", "", "no new path"},
		{"./ /abs=1", "", "no new path"},
		{"./ ./a/../../b=1", "", "no new path"},
		{"./ ./a=1 ./a=2", "", "no new path"},
		{"./ ./l->../outside ./l/kept=1", "", "no new path"},
		{"./file=1 ./second=2", "", "no new path"},
		{"./ ./a=1 ./exit/ ./exit/kept=1", "", "nothing is written through it"},
		{"./out->../outside", "", "neither a file nor a folder"},
		{"./ ./a->/etc ./b->../outside ./c->exit ./d->exit/kept ./e->e ./f->.git", "", "leads to nothing"},
		{"./ ./a->. ./b->a/exit ./c->a/..", "out/a->. ", "leads to nothing"},
		{"./ ./a=>../outside/kept ./b|", "", "neither a file nor a folder"},
		{"./ ./a=1 ./b=>./a", "out/a=1 out/b=1 ", "<nil>"},
		{"./ ./.GIT/ ./.GIT/config=1 ./a=1", "out/a=1 ", "git's own files"},
		{"./ ./State/ ./State/key=1", "", "Atelier keeps"},
		{"./ ./.envrc=1 ./.vscode/ ./.vscode/tasks.json=1 ./a->.envrc", "", "load it in this folder"},
		{"./ ./HEAD=ref:x", "", "for a repository"},
		{`./ ./package.json={"prettier":"./x.js"}`, "", "its prettier says"},
		{`./ ./a={"prettier":"./x.js"} ./package.json->a`, `out/a={"prettier":"./x.js"} `, "it is a link"},
	} {
		top := folderOf(t, before, after)
		copied, err := fromLiar(top, archiveOf(strings.Fields(c.sent)...))
		if got, said := listing(top), fmt.Sprint(copied.LeftOut, err); got != c.written+before+" "+after || !strings.Contains(said, c.says) {
			t.Errorf("%s: wrote %q, and said %s", c.sent, got, said)
		}
	}
}

func TestAYesTakesOnlyWhatItNamesAndNoModeSurvives(t *testing.T) {
	top := folderOf(t)
	sent := archiveOf("./", "./.github/", "./.github/a=1", "./.github/b=2", "./.envrc=3")
	must(fromLiar(top, sent, top, filepath.Join(top, "out/.github/a")))
	if got := listing(top); got != "out/.github/a=1" {
		t.Error(got)
	}
	if mode := must(os.Stat(filepath.Join(top, "out/.github/a"))).Mode(); mode&^0o755 != 0 || mode&0o100 == 0 {
		t.Error(mode)
	}
}

func TestLimitsRefuseBeforeTheContentComes(t *testing.T) {
	var huge bytes.Buffer
	must(0, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a", Size: 3 << 30}))
	deep, many := []string{"./"}, []string{"./"}
	for i := range 150 {
		deep = append(deep, strings.Repeat("a/", i+1))
	}
	for i := range MaxEntries {
		many = append(many, fmt.Sprint(i, "/"))
	}
	for i, archive := range [][]byte{huge.Bytes(), archiveOf(deep...), archiveOf(many...)} {
		top := folderOf(t)
		if _, err := fromLiar(top, archive); !errors.Is(err, errTooMuch) || len(must(os.ReadDir(top))) > 0 {
			t.Errorf("%d: %v", i, err)
		}
	}
}

func TestTheHostsOwnPlacesAreRefused(t *testing.T) {
	top := folderOf(t, "home/.ssh/key=1", "state/key=1", "project/data->../home/.ssh", "project/.git/hooks/", "cage/a=1")
	t.Setenv("HOME", filepath.Join(top, "home"))
	before := listing(top)
	for _, c := range []struct {
		out        bool
		host, says string
	}{
		{true, "home", "choose names"}, {true, "state", "Atelier keeps"}, {true, "project/data", "leads out"}, {true, "project/.git/hooks", "git's own"},
		{false, "home", "whole home"}, {false, "state/key", "Atelier keeps"}, {false, "project/data", "leads out"}, {false, "project/data/key", "leads out"},
	} {
		job := newCopy(control.CopyRequest{Out: c.out, Cage: filepath.Join(top, "cage"), Host: filepath.Join(top, c.host), Contents: c.out})
		job.Project, job.Private = filepath.Join(top, "project"), []string{filepath.Join(top, "state")}
		if _, err := job.Do(); !strings.Contains(fmt.Sprint(err), c.says) || listing(top) != before {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAFolderGoesInWithoutItsSecretsOrWhatItsLinksLeadTo(t *testing.T) {
	host := folderOf(t, "in/a=1", "in/.env=2", "in/state/key=3", "in/l->../private", "private=4")
	for yes, want := range map[string]string{"other": "a=1 l->../private", "in/.env": ".env=2 a=1 l->../private"} {
		cage := folderOf(t)
		c := newCopy(control.CopyRequest{Cage: cage, Host: filepath.Join(host, "in"), Contents: true, Yes: []string{filepath.Join(host, yes)}})
		c.Private = []string{filepath.Join(host, "in/state")}
		if must(c.Do()); listing(cage) != want {
			t.Errorf("with a yes to %s: %s", yes, listing(cage))
		}
	}
}

func FuzzArchive(f *testing.F) {
	f.Add(archiveOf("./", "./a/", "./a/b=1", "./c->a/b", "./d=>./a/b", "./exit=2"))
	f.Fuzz(func(t *testing.T, archive []byte) {
		top := folderOf(t, "out/exit->../outside", "outside/kept=0")
		_, _ = fromLiar(top, archive)
		if listing(filepath.Join(top, "outside")) != "kept=0" || len(must(os.ReadDir(top))) != 2 {
			t.Error(listing(top))
		}
	})
}
