package explain

import (
	"cmp"
	"fmt"
	"net/netip"

	"atelier/guest/spec"
	"atelier/sessions/control"
	"atelier/sessions/event"
)

func (x *explanation) egress(e event.Event) {
	x.add("Tried", Summary(e))
	x.process(e)
	x.add("Decided by", decider(e), e.Reason)
	if e.Verdict != event.Deny {
		return
	}
	x.add("Fix", egressFix(e))
	if ecosystem := control.RemedyFor(e).Registry; ecosystem != "" && !e.DenyRule && control.Allowable(e) {
		x.Grant = &control.Grant{Key: "registries", Value: ecosystem, Line: fmt.Sprintf("registries = [%q]", ecosystem)}
		x.offerGrant()
	}
}

// decider says which rule, person or check decided.
func decider(e event.Event) string {
	code := e.Code()
	_, isCheck := checkFixes[code]
	switch {
	case e.Rule == "":
		return ""
	case e.DenyRule:
		return "The deny rule " + e.Rule
	case code == event.AllowedOnce || code == event.Refused || code == event.VendorRefused && e.By != "":
		return "An answer from " + cmp.Or(e.By, "the user")
	case code == event.Unanswered:
		return "Nobody: the question got no answer."
	case code == event.NoRule && control.RemedyFor(e).EachTime:
		return "Nobody was attached to be asked."
	case code == event.NoRule:
		return "The default: nothing leaves the VM without a rule."
	case isCheck && e.Verdict == event.Deny:
		return fmt.Sprintf("The gateway's %q check", e.Rule)
	case e.By != "":
		return "The rule " + e.Rule + ", from " + e.By
	}
	return "The rule " + e.Rule
}

// checkFixes says what to do about the gateway's checks, which no allow rule passes.
var checkFixes = map[event.Code]string{
	event.PrivateAddress: "If that address is meant, allow it as well, or start the session with --resolve NAME=IP:PORT.",
	event.NameMismatch:   "The program has to use one name for the connection, for TLS and in the Host header.",
	event.BadProtocol:    "A protocol other than HTTP needs a tcp://HOST:PORT rule.",
	event.SecretMisuse:   "Have the program send the secret's placeholder over HTTPS, and no other credential. A cloud's credential goes only with calls to a model.",
	event.SignedOut:      "Sign in again with atelier login AGENT. The session then goes on with the new sign-in.",
	event.WrongRegistry:  "The package has to come from where your own tools' settings say. Change those if they are wrong.",
	event.Frozen:         "Record it: run the same command in a session started with --registry-mode record.",
	event.Offline:        "Start the session without --offline.",
	event.OverLimit:      "Have the program send less at a time.",
	event.VendorRefused:  "The by-vendor event just before this one says what stopped it.",
	event.Unreadable:     "The program has to send the model one JSON object that every parser reads alike.",
	event.Paused:         "atelier resume lets work go on.",
}

func egressFix(e event.Event) string {
	code := e.Code()
	remedy := control.RemedyFor(e)
	allow := CommandLine([]string{"atelier", "allow", remedy.Rule})
	address, notAddress := netip.ParseAddrPort(e.Target)
	switch {
	case e.DenyRule:
		return "No allow rule outranks a deny rule. atelier rules lists where it comes from, and " +
			CommandLine([]string{"atelier", "rules", "remove", e.Rule}) + " removes one that you saved."
	case e.Protocol == "udp" || e.Protocol == "icmp":
		return "Only TCP leaves the VM. Use the service's TCP or HTTPS endpoint."
	case code == event.VendorRefused && remedy.Rule != "" && e.Remedy != nil:
		return "Run " + allow + " to let the vendor fetch it. The cage may then do the same."
	case e.Protocol == "dns" && (code == event.NameMismatch || code == event.BadProtocol):
		return "No rule allows this look-up. The program was told that there is no such record."
	case !control.Allowable(e):
		return cmp.Or(checkFixes[code], "atelier rules lists the rules and where each comes from.")
	case code == event.Handshake:
		return "Have the program trust " + spec.GatewayCertificate + ", or " + spec.JavaTrustStore + " if it is in Java. " +
			"Only if it pins certificates or has its roots built in, run " + allow + ": the gateway then cannot see what it sends."
	case remedy.Registry != "":
		return "Start the session again with --registry " + remedy.Registry + ". It allows reading packages, and nothing else."
	case remedy.Unread != "":
		return "This host could be your " + remedy.Unread + " registry, so the rule for the whole web leaves it out: that tool's settings could not be read. " +
			"atelier run --registry " + remedy.Unread + " -- true says why. Repair them and start the session again, or run " + allow + "."
	case remedy.EachTime:
		fix := "This uses your token, so it is a question each time. Stay attached, with atelier attach, while the session tries again."
		if remedy.Rule != "" {
			fix += " To allow it with no question, run " + allow + "."
		}
		return changedMind(e) + fix
	case notAddress == nil:
		return fmt.Sprintf("Connect by name. To reach a service on the host, run atelier allow --host-port %d, and connect to localhost.", address.Port())
	case remedy.Rule == "":
		return ""
	}
	return changedMind(e) + fmt.Sprintf("Run %s, or put allow = [%q] in atelier.toml. No restart is needed for the command.", allow, remedy.Rule)
}

func changedMind(e event.Event) string {
	if code := e.Code(); code == event.Refused || code == event.Revoked {
		return "You decided against it, and the session was told to carry on without it. Have you changed your mind? "
	}
	return ""
}
