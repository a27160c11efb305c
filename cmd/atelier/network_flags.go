package main

import (
	"encoding"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
)

// networkFlags are the session flags for the gateway. They stay text until options parses them,
// because pflag's own errors repeat a value, which may be a secret.
type networkFlags struct {
	allow, deny  []string
	secrets      []string
	resolve      []string
	upstreamCA   []string
	publish      []string
	hostPorts    []string
	registries   []string
	registryMode string
	offline      bool
	ask          *pflag.Flag
}

func (f *networkFlags) addTo(set *pflag.FlagSet) {
	set.StringArrayVar(&f.allow, "allow", nil, "allow what fits a `RULE`: [METHOD[,METHOD] ]HOST[:PORT][/PATH-PREFIX]")
	set.StringArrayVar(&f.deny, "deny", nil, "deny what fits a `RULE`, whatever allows it")
	set.StringArrayVar(&f.secrets, "secret", nil, "bind a variable or stored secret to a host, as `NAME@HOST[=HEADER]`; the cage sees a placeholder")
	set.StringArrayVar(&f.publish, "publish", nil, "bring a cage's `[HOST-PORT:]PORT` to the host's loopback")
	set.StringArrayVar(&f.hostPorts, "host-port", nil, "put the host's loopback `PORT` at the cage's own localhost")
	set.StringSliceVar(&f.registries, "registry", nil, "allow reading an `ECOSYSTEM`'s registry: npm, go, pip, cargo, maven or gem")
	set.StringVar(&f.registryMode, "registry-mode", "", "`MODE` for registries: live, record, or frozen to answer from recordings alone")
	set.BoolVar(&f.offline, "offline", false, "open no connection at all; registries are frozen")
	set.Bool("ask", false, "keep questions until they are answered, even with nobody attached; so it is for an agent in the TUI")
	f.ask = set.Lookup("ask")
	f.addUpstreamTo(set)
}

// addUpstreamTo adds only the flags that say how to reach servers, for commands that download or sign in.
func (f *networkFlags) addUpstreamTo(set *pflag.FlagSet) {
	set.StringArrayVar(&f.resolve, "resolve", nil, "dial an address for a name, as `NAME=IP:PORT`, though it is private")
	set.StringArrayVar(&f.upstreamCA, "upstream-ca", nil, "also trust the roots in a `FILE` when verifying servers")
}

// options parses the flags. Its error names every flag that is wrong.
func (f *networkFlags) options() (control.EgressOptions, error) {
	options := control.EgressOptions{Offline: f.offline, Environ: os.Environ()}
	if f.ask != nil && f.ask.Changed {
		options.Ask = new(f.ask.Value.String() == "true")
	}
	var registriesErr, modeErr error
	options.Registries, registriesErr = parseRegistries(f.registries)
	options.RegistryMode, modeErr = parseOptionalChoice("--registry-mode", f.registryMode, "live", "record", "frozen")
	err := errors.Join(
		parseEach("--allow", f.allow, &options.Allow, rule.Parse),
		parseEach("--deny", f.deny, &options.Deny, rule.Parse),
		parseEach("--secret", f.secrets, &options.Secrets, fromText[rule.Binding]),
		parseEach("--resolve", f.resolve, &options.Resolve, fromText[rule.Route]),
		parseEach("--upstream-ca", f.upstreamCA, &options.UpstreamCA, filepath.Abs),
		parseEach("--publish", f.publish, &options.Publish, parsePublished),
		parseEach("--host-port", f.hostPorts, &options.HostPorts, rule.ParsePort),
		registriesErr,
		modeErr)
	return options, err
}

// ecosystemOf has the registry that each other tool reads.
var ecosystemOf = map[string]string{
	"pnpm": "npm", "yarn": "npm", "bun": "npm", "npx": "npm", "uv": "pip", "poetry": "pip", "pipenv": "pip", "pypi": "pip",
	"gradle": "maven", "mvn": "maven", "bundler": "gem", "bundle": "gem",
}

func parseRegistries(words []string) ([]string, error) {
	for _, word := range words {
		tool := strings.ToLower(strings.TrimSpace(word))
		if ecosystem := ecosystemOf[tool]; ecosystem != "" {
			return nil, fmt.Errorf("for %s, use --registry %s", tool, ecosystem)
		}
	}
	return parseChoices("--registry", words, "npm", "go", "pip", "cargo", "maven", "gem")
}

func parseEach[T any](flag string, texts []string, into *[]T, parse func(string) (T, error)) error {
	for _, text := range texts {
		value, err := parse(text)
		if err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
		*into = append(*into, value)
	}
	return nil
}

func fromText[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](text string) (value T, err error) {
	err = P(&value).UnmarshalText([]byte(text))
	return value, err
}

func parsePublished(text string) (port control.Port, err error) {
	host, cage, mapped := strings.Cut(text, ":")
	if !mapped {
		cage = host
	}
	if strings.Contains(cage, ":") {
		return port, errors.New("write PORT or HOST-PORT:PORT; a port is only ever published on loopback")
	}
	port.Host, err = rule.ParsePort(host)
	if err != nil {
		return port, err
	}
	port.Cage, err = rule.ParsePort(cage)
	return port, err
}
