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
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"atelier/guest/spec"
	"atelier/guest/wire"
)

const dnsPort = 53

const (
	// maxDatagram is what every client takes over UDP. For a longer reply it is told to ask over TCP.
	maxDatagram = 512
	// queryTimeout bounds the wait for the host's answer, and for a client's next query over TCP.
	queryTimeout = 30 * time.Second
)

// fromHost holds the types of record that cannot be made up.
var fromHost = map[dnsmessage.Type]wire.RecordType{dnsmessage.TypeSRV: wire.SRV, dnsmessage.TypeTXT: wire.TXT}

// resolver is the cage's DNS stub.
type resolver struct {
	datagrams *net.UDPConn
	streams   net.Listener
	// asking has an entry for each open call to the host.
	asking chan struct{}
}

func (t *Tunnel) listenForQueries() (err error) {
	address := netip.AddrPortFrom(netip.MustParseAddr(spec.Resolver), dnsPort)
	t.resolver.asking = make(chan struct{}, wire.MaxLookUps)
	if t.resolver.datagrams, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(address)); err != nil {
		return err
	}
	t.closers = append(t.closers, t.resolver.datagrams)
	streams, err := listenConfig.Listen(context.Background(), "tcp4", address.String())
	if err != nil {
		return err
	}
	t.resolver.streams = netutil.LimitListener(streams, wire.MaxLookUps)
	t.closers = append(t.closers, t.resolver.streams)
	return nil
}

// query is a program's question, and the reply so far.
type query struct {
	name    string
	kind    dnsmessage.Type
	process wire.Process
	reply   dnsmessage.Message
}

// parseQuery takes the type and the local port of the socket that sent the packet.
func (t *Tunnel) parseQuery(packet []byte, socketType int, port uint16) (*query, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(packet)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	return &query{
		name: strings.ToLower(strings.TrimSuffix(question.Name.String(), ".")), kind: question.Type, process: t.cage.Owner(socketType, port),
		reply: dnsmessage.Message{
			Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
			Questions: []dnsmessage.Question{question},
		},
	}, nil
}

func (q *query) add(record dnsmessage.ResourceBody) {
	header := dnsmessage.ResourceHeader{Name: q.reply.Questions[0].Name, Class: dnsmessage.ClassINET}
	q.reply.Answers = append(q.reply.Answers, dnsmessage.Resource{Header: header, Body: record})
}

// pack encodes the reply. One over the limit loses its records, and says so.
func (q *query) pack(limit int) ([]byte, error) {
	packet, err := q.reply.Pack()
	if err != nil || len(packet) <= limit {
		return packet, err
	}
	q.reply.Truncated = true
	q.reply.Answers = nil
	return q.reply.Pack()
}

// answer completes a query's reply, and then calls send. It never waits for the host.
func (t *Tunnel) answer(q *query, send func()) {
	switch {
	case strings.HasSuffix("."+q.name, ".localhost"):
		if q.kind == dnsmessage.TypeA {
			q.add(&dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}})
		}
	case fromHost[q.kind] == "":
		if q.kind == dnsmessage.TypeA {
			q.add(&dnsmessage.AResource{A: t.names.addressOf(q.name).As4()})
		}
		t.awaitDial(q.name, q.process)
	default:
		select {
		case t.resolver.asking <- struct{}{}:
			go func() {
				t.askHost(q)
				<-t.resolver.asking
				send()
			}()
			return
		default:
			q.reply.RCode = dnsmessage.RCodeServerFailure
		}
	}
	send()
}

func (t *Tunnel) askHost(q *query) {
	request := wire.LookUpRequest{Session: t.cage.Session, Type: fromHost[q.kind], Name: q.name, Process: q.process}
	request.Process.Parents = nil // the host does not use them
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	records, err := wire.LookUp.Call(ctx, t.cage.Host, request)
	if err != nil || records.Failed {
		q.reply.RCode = dnsmessage.RCodeServerFailure
		return
	}
	for _, service := range records.Services {
		if target, err := dnsmessage.NewName(service.Target); err == nil {
			q.add(&dnsmessage.SRVResource{Target: target, Port: service.Port, Priority: service.Priority, Weight: service.Weight})
		}
	}
	for _, text := range records.Texts {
		// A record is one or more strings of up to 255 bytes.
		var pieces []string
		for piece := range slices.Chunk(text, 255) {
			pieces = append(pieces, string(piece))
		}
		if pieces == nil {
			pieces = []string{""}
		}
		q.add(&dnsmessage.TXTResource{TXT: pieces})
	}
}

func (t *Tunnel) serveDatagrams() {
	packet := make([]byte, 1500)
	for {
		size, from, err := t.resolver.datagrams.ReadFromUDPAddrPort(packet)
		if err != nil {
			return
		}
		q, err := t.parseQuery(packet[:size], unix.SOCK_DGRAM, from.Port())
		if err != nil {
			continue
		}
		t.answer(q, func() {
			if reply, err := q.pack(maxDatagram); err == nil {
				_, _ = t.resolver.datagrams.WriteToUDPAddrPort(reply, from) // the asker may have gone
			}
		})
	}
}

func (t *Tunnel) serveStreams() {
	for {
		client, err := t.resolver.streams.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of descriptors
		default:
			go func() {
				defer client.Close()
				for t.answerOnStream(client) == nil {
				}
			}()
		}
	}
}

// answerOnStream serves one query. Over TCP each message follows its length.
func (t *Tunnel) answerOnStream(client net.Conn) error {
	_ = client.SetDeadline(time.Now().Add(queryTimeout))
	var size uint16
	if err := binary.Read(client, binary.BigEndian, &size); err != nil {
		return err
	}
	packet := make([]byte, size)
	if _, err := io.ReadFull(client, packet); err != nil {
		return err
	}
	q, err := t.parseQuery(packet, unix.SOCK_STREAM, uint16(client.RemoteAddr().(*net.TCPAddr).Port))
	if err != nil {
		return err
	}
	answered := make(chan struct{})
	t.answer(q, func() { close(answered) })
	<-answered
	reply, err := q.pack(1<<16 - 1)
	if err != nil {
		return err
	}
	_, err = client.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	return err
}
