// Package rawfd makes system calls on a descriptor that Go's poller owns.
package rawfd

import "syscall"

// Control runs use on the descriptor, and returns its error.
func Control(raw syscall.RawConn, use func(fd int) error) error {
	var useErr error
	if err := raw.Control(func(fd uintptr) { useErr = use(int(fd)) }); err != nil {
		return err
	}
	return useErr
}
