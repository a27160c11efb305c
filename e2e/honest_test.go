//go:build linux

package e2e

import (
	"strings"
	"testing"
)

// honestPackages is one list for all the tests that need any of it, because its layer takes long to build.
const honestPackages = `packages = ["postgresql", "chromium", "default-jdk-headless", "autoconf", "python3-boto3", "python3-google-auth", "kubectl"]`

// honestWork is what real projects do with tools that the default toolbox lacks. Each script
// runs in an empty folder, and must print its result.
var honestWork = []struct{ name, script, result string }{
	{"perl", `perl -MFile::Temp -MPOSIX -e 'File::Temp->new; print((getpwuid($<))[0], (getgrgid($())[0])'`, "agentagent"},
	{"postgresql", `psql --version >/dev/null
		PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
		initdb --no-sync -D data >/dev/null
		pg_ctl -D data -l log -o '-k /tmp' -t 600 start >/dev/null
		psql -h localhost -Atc 'select 6*7' postgres
		pg_ctl -D data -t 600 stop >/dev/null`, "42"},
	// Chromium's calls to its maker are real requests, which the rules judge as any other. The flag turns them off.
	{"chromium", `echo '<body><script>document.write(6*7)</script>' > page.html
		chromium --headless --no-sandbox --host-resolver-rules='MAP * ~NOTFOUND' --dump-dom "file://$PWD/page.html" | grep -o 42`, "42"},
	{"java", `echo 'class Main { public static void main(String[] a) { System.out.println(System.getProperty("user.name")); } }' > Main.java
		javac Main.java; java Main`, "agent"},
	{"configure", `printf 'AC_INIT([a],[1])\nAC_PROG_CC\nAC_PROG_INSTALL\nAC_CHECK_FUNCS([fork])\nAC_OUTPUT\n' > configure.ac
		touch install-sh; autoconf; ./configure | grep 'for fork'`, "checking for fork... yes"},
	{"sanitizers", `printf '#include <stdio.h>\nint main() { puts("ok"); }' > main.c
		for sanitizer in address,undefined thread; do cc -fsanitize=$sanitizer main.c; ASAN_OPTIONS=detect_leaks=0 ./a.out; done`, "ok\nok"},
	{"searches", `grep -Rs no-such-text ~ /run /etc || rg -uuuL no-such-text ~ || echo none`, "none"},
	{"boto3", `python3 -c 'import boto3; print(boto3.Session().get_credentials())'`, "None"},
	{"google-auth", `python3 -c 'import google.auth; google.auth.default()' 2>&1 | grep -o 'credentials were not found'`, "credentials were not found"},
	{"kubectl", `kubectl config set-cluster own --server https://own.test >/dev/null; kubectl config get-clusters`, "NAME\nown"},
	{"sdks for node", `export NODE_PATH=~/sdks/node_modules
		node -e 'require("@aws-sdk/credential-provider-node").defaultProvider()().catch(e => console.log(e.name))'
		node -e 'new (require("google-auth-library").GoogleAuth)().getClient().catch(e => console.log(e.message.split(".")[0]))'`,
		"CredentialsProviderError\nCould not load the default credentials"},
}

func TestLongHonestWorkIsQuiet(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	p.accept(honestPackages)
	p.sh("npm install --prefix ~/sdks @aws-sdk/credential-provider-node@3 google-auth-library@10", "--registry", "npm")
	p.equal(needingAttention(p.events()), "")
	for _, work := range honestWork {
		t.Run(work.name, func(t *testing.T) {
			p := p.in(t)
			before := len(p.events())
			ended := p.trySh("set -e; cd $(mktemp -d)\n"+work.script, "--offline",
				// An SDK that does probe is then seen asking for a name of the test's own.
				"--env", "AWS_EC2_METADATA_SERVICE_ENDPOINT=http://instance.test", "--env", "GCE_METADATA_HOST=instance.test")
			if ended.code != 0 || strings.TrimSpace(ended.stdout) != work.result {
				t.Errorf("want %q, got %v", work.result, ended)
			}
			p.equal(needingAttention(p.events()[before:]), "")
		})
	}

	// The search for leaks traces its own program. That refusal is real, and its explanation leads to the setting.
	t.Run("leak sanitizer", func(t *testing.T) {
		p := p.in(t)
		const leaky = `cd /tmp; echo 'int main() { for (int i = 0; i < 9; i++) __builtin_malloc(7); }' > main.c; cc -w -fsanitize=address main.c; ./a.out`
		p.equal(p.alertsOf(func() { p.trySh(leaky) }), "")
		p.contains(p.must("why"), "leak checkers", "debug = true")
		p.settings("debug = true")
		before := len(p.events())
		p.contains(p.trySh(leaky).stderr, "detected memory leaks")
		p.equal(needingAttention(p.events()[before:]), "")
	})
}
