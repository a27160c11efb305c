//go:build linux

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"atelier/vm"
)

// fetchInJava prints how many roots Java trusts, and fetches its arguments.
const fetchInJava = `import javax.net.ssl.*;
class Fetch {
	public static void main(String[] urls) throws Exception {
		TrustManagerFactory factory = TrustManagerFactory.getInstance("PKIX");
		factory.init((java.security.KeyStore) null);
		int roots = ((X509TrustManager) factory.getTrustManagers()[0]).getAcceptedIssuers().length;
		System.out.println(roots > 100 ? "public roots" : roots + " root");
		for (String url : urls) java.net.URI.create(url).toURL().openStream().close();
	}
}`

// A lender copies a program of this machine into the current folder. It lists, in the file elf,
// the files whose libraries an image needs.
var lenders = map[string]string{
	"javac": `echo '` + fetchInJava + `' > Fetch.java; javac --release 11 Fetch.java`,
	// Like the Java of most images, this one has a trust store of its own.
	"jlink":  `jlink --add-modules java.base,jdk.crypto.ec --output java; find $PWD/java -name '*.so' >> elf`,
	"cargo":  `cp "$(` + whichCargo + `)" .; echo $PWD/cargo >> elf`,
	"rustup": `cp "$(command -v rustup)" .; echo $PWD/rustup >> elf`,
	"ruby": `mkdir -p ruby/lib ruby/so; cp $(ruby -e 'print RbConfig.ruby') ruby/ruby
		set -- $(ruby -e 'puts RbConfig::CONFIG.values_at("rubylibdir", "rubyarchdir")'); cp -r $1/* $2/* ruby/lib # some links, to fonts, may lead nowhere
		ldd $(ruby -e 'print RbConfig.ruby') $2/openssl.so | grep -oE '/\S*/lib(ruby|ssl|crypto?|gmp|z)[.-]\S*' | xargs cp -Lft ruby/so 2>/dev/null
		echo $PWD/ruby/ruby $PWD/ruby/lib/*.so >> elf`,
	"chromium": `cp -rL /usr/lib/chromium .; rm -f chromium/libVk*; echo $PWD/chromium/chromium /usr/lib/*/libsoftokn3.so /usr/lib/*/libfreeblpriv3.so >> elf`,
}

// Debian 12 has no rustup, so the tests go on without it.
func isMissingRustup(program string) bool {
	_, err := exec.LookPath(program)
	return program == "rustup" && err != nil
}

// lend puts programs in a folder, and skips the test if this machine lacks one.
func (p *project) lend(folder string, programs ...string) {
	p.Helper()
	programs = slices.DeleteFunc(programs, isMissingRustup)
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil || runtime.GOARCH != vm.GuestArch {
			p.Skipf("this machine has no %s for the guest", program)
		}
	}
	p.check(os.MkdirAll(folder, 0o755))
	for _, program := range programs {
		// The tools find their own files through the real home.
		lender := exec.Command("sh", "-ec", lenders[program])
		lender.Dir = folder
		if output, err := lender.CombinedOutput(); err != nil {
			p.Fatalf("lend %s: %v\n%s", program, err, output)
		}
	}
}

// runtimeFetches each ask for https://ok.test/ and their own name, with no flag that concerns trust. $LENT has the lent programs.
var runtimeFetches = map[string]string{
	"java":     `java -cp $LENT Fetch https://ok.test/java`,
	"chromium": `chromium --headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom https://ok.test/chromium`,
	"ruby":     `LD_LIBRARY_PATH=$LENT/ruby/so $LENT/ruby/ruby --disable-gems -I $LENT/ruby/lib -r net/http -e 'Net::HTTP.get(URI("https://ok.test/ruby"))'`,
	"cargo":    `$LENT/cargo search --index sparse+https://ok.test/cargo/ pad`,
	"rustup":   `RUSTUP_HOME=/tmp/rustup RUSTUP_DIST_SERVER=https://ok.test/rustup $LENT/rustup toolchain install --no-self-update stable`,
}

func (n *network) fetchWith(t *testing.T, lent string, runtimes ...string) {
	for _, program := range runtimes {
		t.Run(program, func(t *testing.T) {
			if isMissingRustup(program) {
				t.Skip("this machine has no rustup")
			}
			// The site is no registry, so some fail after their request.
			ended := n.in(t).try("run", "--allow", "ok.test", "--env", "LENT="+lent, "--", "sh", "-c", runtimeFetches[program])
			if seen := n.site.lines(); !strings.Contains(seen, "GET ok.test/"+program) {
				t.Errorf("the site saw %q after %v", seen, ended)
			}
		})
	}
}

func TestLongRuntimesInTheToolbox(t *testing.T) {
	inLongRun(t)
	t.Run("lent", func(t *testing.T) {
		n := newNetwork(newUser(t))
		n.lend(filepath.Join(n.dir, "tools"), "ruby", "cargo", "rustup")
		n.fetchWith(t, "/workspace/tools", "ruby", "cargo", "rustup")
	})
	t.Run("packages", func(t *testing.T) {
		n := newNetwork(newUser(t))
		n.lend(filepath.Join(n.dir, "tools"), "javac")
		n.accept(honestPackages)
		n.fetchWith(t, "/workspace/tools", "java", "chromium")
		// Debian's Java needs no variable.
		n.equal(n.sh("java -cp tools Fetch https://ok.test/", "--allow", "ok.test", "--env", "JAVA_TOOL_OPTIONS=-Xmx200m"), "1 root")
	})
}

func TestLongRuntimesInAnImage(t *testing.T) {
	inLongRun(t)
	n := newNetwork(newUser(t).ownLayers())
	root := t.TempDir()
	n.lend(filepath.Join(root, "opt/lent"), "javac", "jlink", "chromium", "ruby", "cargo", "rustup")
	n.onHost(`cd ` + root + `; elf=$(cat opt/lent/elf)
		{ ldd $elf 2>/dev/null | grep -oE '\s/(usr/)?lib[^ :]*'; printf '%s\n' $elf | grep ^/usr/; } | sort -u | xargs cp -L --parents -t .`)
	files := busybox(nil)
	n.check(fs.WalkDir(os.DirFS(root), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[file] = "< " + filepath.Join(root, file)
		}
		return err
	}))
	image := n.makeImage(files, "PATH=/opt/lent/java/bin:/opt/lent/chromium:/bin", "JAVA_TOOL_OPTIONS=-Xmx200m")
	archive := filepath.Join(root, "image.tar")
	n.check(tarball.WriteToFile(archive, name.MustParseReference("runtimes:1"), image))
	settings, err := os.ReadFile(n.dirs().SettingsFile())
	n.check(err)
	n.settings(string(settings) + "image = '" + archive + "'")

	n.fetchWith(t, "/opt/lent", "java", "ruby", "cargo", "rustup", "chromium")
	unread := n.try("run", "--allow", "tls://other.test", "--allow", "ok.test", "--", "java", "-cp", "/opt/lent", "Fetch", "https://ok.test/")
	n.equal(unread.code, 0)
	n.contains(unread.String(), "public roots", "-Xmx200m")

	// Without the variable this Java has only its own roots, and the explanation names the store.
	n.equal(n.try("run", "--allow", "ok.test", "--env", "JAVA_TOOL_OPTIONS=", "--", "java", "-cp", "/opt/lent", "Fetch", "https://ok.test/").code, 1)
	n.contains(n.must("why"), "/etc/ssl/certs/java/cacerts")
}
