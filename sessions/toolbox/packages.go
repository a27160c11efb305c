package toolbox

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
	"atelier/vm/image"
)

const (
	// prepareRoot makes a root in which dpkg can work, from the folders in $layers, uppermost first.
	// What it changes lands in /data/added. The layers of one overlay may not lie in each other, so
	// dpkg's state goes through another.
	prepareRoot = `mkdir /data/root /data/added /data/work /data/state /data/none
mount -t overlay -o lowerdir=$(printf '%s` + image.PackageState + `:' $layers)/data/none state /data/state
mount -t overlay -o lowerdir=/data/state$(printf ':%s' $layers),upperdir=/data/added,workdir=/data/work,volatile root /data/root
cd /data/root; mkdir -p dev proc run tmp debs var/log/apt var/cache/apt var/lib/apt var/spool var/mail
mount --bind /dev dev; mount -t proc proc proc
home=$(echo /data/workspaces/*/home); cp var/lib/dpkg/status $home; cp -r etc/apt $home
chroot . cat /etc/apt/sources.list`

	// Without Pattern-Only, apt-get would take a name that it does not know for a regular expression.
	download = `cd; mkdir -p lists/partial debs/partial
apt="/usr/bin/apt-get -qq -o Dir::Etc=$HOME/apt -o Dir::State=$HOME -o Dir::State::status=$HOME/status -o Dir::Cache=$HOME -o Dir::Cache::archives=debs
  -o Dir::Cache::srcpkgcache= -o Dir::Log=$HOME -o Acquire::Languages=none -o Debug::NoLocking=1 -o APT::Cmd::Pattern-Only=1 -o Acquire::GzipIndexes=1"
$apt update --error-on=any >&2
$apt install -y --download-only --no-install-recommends --no-remove --no-upgrade %s >&2`

	// install prints the files that the packages ship in /etc, or copy there with ucf. Those are public, unlike
	// the keys that their scripts may make there. It also prints the folders that they expect in /var and /run.
	install = `cd /data/root; mount --bind /data/workspaces/*/home/debs debs
printf '#!/bin/sh\nexit 101\n' >usr/sbin/policy-rc.d; chmod +x usr/sbin/policy-rc.d
for n in 1 2 3 4 5 6 7 8; do mkdir -p usr/share/man/man$n; done # Java and PostgreSQL put links there
export DEBIAN_FRONTEND=noninteractive PATH=/usr/sbin:/usr/bin
chroot . sh -ec 'set -- /debs/*.deb; [ -e "$1" ] || exit 0
  dpkg --force-unsafe-io --force-depends --path-exclude="/usr/share/doc/*" --path-exclude="/usr/share/man/*" --unpack "$@"; dpkg --configure -a' >&2
rm usr/sbin/policy-rc.d
cat /data/added/var/lib/dpkg/info/*.list 2>/dev/null | chroot . sed -n '\:^/etc/ssl/private:d; \:^/etc/:p'
chroot . sed -n 's:^[0-9a-f]* */etc/:/etc/:p' /var/lib/ucf/hashfile 2>/dev/null || true
cd /data/added; for folder in run/*/ var/*/*/; do echo "/${folder%/}"; done
cat usr/lib/tmpfiles.d/* usr/lib/systemd/system/*.service 2>/dev/null |
  chroot /data/root sed -nE 's:^[dD] +(/var)?(/run/[^ /]+).*:\2:p; s:^RuntimeDirectory=([^ /]+).*:/run/\1:p'`

	export = `cd /data/root; mkdir added; mount --bind /data/added added
chroot . tar -cC added --exclude=./added --exclude='./var/lib/[!d]*' --exclude=./etc/ssl/private .`
)

var (
	// A package's name cannot end in a minus, which apt reads as "remove".
	packageName    = lazy.Regexp(`^[a-z0-9][a-z0-9.+-]{0,100}[a-z0-9+]$`)
	packageVersion = lazy.Regexp(`^[0-9][A-Za-z0-9.+:~-]*$`)
	dataFolder     = lazy.Regexp(`^/(run|var/(lib|log|cache|spool))/[a-z0-9][a-z0-9._-]{0,63}$`)
	// notForData are the folders of the installation's own tools, and those of the cage.
	notForData = lazy.Regexp(`/(apt|dpkg|debconf|ldconfig|fontconfig|man|pam|ucf|systemd|lock|misc|atelier|keys|secrets|containerd|podman)$`)
)

// splitNames reads names as people type them, and sorts them.
func splitNames(listed []string) []string {
	names := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(listed, " "), ",", " ")))
	slices.Sort(names)
	return slices.Compact(names)
}

// Packages returns the layer that adds Debian packages to the standard toolbox.
func (b Builder) Packages(ctx context.Context, listed []string) (Layer, error) {
	names := splitNames(listed)
	for _, wanted := range names {
		name, version, pinned := strings.Cut(wanted, "=")
		if !packageName().MatchString(name) || pinned && !packageVersion().MatchString(version) {
			return Layer{}, fmt.Errorf("packages: %.60q is not the name of a Debian package", wanted)
		}
	}
	base, err := b.baseFor(ctx, nil)
	if err != nil {
		return Layer{}, err
	}
	return b.installOn(ctx, base, base.layerFor(Packages, names))
}

// packageBase is what packages are installed on: the standard toolbox, and any layers of packages.
type packageBase struct {
	toolbox string
	layers  Stack
}

func (b Builder) baseFor(ctx context.Context, layers Stack) (packageBase, error) {
	if err := image.EnsureDisks(ctx, b.Cache, b.Progress); err != nil {
		return packageBase{}, err
	}
	toolbox, err := image.ToolboxID(b.Cache)
	return packageBase{toolbox, layers}, err
}

func (p packageBase) layerFor(kind Kind, names []string) Layer {
	slot := string(kind)
	if kind == Added {
		slot += fmt.Sprint("-", len(p.layers))
	}
	return Layer{ID: slot, Kind: kind, Name: strings.Join(names, " ")}
}

// inputs is all that decides a layer, beside its packages' names.
func (p packageBase) inputs() string { return fmt.Sprint(p.toolbox, p.layers.ids(), install) }

// installOn has apt download what the base lacks, in a cage that can read Debian's archive. dpkg then installs it with no network.
func (b Builder) installOn(ctx context.Context, base packageBase, layer Layer) (Layer, error) {
	return b.ensure(ctx, layer, base.inputs(), func(ctx context.Context, layer *Layer, out *disk) error {
		if b.Offline {
			return errOffline
		}
		// An empty job makes the cage's home, and brings the layers below into the VM.
		first, folders := Job{Script: "true"}, "/toolbox"
		for _, below := range base.layers {
			folders = spec.LayerFolder(below.ID) + " " + folders
			if below.Kind == Added {
				first.Added = append(first.Added, strings.Fields(below.Name)...)
			} else {
				first.Packages = strings.Fields(below.Name)
			}
		}
		return b.Scratch(ctx, func(run Run) error {
			b.Progress("downloading " + layer.Name + " in a scratch VM")
			var sources string
			if err := run(first, readInto(&sources)); err != nil {
				return err
			}
			if err := run(Job{Script: "layers='" + folders + "'\n" + prepareRoot, Root: true}, readInto(&sources)); err != nil {
				return err
			}
			if err := run(Job{Script: fmt.Sprintf(download, layer.Name), Allow: archiveRules(sources)}, readInto(new(string))); err != nil {
				return err
			}
			b.Progress("installing " + layer.Name + " in a scratch VM")
			listed := map[string]bool{}
			if err := run(Job{Script: install, Root: true}, readLinesInto(listed)); err != nil {
				return err
			}
			layer.Data = dataFolders(listed)
			return run(Job{Script: export, Root: true}, func(archive io.Reader) error {
				return out.addTar(ctx, archive, func(name string) string { return placeInstalled(name, listed[name]) }, false)
			})
		})
	})
}

// placeInstalled keeps what cages are to see in its place, and what a later dpkg needs where no cage sees it.
func placeInstalled(name string, shipped bool) string {
	switch {
	case image.InToolbox(name), shipped && spec.Within(name, "/etc"):
		return name
	case image.InPackageState(name), name == "/":
		return path.Join(image.PackageState, name)
	}
	return ""
}

func dataFolders(listed map[string]bool) []string {
	const maxFolders = 64
	folders := slices.DeleteFunc(slices.Sorted(maps.Keys(listed)), func(name string) bool {
		return !dataFolder().MatchString(name) || notForData().MatchString(name)
	})
	return folders[:min(len(folders), maxFolders)]
}

// archiveRules lets apt read the hosts of its sources.list.
func archiveRules(sources string) (rules []rule.Rule) {
	for word := range strings.FieldsSeq(sources) {
		if address, err := url.Parse(word); err == nil && address.Host != "" {
			if parsed, err := rule.Parse("GET " + address.Scheme + "://" + address.Host); err == nil {
				rules = append(rules, parsed)
			}
		}
	}
	return rules
}
