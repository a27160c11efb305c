package agents

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/lazy"
)

// Only secrets are taken out of the user's settings, and each is reported. Taking one out must not widen what a
// tool can do: a server that has lost its key or a part of its URL may fall back on something
// more powerful, so it is left out whole; and a list of what is forbidden loses no entry.

var (
	// namesVariable matches the settings whose value says where a secret is.
	namesVariable = lazy.Regexp(`(?i)^(env_key|env_vars|env_http_headers|.*_env_var)$`)
	// valueTables hold what a program is given, where a number may be a secret too.
	valueTables = lazy.Regexp(`(?i)^(.*[-_])?(env|environment|headers|set|query_params)$`)
	// ofTheHost matches the variables for the host's own network and folders, which would cut a cage off from its own.
	ofTheHost = lazy.Regexp(`(?i)^((https?|all|no)_proxy|path|home|shell|tmpdir|\w*(ca_certs|ca_bundle|ca_certificate|cainfo|cert_store)|ssl_cert_(file|dir)|` +
		`claude_config_dir|claude_code_client_(cert|key)|anthropic_unix_socket)$`)
	serverTables = lazy.Regexp(`(?i)^(mcp|mcp_?servers|lsp|formatter)$`)
	// In restrictions, words such as token and secret name what is forbidden.
	restrictions = lazy.Regexp(`(?i)^(permission|rule|ask|(deny|disabled?|disallowed|excluded?|blocked|ignored?)(_?[a-z]+)*)$`)
)

// verbatim is a value that Atelier itself has put in the settings. It has no secret, and is not scrubbed.
type verbatim string

// scrubber takes the secrets out of one file.
type scrubber struct {
	home string
	// known are values that are secrets, and placeholders what the cage has for each bound name.
	known        []string
	placeholders map[string]string
	// leftOut lists the settings that were removed, and changed those that lost a part of their value.
	leftOut, changed []string
	// hostOnly says where a variable was left out that is no secret.
	hostOnly []string
}

func (s *scrubber) withoutKnown(text string) string {
	for _, secret := range s.known {
		text = strings.ReplaceAll(text, secret, removed)
	}
	return text
}

// sure takes out what is surely a secret.
func (s *scrubber) sure(text string) string { return string(scrubText([]byte(s.withoutKnown(text)))) }

// setting takes out what may be a secret too.
func (s *scrubber) setting(text string) string { return scrubSetting(s.withoutKnown(text)) }

// moveHome points paths in the host's home, which hooks and servers name, at the cage's.
func (s *scrubber) moveHome(text string) string {
	if len(s.home) <= 1 {
		return text
	}
	return strings.ReplaceAll(text, s.home+"/.", spec.Home+"/.")
}

// value edits parsed settings in place. With surely set, it takes out only what is surely a secret.
func (s *scrubber) value(value any, where string, surely bool) any {
	switch value := value.(type) {
	case map[string]any:
		s.table(value, where, surely)
	case map[any]any: // YAML's, where a key is a number
		table := map[string]any{}
		for name, inner := range value {
			table[fmt.Sprint(name)] = inner
		}
		return s.value(table, where, surely)
	case []any:
		s.list(value, where, surely)
	case string:
		moved := s.moveHome(value)
		scrub := s.setting
		if surely {
			scrub = s.sure
		}
		scrubbed := scrub(moved)
		if scrubbed != moved {
			s.changed = append(s.changed, where)
		}
		return scrubbed
	}
	return value
}

func (s *scrubber) table(table map[string]any, where string, surely bool) {
	givesValues := valueTables().MatchString(where[strings.LastIndex(where, ".")+1:])
	for _, name := range slices.Sorted(maps.Keys(table)) {
		safeName := s.sure(name)
		at := strings.TrimPrefix(where+"."+safeName, ".")
		servers, isTable := table[name].(map[string]any)
		_, isText := table[name].(string)
		switch {
		case safeName != name:
			delete(table, name)
			s.leftOut = append(s.leftOut, at)
		case surely || namesVariable().MatchString(name) || restrictions().MatchString(name) && !givesValues && !isText:
			table[name] = s.value(table[name], at, true)
		case isTable && serverTables().MatchString(name):
			s.servers(servers, at)
		case givesValues && ofTheHost().MatchString(name):
			delete(table, name)
			s.hostOnly = append(s.hostOnly, at)
		case givesValues && isText && s.placeholders[name] != "":
			table[name] = s.placeholders[name]
		case isSecret(name, table[name], givesValues):
			delete(table, name)
			s.leftOut = append(s.leftOut, at)
		default:
			table[name] = s.value(table[name], at, isCommit(name, table[name]))
		}
	}
}

// isSecret judges a member by its name.
func isSecret(name string, value any, givesValues bool) bool {
	switch value := value.(type) {
	case nil, verbatim, map[string]any, map[any]any:
		return false
	case []any:
		return isSecretName(name)
	case string:
		isKeyBinding := name == "key" && len(value) < 16 && !givesValues
		// A header that said REMOVED would be refused as somebody else's credential.
		hasHeader := givesValues && strings.HasSuffix(strings.ToUpper(name), "_HEADERS") && scrubSetting(value) != value
		return hasHeader || isSecretName(name) && !holdsNothing(value) && !isKeyBinding
	default:
		return givesValues && isSecretName(name) && !holdsNothing(fmt.Sprint(value))
	}
}

func (s *scrubber) servers(servers map[string]any, where string) {
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		one := &scrubber{home: s.home, known: s.known, placeholders: s.placeholders}
		_, isList := servers[name].([]any) // Gemini CLI keeps the names of the allowed servers here
		servers[name] = one.value(servers[name], "", isList)
		if secrets := slices.Concat(one.leftOut, one.changed); len(secrets) > 0 && !isList || s.sure(name) != name {
			delete(servers, name)
			s.leftOut = append(s.leftOut, fmt.Sprintf("all of %s.%s (for a secret in %s)", where, s.sure(name), strings.Join(slices.Compact(secrets), " and ")))
		} else if len(secrets) > 0 {
			s.changed = append(s.changed, where+"."+name)
		}
		for _, variable := range one.hostOnly {
			s.hostOnly = append(s.hostOnly, where+"."+s.sure(name)+"."+variable)
		}
	}
}

func (s *scrubber) list(list []any, where string, surely bool) {
	afterFlag := false
	before := ""
	for i, item := range list {
		text, _ := item.(string)
		if afterFlag && !holdsNothing(text) && text[0] != '-' {
			list[i] = removed
			s.changed = append(s.changed, where)
		} else {
			list[i] = s.value(item, where, surely || strings.HasPrefix(before, "-") && isCommit(before, item))
		}
		isFlag := strings.HasPrefix(text, "-") && !strings.Contains(text, "=")
		afterFlag = !surely && isFlag && (isSecretName(text) || text == "-k") || !surely && namesSecretHeader(before, text)
		before = text
	}
}
