package equip

import (
	"slices"
	"sync"
	"time"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/forge"
	"atelier/sessions/plan"
)

// gitSettings is the answer of the user's git. Asking would be a good part of a warm start, so it is reused for a minute.
type gitSettings struct {
	mu      sync.Mutex
	config  []byte
	expires time.Time
}

func (g *gitSettings) read(host config.Host, folder string) []byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Now().After(g.expires) {
		g.config = agents.ReadGit(host, folder).Config()
		g.expires = time.Now().Add(time.Minute)
	}
	return g.config
}

// AddGit gives a cage git's settings, and the use of the project's forge if the user has signed in to it.
func (e *Equipment) AddGit(p *plan.Plan) error {
	settings := e.git.read(p.Host, e.w.Config.Root)
	repository, err := forge.Bound(e.w.Config).Read()
	if err != nil {
		return err
	}
	if repository.Name != "" && !p.Hidden && !p.Service {
		access := forge.NewAccess(repository, p.Host, e.w.Network.Transport(p.ID))
		env, helper := access.Join(&p.Policy)
		p.AddEnv(env...)
		settings = slices.Concat(settings, helper)
	}
	p.AddFile("/etc/gitconfig", settings)
	return nil
}
