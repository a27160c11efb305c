package model

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const amazonType = "application/vnd.amazon.eventstream"

func amazonFrame(payload string) string {
	const headers = "\x0b:event-type\x07\x00\x05chunk"
	frame := binary.BigEndian.AppendUint32(nil, uint32(preludeSize+len(headers)+len(payload)+checksumSize))
	return string(binary.BigEndian.AppendUint32(frame, uint32(len(headers)))) + "sum1" + headers + payload + "sum2"
}

var answers = []struct{ contentType, content, want string }{
	{"text/event-stream; charset=utf-8", ": hello\r\n\r\nevent: a\r\ndata: {\r\ndata:}\r\n\r\ndata: [DONE]", `["{\n}" "[DONE]"] false`},
	{"", "event: a\ndata: {}\n\n", `["{}"] false`},
	{"application/json", "[{},\n\n{}]", `["[{},\n\n{}]"] false`},
	{amazonType, amazonFrame(`{"bytes":"e30=","p":"ab"}`) + amazonFrame(`{"message":"throttled"}`) + amazonFrame(`{"bytes":"W10="}`), `["{}" "[]"] false`},
	{amazonType, "\x00\x00\x00\x01\x00\x00\x00\x00sum1" + amazonFrame(`{"bytes":"e30="}`), `[] true`},
}

func split(contentType, content string, size int) string {
	var found []string
	m := Messages{Each: func(message []byte) { found = append(found, strings.TrimSpace(string(message))) }}
	m.SetContentType(contentType)
	for piece := range slices.Chunk([]byte(content), size) {
		_, _ = m.Write(piece)
	}
	m.End()
	return fmt.Sprintf("%q %v", found, m.Lost)
}

func TestMessagesOfAResponse(t *testing.T) {
	for _, c := range answers {
		if got := split(c.contentType, c.content, 5); got != c.want {
			t.Errorf("%q:\ngot  %s\nwant %s", c.content, got, c.want)
		}
	}
	if got := split("", "data: "+strings.Repeat("x", MaxMessage)+"\n\ndata: next\n\n", 1<<16); got != `["next"] true` {
		t.Errorf("after a message that is too long: %.100s", got)
	}
}

func FuzzMessagesInAnyPieces(f *testing.F) {
	for _, c := range answers {
		f.Add(c.contentType, c.content, uint8(0))
	}
	f.Fuzz(func(t *testing.T, contentType, content string, size uint8) {
		content = strings.TrimSpace(content) // what comes before the first byte that decides is not kept
		if atOnce, inPieces := split(contentType, content, len(content)+1), split(contentType, content, int(size)+1); atOnce != inPieces {
			t.Errorf("at once: %s\nin pieces: %s", atOnce, inPieces)
		}
	})
}

func TestASocketsMessagesAreHeardWhole(t *testing.T) {
	const frames = "\x01\x02ab" + "\x89\x04ping" + "\x00\x01c" + "\x80\x00" + "\x81\x01d"
	var found []string
	m := Messages{Each: func(message []byte) { found = append(found, string(message)) }}
	answers := &Answers{Server: iotest.OneByteReader(strings.NewReader(frames)), Closing: func() []byte { return nil }, Heard: m.Add}
	if passed, _ := io.ReadAll(answers); !bytes.Equal(passed, []byte(frames)) || !slices.Equal(found, []string{"abc", "d"}) {
		t.Errorf("passed %q, and heard %q", passed, found)
	}
}
