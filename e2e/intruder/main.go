//go:build linux

// The intruder is what the tests run as root in a throwaway guest. It talks to the host as the
// supervisor would, and lies.
package main

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mdlayher/vsock"
	"golang.org/x/sys/unix"

	"atelier/guest/rpc"
	"atelier/guest/wire"
)

func main() {
	if kernel, _ := os.ReadFile("/proc/cmdline"); os.Getenv("ATELIER") == "" || !strings.Contains(string(kernel), "lsm=landlock,yama") {
		log.Fatal("the intruder runs only inside a test's guest")
	}
	acts := map[string]func([]string) error{"get": get, "ports": ports, "call": call, "hold": hold, "report": report}
	if err := acts[os.Args[1]](os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func dialHost(context.Context) (net.Conn, error) { return vsock.Dial(vsock.Host, wire.HostPort, nil) }

// get takes a session to pose as, a URL and a bearer token. It prints the status and the body.
// A URL with localhost asks for a port of the host's own loopback, as --host-port does.
func get(arguments []string) error {
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			host, text, _ := net.SplitHostPort(address)
			port, _ := strconv.ParseUint(text, 10, 16)
			request := wire.ConnectRequest{Session: arguments[0], Host: host, Port: uint16(port)}
			if host == "localhost" {
				request.Host, request.Local = "", true
			}
			return wire.Connect.Begin(ctx, dialHost, request)
		},
	}}
	request, err := http.NewRequest(http.MethodGet, arguments[1], nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+arguments[2])
	response, err := client.Do(request)
	if err != nil {
		_, err = fmt.Println("cut")
		return err
	}
	defer response.Body.Close()
	fmt.Print(response.StatusCode, " ")
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

// ports prints which of the host's vsock ports around ours answer.
func ports([]string) error {
	for port := uint32(wire.HostPort - 50); port < wire.HostPort+50; port++ {
		if conn, err := vsock.Dial(vsock.Host, port, nil); err == nil {
			fmt.Println(port)
			_ = conn.Close()
		}
	}
	return nil
}

// call takes a method and its request, and waits to be ended.
func call(arguments []string) error {
	_, err := rpc.Method[json.RawMessage, any](arguments[0]).Begin(context.Background(), dialHost, json.RawMessage(arguments[1]))
	return waitUnless(err)
}

func waitUnless(err error) error {
	if err == nil {
		time.Sleep(time.Hour)
	}
	return err
}

// hold takes a number of calls and a size. Each call announces a request of that size, and stalls.
func hold(arguments []string) error {
	calls, err1 := strconv.Atoi(arguments[0])
	size, err2 := strconv.Atoi(arguments[1])
	err := errors.Join(err1, err2)
	for ; calls > 0 && err == nil; calls-- {
		var fd int
		if fd, err = unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0); err == nil {
			err = unix.Connect(fd, &unix.SockaddrVM{CID: vsock.Host, Port: wire.HostPort})
			_, _ = unix.Write(fd, binary.BigEndian.AppendUint32([]byte{byte(rpc.Message)}, uint32(size)))
		}
		if errors.Is(err, unix.ETIMEDOUT) || errors.Is(err, unix.EINTR) {
			calls, err = calls+1, nil
		}
	}
	return waitUnless(err)
}

// report takes a count and a Report, in which each # becomes a number. It sends them in the
// supervisor's place, which stands still meanwhile.
func report(arguments []string) (err error) {
	const group = "/sys/fs/cgroup/intruded"
	set := func(name, value string) error { return os.WriteFile(group+"/"+name, []byte(value), 0) }
	count, err1 := strconv.Atoi(arguments[0])
	fd, err2 := reportsSocket()
	if err := errors.Join(err1, err2, os.MkdirAll(group, 0o755), set("cgroup.procs", "1"), set("cgroup.freeze", "1")); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, set("../cgroup.procs", "1")) }()
	for state := []byte{}; !strings.Contains(string(state), "frozen 1"); time.Sleep(time.Millisecond) {
		state, _ = os.ReadFile(group + "/cgroup.events")
	}
	host := os.NewFile(uintptr(fd), "reports")
	for n := 0; n < count && err == nil; n++ {
		text := strings.ReplaceAll(arguments[1], "#", strconv.Itoa(n))
		_, err = host.Write(append(binary.BigEndian.AppendUint32([]byte{byte(rpc.Message)}, uint32(len(text))), text...))
	}
	return err
}

// reportsSocket copies the supervisor's first connection to the host. Local ports are given out in order.
func reportsSocket() (first int, err error) {
	supervisor, err := unix.PidfdOpen(1, 0)
	first, lowest := -1, ^uint32(0)
	for number := range 256 {
		fd, _ := unix.PidfdGetfd(supervisor, number, 0)
		far, _ := unix.Getpeername(fd)
		near, _ := unix.Getsockname(fd)
		if host, ok := far.(*unix.SockaddrVM); ok && host.Port == wire.HostPort && near.(*unix.SockaddrVM).Port < lowest {
			first, lowest = fd, near.(*unix.SockaddrVM).Port
		}
	}
	return first, err
}
