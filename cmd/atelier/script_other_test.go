//go:build !linux

package main

// The machine in memory exists only on Linux. Elsewhere, the scripts that start a workstation are skipped.

func useMemoryMachine() {}

func stopWorkstation(string) error { return nil }
