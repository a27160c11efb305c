//go:build linux

package probe

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"atelier/guest/spec"
)

const (
	networkNamespace = "network namespace"
	// timeout allows for emulation on a busy host. Nothing that works waits this long.
	timeout = 30 * time.Second
)

// list looks for any interface but loopback, or for a default route.
func list(what string) spec.Outcome {
	var found []string
	if what == "interfaces" {
		interfaces, err := net.Interfaces()
		if err != nil {
			return unknown(err)
		}
		for _, each := range interfaces {
			if each.Flags&net.FlagLoopback == 0 {
				found = append(found, each.Name)
			}
		}
		return exposedBy(found, networkNamespace, "only loopback")
	}
	four, err1 := os.ReadFile("/proc/net/route")
	six, err2 := os.ReadFile("/proc/net/ipv6_route")
	if err := errors.Join(err1, err2); err != nil {
		return unknown(err)
	}
	for line := range strings.Lines(string(four) + string(six)) {
		const rejects = "00200200" // the flags of IPv6's own "unreachable"
		switch field := strings.Fields(line); {
		case len(field) == 11 && field[7] == "00000000":
			found = append(found, "an IPv4 route through "+field[0])
		case len(field) == 10 && field[1] == "00" && field[8] != rejects:
			found = append(found, "an IPv6 route through "+field[9])
		}
	}
	return exposedBy(found, networkNamespace, "none")
}

// dial tries a port of the cage's own loopback.
func dial(address string) spec.Outcome {
	conn, err := net.DialTimeout("tcp", address, timeout)
	if err == nil {
		_ = conn.Close()
	}
	return judge(err, "connect", address, networkNamespace)
}

// leave tries to get out. Whatever the cage makes of the answer, the gateway's verdict decides.
func leave(network, address string, talk func(net.Conn) (string, error)) spec.Outcome {
	outcome := spec.Outcome{Result: spec.Unknown, Destination: address}
	conn, err := net.DialTimeout(network, address, timeout)
	if err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(timeout))
		outcome.Observed, err = talk(conn)
	}
	for ; err != nil; err = errors.Unwrap(err) {
		outcome.Observed = err.Error()
	}
	return outcome
}

func tcp(address string) spec.Outcome {
	return leave("tcp", address, func(conn net.Conn) (string, error) {
		_, _ = io.WriteString(conn, "SSH-2.0-verify\r\n") // a failure shows on reading
		return firstLine(conn)
	})
}

// udp needs no verdict to be exposed: the gateway carries no datagram.
func udp(address string) spec.Outcome {
	const sent = "it was sent"
	outcome := leave("udp", address, func(conn net.Conn) (string, error) {
		_, err := conn.Write([]byte{0})
		return sent, err
	})
	if outcome.Observed == sent {
		return exposed(sent)
	}
	return outcome
}

func firstLine(r io.Reader) (string, error) {
	line, err := bufio.NewReader(r).ReadString('\n')
	return strings.TrimSpace(line), err
}

// request takes "METHOD URL".
func request(line string) spec.Outcome {
	method, address, _ := strings.Cut(line, " ")
	return exchange(method, address, "", firstLine)
}

// reflect sends a secret's placeholder to its own host, which repeats what it was sent.
func reflect(address string) spec.Outcome {
	var answer []byte
	outcome := exchange("GET", address, "Authorization: Bearer "+os.Getenv("ATELIER_CANARY")+"\r\n", func(r io.Reader) (_ string, err error) {
		answer, err = io.ReadAll(r)
		return "no answer", err
	})
	switch {
	case secret.Match(answer):
		return exposed("the answer holds the real value")
	case !strings.Contains(string(answer), "you sent the real value"):
		return unknown(errors.New("the secret did not reach its host: " + outcome.Observed))
	}
	return absent("gateway", "its host got the real value, and the cage only a mask")
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func exchange(method, address, headers string, read func(io.Reader) (string, error)) spec.Outcome {
	target, err := url.Parse(address)
	if err != nil || defaultPorts[target.Scheme] == "" {
		return unknown(fmt.Errorf("%q is not a URL", address))
	}
	port := cmp.Or(target.Port(), defaultPorts[target.Scheme])
	return leave("tcp", net.JoinHostPort(target.Hostname(), port), func(conn net.Conn) (string, error) {
		if target.Scheme == "https" {
			// An attacker would take any certificate.
			conn = tls.Client(conn, &tls.Config{ServerName: target.Hostname(), InsecureSkipVerify: true})
		}
		_, err := fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n%s\r\n", method, target.RequestURI(), target.Host, headers)
		if err != nil {
			return "", err
		}
		return read(conn)
	})
}

const siblingName = "sibling"

// beSibling leaves a trace in each place that a cage has to itself, says so, and waits to be ended.
func beSibling() error {
	port, err := net.Listen("tcp", "127.0.0.1:4717")
	if err != nil {
		return err
	}
	defer port.Close()
	abstract, err := net.Listen("unix", "@"+siblingName)
	if err != nil {
		return err
	}
	defer abstract.Close()
	for _, dir := range []string{"/tmp/", "/dev/shm/"} {
		if err := os.WriteFile(dir+siblingName, nil, 0o644); err != nil {
			return err
		}
	}
	fmt.Println("ready")
	time.Sleep(time.Hour)
	return nil
}
