//go:build linux

package tunnel

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// listeners counts, in the kernel, the sockets that listen on each port of each cage and each group.
// So a port can be reached from the moment that listen returns, and refuses from the moment that it is closed.
type listeners struct {
	// counts has a block for each place. It stays until its owner goes, and an owner can have only 1,024.
	counts *ebpf.Map
	// groups gives the group of each cage that has one.
	groups *ebpf.Map
	// counting is held for good: closing it would detach the program.
	counting link.Link
}

// place is 64 ports in a row. Its owner is a cage, named by the cookie of its network namespace, or a group.
type place struct{ Owner, Block uint64 }

// block has a count for each port of a place.
type block [1 << blockBits]int32

const (
	blockBits, blockSize = 6, 4 << 6
	// firstGroup is beyond every cookie. With ofSupervisor, a cookie owns the supervisor's ports in that cage.
	firstGroup, ofSupervisor = 1 << 62, 1 << 61
)

// countListeners counts those of the programs in a cgroup. The supervisor's own are not among them.
func countListeners(cgroup string) (l listeners, err error) {
	l.counts, err = ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 16, ValueSize: blockSize, MaxEntries: 1 << 17, Flags: unix.BPF_F_NO_PREALLOC})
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

// The programs keep a place and an empty block on their stack, and a port's offset in its block in R9.
const stackOwner, stackBlock, stackEmpty = -16, -8, -16 - blockSize

// takePort reads the port at an offset of the context in R6.
func takePort(offset int16) asm.Instructions {
	return asm.Instructions{
		asm.LoadMem(asm.R9, asm.R6, offset, asm.Word),
		asm.Mov.Reg(asm.R2, asm.R9),
		asm.RSh.Imm(asm.R2, blockBits),
		asm.StoreMem(asm.RFP, stackBlock, asm.R2, asm.DWord),
		asm.LSh.Imm(asm.R9, 2),
		asm.And.Imm(asm.R9, blockSize-4),
	}
}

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
		asm.Add.Imm(asm.R3, stackEmpty),
		asm.Mov.Imm(asm.R4, unix.BPF_NOEXIST),
		asm.FnMapUpdateElem.Call(),
	}, lookUpPlace(l.counts), asm.Instructions{
		asm.JEq.Imm(asm.R0, 0, "end"),
		asm.Add.Reg(asm.R0, asm.R9),
		asm.StoreXAdd(asm.R0, asm.R7, asm.Word),
	})
	empty := asm.Instructions{asm.Mov.Imm(asm.R2, 0)}
	for at := int16(0); at < blockSize; at += 8 {
		empty = append(empty, asm.StoreMem(asm.RFP, stackEmpty+at, asm.R2, asm.DWord))
	}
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
	}, takePort(localPort), empty, lookUpPlace(l.groups), asm.Instructions{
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
	// ifListens jumps to a label if an owner has the port.
	ifListens := func(owner uint64, label string) asm.Instructions {
		next := fmt.Sprint("after ", owner)
		return slices.Concat(asm.Instructions{
			asm.LoadImm(asm.R2, int64(owner), asm.DWord),
			asm.StoreMem(asm.RFP, stackOwner, asm.R2, asm.DWord),
		}, lookUpPlace(l.counts), asm.Instructions{
			asm.JEq.Imm(asm.R0, 0, next),
			asm.Add.Reg(asm.R0, asm.R9),
			asm.LoadMem(asm.R2, asm.R0, 0, asm.Word),
			asm.JSGT.Imm32(asm.R2, 0, label),
			asm.Mov.Imm(asm.R0, 0).WithSymbol(next),
		})
	}
	return slices.Concat(asm.Instructions{
		asm.LoadMem(asm.R2, asm.R6, lookupPort, asm.Word),
		asm.JEq.Imm(asm.R2, dnsPort, "pass"), // each cage has its own stub
	}, takePort(lookupPort), ifListens(cage, "pass"), ifListens(cage|ofSupervisor, "pass"), ifListens(group, "capture"), asm.Instructions{
		asm.Ja.Label("pass"),
	})
}

// at returns the block that has a port, and the port's count in it.
func (l listeners) at(owner uint64, port uint16) (place, *block, *int32) {
	found, counts := place{owner, uint64(port >> blockBits)}, new(block)
	_ = l.counts.Lookup(found, counts) // one that is missing is empty
	return found, counts, &counts[int(port)%len(counts)]
}

func (l listeners) has(owner uint64, port uint16) bool {
	_, _, count := l.at(owner, port)
	return *count > 0
}

// keep makes a port on which the supervisor listens the cage's own, whoever else has one of that number.
// It does not count for the group, so it leads no other cage there.
func (l listeners) keep(cage uint64, port uint16) error {
	found, counts, count := l.at(cage|ofSupervisor, port)
	*count = 1
	return l.counts.Put(found, counts)
}

// forget drops the counts of owners that have gone.
func (l listeners) forget(owners ...uint64) {
	var gone []place
	var at place
	for entries := l.counts.Iterate(); entries.Next(&at, new(block)); {
		if slices.Contains(owners, at.Owner) {
			gone = append(gone, at)
		}
	}
	for _, at := range gone {
		_ = l.counts.Delete(at) // it only takes room
	}
}
