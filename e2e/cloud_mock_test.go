//go:build linux

package e2e

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	endian "encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

// The made-up credentials of the clouds. holdsRealKey finds each secret.
const (
	awsKeyID, awsSessionToken = "ASIAMOCKMOCKMOCKMOCK", "sk-real-session/token+="
	googleRefreshToken        = "sk-real-refresh-token"
	googleTokenStart          = "sk-real-minted-"
)

// cloudMock is Bedrock, Vertex and Azure in front of the mock model. It turns down a request whose credential is wrong.
type cloudMock struct {
	*vendor
	minted, turnedDown atomic.Int32
}

func (p *project) serveClouds() *cloudMock {
	c := &cloudMock{vendor: newVendor()}
	c.mock = p.serve(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.URL.Path == "/token" && r.FormValue("refresh_token") == googleRefreshToken {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token": "%s%d", "token_type": "Bearer", "expires_in": 3600}`, googleTokenStart, c.minted.Add(1))
			return
		}
		if !c.accepts(r, body) {
			c.turnedDown.Add(1)
			http.Error(w, `{"message": "the credential is wrong"}`, http.StatusForbidden)
			return
		}
		c.answer(w, r)
	})
	return c
}

func (c *cloudMock) accepts(r *http.Request, body []byte) bool {
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch {
	case strings.HasSuffix(r.Host, ".amazonaws.com"):
		valid := isSignedForBedrock(r, body, strings.Split(r.Host, ".")[1])
		r.Header.Set("Authorization", awsKeyID) // a signature differs each time, so the vendor notes the key
		return valid
	case strings.HasSuffix(r.Host, ".googleapis.com"):
		return bearer == fmt.Sprint(googleTokenStart, c.minted.Load()) && r.Header.Get("X-Goog-User-Project") == "billed"
	}
	return r.Header.Get("X-Api-Key")+bearer == realKey
}

func (c *cloudMock) answer(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	switch body := c.read(r); {
	case path == "/inference-profiles":
		fmt.Fprint(w, `{"inferenceProfileSummaries": []}`)
	case strings.HasSuffix(path, "/invoke-with-response-stream"):
		events := httptest.NewRecorder()
		c.anthropic(events, body)
		writeEventStream(w, events.Body.String())
	case strings.HasSuffix(path, ":streamRawPredict"), strings.HasSuffix(path, "/messages") && strings.Contains(body, `"stream":true`):
		c.anthropic(w, body)
	case strings.HasSuffix(path, "/invoke"), strings.HasSuffix(path, ":rawPredict"), strings.HasSuffix(path, "/messages"):
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Here."}], "usage": {"input_tokens": 1, "output_tokens": 1}}`)
	case strings.HasSuffix(path, "/responses"):
		stream(w, c.openAI(body)...)
	case strings.HasSuffix(path, "enerateContent"):
		c.google(w, body, strings.Contains(path, ":stream"))
	default:
		http.NotFound(w, r)
	}
}

var awsAuthorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=` + awsKeyID + `/\S+, SignedHeaders=(\S+), Signature=(\w+)$`)

// isSignedForBedrock works out Signature Version 4 from its specification, with no help from the SDK.
func isSignedForBedrock(r *http.Request, body []byte, region string) bool {
	claimed := awsAuthorization.FindStringSubmatch(r.Header.Get("Authorization"))
	date := r.Header.Get("X-Amz-Date")
	if claimed == nil || len(date) < 8 || r.Header.Get("X-Amz-Security-Token") != awsSessionToken {
		return false
	}
	// The path is encoded once more than it is on the wire.
	path, _, _ := strings.Cut(r.RequestURI, "?")
	canonical := []string{r.Method, strings.ReplaceAll(url.QueryEscape(path), "%2F", "/"), r.URL.Query().Encode()}
	for name := range strings.SplitSeq(claimed[1], ";") {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		canonical = append(canonical, name+":"+strings.Join(strings.Fields(value), " "))
	}
	canonical = append(canonical, "", claimed[1], fmt.Sprintf("%x", sha256.Sum256(body)))
	scope := []string{date[:8], region, "bedrock", "aws4_request"}
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, strings.Join(scope, "/"), sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
	key := []byte("AWS4" + realKey)
	for _, part := range append(scope, toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == claimed[2]
}

// writeEventStream sends server-sent events in the binary frames of AWS.
func writeEventStream(w http.ResponseWriter, events string) {
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	var headers []byte
	for _, header := range [][2]string{{":event-type", "chunk"}, {":content-type", "application/json"}, {":message-type", "event"}} {
		const isText = 7
		headers = slices.Concat(headers, []byte{byte(len(header[0]))}, []byte(header[0]), []byte{isText, 0, byte(len(header[1]))}, []byte(header[1]))
	}
	withChecksum := func(data []byte) []byte { return endian.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)) }
	for line := range strings.Lines(events) {
		if data, isData := strings.CutPrefix(line, "data: "); isData {
			payload := []byte(encoded(object{"bytes": []byte(data)}))
			prelude := endian.BigEndian.AppendUint32(nil, uint32(len(headers)+len(payload)+16))
			prelude = endian.BigEndian.AppendUint32(prelude, uint32(len(headers)))
			_, _ = w.Write(withChecksum(slices.Concat(withChecksum(prelude), headers, payload)))
		}
	}
}
