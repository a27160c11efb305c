package model

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"atelier/sessions/lazy"
)

// Google's servers take a request's fields, its method and its content type from the query too.
var harmlessQuery = lazy.Regexp(`^((beta|\$?alt|key|model|prettyPrint|[\w-]*[vV]ersion)=[\w.%-]*(&|$))*$`)

// CheckHead refuses a head that could make the vendor take the request for other than its JSON.
func CheckHead(query string, header http.Header) error {
	if !harmlessQuery().MatchString(query) {
		return errors.New("its query has a parameter that the vendor might act on; put that in the body")
	}
	declared := header.Values("Content-Type")
	if len(declared) == 0 {
		return nil
	}
	kind, parameters, err := mime.ParseMediaType(strings.Join(declared, ","))
	if strings.EqualFold(parameters["charset"], "utf-8") {
		delete(parameters, "charset")
	}
	if err != nil || kind != "application/json" || len(parameters) > 0 {
		return errors.New("its Content-Type is not application/json")
	}
	return nil
}

// SniffSize is how much of a body MayBeJSON looks at.
const SniffSize = 512

// MayBeJSON reports whether a server might parse a body as a JSON object. Many do whatever its type.
func MayBeJSON(header http.Header, body *bufio.Reader) bool {
	declared := strings.ToLower(strings.Join(header.Values("Content-Type"), ","))
	if strings.Contains(declared, "json") || len(header.Values("Content-Encoding")) > 0 {
		return true
	}
	// Lenient parsers pass over a byte order mark, and take UTF-16 and UTF-32.
	const passedOver = " \t\r\n\x00\xef\xbb\xbf\xfe\xff"
	for at := range SniffSize {
		start, err := body.Peek(at + 1)
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		if strings.IndexByte(passedOver, start[at]) < 0 {
			return start[at] == '{'
		}
	}
	return true
}

// unpacking bounds the decoders at work, each of which may take a window as large as a request.
var unpacking = make(chan struct{}, 2)

// Unpack undoes a body's Content-Encoding.
func (r *Reservation) Unpack(sent []byte, header http.Header) ([]byte, error) {
	encoding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ","))
	if encoding == "" || encoding == "identity" {
		return sent, nil
	}
	unpacking <- struct{}{}
	defer func() { <-unpacking }()
	packed := bytes.NewReader(sent)
	unpacked, err := unpacker(encoding, packed)
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()
	content, err := r.ReadAll(unpacked, 0)
	if err == nil && packed.Len() > 0 {
		return nil, errors.New("something follows its compressed body")
	}
	return content, err
}

func unpacker(encoding string, packed io.Reader) (io.ReadCloser, error) {
	switch encoding {
	case "gzip":
		return gzip.NewReader(packed)
	case "deflate":
		return zlib.NewReader(packed)
	case "zstd":
		decoder, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxBytes))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, fmt.Errorf("its Content-Encoding is %.20q, and only gzip, deflate and zstd can be read", encoding)
}
