package main

import (
	"os"

	"atelier/guest/rpc"

	"golang.org/x/sys/unix"
)

// widenPipe lets a long stream move in fewer and larger pieces. It leaves other files as they are.
func widenPipe(file *os.File) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, rpc.ChunkSize) }) // a refusal only costs speed
	}
}
