package registry

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"atelier/sessions/lazy"
)

type mavenServer struct {
	ID       string      `xml:"id"`
	Username string      `xml:"username"`
	Password string      `xml:"password"`
	Headers  []mavenPair `xml:"configuration>httpHeaders>property"`
}

var (
	// loginHeader matches Authorization, and the likes of GitLab's Private-Token.
	loginHeader = lazy.Regexp(`(?i)^authorization$|token$|api(-?key)?$`)
	// encrypted matches what `mvn --encrypt-password` prints. A remark may stand around it.
	encrypted = lazy.Regexp(`(?:^|[^\\])\{([A-Za-z0-9+/]{40,}=*)\}`)
)

// mavenLogin returns the login of the server that has a repository's id.
func (d *discovery) mavenLogin(settings mavenSettings, id string) (Login, error) {
	at := slices.IndexFunc(settings.Servers, func(s mavenServer) bool { return s.ID == id })
	if at < 0 {
		return Login{}, nil
	}
	server := settings.Servers[at]
	lacksVariable := func(text string) bool {
		reference := mavenVariable().FindStringSubmatch(text)
		if reference != nil {
			d.noteUnset(fmt.Sprintf("the Maven server %.40q", id), reference[1])
		}
		return reference != nil
	}
	for _, header := range server.Headers {
		words := strings.Fields(header.Value)
		if len(words) > 0 && loginHeader().MatchString(header.Name) && httpguts.ValidHeaderFieldName(header.Name) && !lacksVariable(header.Value) {
			return Login{Field: header.Name, Header: strings.Join(words, " "), Secret: words[len(words)-1]}, nil
		}
	}
	if lacksVariable(server.Password) || lacksVariable(server.Username) {
		return Login{}, nil
	}
	if encrypted().MatchString(server.Password) {
		var security struct {
			Master string `xml:"master"`
		}
		path := filepath.Join(d.Host.Home(), ".m2", "settings-security.xml")
		if err := d.readUsers(path, d.decodeMavenXML, &security); err != nil {
			return Login{}, err
		}
		if server.Password = decryptMaven(server.Password, decryptMaven(security.Master, "settings.security")); server.Password == "" {
			return Login{}, fmt.Errorf("the master password in %s does not open the password of the server %.40q; encrypt it again, or use ${env.NAME}", path, id)
		}
	}
	return pairLogin(server.Username + ":" + server.Password), nil
}

// decryptMaven undoes Maven 3's encryption, or returns "". The text holds a salt, the length of
// some filler, blocks of AES-CBC, and the filler.
func decryptMaven(text, password string) string {
	const saltSize = 8
	match := encrypted().FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	all := []byte(fromBase64(match[1]))
	if len(all) <= saltSize {
		return ""
	}
	size := len(all) - saltSize - 1 - int(all[saltSize])
	if size <= 0 || size%aes.BlockSize != 0 {
		return ""
	}
	keyAndIV := sha256.Sum256(append([]byte(password), all[:saltSize]...))
	block, _ := aes.NewCipher(keyAndIV[:aes.BlockSize]) // only a key of another size fails
	plain := all[saltSize+1:][:size]
	cipher.NewCBCDecrypter(block, keyAndIV[aes.BlockSize:]).CryptBlocks(plain, plain)
	padding := plain[size-1:]
	unpadded, isPadded := strings.CutSuffix(string(plain), strings.Repeat(string(padding), int(padding[0])))
	if !isPadded || padding[0] == 0 {
		return ""
	}
	return unpadded
}
