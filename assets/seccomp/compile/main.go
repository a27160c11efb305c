//go:build linux && cgo

// Compile writes the cage's seccomp filters and system call names to the current folder.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	libseccomp "github.com/seccomp/libseccomp-golang"

	"atelier/assets/seccomp"
)

// lastCall is the newest that libseccomp 2.5.4 knows, so that every later version compiles the same policy.
const lastCall = 450

var architectures = map[string]libseccomp.ScmpArch{"amd64": libseccomp.ArchAMD64, "arm64": libseccomp.ArchARM64}

func main() {
	for arch := range architectures {
		if err := os.WriteFile(arch+".names", []byte(strings.Join(names(arch), "\n")), 0o644); err != nil {
			log.Fatal(err)
		}
		for _, tracing := range []bool{false, true} {
			if err := compile(arch, tracing, seccomp.FileName(arch, tracing)); err != nil {
				log.Fatal(err)
			}
		}
	}
}

func names(arch string) []string {
	all := make([]string, lastCall+1)
	for number := range all {
		if name, _ := libseccomp.ScmpSyscall(number).GetNameByArch(architectures[arch]); !strings.HasSuffix(name, "probe") {
			all[number] = name // the uprobe calls came later, in a gap
		}
	}
	return all
}

func compile(arch string, tracing bool, file string) error {
	filter, err := libseccomp.NewFilter(libseccomp.ActNotify)
	if err != nil {
		return err
	}
	defer filter.Release()
	// One ABI only: the 32-bit socketcall would be a way to vsock.
	if err := filter.RemoveArch(libseccomp.ArchNative); err != nil {
		return err
	}
	if err := filter.AddArch(architectures[arch]); err != nil {
		return err
	}
	if err := filter.SetBadArchAction(libseccomp.ActKillProcess); err != nil {
		return err
	}
	if err := filter.SetOptimize(2); err != nil {
		return err
	}
	known := names(arch)
	for _, r := range policy(arch, tracing) {
		if !slices.Contains(known, r.call) {
			continue
		}
		call, err := libseccomp.GetSyscallFromName(r.call)
		if err != nil {
			return fmt.Errorf("%s: %w", r.call, err)
		}
		if err := filter.AddRuleConditional(call, r.action, r.conditions); err != nil {
			return fmt.Errorf("%s: %w", r.call, err)
		}
	}
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	return errors.Join(filter.ExportBPF(out), out.Close())
}
