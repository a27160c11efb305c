package forge

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// Git LFS asks the repository where its files are, and then fetches each from a server that holds
// everybody's. A cage may fetch the very addresses that GitHub has given it, and nothing else there.
const (
	lfsBatch = "/info/lfs/objects/batch"
	// maxBatchAnswer is ample for the hundred files that git-lfs asks about at once.
	maxBatchAnswer = 4 << 20
	maxLFSLinks    = 8192
)

func (a *Access) isLFSBatch(q rule.Request) bool {
	rest, ours := a.below(q.Path, "/")
	return ours && q.Scheme == rule.HTTPS && q.Host == gitHost && q.Port == 443 && strings.TrimPrefix(rest, ".git") == lfsBatch
}

func (a *Access) isLFSDownload(q rule.Request) bool {
	return q.Method == http.MethodGet && !q.Body && a.lfsLinks.Contains(q.URL().String())
}

// lfsDownloader sends a link's server the headers that GitHub named, and none that could carry the cage's data.
type lfsDownloader struct {
	named map[string]string
	next  http.RoundTripper
}

var resumeAt = lazy.Regexp(`^bytes=[0-9]{1,12}-[0-9]{0,12}$`)

func (d lfsDownloader) RoundTrip(r *http.Request) (*http.Response, error) {
	out := r.Clone(r.Context())
	out.Header = http.Header{"User-Agent": {"atelier"}}
	if part := r.Header.Get("Range"); resumeAt().MatchString(part) {
		out.Header.Set("Range", part)
	}
	for name, value := range d.named {
		out.Header.Set(name, value)
	}
	return d.next.RoundTrip(out)
}

// lfsWatcher carries a batch request, and notes the links in its answer.
type lfsWatcher struct {
	access *Access
	next   http.RoundTripper
}

func (w lfsWatcher) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := w.next.RoundTrip(r)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	var read bytes.Buffer
	var answer struct {
		Objects []struct {
			Actions struct {
				Download struct {
					Href   string
					Header map[string]string
				}
			}
		}
	}
	// git-lfs reports an answer that cannot be read.
	_ = json.NewDecoder(io.TeeReader(io.LimitReader(response.Body, maxBatchAnswer), &read)).Decode(&answer)
	for _, object := range answer.Objects {
		w.access.lfsLinks.Add(object.Actions.Download.Href, object.Actions.Download.Header)
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&read, response.Body), response.Body}
	return response, nil
}
