package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t testing.TB, path, text string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func newProject(t testing.TB) Project {
	t.Setenv("ATELIER_HOME", t.TempDir())
	return must(must(Locate()).Project(t.TempDir()))
}

func TestProjectFileWidensNothingUntilThatContentIsAccepted(t *testing.T) {
	p := newProject(t)
	write(t, p.Dirs.SettingsFile(), "cpus = 3\nallow = ['mine.test']\n[limits]\nmemory = '1G'\nprocesses = 50\n")
	write(t, p.File(), "allow = ['theirs.test']\ndeny = ['no.test']\n[limits]\nmemory = '2 GiB'\n")
	expect := func(want string) *Proposal {
		t.Helper()
		c := must(p.Load())
		if got := fmt.Sprint(c.CPUs, c.Allow, c.Deny, c.Limits.Memory>>30, c.Limits.Processes, c.Untrusted != nil); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		return c.Untrusted
	}
	shown := expect("3 [mine.test] [no.test] 1 50 true")
	if err := p.Accept(shown.Digest); err != nil {
		t.Fatal(err)
	}
	expect("3 [mine.test theirs.test] [no.test] 2 50 false")

	write(t, p.File(), "allow = ['theirs.test', 'more.test']\n")
	if p.Accept(shown.Digest) == nil {
		t.Error("accepted content that was never shown")
	}
	expect("3 [mine.test] [] 1 50 true")

	write(t, p.File(), "# nothing to accept\nallow = []\ndeny = ['no.test']\n")
	expect("3 [mine.test] [no.test] 1 50 false")
}

func TestMistakesNameFileLineAndCause(t *testing.T) {
	p := newProject(t)
	for text, want := range map[string]string{
		"\nalow = []":                            `:2: unknown key "alow"; the keys are allow, deny`,
		"allow = [\n'ok.test',\n'ok.test:0',\n]": `:3: rule "ok.test:0": "0" is not a port`,
		"allow = [\n'ok.test',\n'10.0.0.1',\n]":  ":3: a project may not allow an address",
		"allow = [\n'ok.test',\n'get *',\n]":     ":3: a project may not allow the whole web",
		"[services.db]\ncommand = 'x'":           `:1: a service is a name and a command in quotes, such as [services] and below it db =`,
		"[[services.db]]\ncommand = 'x'":         ":1: a service is a name and a command",
		"[services]\ndb.command = 'x'":           ":2: a service is a name and a command",
		"[services]\ndb = { command = 'x' }":     ":2: a service is a name and a command",
		"[[services]]\nname = 'db'":              ":1: services must be a table of commands",
		"[setup]\ncommand = 'x'":                 ":1: setup must be text in quotes",
		"\nallow = 'ok.test'":                    ":2: allow must be a list",
		"\n\nallow = [443]":                      ":3: ",
		"\nallow = [{Host = '*'}]":               ":2: ",
		"[[allow]]\nHost = '*'":                  ":1: ",
		"secrets = ['A@ok.test']":                `:1: a project may not set "secrets"`,
		"host_ports = [22]":                      `:1: a project may not set "host_ports"`,
		"tripwire = 'alert'":                     `:1: a project may not set "tripwire"`,
		"[limits]\nallow = []":                   `:2: unknown key "limits.allow": move allow above`,
		"[limits]\n\nmemory = 512":               ":3: limits.memory must be a size with its unit",
		"[limits]\nmemory = 'lots'":              `:2: "lots" is not a size`,
		"\nlimits.processes = -1":                ":2: limits.processes must be a positive",
		"[limits]\ncpus = nan":                   ":2: limits.cpus must be a positive",
		"\nregistries = ['cpan']":                `:2: registries takes npm, go, pip, cargo, maven, gem, not "cpan"`,
		"allow = [\n":                            ":",
		"allow = " + strings.Repeat("[", 9999):   " has more than 1000 lists",
		strings.Repeat("#", maxFileSize+1):       " must be an ordinary file of at most 256 KiB",
	} {
		write(t, p.File(), text)
		if _, err := p.Load(); err == nil || !strings.Contains(err.Error(), FileName+want) {
			t.Errorf("%.50q: got %v, want %s", text, err, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	p := newProject(t)
	clean := "allow = ['GET ok.test/a']\nregistries = ['npm']\nmemory = '512M'\n"
	for _, text := range []string{
		clean,
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		strings.ReplaceAll(clean, "\n", "\r"),
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"Allow = [' get  OK.TEST./a/ ']\nREGISTRIES = ['NPM']\nmemory = '0.5 gb'",
	} {
		write(t, p.Dirs.SettingsFile(), text)
		s, err := p.Dirs.Settings()
		if got := fmt.Sprint(s.Allow, s.Registries, s.Memory>>20, err); got != "[GET ok.test/a] [npm] 512 <nil>" {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestStateFollowsARenamedFolderOnly(t *testing.T) {
	p := newProject(t)
	if folderIdentity(p.Root) == "" {
		t.Skip("this file system does not record when a folder was made")
	}
	moved := filepath.Join(t.TempDir(), "moved")
	if err := os.Rename(p.Root, moved); err != nil {
		t.Fatal(err)
	}
	if got := must(p.Dirs.Project(moved)); got.State != p.State {
		t.Errorf("the renamed folder has state %s, want %s", got.State, p.State)
	}
	_ = os.Mkdir(p.Root, 0o700)
	if got := must(p.Dirs.Project(p.Root)); got.State == p.State {
		t.Error("a new folder at the old path took over the state")
	}
	_ = os.Remove(moved)
	if got := must(p.Dirs.Project(t.TempDir())); got.State == p.State {
		t.Error("an unrelated folder took over the state of a deleted one")
	}
	_ = os.Mkdir(moved, 0o700)
	if got := must(p.Dirs.Project(moved)); got.State != p.State {
		t.Error("a fresh clone at the same path lost its state")
	}
	if n := len(must(p.Dirs.Projects())); n != 3 {
		t.Errorf("%d projects listed, want 3", n)
	}
}

func TestNewerRecordIsRefusedAndKept(t *testing.T) {
	record := Record[string](filepath.Join(t.TempDir(), "r.json"))
	write(t, string(record), `{"version":2,"data":{}}`)
	err := record.Update(func(*string) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "upgrade Atelier") || string(must(os.ReadFile(string(record)))) != `{"version":2,"data":{}}` {
		t.Errorf("got %v", err)
	}
}

func TestGrantKeepsCommentsAndTrust(t *testing.T) {
	for _, c := range []struct{ before, key, value, after string }{
		{"", "writable", "/opt/x", "writable = ['/opt/x']\n"},
		{"# hi\nwritable = [ # mine\n '/a']\n", "writable", "/b", "# hi\nwritable = ['/b',  # mine\n '/a']\n"},
		{"[limits]\nmemory = '1G' # low\n", "limits.memory", "4G", "[limits]\nmemory = '4G' # low\n"},
		{"[limits] # x\ncpus = 1", "limits.memory", "4G", "[limits] # x\nmemory = '4G'\ncpus = 1\n"},
		{"[limits]\ncpus = 1\n", "include", "a", "include = ['a']\n[limits]\ncpus = 1\n"},
		{"limits.cpus = 1\n", "limits.memory", "4G", "limits.memory = '4G'\nlimits.cpus = 1\n"},
		{"sync = 'live'\n", "limits.memory", "4G", "sync = 'live'\n[limits]\nmemory = '4G'\n"},
	} {
		p := newProject(t)
		write(t, p.File(), c.before)
		if shown := must(p.Load()).Untrusted; shown != nil {
			if p.Grant(c.key, c.value) == nil {
				t.Errorf("%q: a grant accepted a file that nobody had seen", c.before)
			}
			_ = p.Accept(shown.Digest)
		}
		err := p.Grant(c.key, c.value)
		if got := string(must(os.ReadFile(p.File()))); err != nil || got != c.after || must(p.Load()).Untrusted != nil {
			t.Errorf("got %q, %v; want %q, accepted", got, err, c.after)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("allow = ['ok.test']\n[limits]\nmemory = 5\n")
	f.Fuzz(func(t *testing.T, text string) {
		if err := decode("file", text, &Settings{}); err != nil && !strings.HasPrefix(err.Error(), "file") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

func TestPastedCharactersAreNamed(t *testing.T) {
	for text, want := range map[string]string{"\nsetup =\u00a0'make'": `f:2: '\u00a0' (U+00A0)`, "allow = [“a.test”]": "f:1: '“' (U+201C)"} {
		if err := decode("f", text, new(Settings)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAKeyOfVeryManyPartsIsRefusedBeforeItIsDecoded(t *testing.T) {
	key := strings.Repeat("a.", 100_000) + "a"
	for _, text := range []string{key + " = 1", "[" + key + "]", "x = [{" + key + " = 1}]"} {
		if err := decode("atelier.toml", text, new(Shared)); err == nil || !strings.Contains(err.Error(), "more than 32 parts") {
			t.Errorf("%.20s…: %.200v", text, err)
		}
	}
	// Dots in a value are no key's.
	if err := decode("atelier.toml", `setup = "`+key+`"`, new(Shared)); err != nil {
		t.Error(err)
	}
}
