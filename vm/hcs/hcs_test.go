package hcs

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/vm"
)

const exampleUser = "S-1-5-21-1-2-3-1001"

func exampleConfig(dir string) vm.Config {
	in := func(name string) string { return filepath.Join(dir, name+".source") }
	return vm.Config{
		Dir: dir, CPUs: 2, MemoryMiB: 2048, Kernel: in("kernel"), Initramfs: in("initramfs"),
		Disks: vm.Disks{System: in("system"), Toolbox: in("toolbox"), Base: in("base"), Data: in("data")},
	}
}

func TestDocumentShutsTheMachineIn(t *testing.T) {
	encoded, err := json.Marshal(document(exampleConfig("dir"), "amd64", "pipe", exampleUser))
	if err != nil {
		t.Fatal(err)
	}
	var got struct {
		ShouldTerminateOnLastHandleClosed bool
		VirtualMachine                    struct{ Devices map[string]json.RawMessage }
	}
	if err := json.Unmarshal(encoded, &got); err != nil {
		t.Fatal(err)
	}
	devices := got.VirtualMachine.Devices
	if !got.ShouldTerminateOnLastHandleClosed || len(devices) != 3 || devices["Scsi"] == nil || devices["ComPorts"] == nil {
		t.Errorf("want a machine that dies with us and has only disks, a console and sockets: %s", encoded)
	}
	if strings.Count(string(devices["HvSocket"]), `"D:P(A;;FA;;;SY)(A;;FA;;;`+exampleUser+`)"`) != 2 {
		t.Errorf("others may use the sockets: %s", devices["HvSocket"])
	}
	if strings.Count(string(devices["Scsi"]), `"ReadOnly":true`) != 3 || !strings.Contains(string(devices["Scsi"]), `data.vhdx","ReadOnly":false`) {
		t.Errorf("want only the data disk writable: %s", devices["Scsi"])
	}
}

func TestMemoryGoesBackToTheHost(t *testing.T) {
	config := exampleConfig("dir")
	config.MemoryMiB = 1025
	encoded, err := json.Marshal(document(config, "amd64", "pipe", exampleUser))
	const want = `"Memory":{"AllowOvercommit":true,"EnableColdDiscardHint":true,"EnableDeferredCommit":true,"SizeInMB":1024}`
	if err != nil || !strings.Contains(string(encoded), want) {
		t.Errorf("%s lacks %s: %v", encoded, want, err)
	}
}

func writeSources(t *testing.T, config vm.Config, content []byte) {
	for _, path := range []string{config.Kernel, config.Initramfs, config.Disks.System, config.Disks.Toolbox, config.Disks.Base, config.Disks.Data} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestImagesBecomeVHDsOnce(t *testing.T) {
	config := exampleConfig(t.TempDir())
	// A project's file could put the footer's first word where a footer would be.
	content := bytes.Repeat([]byte("conectix"), 1024)
	writeSources(t, config, content)
	var dir string
	for range 2 {
		linked, paths, err := linkFiles(config)
		if err != nil || len(paths) != 6 {
			t.Fatal(paths, err)
		}
		dir = linked
	}
	if folders, _ := filepath.Glob(filepath.Join(config.Dir, linksPrefix+"*")); len(folders) != 1 {
		t.Errorf("earlier links are left: %q", folders)
	}
	vhd, _ := os.ReadFile(filepath.Join(dir, "base.vhd"))
	footer, intact := bytes.CutPrefix(vhd, content)
	if !intact || len(footer) != 512 || binary.BigEndian.Uint64(footer[48:]) != uint64(len(content)) {
		t.Errorf("want the image and one footer that gives its size; got %d bytes", len(vhd))
	}
	if data, _ := os.ReadFile(filepath.Join(dir, "data.vhdx")); !bytes.Equal(data, content) {
		t.Error("the data disk was changed")
	}
}

func TestRemedies(t *testing.T) {
	for code, want := range map[hresult]string{
		0x80370114: "-FeatureName VirtualMachinePlatform",
		0xC0370102: "hypervisorlaunchtype auto",
		0x8037011B: `Add-LocalGroupMember -SID S-1-5-32-578 -Member 'PC\o''neil'`,
	} {
		if got := remedy(code, `PC\o'neil`); !strings.Contains(got, want) {
			t.Errorf("%v: %q lacks %q", code, got, want)
		}
	}
	if got := remedy(0x8037010D, "x"); got != "" {
		t.Errorf("a fault of ours has the remedy %q", got)
	}
}
