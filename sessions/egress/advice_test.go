package egress

import (
	"net/url"
	"strings"
	"testing"

	"atelier/sessions/event"
)

func TestOnlyAPrivateAddressIsAdvisedToResolve(t *testing.T) {
	for code, advised := range map[event.Code]bool{event.PrivateAddress: true, event.WrongRegistry: false} {
		if err := WithAdvice(&url.Error{Err: refuse(code, "no")}); strings.Contains(err.Error(), "--resolve") != advised {
			t.Errorf("%s: %v", code, err)
		}
	}
}
