package toolbox

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
	"atelier/vm/image"
)

// Scratch boots a VM that holds no project data and no secret, and throws it away after work.
type Scratch func(ctx context.Context, work func(Run) error) error

// Run runs a job in the scratch VM, and has output read what it prints.
type Run func(job Job, output func(io.Reader) error) error

// Job is a shell script that ends at its first failure.
type Job struct {
	Script string
	// Root runs it outside any cage, where there is no network.
	Root bool
	// The rest is what its cage may do.
	Packages   []string // from Debian
	Writable   string
	Registries []string
	Allow      []rule.Rule
}

func readInto(text *string) func(io.Reader) error {
	return func(output io.Reader) error {
		content, err := io.ReadAll(io.LimitReader(output, 64<<10))
		*text = strings.TrimSpace(string(content))
		return err
	}
}

func readLinesInto(set map[string]bool) func(io.Reader) error {
	return func(output io.Reader) error {
		lines := bufio.NewScanner(io.LimitReader(output, 16<<20))
		for lines.Scan() {
			set[lines.Text()] = true
		}
		return lines.Err()
	}
}

const (
	// prepareRoot makes a root in which dpkg can work. What it changes lands in /data/added.
	// The layers of one overlay may not lie in each other, so dpkg's state goes through another.
	prepareRoot = `mkdir /data/root /data/added /data/work /data/state /data/none
mount -t overlay -o lowerdir=/toolbox` + image.PackageState + `:/data/none state /data/state
mount -t overlay -o lowerdir=/data/state:/toolbox,upperdir=/data/added,workdir=/data/work,volatile root /data/root
cd /data/root; mkdir -p dev proc run tmp debs var/log/apt var/cache/apt var/lib/apt
mount --bind /dev dev; mount -t proc proc proc
home=$(echo /data/workspaces/*/home); cp var/lib/dpkg/status $home; cp -r etc/apt $home
chroot . cat /etc/apt/sources.list`

	download = `cd; mkdir -p lists/partial debs/partial
apt="apt-get -qq -o Dir::Etc=$HOME/apt -o Dir::State=$HOME -o Dir::State::status=$HOME/status -o Dir::Cache=$HOME -o Dir::Cache::archives=debs
  -o Dir::Cache::srcpkgcache= -o Dir::Log=$HOME -o Acquire::Languages=none -o Debug::NoLocking=1"
$apt update --error-on=any >&2
$apt install -y --download-only --no-install-recommends --no-remove %s >&2`

	// install prints the files that the packages ship in /etc. Those are public, unlike the keys that their scripts may make there.
	install = `cd /data/root; mount --bind /data/workspaces/*/home/debs debs
printf '#!/bin/sh\nexit 101\n' >usr/sbin/policy-rc.d; chmod +x usr/sbin/policy-rc.d
for n in 1 2 3 4 5 6 7 8; do mkdir -p usr/share/man/man$n; done # Java and PostgreSQL put links there
export DEBIAN_FRONTEND=noninteractive PATH=/usr/sbin:/usr/bin
chroot . sh -ec 'set -- /debs/*.deb; [ -e "$1" ] || exit 0
  dpkg --force-unsafe-io --force-depends --path-exclude="/usr/share/doc/*" --path-exclude="/usr/share/man/*" --unpack "$@"; dpkg --configure -a' >&2
rm usr/sbin/policy-rc.d
cat /data/added/var/lib/dpkg/info/*.list 2>/dev/null | chroot . sed -n '\:^/etc/ssl/private:d; \:^/etc/:p'`

	export = `cd /data/root; mkdir added; mount --bind /data/added added
chroot . tar -cC added --exclude=./added --exclude=./var .`
)

// A package's name cannot end in a minus, which apt reads as "remove".
var packageName = lazy.Regexp(`^[a-z0-9][a-z0-9.+-]*[a-z0-9+](=[0-9][A-Za-z0-9.+:~-]*)?$`)

// Packages returns the layer that adds Debian packages to the standard toolbox. apt downloads
// them in a cage that can read Debian's archive, and dpkg then installs them with no network.
func (b Builder) Packages(ctx context.Context, listed []string) (Layer, error) {
	names := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(listed, " "), ",", " ")))
	slices.Sort(names)
	names = slices.Compact(names)
	for _, name := range names {
		if !packageName().MatchString(name) {
			return Layer{}, fmt.Errorf("packages: %.60q is not the name of a Debian package", name)
		}
	}
	if err := image.EnsureDisks(ctx, b.Cache, b.Progress); err != nil {
		return Layer{}, err
	}
	base, err := image.ToolboxID(b.Cache)
	if err != nil {
		return Layer{}, err
	}
	layer := Layer{ID: "packages", Kind: Packages, Name: strings.Join(names, " ")}
	return b.ensure(ctx, layer, base+install, func(ctx context.Context, layer *Layer, out *disk) error {
		if b.Offline {
			return errOffline
		}
		return b.Scratch(ctx, func(run Run) error {
			b.Progress("downloading " + layer.Name + " in a scratch VM")
			var sources string
			if err := run(Job{Script: "true"}, readInto(&sources)); err != nil { // an empty job, to create the cage's home
				return err
			}
			if err := run(Job{Script: prepareRoot, Root: true}, readInto(&sources)); err != nil {
				return err
			}
			if err := run(Job{Script: fmt.Sprintf(download, layer.Name), Allow: archiveRules(sources)}, readInto(new(string))); err != nil {
				return err
			}
			b.Progress("installing " + layer.Name + " in a scratch VM")
			shipped := map[string]bool{}
			if err := run(Job{Script: install, Root: true}, readLinesInto(shipped)); err != nil {
				return err
			}
			return run(Job{Script: export, Root: true}, func(archive io.Reader) error {
				return out.addTar(ctx, archive, func(name string) string {
					if image.InToolbox(name) || shipped[name] && strings.HasPrefix(name, "/etc/") {
						return name
					}
					return ""
				}, false)
			})
		})
	})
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
