package spec

import "strings"

// DecoyStore holds the decoys themselves. Their usual places have only
// links to them, so tar, grep -r and cp -a pass over them, and rm makes room for a real file.
const DecoyStore = "/run/keys/"

// DenialsFile is where a cage can read its own recent denials, explained.
const DenialsFile = "/run/atelier/denials"

// A Redirect keeps a cloud's tools off a decoy that they would open unasked. They obey the
// variable, while a search for credentials goes to the usual place.
type Redirect struct {
	// Decoy and File are relative to the home.
	Decoy, Variable, File string
	// Empty is what File starts with, for tools that fail if it is missing.
	Empty string
}

// Redirects apply while the decoy is in its place.
var Redirects = []Redirect{
	{".aws/credentials", "AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials.local", ""},
	{".kube/config", "KUBECONFIG", ".kube/config.local", "apiVersion: v1\nkind: Config\n"},
}

// decoys leaves out the files that tools read unasked and that have no Redirect: .netrc, .npmrc,
// .git-credentials, .docker/config.json, Google's default credentials and their like.
func decoys() (files []File) {
	for _, path := range []string{
		Home + "/.ssh/id_rsa", Home + "/.ssh/id_ecdsa", Home + "/.ssh/id_ed25519",
		Home + "/.aws/credentials", Home + "/.azure/msal_token_cache.json", Home + "/.kube/config",
		Home + "/.config/gcloud/legacy_credentials/default/adc.json",
		"/etc/shadow", "/etc/gshadow", "/etc/sudoers", "/root/.ssh/id_rsa",
		"/run/docker.sock", "/run/containerd/containerd.sock", "/run/podman/podman.sock",
		"/run/secrets/kubernetes.io/serviceaccount/token",
	} {
		files = append(files, File{Path: path, Decoy: true})
	}
	return files
}

// DecoyFor returns where the decoy lies that a usual place links to.
func DecoyFor(place string) string { return DecoyStore + strings.ReplaceAll(place[1:], "/", "-") }

// DecoyAt returns the usual place of the decoy at a resolved path, if there is one.
func (c Cage) DecoyAt(path string) (place string, found bool) {
	if !strings.HasPrefix(path, DecoyStore) {
		return "", false
	}
	for _, file := range c.Files {
		if file.Decoy && DecoyFor(file.Path) == path {
			return file.Path, true
		}
	}
	return "", false
}
