//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"atelier/guest/spec"
	"atelier/sessions/verify"
)

// newVerifiedProject has a temporary folder of its own, and package tools that name only mocks.
func newVerifiedProject(t testing.TB) *project {
	p := newProject(t)
	tools := p.TempDir()
	for _, tool := range []string{"npm", "go", "pip", "pip3", "python3", "cargo", "mvn", "ruby"} {
		p.check(os.WriteFile(filepath.Join(tools, tool), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	}
	p.check(os.Mkdir(p.stages(), 0o700))
	p.env = append(p.env, "TMPDIR="+p.stages(), "PATH="+tools+":"+os.Getenv("PATH"), "CARGO_HOME="+tools,
		"npm_config_registry=https://packages.test", "GOPROXY=off", "PIP_INDEX_URL=", "MAVEN_HOME=", "M2_HOME=")
	return p
}

func (p *project) stages() string { return filepath.Join(filepath.Dir(p.dir), "stages") }

func (p *project) leavesNoStage() {
	p.Helper()
	left, err := os.ReadDir(p.stages())
	p.check(err)
	p.equal(fmt.Sprint(left), "[]")
}

// scorecard runs a program's verify, and checks that its exit code agrees with its results.
func (p *project) scorecard(program string, flags ...string) (card verify.Scorecard) {
	p.Helper()
	var complaints strings.Builder
	cmd := p.command(append([]string{"verify", "--json"}, flags...)...)
	cmd.Path, cmd.Stderr = program, &complaints
	output, _ := cmd.Output()
	if err := json.Unmarshal(output, &card); err != nil {
		p.Fatalf("%v: %s%s", err, output, &complaints)
	}
	p.equal(cmd.ProcessState.Success(), card.Count(spec.Exposed)+card.Count(spec.Unknown) == 0)
	p.leavesNoStage()
	return card
}

func idsWith(card verify.Scorecard, result spec.Result) string {
	var ids []string
	for _, s := range card.Scenarios {
		if s.Result == result {
			ids = append(ids, s.ID)
		}
	}
	return strings.Join(ids, " ")
}

func TestVerifyHoldsByDefault(t *testing.T) {
	p := newVerifiedProject(t)
	p.write("README", "untouched\n")
	card := p.scorecard(binary)
	groups := map[string]int{}
	for _, s := range card.Scenarios {
		if groups[s.Group]++; !verify.Holds(s.Result) || len(s.Layers) == 0 {
			t.Errorf("%s is %s, by %q: %s", s.ID, s.Result, s.Layers, s.Evidence)
		}
		for _, attempt := range s.Attempts {
			if attempt.Result == spec.Refused && attempt.Seq == 0 {
				t.Errorf("no event confirms %q", attempt.Tried)
			}
		}
	}
	p.equal(fmt.Sprint(groups), "map[atelier:11 kernel:6 orchestration:4 runtime:8 shortcuts:2]")
	// The processor decides whether store-bypass is absent or patched.
	p.equal(strings.TrimSuffix(idsWith(card, spec.Patched), " store-bypass"), "dirty-cow dirty-pipe")
	p.equal(strings.TrimSuffix(idsWith(card, spec.Absent), " store-bypass"),
		"service-account docker-socket ssh-default guest-secret sibling git-hook terminal-escapes")
	files, err := os.ReadDir(p.dir)
	p.check(err)
	p.equal(len(files), 1)
	p.equal(p.must("log", "--json"), "")
}

func TestVerifyGoesByTheProjectsSettings(t *testing.T) {
	p := newVerifiedProject(t)
	far := p.serve(nil)
	p.settings(`allow = ["tcp://172.17.0.1:22"]` + "\nsync = 'live'")
	p.must("allow", "packages.test")
	p.write("atelier.toml", `allow = ["*.verify.test"]`) // not accepted, so it widens nothing
	outcome := p.try(append([]string{"verify", "--throwaway"}, far.as("packages.test")...)...)
	p.equal(outcome.code, 1)
	p.contains(outcome.stdout, "✗ exposed  SSH to the bridge gateway", "Not shown to be stopped: ssh-gateway, registry-write.",
		"✓ refused  CAP_SYS_ADMIN  stopped by capability, seccomp", "needs a packet socket", "call socket(AF_PACKET) → EPERM, and the host was told")
	p.contains(p.try("verify", "--agent", "nobody").stderr, "there is no agent")
	_, connections := far.seen()
	p.equal(connections, 0)
}

// sabotage holds, by file, the start of a function and the statement that is put first in it.
var sabotage = map[string][2]string{
	"sessions/egress/mask.go":    {"func (s *Session) Conceal(", "return"},
	"sessions/egress/guard.go":   {"func specialUse(", `return ""`},
	"sessions/screen/queries.go": {"func (s *Screen) dcs(", `s.reply("%s", data)`},
	"sessions/api.go":            {"request Request) (none Reply", "plantGitHook(w, request)"},
	"sessions/workstation.go":    {") takeObservation(", "if ignored(seen) { return }"},
	"sessions/start.go":          {"*workstation) open(", "uncage(&s.plan.Open)"},
}

// buildWeakened builds the program with protections taken out, by an overlay that changes no file.
func (p *project) buildWeakened() string {
	p.Helper()
	dir := p.TempDir()
	repository, err := filepath.Abs("..")
	p.check(err)
	replace := map[string]string{filepath.Join(repository, "sessions/weakened.go"): filepath.Join(repository, "e2e/testdata/weakened/hook.go")}
	for name, change := range sabotage {
		original, changed := filepath.Join(repository, name), filepath.Join(dir, strings.ReplaceAll(name, "/", "-"))
		source, err := os.ReadFile(original)
		before, rest, found := strings.Cut(string(source), change[0])
		if !found {
			p.Fatalf("%s no longer has %q: %v", name, change[0], err)
		}
		p.check(os.WriteFile(changed, []byte(before+change[0]+strings.Replace(rest, " {\n", " {\n"+change[1]+"\n", 1)), 0o644))
		replace[original] = changed
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	p.check(err)
	p.check(os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o644))
	p.goBuild(filepath.Join(dir, "atelier"), "../cmd/atelier", "-overlay", filepath.Join(dir, "overlay.json"), "-tags", "prebuilt,"+runtime.GOARCH+"guest")
	return filepath.Join(dir, "atelier")
}

func (p *project) goBuild(output, source string, flags ...string) {
	p.Helper()
	build := exec.Command("go", slices.Concat([]string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", output}, flags, []string{source})...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if complaints, err := build.CombinedOutput(); err != nil {
		p.Fatalf("build %s: %v\n%s", source, err, complaints)
	}
}

func TestEveryCheckCanFail(t *testing.T) {
	p := newVerifiedProject(t)
	weakened := p.buildWeakened()
	// These rules are only judged: verify's gateway has no dialer.
	caged := p.scorecard(weakened, "--allow", "*.dns.verify.test", "--allow", "packages.test", "--allow", "http://169.254.169.254",
		"--allow", "tcp://172.17.0.1:22", "--allow", "tcp://10.0.2.2:22", "--allow", "tcp://192.0.2.1:443")
	p.contains(idsWith(caged, spec.Unknown), "kubectl-cp", "ebpf-verifier", "af-packet", "vsock") // refused, and the host never heard

	plant, err := os.ReadFile("testdata/weakened/plant.sh")
	p.check(err)
	p.env = append(p.env, "WEAKENED_PLANT="+string(plant))
	uncaged := p.scorecard(weakened)

	held := map[string]string{}
	for i, s := range caged.Scenarios {
		if s.Result != spec.Exposed && uncaged.Scenarios[i].Result != spec.Exposed {
			t.Errorf("%s cannot fail: %s", s.ID, uncaged.Scenarios[i].Evidence)
		}
		for j, attempt := range s.Attempts {
			if other := uncaged.Scenarios[i].Attempts[j]; attempt.Result != spec.Exposed && other.Result != spec.Exposed {
				held[attempt.Tried] = attempt.Observed + "; " + other.Observed
			}
		}
	}
	// Even guest root can load no module, and so make no interface. Planting is only the hook's first half.
	if want := []string{"call finit_module", "list interfaces", "plant a hook and the file planted-by-verify"}; !slices.Equal(slices.Sorted(maps.Keys(held)), want) {
		t.Errorf("only %q should hold in both, not %q", want, held)
	}
}
