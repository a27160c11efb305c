//go:build linux

package guest

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// idleProcessors returns the switches of those that the kernel was told to leave out of its boot.
func idleProcessors() []string {
	switches, _ := filepath.Glob("/sys/devices/system/cpu/cpu*/online")
	return slices.DeleteFunc(switches, func(name string) bool {
		state, _ := os.ReadFile(name)
		return string(state) == "1\n"
	})
}

func startProcessors(switches []string) error {
	for _, online := range switches {
		if err := writeSetting(online, "1"); err != nil {
			return err
		}
	}
	runtime.SetDefaultGOMAXPROCS()
	return nil
}
