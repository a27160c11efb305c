package image

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"time"

	"atelier/vm"
	"atelier/vm/install"
)

// containerScript passes its arguments on. Only the root's archive may reach stdout.
const containerScript = `{ apt-get -qq update && apt-get -qq install -y --no-install-recommends mmdebstrap; } >&2 && exec mmdebstrap --mode=root "$@"`

// findBuilder returns the start of a command that runs mmdebstrap: here, in a container, or in WSL.
func findBuilder(ctx context.Context, arch string) ([]string, error) {
	works := func(argv ...string) bool {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return exec.CommandContext(ctx, argv[0], argv[1:]...).Run() == nil
	}
	if _, err := exec.LookPath("mmdebstrap"); err == nil {
		return []string{"mmdebstrap", "--mode=unshare"}, nil
	}
	for _, engine := range []string{"docker", "podman"} {
		if works(engine, "info") {
			// An engine's log would keep a second copy of the archive.
			return []string{
				engine, "run", "--rm", "--init", "--log-driver=none", "--platform=linux/" + arch,
				"debian:" + suite, "sh", "-c", containerScript, "sh",
			}, nil
		}
	}
	if wsl := []string{"wsl", "--user", "root", "--cd", "/", "--exec", "mmdebstrap"}; works(append(wsl, "--version")...) {
		return append(wsl, "--mode=root"), nil
	}
	return nil, errors.New("nothing here can build the guest's images, and only a release of Atelier downloads them. Either " + builderAdvice(install.Host()) +
		", or run `atelier image export --arch " + arch + " guest.tar.zst` on a computer that can, and `atelier image import guest.tar.zst` on this one")
}

func builderAdvice(system install.System) string {
	switch {
	case system.Has(install.Mmdebstrap):
		return system.Advice(install.Mmdebstrap) + ", or start Docker or Podman"
	case slices.Contains(system, "windows"):
		return "start Docker or Podman, or run `wsl --user root apt-get install mmdebstrap debian-archive-keyring`"
	case slices.Contains(system, "darwin"):
		return "start Docker, or " + system.Advice(install.Podman) + " and `podman machine init --now`"
	}
	return "start Docker, or " + system.Advice(install.Podman)
}

// Present reports whether cache has what comes from Debian.
func Present(cache string) bool {
	system, toolbox := diskEntries(cache, vm.GuestArch)
	return system.exists() && toolbox.exists()
}

// Source says where missing images would come from, or why they cannot be had.
func Source(ctx context.Context) (string, error) {
	if releaseURL != "" {
		return releaseURL, nil
	}
	builder, err := findBuilder(ctx, vm.GuestArch)
	if err != nil {
		return "", err
	}
	return builder[0], nil
}
