package share

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/charmbracelet/keygen"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxKeyFile = 1 << 20

// HostKey returns the server's key, which is made on first use and kept so that visitors know it again.
func HostKey(path string) (*keygen.KeyPair, error) {
	return keygen.New(path, keygen.WithKeyType(keygen.Ed25519), keygen.WithWrite())
}

// Fingerprint is what ssh shows a visitor of the key.
func Fingerprint(key *keygen.KeyPair) string { return ssh.FingerprintSHA256(key.PublicKey()) }

// Visitors maps each visitor's public key, in wire form, to their name.
type Visitors map[string]string

// ParseVisitors reads arguments of the form NAME=FILE or NAME=KEY. A bare FILE gives its name to the visitor.
func ParseVisitors(arguments []string) (Visitors, error) {
	// Compiled here, since it would add a millisecond to the start of every command.
	named := regexp.MustCompile(`^([\pL\pN][\pL\pN_.@-]{0,31})=(.+)$`)
	visitors := Visitors{}
	for _, argument := range arguments {
		parts := named.FindStringSubmatch(strings.TrimSpace(argument))
		if parts == nil && isFile(argument) {
			stem := strings.TrimSuffix(filepath.Base(argument), filepath.Ext(argument))
			parts = named.FindStringSubmatch(stem + "=" + argument)
		}
		if parts == nil {
			return nil, fmt.Errorf("%.60q is neither a file nor NAME=KEY; write a visitor as reviewer=reviewer.pub, or reviewer='ssh-ed25519 AAAA…'", argument)
		}
		name, source := parts[1], parts[2]
		keys, err := readKeys(source)
		if err != nil {
			return nil, fmt.Errorf("the key for %s: %w", name, err)
		}
		for _, key := range keys {
			if other, taken := visitors[string(key.Marshal())]; taken && other != name {
				return nil, fmt.Errorf("%s and %s have the same key, so the journal could not tell them apart", other, name)
			}
			visitors[string(key.Marshal())] = name
		}
	}
	return visitors, nil
}

func isFile(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readKeys takes a public key, or the path of a file with one to a line.
func readKeys(source string) (keys []ssh.PublicKey, err error) {
	if key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(source)); err == nil && options == nil {
		return []ssh.PublicKey{key}, nil
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(source, "~/") { // not every shell expands "~" after "="
		source = filepath.Join(home, source[2:])
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, fmt.Errorf("not a public key, and %w", err)
	}
	defer file.Close()
	// Windows tools may write UTF-16, with a byte order mark.
	content, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxKeyFile), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	if bytes.Contains(content, []byte("PRIVATE KEY")) {
		return nil, fmt.Errorf("%s is a private key; use the .pub file that goes with it", source)
	}
	for i, line := range strings.Split(string(content), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			return nil, fmt.Errorf("%s:%d is not an OpenSSH public key, such as ssh-ed25519 AAAA…", source, i+1)
		}
		if options != nil {
			return nil, fmt.Errorf("%s:%d has options, which would not be enforced; give the key alone", source, i+1)
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, fmt.Errorf("%s holds no key", source)
	}
	return keys, nil
}
