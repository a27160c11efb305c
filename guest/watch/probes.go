//go:build linux

package watch

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

//go:generate bpf/generate.sh

// probes are the programs in the kernel, and the maps that we share with them.
type probes struct {
	records, cages *ebpf.Map
	specs          map[string]*ebpf.ProgramSpec
	programs       map[string]*ebpf.Program
	links          []link.Link // detached if collected
}

func attachProbes() (*probes, error) {
	specs, err := loadKernel()
	if err != nil {
		return nil, err
	}
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	specs.Maps[kernelMapScratch].MaxEntries = uint32(cpus)
	if err := specs.Variables[kernelVarCalls].Set(kernelCalls()); err != nil {
		return nil, err
	}
	if err := specs.Variables[kernelVarConnectCall].Set(uint32(slices.Index(callNames, "connect"))); err != nil {
		return nil, err
	}
	loaded, err := ebpf.NewCollection(specs)
	if err != nil {
		return nil, err
	}
	p := &probes{records: loaded.Maps[kernelMapRecords], cages: loaded.Maps[kernelMapCages], specs: specs.Programs, programs: loaded.Programs}
	return p, p.attach()
}

func (p *probes) attach() (err error) {
	for name, program := range p.programs {
		var attached link.Link
		if program.Type() == ebpf.Tracing {
			attached, err = link.AttachTracing(link.TracingOptions{Program: program})
		} else {
			attached, err = link.AttachRawTracepoint(link.RawTracepointOptions{Name: p.specs[name].AttachTo, Program: program})
		}
		if err != nil {
			return fmt.Errorf("attach %s: %w", name, err)
		}
		p.links = append(p.links, attached)
	}
	return nil
}
