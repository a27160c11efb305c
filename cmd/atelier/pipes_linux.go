package main

import (
	"os"

	"golang.org/x/sys/unix"

	"atelier/guest/rpc"
)

// widenPipe enlarges a pipe's buffer, so that a long stream takes fewer system calls. It does
// nothing to other files. A failure only costs speed.
func widenPipe(file *os.File) {
	raw, err := file.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, rpc.ChunkSize) })
}
