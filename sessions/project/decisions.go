package project

import (
	"context"
	"fmt"
	"strings"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
	"atelier/sessions/toolbox"
)

// SaveRule stores a rule for every session of the project.
func (p *Project) SaveRule(r rule.Rule, deny bool, by string) error {
	if err := p.config.SaveRule(r, deny); err != nil {
		return err
	}
	p.RecordRule("", r, deny, by)
	return nil
}

// RecordRule journals a new rule of one session, or with none named of the project.
func (p *Project) RecordRule(session string, r rule.Rule, deny bool, by string) {
	verdict := event.Allow
	if deny {
		verdict = event.Deny
	}
	p.Record(event.Event{Kind: event.Operator, Session: session, Action: string(verdict), Rule: r.String(), By: by})
}

// AllowRegistry lets every session of the project read an ecosystem's registries.
func (p *Project) AllowRegistry(ecosystem, by string) error {
	if err := p.config.Grant("registries", ecosystem); err != nil {
		return err
	}
	p.Record(event.Event{Kind: event.Operator, Action: "grant", Reason: fmt.Sprintf("registries = [%q]", ecosystem), By: by})
	return nil
}

// Untrusted returns the project's file if it waits to be accepted.
func (p *Project) Untrusted(context.Context, control.Nothing) (*control.Proposal, error) {
	loaded, err := p.config.Load()
	return (*control.Proposal)(loaded.Untrusted), err
}

// Trust accepts the project's file, if it is still what the user saw.
func (p *Project) Trust(request control.TrustRequest) error {
	if err := p.config.Accept(request.Digest); err != nil {
		return err
	}
	p.Record(event.Event{Kind: event.Operator, Action: "trust", Target: config.FileName, Reason: "SHA-256 " + request.Digest, By: request.By})
	return nil
}

// PendingOffer returns the toolchains and set-up that the user has not been asked about.
func (p *Project) PendingOffer(context.Context, control.Nothing) (*control.Offer, error) {
	return toolbox.PendingOffer(p.config)
}

// AnswerOffer stores the user's answer to an offer.
func (p *Project) AnswerOffer(_ context.Context, answer control.OfferAnswer) (none control.Nothing, _ error) {
	if err := toolbox.Answer(p.config, answer); err != nil {
		return none, err
	}
	decision := event.Event{Kind: event.Operator, Action: "decline-offer", By: config.UserName()}
	if answer.Accepted {
		decision.Action = "accept-offer"
	}
	var terms []string
	for _, row := range answer.Offer.Rows() {
		terms = append(terms, strings.ToLower(row[0])+": "+row[1])
	}
	decision.Reason = strings.Join(terms, "; ")
	p.Record(decision)
	return none, nil
}

// WithdrawOffer turns the offer down, and takes back an earlier yes.
func (p *Project) WithdrawOffer(_ context.Context, by string) (none control.Nothing, _ error) {
	if err := toolbox.Withdraw(p.config); err != nil {
		return none, err
	}
	p.Record(event.Event{Kind: event.Operator, Action: "decline-offer", Reason: "the toolchains and set-up that the project's files call for", By: by})
	return none, nil
}

// PendingAddresses returns the addresses of models that the user must confirm before a start.
func (p *Project) PendingAddresses(_ context.Context, request control.StartRequest) ([]control.ModelAddress, error) {
	return agents.PendingAddresses(p.config, request)
}

// ConfirmAddress stores the user's yes to a model's address, for all projects.
func (p *Project) ConfirmAddress(_ context.Context, answer control.AddressAnswer) (none control.Nothing, _ error) {
	if err := agents.Confirm(p.config.Dirs, answer.Address); err != nil {
		return none, err
	}
	p.Record(event.Event{Kind: event.Operator, Action: "confirm-address", Target: answer.Address.URL, Reason: "from " + answer.Address.From, By: answer.By})
	return none, nil
}
