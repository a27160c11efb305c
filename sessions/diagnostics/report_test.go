package diagnostics

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
	"atelier/sessions/journal"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func plant(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
}

// newReport returns the report of a project whose user, home folder and path all have "canary" in them.
func newReport(t *testing.T) Report {
	home := filepath.Join(t.TempDir(), "canary home")
	root := filepath.Join(home, "canaryproject")
	check(t, os.MkdirAll(root, 0o700))
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("USER", "canaryuser")
	t.Setenv("ATELIER_HOME", filepath.Join(home, "atelier"))
	dirs, err := config.Locate()
	check(t, err)
	project, err := dirs.Project(root)
	check(t, err)
	return Report{Dirs: dirs, Project: project, StateErr: control.ErrNotRunning}
}

func expectSafe(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.Contains(strings.ToLower(line), "canary") {
			t.Errorf("the report has a canary: %s", line)
		}
	}
	if at := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); at >= 0 {
		t.Errorf("the report has a control character: %.20q", text[at:])
	}
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("the report lacks %q:\n%.5000s", want, text)
		}
	}
}

func TestAReportHasNoCanary(t *testing.T) {
	r := newReport(t)
	t.Setenv("SOME_VARIABLE", "canary in a variable")
	plant(t, r.Dirs.SettingsFile(), `
		cpus = 3
		memory = "1G"
		tripwire = "alert"
		vmm = "canaryvmm"
		allow = ["canaryallowed", "*.canary.example/canarypath"]
		resolve = ["canaryrouted=192.0.2.7:443"]
		secrets = ["NAME@canarybound"]
		setup = "make canarysetup"
		image = "canaryimage"
		prefix = "canaryprefix"
		host_ports = [5432]`)
	plant(t, r.Project.File(), "# canary comment\ndeny = [\"canarydenied\"]\npackages = [\"canarypackage\"]")
	saved, err := rule.Parse("canarysaved")
	check(t, err)
	check(t, r.Project.SaveRule(saved, false))
	check(t, r.Dirs.StoreSecret(config.StoredSecret{Name: "STORED", Place: config.InFile}, "canarystored"))
	check(t, r.Dirs.StoreSecret(config.StoredSecret{Name: "FETCHED", Place: config.InCommand, Command: []string{"vault", "canaryentry"}}, ""))
	check(t, journal.Append(r.Project.JournalDir(),
		event.Event{Kind: event.Egress, Target: "canaryreached:443", Path: "/canary"},
		event.Event{Kind: event.Denial, Command: []string{"canary"}},
		event.Event{Kind: event.Denial, Target: "/workspace/canary"}))

	leaks := []string{
		"canaryuser was here", "canary in a variable", "xcanarystoredx", "vault canaryentry", "make canarysetup", "pull canaryimage",
		"dial canaryallowed:443", "canaryrouted", "canarybound", "canarydenied", "canarysaved", "canaryreached", "agent canaryprompt",
		"open " + filepath.Join(r.Project.Root, "plans", "the canary"), "stat " + filepath.Join(os.Getenv("HOME"), "canary"), "in canaryproject",
		"read /mnt/my canary/file", `read C:\Users\canary`, "/usr/bin/x or /srv/canary", "lookup api.canary.example", "canary.txt", "canary@example.com",
		"https://canary/path?canary", `unknown "canary \" canary"`, "OTHER=canary", "password: canary", "Authorization: Bearer canary",
		"ghp_" + strings.Repeat("canary", 6), "sk-ant-api03-9Canary7xQ2", "AKIACANARY0123456789", "dG9r/Canary9Qx+Zw==", "\x1b]0;title\x07\u202e\xff",
	}
	r.StateErr = nil
	r.State = control.State{
		Project: r.Project.Root, Phase: control.Running, VMM: "qemu", Accelerator: "tcg",
		Sessions: []control.Session{{Name: "canary", Workspace: "canary", Command: []string{"agent", "canaryprompt"}, State: control.Starting}},
	}
	var log strings.Builder
	logger := slog.New(slog.NewTextHandler(&log, nil))
	for _, leak := range leaks {
		logger.Warn("a step failed", "error", errors.New(leak), "session", 7)
		r.Findings = append(r.Findings, Finding{Check: "a check", Status: "missing", Detail: leak, Remedy: leak})
		r.State.Detail += leak + ": "
	}
	logger.Warn("a step failed", "token", "canary")
	plant(t, LogFile(r.Project), log.String())
	plant(t, CrashFile(r.Project), strings.Join(leaks, "\n"))

	text := r.Text()
	expectSafe(t, text, "cpus: 3\n", "memory: 1024 MiB\n", "tripwire: alert\n", "vmm: set\n", "allow: a list of 2\n", "has not been accepted",
		"phase: running, under qemu/tcg\n", "starting: 1\n", "egress: 1\n", "denial: 2\n", `\x1b]0;title\a`,
		`level=WARN msg="a step failed" error="open <project>/<path>" session=7`, "<user> was here", "stat <home>/<path>")
	if strings.Contains(text, "5432") {
		t.Error("the report names a port of the host")
	}
}

func TestScrubbingKeepsWhatHelps(t *testing.T) {
	s := newScrubber(privateValues{"al": "<user>", "user": "<user>", "/home/al": "<home>", "/home/al/state": "<state>"})
	for _, text := range []string{
		"QEMU emulator version 7.2.22 (Debian 1:7.2+dfsg-7+deb12u18+b3)",
		"qemu-system-x86_64 is not on the PATH",
		"open /dev/kvm: permission denied",
		"/usr/share/keyrings/debian-archive-keyring.gpg",
		"already waited 1.5s for 127.0.0.1:2222 at 15:04:05",
		"6.12.43+deb13-cloud-amd64, fetched 3 days ago",
	} {
		if got := s.text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for text, want := range map[string]string{
		"al cannot lock /home/al/state/workstation.lock: busy":    "<user> cannot lock <state>/workstation.lock: busy",
		"dial tcp 192.0.2.7:443 and [2001:db8::7]:443: timed out": "dial tcp <address>:443 and [<address>]:443: timed out",
		"no route to 2001:db8::7: give up":                        "no route to <address> give up",
		"session 123e4567-e89b-12d3-a456-426614174000 ended":      "session <token> ended",
	} {
		if got := s.text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestAReportKeepsAStackTrace(t *testing.T) {
	r := newReport(t)
	plant(t, CrashFile(r.Project), `panic: lookup canary.example failed

goroutine 7 [running]:
atelier/sessions.(*workstation).start(0xc000123456, {0x1, 0x2})
	/builds/canary/sessions/start.go:42 +0x1d
canary.example(0x1)
created by golang.org/x/sync/errgroup.(*Group).Go in goroutine 1
	/builds/canary/errgroup.go:78 +0x95
`)
	expectSafe(t, r.Text(), "panic: lookup <name> failed\n", "atelier/sessions.(*workstation).start\n    start.go:42\n",
		"created by golang.org/x/sync/errgroup.(*Group).Go\n    errgroup.go:78\n")
}

func TestAReportIsBounded(t *testing.T) {
	r := newReport(t)
	var lines strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&lines, "line %d %s\n", i, strings.Repeat("\x00", 60))
	}
	plant(t, LogFile(r.Project), lines.String())
	plant(t, CrashFile(r.Project), "the cause\n"+lines.String())
	r.Findings = []Finding{{Detail: strings.Repeat("long ", 2000)}}
	text := r.Text()
	expectSafe(t, text, "line 999 ", "(only a part of it)\nthe cause\n")
	if len(text) > 2*maxExcerpt+4<<10 {
		t.Errorf("the report has %d bytes", len(text))
	}
}

func TestALineThatTheLimitCutsIsDropped(t *testing.T) {
	r := newReport(t)
	filler := strings.Repeat("x", maxExcerpt)
	plant(t, LogFile(r.Project), "password: "+"a canary"+filler[:maxExcerpt-len(" canary\nlast\n")]+"\nlast\n")
	plant(t, CrashFile(r.Project), "first\n"+"canary "+filler+"\n")
	expectSafe(t, r.Text(), "(only a part of it)\nlast\n", "(only a part of it)\nfirst\n")
}

func TestAReportSaysWhatIsBroken(t *testing.T) {
	r := newReport(t)
	plant(t, r.Dirs.SettingsFile(), "cpus = 2\n[canary]\n[canary]")
	plant(t, r.Dirs.SecretsFile(), "canary")
	plant(t, r.Project.JournalDir(), "canary")
	check(t, os.Mkdir(LogFile(r.Project), 0o700))
	r.StateErr = errors.New("its workstation does not answer")
	expectSafe(t, r.Text(), "settings.toml:3: <left out>\n", "does not answer", "not an ordinary file", "stderr ==\nempty\n")

	noProject := Report{ProjectErr: fmt.Errorf("%s cannot be a project", os.Getenv("HOME"))}
	expectSafe(t, noProject.Text(), "version: ", "<home> cannot be a project")
}
