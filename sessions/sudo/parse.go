package sudo

import (
	"bufio"
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"atelier/sessions/lazy"
)

const maxWords, maxBytes = 1024, 64 << 10

// readCommand reads what a stand-in sends. Of a command line past the limits it returns the start, and an error.
func readCommand(from io.Reader) (command []string, _ error) {
	words := bufio.NewReader(io.LimitReader(from, maxBytes))
	first, err := words.ReadString(0)
	count, _ := strconv.Atoi(strings.TrimSuffix(first, "\x00"))
	for err == nil && len(command) < min(count, maxWords) {
		var word string
		word, err = words.ReadString(0)
		command = append(command, strings.TrimSuffix(word, "\x00"))
	}
	if err == nil && (count < 1 || count > maxWords) {
		err = errors.New("too many words, or none")
	}
	return command, err
}

var (
	assignment = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*=`)
	// These options of sudo and apt change nothing about what is installed.
	plainSudoOption = lazy.Regexp(`^(-[nEHS]+|--|--non-interactive|--set-home|--preserve-env(=.*)?|--user=root|-uroot)$`)
	plainAptOption  = lazy.Regexp(`^(-[yqfm]+|-q=?[0-9]|--(yes|assume-yes|quiet(=[0-9])?|fix-missing|fix-broken|no-install-(recommends|suggests)|no-upgrade))$`)
	plainAptSetting = lazy.Regexp(`(?i)^(Dpkg::(Options::|Use-Pty|Lock::Timeout)|Acquire::Retries|APT::Install-(Recommends|Suggests))=`)
	listVerb        = lazy.Regexp(`^(search|list|show|showsrc|showpkg|info|policy|madison|r?depends|pkgnames|dump|dumpavail|download|source|changelog)$`)
	needsNoLists    = lazy.Regexp(`^(install|--installed|--manual-installed|--help|-h|(-o|--option=)?Dir(::.*|=.*)|-c|--config-file(=.*)?)$`)
	nextCommand     = lazy.Regexp(`&&|;|\n`)
)

// packagesOf returns the packages that a command installs, if that is all that it does. One that
// only looks after apt's own files, as `apt update` does, installs none.
func packagesOf(command []string) (names []string, onlyApt bool) {
	command = unwrap(command)
	if len(command) != 3 || !slices.Contains([]string{"sh", "bash"}, path.Base(command[0])) || command[1] != "-c" && command[1] != "-ec" {
		return aptPackages(command)
	}
	for _, line := range nextCommand().Split(strings.ReplaceAll(command[2], "\\\n", " "), -1) {
		words, err := shellquote.Split(line)
		if err == nil && len(words) == 0 {
			continue
		}
		more, onlyApt := aptPackages(unwrap(words))
		if err != nil || !onlyApt {
			return nil, false
		}
		names = append(names, more...)
	}
	return names, names != nil || strings.Contains(command[2], "apt")
}

// unwrap takes sudo, env and variables off the front of a command.
func unwrap(command []string) []string {
	for len(command) > 0 {
		word := command[0]
		switch {
		case word == "sudo", path.Base(word) == "env", plainSudoOption().MatchString(word), assignment().MatchString(word):
			command = command[1:]
		case len(command) > 1 && word == "-u" && command[1] == "root":
			command = command[2:]
		default:
			return command
		}
	}
	return nil
}

func isApt(program string) bool {
	return slices.Contains([]string{"apt", "apt-get", "apt-cache"}, path.Base(program))
}

// readsLists reports whether a command asks apt what Debian offers. A cage has no lists of that, so the
// real apt would answer that there is nothing. One that is given settings may have lists of its own.
func readsLists(command []string) bool {
	command = unwrap(command)
	if len(command) == 0 || !isApt(command[0]) || slices.ContainsFunc(command, needsNoLists().MatchString) {
		return false
	}
	return slices.ContainsFunc(command[1:], listVerb().MatchString)
}

func aptPackages(command []string) (names []string, onlyApt bool) {
	if len(command) == 0 || !isApt(command[0]) {
		return nil, false
	}
	var words []string
	for rest := command[1:]; len(rest) > 0; rest = rest[1:] {
		switch word := rest[0]; {
		case word == "-o" && len(rest) > 1 && plainAptSetting().MatchString(rest[1]):
			rest = rest[1:]
		case plainAptOption().MatchString(word):
		case strings.HasPrefix(word, "-"):
			return nil, false
		default:
			words = append(words, word)
		}
	}
	if len(words) > 0 && words[0] == "install" {
		return words[1:], true
	}
	return nil, len(words) == 1 && slices.Contains([]string{"update", "clean", "autoclean", "autoremove"}, words[0])
}
