//go:build linux

package guest

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"atelier/guest/rawfd"
)

// patchKernel uses each feature that a cage can reach and whose first use makes the kernel rewrite its
// own code. An emulator does that safely only while one processor runs: see qemu.Bare.
func patchKernel() error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, as it leaves our network namespace
		done <- useNetworkFeatures()
	}()
	if err := <-done; err != nil {
		return fmt.Errorf("prepare the kernel's network code: %w", err)
	}
	return nil
}

// useNetworkFeatures moves the calling thread to a new network namespace, and uses them there.
func useNetworkFeatures() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}}); err != nil {
		return err
	}
	// This turns on the code that runs when a backlog is full.
	if err := writeSetting("/proc/sys/net/ipv4/tcp_syncookies", "2"); err != nil {
		return err
	}
	if err := connectToSelf("127.0.0.1:0"); err != nil {
		return err
	}
	if err := connectToSelf("[::1]:0"); err != nil {
		return err
	}
	return holdSocketOptions()
}

// connectToSelf makes the kernel generate the keys of its socket tables, flows, ports and sequence numbers.
func connectToSelf(address string) error {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return rawfd.Control(raw, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	packets, err := config.ListenPacket(context.Background(), "udp", address)
	if err != nil {
		return err
	}
	defer packets.Close()
	if _, err := packets.WriteTo([]byte{0}, packets.LocalAddr()); err != nil {
		return err
	}
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	return conn.Close()
}

// holdSocketOptions never closes its sockets: the last user of an option has the code rewritten again.
func holdSocketOptions() error {
	const flowLabelManager, createLabel, exclusiveLabel = 32, 1, 1
	on := binary.NativeEndian.AppendUint32(nil, 1)
	signature, _ := binary.Append(nil, binary.NativeEndian, unix.TCPMD5Sig{Addr: unix.SockaddrStorage{Family: unix.AF_INET6}, Keylen: 1})
	label := make([]byte, 32) // struct in6_flowlabel_req: the address ::1, the sharing and the flags
	label[15], label[21], label[22] = 1, exclusiveLabel, createLabel
	for _, option := range []struct {
		kind, level, name int
		value             []byte
	}{
		{unix.SOCK_DGRAM, unix.SOL_SOCKET, unix.SO_TIMESTAMP, on},
		{unix.SOCK_DGRAM, unix.SOL_UDP, unix.UDP_GRO, on},
		{unix.SOCK_DGRAM, unix.SOL_IP, unix.IP_MINTTL, on},
		{unix.SOCK_DGRAM, unix.SOL_IPV6, unix.IPV6_MINHOPCOUNT, on},
		{unix.SOCK_DGRAM, unix.SOL_IPV6, flowLabelManager, label},
		{unix.SOCK_STREAM, unix.SOL_TCP, unix.TCP_TX_DELAY, on},
		{unix.SOCK_STREAM, unix.SOL_TCP, unix.TCP_MD5SIG, signature},
	} {
		fd, err := unix.Socket(unix.AF_INET6, option.kind|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		if err := unix.SetsockoptString(fd, option.level, option.name, string(option.value)); err != nil {
			return err
		}
	}
	return nil
}
