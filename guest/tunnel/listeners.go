//go:build linux

package tunnel

import (
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// listeners counts, in the kernel, the sockets that listen on each port of each cage and each group.
// So a port can be reached from the moment that listen returns, and refuses from the moment that it is closed.
type listeners struct {
	// counts has a uint64 for each place. One that has come back to zero stays until its owner goes.
	counts *ebpf.Map
	// groups gives the group of each cage that has one.
	groups *ebpf.Map
	// counting is held for good: closing it would detach the program.
	counting link.Link
}

// place is a port of a cage, named by the cookie of its network namespace, or of a group.
type place struct{ Owner, Port uint64 }

// firstGroup is beyond every cookie.
const firstGroup = 1 << 62

// countListeners counts those of the programs in a cgroup. The supervisor's own are not among them.
func countListeners(cgroup string) (l listeners, err error) {
	l.counts, err = ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 16, ValueSize: 8, MaxEntries: 1 << 17, Flags: unix.BPF_F_NO_PREALLOC})
	if err != nil {
		return l, err
	}
	l.groups, err = ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 8, ValueSize: 8, MaxEntries: 1024, Flags: unix.BPF_F_NO_PREALLOC})
	if err != nil {
		return l, err
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.SockOps, AttachType: ebpf.AttachCGroupSockOps, License: "MIT", Instructions: l.count()})
	if err != nil {
		return l, err
	}
	defer program.Close()
	l.counting, err = link.AttachCgroup(link.CgroupOptions{Path: cgroup, Attach: ebpf.AttachCGroupSockOps, Program: program})
	return l, err
}

// The programs keep a place, and a zero to start a count with, on their stack.
const stackOwner, stackPort, stackZero = -16, -8, -24

// lookUpPlace leaves in R0 the address of what a map has for the place on the stack, or for its owner.
func lookUpPlace(in *ebpf.Map) asm.Instructions {
	return asm.Instructions{
		asm.LoadMapPtr(asm.R1, in.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, stackOwner),
		asm.FnMapLookupElem.Call(),
	}
}

// count is the program that the kernel calls as a socket begins to listen, and as it changes its state.
func (l listeners) count() asm.Instructions {
	const operation, oldState, localPort = 0, 4, 68 // offsets in struct bpf_sock_ops
	// addTo adds R7 to the count of the place on the stack.
	addTo := slices.Concat(asm.Instructions{
		asm.LoadMapPtr(asm.R1, l.counts.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, stackOwner),
		asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, stackZero),
		asm.Mov.Imm(asm.R4, unix.BPF_NOEXIST),
		asm.FnMapUpdateElem.Call(),
	}, lookUpPlace(l.counts), asm.Instructions{
		asm.JEq.Imm(asm.R0, 0, "end"),
		asm.StoreXAdd(asm.R0, asm.R7, asm.DWord),
	})
	return slices.Concat(asm.Instructions{
		asm.Mov.Reg(asm.R6, asm.R1),
		asm.LoadMem(asm.R2, asm.R6, operation, asm.Word),
		asm.JEq.Imm(asm.R2, unix.BPF_SOCK_OPS_TCP_LISTEN_CB, "listens"),
		asm.JNE.Imm(asm.R2, unix.BPF_SOCK_OPS_STATE_CB, "end"),
		asm.LoadMem(asm.R2, asm.R6, oldState, asm.Word),
		asm.JNE.Imm(asm.R2, unix.BPF_TCP_LISTEN, "end"),
		asm.Mov.Imm(asm.R7, -1),
		asm.Ja.Label("count"),

		asm.Mov.Imm(asm.R2, unix.BPF_SOCK_OPS_STATE_CB_FLAG).WithSymbol("listens"),
		asm.FnSockOpsCbFlagsSet.Call(),
		asm.Mov.Imm(asm.R7, 1),

		asm.Mov.Reg(asm.R1, asm.R6).WithSymbol("count"),
		asm.FnGetNetnsCookie.Call(),
		asm.StoreMem(asm.RFP, stackOwner, asm.R0, asm.DWord),
		asm.LoadMem(asm.R2, asm.R6, localPort, asm.Word),
		asm.StoreMem(asm.RFP, stackPort, asm.R2, asm.DWord),
		asm.Mov.Imm(asm.R2, 0),
		asm.StoreMem(asm.RFP, stackZero, asm.R2, asm.DWord),
	}, lookUpPlace(l.groups), asm.Instructions{
		asm.JEq.Imm(asm.R0, 0, "end"),
		asm.LoadMem(asm.R8, asm.R0, 0, asm.DWord),
	}, addTo, asm.Instructions{
		asm.StoreMem(asm.RFP, stackOwner, asm.R8, asm.DWord),
	}, addTo, asm.Instructions{
		asm.Mov.Imm(asm.R0, 1).WithSymbol("end"),
		asm.Return(),
	})
}

// onlyInGroup is the test, for steerIf, of a port on which a cage's group listens and the cage does not.
func (l listeners) onlyInGroup(cage, group uint64) asm.Instructions {
	return slices.Concat(asm.Instructions{
		asm.LoadMem(asm.R2, asm.R6, lookupPort, asm.Word),
		asm.JEq.Imm(asm.R2, dnsPort, "pass"), // each cage has its own stub
		asm.StoreMem(asm.RFP, stackPort, asm.R2, asm.DWord),
		asm.LoadImm(asm.R2, int64(cage), asm.DWord),
		asm.StoreMem(asm.RFP, stackOwner, asm.R2, asm.DWord),
	}, lookUpPlace(l.counts), asm.Instructions{
		asm.JEq.Imm(asm.R0, 0, "group"),
		asm.LoadMem(asm.R2, asm.R0, 0, asm.DWord),
		asm.JSGT.Imm(asm.R2, 0, "pass"),

		asm.LoadImm(asm.R2, int64(group), asm.DWord).WithSymbol("group"),
		asm.StoreMem(asm.RFP, stackOwner, asm.R2, asm.DWord),
	}, lookUpPlace(l.counts), asm.Instructions{
		asm.JEq.Imm(asm.R0, 0, "pass"),
		asm.LoadMem(asm.R2, asm.R0, 0, asm.DWord),
		asm.JSLE.Imm(asm.R2, 0, "pass"),
	})
}

func (l listeners) has(owner uint64, port uint16) bool {
	var count int64
	return l.counts.Lookup(place{owner, uint64(port)}, &count) == nil && count > 0
}

// forget drops the counts of owners that have gone.
func (l listeners) forget(owners ...uint64) {
	var gone []place
	var at place
	for entries := l.counts.Iterate(); entries.Next(&at, new(int64)); {
		if slices.Contains(owners, at.Owner) {
			gone = append(gone, at)
		}
	}
	for _, at := range gone {
		_ = l.counts.Delete(at) // it only takes room
	}
}
