package image

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"atelier/guest/spec"
)

const suite = "trixie"

// recipe is a Debian root, as mmdebstrap takes it.
type recipe struct {
	name, variant string
	packages      []string
}

// The system disk is the supervisor's root. It is only unpacked: nothing on it needs configuring.
func systemRecipe(arch string) recipe {
	return recipe{"system", "extract", []string{
		"linux-image-cloud-" + arch, "bubblewrap", "e2fsprogs",
		// For the operator's console.
		"bash", "coreutils", "util-linux", "mount", "procps", "grep", "findutils", "ncurses-base",
	}}
}

var toolboxRecipe = recipe{"toolbox", "essential", []string{
	"ca-certificates", "netbase", "procps", "mawk", "less", "file", "patch", "unzip", "xz-utils",
	"git", "git-lfs", "gh", "curl", "jq", "ripgrep", "nano", "vim", "make", "gcc", "g++", "libc6-dev", "pkgconf",
	"python3", "python3-dev", "python3-venv", "python3-pip", "python-is-python3", "nodejs", "npm", "apt",
	"openssh-client", "tzdata", "locales-all",
}}

// ToolboxPackages lists the Debian packages of the default toolbox.
func ToolboxPackages() []string { return slices.Clone(toolboxRecipe.packages) }

var toolboxEtc = spec.EtcAllowList

// The modules that a guest loads, in order. It takes one set of drivers: virtio's vsock transport
// would claim the socket family from Hyper-V's, device or no device.
var (
	commonModules = []string{"libcrc32c", "erofs", "overlay", "loop", "vsock"}
	virtioModules = []string{"virtio_mmio", "virtio_blk", "virtio_balloon", "vmw_vsock_virtio_transport_common", "vmw_vsock_virtio_transport"}
	hyperVModules = []string{"hv_vmbus", "scsi_common", "scsi_mod", "scsi_transport_fc", "hv_storvsc", "sd_mod", "hv_sock", "hv_balloon"}

	// modules are kept with every system image, so that one bundle serves every host.
	modules = slices.Concat(commonModules, virtioModules, hyperVModules)
)

// ModulesFor lists the modules that a guest loads under a host system, such as "linux".
func ModulesFor(system string) []string {
	if system == "windows" {
		return slices.Concat(commonModules, hyperVModules)
	}
	return slices.Concat(commonModules, virtioModules)
}

func within(name string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") })
}

func unread(name string) bool {
	return within(name, "/usr/share/doc", "/usr/share/man", "/usr/share/info", "/usr/share/locale")
}

func buildSystem(ctx context.Context, arch, dir string, progress Progress) error {
	kernel := kernelFiles{}
	var sources []byte
	err := buildDisk(ctx, systemRecipe(arch), arch, dir, progress, spec.SystemMountPoints, func(file *tar.Header, content io.Reader) (keep bool, err error) {
		switch {
		case file.Name == "/etc/apt/sources.list":
			sources, err = io.ReadAll(content)
		case within(file.Name, "/boot", "/usr/lib/modules"):
			err = kernel.take(file.Name, content)
		default:
			keep = !unread(file.Name) && !within(file.Name, "/etc", "/var") && path.Dir(file.Name) != "/dev"
		}
		return keep, err
	})
	if err != nil {
		return err
	}
	if !bytes.Contains(sources, []byte(suite+"-security")) {
		return errors.New("this mmdebstrap leaves out Debian's security updates; install version 1.3 or later")
	}
	return kernel.write(dir)
}

func buildToolbox(ctx context.Context, arch, dir string, progress Progress) error {
	return buildDisk(ctx, toolboxRecipe, arch, dir, progress, nil, func(file *tar.Header, _ io.Reader) (bool, error) {
		if within(file.Name, "/etc/hostname", "/etc/resolv.conf") {
			return false, nil // they are the builder's own, and a bundle travels
		}
		if InToolbox(file.Name) {
			return true, nil
		}
		keep := InPackageState(file.Name)
		file.Name = PackageState + file.Name
		return keep, nil
	})
}

// PackageState is the folder of the toolbox disk that no cage sees. Laid over the rest, it makes
// a root in which dpkg can install more.
const PackageState = "/dpkg"

// InPackageState reports whether a file of a Debian root belongs in PackageState, unless it is InToolbox.
func InPackageState(name string) bool {
	return within(name, "/etc", "/var/lib/dpkg", "/var/cache/debconf", "/bin", "/sbin", "/lib", "/lib64")
}

// InToolbox reports whether cages are to see a file of a Debian root.
func InToolbox(name string) bool {
	if rest, found := strings.CutPrefix(name, "/etc/"); found {
		top, _, _ := strings.Cut(rest, "/")
		return !within(name, "/etc/ssl/private") && slices.ContainsFunc(toolboxEtc, func(pattern string) bool {
			matched, _ := path.Match(pattern, top)
			return matched
		})
	}
	return name == "/etc" || within(name, "/usr") && !unread(name)
}
