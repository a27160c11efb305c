// Package rule parses and matches egress rules:
//
//	[METHOD[,METHOD] ][=][SCHEME://]HOST[:PORT][/PATH-PREFIX]
//
// Where a request can be read in several ways, a rule allows it only if every reading fits, and
// forbids it if any does.
package rule

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Scheme is what may be spoken on a connection. In a rule, none means HTTP or HTTPS.
type Scheme string

// The schemes.
const (
	HTTP  Scheme = "http"
	HTTPS Scheme = "https"
	TLS   Scheme = "tls" // passed through unread
	TCP   Scheme = "tcp" // anything at all
)

// GitFetch stands where a method does, for the two requests that make up a git fetch.
const GitFetch = "GIT-FETCH"

// MaxLength bounds the text of a rule.
const MaxLength = 2048

var methods = []string{"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "QUERY",
	"PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", GitFetch}

// Rule describes a set of requests. Whether they are allowed or denied is up to the list that it is in.
type Rule struct {
	Methods []string // none means all
	Scheme  Scheme
	Host    Pattern
	Port    uint16
	Path    string // percent-encoded, with no slash at the end unless Exact
	// Exact says that Path is the whole path, and no prefix.
	Exact bool
	// spellsPort tells example.com:443 from example.com, which as a deny covers every port.
	spellsPort bool
}

// Parse reads a rule as a person would type or paste it.
func Parse(text string) (Rule, error) {
	if len(text) > MaxLength {
		return Rule{}, fmt.Errorf("a rule of %d bytes is over the limit of %d", len(text), MaxLength)
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	if len(words) == 0 {
		return Rule{}, errors.New("empty rule: write a host, such as example.com")
	}
	var r Rule
	err := r.parseTarget(words[len(words)-1])
	if errors.Is(err, errCredentials) {
		return Rule{}, err // without the text, which holds a password
	}
	if err == nil {
		err = r.parseMethods(words[:len(words)-1])
	}
	if err == nil && r.Unread() && (r.Path != "" || r.Methods != nil) {
		err = fmt.Errorf("%s:// is passed on unread, so it takes no method or path", r.Scheme)
	}
	if err == nil && r.Host == WholeWeb && (r.Methods == nil || slices.ContainsFunc(r.Methods, isNoRead)) {
		err = errors.New("the whole web can only be read: write 'GET,HEAD *', in quotes for a shell")
	}
	if err != nil {
		return Rule{}, fmt.Errorf("rule %q: %w", text, err)
	}
	return r, nil
}

func isNoRead(method string) bool { return method != "GET" && method != "HEAD" }

var errCredentials = errors.New("a rule takes no user name or password: remove the part before @, and bind a credential with --secret")

func (r *Rule) parseMethods(words []string) error {
	for _, word := range strings.Fields(strings.ReplaceAll(strings.Join(words, " "), ",", " ")) {
		if !slices.Contains(methods, strings.ToUpper(word)) {
			return fmt.Errorf("%q is not a method such as GET or POST; give each host a rule of its own", word)
		}
		r.Methods = append(r.Methods, strings.ToUpper(word))
	}
	slices.SortFunc(r.Methods, func(a, b string) int { return slices.Index(methods, a) - slices.Index(methods, b) })
	r.Methods = slices.Compact(r.Methods)
	return nil
}

func (r *Rule) parseTarget(target string) (err error) {
	if target == string(WholeWeb) {
		r.Host, r.Port = WholeWeb, HTTPS.DefaultPort()
		return nil
	}
	target, r.Exact = strings.CutPrefix(target, "=")
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		target = target[:end]
	}
	if scheme, rest, found := strings.Cut(target, "://"); found && !strings.Contains(scheme, "/") {
		r.Scheme = Scheme(strings.ToLower(scheme))
		target = rest
	}
	authority, path, hasPath := strings.Cut(target, "/")
	if strings.Contains(authority, "@") {
		return errCredentials
	}
	switch r.Scheme {
	case "", HTTP, HTTPS, TLS, TCP:
	case "ws":
		r.Scheme = HTTP
	case "wss":
		r.Scheme = HTTPS
	default:
		return fmt.Errorf("unknown scheme %q: for anything but HTTP write tcp://HOST:PORT", r.Scheme)
	}
	if r.Host, r.Port, err = ParseAuthority(authority); err != nil {
		return err
	}
	if r.Port == 0 && r.Scheme == TCP {
		return errors.New("tcp:// needs a port, as in tcp://db.example.com:5432")
	}
	r.spellsPort = r.Scheme == "" && r.Port == HTTPS.DefaultPort()
	if r.Port == 0 {
		r.Port = r.Scheme.DefaultPort()
	}
	if r.Exact && hasPath && path == "" {
		r.Path = "/" // the top alone, which no prefix can name
		return nil
	}
	if r.Exact {
		r.Path, err = parseExactPath(path)
		return err
	}
	r.Path, err = parsePrefix(path)
	return err
}

func parsePrefix(path string) (string, error) {
	var prefix strings.Builder
	for segment := range strings.SplitSeq(strings.TrimSuffix("/"+path, "/*"), "/") {
		decoded, err := url.PathUnescape(segment)
		switch {
		case err != nil:
			return "", errors.New("the path has a stray %: write it as %25")
		case strings.Contains(segment, "*"):
			return "", errors.New("a path is a prefix of whole segments and takes no *")
		case climbs(segment):
			return "", errors.New("a path takes no . or .. segment and no control character")
		case segment != "":
			prefix.WriteString("/" + url.PathEscape(decoded))
		}
	}
	return prefix.String(), nil
}

// DefaultPort is the port that goes without saying.
func (s Scheme) DefaultPort() uint16 {
	if s == HTTP {
		return 80
	}
	return 443
}

// Unread reports whether the rule asks for bytes to be passed on without inspection.
func (r Rule) Unread() bool { return r.Scheme == TCP || r.Scheme == TLS }

// String is the rule's one canonical spelling.
func (r Rule) String() string {
	text := Authority(string(r.Host), r.Port)
	if r.Scheme != TCP && r.Port == r.Scheme.DefaultPort() && !r.spellsPort {
		text = text[:strings.LastIndexByte(text, ':')]
	}
	if r.Scheme != "" {
		text = string(r.Scheme) + "://" + text
	}
	if r.Exact {
		text = "=" + text
	}
	if r.Methods != nil {
		text = strings.Join(r.Methods, ",") + " " + text
	}
	return text + r.Path
}

// Address returns the bare address that the rule names, if it names one.
func (r Rule) Address() (netip.AddrPort, bool) {
	address, err := netip.ParseAddr(string(r.Host))
	return netip.AddrPortFrom(address, r.Port), err == nil
}

// MarshalText implements encoding.TextMarshaler.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = Parse(string(text))
	return err
}

// Authority spells HOST:PORT.
func Authority(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}
