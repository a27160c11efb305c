package toolbox

import (
	"archive/tar"
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"atelier/sessions/config"
)

// addGo has the user's own go download and verify the toolchain for the guest.
func (b Builder) addGo(ctx context.Context, module, home string, out *disk) error {
	listed, err := b.onHost(ctx, "go", "mod", "download", "-json", module)
	if errors.Is(err, config.ErrNoProgram) {
		return errors.New(`that needs Go on the host; without it, use packages = ["golang-go"] or image = "golang"`)
	}
	if err != nil {
		return err
	}
	var download struct{ Zip string }
	if err := json.Unmarshal([]byte(listed), &download); err != nil {
		return err
	}
	archive, err := zip.OpenReader(download.Zip)
	if err != nil {
		return err
	}
	defer archive.Close()
	b.Progress("unpacking Go")
	for _, file := range archive.File {
		// A module's archive has no modes, and cannot hold a go.mod by that name.
		name := path.Join("/", strings.TrimPrefix(file.Name, module))
		header := &tar.Header{Typeflag: tar.TypeReg, Name: home + strings.Replace(name, "/_go.mod", "/go.mod", 1)}
		if strings.HasPrefix(name, "/bin/") || strings.HasPrefix(name, "/pkg/tool/") || strings.HasSuffix(name, "_exec") {
			header.Mode = 0o755
		}
		if err := addZipped(out, header, file); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func addZipped(out *disk, header *tar.Header, file *zip.File) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return out.add(header, content)
}
