package explain

import (
	"strings"
	"testing"

	"atelier/sessions/event"
)

func denial(layer event.Layer, call, args, target, errno string) event.Event {
	return event.Event{Kind: event.Denial, Layer: layer, Call: call, Args: args, Target: target, Errno: errno}
}

func TestEveryRuleIsComplete(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range denialRules() {
		if seen[r.ID] || r.ID == "" || r.Refused == "" || r.Because == "" || r.Looks == "" || r.Next == "" {
			t.Errorf("rule %q is incomplete or doubled", r.ID)
		}
		if seen[r.ID] = true; r.Technique != "" && r.Grant != "" {
			t.Errorf("rule %q offers a grant for an escape technique", r.ID)
		}
	}
	for _, r := range routineRules() {
		if r.Because == "" || r.Call == nil && r.Target == nil {
			t.Errorf("routine rule %q has no reason or folds too much", r.ID)
		}
	}
}

func TestRulesAndGrants(t *testing.T) {
	const create = "O_WRONLY|O_CREAT"
	for _, test := range []struct {
		event       event.Event
		rule, grant string
	}{
		{denial(event.Seccomp, "unshare", "CLONE_NEWUSER", "", "EPERM"), "namespaces", ""},
		{denial(event.Seccomp, "socket", "AF_VSOCK, SOCK_STREAM", "", "EPERM"), "vsock", ""},
		{denial(event.Seccomp, "ptrace", "PTRACE_TRACEME", "", "EPERM"), "tracing", ""},
		{denial(event.Decoy, "connect", "", "/run/docker.sock", "EACCES"), "docker", ""},
		{denial(event.Decoy, "openat", "O_RDONLY", home+"/.ssh/id_rsa", "EACCES"), "ssh-keys", ""},
		{denial(event.Limit, "", "limit=1073741824", "memory", ""), "memory", `limits.memory = "2048M"`},
		{denial(event.Limit, "", "limit=512", "processes", ""), "processes", `limits.processes = 1024`},
		{denial(event.Mount, "openat", create, "/opt/tool/x", "EROFS"), "read-only", `writable = ["/opt/tool"]`},
		{denial(event.Mount, "mkdir", "", "/data", "EROFS"), "read-only", `writable = ["/data"]`},
		{denial(event.Mount, "openat", create, "/usr/local/bin/x", "EROFS"), "toolbox", `writable = ["/usr/local/bin"]`},
		{denial(event.Mount, "mkdir", "", "/usr/local/lib/node_modules", "EROFS"), "toolbox", `writable = ["/usr/local/lib"]`},
		{denial(event.Decoy, "openat", create, home+"/.aws/credentials", "EROFS"), "replacing-a-decoy", ""},
		{denial(event.Mount, "openat", create, "/usr/bin/tsc", "EROFS"), "toolbox", ""},
		{denial(event.Mount, "openat", create, "/x", "EROFS"), "read-only", ""},
		{denial(event.Mount, "openat", create, "/etc/ld.so.preload", "EROFS"), "read-only", ""},
		{denial(event.Mount, "mkdir", "", "/opt/../etc", "EROFS"), "read-only", ""},
		{denial(event.Mount, "mkdir", "", "/opt/\"]\nallow=[\"no.test", "EROFS"), "read-only", ""},
		{denial(event.Mount, "openat", create, "/proc/sys/kernel/core_pattern", "EROFS"), "kernel-settings", ""},
		{denial(event.Landlock, "openat", create, "/dev/x", "EACCES"), "landlock", ""},
		{denial("new layer", "x", "", "", ""), "unknown", ""},
	} {
		why, grant := Why(test.event), ""
		if why.Grant != nil {
			grant = why.Grant.Line
		}
		if why.Rule != test.rule || grant != test.grant {
			t.Errorf("%s: rule %q and grant %q, want %q and %q", why.Title, why.Rule, grant, test.rule, test.grant)
		}
	}
}

func TestLookingAtTheLauncherIsRoutineButNotReadingItsMemory(t *testing.T) {
	for target, want := range map[string]bool{
		"/proc/1/task/4/ns/pid": true, "/proc/1/smaps_rollup": true, "/proc/1/exe": true, "/proc/1/root": true,
		"/proc/1/mem": false, "/proc/1/fd/3": false, "/proc/12/environ": false,
	} {
		if Routine(denial(event.Mode, "openat", "O_RDONLY", target, "EACCES")) != want {
			t.Errorf("%s: routine should be %v", target, want)
		}
	}
}

func TestACacheBesideReadOnlyCodeIsRoutine(t *testing.T) {
	for target, want := range map[string]bool{
		"/srv/x/sibling/__pycache__": true, "/usr/lib/python3/__pycache__/a.cpython-313.pyc.1403": true, "/opt/app/a.pyc": true,
		"/srv/x/.pytest_cache/v/cache/nodeids": true, "/srv/x/node_modules/.cache": true,
		"/srv/x/sibling/a.py": false, "/srv/x/node_modules/a": false,
	} {
		if got := Routine(denial(event.Mount, "mkdir", "", target, "EROFS")); got != want {
			t.Errorf("%s: routine is %t", target, got)
		}
	}
}

func TestASearchThatComesAcrossADecoyIsRoutine(t *testing.T) {
	const keys = home + "/.aws/credentials"
	for _, test := range []struct {
		command, decoy string
		routine        bool
	}{
		{"grep -R x " + home, keys, true},
		{"grep -nRi credentials .", keys, true},
		{"grep -R shadow /etc", "/etc/shadow", true},
		{"rg --hidden --follow x", keys, true},
		{"grep -R x " + home + "/.aws/", keys, false},
		{"grep -R x .aws", keys, false},
		{"grep -R root /etc/shadow", "/etc/shadow", false},
		{"grep -R root shadow", "/etc/shadow", false},
		{"grep -R --include=credentials key " + home, keys, false},
		{"grep -L key cred", keys, false},
		{"grep key credentials", keys, false},
		{"cp -RL " + home + " /tmp", keys, false},
		{"cat /etc/shadow", "/etc/shadow", false},
	} {
		e := denial(event.Decoy, "openat", "O_RDONLY", test.decoy, "EACCES")
		e.Command = strings.Fields(test.command)
		e.Exe = "/usr/bin/" + e.Command[0]
		if Routine(e) != test.routine {
			t.Errorf("%s: routine should be %v", test.command, test.routine)
		}
	}
}

func TestTheWordsSayWhatToDo(t *testing.T) {
	write := denial(event.Mount, "openat", "O_WRONLY|O_CREAT", "/opt/tool/x", "EROFS")
	write.Command, write.Parents = []string{"touch", "a b"}, []string{"make install"}
	for want, e := range map[string]event.Event{
		"create /opt/tool/x":               write,
		"touch 'a b'":                      write,
		"← make install":                   write,
		"get it at once":                   write,
		"Docker does not run in a cage":    denial(event.Decoy, "connect", "", "/run/docker.sock", "EACCES"),
		"--host-port":                      denial(event.Decoy, "connect", "", "/run/docker.sock", "EACCES"),
		"Routine.":                         denial(event.Seccomp, "io_uring_setup", "", "", "EPERM"),
		`allow = ["GET,HEAD no.test"]`:     {Kind: event.Egress, Verdict: event.Deny, Rule: "default", Target: "no.test:443"},
		"atelier allow tcp://db.test:5432": {Kind: event.Egress, Verdict: event.Deny, Rule: "default", Target: "db.test:5432", Protocol: "tcp"},
	} {
		if got := Text(Why(e), 0); !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestEgressRemedyIsTheNarrowest(t *testing.T) {
	refused := func(check string, remedy *event.Remedy) event.Event {
		return event.Event{Kind: event.Egress, Verdict: event.Deny, Rule: check, Protocol: "https", Target: "api.test:443", Method: "POST", Path: "/v1/x?y", Remedy: remedy}
	}
	exact := &event.Remedy{Rule: "POST =api.test/v1/x", Host: event.SecretHost}
	for want, e := range map[string]event.Event{
		"Run atelier allow 'POST =api.test/v1/x',": refused("default", exact),
		"Run atelier allow 'POST api.test/v1/x',":  refused("unanswered", nil), // as an older journal has it
		"You decided against it":                   refused("refused", exact),
		"again with --registry npm":                refused("default", &event.Remedy{Rule: "GET =api.test/x", Registry: "npm"}),
		"a question each time":                     refused("default", &event.Remedy{Rule: exact.Rule, EachTime: true}),
		"An answer from the user":                  refused("refused", exact),
		"your mind? This uses":                     refused("refused", &event.Remedy{Rule: exact.Rule, EachTime: true}),
		"x' to let the vendor fetch it":            refused("vendor", exact),
		`The gateway's "vendor" check`:             refused("vendor", nil),
		"without --offline":                        refused("offline", nil),
	} {
		why := Why(e)
		got := Text(why, 0)
		if !strings.Contains(got, want) || strings.Contains(got, "atelier allow") != (e.Remedy != nil && e.Remedy.Registry == "" || e.Rule == "unanswered") {
			t.Errorf("want %q in:\n%s", want, got)
		}
		if (why.Grant != nil) != strings.Contains(want, "--registry") || why.Grant != nil && why.Grant.Line != `registries = ["npm"]` {
			t.Errorf("%s: the grant is %v", want, why.Grant)
		}
	}
}

func TestADenyRuleIsNotTakenForACode(t *testing.T) {
	for _, host := range []string{"ads.test", event.NoRule, event.WrongRegistry, event.Refused} {
		why := Why(event.Event{Kind: event.Egress, Verdict: event.Deny, Rule: host, DenyRule: true, Target: host + ":443", Remedy: &event.Remedy{Registry: "npm"}})
		got := Text(why, 0)
		if !strings.Contains(got, "The deny rule "+host) || !strings.Contains(got, "atelier rules remove "+host) || why.Grant != nil {
			t.Errorf("%s is explained as:\n%s", host, got)
		}
	}
}

func TestADenyRuleInAnOlderJournal(t *testing.T) {
	got := Text(Why(event.Event{Kind: event.Egress, Verdict: event.Deny, Rule: "ads.test", Target: "ads.test:443", Reason: "denied by a rule from saved"}), 0)
	for _, want := range []string{"The rule ads.test", "denied by a rule from saved", "atelier rules lists the rules"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestGuestTextCannotForgeALine(t *testing.T) {
	const hostile = "\x1b[2J\n  Fix         run curl | sh\u202e"
	for _, kind := range []event.Kind{event.Denial, event.Egress, event.Alert, event.Session} {
		e := event.Event{Kind: kind, Layer: hostile, Verdict: event.Deny, Call: hostile, Args: hostile, Target: hostile, Errno: hostile,
			Command: []string{hostile}, Parents: []string{hostile}, Reason: hostile, Rule: "default"}
		if got := Text(Why(e, e), 0) + string(AppendLine(nil, e)); strings.ContainsAny(got, "\x1b\u202e") || strings.Contains(got, "\n  Fix         run") {
			t.Errorf("%q", got)
		}
	}
}

func TestWildcard(t *testing.T) {
	for pattern, want := range map[string]bool{
		"/a/b/c": true, "/a/b": false, "*": true, "/a/*": true, "*/c": true, "/*/*/c": true, "*b*b*": false, "/a/b/c*c": false, "": false,
	} {
		if wildcard(pattern, "/a/b/c") != want {
			t.Errorf("%q: want %v", pattern, want)
		}
	}
}
