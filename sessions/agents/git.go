package agents

import (
	"maps"
	"slices"
	"strings"

	"atelier/sessions/config"
	"atelier/sessions/gitconfig"
	"atelier/sessions/lazy"
)

// Git is what the user's git knows about a project.
type Git struct {
	identity map[string]string
	// Remotes maps a remote's name to its URL.
	Remotes map[string]string
}

// ReadGit only reads settings, which runs nothing that the project names. With no git it finds none.
func ReadGit(host config.Host, project string) Git {
	git := Git{identity: map[string]string{}, Remotes: map[string]string{}}
	listed, _, _ := host.Output(nil, "git", "-C", project, "config", "--null", "--get-regexp", `^(user\.(name|email)|remote\..*\.url)$`)
	for entry := range strings.SplitSeq(listed, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		if field, found := strings.CutPrefix(key, "user."); found {
			git.identity[field] = value
		} else if remote, found := strings.CutPrefix(key, "remote."); found {
			git.Remotes[strings.TrimSuffix(remote, ".url")] = value
		}
	}
	return git
}

// sshRemote matches the start of a URL up to its path: ssh://[USER@]HOST[:PORT]/ or [USER@]HOST:.
var sshRemote = lazy.Regexp(`^(?:(?:git\+)?ssh://(?:[\w.-]+@)?([\w.-]+)(?::\d+)?/|[\w.-]+@([\w.-]+):/?|([\w-]+\.[\w.-]+):)`)

// OverHTTPS splits an SSH remote into what leads its path and the host that serves it over HTTPS.
func OverHTTPS(remote string) (start, host string) {
	match := sshRemote().FindStringSubmatch(remote)
	if match == nil {
		return "", ""
	}
	host = strings.ToLower(match[1] + match[2] + match[3])
	// People with several accounts give one host several names, as in github.com-work.
	for _, forge := range forges {
		if strings.HasPrefix(host, forge+"-") || host == "ssh."+forge || host == "altssh."+forge {
			host = forge
		}
	}
	return match[0], host
}

var forges = []string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org"}

// Config is the cage's /etc/gitconfig: the user's identity, HTTPS in place of SSH, and no signing,
// since the keys stay on the host.
func (g Git) Config() (text []byte) {
	text = gitconfig.Append(text, "commit.gpgsign", "false")
	text = gitconfig.Append(text, "tag.gpgsign", "false")
	for _, field := range []string{"name", "email"} {
		if value := g.identity[field]; value != "" {
			text = gitconfig.Append(text, "user."+field, value)
		}
	}
	remotes := slices.Sorted(maps.Values(g.Remotes))
	for _, forge := range forges {
		remotes = append(remotes, "git@"+forge+":", "ssh://git@"+forge+"/")
	}
	for _, remote := range remotes {
		if start, host := OverHTTPS(remote); host != "" {
			text = gitconfig.Append(text, "url.https://"+host+"/.insteadOf", start)
		}
	}
	return text
}
