#!/bin/sh
# Compiles watch.c to kernel_bpfel.o, and writes its types in Go to kernel_bpfel.go.
# Usage: generate.sh [FOLDER], where the folder is guest/watch unless given.
# Each major version of clang gives other bytes, so this and scripts/setup name the same one.
set -eu
cd "$(dirname "$0")/.."
exec go run github.com/cilium/ebpf/cmd/bpf2go -cc clang-14 -strip llvm-strip-14 -target bpfel -tags linux \
	-go-package watch -output-dir "${1:-.}" -no-global-types -type record -type kind -type call -type file_argument \
	kernel bpf/watch.c -- -mcpu=v3 -Wall -Werror -I"/usr/include/$(uname -m)-linux-gnu"
