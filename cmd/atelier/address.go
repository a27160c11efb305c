package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// confirmAddresses asks about each new address of the agent's model. With no terminal to ask on,
// it fails here, before a VM starts.
func confirmAddresses(ctx context.Context, project config.Project, request control.StartRequest) error {
	pending, err := agents.PendingAddresses(project, request)
	if err != nil {
		return err
	}
	for _, address := range pending {
		if !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
			return agents.NotConfirmed(address)
		}
		for _, row := range address.Rows() {
			fmt.Fprintf(os.Stderr, "%-13s%s\n", row[0], escape.Line(row[1]))
		}
		if !agrees(control.AddressWarning + "\nUse this address for " + escape.Line(address.Agent) + ", in every project?") {
			return errors.New("not started; take out " + address.From + " to go without it")
		}
		answer := control.AddressAnswer{Address: address, By: config.UserName()}
		if _, err := callProject(ctx, project, control.ConfirmAddress, answer); err != nil {
			return err
		}
	}
	return nil
}

func forgetAddresses() error {
	dirs, err := config.Locate()
	if err != nil {
		return err
	}
	forgotten, err := agents.ForgetAddresses(dirs)
	if err != nil {
		return err
	}
	for _, address := range forgotten {
		say("new sessions will ask about %s again", address)
		if err := recordForAll(dirs, "forget-address", address, ""); err != nil {
			return err
		}
	}
	if len(forgotten) == 0 {
		say("you have confirmed no address")
	}
	say("an address that one of your rules allows needs no confirmation; `atelier rules` lists those")
	return nil
}
