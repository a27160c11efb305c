package model

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"atelier/sessions/egress/rule"
)

// The limits on one request. Schemas and the arguments of tools do not count towards the last two.
const (
	MaxContacts    = 1000
	maxSearchTools = 16
	maxMembers     = 256
	maxNames       = 4096
)

// reader walks a request once, and keeps only the objects that it is inside of.
type reader struct {
	decoder *jsontext.Decoder
	found   Request
	// folded maps names as they are written, in quotes, to their folded form.
	folded map[string]string
	// members holds the folded names of the open objects' members, outermost first.
	members []string
	seen    map[string]bool
	// hasStep says that Codex's search has been told what to do.
	hasStep bool
	// encoded says that the request was inside another.
	encoded bool
}

// object is what has been read so far of one JSON object.
type object struct {
	parent *object
	// name is that of the member that holds it. Lists do not count: Gemini takes an item for a list of one.
	name     string
	kind, id string
	// inTool and inServer say that it is part of a tool's definition, and of an MCP server's.
	inTool, inServer bool
	// url is judged at the object's end, when it is known whether that is a record.
	url        string
	hasAddress bool
	domains    []string
	// closing is the edit that would turn the tool's external_web_access off. It is nil if that is off already.
	closing *edit
}

// Read returns what a body that is sent to path asks of the vendor.
func Read(path string, body []byte) (Request, error) { return read(path, body, false) }

func read(path string, body []byte, encoded bool) (Request, error) {
	if !utf8.Valid(body) {
		return Request{}, errors.New("it is not UTF-8")
	}
	// With the bytes checked, the option lets only an escaped half of a surrogate pair through.
	// JavaScript writes one wherever it has cut a text short.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true))
	r := &reader{decoder: decoder, folded: map[string]string{}, seen: map[string]bool{}, encoded: encoded}
	if decoder.PeekKind() != '{' {
		return Request{}, errors.New("it is not a JSON object")
	}
	if err := r.object(&object{name: top}); err != nil {
		return Request{}, withoutContent(err)
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return Request{}, errors.New("something follows its JSON object")
	}
	if isStandaloneSearch(path) && !r.hasStep {
		r.unbounded("a search that does not list its steps")
	}
	return r.found, nil
}

// withoutContent keeps a prompt out of the journal, where the error ends up.
func withoutContent(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("an object has the name %.40q twice", syntax.JSONPointer.LastToken())
	}
	return fmt.Errorf("it is not valid JSON at byte %d", syntax.ByteOffset)
}

func (r *reader) object(o *object) error {
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	first := len(r.members)
	if o.name == "tools" || o.name == "definition" {
		at := int(r.decoder.InputOffset())
		o.inTool = true
		o.closing = &edit{at, at, `"external_web_access":false,`}
	}
	for r.decoder.PeekKind() != '}' {
		if err := r.member(o, first); err != nil {
			return err
		}
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	if !isRecord(o) {
		if err := r.addURL(o, "url", o.url); err != nil {
			return err
		}
	}
	members := r.members[first:]
	r.members = r.members[:first]
	return r.judgeObject(o, members)
}

func (r *reader) member(o *object, first int) error {
	written, err := r.decoder.ReadValue()
	if err != nil {
		return err
	}
	name, err := r.fold(written)
	switch {
	case err != nil:
		return err
	case slices.Contains(r.members[first:], name):
		return fmt.Errorf("an object has the name %.40s twice, in different spellings", written)
	case len(r.members)-first >= maxMembers:
		return fmt.Errorf("an object has over %d members", maxMembers)
	}
	r.members = append(r.members, name)
	// These two narrow a tool, so a spelling that the vendor might pass over will not do.
	misspelt := name == "externalwebaccess" && string(written) != `"external_web_access"` || name == "alloweddomains" && string(written) != `"allowed_domains"`
	switch {
	case misspelt:
		return fmt.Errorf("the vendor might pass over the name %.40s", written)
	case slices.Contains(data[o.name], name):
		return r.decoder.SkipValue()
	case name == "externalwebaccess":
		return r.liveAccess(o)
	case (name == "type" || name == "url") && r.decoder.PeekKind() == '[', name == "type" && r.decoder.PeekKind() == '{':
		return fmt.Errorf("a %s is not text", name)
	}
	return r.value(o, name)
}

func (r *reader) fold(written jsontext.Value) (string, error) {
	if folded, known := r.folded[string(written)]; known {
		return folded, nil
	}
	if len(r.folded) >= maxNames {
		return "", fmt.Errorf("it has over %d different names", maxNames)
	}
	name, _ := jsontext.AppendUnquote(nil, written) // half a pair is replaced, and then does not fold
	folded, ok := fold(string(name))
	if !ok {
		return "", fmt.Errorf("the name %.40q is not plain ASCII", name)
	}
	r.folded[string(written)] = folded
	return folded, nil
}

func (r *reader) liveAccess(o *object) error {
	value, err := r.decoder.ReadValue()
	if err != nil {
		return err
	}
	end := int(r.decoder.InputOffset())
	o.closing = &edit{end - len(value), end, "false"}
	if string(value) == "false" {
		o.closing = nil
	}
	return nil
}

func (r *reader) value(o *object, name string) error {
	switch r.decoder.PeekKind() {
	case '{':
		return r.object(&object{parent: o, name: name, inTool: o.inTool, inServer: o.inServer || name == "mcpservers"})
	case '[':
		return r.list(o, name)
	case '"':
		return r.text(o, name)
	}
	return r.decoder.SkipValue()
}

func (r *reader) list(o *object, name string) error {
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	for r.decoder.PeekKind() != ']' {
		if err := r.value(o, name); err != nil {
			return err
		}
	}
	_, err := r.decoder.ReadToken()
	return err
}

func (r *reader) text(o *object, name string) error {
	quoted, err := r.decoder.ReadValue()
	if err != nil {
		return err
	}
	text := func() string {
		unquoted, _ := jsontext.AppendUnquote(nil, quoted) // half a pair is replaced, which no name or host survives
		return string(unquoted)
	}
	switch {
	case name == "type":
		o.kind = text()
	case name == "id" && o.name == "plugins":
		o.id = text()
	case name == "alloweddomains" && len(o.domains) <= MaxContacts:
		o.domains = append(o.domains, text())
	case name == "container" && o.inTool:
		r.unbounded("a stored container")
	case name == "tools" && o.name == top:
		r.unbounded(text())
	case isStep(o, name):
		r.unbounded("a search step in words")
	case name == "body" && o.name == "invokemodel":
		return r.addEncoded(text())
	case mayNameBucket(name) && inBucket(text()):
		return r.addURL(o, name, text())
	case !holdsAddress(name) || bytes.HasPrefix(quoted, []byte(`"data:`)):
	case name == "url":
		o.url = text()
	default:
		return r.addURL(o, name, text())
	}
	return nil
}

func (r *reader) add(contact Contact) error {
	q := contact.Request
	key := fmt.Sprint(q.Method, " ", q.Scheme, " ", rule.Authority(q.Host, q.Port), " ", q.Path, "?", q.Query, " ", contact.AnyPath)
	if r.seen[key] {
		return nil
	}
	if len(r.seen) >= MaxContacts {
		return fmt.Errorf("it names over %d addresses", MaxContacts)
	}
	r.seen[key] = true
	r.found.Contacts = append(r.found.Contacts, contact)
	return nil
}
