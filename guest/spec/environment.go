package spec

import "fmt"

// EtcAllowList matches the entries of a toolbox's /etc that a cage sees. The rest is left off the disk.
var EtcAllowList = []string{
	"alternatives", "bash_completion.d", "ca-certificates", "ca-certificates.conf", "debian_version",
	"fonts", "gai.conf", "inputrc", "java-*", "ld.so.*", "localtime", "magic*", "mime.types", "nanorc",
	"networks", "os-release", "perl", "php", "protocols", "python3*", "services", "shells", "ssl",
	"terminfo", "vim",
}

// SystemMountPoints are the folders that the supervisor needs on its read-only root.
var SystemMountPoints = []string{"/toolbox", "/base", "/data"}

const prefix = Home + "/.local"

// SearchPath is the PATH of a cage with the standard toolbox.
const SearchPath = prefix + "/bin:" + StandIns + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Environment is what a caged command starts with. Nothing comes from the host's own.
func Environment() []string {
	return []string{
		"HOME=" + Home, "USER=" + User, "LOGNAME=" + User, "SHELL=/bin/bash", "PATH=" + SearchPath,
		"LANG=C.UTF-8", "TERM=xterm-256color", "COLORTERM=truecolor", "EDITOR=nano", "ATELIER=1",
		// The toolbox is read-only, so what would be installed there goes to the home, which is kept.
		"npm_config_prefix=" + prefix, "GOBIN=" + prefix + "/bin", "PNPM_HOME=" + prefix + "/bin", "CARGO_INSTALL_ROOT=" + prefix,
		"PIP_BREAK_SYSTEM_PACKAGES=1",
		// A cage is no cloud machine. Told so, the SDKs of AWS and Google do not probe the metadata address.
		"AWS_EC2_METADATA_DISABLED=true", "METADATA_SERVER_DETECTION=none", "NO_GCE_CHECK=true",
		"GCE_METADATA_IP=127.0.0.1:9", // for the Python library before it knew NO_GCE_CHECK
	}
}

const bashrc = `[ -z "$PS1" ] && return
shopt -s checkwinsize histappend
PS1='\[\e[1;34m\]\w\[\e[0m\] \$ '
alias ls='ls --color=auto' grep='grep --color=auto'
`

func etcFiles() (files []File) {
	for _, file := range [][2]string{
		{"passwd", fmt.Sprintf("root:x:0:0::/root:/usr/sbin/nologin\n%s:x:%d:%d::%s:/bin/bash\nnobody:x:65534:65534::/:/usr/sbin/nologin\n", User, UID, GID, Home)},
		{"group", fmt.Sprintf("root:x:0:\n%s:x:%d:\nnogroup:x:65534:\n", User, GID)},
		{"hosts", "127.0.0.1 localhost " + Hostname + "\n::1 localhost\n"},
		{"hostname", Hostname + "\n"},
		{"machine-id", "a7e11e4a7e11e4a7e11e4a7e11e40000\n"},
		// By default ssh would open the decoys.
		{"ssh/ssh_config", "IdentityFile ~/.ssh/key\n"},
		{"resolv.conf", "nameserver " + Resolver + "\n"},
		// There is no source named "none". With the default, libc would open the decoy /etc/shadow whenever Perl looks up a user.
		{"nsswitch.conf", "passwd: files\ngroup: files\nshadow: none\ngshadow: none\nhosts: files dns\nprotocols: files\nservices: files\n"},
		{"bash.bashrc", bashrc},
		// Debian's own would reset PATH in the login shells that agents start.
		{"profile", `[ -n "$BASH" ] && . /etc/bash.bashrc; true` + "\n"},
	} {
		files = append(files, File{Path: "/etc/" + file[0], Content: []byte(file[1])})
	}
	return append(files, File{Path: "/etc/mtab", Link: "/proc/self/mounts"})
}
