package egress

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"atelier/sessions/event"
)

var (
	// reserved holds what the standard library takes for public: "this network", carrier-grade
	// NAT, protocol assignments, benchmarking, class E and Teredo.
	reserved = prefixes("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", "2001::/32")
	// metadata holds where clouds keep a machine's credentials.
	metadata  = prefixes("169.254.0.0/16", "fe80::/10", "168.63.129.16/32", "100.100.100.200/32", "fd00:ec2::254/128", "fd20:ce::254/128")
	publicV6  = netip.MustParsePrefix("2000::/3")
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")

	interfaceAddresses = net.InterfaceAddrs
)

func prefixes(texts ...string) (parsed []netip.Prefix) {
	for _, text := range texts {
		parsed = append(parsed, netip.MustParsePrefix(text))
	}
	return parsed
}

func isMetadata(address netip.Addr) bool {
	return slices.ContainsFunc(metadata, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// specialUse says why an address is not an ordinary public one, or "" if it is.
func specialUse(address netip.Addr) string {
	contains := func(prefix netip.Prefix) bool { return prefix.Contains(address) }
	switch bytes := address.As16(); {
	case contains(nat64):
		return specialUse(netip.AddrFrom4([4]byte(bytes[12:])))
	case contains(sixToFour):
		return specialUse(netip.AddrFrom4([4]byte(bytes[2:6])))
	case isMetadata(address):
		return "a link-local or metadata address"
	case address.IsLoopback():
		return "a loopback address"
	case address.IsPrivate():
		return "a private address"
	case !address.IsGlobalUnicast(), address.Is6() && !contains(publicV6), slices.ContainsFunc(reserved, contains):
		return "a reserved address"
	}
	own, err := interfaceAddresses()
	if err != nil {
		return "perhaps one of the host's own addresses, which cannot be listed"
	}
	for _, candidate := range own {
		if network, ok := candidate.(*net.IPNet); ok && network.IP.Equal(address.AsSlice()) {
			return "one of the host's own addresses"
		}
	}
	return ""
}

// objectionTo is specialUse for a destination that the user's own settings may put on a private
// network. Not even such a one may be a cloud's metadata service.
func objectionTo(address netip.Addr, mayBePrivate bool) string {
	if mayBePrivate && !isMetadata(address) {
		return ""
	}
	return specialUse(address)
}

// checkAddress judges an address that an allowed name has led to. special is what objectionTo says of it.
func (s *Session) checkAddress(to netip.AddrPort, special string) error {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	if refused := s.checkAddressLocked(to, special); refused != nil {
		return refused
	}
	return nil
}

func (s *Session) checkAddressLocked(to netip.AddrPort, special string) *refusal {
	host := to.Addr().String()
	named := false
	for e := range s.entriesLocked {
		if !e.Deny && e.Rule.Covers(host, to.Port()) {
			named = true
		} else if e.barsAll(host, to.Port()) {
			return deniedBy(e)
		}
	}
	if special == "" || named {
		return nil
	}
	return &refusal{
		rule: event.PrivateAddress, reason: fmt.Sprintf("the name leads to %s, %s", host, special),
		remedy: fmt.Sprintf("If that is meant, your user can start the session with --resolve NAME=%s, or allow that address too.", to),
	}
}
