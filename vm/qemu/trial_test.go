//go:build linux

package qemu

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"atelier/vm"
)

// relocate lays a copy of the real QEMU out as package managers in a user's home do.
// As under Homebrew, its loader and a library are in other packages, and it is reached by a link. As under
// Nix, a wrapper has its name. As under Guix, its BIOS is in another package.
const relocate = `
qemu=$(command -v "$1")
prefix=$PWD/Cellar/qemu
mkdir -p bin loader Cellar/glib Cellar/seabios "$prefix/bin" "$prefix/lib" "$prefix/share/qemu"
cp "$(patchelf --print-interpreter "$qemu")" loader/ld.so
cp "$(ldd "$qemu" | awk '$1 == "libglib-2.0.so.0" { print $3 }')" Cellar/glib/libglib-2.0.so.0
cp "$qemu" "$prefix/bin/.$1-wrapped"
patchelf --set-interpreter "$PWD/loader/ld.so" "$prefix/bin/.$1-wrapped"
patchelf --force-rpath --set-rpath "$PWD/Cellar/glib" "$prefix/bin/.$1-wrapped"
printf '#!/bin/sh\nexec "%s" "$@"' "$prefix/bin/.$1-wrapped" >"$prefix/bin/$1"
chmod +x "$prefix/bin/$1"
ln -s "$prefix/bin/$1" bin/
for module in /usr/lib/*/qemu/accel-*.so; do
	[ ! -e "$module" ] || install -D "$module" "$prefix${module#/usr}"
done
cp /usr/share/qemu/*.bin "$prefix/share/qemu" || true
cp /usr/share/seabios/bios-256k.bin Cellar/seabios && ln -sf "$PWD/Cellar/seabios/bios-256k.bin" "$prefix/share/qemu" || true
`

// relocated runs relocate in a new folder, which it returns, and leaves only that QEMU on the PATH.
func relocated(t *testing.T) string {
	if testing.Short() {
		t.Skip("it runs QEMU")
	}
	home := t.TempDir()
	cmd := exec.Command("sh", "-ec", relocate, "sh", Program())
	cmd.Dir = home
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Setenv("PATH", filepath.Join(home, "bin"))
	return home
}

func TestAQEMUInTheUsersHomeStartsAndGetsNoneOfTheirFiles(t *testing.T) {
	home := relocated(t)
	if err := Try(t.Context(), vm.TCG); err != nil {
		t.Fatal(err)
	}

	readable := map[string]bool{
		"Cellar/glib/libglib-2.0.so.0": true,
		"Cellar/glib/private":          false,
		"Cellar/qemu/lib/private":      false,
		"Cellar/qemu/share/qemu/disk":  false,
	}
	script := `{"execute":"qmp_capabilities"}`
	for name, own := range readable {
		if !own {
			if err := os.WriteFile(filepath.Join(home, name), make([]byte, 512), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		script += fmt.Sprintf(`{"id":%q,"execute":"blockdev-add","arguments":{"driver":"file","node-name":"n%d","filename":%q,"read-only":true,"locking":"off"}}`,
			name, len(script), filepath.Join(home, name))
	}
	cmd, err := confined(vm.Config{Accelerator: vm.TCG}, []string{"-nodefaults", "-no-user-config", "-display", "none", "-machine", "none", "-accel", "tcg", "-qmp", "stdio"})
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stdin = strings.NewReader(script + `{"execute":"quit"}`)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, own := range readable {
		opened := strings.Contains(string(output), fmt.Sprintf(`{"return": {}, "id": %q}`, name))
		refused := strings.Contains(string(output), name+"': Permission denied")
		if opened != own || refused == own {
			t.Errorf("%s: want readable = %v\n%s", name, own, output)
		}
	}
}

func TestATrialFailsWhereOnlyTheConfinementIsInTheWay(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs QEMU")
	}
	installed, err := exec.LookPath(Program())
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, Program()), []byte("#!/bin/sh\nexec "+installed+` "$@"`), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	if err := exec.Command(Program(), "--version").Run(); err != nil {
		t.Fatal(err)
	}
	if err := Try(t.Context(), vm.TCG); err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("a script in QEMU's place: %v", err)
	}
}

func TestATrialNamesAnOldQEMU(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, Program()), []byte("#!/bin/sh\necho QEMU emulator version 6.2.0"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	if err := Try(t.Context(), vm.TCG); !errors.Is(err, ErrTooOld) {
		t.Errorf("got %v", err)
	}
}
