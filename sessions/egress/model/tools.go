package model

import (
	"fmt"
	"slices"

	"atelier/sessions/lazy"
)

var (
	// closedTool matches the types of tool that the caller runs, or the vendor does with no network.
	closedTool = lazy.Regexp(`^(custom|function|namespace|mcp_toolset|local_shell|apply_patch|computer|computer_use_preview|file_search|` +
		`image_generation|programmatic_tool_calling|tool_search|code_interpreter|shell|openrouter:(datetime|apply_patch|tool_search)|` +
		`(bash|text_editor|computer|computer_toolset|memory|wait|advisor|code_execution)_\d{8}|tool_search_tool_(regex|bm25)(_\d{8})?)$`)
	plainSearch  = lazy.Regexp(`^(web_search_\d{8}|openrouter:web_search)$`)
	openAISearch = lazy.Regexp(`^web_search(_\d{4}_\d\d_\d\d)?$`)
	fetchTool    = lazy.Regexp(`^web_fetch_\d{8}$`)

	// Gemini's tools have no type. Each is a member of its own.
	closedMembers = []string{"functiondeclarations", "codeexecution", "computeruse", "filesearch", "mcpservers"}
	searchMembers = []string{"googlesearch", "googlesearchretrieval", "enterprisewebsearch", "googlemaps"}
	openMembers   = []string{"urlcontext", "retrieval"}

	// closedPlugins are OpenRouter's plugins that reach no other server.
	closedPlugins = []string{"auto-router", "context-compression", "file-parser", "moderation", "response-healing"}
)

// judgeTool notes what a tool may reach, beyond the addresses that are written in it.
func (r *reader) judgeTool(o *object, members []string) error {
	r.judgeMembers(o, members)
	switch {
	case o.kind == "", closedTool().MatchString(o.kind):
	case o.kind == "mcp" && o.hasAddress && !slices.Contains(members, "connectorid") && !slices.Contains(members, "tunnelid"):
	case plainSearch().MatchString(o.kind):
		r.found.Searches = true
	case openAISearch().MatchString(o.kind):
		r.found.Searches = true
		return r.addClosing(o.closing)
	case fetchTool().MatchString(o.kind) && len(o.domains) > 0:
		return r.addDomains(o.domains, "GET", "fetch any page", true)
	default:
		r.unbounded(o.kind)
	}
	return nil
}

func (r *reader) addClosing(closing *edit) error {
	if closing == nil {
		return nil
	}
	if len(r.found.closings) >= maxSearchTools {
		return fmt.Errorf("it has over %d web_search tools, where one will do", maxSearchTools)
	}
	r.found.closings = append(r.found.closings, *closing)
	return nil
}

// judgeMembers reads a tool as Gemini would.
func (r *reader) judgeMembers(o *object, members []string) {
	// A type or a name marks another vendor's form. It excuses no member of Gemini's.
	otherForm := o.kind != "" || slices.Contains(members, "name")
	for _, member := range members {
		switch {
		case slices.Contains(searchMembers, member):
			r.found.Searches = true
		case slices.Contains(closedMembers, member):
		case !otherForm || slices.Contains(openMembers, member):
			r.unbounded(member)
		}
	}
}

// judgeObject runs once an object has ended, since its type may be its last member.
func (r *reader) judgeObject(o *object, members []string) error {
	switch {
	case o.name == "tools" || o.name == "definition":
		return r.judgeTool(o, members)
	case isCommands(o):
		r.judgeCommands(members)
	case isStep(o.parent, o.name):
		r.hasStep = true
		r.found.Searches = true
	case o.name == "mcpservers" && !o.hasAddress:
		r.unbounded("an MCP server with no URL")
	case o.name == "networkpolicy" && o.kind == "allowlist" && len(o.domains) > 0:
		return r.addDomains(o.domains, "POST", "run code that can reach it", false)
	case o.name == "networkpolicy" && o.kind != "disabled":
		r.unbounded("a container with a network")
	case o.name == "environment" && o.inTool && o.kind != "local" && o.kind != "container_auto":
		r.unbounded("a stored container")
	case o.name == "prompt" && o.parent.name == top:
		r.unbounded("a stored prompt") // it has tools of its own
	case o.name == "websearchoptions", o.name == "plugins" && o.id == "web":
		r.found.Searches = true
	case o.name == "plugins" && !slices.Contains(closedPlugins, o.id):
		r.unbounded("the plugin " + o.id)
	}
	return nil
}

func (r *reader) unbounded(tool string) {
	if r.found.Unbounded == "" {
		r.found.Unbounded = fmt.Sprintf("%.60s", tool)
	}
}
