//go:build linux

package tunnel

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"atelier/guest/rawfd"
)

var (
	// madeUp is where names get their addresses. Programs that guard against request forgery refuse
	// every private and reserved range, so it is a public one: a part of a block that belongs to
	// the US Department of Defense, where a program is unlikely to have business.
	madeUp = netip.MustParsePrefix("29.173.0.0/16")
	// ownAddress is from the range that is set aside for benchmarks, which no real host has.
	ownAddress = netip.MustParseAddr("198.18.0.1")
)

const (
	loopback = 1 // interface index
	// Only TCP is routed by this table, so that all else fails at once.
	tcpTable = 100
)

// configure brings up loopback, the cage's only interface, and routes made-up addresses to it.
func (t *Tunnel) configure() (err error) {
	if t.netlink, err = netlink.NewHandle(unix.NETLINK_ROUTE); err != nil {
		return err
	}
	lo := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopback}}
	if err := t.netlink.LinkSetUp(lo); err != nil {
		return err
	}
	// Without an address of its own, a C library takes the cage to have no IPv4.
	if err := t.netlink.AddrAdd(lo, &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(ownAddress, 32))}); err != nil {
		return err
	}
	for _, family := range []int{unix.AF_INET, unix.AF_INET6} {
		rule := netlink.NewRule()
		rule.Family, rule.IPProto, rule.Table = family, unix.IPPROTO_TCP, tcpTable
		if err := t.netlink.RuleAdd(rule); err != nil {
			return err
		}
	}
	return t.netlink.RouteAdd(route(madeUp))
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

func route(to netip.Prefix) *netlink.Route {
	source := netip.IPv6Loopback()
	if to.Addr().Is4() {
		source = ownAddress
	}
	return &netlink.Route{LinkIndex: loopback, Dst: ipNet(to), Src: source.AsSlice(), Table: tcpTable, Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST}
}

// setRoutes says which bare addresses are captured like names. All others have no route.
// The routes do not depend on each other, so one that fails holds up no other.
func (t *Tunnel) setRoutes(addresses []string) (err error) {
	wanted := map[netip.Addr]bool{}
	for _, text := range addresses {
		// The cage's own loopback is never the way out.
		if address, parseErr := netip.ParseAddr(text); parseErr == nil && !address.IsLoopback() {
			wanted[address] = true
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.names.setReal(wanted)
	routeTo := func(address netip.Addr) *netlink.Route { return route(netip.PrefixFrom(address, address.BitLen())) }
	for address := range t.routes {
		if !wanted[address] {
			err = errors.Join(err, t.netlink.RouteDel(routeTo(address)))
		}
	}
	for address := range wanted {
		err = errors.Join(err, t.netlink.RouteReplace(routeTo(address)))
	}
	t.routes = wanted
	return err
}

var listenConfig = func() (config net.ListenConfig) {
	config.KeepAlive = -1
	config.SetMultipathTCP(false)
	return config
}()

// listen opens the socket that takes every captured connection, whatever its address and port.
func (t *Tunnel) listen() error {
	config := listenConfig
	config.Control = func(_, _ string, raw syscall.RawConn) error {
		return rawfd.Control(raw, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_TRANSPARENT, 1) })
	}
	listener, err := config.Listen(context.Background(), "tcp", "[::]:0")
	if err != nil {
		return err
	}
	t.capture = listener.(*net.TCPListener)
	t.listeners = append(t.listeners, t.capture)
	sockets, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.SockMap, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	if err != nil {
		return err
	}
	t.closers = append(t.closers, sockets) // the kernel empties a map that no descriptor holds
	raw, err := t.capture.SyscallConn()
	if err != nil {
		return err
	}
	if err := rawfd.Control(raw, func(fd int) error { return sockets.Put(uint32(0), uint64(fd)) }); err != nil {
		return err
	}
	t.captureMap = sockets
	attached, err := t.steerIf(isOutward())
	if err == nil {
		t.closers = append(t.closers, attached)
	}
	return err
}

// Offsets in struct bpf_sk_lookup.
const lookupFamily, lookupProtocol, lookupIPv4, lookupIPv6, lookupPort = 8, 12, 40, 44, 60

// steerIf hands the capture listener each TCP connection that passes a test. The test has the
// look-up in R6, and jumps to "capture" or to "pass". Running to its end captures too.
func (t *Tunnel) steerIf(test asm.Instructions) (io.Closer, error) {
	const pass = 1
	instructions := slices.Concat(asm.Instructions{
		asm.Mov.Reg(asm.R6, asm.R1),
		asm.LoadMem(asm.R2, asm.R6, lookupProtocol, asm.Word),
		asm.JNE.Imm(asm.R2, unix.IPPROTO_TCP, "pass"),
	}, test, asm.Instructions{
		asm.StoreImm(asm.RFP, -4, 0, asm.Word).WithSymbol("capture"),
		asm.LoadMapPtr(asm.R1, t.captureMap.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, -4),
		asm.FnMapLookupElem.Call(),
		asm.JEq.Imm(asm.R0, 0, "pass"),
		asm.Mov.Reg(asm.R7, asm.R0),
		asm.Mov.Reg(asm.R1, asm.R6),
		asm.Mov.Reg(asm.R2, asm.R7),
		asm.Mov.Imm(asm.R3, 0),
		asm.FnSkAssign.Call(),
		asm.Mov.Reg(asm.R1, asm.R7),
		asm.FnSkRelease.Call(),

		asm.Mov.Imm(asm.R0, pass).WithSymbol("pass"),
		asm.Return(),
	})
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.SkLookup, AttachType: ebpf.AttachSkLookup, License: "MIT", Instructions: instructions})
	if err != nil {
		return nil, err
	}
	defer program.Close()
	return link.AttachNetNs(int(t.namespace.Fd()), program)
}

// isOutward is the test for a connection that is not for the cage itself.
func isOutward() asm.Instructions {
	own := ownAddress.As4()
	return asm.Instructions{
		asm.LoadMem(asm.R2, asm.R6, lookupFamily, asm.Word),
		asm.JEq.Imm(asm.R2, unix.AF_INET, "ipv4"),
		asm.LoadMem(asm.R2, asm.R6, lookupIPv6, asm.Word),
		asm.JEq.Imm(asm.R2, 0, "pass"), // ::1
		asm.Ja.Label("capture"),

		asm.LoadMem(asm.R2, asm.R6, lookupIPv4, asm.Word).WithSymbol("ipv4"),
		asm.JEq.Imm32(asm.R2, int32(binary.NativeEndian.Uint32(own[:])), "pass"),
		asm.And.Imm(asm.R2, 0xff),
		asm.JEq.Imm(asm.R2, 127, "pass"),
	}
}
