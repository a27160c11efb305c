package registry

import (
	"bytes"
	"encoding/xml"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// mavenSettings is the part of a settings.xml that says where artifacts come from. A cage gets it
// without Servers. It has no profile's properties, which often hold passwords.
type mavenSettings struct {
	XMLName  xml.Name       `xml:"settings"`
	Servers  []mavenServer  `xml:"servers>server"`
	Mirrors  []mavenMirror  `xml:"mirrors>mirror"`
	Profiles []mavenProfile `xml:"profiles>profile"`
	Active   []string       `xml:"activeProfiles>activeProfile"`
}

type mavenPlace struct {
	ID  string `xml:"id"`
	URL string `xml:"url"`
}

type mavenMirror struct {
	mavenPlace
	Of      string `xml:"mirrorOf"`
	Blocked string `xml:"blocked,omitempty"`
}

type mavenRepository struct {
	mavenPlace
	Releases  *mavenPolicy `xml:"releases"`
	Snapshots *mavenPolicy `xml:"snapshots"`
}

type mavenPolicy struct {
	Enabled   string `xml:"enabled,omitempty"`
	Updates   string `xml:"updatePolicy,omitempty"`
	Checksums string `xml:"checksumPolicy,omitempty"`
}

type mavenProfile struct {
	ID           string            `xml:"id"`
	Activation   *mavenActivation  `xml:"activation"`
	Repositories []mavenRepository `xml:"repositories>repository"`
	ForPlugins   []mavenRepository `xml:"pluginRepositories>pluginRepository"`
}

type mavenActivation struct {
	ByDefault string     `xml:"activeByDefault,omitempty"`
	JDK       string     `xml:"jdk,omitempty"`
	Property  *mavenPair `xml:"property"`
}

type mavenPair struct {
	Name  string `xml:"name"`
	Value string `xml:"value,omitempty"`
}

// usersMavenSettings joins the user's file and their Maven's own, which counts for less.
func (d *discovery) usersMavenSettings(home string) (all mavenSettings, _ error) {
	for _, path := range []string{filepath.Join(d.Host.Home(), ".m2", "settings.xml"), filepath.Join(home, "conf", "settings.xml")} {
		var file mavenSettings
		if err := d.readUsers(path, d.decodeMavenXML, &file); err != nil {
			return all, err
		}
		all.Servers = append(all.Servers, file.Servers...)
		all.Active = append(all.Active, file.Active...)
		all.Mirrors = withNewIDs(all.Mirrors, file.Mirrors, func(m mavenMirror) string { return m.ID })
		all.Profiles = withNewIDs(all.Profiles, file.Profiles, func(p mavenProfile) string { return p.ID })
	}
	all.Profiles = slices.DeleteFunc(all.Profiles, func(p mavenProfile) bool { return len(p.Repositories)+len(p.ForPlugins) == 0 })
	all.Active = slices.DeleteFunc(all.Active, func(id string) bool {
		return !slices.ContainsFunc(all.Profiles, func(p mavenProfile) bool { return p.ID == id })
	})
	return all, nil
}

func withNewIDs[T any](known, more []T, id func(T) string) []T {
	return append(known, slices.DeleteFunc(more, func(item T) bool {
		return slices.ContainsFunc(known, func(old T) bool { return id(old) == id(item) })
	})...)
}

func (d *discovery) decodeMavenXML(content []byte, into any) error {
	raw := xml.NewDecoder(bytes.NewReader(content))
	raw.CharsetReader = func(label string, text io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return text, nil // read has converted it
		}
		return charset.NewReaderLabel(label, text)
	}
	raw.Entity = xml.HTMLEntity
	return xml.NewTokenDecoder(&mavenText{raw: raw, getenv: d.Host.Getenv}).Decode(into)
}

var mavenVariable = lazy.Regexp(`\$\{env\.(\w+)\}`)

// mavenText reads text as Maven does: trimmed, and with ${env.NAME} filled in.
type mavenText struct {
	raw    *xml.Decoder
	getenv func(string) string
	// inServers keeps the reference to a variable that is not set, so that it can be named.
	inServers bool
}

func (m *mavenText) Token() (xml.Token, error) {
	token, err := m.raw.Token()
	switch text := token.(type) {
	case xml.StartElement:
		m.inServers = m.inServers || text.Name.Local == "servers"
	case xml.EndElement:
		m.inServers = m.inServers && text.Name.Local != "servers"
	case xml.CharData:
		token = xml.CharData(mavenVariable().ReplaceAllFunc(bytes.TrimSpace(text), func(reference []byte) []byte {
			value := m.getenv(string(mavenVariable().FindSubmatch(reference)[1]))
			if value == "" && m.inServers {
				return reference
			}
			return []byte(value)
		}))
	}
	return token, err
}

// repositories lists those of every profile, since a command may turn any of them on.
func (s mavenSettings) repositories() (all []*mavenRepository) {
	for _, profile := range s.Profiles {
		for _, list := range [][]mavenRepository{profile.Repositories, profile.ForPlugins} {
			for i := range list {
				all = append(all, &list[i])
			}
		}
	}
	return all
}

// replacesCentral reports whether active profiles take its id for both dependencies and plugins.
func (s mavenSettings) replacesCentral() bool {
	var ofDependencies, ofPlugins bool
	isCentral := func(r mavenRepository) bool { return r.ID == central }
	for _, p := range s.Profiles {
		if slices.Contains(s.Active, p.ID) || p.Activation != nil && p.Activation.ByDefault == "true" {
			ofDependencies = ofDependencies || slices.ContainsFunc(p.Repositories, isCentral)
			ofPlugins = ofPlugins || slices.ContainsFunc(p.ForPlugins, isCentral)
		}
	}
	return ofDependencies && ofPlugins
}

// mirrorOf returns the mirror that Maven asks in a repository's place, or nil. One that names it alone comes first.
func (s mavenSettings) mirrorOf(repository mavenPlace) *mavenMirror {
	at := slices.IndexFunc(s.Mirrors, func(m mavenMirror) bool { return m.Of == repository.ID })
	if at < 0 {
		at = slices.IndexFunc(s.Mirrors, func(m mavenMirror) bool { return m.covers(repository) })
	}
	if at < 0 {
		return nil
	}
	return &s.Mirrors[at]
}

func (m mavenMirror) covers(repository mavenPlace) (covered bool) {
	address, err := url.Parse(repository.URL)
	external := err == nil && address.Scheme != "file" && !(rule.Request{Host: address.Hostname()}).OnLoopback()
	for pattern := range strings.SplitSeq(m.Of, ",") {
		switch strings.TrimSpace(pattern) {
		case repository.ID:
			return true
		case "!" + repository.ID:
			return false
		case "*":
			covered = true
		case "external:*":
			covered = covered || external
		case "external:http:*":
			covered = covered || external && address.Scheme == "http"
		}
	}
	return covered
}
