package folders

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"atelier/guest/spec"
	"atelier/sessions/config"
)

func TestResolve(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	at := func(name string) string { return filepath.Join(top, name) }
	t.Setenv("HOME", at("users/me"))
	t.Setenv("USERPROFILE", at("users/me"))
	t.Setenv("GNUPGHOME", at("moved/keys"))
	project := config.Project{Root: at("users/me/src/app"), Dirs: config.Dirs{State: at("own/state"), Cache: at("own/cache"), Config: at("own/config")}}
	for name := range strings.FieldsSeq(`users/me/src/app/docs users/me/src/lib/.git/objects users/me/.aws/sso users/me/.AZURE users/me/.config/nvim
		users/me/.config/gh users/me/.cargo/registry users/me/dotfiles/kube users/me/.awsome own/state/projects own/other moved/keys backup/.ssh/old USERS/ME`) {
		if err := os.MkdirAll(at(name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(at("file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"to-home": "users/me", "to-aws": "users/me/.aws", "to-lib": "users/me/src/lib", "users/me/.kube": "users/me/dotfiles/kube"} {
		if err := os.Symlink(at(target), at(link)); err != nil {
			t.Skip("this system makes no links:", err)
		}
	}

	for name, want := range map[string]string{
		"../lib": "users/me/src/lib", " ../lib/ ": "users/me/src/lib", "~/src/lib": "users/me/src/lib", at("to-lib"): "users/me/src/lib", "..": "users/me/src",
		"~/.config/nvim": "users/me/.config/nvim", "~/.cargo/registry": "users/me/.cargo/registry", "~/.awsome": "users/me/.awsome", at("own/other"): "own/other",
	} {
		if got, err := Resolve(project, project.Root, name); err != nil || got != at(want) {
			t.Errorf("%q gives %q, %v; want %s", name, got, err, want)
		}
	}

	refused := map[string]string{
		"~": "whole home", "../..": "whole home", at("users"): "whole home", top: "whole home", at("to-home"): "whole home", at("USERS/ME"): "whole home",
		"~/.aws": "credentials", "~/.aws/sso": "credentials", "~/.AZURE": "credentials", at("to-aws"): "credentials", "~/.config": "credentials",
		"~/.config/gh": "credentials", "~/.cargo": "credentials", "~/dotfiles": "credentials", "~/dotfiles/kube": "credentials",
		at("moved"): "credentials", at("backup"): "credentials", at("backup/.ssh/old"): "credentials",
		at("own"): "Atelier's own", at("own/state"): "Atelier's own", at("own/state/projects"): "Atelier's own",
		".": "part of the project", "docs": "part of the project", "../lib/.git/objects": "git's own",
		"../missing": "there is no folder", at("file"): "not a folder", "": "not the path", strings.Repeat("a/", 1000): "not the path",
	}
	t.Setenv("XDG_CONFIG_HOME", at("xdg/config"))
	t.Setenv("XDG_DATA_HOME", at("xdg/data"))
	for name := range strings.FieldsSeq(`users/me/snap users/me/.var/app/org.mozilla.firefox users/me/.config/mozilla users/me/AppData/Local/Google/Chrome
		users/me/AppData/Local/Microsoft/Edge xdg/config xdg/config/gh xdg/config/gcloud xdg/data/keyrings`) {
		if err := os.MkdirAll(at(name), 0o755); err != nil {
			t.Fatal(err)
		}
		refused[at(name)] = "credentials"
	}
	if runtime.GOOS == "linux" {
		refused["/"] = "whole home"
		refused["/usr/share"] = "the cage needs"
		refused["/proc/self"] = "the cage needs"
	}
	for name, want := range refused {
		if got, err := Resolve(project, project.Root, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gives %q, %v; want %q", name, got, err, want)
		}
	}
	if _, err := Resolve(project, "", "../lib"); err == nil || !strings.Contains(err.Error(), "not a full path") {
		t.Errorf("a relative path with nothing to start from: %v", err)
	}
}

func TestWhereACageSeesAFolder(t *testing.T) {
	writable := spec.Default()
	if err := writable.AddWritable([]string{"/opt/tool/cache"}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ system, path, want string }{
		{"linux", "/home/me/lib", "/home/me/lib"}, {"linux", "/home/agent/lib", "/home/agent/lib"}, {"linux", "/root/lib", "/root/lib"},
		{"linux", "/tmp/lib", "/tmp/lib"}, {"linux", "/var/tmp/lib", "/tmp/lib"}, {"linux", "/var/www", "/var/www"}, {"linux", "/opt/other", "/opt/other"},
		{"linux", "/run/media/me/disk", "/run/media/me/disk"}, {"linux", "/workspaces/lib", "/workspaces/lib"},
		{"darwin", "/Users/me/My Lib", "/Users/me/My Lib"}, {"darwin", "/private/tmp/lib", "/private/tmp/lib"},
		{"windows", `C:\Users\me\lib`, "/mnt/c/Users/me/lib"}, {"windows", `D:\`, "/mnt/d"},

		{"windows", `\\server\share\lib`, ""}, {"linux", "/srv/two\nlines", ""}, {"linux", "/srv/\xff", ""},
		{"linux", "/", ""}, {"linux", "/home", ""}, {"linux", "/home/agent", ""}, {"linux", "/home/agent/.config", ""}, {"linux", "/root", ""},
		{"linux", "/tmp", ""}, {"linux", "/var", ""}, {"linux", "/var/tmp", ""}, {"linux", "/var/run/x", ""}, {"linux", "/run/atelier", ""},
		{"linux", "/usr/src/lib", ""}, {"linux", "/etc/nginx", ""}, {"linux", "/lib/x", ""}, {"linux", "/dev/shm/x", ""},
		{"linux", "/workspace", ""}, {"linux", "/workspace/lib", ""}, {"linux", "/opt/tool", ""},
	} {
		got, err := cagePath(c.system, c.path)
		if err != nil || writable.CheckFolder(got) != nil {
			got = ""
		}
		if got != c.want {
			t.Errorf("%q on %s is at %q, want %q", c.path, c.system, got, c.want)
		}
	}
}

func TestOnlyAFolderBesideTheProjectGetsALink(t *testing.T) {
	for _, c := range [][3]string{
		{"/home/me/app", "/home/me/api", "/api"}, {"/home/me/app", "/home/me/libs/api", "/libs/api"},
		{"/home/me/app", "/home/me/lib", ""}, {"/home/me/app", "/home/me/etc/x", ""}, {"/home/me/app", "/home/me", ""}, {"/home/me/app", "/home/api", ""},
		{"/data/app", "/data/data", ""}, {"/app", "/api", ""}, {"", "/api", ""},
	} {
		if got := (spec.Folders{Project: c[0]}).Beside(spec.Folder{Path: c[1]}); got != c[2] {
			t.Errorf("beside %s, %s has the link %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
