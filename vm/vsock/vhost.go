//go:build linux

package vsock

import (
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

// The vhost-user requests that QEMU sends to a back end with our features.
const (
	getFeatures         = 1
	setFeatures         = 2
	setOwner            = 3
	setMemoryTable      = 5
	setRingSize         = 8
	setRingAddress      = 9
	setRingBase         = 10
	getRingBase         = 11
	setRingKick         = 12
	setRingCall         = 13
	setRingError        = 14
	getProtocolFeatures = 15
	setProtocolFeatures = 16
	setRingEnabled      = 18
	getConfig           = 24
)

const (
	// Offering neither indirect descriptors nor event indexes keeps the parser small.
	features         = 1<<32 | 1<<30 // VERSION_1, PROTOCOL_FEATURES
	protocolFeatures = 1 << 9        // CONFIG
	replyFlags       = 0x5
	maxRegions       = 8
	regionSize       = 32
)

// frontEnd is the conversation with QEMU.
type frontEnd struct {
	*device
	fd     int
	memory memory
}

// serveRequest answers one request. It returns io.EOF when QEMU has gone.
func (f *frontEnd) serveRequest() error {
	var head [12]byte
	rights := make([]byte, unix.CmsgSpace(4*maxRegions))
	n, rightsSize, _, _, err := unix.Recvmsg(f.fd, head[:], rights, unix.MSG_WAITALL)
	if err != nil || n < len(head) {
		return io.EOF
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(rights[:rightsSize]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	// A short payload reads as zeros, so no field needs a length check of its own.
	payload := make([]byte, 8+maxRegions*regionSize)
	request, size := le.Uint32(head[0:]), le.Uint32(head[8:])
	if size > uint32(len(payload)) {
		return fmt.Errorf("vhost-user request of %d bytes", size)
	}
	if size > 0 {
		if n, _, err := unix.Recvfrom(f.fd, payload[:size], unix.MSG_WAITALL); err != nil || n < int(size) {
			return io.EOF
		}
	}
	answer, err := f.handle(request, payload, fds)
	if err != nil || answer == nil {
		return err
	}
	le.PutUint32(head[4:], replyFlags)
	le.PutUint32(head[8:], uint32(len(answer)))
	_, err = unix.Write(f.fd, append(head[:], answer...))
	return err
}

func (f *frontEnd) handle(request uint32, payload []byte, fds []int) (answer []byte, err error) {
	switch request {
	case getFeatures:
		return le.AppendUint64(nil, features), nil
	case getProtocolFeatures:
		return le.AppendUint64(nil, protocolFeatures), nil
	case getConfig:
		return le.AppendUint64(payload[:12], guestCID), nil
	case setFeatures, setProtocolFeatures, setOwner:
		return nil, nil
	case setMemoryTable:
		return nil, f.mapMemory(payload[8:], fds)
	}
	if payload[0] > 1 {
		return nil, fmt.Errorf("vhost-user request for ring %d", payload[0])
	}
	r := f.rings()[payload[0]]
	value := le.Uint32(payload[4:])
	fd := -1
	if len(fds) > 0 {
		fd = fds[0]
	}
	switch request {
	case setRingSize:
		r.table = nil
		r.size = uint16(value)
	case setRingBase:
		r.next = uint16(value)
	case setRingEnabled:
		r.enabled = value != 0
	case setRingAddress:
		r.tableAddress, r.usedAddress, r.availAddress = le.Uint64(payload[8:]), le.Uint64(payload[16:]), le.Uint64(payload[24:])
	case getRingBase:
		r.table = nil
		return le.AppendUint32(payload[:4], uint32(r.next)), nil
	case setRingKick:
		// QEMU holds the same eventfd, so closing ours would not take it out of the poll.
		_ = unix.EpollCtl(f.poll, unix.EPOLL_CTL_DEL, r.kick, nil)
		_ = unix.Close(r.kick)
		r.kick = fd
		// Edge-triggered, every kick shows without the counter ever being read.
		if err := f.watch(fd, unix.EPOLLIN|unix.EPOLLET); err != nil {
			return nil, err
		}
		return nil, r.start(f.memory)
	case setRingCall:
		_ = unix.Close(r.call)
		r.call = fd
		// QEMU does not wait for this request, so it may miss an interrupt on the old descriptor.
		r.signal()
	case setRingError:
		_ = unix.Close(fd)
	default:
		return nil, fmt.Errorf("unknown vhost-user request %d", request)
	}
	return nil, nil
}

func (d *device) rings() [2]*ring { return [2]*ring{&d.rx, &d.tx} }

func (f *frontEnd) mapMemory(table []byte, fds []int) error {
	for _, old := range f.memory {
		_ = unix.Munmap(old.mapping)
	}
	f.memory = nil
	for i, fd := range fds {
		entry := table[i*regionSize:]
		size, offset := le.Uint64(entry[8:]), le.Uint64(entry[24:])
		mapping, err := mapRegion(fd, offset, size)
		_ = unix.Close(fd)
		if err != nil {
			return fmt.Errorf("map guest memory: %w", err)
		}
		f.memory = append(f.memory, region{le.Uint64(entry[0:]), le.Uint64(entry[16:]), mapping[offset:], mapping})
	}
	for _, r := range f.rings() {
		if r.table != nil {
			if err := r.start(f.memory); err != nil {
				return err
			}
		}
	}
	return nil
}

// mapRegion maps a file up to a region's end, which must lie inside it: a page beyond would fault.
func mapRegion(fd int, offset, size uint64) ([]byte, error) {
	var file unix.Stat_t
	if err := unix.Fstat(fd, &file); err != nil || offset > uint64(file.Size) || size > uint64(file.Size)-offset {
		return nil, fmt.Errorf("%d bytes at %#x lie outside its file", size, offset)
	}
	return unix.Mmap(fd, 0, int(offset+size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}
