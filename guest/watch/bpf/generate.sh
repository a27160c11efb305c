#!/bin/sh
# Compiles watch.c, which needs clang, llvm and libbpf-dev. The object carries its source's digest,
# so that a test can tell when it is stale without them.
set -eu
cd "$(dirname "$0")"
clang -target bpfel -mcpu=v3 -O2 -g -Wall -Werror -fdebug-compilation-dir=. -I"/usr/include/$(uname -m)-linux-gnu" \
	-DSOURCE_DIGEST="\"$(sha256sum watch.c | cut -d' ' -f1)\"" -c watch.c -o watch.o
llvm-strip -g watch.o
