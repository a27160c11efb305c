package model

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

func pack(encoding string, content []byte) []byte {
	var packed bytes.Buffer
	var packer io.WriteCloser
	switch encoding {
	case "gzip":
		packer = gzip.NewWriter(&packed)
	case "deflate":
		packer = zlib.NewWriter(&packed)
	default:
		packer, _ = zstd.NewWriter(&packed)
	}
	_, _ = packer.Write(content)
	_ = packer.Close()
	return packed.Bytes()
}

func TestUnpack(t *testing.T) {
	var budget Budget
	unpack := func(encoding string, sent []byte) ([]byte, error) {
		memory := budget.Reserve()
		defer memory.Release()
		return memory.Unpack(sent, http.Header{"Content-Encoding": {encoding}})
	}
	body := conversation(5000)
	for _, encoding := range []string{"gzip", "deflate", "zstd"} {
		if got, err := unpack(strings.ToUpper(encoding), pack(encoding, body)); !bytes.Equal(got, body) {
			t.Errorf("%s: %v", encoding, err)
		}
		if _, err := unpack(encoding, append(pack(encoding, body), "more than a head"...)); err == nil {
			t.Errorf("%s: bytes after the end pass", encoding)
		}
	}
	if _, err := unpack("zstd", pack("zstd", make([]byte, MaxBytes+1))); !errors.Is(err, ErrTooLarge) {
		t.Errorf("what unpacks to too much: %v", err)
	}
	for _, encoding := range []string{"br", "gzip, gzip"} {
		if _, err := unpack(encoding, pack("gzip", body)); !strings.Contains(fmt.Sprint(err), "only gzip") {
			t.Errorf("%s: %v", encoding, err)
		}
	}
	if reserved := budget.reserved.Load(); reserved != 0 {
		t.Errorf("%d bytes are still reserved", reserved)
	}
}

func TestBudgetIsShared(t *testing.T) {
	var budget Budget
	budget.reserved.Store(MaxReserved - 3<<19)
	first, second := budget.Reserve(), budget.Reserve()
	read := func(r *Reservation) error {
		_, err := r.ReadAll(bytes.NewReader(make([]byte, 1<<20)), 1<<20)
		return err
	}
	if one, two := read(first), read(second); one != nil || !errors.Is(two, ErrBusy) {
		t.Errorf("got %v and %v", one, two)
	}
	first.Release()
	second.Release()
	if err := read(second); err != nil {
		t.Error(err)
	}
}

func TestAnAnnouncedLengthTakesLittleRoom(t *testing.T) {
	var budget Budget
	stalled := iotest.ErrReader(io.ErrNoProgress)
	_, ofBody := budget.Reserve().ReadAll(stalled, MaxBytes)
	_, _, ofFrame := budget.Reserve().readMessage(io.Discard, io.MultiReader(bytes.NewReader(appendHead(nil, opText, MaxBytes, []byte("mask"))), stalled))
	if reserved := budget.reserved.Load(); reserved > 2*firstRoom || !errors.Is(ofBody, io.ErrNoProgress) || !errors.Is(ofFrame, io.ErrNoProgress) {
		t.Errorf("%d bytes are reserved: %v, %v", reserved, ofBody, ofFrame)
	}
}

// FuzzHeaders checks that no URL in a header goes unjudged.
func FuzzHeaders(f *testing.F) {
	f.Add("https://x.test/a,https://y.test")
	f.Add(`{"custom_host":"https://x.test"}`)
	f.Fuzz(func(t *testing.T, value string) {
		contacts, err := ReadHeaders(http.Header{"X-Target": {value}})
		if err == nil && strings.Contains(value, "://") && len(contacts) != 1 {
			t.Errorf("%q names %v", value, contacts)
		}
	})
}

func TestCheckHead(t *testing.T) {
	for _, c := range []struct {
		query, kind string
		passes      bool
	}{
		{"beta=true", "application/json", true}, {"alt=sse&api-version=2025-04-01-preview", "Application/JSON; charset=UTF-8", true},
		{"$ct=application/x-protobuf", "application/json", false}, {"alt=sse&tools.urlContext=", "application/json", false},
		{"", "application/json; charset=utf-7", false}, {"", "application/x-www-form-urlencoded", false}, {"", "application/json, text/plain", false},
	} {
		if err := CheckHead(c.query, http.Header{"Content-Type": {c.kind}}); (err == nil) != c.passes {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

// frame is a client's, with this first byte.
func frame(first byte, payload string) []byte {
	var written bytes.Buffer
	_ = send(&written, 0, []byte(payload))
	written.Bytes()[0] = first
	return written.Bytes()
}

// relay returns the messages that were judged, and what the server got.
func relay(sent []byte) (judged []string, got []byte, err error) {
	var server bytes.Buffer
	err = new(Budget).Reserve().Relay(&server, bytes.NewReader(sent), func(message []byte) ([]byte, error) {
		if string(message) == "no" {
			return nil, errors.New("refused")
		}
		judged = append(judged, string(message))
		return message, nil
	})
	return judged, server.Bytes(), err
}

func TestRelayJudgesWholeMessages(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	judged, got, err := relay(slices.Concat(
		frame(opText, "a"), frame(final|9, "ping"), frame(opContinue, ""), frame(final|opContinue, "b"), frame(final|opBinary, long),
		frame(opText, "n"), frame(final|opContinue, "o"), frame(final|opText, "after")))
	received, _, _ := relay(got)
	if wanted := []string{"ab", long}; fmt.Sprint(err) != "refused" || !slices.Equal(judged, wanted) || !slices.Equal(received, wanted) || got[0] != final|9 {
		t.Errorf("judged %.20q, passed on %.20q: %v", judged, received, err)
	}
}

func TestRelayRefusesOddFrames(t *testing.T) {
	for name, sent := range map[string][]byte{
		"compressed": frame(final|0x40|opText, "a"), "unmasked": {final | opText, 1, 'a'}, "continues nothing": frame(final|opContinue, "a"),
		"begins twice": slices.Concat(frame(opText, "a"), frame(final|opText, "b")), "unknown": frame(final|3, "a"), "long ping": frame(final|9, strings.Repeat("a", 126)),
	} {
		if _, got, err := relay(sent); !errors.Is(err, ErrFrame) || len(got) > 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, _, err := relay(appendHead(nil, opText, MaxBytes+1, []byte("mask"))); !errors.Is(err, ErrTooLarge) {
		t.Error(err)
	}
}

func TestPartingComesOnlyBetweenFrames(t *testing.T) {
	whole := Refusal(403, strings.Repeat("x", 200))
	for sent, wanted := range map[string]string{string(whole): string(whole) + "parting", string(whole[:50]): string(whole[:50])} {
		got, _ := io.ReadAll(&Answers{Server: iotest.OneByteReader(strings.NewReader(sent)), Closing: func() []byte { return []byte("parting") }})
		if string(got) != wanted {
			t.Errorf("got %q", got)
		}
	}
}

// FuzzRelay checks that a server finds exactly the messages that were judged.
func FuzzRelay(f *testing.F) {
	f.Add(slices.Concat(frame(opText, "a"), frame(final|9, "p"), frame(final|opContinue, strings.Repeat("b", 200)), frame(final|opClose, "")))
	f.Fuzz(func(t *testing.T, sent []byte) {
		judged, got, _ := relay(sent)
		if received, _, err := relay(got); !slices.Equal(received, judged) || !errors.Is(err, io.EOF) {
			t.Errorf("judged %q, passed on %q: %v", judged, received, err)
		}
		answered, _ := io.ReadAll(&Answers{Server: bytes.NewReader(sent), Closing: func() []byte { return nil }})
		if !bytes.HasPrefix(sent, answered) {
			t.Errorf("%q was passed on as %q", sent, answered)
		}
	})
}
