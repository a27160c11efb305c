package spec

// The stand-ins take the place of sudo, apt and docker. They do nothing themselves: they tell the
// host what was asked for, by a connection like any other, and repeat its answer.
const (
	StandIns    = "/run/atelier/bin"
	StandInHost = "stand-in.atelier.invalid"
)

// standIn sends a count and that many words, each ended by a NUL. The answer is lines: "say TEXT",
// and last "exit CODE", or "real" for the program of that name that comes later in PATH.
const standIn = `#!/usr/bin/env bash
name=${0##*/} others=${PATH//"` + StandIns + `:"/}
[[ $name == docker* && $(PATH=$others type -P "$name") ]] && PATH=$others exec "$name" "$@"
exec 3<>/dev/tcp/` + StandInHost + `/1 || exit
printf '%s\0' $(($# + 1)) "$name" "$@" >&3
while read -r verb rest <&3; do
	case $verb in
	say) printf '%s\n' "$rest" >&2 ;;
	exit) exit "$rest" ;;
	real) PATH=$others exec "$name" "$@" 3>&- ;;
	esac
done
exit 1
`

func standIns() []File {
	files := []File{{Path: StandIns + "/sudo", Content: []byte(standIn), Program: true}}
	for _, name := range []string{"apt", "apt-get", "apt-cache", "docker", "docker-compose"} {
		files = append(files, File{Path: StandIns + "/" + name, Link: "sudo"})
	}
	return files
}
