//go:build !linux

package main

import (
	"context"

	"atelier/vm"
)

// Only Linux confines its hypervisor, or runs mmdebstrap itself. Elsewhere a back end's Check says all.

func checkSystem(string) []finding { return nil }

func tryBackend(context.Context, string, vm.Accelerator) []finding { return nil }

func checkMmdebstrap(context.Context) []finding { return nil }
