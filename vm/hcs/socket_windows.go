package hcs

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
	"unsafe"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"
)

// endpoint is an address whose sockets need an option before they are connected. go-winio has no
// place for that, so the sockets are made here, and it only reads and writes them.
type endpoint struct {
	net.Addr
	family, protocol int32
	// raw is the address as a sockaddr.
	raw     []byte
	prepare func(windows.Handle) error
}

// Package windows has these two only for the families that it knows.
var (
	winsock     = windows.NewLazySystemDLL("ws2_32.dll")
	bindCall    = winsock.NewProc("bind")
	connectCall = winsock.NewProc("connect")
)

func (e endpoint) call(function *windows.LazyProc, socket windows.Handle) error {
	result, _, err := function.Call(uintptr(socket), uintptr(unsafe.Pointer(&e.raw[0])), uintptr(len(e.raw)))
	if int32(result) != 0 {
		return os.NewSyscallError(function.Name, err)
	}
	return nil
}

// open makes a socket, prepares it, and gives it to use. If either fails, it is closed.
func (e endpoint) open(use func(windows.Handle) error) (windows.Handle, error) {
	socket, err := windows.WSASocket(e.family, windows.SOCK_STREAM, e.protocol, nil, 0, windows.WSA_FLAG_OVERLAPPED|windows.WSA_FLAG_NO_HANDLE_INHERIT)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	err = os.NewSyscallError("setsockopt", e.prepare(socket))
	if err == nil {
		err = use(socket)
	}
	if err != nil {
		_ = windows.Closesocket(socket)
		return 0, err
	}
	return socket, nil
}

// openConn is open for a socket that connect connects.
func (e endpoint) openConn(connect func(windows.Handle) error) (net.Conn, error) {
	socket, err := e.open(connect)
	if err != nil {
		return nil, err
	}
	file, err := winio.NewOpenFile(socket)
	if err != nil {
		return nil, errors.Join(err, windows.Closesocket(socket))
	}
	return socketConn{file.(timedFile), e.Addr}, nil
}

// dial gives up when ctx ends. Windows's own attempt runs on until it succeeds or times out.
func (e endpoint) dial(ctx context.Context) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result)
	go func() {
		conn, err := e.openConn(func(socket windows.Handle) error { return e.call(connectCall, socket) })
		select {
		case results <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case r := <-results:
		return r.conn, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (e endpoint) listen() (net.Listener, error) {
	socket, err := e.open(func(socket windows.Handle) error {
		if err := e.call(bindCall, socket); err != nil {
			return err
		}
		return os.NewSyscallError("listen", windows.Listen(socket, windows.SOMAXCONN))
	})
	if err != nil {
		return nil, err
	}
	l := &socketListener{endpoint: e, socket: socket}
	l.life, l.end = context.WithCancel(context.Background())
	return l, nil
}

type socketListener struct {
	endpoint endpoint
	life     context.Context
	end      context.CancelFunc

	// mu is held throughout an accept. Windows writes to the fields below meanwhile, so they cannot
	// be on a goroutine's stack, which moves.
	mu        sync.Mutex
	socket    windows.Handle
	pending   windows.Overlapped
	received  uint32
	addresses [2 * addressRoom]byte
}

// addressRoom is for one sockaddr of any family, and the 16 bytes more that AcceptEx asks for.
const addressRoom = 128 + 16

func (l *socketListener) Accept() (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return nil, net.ErrClosed
	}
	conn, err := l.endpoint.openConn(l.acceptInto)
	if err != nil && l.life.Err() != nil {
		return nil, net.ErrClosed
	}
	return conn, err
}

func (l *socketListener) acceptInto(socket windows.Handle) error {
	done, err := windows.CreateEvent(nil, 1, 0, nil)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(done) //nolint:errcheck // it holds no data
	l.pending = windows.Overlapped{HEvent: done}
	err = windows.AcceptEx(l.socket, socket, &l.addresses[0], 0, addressRoom, addressRoom, &l.received, &l.pending)
	if errors.Is(err, windows.ERROR_IO_PENDING) {
		err = l.awaitPending()
	}
	if err != nil {
		return os.NewSyscallError("accept", err)
	}
	return windows.Setsockopt(socket, windows.SOL_SOCKET, windows.SO_UPDATE_ACCEPT_CONTEXT, (*byte)(unsafe.Pointer(&l.socket)), int32(unsafe.Sizeof(l.socket)))
}

func (l *socketListener) awaitPending() error {
	socket := l.socket
	defer context.AfterFunc(l.life, func() { _ = windows.CancelIoEx(socket, &l.pending) })()
	return windows.GetOverlappedResult(socket, &l.pending, &l.received, true)
}

func (l *socketListener) Close() error {
	l.end()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket == windows.InvalidHandle {
		return net.ErrClosed
	}
	err := windows.Closesocket(l.socket)
	l.socket = windows.InvalidHandle
	return err
}

func (l *socketListener) Addr() net.Addr { return l.endpoint.Addr }

// timedFile is what winio.NewOpenFile returns.
type timedFile interface {
	io.ReadWriteCloser
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// socketConn gives the endpoint's address for both of its ends.
type socketConn struct {
	timedFile
	address net.Addr
}

func (c socketConn) LocalAddr() net.Addr  { return c.address }
func (c socketConn) RemoteAddr() net.Addr { return c.address }

func (c socketConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}
