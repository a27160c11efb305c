package registry

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"atelier/sessions/lazy"
)

// python joins pip's indexes and uv's, so that neither tool in a cage takes from a public index
// what the other would take from a private one.
func (d *discovery) python() error {
	// Each part is read though another fails, so that the Setup has every mapping and can tell when it is stale.
	pinsErr := d.addProjectsPins()
	uv, uvErr := d.uvIndexes()
	pipIndex, pipExtra, pip, pipErr := d.pipIndexes()
	if err := cmp.Or(pinsErr, uvErr, pipErr); err != nil {
		return err
	}
	index := cmp.Or(pipIndex, uv.fallback)
	if index == "" {
		var err error
		if index, err = d.pipBuiltIn(pip); err != nil {
			return err
		}
		if err := d.checkProjectsIndex(index); err != nil {
			return err
		}
	}
	var extra []string
	for _, first := range uv.first {
		r, err := Parse(Pip, first.URL)
		if err != nil {
			return err
		}
		r.Preferred = !uv.mixes
		r.MissingAt403 = slices.Contains(first.Ignored, 403)
		d.Registries = append(d.Registries, r)
		extra = append(extra, r.String())
	}
	clean, err := d.add(Pip, append([]string{index}, pipExtra...)...)
	if err != nil {
		return err
	}
	forUv := clean
	if uv.fallback != "" && uv.fallback != index {
		if forUv, err = d.add(Pip, uv.fallback); err != nil {
			return err
		}
	}
	if _, err := d.add(Pip, uv.explicit...); err != nil {
		return err
	}
	others := strings.Join(append(extra, clean[1:]...), " ")
	d.Env = []string{"PIP_INDEX_URL=" + clean[0], "PIP_EXTRA_INDEX_URL=" + others, "PIP_DISABLE_PIP_VERSION_CHECK=1", "UV_DEFAULT_INDEX=" + forUv[0]}
	if others != "" {
		d.Env = append(d.Env, "UV_INDEX="+others)
	}
	if uv.mixes {
		d.Env = append(d.Env, "UV_INDEX_STRATEGY="+uv.strategy)
	}
	d.addUvLogins(uv.named)
	return d.addPoetrysLogins()
}

var pipSetting = lazy.Regexp(`(?m)^((?:global|install)\.(?:extra-)?index-url)='(.*)'`)

// pipIndexes returns the indexes that the user has set, and the name of their pip if one works.
func (d *discovery) pipIndexes() (index string, extra []string, pip string, err error) {
	settings := map[string]string{}
	if err := d.readPipFiles(settings); err != nil {
		return "", nil, "", err
	}
	for _, name := range []string{"pip3", "pip"} {
		// A pip that fails is commonly a stub for a Python that is not there. Its files have been read.
		listed, installed, err := d.ask(nil, name, "config", "list")
		if !installed || err != nil {
			continue
		}
		for _, match := range pipSetting().FindAllStringSubmatch(listed, -1) {
			settings[match[1]] = strings.ReplaceAll(match[2], `\n`, " ")
		}
		pip = name
		break
	}
	index = cmp.Or(d.Host.Getenv("PIP_INDEX_URL"), settings["install.index-url"], settings["global.index-url"])
	extra = strings.Fields(cmp.Or(d.Host.Getenv("PIP_EXTRA_INDEX_URL"), settings["install.extra-index-url"], settings["global.extra-index-url"]))
	return index, extra, pip, nil
}

// readPipFiles is for the many who have pip only inside each project, where it is never run.
func (d *discovery) readPipFiles(settings map[string]string) error {
	named := d.Host.Getenv("PIP_CONFIG_FILE")
	paths := []string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf", "/Library/Application Support/pip/pip.conf", filepath.Join(d.Host.Getenv("PROGRAMDATA"), "pip", "pip.ini")}
	if stampOf(named) == (stamp{}) {
		for _, folder := range []string{filepath.Join(d.Host.Home(), ".pip"), filepath.Join(xdgConfig(d.Host), "pip"), filepath.Join(nativeConfig(d.Host), "pip")} {
			paths = append(paths, filepath.Join(folder, "pip.conf"), filepath.Join(folder, "pip.ini"))
		}
	}
	if strings.EqualFold(named, os.DevNull) {
		return nil // pip then reads no file at all
	}
	found := map[string]string{}
	for _, path := range append(paths, named) {
		if err := d.readUsers(path, decodePipConf, found); err != nil {
			return err
		}
	}
	for key, value := range found {
		settings[strings.ReplaceAll(key, "_", "-")] = value
	}
	return nil
}

func decodePipConf(content []byte, into any) error {
	content = []byte(strings.ReplaceAll(string(content), "\r\n", "\n"))
	return iniWith(ini.LoadOptions{AllowPythonMultilineValues: true, InsensitiveKeys: true, IgnoreInlineComment: true})(content, into)
}

func (d *discovery) pipBuiltIn(pip string) (string, error) {
	if pip == "" {
		return d.builtIn(Pip, "PIP_INDEX_URL")
	}
	help, _, err := d.ask(nil, pip, "download", "--help")
	if err != nil {
		return "", err
	}
	if index := indexInHelp(help); index != "" {
		return index, nil
	}
	return "", fmt.Errorf("%s on the host names no index: set PIP_INDEX_URL", pip)
}
