package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"atelier/sessions/config"
	"atelier/sessions/network"
	"atelier/vm/backends"
	"atelier/vm/image"
	"atelier/vm/install"
	"atelier/vm/snapshot"
)

// finding is the outcome of one check.
type finding struct {
	Check  string `json:"check"`
	Status status `json:"status"`
	Detail string `json:"detail"`
	// Remedy is the command or step that fixes it.
	Remedy string `json:"remedy,omitempty"`
}

type status string

const (
	statusOK      status = "ok"
	statusNote    status = "note" // Atelier works, but less well
	statusMissing status = "missing"
)

// checkMachine runs every check. A failed check does not stop the later ones.
func checkMachine(ctx context.Context, vmm string) []finding {
	dirs, dirsErr := config.Locate()
	settings, settingsErr := dirs.Settings()
	findings := []finding{checkFolders(dirs, dirsErr), checkSettings(dirs, settings, settingsErr)}
	findings = append(findings, checkHypervisor(ctx, dirs, cmp.Or(vmm, settings.VMM))...)
	findings = append(findings, checkGit(ctx))
	findings = append(findings, checkImages(ctx, dirs)...)
	if dirsErr == nil {
		findings = append(findings, checkKernelAge(dirs)...)
		findings = append(findings, checkSnapshot(dirs)...)
	}
	return findings
}

func anyMissing(findings []finding) bool {
	return slices.ContainsFunc(findings, func(found finding) bool { return found.Status == statusMissing })
}

// newFinding is ok with the given detail, unless err says what is missing.
func newFinding(check, detail string, err error, remedy string) finding {
	if err != nil {
		return finding{Check: check, Status: statusMissing, Detail: err.Error(), Remedy: remedy}
	}
	return finding{Check: check, Status: statusOK, Detail: detail}
}

// findingWithAdvice is newFinding for an error that ends in its own remedy, after its first
// sentence or else its last semicolon.
func findingWithAdvice(check, detail string, err error) finding {
	found := newFinding(check, detail, err, "")
	at := strings.Index(found.Detail, ". ")
	if at < 0 {
		at = strings.LastIndex(found.Detail, "; ")
	}
	if err != nil && at >= 0 {
		found.Remedy = found.Detail[at+2:]
		found.Detail = found.Detail[:at]
	}
	return found
}

func checkFolders(dirs config.Dirs, err error) finding {
	if err == nil {
		err = errors.Join(checkWritable(dirs.State), checkWritable(dirs.Cache))
	}
	return newFinding("folders", dirs.State+", "+dirs.Cache, err, "set ATELIER_HOME to a folder that you can write")
}

func checkWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, "probe-")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}

func checkSettings(dirs config.Dirs, settings config.Settings, readErr error) finding {
	remedy := "edit " + dirs.SettingsFile()
	if readErr != nil {
		return newFinding("settings", "", readErr, remedy)
	}
	if _, err := network.UpstreamRoots(dirs, settings.UpstreamCA); err != nil {
		return newFinding("settings", "", err, remedy)
	}
	cpus, memory, err := settings.Shape()
	return newFinding("settings", fmt.Sprintf("the VM gets %d processors and %d MiB", cpus, memory), err, remedy)
}

func checkHypervisor(ctx context.Context, dirs config.Dirs, name string) []finding {
	backend, err := backends.Choose(name)
	if err != nil {
		return []finding{newFinding("hypervisor", "", err, "change --vmm, or vmm in "+dirs.SettingsFile())}
	}
	accelerator, err := backend.Check()
	findings := []finding{findingWithAdvice("hypervisor", backend.Name, err)}
	findings = append(findings, checkSystem(backend.Name)...)
	if !anyMissing(findings) {
		findings = append(findings, tryBackend(ctx, backend.Name, accelerator)...)
	}
	if record, known := backends.Records[backend.Name]; known {
		findings = append(findings, finding{Check: "back end " + backend.Name, Status: statusNote, Detail: record})
	}
	return findings
}

func checkGit(ctx context.Context) finding {
	version, err := programVersion(ctx, "git")
	git := newFinding("git", version, err, install.Advice(install.Git))
	var major, minor int
	_, err = fmt.Sscanf(git.Detail, "git version %d.%d", &major, &minor)
	if err == nil && major == 2 && minor < 38 {
		git.Status = statusNote
		git.Remedy = "install git 2.38 or later, which Atelier needs to merge your commits with an agent's"
	}
	return git
}

// programVersion returns the first line of what a program says to --version.
func programVersion(ctx context.Context, program string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, program, "--version").Output()
	if errors.Is(err, exec.ErrNotFound) {
		err = errors.New(program + " is not on the PATH")
	}
	version, _, _ := strings.Cut(string(output), "\n")
	return strings.TrimSpace(version), err
}

// checkImages checks that the images can be built or downloaded. If the cache has them already, a
// missing tool is only a note.
func checkImages(ctx context.Context, dirs config.Dirs) []finding {
	source, err := image.Source(ctx)
	findings := []finding{findingWithAdvice("guest images", "from "+source, err)}
	if source == "mmdebstrap" {
		findings = append(findings, checkMmdebstrap(ctx)...)
	}
	for i, found := range findings {
		if found.Status == statusMissing && image.Present(dirs.ImageCache()) {
			findings[i].Status = statusNote
			findings[i].Detail = "only needed to renew the images: " + found.Detail
		}
	}
	return findings
}

func checkKernelAge(dirs config.Dirs) []finding {
	cache := dirs.ImageCache()
	age := image.KernelAge(cache)
	if age == 0 {
		return nil // there is no kernel yet
	}
	days := int(age.Hours() / 24)
	found := finding{Check: "guest kernel", Status: statusOK, Detail: fmt.Sprintf("%s, fetched %d days ago", image.KernelVersion(cache), days)}
	if age > image.MaxKernelAge {
		found.Status = statusNote
		found.Detail += "; its patch level is the cage's last defence"
		found.Remedy = "atelier image update"
	}
	return []finding{found}
}

// checkSnapshot says why no snapshot could be saved, if one could not.
func checkSnapshot(dirs config.Dirs) []finding {
	failure, failed := snapshot.LastFailure(dirs.SnapshotCache())
	if !failed {
		return nil
	}
	reason, _, _ := strings.Cut(failure.Reason, "\n") // the rest is the guest's console
	found := finding{
		Check: "snapshot", Status: statusNote,
		Detail: fmt.Sprintf("not saved %s, so each start boots: %s", humanize.Time(failure.Time), reason),
		Remedy: "run `atelier prepare`, which tries again and shows the whole error",
	}
	if failure.GivenUp() {
		found.Remedy = "Atelier has stopped trying; " + found.Remedy
	}
	return []finding{found}
}
