package egress

import (
	"strings"
	"testing"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

const wholeWeb = "GET,HEAD *"

func TestWholeWebAllowsOnlyReads(t *testing.T) {
	r := newRig(t, allowing(wholeWeb), echo)
	r.expect(200, "GET any.test /page?q", "GET https://any.test/page?q", "")
	r.equal(r.event("allow any.test:443 "+wholeWeb).Remedy == nil, true)
	r.expect(200, "", "HEAD http://other.test/", "")
	r.network()

	r.expect(403, "", "POST https://any.test/", "x")
	r.expect(403, "", "GET https://any.test/", "a body")
	r.expect(403, "", "GET https://any.test/", "", "Connection: Upgrade", "Upgrade: websocket")
	r.expect(403, "", "POST https://any.test/app.git/git-upload-pack", "0000")
	r.expect(403, "", "GET https://any.test:8443/", "")
	r.expect(403, "", "GET http://any.test:443/", "")
	r.expect(403, "", "GET http://"+public+"/", "")
	r.raw("any.test:443", "SSH-2.0-x\r\n")
	r.equal(r.network(), "")

	r.names["inside.test"] = "10.0.0.5"
	r.expect(403, "", "GET https://inside.test/", "")
	r.equal(r.network(), "inside.test")
}

func TestWholeWebLeavesOutHostsThatHoldMore(t *testing.T) {
	policy := withSettings(t, []string{"NPM_CONFIG_REGISTRY=https://closed.test/npm"})
	policy.Registries = reading(t, Live, registry.Go, "https://open.test").Registries
	policy.Secrets = bound("TOKEN@api.test").Secrets
	policy.Models.Hosts = []rule.Pattern{"model.test"}
	policy.Routine = rules("telemetry.test")
	policy.Rules = append(allowing(wholeWeb).Rules, Entries("test", true, rules("denied.test")...)...)
	r := newRig(t, policy, echo)
	for _, host := range []string{"closed.test", "open.test", "api.test", "model.test", "telemetry.test", "denied.test"} {
		r.expect(403, "", "GET https://"+host+"/-/whoami", "")
		r.expect(403, "", "GET http://"+host+"/-/whoami", "")
	}
	// A package manager that goes to its own default is told to use --registry.
	r.expect(403, "--registry npm", "GET https://public.test/left-pad", "", "User-Agent: npm/10.8.2")
	r.equal(r.network(), "")
	r.expect(200, "", "GET https://docs.test/-/whoami", "")
}

func TestWholeWebReleasesAWaitingRead(t *testing.T) {
	r := attended(t)
	read, write := r.ask("GET https://new.test/", ""), r.ask("PUT https://new.test/", "x")
	r.equal(r.session.ReadsWholeWeb(), false)
	r.session.Edit(func([]Entry) []Entry { return allowing(wholeWeb).Rules })
	r.equal(r.session.ReadsWholeWeb(), true)
	r.equal((<-read).status, 200)
	r.equal(r.oldest().Attempt.Method, "PUT")
	r.gateway.SetAttended(false)
	r.equal(strings.Contains((<-write).body, "the user left"), true)
}

func TestDenyingTheWholeWebClosesEveryRead(t *testing.T) {
	policy := allowing("ok.test", wholeWeb)
	policy.Rules = append(policy.Rules, Entries("test", true, rules(wholeWeb)...)...)
	r := newRig(t, policy, echo)
	r.equal(r.session.ReadsWholeWeb(), false)
	r.expect(403, "", "GET https://ok.test/", "")
	r.expect(403, "", "GET https://any.test/", "")
	r.equal(r.network(), "")
}

func TestWholeWebStaysOnShowWhileAMethodIsOpen(t *testing.T) {
	policy := allowing(wholeWeb)
	policy.Rules = append(policy.Rules, Entries("test", true, rules("GET *")...)...)
	r := newRig(t, policy, echo)
	r.expect(200, "", "HEAD https://any.test/", "")
	r.equal(r.session.ReadsWholeWeb(), true)
}

func TestWholeWebFetchesNoPackageForAFrozenRegistry(t *testing.T) {
	policy := reading(t, Frozen, registry.Pip, "https://index.test/simple")
	policy.Rules = allowing(wholeWeb).Rules
	r := newRig(t, policy, echo)
	r.expect(403, "", "GET https://files.test/packages/app-1.0-py3-none-any.whl", "")
	r.equal(r.network(), "")
	r.expect(200, "", "GET https://docs.test/guide", "")
}

func TestWholeWebIsClosedWhileARegistryIsUnknown(t *testing.T) {
	policy := withSettings(t, []string{"NPM_CONFIG_REGISTRY=private.test, which is no URL"})
	policy.Rules = allowing(wholeWeb).Rules
	r := newRig(t, policy, echo)
	r.expect(403, "", "GET https://private.test/secret-package", "")
	r.equal(r.network(), "")
	r.equal(r.event("deny private.test:443 "+event.NoRule).Remedy.Unread, "npm")
}
