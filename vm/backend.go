package vm

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// Backend is one hypervisor.
type Backend struct {
	Name string
	// Check says how the processor will run, or what this host lacks and how to get it.
	Check func() (Accelerator, error)
	// New touches nothing: a machine that is never used needs no Stop.
	New    func(Config) (Machine, error)
	Kernel KernelForm
}

// KernelForm is the form in which a hypervisor can load a kernel.
type KernelForm int

// The forms. The first three differ on x86 only.
const (
	AnyKernel     KernelForm = iota
	ShippedKernel            // a bzImage
	PlainKernel              // an ELF file
	NoKernel                 // nor any image: the machine of package vmtest
)

var versionPattern = regexp.MustCompile(`v\d+\.\d+\.\d+`)

// ProgramVersion returns what a hypervisor's --version says, in the form v1.2.3.
func ProgramVersion(program string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, program, "--version").CombinedOutput()
	if err != nil {
		return "", err
	}
	version := versionPattern.Find(output)
	if version == nil {
		return "", fmt.Errorf("`%s --version` names no version: %.100q", program, output)
	}
	return string(version), nil
}

// ErrPoweredOff is how a machine ends when its hypervisor has no complaint.
var ErrPoweredOff = errors.New("the guest turned itself off")

// WithOutput adds to a program's failure what it printed, on one line.
func WithOutput(err error, output string) error {
	if output == "" {
		return err
	}
	return fmt.Errorf("%w: %s", err, strings.Join(strings.Fields(output), " "))
}

// Ending turns the exit of a hypervisor's process into what Wait returns.
func Ending(program string, exit error) error {
	if exit == nil {
		return ErrPoweredOff
	}
	return fmt.Errorf("%s ended: %w", program, exit)
}
