//go:build unix

package spawn

import "syscall"

// detached keeps the workstation out of reach of the terminal that started it.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
