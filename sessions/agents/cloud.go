package agents

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"atelier/sessions/cloud"
	"atelier/sessions/config"
)

// Cloud says how a user points the agent at a cloud provider, and what the cage is then told.
// Its texts are the names of variables, unless they say otherwise.
type Cloud struct {
	// Provider is bedrock, vertex or foundry.
	Provider string `toml:"provider"`
	// Switch turns it on, and so does any of Choices.
	Switch  string  `toml:"switch"`
	Choices []OneOf `toml:"choices"`
	// Of Region and of Project, the first that is set counts. OtherRegions are patterns for the regions of single models.
	Region        []string `toml:"region"`
	DefaultRegion string   `toml:"default_region"`
	OtherRegions  []string `toml:"other_regions"`
	Project       []string `toml:"project"`
	// URL holds a base URL in place of the provider's, as in a Model's Variables. Version begins the provider's own paths.
	URL     string `toml:"url"`
	Version string `toml:"version"`

	// Keys are used in preference to the user's account.
	Keys []CloudKey `toml:"keys"`
	// With Unsigned on, the URL is a gateway that signs for itself, and gets GatewayKey.
	Unsigned   string `toml:"unsigned"`
	GatewayKey string `toml:"gateway_key"`
	// Helpers would give the agent other credentials than the account's.
	Helpers []Helper `toml:"helpers"`

	// Placeholder stands for every kind of credential in the cage.
	Placeholder string `toml:"placeholder"`
	// Env holds templates for the cage's variables. One that comes out empty is not set.
	Env map[string]string `toml:"env"`

	provider *cloud.Provider
}

// CloudKey is an API key for a cloud.
type CloudKey struct {
	Name   string `toml:"name"`
	Header string `toml:"header"`
	// HasProject says that the key decides the region and the project. Only the user's variables can then hold it.
	HasProject bool `toml:"has_project"`
}

// chosenCloud is a Cloud as the user has set it up.
type chosenCloud struct {
	*Cloud
	// host has the provider's variables from the agent's settings too.
	host config.Host
	env  map[string]string
}

// cloudAddress is what an Address has if it is a cloud's, in one region.
type cloudAddress struct {
	*chosenCloud
	region    string
	endpoints []cloud.Endpoint
}

func (c *Cloud) check() error {
	c.provider = cloud.Named(c.Provider)
	if c.provider == nil || c.Switch == "" || c.Placeholder == "" {
		return fmt.Errorf("each of [[clouds]] needs a switch, a placeholder, and bedrock, vertex or foundry as its provider, not %q", c.Provider)
	}
	return nil
}

// follows reports whether the host itself acts on a variable.
func (c *Cloud) follows(name string) bool {
	patterns := slices.Concat(c.Region, c.OtherRegions, c.Project, []string{c.Switch, c.Unsigned, variableName(c.URL)})
	return matchesAny(patterns, name) || slices.ContainsFunc(c.Keys, func(key CloudKey) bool { return key.Name == name })
}

func isOn(value string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}

// inCloud returns an address for each region of the cloud that the user has chosen, if they have.
func (u *userSettings) inCloud() ([]Address, error) {
	for i := range u.Clouds {
		c := &u.Clouds[i]
		from, err := u.switchedOn(c)
		if err != nil {
			return nil, err
		}
		if from == "" {
			continue
		}
		addresses, err := u.cloudAddresses(c, from)
		if err != nil {
			return nil, fmt.Errorf("%s sends %s to %s: %w", from, u.Summary, c.provider.Name, err)
		}
		return addresses, nil
	}
	return nil, u.checkProjectClouds()
}

// switchedOn says where the user has turned a cloud on, or returns "".
func (u *userSettings) switchedOn(c *Cloud) (from string, err error) {
	own, err := u.usersVariable(c.Switch)
	if err != nil || isOn(own.value) {
		return own.from, err
	}
	own, err = u.chosen(c.Choices)
	if err == nil && own.inProject {
		err = notTheProjects(own)
	}
	return own.from, err
}

// usersVariable returns the first of some variables that is set. It refuses one that the project may have written.
func (u *userSettings) usersVariable(names ...string) (setting, error) {
	for _, name := range names {
		if name == "" {
			continue
		}
		own, err := u.variable(name)
		if err == nil && own.inProject {
			err = notTheProjects(own)
		}
		if err != nil || own.value != "" {
			return own, err
		}
	}
	return setting{}, nil
}

func notTheProjects(own setting) error {
	return fmt.Errorf("%s lies inside this project's folder, and a project may not choose a cloud, a region or an account; "+
		"keep that file elsewhere, or move the setting to your shell", own.from)
}

// usersVariables returns the user's variables whose names match a pattern.
func (u *userSettings) usersVariables(patterns []string) (map[string]string, error) {
	var names []string
	for _, pair := range u.host.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	for _, pattern := range patterns {
		start, _, _ := strings.Cut(pattern, "*")
		for _, place := range u.VariablesFrom {
			tables, err := u.tables(place, start)
			if err != nil {
				return nil, err
			}
			for _, t := range tables {
				names = slices.AppendSeq(names, maps.Keys(t.members))
			}
		}
	}
	found := map[string]string{}
	for _, name := range names {
		if !matchesAny(patterns, name) {
			continue
		}
		own, err := u.usersVariable(name)
		if err != nil {
			return nil, err
		}
		if own.value != "" {
			found[name] = own.value
		}
	}
	return found, nil
}

func (u *userSettings) cloudAddresses(c *Cloud, from string) (addresses []Address, err error) {
	forProvider, err := u.usersVariables(c.provider.Variables)
	if err != nil {
		return nil, err
	}
	chosen := &chosenCloud{Cloud: c, host: u.host.With(pairs(forProvider)...)}
	target, err := u.target(chosen)
	if err != nil {
		return nil, err
	}
	otherRegions, err := u.usersVariables(c.OtherRegions)
	if err != nil {
		return nil, err
	}
	regions := []string{target.Region}
	for _, region := range slices.Sorted(maps.Values(otherRegions)) {
		if !slices.Contains(regions, region) {
			regions = append(regions, region)
		}
	}
	for _, region := range regions {
		inRegion := target
		inRegion.Region = region
		endpoints, err := c.provider.Endpoints(inRegion)
		if err != nil {
			return nil, err
		}
		a := Address{Base: endpoints[0].Base, From: from, model: &u.Models[0], cloud: &cloudAddress{chosen, region, endpoints}}
		for _, endpoint := range endpoints {
			a.Rules = append(a.Rules, endpoint.Allow)
		}
		addresses = append(addresses, a)
	}
	chosen.env, err = c.fillEnv(target, addresses[0])
	if err != nil {
		return nil, err
	}
	maps.Copy(chosen.env, otherRegions)
	return addresses, nil
}

// target reads the base URL, the region and the project.
func (u *userSettings) target(c *chosenCloud) (cloud.Target, error) {
	target := cloud.Target{Version: c.Version}
	name, below, _ := strings.Cut(c.URL, "/")
	own, err := u.usersVariable(name)
	if err != nil {
		return target, err
	}
	if own.value != "" {
		base, err := parseBase(strings.TrimRight(own.value, "/")+"/"+below, exampleHost)
		if err != nil {
			return target, fmt.Errorf("%s %w", own.from, err)
		}
		target.URL = &base
	}
	for _, key := range c.Keys {
		if own, err := u.variable(key.Name); err != nil || key.HasProject && own.isUsers() {
			return target, err
		}
	}
	project, err := u.usersVariable(c.Project...)
	if err != nil {
		return target, err
	}
	// Azure's resource is only a short way to write its URL.
	if project.value == "" && len(c.Project) > 0 && (target.URL == nil || len(c.Region) > 0) {
		return target, fmt.Errorf("set %s too, in your shell or your own settings", c.Project[0])
	}
	target.Project = project.value
	target.Region, err = u.region(c)
	return target, err
}

func (u *userSettings) region(c *chosenCloud) (string, error) {
	own, err := u.usersVariable(c.Region...)
	switch region := cmp.Or(own.value, c.DefaultRegion); {
	case err != nil || region != "" || len(c.Region) == 0:
		return region, err
	case c.provider.DefaultRegion != nil:
		return c.provider.DefaultRegion(c.host)
	}
	return "", fmt.Errorf("set %s too, in your shell or your own settings", c.Region[0])
}

// fillEnv executes the templates in Env.
func (c *Cloud) fillEnv(target cloud.Target, a Address) (map[string]string, error) {
	data := struct{ Region, Project, OwnURL, Origin, Path string }{Region: target.Region, Project: target.Project, Path: a.Base.Path}
	data.Origin = strings.TrimSuffix(a.URL(), a.Base.Path)
	if target.URL != nil {
		data.OwnURL = target.URL.URL().String()
	}
	env := map[string]string{}
	for name, text := range c.Env {
		value, err := fill(name, text, data)
		if err != nil {
			return nil, err
		}
		if len(value) > 0 {
			env[name] = string(value)
		}
	}
	return env, nil
}

// cloudEnv returns the variables that hold the agent to the user's choice of a cloud, or of none.
func (u *userSettings) cloudEnv(addresses []Address) map[string]string {
	env := map[string]string{}
	isCloud := len(addresses) > 0 && addresses[0].cloud != nil
	for _, c := range u.Clouds {
		if own, _ := u.variable(c.Switch); isCloud || own.value != "" { // addresses has reported a failure
			env[c.Switch] = "false"
		}
	}
	if isCloud {
		env[addresses[0].cloud.Switch] = "true"
		maps.Copy(env, addresses[0].cloud.env)
	}
	return env
}

func pairs(variables map[string]string) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		pairs = append(pairs, name+"="+variables[name])
	}
	return pairs
}
