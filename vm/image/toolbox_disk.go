package image

import (
	"path/filepath"

	"atelier/vm"
)

// ToolboxDisk is the path of the standard toolbox's EROFS image.
func ToolboxDisk(cache string) string {
	_, toolbox := diskEntries(cache, vm.GuestArch)
	return filepath.Join(toolbox.dir, diskFile)
}
