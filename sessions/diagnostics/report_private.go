package diagnostics

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"atelier/sessions/config"
	"atelier/sessions/egress/rule"
)

// privateValues maps each text that must not be in a report to its placeholder.
type privateValues map[string]string

// add keeps the first placeholder of a value. Each line of a value counts by itself.
func (p privateValues) add(placeholder string, values ...string) {
	for _, value := range values {
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if _, known := p[line]; !known && len(line) > 1 {
				p[line] = placeholder
			}
		}
	}
}

// addFolder also adds the folder's path with its links resolved.
func (p privateValues) addFolder(placeholder, folder string) {
	if folder == "" {
		return
	}
	resolved, _ := filepath.EvalSymlinks(folder) // empty if the folder does not exist
	p.add(placeholder, folder, resolved)
}

func (p privateValues) addHost(host rule.Pattern) {
	p.add("<host>", strings.TrimPrefix(string(host), "*."))
}

// privateValues collects what is known to be private on this machine. Errors are ignored: a source
// that cannot be read has no values, and the scrubber's patterns still apply.
func (r Report) privateValues(journalHosts map[string]bool) privateValues {
	p := privateValues{}
	p.addStoredSecrets(r.Dirs)
	p.addFolder("<state>", r.Dirs.State)
	p.addFolder("<cache>", r.Dirs.Cache)
	p.addFolder("<config>", r.Dirs.Config)
	p.addFolder("<project>", r.Project.Root)
	p.addFolder("<project-state>", r.Project.State)
	p.addUser()
	settings, _ := r.Dirs.Settings()
	p.addSettings(settings)
	if r.ProjectErr == nil {
		p.addProject(r.Project)
	}
	for host := range journalHosts {
		p.add("<host>", host)
	}
	for _, session := range r.State.Sessions {
		p.add("<command>", strings.Join(session.Command, " "))
	}
	p.addEnvironment()
	// These are also Atelier's own words, which the report needs.
	for _, word := range []string{"atelier", "localhost", "root", "owner"} {
		delete(p, word)
	}
	return p
}

// addStoredSecrets reads only the owner-only file. It unlocks no keyring and runs no command.
func (p privateValues) addStoredSecrets(dirs config.Dirs) {
	stored, _ := dirs.Secrets()
	withoutVariables := config.Project{Dirs: dirs}.Host([]string{})
	for _, secret := range stored {
		p.add("<command>", strings.Join(secret.Command, " "))
		if secret.Place == config.InFile {
			value, _ := withoutVariables.Secret(secret.Name)
			p.add("<secret>", value)
		}
	}
}

func (p privateValues) addUser() {
	home, _ := os.UserHomeDir()
	p.addFolder("<home>", home)
	p.add("<user>", config.UserName())
	if account, err := user.Current(); err == nil {
		p.addFolder("<home>", account.HomeDir)
		p.add("<user>", account.Username, account.Name)
	}
	machine, _ := os.Hostname()
	p.add("<host>", machine)
}

func (p privateValues) addSettings(settings config.Settings) {
	for _, r := range slices.Concat(settings.Allow, settings.Deny) {
		p.addHost(r.Host)
	}
	for _, route := range settings.Resolve {
		p.addHost(route.Host)
	}
	for _, binding := range settings.Secrets {
		p.addHost(binding.Host)
		p.add("<secret>", os.Getenv(binding.Name))
	}
	p.add("<command>", settings.Setup)
	p.add("<setting>", settings.Image, settings.ImageMirror)
	p.add("<setting>", slices.Concat(settings.UpstreamCA, settings.Writable, settings.Include)...)
}

func (p privateValues) addProject(project config.Project) {
	p.add("<project>", filepath.Base(project.Root))
	loaded, _ := project.Load()
	p.addSettings(loaded.Settings)
	rules, _ := project.Rules(loaded)
	for _, standing := range rules {
		p.addHost(standing.Rule.Host)
	}
}

// addEnvironment leaves out short values such as "1" and "true", which are part of too many other texts.
func (p privateValues) addEnvironment() {
	const minLength = 6
	for _, variable := range os.Environ() {
		_, value, _ := strings.Cut(variable, "=")
		if len(value) >= minLength {
			p.add("<variable>", value)
		}
	}
}
