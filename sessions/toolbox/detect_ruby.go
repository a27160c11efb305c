package toolbox

import "cmp"

// ruby offers Debian's, unless the Gemfile demands one version: Bundler would refuse any other.
func (d *detector) ruby() {
	if d.isInside("ruby") && !d.has("Gemfile.lock") {
		return
	}
	gemfile := d.read("Gemfile")
	if gemfile == nil {
		return
	}
	d.found("ruby", nil)
	// Gems with C code are compiled as they are installed, and nearly every project has psych, which needs libyaml.
	d.Packages = addNew(d.Packages, "libyaml-dev")
	demanded := match(`(?m)^\s*ruby[ (]+["'](?:~> *)?(\d+\.\d+\.\d+)["']`, gemfile)
	if match(`(?m)^\s*ruby\b.*(\.ruby-version)`, gemfile) != "" {
		demanded = cmp.Or(demanded, match(`^\s*(?:ruby-)?(\d+\.\d+\.\d+)\s*$`, d.read(".ruby-version")))
	}
	if demanded == "" {
		d.Packages = addNew(d.Packages, "ruby", "ruby-bundler", "ruby-dev")
	}
	d.toolchain("ruby", demanded)
	if d.readLock("Gemfile.lock") == nil {
		d.needs("gem") // installing would write a lock file
		return
	}
	d.needs("gem", "bundle install")
}
