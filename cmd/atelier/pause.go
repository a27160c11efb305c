package main

import (
	"github.com/spf13/cobra"

	"atelier/guest/rpc"
	"atelier/sessions/config"
	"atelier/sessions/control"
)

func init() {
	decide := func(method rpc.Method[string, control.Nothing]) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, _ []string) error {
			client, err := running()
			if err == nil {
				_, err = method.Call(cmd.Context(), client, config.UserName())
			}
			return err
		}
	}
	add(sessionGroup, &cobra.Command{Use: "pause", Short: "Freeze every cage, and cut egress and live apply", Args: cobra.NoArgs, RunE: decide(control.PauseAll)})
	add(sessionGroup, &cobra.Command{Use: "resume", Short: "Go on after a pause, yours or a tripwire's", Args: cobra.NoArgs, RunE: decide(control.Resume)})

	mode := sessionFlags.String("tripwire", "", "what a scan or an escape hunt causes: `pause` (the default) or alert")
	onRequest = append(onRequest, func(_ config.Project, request *control.StartRequest) error {
		if *mode == "" {
			return nil
		}
		chosen, err := choices("--tripwire", []string{*mode}, "pause", "alert")
		if err == nil {
			request.Tripwire = chosen[0]
		}
		return err
	})
}
