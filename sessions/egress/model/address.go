package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// maxURL is more than any server takes.
const maxURL = 16 << 10

var (
	// plainURL has no user name, backslash, control character, or escape in its host. Those are
	// what parsers disagree about.
	plainURL    = lazy.Regexp(`^(?i:https?|wss?)://[\w.:\[\]-]+(/[^\x00-\x1f\x7f\\]*|[?#][^\x00-\x20\x7f\\@]*)?$`)
	otherScheme = lazy.Regexp(`^(ftps?|sftp|file)://`)
)

// addURL notes the address in a member of o, if that holds one.
func (r *reader) addURL(o *object, name, text string) error {
	// Text with no dot and no colon is an id or base64 content, not an address.
	if !strings.ContainsAny(text, ".:") {
		return nil
	}
	if inBucket(text) {
		contact, err := bucketContact(text, isInput(o.name, name))
		if err != nil {
			return err
		}
		return r.add(contact)
	}
	if scheme := otherScheme().FindString(text); scheme != "" {
		r.unbounded("a " + scheme + " address")
		return nil
	}
	q, err := parseURL(text)
	if err != nil {
		return err
	}
	contact := Contact{Request: q, Purpose: "fetch it"}
	contact.Method = "GET"
	if o.inServer || name == "serverurl" {
		contact.Method = "POST"
		contact.Body = true
		contact.Purpose = "call it as an MCP server"
	} else if namesServer(name) || strings.Contains(o.name+name, "webhook") {
		contact.Method = "POST"
		contact.Body = true
		contact.Purpose = "send it data"
	}
	o.hasAddress = o.hasAddress || name == "url" || name == "serverurl"
	if o.name == "streamablehttptransport" {
		o.parent.hasAddress = true
	}
	return r.add(contact)
}

func parseURL(text string) (rule.Request, error) {
	unclear := errors.New("an address in it is not a plain http(s) URL, with a host in ASCII and no user name or backslash")
	if len(text) > maxURL || !plainURL().MatchString(text) {
		return rule.Request{}, unclear
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return rule.Request{}, unclear
	}
	host, port, err := rule.ParseAuthority(parsed.Host)
	if err != nil {
		return rule.Request{}, unclear
	}
	scheme := rule.HTTP
	if parsed.Scheme == "https" || parsed.Scheme == "wss" {
		scheme = rule.HTTPS
	}
	return rule.Request{
		Scheme: scheme, Host: string(host), Port: cmp.Or(port, scheme.DefaultPort()),
		Path: cmp.Or(parsed.EscapedPath(), "/"), Query: parsed.RawQuery, Upgrade: parsed.Scheme[0] == 'w',
	}, nil
}

// addDomains notes the hosts that a tool is limited to. A path after one is not relied on.
func (r *reader) addDomains(domains []string, method, purpose string, withSubdomains bool) error {
	if len(domains) > MaxContacts {
		return fmt.Errorf("it names over %d addresses", MaxContacts)
	}
	for _, domain := range domains {
		below, wild := strings.CutPrefix(domain, "*.")
		q, err := parseURL("https://" + below)
		if err != nil || strings.Contains(domain, "://") {
			return errors.New("allowed_domains has something other than a domain in ASCII")
		}
		hosts := []string{q.Host}
		if wild || withSubdomains {
			hosts = append(hosts, "*."+q.Host)
		}
		for _, host := range hosts {
			anyPath := rule.Request{Scheme: rule.HTTPS, Host: host, Port: q.Port, Method: method, Path: "/", Body: method != "GET"}
			if err := r.add(Contact{Request: anyPath, Purpose: purpose, AnyPath: true}); err != nil {
				return err
			}
		}
	}
	return nil
}
