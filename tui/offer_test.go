package tui

import (
	"context"
	"strings"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

func TestOneKeyAnswersTheOfferBeforeTheFirstSession(t *testing.T) {
	for key, accepted := range map[string]bool{"y": true, "n": false} {
		r, answers := newRig(t), make(chan control.OfferAnswer, 1)
		control.PendingOffer.Handle(r.mux, func(context.Context, control.Nothing) (*control.Offer, error) {
			return &control.Offer{Toolchains: []string{"pnpm@10"}, Registries: []string{"npm"}, Setup: "pnpm install"}, nil
		})
		control.AnswerOffer.Handle(r.mux, func(_ context.Context, answer control.OfferAnswer) (none control.Nothing, _ error) {
			answers <- answer
			return none, nil
		})
		r.open(100, 24, Options{Start: &control.StartRequest{}})
		r.see("Set this project up?", "pnpm@10", "read-only", "pnpm install")
		if r.program("1") != nil {
			t.Error("the session started before the answer")
		}
		r.press(key)
		r.see("shell$")
		if answer := <-answers; answer.Accepted != accepted || answer.Offer.Setup != "pnpm install" {
			t.Errorf("%s gave %+v", key, answer)
		}
	}
}

func TestAnOldKernelIsNamed(t *testing.T) {
	r := newRig(t).open(120, 24, Options{})
	r.change(func(s *control.State) { s.OldKernelDays = 45 })
	r.see("kernel 45 days old: atelier image update")
}

func TestAPushCanOnlyBeAllowedOnce(t *testing.T) {
	r := newRig(t).open(120, 30, Options{Start: &control.StartRequest{}})
	r.see("shell$")
	push := event.Event{Kind: event.Egress, Session: "1", Protocol: "https", Method: "POST", Target: "github.com:443", Args: "push fix in acme/app"}
	r.change(func(s *control.State) {
		s.Egress = control.EgressState{Questions: []control.Question{{ID: 1, Attempt: push, EachTime: true}}}
	})
	r.see("1 waiting for you")
	r.press(prefix + "e")
	r.see("push fix in acme/app", "Once: this request alone")
	if strings.Contains(r.text(), "Always") {
		t.Error(r.text())
	}
}
