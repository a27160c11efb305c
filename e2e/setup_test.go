//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// asNobody runs a script as a user who is not root, whose subordinate ids are known only in a
// mount namespace of the test's own.
func (p *project) asNobody(subordinateIDs, script string) (string, error) {
	ids := filepath.Join(p.home, "ids")
	p.check(os.WriteFile(ids, []byte(subordinateIDs), 0o644))
	cmd := exec.Command("unshare", "--mount", "sh", "-ec", `
		chown -R nobody: "$BASE"; mount --bind "$IDS" /etc/subuid; mount --bind "$IDS" /etc/subgid
		exec setpriv --reuid 65534 --regid 65534 --clear-groups sh -ec "$0"`, script)
	cmd.Dir = p.dir
	cmd.Env = append(os.Environ(), "BASE="+filepath.Dir(p.dir), "IDS="+ids, "HOME="+p.home, "ATELIER_HOME="+p.home+"/own",
		"PATH="+filepath.Dir(binary)+":/usr/bin:/usr/sbin")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestLongAUserWhoIsNotRootBuildsTheImagesAndRuns(t *testing.T) {
	inLongRun(t)
	if os.Geteuid() != 0 {
		t.Skip("every other test shows it")
	}
	p := newProject(t)
	p.check(os.RemoveAll(p.dirs().Cache)) // its files are links to root's own
	p.write("README", "from the project\n")

	output, err := p.asNobody("", "atelier doctor")
	p.equal(err != nil, true)
	p.contains(output, "✗ subordinate ids", "sudo usermod --add-subuids")

	output, err = p.asNobody("nobody:1000000000:65536\n", "trap 'atelier stop' EXIT; atelier run -- cat README; atelier doctor")
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	p.contains(output, "toolbox image: ", "from the project", "✓ user namespaces")
}

func TestDoctorNamesWhatIsMissing(t *testing.T) {
	p := newProject(t)
	p.check(os.RemoveAll(p.dirs().Cache))
	p.env = []string{"PATH=" + t.TempDir()}
	outcome := p.try("doctor", "--json")
	p.equal(outcome.code, 1)
	var findings []struct{ Check, Status, Remedy string }
	p.check(json.Unmarshal([]byte(outcome.stdout), &findings))
	var remedies string
	for _, finding := range findings {
		if finding.Status == "missing" {
			remedies += finding.Remedy + "\n"
		}
	}
	p.contains(remedies, "apt install qemu-system-", "apt install mmdebstrap", "apt install git")

	outcome = p.try("run", "--", "true")
	p.equal(outcome.code, 125)
	p.contains(outcome.stderr, "install")
}
