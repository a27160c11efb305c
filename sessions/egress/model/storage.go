package model

import (
	"encoding/base64"
	"errors"
	"net/url"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// A cloud reads a bucket with the caller's credentials. A rule for the storage service's real host
// was written for requests that have none, so a bucket is judged under a name that no server can have.

var (
	storageURL = lazy.Regexp(`^(gs|s3)://([a-z0-9][a-z0-9._-]*)(/[^\x00-\x1f\x7f\\]*)?$`)
	// storageHost matches the hosts at which buckets have https:// addresses, and takes the bucket if the host has it.
	storageHost = lazy.Regexp(`^(?:(.+)\.)?(?:(storage(?:\.[a-z0-9-]+)*\.(?:googleapis|google)\.com)|s3(?:[.-][a-z0-9-]+)*\.amazonaws\.com)$`)
)

func inBucket(text string) bool {
	return strings.HasPrefix(text, "gs://") || strings.HasPrefix(text, "s3://")
}

// mayNameBucket is for the members that hold a place in a bucket and do not end like an address, such as outputUriPrefix.
func mayNameBucket(name string) bool {
	return strings.Contains(name, "uri") || strings.Contains(name, "gcs") || strings.Contains(name, "s3")
}

// isInput reports whether a member of the named object is one that a cloud is known only to read.
func isInput(object, name string) bool {
	return name == "fileuri" || name == "url" || name == "uri" && object == "s3location"
}

// bucketContact turns gs://BUCKET/NAME into a request to BUCKET.gs.invalid/NAME, and s3:// likewise.
// Unless it is known to be only read, the cloud may write there.
func bucketContact(text string, onlyRead bool) (Contact, error) {
	unclear := errors.New("an address in it does not name one bucket plainly")
	parts := storageURL().FindStringSubmatch(text)
	if parts == nil {
		return Contact{}, unclear
	}
	name := url.URL{Path: parts[3]}
	q, err := parseURL("https://" + parts[2] + "." + parts[1] + ".invalid" + name.EscapedPath())
	if err != nil {
		return Contact{}, unclear
	}
	q.Method = "GET"
	if !onlyRead {
		q.Method = "PUT"
		q.Body = true
	}
	return Contact{Request: q, Purpose: "use " + text + " in cloud storage, with your credentials"}, nil
}

// Buckets returns a further Contact for each one that is the https:// address of something in a bucket.
func (r Request) Buckets() (buckets []Contact, err error) {
	for _, contact := range r.Contacts {
		if address := bucketAddress(contact.Request); address != "" {
			bucket, err := bucketContact(address, !contact.Body)
			if err != nil {
				return nil, err
			}
			buckets = append(buckets, bucket)
		}
	}
	return buckets, nil
}

func bucketAddress(q rule.Request) string {
	parts := storageHost().FindStringSubmatch(q.Host)
	if parts == nil {
		return ""
	}
	scheme := "s3://"
	if parts[2] != "" {
		scheme = "gs://"
	}
	if _, climbs := q.Segments(); climbs {
		return scheme // which names no bucket
	}
	path, _ := url.PathUnescape(q.Path) // it comes from a parsed URL
	return scheme + strings.TrimPrefix(parts[1]+path, "/")
}

// addEncoded reads the request that Bedrock's count-tokens carries in base64.
func (r *reader) addEncoded(text string) error {
	body, err := base64.StdEncoding.DecodeString(text)
	if err != nil || r.encoded {
		return errors.New("the request inside it is not base64 of a plain request")
	}
	inner, err := read("", body, true)
	if err != nil {
		return err
	}
	r.unbounded(inner.Unbounded)
	if inner.OpensPages() {
		r.unbounded("web_search")
	}
	for _, contact := range inner.Contacts {
		if err := r.add(contact); err != nil {
			return err
		}
	}
	return nil
}
