package model

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// descriptive are the headers that say who is calling. Codex's names the project's git remotes.
var descriptive = []string{"referer", "httpreferer", "origin", "useragent", "xcodexturnmetadata"}

// ReadHeaders returns the addresses in a request's headers. Gateways such as Helicone and Portkey
// send the request on to one.
func ReadHeaders(header http.Header) ([]Contact, error) {
	r := &reader{seen: map[string]bool{}}
	for _, written := range slices.Sorted(maps.Keys(header)) {
		name, _ := fold(written) // net/http takes only ASCII
		for _, value := range header[written] {
			if slices.Contains(descriptive, name) || !mayHoldAddress(name, value) {
				continue
			}
			q, err := parseURL(value)
			// A server may split a header into several values.
			if err != nil || strings.ContainsAny(value, ", ") {
				return nil, fmt.Errorf("its header %.40s may name an address, and is not one plain http(s) URL", written)
			}
			q.Method = http.MethodPost
			q.Body = true
			if err := r.add(Contact{Request: q, Purpose: "send it the request"}); err != nil {
				return nil, err
			}
		}
	}
	return r.found.Contacts, nil
}

func mayHoldAddress(name, value string) bool {
	escapedJSON := strings.HasPrefix(value, "{") && strings.Contains(value, `\`)
	return strings.Contains(value, "://") || escapedJSON || holdsAddress(name) && strings.ContainsAny(value, ".:")
}
