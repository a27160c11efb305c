package main

import (
	"encoding"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
)

func init() {
	var options control.EgressOptions
	// They are parsed after pflag has run, because its errors repeat a value that may be a secret.
	parsers := []func() error{
		listFlag("allow", "allow what fits a `RULE`: [METHOD[,METHOD] ]HOST[:PORT][/PATH-PREFIX]", &options.Allow, rule.Parse),
		listFlag("deny", "deny what fits a `RULE`, whatever allows it", &options.Deny, rule.Parse),
		listFlag("secret", "bind a variable or stored secret to a host, as `NAME@HOST[=HEADER]`; the cage sees a placeholder", &options.Secrets, fromText[rule.Binding]),
		listFlag("resolve", "dial an address for a name, as `NAME=IP:PORT`, though it is private", &options.Resolve, fromText[rule.Route]),
		listFlag("upstream-ca", "also trust the roots in a `FILE` when verifying servers", &options.UpstreamCA, filepath.Abs),
		listFlag("publish", "bring a cage's `[HOST-PORT:]PORT` to the host's loopback", &options.Publish, parsePublished),
		listFlag("host-port", "put the host's loopback `PORT` at the cage's own localhost", &options.HostPorts, rule.ParsePort),
	}
	sessionFlags.StringSliceVar(&options.Registries, "registry", nil, "allow reading an `ECOSYSTEM`'s registry: npm, go, pip or cargo")
	sessionFlags.StringVar(&options.RegistryMode, "registry-mode", "", "`MODE` for registries: live, record, or frozen to answer from recordings alone")
	sessionFlags.BoolVar(&options.Offline, "offline", false, "open no connection at all; registries are frozen")
	onRequest = append(onRequest, func(project config.Project, request *control.StartRequest) (err error) {
		for _, parse := range parsers {
			err = errors.Join(err, parse())
		}
		for i := range options.Registries {
			err = errors.Join(err, oneOf("registry", &options.Registries[i], "npm", "go", "pip", "cargo"))
		}
		if options.RegistryMode != "" {
			err = errors.Join(err, oneOf("registry-mode", &options.RegistryMode, "live", "record", "frozen"))
		}
		options.Environ = os.Environ()
		request.Egress = options
		return err
	})
}

// listFlag adds a session flag that can be repeated, and returns what parses its values.
func listFlag[T any](name, usage string, into *[]T, parse func(string) (T, error)) func() error {
	texts := sessionFlags.StringArray(name, nil, usage)
	return func() error {
		*into = nil
		for _, text := range *texts {
			value, err := parse(text)
			if err != nil {
				return fmt.Errorf("--%s: %w", name, err)
			}
			*into = append(*into, value)
		}
		return nil
	}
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
	if port.Host, err = rule.ParsePort(host); err == nil {
		port.Cage, err = rule.ParsePort(cage)
	}
	return port, err
}

func oneOf(flag string, value *string, choices ...string) error {
	if *value = strings.ToLower(strings.TrimSpace(*value)); !slices.Contains(choices, *value) {
		return fmt.Errorf("--%s takes %s, not %.40q", flag, strings.Join(choices, ", "), *value)
	}
	return nil
}
