//go:build linux

package tunnel

import (
	"net/netip"
	"testing"
)

func TestAnAddressThatARuleNamesStandsForItself(t *testing.T) {
	n := names{addresses: map[string]netip.Addr{}, byAddress: map[netip.Addr]string{}}
	taken := n.addressOf("early.test")
	next := taken.Next()
	n.setReal(map[netip.Addr]bool{taken: true, next: true})
	for _, name := range []string{"late.test", "early.test"} {
		if address := n.addressOf(name); n.hostOf(address) != name || !madeUp.Contains(address) {
			t.Errorf("%s has the address %s, which leads to %s", name, address, n.hostOf(address))
		}
	}
	for _, address := range []netip.Addr{taken, next} {
		if host := n.hostOf(address); host != address.String() {
			t.Errorf("%s leads to %s", address, host)
		}
	}
}
