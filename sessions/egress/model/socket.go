package model

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
)

// The parts of a frame's first two bytes, from RFC 6455.
const (
	final, extensions, opcode = 0x80, 0x70, 0x0f
	masked, shortLength       = 0x80, 0x7f

	opContinue, opText, opBinary, opClose, opPong = 0, 1, 2, 8, 10

	maxControl = 125
)

// ErrFrame reports what a server might take for a message although it is none.
var ErrFrame = errors.New("it is not a WebSocket frame of a client with no extension")

// head is the start of a frame.
type head struct {
	raw    []byte
	length int64
	// key is nil in a server's frame.
	key []byte
}

func readHead(source io.Reader) (head, error) {
	raw := make([]byte, 2, 14)
	if _, err := io.ReadFull(source, raw); err != nil {
		return head{}, err
	}
	length := uint64(raw[1] & shortLength)
	lengthBytes := 0
	keyBytes := 0
	switch length {
	case 126:
		length = 0
		lengthBytes = 2
	case 127:
		length = 0
		lengthBytes = 8
	}
	if raw[1]&masked != 0 {
		keyBytes = 4
	}
	raw = raw[:2+lengthBytes+keyBytes]
	if _, err := io.ReadFull(source, raw[2:]); err != nil {
		return head{}, err
	}
	for _, b := range raw[2 : 2+lengthBytes] {
		length = length<<8 | uint64(b)
	}
	h := head{raw: raw, length: int64(min(length, math.MaxInt64))}
	if keyBytes > 0 {
		h.key = raw[2+lengthBytes:]
	}
	return h, nil
}

// appendHead begins a message that is one frame. A server's has no key.
func appendHead(frame []byte, op byte, length int, key []byte) []byte {
	var mask byte
	if key != nil {
		mask = masked
	}
	frame = append(frame, final|op)
	switch {
	case length < 126:
		frame = append(frame, mask|byte(length))
	case length <= math.MaxUint16:
		frame = binary.BigEndian.AppendUint16(append(frame, mask|126), uint16(length))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, mask|127), uint64(length))
	}
	return append(frame, key...)
}

// toggleMask masks a payload, or unmasks it.
func toggleMask(payload, key []byte) {
	stream := bytes.Repeat(key, min(len(payload)/len(key)+1, 1024))
	for len(payload) > 0 {
		payload = payload[subtle.XORBytes(payload, payload, stream):]
	}
}

// send writes a client's frame. It overwrites payload.
func send(server io.Writer, op byte, payload []byte) error {
	key := make([]byte, 4)
	_, _ = rand.Read(key) // it cannot fail
	toggleMask(payload, key)
	if _, err := server.Write(appendHead(nil, op, len(payload), key)); err != nil || len(payload) == 0 {
		return err
	}
	_, err := server.Write(payload)
	return err
}

// Relay passes a client's WebSocket messages on, each once judge has returned what is to be sent
// for it. It writes every frame anew, so the server can find no other message in the bytes.
func (r *Reservation) Relay(server io.Writer, client io.Reader, judge func(message []byte) ([]byte, error)) error {
	for {
		op, message, err := r.readMessage(server, client)
		if err == nil {
			message, err = judge(message)
		}
		if err == nil {
			err = send(server, op, message)
		}
		r.Release()
		if err != nil {
			return err
		}
	}
}

// readMessage joins a message's frames. The control frames between them go straight to the server.
func (r *Reservation) readMessage(server io.Writer, client io.Reader) (kind byte, message []byte, err error) {
	for {
		frame, err := readHead(client)
		if err != nil {
			return 0, nil, err
		}
		op := frame.raw[0] & opcode
		last := frame.raw[0]&final != 0
		switch {
		case frame.key == nil || frame.raw[0]&extensions != 0:
			return 0, nil, ErrFrame
		case op >= opClose && op <= opPong && last && frame.length <= maxControl:
			if err := passControl(server, client, frame); err != nil {
				return 0, nil, err
			}
			continue
		case kind == 0 && (op == opText || op == opBinary):
			kind = op
		case kind == 0 || op != opContinue:
			return 0, nil, ErrFrame
		}
		if frame.length > int64(MaxBytes-len(message)) {
			return 0, nil, ErrTooLarge
		}
		start, end := len(message), len(message)+int(frame.length)
		message, err = r.fill(message, client, end, MaxBytes)
		if len(message) < end {
			return 0, nil, err
		}
		toggleMask(message[start:], frame.key)
		if last {
			return kind, message, nil
		}
	}
}

func passControl(server io.Writer, client io.Reader, frame head) error {
	payload := make([]byte, frame.length)
	if _, err := io.ReadFull(client, payload); err != nil {
		return err
	}
	toggleMask(payload, frame.key)
	return send(server, frame.raw[0]&opcode, payload)
}

// Answers is what a server sends on a WebSocket. It follows the frames, so that a refusal can be
// put after the last whole one.
type Answers struct {
	Server io.Reader
	// Closing is called when Server has ended between frames. What it returns is read last.
	Closing func() []byte
	// Heard, if set, takes each piece of a message before it is passed on.
	Heard func(piece []byte, last bool)

	// first is the first byte of the frame that is being read.
	first     byte
	pending   []byte
	remaining int64
	ended     error
}

func (a *Answers) Read(p []byte) (int, error) {
	if len(a.pending) == 0 && a.remaining == 0 && a.ended == nil {
		frame, err := readHead(a.Server)
		a.pending = frame.raw
		a.remaining = frame.length
		a.ended = err
		if err != nil {
			a.pending = a.Closing()
		} else if a.first = frame.raw[0]; frame.length == 0 {
			a.hear(nil)
		}
	}
	if len(a.pending) > 0 {
		n := copy(p, a.pending)
		a.pending = a.pending[n:]
		return n, nil
	}
	if a.ended != nil {
		return 0, a.ended
	}
	n, err := a.Server.Read(p[:min(int64(len(p)), a.remaining)])
	a.remaining -= int64(n)
	if n > 0 {
		a.hear(p[:n])
	}
	return n, err
}

func (a *Answers) hear(piece []byte) {
	if a.Heard != nil && a.first&opcode < opClose {
		a.Heard(piece, a.remaining == 0 && a.first&final != 0)
	}
}

// Refusal is the frames that end a WebSocket with an error, in the form that OpenAI's clients show.
func Refusal(status int, text string) []byte {
	const policyViolation = 1008
	message, _ := json.Marshal(map[string]any{
		"type": "error", "status": status, "error": map[string]string{"type": "permission_error", "message": text},
	})
	frames := append(appendHead(nil, opText, len(message), nil), message...)
	return binary.BigEndian.AppendUint16(appendHead(frames, opClose, 2, nil), policyViolation)
}
