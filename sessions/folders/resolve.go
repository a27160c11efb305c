package folders

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"atelier/guest/spec"
	"atelier/sessions/config"
	"atelier/sessions/workspace/guard"
)

const (
	// credentialFolders are below the home folder. Nothing in or above them is granted.
	credentialFolders = ".ssh .gnupg .aws .azure .kube .docker .oci .pki .password-store .terraform.d .claude .codex .gemini .mozilla .thunderbird " +
		".config/gcloud .config/gh .config/glab-cli .config/git .config/op .config/rclone .config/sops .config/containers .config/github-copilot " +
		".config/google-chrome .config/chromium .config/microsoft-edge .config/BraveSoftware .config/mozilla .config/vivaldi .config/opera " +
		".config/google-chrome-beta .config/google-chrome-unstable .librewolf snap .var/app Library/Containers " +
		"AppData/Local/Google AppData/Local/Microsoft AppData/Local/Chromium AppData/Local/BraveSoftware AppData/Local/Vivaldi " +
		".local/share/keyrings .local/share/kwalletd .local/share/opencode Library/Keychains Library/Cookies AppData/Roaming"
	// credentialVariables move such a folder.
	credentialVariables = "GNUPGHOME PASSWORD_STORE_DIR AZURE_CONFIG_DIR CLOUDSDK_CONFIG DOCKER_CONFIG GH_CONFIG_DIR CLAUDE_CONFIG_DIR CODEX_HOME"
	// credentialParents have credentials at their top, and packages or programs further down.
	credentialParents = ".config .local/share .cargo .gem .m2 .gradle Library AppData/Local"
	// keyFolders hold keys wherever they are, as in a backup or another user's home.
	keyFolders = ".ssh .gnupg"

	maxPath = 1024
)

// errInProject is the one refusal that is no mistake in settings, which serve every project.
var errInProject = errors.New("it is part of the project; `atelier workspace include PATH` lets in what was left out")

// Resolve returns the real path of a folder that may be granted. A relative name starts at base.
func Resolve(project config.Project, base, name string) (string, error) {
	path, err := Expand(base, name)
	if err != nil {
		return "", err
	}
	path, err = filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no folder %s; check its path, and that its drive is mounted", name)
	} else if err != nil {
		return "", err
	}
	if err := check(project, path); err != nil {
		return "", fmt.Errorf("%s cannot be granted: %w", path, err)
	}
	return path, nil
}

// Grantable is for a path that was pasted. It is false, with no error, of one that a cage has anyway as part of the project.
func Grantable(project config.Project, path string) (bool, error) {
	_, err := Resolve(project, "", path)
	if errors.Is(err, errInProject) {
		return false, nil
	}
	return err == nil, err
}

// Expand makes a name a full path, and does not look at it.
func Expand(base, name string) (string, error) {
	name = filepath.FromSlash(strings.TrimSpace(name))
	if name == "" || len(name) > maxPath {
		return "", fmt.Errorf("%.40q is not the path of a folder", name)
	}
	if name == "~" || strings.HasPrefix(name, "~"+string(filepath.Separator)) {
		home, err := os.UserHomeDir()
		return filepath.Join(home, name[1:]), err
	}
	// To look at a network path on Windows is to contact its server.
	if len(filepath.VolumeName(name)) > len("C:") {
		return "", fmt.Errorf("%s is a network path; copy the folder to this machine", name)
	}
	switch {
	case filepath.IsAbs(name):
		return filepath.Clean(name), nil
	case base == "":
		return "", fmt.Errorf("%s is not a full path; write one such as ~/src/lib", name)
	}
	return filepath.Join(base, name), nil
}

func check(project config.Project, path string) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return errors.New("it is not a folder")
	}
	const advice = "; name a folder that holds only what the agent needs"
	for _, home := range homes() {
		if holds(path, home) {
			return errors.New("that would hand over your whole home folder" + advice)
		}
	}
	if sameOrAbove(project.Root, path) {
		return errInProject
	}
	for _, own := range []string{project.Dirs.State, project.Dirs.Cache, project.Dirs.Config} {
		if holds(path, own) || holds(own, path) {
			return fmt.Errorf("%s is Atelier's own"+advice, own)
		}
	}
	if found := credentialsAt(path); found != "" {
		return fmt.Errorf("%s holds credentials"+advice, found)
	}
	if slices.Contains(foldedParts(path), ".git") {
		return errors.New("git's own files hold all of a repository's history; name its work tree")
	}
	inCage, err := cagePath(runtime.GOOS, path)
	if err != nil {
		return err
	}
	return spec.Default().CheckFolder(inCage)
}

// homes has the system's idea of the home folder too, as a shell can set HOME to anything.
func homes() (found []string) {
	if home, err := os.UserHomeDir(); err == nil {
		found = append(found, home)
	}
	if current, err := user.Current(); err == nil && current.HomeDir != "" {
		found = append(found, current.HomeDir)
	}
	return slices.Compact(found)
}

// credentialsAt names a folder of credentials that path is, holds or lies in, if there is one.
func credentialsAt(path string) string {
	var folders, parents []string
	for _, home := range homes() {
		for name := range strings.FieldsSeq(credentialFolders) {
			folders = append(folders, placesOf(home, name)...)
		}
		folders = append(folders, filepath.Join(home, "Library", "Application Support"))
		for name := range strings.FieldsSeq(credentialParents) {
			parents = append(parents, placesOf(home, name)...)
		}
	}
	for name := range strings.FieldsSeq(credentialVariables) {
		if folder := os.Getenv(name); filepath.IsAbs(folder) {
			folders = append(folders, folder)
		}
	}
	for name := range strings.FieldsSeq(keyFolders) {
		if _, err := os.Lstat(filepath.Join(path, name)); err == nil {
			return filepath.Join(path, name)
		}
		if slices.Contains(foldedParts(path), name) {
			return name
		}
	}
	for i, folder := range slices.Concat(folders, parents) {
		if holds(path, folder) || i < len(folders) && holds(folder, path) {
			return folder
		}
	}
	return ""
}

// placesOf returns a name's place in the home folder, and where a variable has moved it.
func placesOf(home, name string) []string {
	places := []string{filepath.Join(home, name)}
	for variable, usual := range map[string]string{
		"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local",
		"CARGO_HOME": ".cargo", "GRADLE_USER_HOME": ".gradle",
	} {
		if moved := os.Getenv(variable); filepath.IsAbs(moved) && spec.Within(name, usual) {
			places = append(places, filepath.Join(moved, name[len(usual):]))
		}
	}
	return places
}

// holds reports whether inner is outer or lies in it, by any spelling and through any link. Neither need exist.
func holds(outer, inner string) bool {
	realOuter, _ := filepath.EvalSymlinks(outer)
	realInner, _ := filepath.EvalSymlinks(inner)
	for _, inner := range []string{inner, cmp.Or(realInner, inner)} {
		above, below := foldedParts(cmp.Or(realOuter, outer)), foldedParts(inner)
		if len(above) <= len(below) && slices.Equal(above, below[:len(above)]) || realOuter != "" && sameOrAbove(outer, inner) {
			return true
		}
	}
	return false
}

func foldedParts(path string) (parts []string) {
	for _, part := range strings.FieldsFunc(path, func(r rune) bool { return r == filepath.Separator }) {
		parts = append(parts, guard.Fold(part))
	}
	return parts
}

// sameOrAbove goes by the folders' identity, which a second mount of them shares.
func sameOrAbove(outer, inner string) bool {
	wanted, err := os.Stat(outer)
	if err != nil {
		return false
	}
	for ; ; inner = filepath.Dir(inner) {
		if info, err := os.Stat(inner); err == nil && os.SameFile(info, wanted) {
			return true
		}
		if inner == filepath.Dir(inner) {
			return false
		}
	}
}

// cagePath is where a cage sees a real path of a host that runs the given system.
func cagePath(system, path string) (string, error) {
	if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return "", errors.New("its path is not plain text; rename it")
	}
	if system == "windows" {
		drive, rest, _ := strings.Cut(path, `:\`)
		if len(drive) != 1 {
			return "", errors.New("it is not on a drive of this machine; copy it to one")
		}
		// As WSL has it.
		return strings.TrimSuffix("/mnt/"+strings.ToLower(drive)+"/"+strings.ReplaceAll(rest, `\`, "/"), "/"), nil
	}
	if spec.Within(path, "/var/tmp") {
		return strings.TrimPrefix(path, "/var"), nil // in a cage the one is a link to the other
	}
	return path, nil
}

// inCage is cagePath for a path that Resolve has returned.
func inCage(path string) string {
	found, _ := cagePath(runtime.GOOS, path)
	return found
}
