package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"atelier/sessions/config"
	"atelier/vm/backends"
	"atelier/vm/image"
)

// What only some systems have, their own files add.
var (
	checksOfBackend = map[string]func(context.Context) []finding{}
	checkMmdebstrap = func(context.Context) []finding { return nil }
)

func checkHypervisor(ctx context.Context) []finding {
	// checkSettings reports what is wrong with these.
	dirs, _ := config.Locate()
	settings, _ := dirs.Settings()
	backend, err := backends.Choose(settings.VMM)
	if err != nil {
		return []finding{found("hypervisor", "", err, "change vmm in "+dirs.SettingsFile())}
	}
	_, err = backend.Check()
	findings := []finding{withOwnRemedy(found("hypervisor", backend.Name, err, ""))}
	if more := checksOfBackend[backend.Name]; more != nil {
		findings = append(findings, more(ctx)...)
	}
	for _, known := range backends.Records {
		findings = append(findings, finding{Check: "back end " + known.Name, Status: notable, Detail: known.Record})
	}
	return findings
}

// withOwnRemedy splits an error that ends in what to do about it.
func withOwnRemedy(f finding) finding {
	at := strings.LastIndex(f.Detail, "; ")
	if sentence := strings.Index(f.Detail, ". "); sentence >= 0 {
		at = sentence
	}
	if f.Status == missing && at >= 0 {
		f.Detail, f.Remedy = f.Detail[:at], f.Detail[at+2:]
	}
	return f
}

func checkGit(ctx context.Context) []finding {
	remedies := map[string]string{"linux": "sudo apt install git", "darwin": "xcode-select --install", "windows": "winget install Git.Git"}
	git := checkProgram(ctx, "git", "git", remedies[runtime.GOOS])
	var major, minor int
	if _, err := fmt.Sscanf(git.Detail, "git version %d.%d", &major, &minor); err == nil && major == 2 && minor < 38 {
		git.Status, git.Remedy = notable, "install git 2.38 or later, which Atelier needs to merge your commits with an agent's"
	}
	return []finding{git}
}

func checkProgram(ctx context.Context, check, program, remedy string) finding {
	output, err := exec.CommandContext(ctx, program, "--version").Output()
	if errors.Is(err, exec.ErrNotFound) {
		err = errors.New(program + " is not on the PATH")
	}
	version, _, _ := strings.Cut(string(output), "\n")
	return found(check, strings.TrimSpace(version), err, remedy)
}

// checkImages asks for no builder's tools where a release downloads the images, or they were imported.
func checkImages(ctx context.Context) []finding {
	dirs, _ := config.Locate()
	source, err := image.Source(ctx)
	findings := []finding{withOwnRemedy(found("guest images", "from "+source, err, ""))}
	if source == "mmdebstrap" {
		findings = append(findings, checkMmdebstrap(ctx)...)
	}
	for i, f := range findings {
		if f.Status == missing && image.Present(dirs.ImageCache()) {
			findings[i].Status, findings[i].Detail = notable, "only needed to renew the images: "+f.Detail
		}
	}
	return findings
}
