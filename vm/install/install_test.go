package install

import "testing"

func TestAdviceNamesTheSystemsOwnPackageManager(t *testing.T) {
	for osRelease, want := range map[string]string{
		"VERSION_ID=\"13\"\nID=debian\n":            "run `sudo apt install golang-go`",
		"ID=ubuntu\nID_LIKE=debian\n":               "run `sudo apt install golang-go`",
		"ID=elementary\nID_LIKE=ubuntu\n":           "run `sudo apt install golang-go`",
		"ID=fedora\nVARIANT_ID=workstation\n":       "run `sudo dnf install golang`",
		"ID_LIKE=\"rhel centos fedora\"\nID=nobara": "run `sudo dnf install golang`",
		"BUILD_ID=rolling\nID=arch\n":               "run `sudo pacman -S go`",
		"ID='manjaro'\nID_LIKE='arch'\n":            "run `sudo pacman -S go`",
		"ID=nixos\nID_LIKE=\"\"\n":                  "install Go",
		"":                                          "install Go",
	} {
		if got := distribution(osRelease).Advice(Go); got != want {
			t.Errorf("%q: got %q, want %q", osRelease, got, want)
		}
	}
	if got := (System{"fedora"}).Advice(Mmdebstrap); got != "install mmdebstrap" {
		t.Errorf("for what has no package: %q", got)
	}
}

func TestTheTableHasEveryNeedForEverySystem(t *testing.T) {
	for _, need := range []Need{QEMU, Bubblewrap, Git, Go, Mmdebstrap, IDMapper, DebianKeys, Podman, {row: "command"}} {
		if got, want := len(row(need.row)), len(row("system")); got != want {
			t.Errorf("%s has %d entries for %d systems", need.row, got, want)
		}
	}
}
