package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"atelier/sessions/config"
	"atelier/sessions/lazy"
)

// maxExpanded bounds a value with its references filled in.
const maxExpanded = 8 * config.MaxValue

// cageVariable is how devcontainer.json refers to a variable of the cage, with an optional default.
var cageVariable = lazy.Regexp(`\$\{containerEnv:(\w+)(?::([^}]*))?\}`)

func lookUp(pairs []string, name string) (value string, found bool) {
	for _, pair := range slices.Backward(pairs) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// Getenv returns what the steps so far have made of one of the command's variables.
func (p *Plan) Getenv(name string) string {
	value, _ := lookUp(p.Open.Env, name)
	return value
}

// Chosen returns a variable that the user has set, by --env, the settings or an offer.
func (p *Plan) Chosen(name string) (value string, found bool) {
	return lookUp(slices.Concat(p.lasting, p.Request.Env), name)
}

// AddLastingEnv adds the variables of an accepted offer, and then those of the settings. They are for
// the cage alone: nothing on the host reads them, and the later steps of a start outrank them. A name
// that reserved reports is left out.
func (p *Plan) AddLastingEnv(offered []string, reserved func(name string) bool) error {
	var leftOut []string
	for i, pair := range slices.Concat(offered, p.Config.User.Env.Pairs(), p.Config.Project.Env.Pairs()) {
		name, value, _ := strings.Cut(pair, "=")
		value = p.expand(name, value, i < len(offered))
		if len(value) > maxExpanded {
			return fmt.Errorf("env: %s grows to more than %d KiB", name, maxExpanded>>10)
		}
		if secret := p.secrets.heldBy(value); secret != "" {
			return fmt.Errorf("env: %s would give the cage the real value of secret %s; remove it from the settings, and $%[2]s holds a placeholder", name, secret)
		}
		if reserved(name) {
			leftOut = append(leftOut, name)
			continue
		}
		p.lasting = append(p.lasting, name+"="+value)
		p.AddEnv(name + "=" + value)
	}
	if len(leftOut) > 0 {
		p.AddNotes("env: left out " + strings.Join(leftOut, ", ") + "; the agent's key and its model's address come only from your shell and its own settings")
	}
	return nil
}

// Lasting returns the NAME=VALUE pairs that AddLastingEnv has added.
func (p *Plan) Lasting() []string { return p.lasting }

// expand lets a variable add to its own earlier value, as in PATH = "/workspace/bin:$PATH". Any other $ is plain text.
func (p *Plan) expand(name, value string, offered bool) string {
	if !strings.Contains(value, "$") {
		return value
	}
	itself := regexp.MustCompile(`\$(\{` + regexp.QuoteMeta(name) + `\}|` + regexp.QuoteMeta(name) + `\b)`)
	value = itself.ReplaceAllLiteralString(value, p.Getenv(name))
	if !offered || len(value) > maxExpanded {
		return value
	}
	return cageVariable().ReplaceAllStringFunc(value, func(reference string) string {
		parts := cageVariable().FindStringSubmatch(reference)
		if value, found := lookUp(p.Open.Env, parts[1]); found {
			return value
		}
		return parts[2]
	})
}

// noteOutranked tells the user of the lasting variables that a later step has replaced.
func (p *Plan) noteOutranked() {
	var names []string
	for _, pair := range p.lasting {
		name, _, _ := strings.Cut(pair, "=")
		wanted, _ := lookUp(p.lasting, name)
		_, flagged := lookUp(p.Request.Env, name)
		if !flagged && !strings.HasPrefix(p.Getenv(name), wanted) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		p.AddNotes("env: Atelier sets " + strings.Join(names, ", ") + " itself; only --env outranks that")
	}
}
