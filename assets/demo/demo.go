// Package demo holds the sample project, the scripted agent and the script of `atelier demo`.
package demo

import "embed"

var (
	// Project has the sample project in the folder "project".
	//go:embed project
	Project embed.FS
	// Agent is a Python program.
	//go:embed agent.py
	Agent []byte
	// Script has the request and the steps.
	//go:embed script.toml
	Script []byte
)
