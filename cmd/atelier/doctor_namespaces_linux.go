package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strings"

	"atelier/vm/image"
	"atelier/vm/install"
)

// checkMmdebstrap checks what mmdebstrap needs to build the images.
func checkMmdebstrap(ctx context.Context) []finding {
	_, err := os.Stat(image.ArchiveKeyring)
	keys := newFinding("archive key", image.ArchiveKeyring, err, install.Advice(install.DebianKeys))
	if os.Geteuid() == 0 { // root needs no user namespace
		return []finding{keys, newFinding("namespaces", "mmdebstrap can use them", image.TryNamespaces(ctx),
			"give this container CAP_SYS_ADMIN, or get the images with `atelier image import`")}
	}
	mapper, err := exec.LookPath("newuidmap")
	ids := []finding{newFinding("id mapper", mapper, err, install.Advice(install.IDMapper)), checkSubordinateIDs()}
	if !anyMissing(ids) {
		remedy := namespacesRemedy(os.DirFS("/proc/sys"), mmdebstrapProfile)
		ids = append(ids, newFinding("user namespaces", "mmdebstrap can use them", image.TryNamespaces(ctx), remedy))
	}
	return append([]finding{keys}, ids...)
}

func checkSubordinateIDs() finding {
	me, err := user.Current()
	if err != nil {
		return newFinding("subordinate ids", "", err, "run Atelier as a user who is in /etc/passwd")
	}
	mine := regexp.MustCompile(`(?m)^(` + regexp.QuoteMeta(me.Username) + `|` + me.Uid + `):`)
	for _, file := range []string{"/etc/subuid", "/etc/subgid"} {
		ranges, _ := os.ReadFile(file) // a missing file has no range either
		if !mine.Match(ranges) {
			err = fmt.Errorf("%s has no range for %s", file, me.Username)
		}
	}
	return newFinding("subordinate ids", "in /etc/subuid and /etc/subgid", err,
		"sudo usermod --add-subuids 1000000000-1000065535 --add-subgids 1000000000-1000065535 "+me.Username)
}

// Ubuntu's AppArmor lets any program make a user namespace, and then denies it everything there
// unless it has a profile. These say how each of our programs gets one.
const (
	bubblewrapProfile = "run `sudo apt install apparmor-profiles`, `sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d` " +
		"and `sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
	mmdebstrapProfile = "use /usr/bin/mmdebstrap, and run `sudo apparmor_parser -r /etc/apparmor.d/mmdebstrap`"
)

// namespacesRemedy names the kernel setting that is in the way of a program that failed in its
// namespaces. settings is /proc/sys.
func namespacesRemedy(settings fs.FS, profile string) string {
	is := func(name, value string) bool {
		content, _ := fs.ReadFile(settings, name) // a kernel without the setting has no such limit
		return strings.TrimSpace(string(content)) == value
	}
	switch {
	case is("user/max_user_namespaces", "0"):
		return "run `sudo sysctl user.max_user_namespaces=15000`"
	case is("kernel/unprivileged_userns_clone", "0"):
		return "run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces here, so " + profile
	}
	return "if this is a container, let it make user namespaces and mount /proc, or run Atelier outside it"
}
