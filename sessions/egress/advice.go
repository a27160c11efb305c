package egress

import (
	"crypto/tls"
	"errors"
	"fmt"

	"atelier/sessions/event"
)

// WithAdvice adds to the failure of a request of the host's own the flag that may mend it.
func WithAdvice(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w (--upstream-ca adds a root)", err)
	}
	if refused, is := errors.AsType[*refusal](err); is && refused.rule == event.PrivateAddress {
		return fmt.Errorf("%w (if that is meant, give --resolve NAME=IP:PORT)", err)
	}
	return err
}
