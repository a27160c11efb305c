package agents

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"atelier/sessions/config"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
)

// The host is the OAuth client of a remote MCP server (mcp_login.go), and the gateway adds the token.
// So an agent sees a server that needs no sign-in, and is kept from starting one (mcp_guard.go).

// MCPServer is the address of a remote MCP server.
type MCPServer struct {
	address *url.URL
	// rules cover its requests: the first is for the address itself, and any others are for messages.
	rules []rule.Rule
}

// ParseMCPServer takes an address as it stands in an agent's settings.
func ParseMCPServer(text string) (MCPServer, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Scheme != "https" || address.User != nil || strings.ContainsAny(text, "*{") {
		return MCPServer{}, errors.New("an MCP server's address begins with https://, and has no user name, variable or *")
	}
	address.Host = strings.TrimSuffix(strings.ToLower(address.Host), ":443")
	address.Fragment = ""
	origin := "https://" + address.Host
	texts := []string{"GET,POST,DELETE =" + origin + "/" + strings.TrimPrefix(address.EscapedPath(), "/")}
	if folder, name := path.Split(strings.TrimSuffix(address.EscapedPath(), "/")); name == "sse" {
		// Over the older transport, the server names a second path for messages. These are the SDKs'.
		for _, messages := range []string{"message", "messages", "sse/message", "sse/messages"} {
			texts = append(texts, "POST "+origin+folder+messages)
		}
	}
	server := MCPServer{address: address}
	for _, text := range texts {
		parsed, err := rule.Parse(text)
		if err != nil {
			return MCPServer{}, err
		}
		server.rules = append(server.rules, parsed)
	}
	return server, nil
}

func (m MCPServer) String() string { return m.address.String() }

func (m MCPServer) id() string { return fmt.Sprintf("%.8X", sha256.Sum256([]byte(m.String()))) }

// isFor reports whether a request goes to the server. It has to keep the address's parameters, since
// one such as read_only limits what the server does.
func (m MCPServer) isFor(q rule.Request) bool {
	// A message belongs to a stream that was opened with them.
	if slices.ContainsFunc(m.rules[1:], func(r rule.Rule) bool { return r.Allows(q) }) {
		return true
	}
	sent, err := url.ParseQuery(q.Query)
	for name, values := range m.address.Query() {
		if err != nil || !slices.Equal(sent[name], values) {
			return false
		}
	}
	return m.rules[0].Allows(q)
}

func mcpLogins(state string) string { return filepath.Join(state, "logins", "mcp") }

// Account returns the server's account as a project sees it.
func (m MCPServer) Account(project config.Project) Account {
	in := func(state string) config.Record[grant] {
		return config.Record[grant](filepath.Join(mcpLogins(state), m.id()+".json"))
	}
	return Account{name: shellquote.Join("mcp", m.String()), user: in(project.Dirs.State), project: in(project.State)}
}

// FindMCPServer reads an address, or the name of a server in the user's set-up for any agent. isUsers
// says that the set-up has the server.
func FindMCPServer(project config.Project, host config.Host, nameOrURL string) (_ MCPServer, isUsers bool, _ error) {
	remote := map[string][]string{}
	var local []string
	for _, name := range Names(project.Dirs) {
		preset, err := Load(project.Dirs, name)
		if err != nil {
			continue // `atelier agents` reports it
		}
		setUp, _ := preset.NoAccess().Gather(host, nil) // and its start reports this
		for name, addresses := range setUp.Servers.URLs {
			remote[name] = append(remote[name], addresses...)
		}
		local = append(local, slices.Concat(slices.Collect(maps.Values(setUp.Servers.Registries))...)...)
	}
	isWanted := func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(nameOrURL)) }
	var named, all []string
	for name, addresses := range remote {
		if name == nameOrURL || remote[nameOrURL] == nil && isWanted(name) {
			named = append(named, addresses...)
		}
		all = append(all, addresses...)
	}
	named = slices.Compact(slices.Sorted(slices.Values(named)))
	switch {
	case len(named) > 1:
		return MCPServer{}, false, fmt.Errorf("your settings have several servers of that name; give one of %s", strings.Join(named, ", "))
	case len(named) == 1:
		nameOrURL = named[0]
	case slices.ContainsFunc(local, isWanted):
		return MCPServer{}, false, fmt.Errorf("%.60q is a local server, which runs in the cage and needs no sign-in", nameOrURL)
	case !strings.Contains(nameOrURL, "://") && len(remote) > 0:
		names := strings.Join(slices.Sorted(maps.Keys(remote)), ", ")
		return MCPServer{}, false, fmt.Errorf("your agents' settings have no remote MCP server %.60q; give an https:// address, or one of %.500s", nameOrURL, names)
	case !strings.Contains(nameOrURL, "://"):
		return MCPServer{}, false, fmt.Errorf("your agents' settings have no remote MCP server %.60q; give its address, which begins with https://", nameOrURL)
	}
	server, err := ParseMCPServer(nameOrURL)
	if err != nil {
		return server, false, err
	}
	return server, slices.Contains(all, server.String()), nil
}

// JoinMCP gives a session the sign-ins to the servers of the user's set-up, and those that the user
// has made for this project. transport carries the host's own requests.
func (p *Preset) JoinMCP(policy *egress.Policy, project config.Project, servers Servers, transport http.RoundTripper) error {
	addresses := slices.Concat(slices.Collect(maps.Values(servers.URLs))...)
	records, _ := os.ReadDir(mcpLogins(project.State)) // most projects have none
	for _, record := range records {
		if filepath.Ext(record.Name()) == ".json" {
			g, err := config.Record[grant](filepath.Join(mcpLogins(project.State), record.Name())).Read()
			if err != nil {
				return err
			}
			if g.Server != "" { // it may have just been removed
				addresses = append(addresses, g.Server)
			}
		}
	}
	guard := newMCPGuard(p)
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		server, err := ParseMCPServer(address)
		if err != nil {
			return err
		}
		first := server.rules[0]
		guard.watch(string(first.Host))
		signIn := &SignIn{Account: server.Account(project), Transport: transport}
		_, g, err := signIn.read()
		if err != nil {
			return err
		}
		if g.Access == "" {
			continue
		}
		binding := rule.Binding{Name: "ATELIER_MCP_" + server.id(), Host: first.Host, Port: first.Port, Header: "Authorization"}
		bearer := egress.Bearer{IsFor: server.isFor, Token: signIn.current, Rejected: func(token string) { signIn.rejected.Store(token) }}
		policy.Secrets = append(policy.Secrets, egress.NewBearerSecret(binding, bearer))
		policy.Rules = append(policy.Rules, egress.Entries("your MCP sign-in", false, server.rules...)...)
	}
	guard.join(policy)
	return nil
}
