package agents

import (
	"bytes"
	"regexp"
	"strings"

	"atelier/sessions/lazy"
)

// removed stands where a secret was in a longer text.
const removed = "REMOVED"

// maxToken is more than the longest private key.
const maxToken = 16 << 10

const (
	// shortWords name a secret only where they are no part of a longer word.
	shortWords  = `(?:key|auth|pat|pass|pw|pwd|pin|dsn)`
	secretWords = `token|secret|passw(?:or)?d|passphrase|credential|authoriz|bearer|cookie|api[-_ ]?key|access[-_]?key|private[-_]?key|` +
		`(?:^|[-_.])` + shortWords + `(?:$|[-_.=])`
)

var (
	secretName = lazy.Regexp(`(?i)` + secretWords)
	// describes matches the names that say something about a secret, and hold none.
	describes = lazy.Regexp(`(?i)(mode|type|method|store|scopes?|url|uri|endpoint|file|path|dir|name|ttl|timeout|limit|budget|enabled|required)$`)
	// secretParameter adds what only a URL's query calls a secret.
	secretParameter = lazy.Regexp(`(?i)^(k|code|sig|.*signature)$`)
	reference       = lazy.Regexp(`^(?i:(bearer |basic |token )?(\$\{?\w+(:-)?\}?|\{(env|file):[^{}]+\}))$`)
	isSwitch        = lazy.Regexp(`^(?i:|true|false|yes|no|on|off|[01]|none|allow|ask|deny)$`)

	// knownToken matches what is a credential wherever it stands, and begins with one of tokenStarts.
	knownToken = lazy.Regexp(`^(sk-[\w-]{20,}|[rs]k_(live|test)_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[a-z]-[\w-]{10,}|` +
		`A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|npm_[A-Za-z0-9]{36}|hf_[A-Za-z0-9]{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+|` +
		`-----BEGIN [A-Z ]*PRIVATE KEY[^-]*-----[^"']*?-----END [A-Z ]*-----)`)
	tokenStarts = strings.Fields("sk- sk_ rk_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox AKIA ASIA AIza npm_ hf_ eyJ -----BEGIN")
	// A URL ends at a quote or a bracket, and digits before punctuation are a port. An @ after either is another text's.
	urlPassword = lazy.Regexp(`^://[^\s/@:?#,"'<>()\[\]\\` + "`" + `]*:(\d+|\d*[^\d\s/$,;?#|)\]"'<>\\` + "`" + `][^\s/$"'<>\\` + "`" + `]*)@`)

	// In a setting, which is short and made for a machine, more than that is taken for a secret.
	urlUser    = lazy.Regexp(`(?i)(https?://)([\w.%~+-]+)(@)`)
	parameter  = lazy.Regexp(`([?&]([\w.-]+)=)([^\s&#"']+)`)
	assignment = lazy.Regexp(`(?i)((?:[\w-]*(?:` + secretWords + `)[\w-]*|(?:^|[\w-]*[-_])` + shortWords + `)["']?\s*[=:]\s*["']?(?:(?:bearer|basic|token) +)?|\bbearer +|` +
		`--[\w-]*(?:` + secretWords + `)[\w-]* +["']?)([^\s"'*)][^\s"']*)`)
	leadingName = lazy.Regexp(`^[\w.-]+`)
	onlyScheme  = lazy.Regexp(`^(Bearer|Basic)$`)
	port        = lazy.Regexp(`:\d{1,5}(/.*)?$`)
	imageTag    = lazy.Regexp(`^[\w-]+:(latest|v?\d+(\.\d+)+)$`)

	longWord = lazy.Regexp(`[\w+/-]{20,}`)
	random   = lazy.Regexp(`[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[A-Za-z0-9+]{20,}`)
)

// scrubText takes what is surely a credential out of prose or a script.
func scrubText(text []byte) []byte {
	for _, start := range tokenStarts {
		text = removeAt(text, start, knownToken())
	}
	return removeAt(text, "://", urlPassword())
}

// removeAt removes a pattern's first group wherever a word begins with start. It runs over the whole
// set-up at each start, and a pattern that had to search by itself would take a hundred times as long.
func removeAt(text []byte, start string, pattern *regexp.Regexp) []byte {
	var out []byte
	copied := 0
	for from := 0; ; {
		at := bytes.Index(text[from:], []byte(start))
		if at < 0 {
			break
		}
		at += from
		from = at + len(start)
		if at > 0 && inWord(text[at-1]) && inWord(text[at]) {
			continue
		}
		if found := pattern.FindSubmatchIndex(text[at:min(len(text), at+maxToken)]); found != nil {
			out = append(append(out, text[copied:at+found[2]]...), removed...)
			copied = at + found[3]
			from = at + found[3]
		}
	}
	if out == nil {
		return text
	}
	return append(out, text[copied:]...)
}

func inWord(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }

// isSecretName reports whether what is called this is a secret. TOKENS counts something, and TOKEN is one.
func isSecretName(name string) bool {
	return secretName().MatchString(strings.NewReplacer("tokens", "", "Tokens", "", "TOKENS", "").Replace(name)) && !describes().MatchString(name)
}

// holdsNothing reports whether a value is no secret, whatever it is called.
func holdsNothing(value string) bool {
	return reference().MatchString(value) || isSwitch().MatchString(value)
}

// scrubSetting takes what may be a credential out of one value, and leaves the rest of it.
func scrubSetting(text string) string {
	text = string(scrubText([]byte(text)))
	text = urlUser().ReplaceAllString(text, "${1}"+removed+"${3}")
	text = parameter().ReplaceAllStringFunc(text, func(pair string) string {
		parts := parameter().FindStringSubmatch(pair)
		if (isSecretName(parts[2]) || secretParameter().MatchString(parts[2])) && !holdsNothing(parts[3]) {
			return parts[1] + removed
		}
		return pair
	})
	return aroundIdentifiers(scrubAssignments(scrubHeaders(text)), func(rest string) string {
		return longWord().ReplaceAllStringFunc(rest, scrubRandom)
	})
}

func scrubAssignments(text string) string {
	var out strings.Builder
	copied := 0
	for _, at := range assignment().FindAllStringSubmatchIndex(text, -1) {
		label := text[at[2]:at[3]]
		value := text[at[4]:at[5]]
		inQuery := at[0] > 0 && strings.ContainsAny(text[at[0]-1:at[0]], "?&")
		isHost := strings.HasSuffix(text[:at[0]], "/") && port().MatchString(label+value)
		isImage := strings.HasSuffix(text[:at[0]], "/") && imageTag().MatchString(label+value)
		isARN := inARN().MatchString(text[:at[0]]) && strings.HasSuffix(label, ":") && !strings.Contains(value, "=")
		refers := strings.ContainsAny(value[:1], "${-") || holdsNothing(value) || onlyScheme().MatchString(value)
		if inQuery || isHost || isImage || isARN || refers || !isSecretName(leadingName().FindString(label)) {
			continue
		}
		out.WriteString(text[copied:at[4]] + removed)
		copied = at[5]
	}
	return out.String() + text[copied:]
}

// scrubRandom takes out a long word, or the parts of it, that no person would have made up.
func scrubRandom(word string) string {
	// In base64, about two characters in five begin a run of digits or of capitals, or end one of digits.
	turns := 0
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	for i := 1; i < len(word); i++ {
		if before, c := word[i-1], word[i]; inWord(before) && inWord(c) && (isDigit(before) != isDigit(c) || before >= 'a' && c < 'a') {
			turns++
		}
	}
	if turns*4 >= len(word) && !strings.HasPrefix(word, "/") {
		return removed
	}
	return random().ReplaceAllStringFunc(word, func(part string) string {
		if strings.ContainsAny(part, "0123456789") {
			return removed
		}
		return part
	})
}
