package sessions

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/agents"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/event"
)

// agent is a session's preset, with the way to its models.
type agent struct {
	*agents.Preset
	access *agents.Access
	// signingIn is set for `atelier login`, which needs nothing of the user's set-up.
	signingIn bool
}

// chooseAgent gives a session the preset that its command or its flag names, and that preset's rules.
func chooseAgent(_ context.Context, s *session) error {
	choice, err := agents.Choose(s.w.Project.Dirs, s.request, s.hidden)
	if err != nil || choice.Preset == nil {
		return err
	}
	preset := choice.Preset
	s.agent = &agent{Preset: preset, access: preset.NoAccess(), signingIn: choice.SigningIn}
	if preset.Untested {
		s.notes = append(s.notes, "the preset of "+preset.Name+" has not been tested with the real program")
	}
	if choice.NeedsModel() {
		if s.agent.access, err = preset.FindAccess(s.w.Project, s.host, choice.Options.Allow); err != nil {
			return err
		}
	}
	if err := s.agent.join(s); err != nil || !choice.Starts {
		return err
	}
	access := s.agent.access
	if len(access.Keys) == 0 && access.Login == nil && len(preset.VendorKeys()) > 0 && !choice.Flagged && choice.NeedsModel() {
		return preset.NoCredential()
	}
	s.open.Command = preset.CommandLine(s.request.Command[1:])
	return nil
}

// takeAgentsRules is chooseAgent for a stage, where --agent brings the preset's rules and nothing else.
func takeAgentsRules(_ context.Context, s *session) error {
	name, err := s.request.Agent, error(nil)
	if err != nil || name == "" {
		return err
	}
	preset, err := agents.Load(s.w.Project.Dirs, name)
	if err == nil {
		preset.AddRules(&s.policy)
	}
	return err
}

// join adds the agent's rules and credentials to a session's policy.
func (a *agent) join(s *session) error {
	a.AddRules(&s.policy)
	if a.access.TakesSignIn() {
		(&agents.SignIn{Account: a.Account(s.w.Project), ForUser: a.signingIn, Transport: onBehalfOf{s}}).Join(&s.policy)
	}
	for _, key := range a.access.Keys {
		for _, binding := range key.Bindings() {
			if key.IsDummy() {
				s.policy.Secrets = append(s.policy.Secrets, egress.NewDummySecret(binding, key.Value))
			} else if err := s.bindSecret(binding, key.Value); err != nil {
				return err
			}
			s.policy.Secrets[len(s.policy.Secrets)-1].Unencrypted = key.Unencrypted()
		}
	}
	a.access.AddRules(&s.policy)
	s.notes = append(s.notes, a.access.Notes()...)
	return nil
}

// updatePlan asks the vendor for the plan of the sign-in, if that is due. The session has no share
// of the gateway yet, so the request goes by one of its own, with the same routes, roots and proxy.
func (a *agent) updatePlan(ctx context.Context, s *session) error {
	account := a.Account(s.w.Project)
	if a.access.Login == nil || !account.ProfileDue() {
		return nil
	}
	options, err := s.request.Egress, error(nil)
	if err != nil {
		return err
	}
	asker := &session{w: s.w, config: s.config, host: s.host}
	if err := asker.completePolicy(options); err != nil {
		return err
	}
	share, err := s.w.gateway.Open(s.id+" (plan)", asker.policy)
	if err != nil {
		return err
	}
	defer share.Close(0)
	if err := account.UpdateProfile(ctx, share.Transport()); err != nil && a.access.Login.Profile == nil {
		s.notes = append(s.notes, fmt.Sprintf("your plan is not known, so %s may pick a smaller model: %v", a.Summary, err))
	}
	a.access.Login, err = account.StandIn()
	return err
}

// handleAddressCalls lets a client ask the user about a model's address before it starts a session.
func (t *tools) handleAddressCalls() {
	w := t.w
	control.PendingAddresses.Handle(w.fromClients, func(_ context.Context, request control.StartRequest) ([]control.ModelAddress, error) {
		return agents.PendingAddresses(w.Project, request)
	})
	control.ConfirmAddress.Handle(w.fromClients, func(_ context.Context, answer control.AddressAnswer) (none control.Nothing, _ error) {
		if err := agents.Confirm(w.Project.Dirs, answer.Address); err != nil {
			return none, err
		}
		w.record(event.Event{Kind: event.Operator, Action: "confirm-address", Target: answer.Address.URL, Reason: "from " + answer.Address.From, By: answer.By})
		return none, nil
	})
}

// onBehalfOf carries the host's own requests as a session's would go.
type onBehalfOf struct{ *session }

func (s onBehalfOf) RoundTrip(r *http.Request) (*http.Response, error) {
	if share := s.w.gateway.Session(s.id); share != nil {
		return share.Transport().RoundTrip(r)
	}
	return nil, fmt.Errorf("session %s has ended", s.id)
}

// equipAgent brings the user's set-up into the cage.
func (t *tools) equipAgent(ctx context.Context, s *session) error {
	a := s.agent
	if a == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		s.open.Env = append(s.open.Env, name+"="+a.Env[name])
	}
	s.open.Env = append(s.open.Env, a.access.Env()...)
	if err := a.updatePlan(ctx, s); err != nil {
		return err
	}
	host := s.host
	if a.signingIn {
		host = t.w.Project.Host([]string{})
	}
	placeholders := map[string]string{}
	for _, secret := range s.policy.Secrets {
		placeholders[secret.Name] = secret.Placeholder
	}
	setUp, err := a.access.Gather(host, placeholders)
	if err != nil {
		return err
	}
	s.notes = append(s.notes, setUp.Notes()...)
	for _, reason := range setUp.LeftOut {
		t.w.record(event.Event{Kind: event.Session, Session: s.id, Action: "left-out", Reason: reason})
	}
	var inHome []agents.Copy
	for _, file := range setUp.Files {
		if path.IsAbs(file.Path) {
			s.open.Cage.Files = append(s.open.Cage.Files, spec.File{Path: file.Path, Content: file.Content})
		} else {
			inHome = append(inHome, file)
		}
	}
	if err := t.fillHome(ctx, homeRequest(s, a.Name, inHome), inHome); err != nil {
		return fmt.Errorf("bring your set-up of %s: %w", a.Name, err)
	}
	return nil
}

func homeRequest(s *session, owner string, files []agents.Copy) wire.HomeRequest {
	request := wire.HomeRequest{Workspace: s.open.Workspace, Owner: owner}
	for _, file := range files {
		digest := sha256.Sum256(file.Content)
		request.Files = append(request.Files, wire.HomeFile{
			Path: file.Path, Size: int64(len(file.Content)), Digest: fmt.Sprintf("%x-%t", digest[:12], file.Executable), Executable: file.Executable, Merge: file.Merge,
		})
	}
	return request
}

func (t *tools) fillHome(ctx context.Context, request wire.HomeRequest, files []agents.Copy) error {
	stale, guest, err := wire.FillHome.Open(ctx, t.w.dial, request)
	if err != nil {
		return err
	}
	defer guest.Close()
	var contents []io.Reader
	for n, i := range stale {
		if i < 0 || i >= len(files) || n > 0 && i <= stale[n-1] {
			return &rpc.ProtocolError{Detail: "a call for a file that was not listed"}
		}
		contents = append(contents, bytes.NewReader(files[i].Content))
	}
	return deliver(ctx, guest, io.MultiReader(contents...))
}
