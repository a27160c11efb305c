//go:build linux

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

// alertOnly is for sessions that try many things on purpose.
var alertOnly = []string{"--tripwire", "alert", "--offline"}

func TestDenials(t *testing.T) {
	p := newProject(t)
	p.sh("true") // so that any subtest can come first
	for name, test := range map[string]func(*project){
		"every layer reports":           everyLayerReports,
		"a denial names its ancestry":   denialNamesItsAncestry,
		"a flood keeps its count":       floodKeepsItsCount,
		"decoys hurt no tool":           decoysHurtNoTool,
		"the agent can read why":        agentCanReadWhy,
		"grants work":                   grantsWork,
		"tracing takes a setting":       tracingTakesASetting,
		"a second shell shares a cage":  secondShellSharesTheCage,
		"the console is root and known": consoleIsRootAndKnown,
	} {
		t.Run(name, func(t *testing.T) { test(p.in(t)) })
	}
}

func (p *project) denialsOf(script string) []event.Event {
	p.Helper()
	return slices.DeleteFunc(p.eventsOf(event.Denial, func() { p.trySh(script, alertOnly...) }), func(e event.Event) bool { return e.Routine })
}

func everyLayerReports(p *project) {
	attempts := [][2]string{
		{`unshare -U true`, `seccomp unshare(CLONE_NEWUSER)  EPERM`},
		{`perl -e 'socket(S, 17, 3, 0)'`, `seccomp socket(AF_PACKET, SOCK_RAW, 0)  EPERM`},
		{`perl -e 'chroot "/tmp"'`, `seccomp chroot("/tmp")  EPERM`},
		{`touch /usr/bin/x`, `mount openat(O_WRONLY|O_CREAT) /usr/bin/x EROFS`},
		{`(cd /usr/lib && : > ../share/relative)`, `mount openat(O_WRONLY|O_CREAT|O_TRUNC) /usr/share/relative EROFS`},
		{`ln -s /usr/include /tmp/link; touch /tmp/link/../linked`, `mount openat(O_WRONLY|O_CREAT) /usr/linked EROFS`},
		{`python3 -c 'import os; os.mkdir("by-fd", dir_fd=os.open("/usr/share", 0))'`, `mount mkdirat() /usr/share/by-fd EROFS`},
		{`touch /dev/x`, `landlock openat(O_WRONLY|O_CREAT) /dev/x EACCES`},
		{`mknod /tmp/device c 1 3`, `landlock mknodat() /tmp/device EACCES`},
		{`touch /tmp/closed; chmod 0 /tmp/closed; cat /tmp/closed`, `mode openat(O_RDONLY) /tmp/closed EACCES`},
		{`touch /tmp/script; /tmp/script`, `mode execve() /tmp/script EACCES`},
		{`chown 0 /tmp/script`, `capability fchownat(0, -1) /tmp/script EINVAL`},
		{`nice -n -5 true`, `capability setpriority(-5)  EACCES`},
		{`fallocate -l 1T /dev/shm/large`, `limit fallocate() /dev/shm/large ENOSPC`},
		{`cat ~/.ssh/id_rsa`, `decoy openat(O_RDONLY) /home/agent/.ssh/id_rsa EACCES`},
		{`cat /proc/self/root/etc/shadow`, `decoy openat(O_RDONLY) /etc/shadow EACCES`},
		{`cat /var/run/secrets/kubernetes.io/*/token`, `decoy openat(O_RDONLY) /run/secrets/kubernetes.io/serviceaccount/token EACCES`},
		{`(cd /var/run; test -S docker.sock && curl --unix-socket docker.sock http://engine.test/)`, `decoy connect() /run/docker.sock EACCES`},
	}
	var script, want, got []string
	for _, attempt := range attempts {
		script, want = append(script, attempt[0]), append(want, attempt[1])
	}
	for _, e := range p.denialsOf(strings.Join(script, "\n")) {
		got = append(got, fmt.Sprintf("%s %s(%s) %s %s", e.Layer, e.Call, e.Args, e.Target, e.Errno))
		if e.Exe == "" || e.Command == nil || e.Parents == nil {
			p.Errorf("nobody made %+v", e)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	p.equal(strings.Join(got, "\n"), strings.Join(want, "\n"))
	p.contains(p.must("why"), "Docker does not run in a cage", "--host-port", "curl --unix-socket")
}

func denialNamesItsAncestry(p *project) {
	denials := p.denialsOf(`printf 'install:\n\t@mkdir /usr/deep; true\n' | make -f - install; true`)
	if len(denials) != 1 || len(denials[0].Parents) != 3 {
		p.Fatalf("got %+v", denials)
	}
	e := denials[0]
	p.equal(fmt.Sprintf("%s %q %q", e.Exe, e.Command, e.Parents[:2]), `/usr/bin/mkdir ["mkdir" "/usr/deep"] ["/bin/sh -c mkdir /usr/deep; true" "make -f - install"]`)
}

func floodKeepsItsCount(p *project) {
	const repeats, different = 20000, 5000
	total, calls := 0, 0
	denials := p.denialsOf(fmt.Sprintf(`exec perl -e 'mkdir "/usr/same" for 1..%d; for (1..%d) { mkdir "/usr/$_"; chroot "/" if $_ == 4000 }'`, repeats, different))
	for _, e := range denials {
		if total += e.Times(); e.Layer == event.Seccomp {
			calls++
		}
	}
	p.equal(total, repeats+different+1)
	p.equal(calls, 1) // a flood of files hides no call
	if len(denials) > different+repeats/100 {
		p.Errorf("%d records: the repeats were not merged", len(denials))
	}
}

func decoysHurtNoTool(p *project) {
	denials := p.eventsOf(event.Denial, func() {
		p.equal(p.sh(`set -e; tar cf /tmp/home.tar -C ~ .; cp -a ~ /tmp/copy; du -s ~ >/dev/null; chmod -R u+w ~
			grep -r no-such-text ~ /etc || test $? = 1; rg --hidden no-such-text ~ || test $? = 1
			echo host >> ~/.ssh/known_hosts; rm ~/.aws/credentials; echo mine > ~/.aws/credentials`), "")
		// A real file is not bypassed, and nor is the user's own variable.
		p.equal(p.sh(`echo $(cat ~/.aws/credentials) $AWS_SHARED_CREDENTIALS_FILE $KUBECONFIG; rm ~/.aws/credentials`, "--env", "KUBECONFIG=/own"), "mine /own")
		p.equal(p.sh(`echo mine >> $AWS_SHARED_CREDENTIALS_FILE; cat $AWS_SHARED_CREDENTIALS_FILE; grep ^kind $KUBECONFIG`), "mine\nkind: Config")
	})
	p.equal(fmt.Sprint(denials), "[]")
}

func agentCanReadWhy(p *project) {
	p.trySh(`mkdir /usr/of-another-session`)
	text := p.sh(`touch /usr/bin/mine; until grep -q /usr/bin/mine $ATELIER_DENIALS; do sleep 0.1; done
		cat $ATELIER_DENIALS; ! echo forged >> $ATELIER_DENIALS && ! rm -f $ATELIER_DENIALS`)
	p.contains(text, "create /usr/bin/mine", "The toolbox is mounted read-only", "Fix")
	p.equal(strings.Contains(text, "of-another-session"), false)
}

func grantsWork(p *project) {
	p.settings("[limits]\nmemory = \"100M\"\nprocesses = 40\n")
	defer p.settings("")
	for _, test := range []struct{ script, culprit, line string }{
		{`mkdir /srv; touch /srv/x`, "mkdir", `writable = ["/srv"]`},
		{`touch /usr/local/bin/x`, "touch", `writable = ["/usr/local/bin"]`},
		{`dd if=/dev/zero of=/dev/null bs=120M count=1 && true`, "dd", `limits.memory = "200M"`},
		{`perl -e 'fork() // die or sleep 60 and exit for 1..45' && true`, "perl", `limits.processes = 80`},
	} {
		denials := p.denialsOf(test.script)
		if len(denials) != 1 || len(denials[0].Command) == 0 || denials[0].Command[0] != test.culprit {
			p.Fatalf("%s: got %+v", test.script, denials)
		}
		seq := fmt.Sprint(denials[0].Seq)
		p.contains(p.must("why", seq), test.line, "get it at once")
		decisions := p.eventsOf(event.Operator, func() { p.must("why", seq, "--accept") })
		if len(decisions) != 1 || decisions[0].By == "" || decisions[0].Reason != test.line {
			p.Errorf("recorded %+v", decisions)
		}
		p.sh(test.script)
	}
	for _, e := range p.denialsOf(`touch /usr/bin/x /etc/ld.so.preload; unshare -U true`) {
		p.contains(p.try("why", fmt.Sprint(e.Seq), "--accept").stderr, "no safe setting")
	}
	p.write("atelier.toml", "")
}

func tracingTakesASetting(p *project) {
	const source = `#include <stdio.h>
		#include <sys/ptrace.h>
		#include <unistd.h>
		int main() {
			int child = fork();
			if (!child) { close(1); close(2); pause(); }
			printf("child %ld, ", ptrace(PTRACE_SEIZE, child, 0, 0));
			printf("parent %ld", ptrace(PTRACE_SEIZE, getppid(), 0, 0));
		}`
	defer p.settings("")
	p.equal(p.feed(strings.NewReader(source), "run", "--", "sh", "-c", "gcc -xc - -o ~/trace && ~/trace; true").stdout, "child -1, parent -1")
	p.contains(p.must("why"), "debug = true")
	p.settings("debug = true")
	refused := p.eventsOf(event.Denial, func() { p.equal(p.sh(`~/trace; true`), "child 0, parent -1") })
	if len(refused) != 1 || refused[0].Call != "ptrace" || refused[0].Layer != event.Capability {
		p.Errorf("tracing its parent was reported as %+v", refused)
	}
	id := p.must("run", "-d", "--", "sleep", "600")
	p.equal(fmt.Sprint(p.oversight().Tracing), "["+id+"]")
	p.settings("")
	p.equal(p.sh(`~/trace; true`), "child -1, parent -1")
	p.must("kill", id)
	p.eventually("Yama is strict again", func() bool { return p.sh("cat /proc/sys/kernel/yama/ptrace_scope") == "2" })
}

func secondShellSharesTheCage(p *project) {
	id := p.must("run", "-d", "--env", "MARK=agent", "--", "perl", "-MIO::Socket::INET", "-e",
		`$s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:7000"); open F, ">/tmp/ready"; print {$s->accept} "loopback\n"; sleep`)
	request := control.StartRequest{Command: []string{"bash", "-c", `until test -e /tmp/ready; do sleep 0.1; done
		read word </dev/tcp/127.0.0.1/7000; mkdir /usr/$word-$MARK-$(pgrep -cx perl); pkill -x perl`}}
	request.Join = id
	denials := p.eventsOf(event.Denial, func() {
		_, err := control.Start.Call(context.Background(), p.client(), request)
		p.check(err)
		p.eventually("the shell has ended the agent", func() bool { return p.sessionState(id) == control.Exited })
	})
	if len(denials) != 1 || denials[0].Session != id || denials[0].Target != "/usr/loopback-agent-1" {
		p.Errorf("got %+v", denials)
	}
	if _, err := control.Start.Call(context.Background(), p.client(), request); err == nil {
		p.Error("a shell joined a cage that has ended")
	}
}

func consoleIsRootAndKnown(p *project) {
	p.equal(p.oversight().Console, false)
	decisions := p.eventsOf(event.Operator, func() {
		p.equal(p.must("console", "--", "bash", "-c", "echo $UID; grep Seccomp: /proc/self/status"), "0\nSeccomp:\t0")
	})
	if len(decisions) != 1 || decisions[0].Action != "console" || decisions[0].By == "" {
		p.Errorf("recorded %+v", decisions)
	}
	p.equal(p.oversight().Console, true)
}
