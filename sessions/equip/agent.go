package equip

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/agents"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
	"atelier/sessions/plan"
)

// Agent is a session's preset, with the way to its models.
type Agent struct {
	preset *agents.Preset
	access *agents.Access
	// signingIn is set for `atelier login`, which needs nothing of the user's set-up.
	signingIn bool
	// works is false for a sign-in, and for a command that only asks for a version or help.
	works bool
	// musl says which C library the cage has, once its layers are known.
	musl bool
}

// ChooseAgent finds the preset that a session's command or its --agent names, and adds its rules
// and credentials to the plan. It returns nil where there is none.
func (e *Equipment) ChooseAgent(ctx context.Context, p *plan.Plan) (*Agent, error) {
	choice, err := agents.Choose(e.w.Config.Dirs, p.Request, p.Hidden)
	if err != nil || choice.Preset == nil {
		return nil, err
	}
	preset := choice.Preset
	a := &Agent{preset: preset, access: preset.NoAccess(), signingIn: choice.SigningIn, works: choice.NeedsModel()}
	if preset.Untested {
		p.AddNotes("the preset of " + preset.Name + " has not been tested with the real program")
	}
	if choice.NeedsModel() {
		a.access, err = preset.FindAccess(e.w.Config, p.Host.Until(ctx), choice.Options.Allow)
		if err != nil {
			return nil, err
		}
	}
	if !choice.Options.Offline {
		if err := a.access.CheckAccount(ctx); err != nil {
			return nil, err
		}
	}
	if err := e.addAccess(p, a); err != nil {
		return nil, err
	}
	if !choice.Starts {
		return a, nil
	}
	hasCredential := len(a.access.Keys) > 0 || a.access.Login != nil
	if !hasCredential && len(preset.VendorKeys()) > 0 && !choice.Flagged && choice.NeedsModel() {
		return nil, preset.NoCredential()
	}
	p.Open.Command = preset.CommandLine(p.Request.Command[1:])
	p.StartsAgent = true
	return a, nil
}

// AddAgentRules is ChooseAgent for a self-test, where --agent adds the preset's rules and no credential.
func (e *Equipment) AddAgentRules(p *plan.Plan) error {
	if p.Request.Agent == "" {
		return nil
	}
	preset, err := agents.Load(e.w.Config.Dirs, p.Request.Agent)
	if err != nil {
		return err
	}
	preset.AddRules(&p.Policy)
	return nil
}

// addAccess adds the agent's rules and credentials to the session's policy.
func (e *Equipment) addAccess(p *plan.Plan, a *Agent) error {
	a.preset.AddRules(&p.Policy)
	if a.access.TakesSignIn() {
		signIn := &agents.SignIn{Account: a.preset.Account(e.w.Config), ForUser: a.signingIn, Transport: e.w.Network.Transport(p.ID)}
		signIn.Join(&p.Policy)
	}
	for _, key := range a.access.Keys {
		for _, binding := range key.Bindings() {
			secret, err := secretFor(p, a, key, binding)
			if err != nil {
				return err
			}
			secret.Unencrypted = key.Unencrypted()
			secret.Only = key.Only
			p.Policy.Secrets = append(p.Policy.Secrets, secret)
		}
	}
	a.access.AddRules(&p.Policy)
	p.AddNotes(a.access.Notes()...)
	return nil
}

func secretFor(p *plan.Plan, a *Agent, key agents.FoundKey, binding rule.Binding) (egress.Secret, error) {
	switch {
	case key.Cloud != nil:
		// NewSecret refuses a value that the command or --env would carry into the cage.
		for _, value := range a.access.Secrets() {
			if _, err := p.NewSecret(binding, value); err != nil {
				return egress.Secret{}, err
			}
		}
		return egress.NewCloudSecret(binding, *key.Cloud), nil
	case key.IsDummy():
		return egress.NewDummySecret(binding, key.Value), nil
	}
	return p.NewSecret(binding, key.Value)
}

// launchers is in the home, and has a folder for each preset.
const launchers = ".local/state/atelier/launchers"

// searchPath is the cage's PATH so far.
func searchPath(p *plan.Plan) string {
	for _, pair := range slices.Backward(p.Open.Env) {
		if value, found := strings.CutPrefix(pair, "PATH="); found {
			return value
		}
	}
	return spec.SearchPath
}

// AddAgentSetup copies the user's settings for an agent into the cage, without their secrets.
func (e *Equipment) AddAgentSetup(ctx context.Context, p *plan.Plan, a *Agent) error {
	if a == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(a.preset.Env)) {
		if _, chosen := p.Chosen(name); !chosen || !a.preset.IsDefault(name) {
			p.AddEnv(name + "=" + a.preset.Env[name])
		}
	}
	p.AddEnv(a.access.Env()...)
	if err := e.updateSubscription(ctx, p, a); err != nil {
		return err
	}
	host := p.Host
	if a.signingIn {
		host = e.w.Config.Host([]string{})
	}
	placeholders := map[string]string{}
	for _, secret := range p.Policy.Secrets {
		placeholders[secret.Name] = secret.Placeholder
	}
	setUp, err := a.access.Gather(host, placeholders)
	if err != nil {
		return err
	}
	p.AddNotes(setUp.Notes()...)
	for _, reason := range setUp.LeftOut {
		e.w.Record(event.Event{Kind: event.Session, Session: p.ID, Action: "left-out", Reason: reason})
	}
	if a.works {
		if err := e.addServers(ctx, p, a, setUp.Servers); err != nil {
			return err
		}
	}
	var inHome []agents.Copy
	if script := a.preset.Launcher; script != "" {
		inHome = append(inHome, agents.Copy{Path: path.Join(launchers, a.preset.Name, path.Base(a.preset.Command[0])), Content: []byte(script), Executable: true})
		p.AddEnv("PATH=" + path.Join(spec.Home, launchers, a.preset.Name) + ":" + searchPath(p))
	}
	for _, file := range setUp.Files {
		if notice := p.Open.Folders.Notice(); notice != "" && file.Path == a.preset.Instructions {
			file.Content = append(file.Content, "\n"+notice...)
		}
		if path.IsAbs(file.Path) {
			p.AddFile(file.Path, file.Content)
		} else {
			inHome = append(inHome, file)
		}
	}
	if err := e.fillHome(ctx, p.Open.Workspace, a.preset.Name, inHome); err != nil {
		return fmt.Errorf("copy your settings for %s into the VM: %w", a.preset.Name, err)
	}
	return nil
}

// updateSubscription asks the vendor which plan the user's sign-in has, if that is due.
func (e *Equipment) updateSubscription(ctx context.Context, p *plan.Plan, a *Agent) error {
	account := a.preset.Account(e.w.Config)
	if a.access.Login == nil || !account.ProfileDue() {
		return nil
	}
	transport, done, err := e.w.Network.EarlyTransport(p)
	if err != nil {
		return err
	}
	defer done()
	if err := account.UpdateProfile(ctx, transport); err != nil && a.access.Login.Profile == nil {
		p.AddNotes(fmt.Sprintf("your plan is not known, so %s may pick a smaller model: %v", a.preset.Summary, err))
	}
	a.access.Login, err = account.Placeholder()
	return err
}
