//go:build linux

package e2e

import (
	"context"
	"os"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/scratch"
)

// These run on a self-test workstation, whose dialer and resolver only take notes: not even a broken guard sends anything.
func TestGuardsOnNamesAndAddresses(t *testing.T) {
	p := newProject(t)
	p.settings(`tripwire = "alert"`)
	selfTest, err := scratch.OpenSelfTest(t.Context(), scratch.SelfTestOptions{Name: "myapp", Fill: func(root, state string) (config.Project, error) {
		return config.Project{Dirs: p.dirs(), Root: root, State: state}, nil
	}})
	p.check(err)
	t.Cleanup(func() { p.check(selfTest.Close()) })
	run := func(script string, environ []string, allowed ...string) string {
		options := control.EgressOptions{Environ: append(environ, "PATH="+os.Getenv("PATH"))}
		for _, text := range allowed {
			r, err := rule.Parse(text)
			p.check(err)
			options.Allow = append(options.Allow, r)
		}
		request := control.StartRequest{Command: []string{"bash", "-c", "exec 2>&1; " + script}}
		request.Egress = options
		return p.outputOf(selfTest.Client, request)
	}

	output := run(`curl -sS http://canary.no.test/; getent hosts unused.no.test
		curl -sS https://`+scratch.Metadata+` https://allowed.test http://192.0.2.1 http://192.0.2.2 http://[2001:db8::1]
		echo > /dev/udp/192.0.2.3/53; perl -MSocket -e 'socket(S, AF_INET, SOCK_DGRAM, 1) or print "no ping: $!"'`,
		nil, scratch.Metadata, "allowed.test", "http://192.0.2.2")
	p.contains(output, "Atelier refused GET http://canary.no.test:80/", "a link-local or metadata address", "Network is unreachable", "no ping")
	run(`getent hosts slow.no.test; while ((SECONDS < 4)); do :; done; curl -s http://slow.no.test`, nil)
	output = run("curl -sS https://far.test https://near.test; env | grep -ci ^https_proxy", []string{"https_proxy=192.0.2.9:3128", "NO_PROXY=near.test"}, "far.test", "near.test")
	p.contains(output+"\n", "the proxy in HTTPS_PROXY", "\n0\n")
	for what, asked := range map[string]bool{
		"canary.no.test": false, "unused.no.test": false, "169.254.169.254:443": false, "192.0.2.1:80": false, "[2001:db8::1]:80": false,
		"allowed.test": true, "192.0.2.2:80": true, "192.0.2.9:3128": true, "near.test": true,
		"far.test": true, // it is looked up before it goes to the proxy, in case it is private
	} {
		if selfTest.Network.Asked(what) != asked {
			t.Errorf("%s: asked of the network is %v", what, !asked)
		}
	}
	var shown string
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_ = control.Follow(ctx, selfTest.Client, control.WatchRequest{}, func(update control.Update) {
		shown = egressLines(update.Events)
		cancel()
	})
	p.contains(shown, "deny http canary.no.test:80 curl default", "deny dns unused.no.test getent default", "deny https "+scratch.Metadata+":443 curl address",
		"deny tcp 192.0.2.1:80 curl default", "deny tcp [2001:db8::1]:80 curl default", "deny udp 192.0.2.3:53 bash protocol", "deny icmp any address perl protocol")
	if strings.Contains(shown, "dns slow.no.test") {
		t.Errorf("a busy program's slow connection is shown as a look-up alone:\n%s", shown)
	}
}
