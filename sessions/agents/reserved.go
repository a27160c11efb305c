package agents

// Reserves reports whether a variable names the agent's credential, or says where that goes.
// Only the user's own shell and the agent's own settings may set those.
func (p *Preset) Reserves(name string) bool { return p.follows(name, nil) }
