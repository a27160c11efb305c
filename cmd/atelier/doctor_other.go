//go:build !linux

package main

import "context"

func checkBackend(context.Context, string) []finding { return nil }

func checkMmdebstrap(context.Context) []finding { return nil }
