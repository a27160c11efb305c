package agents

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"atelier/sessions/egress/rule"
)

// Model is an API that the agent can use, at its vendor or at an address of the user's.
type Model struct {
	// Vendor is the base URL that counts where the user names none. Keys belong to it by their host.
	Vendor string `toml:"vendor"`
	// Paths are the exact requests that the API takes, as "METHOD /PATH" below its base URL.
	Paths []string `toml:"paths"`
	// Tables and then Variables are where the user may name another base URL. A variable that
	// is another program's has after it the path that this agent needs added, as in NAME/v1.
	Tables    []Table  `toml:"tables"`
	Variables []string `toml:"variables"`
	// Headers may carry the key that a Table names.
	Headers []string `toml:"headers"`

	vendor rule.Request
}

// Table is a part of the user's settings that describes a provider. The other fields name its members.
type Table struct {
	Place
	// ProjectFiles are the files of a project that may have the same table.
	ProjectFiles []string `toml:"project_files"`
	URL          string   `toml:"url"`
	// Key holds the key itself, and KeyVariable the name of a variable that does.
	Key         string `toml:"key"`
	KeyVariable string `toml:"key_variable"`
	// VendorKeyIf, if given, has to be true for the provider to get the vendor's key in place of its own.
	VendorKeyIf string `toml:"vendor_key_if"`
}

// variableName takes the path off an entry of a Model's Variables.
func variableName(entry string) string {
	name, _, _ := strings.Cut(entry, "/")
	return name
}

func (m *Model) check() (err error) {
	if len(m.Paths) == 0 || m.Vendor == "" && len(m.Tables) == 0 {
		return errors.New(`each of [[models]] needs a vendor and paths, such as paths = ["POST /v1/chat/completions"]`)
	}
	base, err := parseBase(cmp.Or(m.Vendor, "https://example.com"), exampleHost+"/v1")
	if err != nil {
		return fmt.Errorf("[[models]]: the vendor %w", err)
	}
	if m.Vendor != "" {
		m.vendor = base
	}
	_, err = m.rules(base)
	return err
}

// rules allows the model's paths below a base URL.
func (m *Model) rules(base rule.Request) (rules []rule.Rule, err error) {
	for _, request := range m.Paths {
		methods, path, _ := strings.Cut(strings.TrimSpace(request), " ")
		path = strings.TrimSpace(path)
		if !strings.HasPrefix(path, "/") {
			return nil, fmt.Errorf("[[models]]: write %q as METHOD /PATH", request)
		}
		r, err := rule.Parse(methods + " =" + strings.TrimPrefix(base.URL().String(), "https://") + path)
		if err != nil {
			return nil, err
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// isVendor reports whether a base URL only spells out the default, with or without its version.
func (m *Model) isVendor(base rule.Request) bool {
	atVendor := base.Scheme == m.vendor.Scheme && base.Host == m.vendor.Host && base.Port == m.vendor.Port
	return atVendor && slices.Contains([]string{"", "/v1", "/v1beta", m.vendor.Path}, base.Path)
}

const exampleHost = "https://llm.example.com"

// example is a base URL with the path that this agent wants, less what Atelier adds below it.
func (m *Model) example(below string) string {
	if m.Vendor == "" {
		return exampleHost + "/v1"
	}
	return exampleHost + strings.TrimSuffix(m.vendor.Path, "/"+below)
}

// parseBase reads a base URL as people write it. Its errors do not repeat the text, which may hold a key.
func parseBase(text, example string) (rule.Request, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" {
		return rule.Request{}, errors.New("is not a URL; write it like " + example)
	}
	if parsed.User != nil || parsed.RawQuery != "" {
		return rule.Request{}, errors.New("has a login or a query, which would enter the cage; take that out, and give the key by itself")
	}
	target, err := rule.Parse(parsed.Scheme + "://" + parsed.Host + parsed.EscapedPath())
	if err != nil || strings.HasPrefix(string(target.Host), "*") {
		return rule.Request{}, errors.New("does not name one host and one path; write it like " + example)
	}
	base := rule.Request{Scheme: target.Scheme, Host: string(target.Host), Port: target.Port, Path: target.Path}
	// A server prints 0.0.0.0 for where it listens, and people paste that.
	if address, _ := netip.ParseAddr(base.Host); address.IsUnspecified() {
		base.Host = "localhost"
	}
	return base, nil
}
