package rule

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"atelier/sessions/lazy"
)

// Pattern is a canonical host, or "*." and a domain for the hosts below that domain.
type Pattern string

// WholeWeb is the host of the rule "GET,HEAD *". It matches nothing: see AllowsOnWeb and Bars.
const WholeWeb Pattern = "*"

// WholeWebOpens says what that rule lets a hostile agent do.
const WholeWebOpens = "the whole web may be read, so what a cage can read can leave in a URL, to any site; hosts with a secret and registries stay closed"

// Matches takes a canonical host.
func (p Pattern) Matches(host string) bool {
	if suffix, wild := strings.CutPrefix(string(p), "*"); wild {
		if p == WholeWeb {
			return false
		}
		return strings.HasSuffix(host, suffix)
	}
	return string(p) == host
}

var (
	hostName = lazy.Regexp(`^([a-zA-Z0-9_-]{1,63}\.)*[a-zA-Z0-9_-]{1,63}$`)
	// C libraries read a name that ends in a number, such as 0x7f.1, as an address.
	numeric = lazy.Regexp(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// CanonicalHost returns the one spelling of a name or an address.
func CanonicalHost(host string) (string, error) {
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	name := strings.TrimSuffix(host, ".")
	if len(name) > 253 || !hostName().MatchString(name) || numeric().MatchString(strings.ToLower(name)) {
		return "", fmt.Errorf("%.80q is not a host name or an address", host)
	}
	return strings.ToLower(name), nil
}

// ParseAuthority reads HOST[:PORT], where the host may be a pattern. No port gives 0.
func ParseAuthority(authority string) (Pattern, uint16, error) {
	host := authority
	port := uint16(0)
	_, notAddress := netip.ParseAddr(authority)
	if colon := strings.LastIndexByte(authority, ':'); notAddress != nil && colon > strings.LastIndexByte(authority, ']') {
		var err error
		if port, err = ParsePort(authority[colon+1:]); err != nil {
			return "", 0, err
		}
		host = authority[:colon]
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	pattern, err := parsePattern(host)
	return pattern, port, err
}

// ParsePort reads a TCP port.
func ParsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%.20q is not a port from 1 to 65535", text)
	}
	return uint16(port), nil
}

func parsePattern(text string) (Pattern, error) {
	domain, wild := strings.CutPrefix(text, "*.")
	switch {
	case strings.Contains(domain, "*"):
		return "", errors.New("* stands only for the subdomains of a domain, as in *.example.com")
	case strings.Contains(domain, ","):
		return "", errors.New("give each host a rule of its own")
	}
	if ascii, err := idna.Lookup.ToASCII(domain); err == nil {
		domain = ascii
	}
	host, err := CanonicalHost(domain)
	if err != nil || !wild {
		return Pattern(host), err
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return "", errors.New("an address has no subdomains")
	}
	return Pattern("*." + host), nil
}
