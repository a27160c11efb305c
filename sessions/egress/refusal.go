package egress

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/kballard/go-shellquote"

	"atelier/sessions/control"
	"atelier/sessions/egress/registry"
	"atelier/sessions/event"
)

// refusal is a decision of the gateway's against a flow, as opposed to a failure of the network or the server.
type refusal struct {
	// rule is the deciding rule, or the event.Code of the check that failed.
	rule   string
	reason string
	by     string
	// remedy says what the user can do, where an allow rule is not the answer.
	remedy string
	// allowable says that an allow rule is the answer.
	allowable bool
	// denyRule says that rule is one of the user's deny rules.
	denyRule bool
	status   int // 403 unless set
}

// doNotRetry is the remedy for what the user has refused. Any other would make the agent ask them again.
const doNotRetry = "Carry on without it: do not retry, ask for it again, or look for another way to it."

func (r *refusal) Error() string { return r.reason }

func refuse(code event.Code, format string, args ...any) *refusal {
	return &refusal{rule: code, reason: fmt.Sprintf(format, args...)}
}

// SignedOut is the error for a secret whose sign-in has ended. The program gets a refusal, where
// any other error would be a server's failure, which agents retry for minutes.
func SignedOut(reason string) error {
	return &refusal{rule: event.SignedOut, reason: reason, remedy: "Trying again does not help until your user has done that."}
}

func deniedBy(e *entry) *refusal {
	why := "Your user denied this on purpose. "
	if e.Source == ByOwnAddress {
		why = "Your user's model is at another address, so its vendor is closed. "
	}
	return &refusal{rule: e.text, denyRule: true, reason: "denied by a rule from " + e.Source, remedy: why + doNotRetry}
}

func noRule() *refusal {
	return &refusal{rule: event.NoRule, reason: "no rule allows it", allowable: true}
}

func offline() *refusal {
	return &refusal{rule: event.Offline, reason: "this session is offline", remedy: "Your user started it with --offline."}
}

func overLimit(limit int, what string) *refusal {
	return &refusal{
		rule: event.OverLimit, reason: fmt.Sprintf("over the limit of %d %s", limit, what),
		remedy: "Try again with fewer at a time.", status: http.StatusTooManyRequests,
	}
}

// explain is the body of the response to a refused request, written for the agent that reads it.
func (r *refusal) explain(attempt event.Event, eachTime bool) string {
	var text strings.Builder
	path, _, _ := strings.Cut(attempt.Path, "?")
	fmt.Fprintf(&text, "Atelier refused %s %s://%s%s: %s.\n", attempt.Method, attempt.Protocol, attempt.Target, path, r.reason)
	text.WriteString("This comes from the sandbox's gateway, not from the server.\n")
	if r.allowable {
		text.WriteString(howToAllow(attempt, eachTime) + "\n")
	}
	if r.remedy != "" {
		text.WriteString(strings.TrimSuffix(r.remedy, "\n") + "\n")
	}
	return text.String()
}

func howToAllow(attempt event.Event, eachTime bool) string {
	switch remedy := control.RemedyFor(attempt); {
	case eachTime:
		return fmt.Sprintf("Your user is asked each time you want to %s. Have them attach with `atelier attach`, then try again.", attempt.Args)
	case remedy.Registry != "":
		return "This is a package registry. " + restartWith(registry.Kind(remedy.Registry))
	case remedy.Rule != "":
		return "If you need it, ask your user to allow it in Atelier's Egress pane, or to run outside the sandbox:\n  " +
			shellquote.Join("atelier", "allow", remedy.Rule)
	}
	return "No rule can name just this request. Send it with a short path that has no dot segment or doubled slash."
}

func restartWith(ecosystem registry.Kind) string {
	return "If you need it, ask your user to start the session again with:\n  --registry " + string(ecosystem)
}
