# `make run` and `make test` first install what a Debian or Ubuntu machine lacks.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
BIN ?= bin/atelier
LINTER_VERSION := v2.16.0
LINTER := bin/$(LINTER_VERSION)/golangci-lint
ACTIONLINT_VERSION := v1.7.12
ACTIONLINT := bin/$(ACTIONLINT_VERSION)/actionlint
# Set GUEST_ARCH=arm64 to run that guest on any Linux host, under emulation.
GUEST_ARCH ?= $(shell go env GOARCH)
GUEST = vm/image/prebuilt/$(GUEST_ARCH)
STAND_INS ?= bin/stand-ins
BUILD := CGO_ENABLED=0 go build -trimpath -buildvcs=false

.PHONY: run build build-race guest stand-ins test test-agents test-arm64 test-kvm test-kvm-arm64 test-qemu-versions test-windows test-packages release screenshot recordings bench bench-connections lint soak

run:
	@scripts/setup run
	@$(MAKE) --no-print-directory build
	$(BIN)

build: guest
	$(BUILD) -tags prebuilt,$(GUEST_ARCH)guest -ldflags '-X atelier/sessions/control.version=$(VERSION)' -o $(BIN) ./cmd/atelier

# For one test. It leaves out -trimpath, and so shares what `go test -race` has compiled.
build-race: guest
	go build -race -buildvcs=false -tags prebuilt,$(GUEST_ARCH)guest -o $(BIN) ./cmd/atelier

# The guest's programs, which build embeds.
guest:
	GOOS=linux GOARCH=$(GUEST_ARCH) $(BUILD) -ldflags '-s -w' -o $(GUEST)/ ./guest/cmd/...
	@cat $(GUEST)/supervisor $(GUEST)/launcher | git hash-object --stdin > $(GUEST)/digest

# What the tests put in the place of vfkit and Firecracker.
stand-ins:
	$(BUILD) -o $(STAND_INS)/vfkit ./e2e/standin
	@for name in firecracker bwrap; do ln -f $(STAND_INS)/vfkit $(STAND_INS)/$$name; done

test:
	@scripts/setup test
	@$(MAKE) --no-print-directory build
	go test -count 1 -short -race ./...
	go test -count 1 -timeout 30m ./...
	go test -count 1 -timeout 30m ./e2e -run '^TestTheMainJob$$' -race-build

# The other agents, real sign-ins, toolchains, packages, and a build of the images without root. It downloads about 3 GB.
test-agents:
	@scripts/setup agents
	@scripts/fetch-test-tools
	ATELIER_TEST_AGENTS=1 ATELIER_TEST_GH=$${ATELIER_TEST_GH:-$$(PATH=$(CURDIR)/bin/test-tools/gh/bin command -v gh)} \
		go test -count 1 -timeout 4h -v -run '^TestLong' ./e2e

# Sessions, traffic, edits and random kills. SOAK=5m makes it shorter.
SOAK ?= 30m
soak:
	@scripts/setup test
	go test -count 1 -timeout 0 -v -run '^TestSoak$$' ./e2e -soak $(SOAK)

test-arm64:
	@scripts/setup run qemu-system-arm procps
	@scripts/emulate-arm64
	GUEST_ARCH=arm64 ATELIER_ACCEL=tcg go test -count 1 -timeout 2h -v -tags arm64guest ./e2e -run ARM64

# Real KVM, inside an emulated Debian host. ATELIER_ACCEL=kvm uses this machine's own instead.
# With more processors, QEMU 7.2 crashes that host when KVM patches its own code.
HOST_CPUS ?= 1
test-kvm:
	@scripts/setup run kmod e2fsprogs procps
	go test -count 1 -timeout 2h -v -tags $(GUEST_ARCH)guest ./e2e/kvm -kvm -host-cpus $(HOST_CPUS)

test-kvm-arm64:
	@scripts/setup run qemu-system-arm
	@scripts/emulate-arm64
	@$(MAKE) --no-print-directory test-kvm GUEST_ARCH=arm64

# Debian's suites, each with the version of QEMU that it must have.
QEMU_SUITES ?= bookworm:7.2 trixie:10 trixie-backports:11
test-qemu-versions:
	@scripts/setup run bubblewrap
	scripts/test-qemu-versions $(QEMU_SUITES)

test-windows:
	@scripts/setup run wine wine64 binutils-mingw-w64-x86-64
	scripts/test-under-wine

# Makes a release of the last commit, and uses the .deb and `go install` as a user who is not root.
test-packages:
	@scripts/setup run man-db
	go test -count 1 -timeout 2h -v ./e2e/packages -release

release:
	scripts/release

# Writes docs/screenshot.png from the real program, VM and Claude Code, with a scripted model.
screenshot:
	@scripts/setup test fontconfig fonts-dejavu-core
	go test -count 1 -timeout 30m ./e2e -run '^TestScreenshot$$' -remake

# Records anew the programs on which sessions/screen is compared with tmux.
recordings:
	@scripts/setup test
	go test -count 1 -timeout 1h ./e2e -run '^TestRecordPrograms$$' -remake

bench:
	@scripts/setup bench
	go test -timeout 2h -run '^$$' -bench . -benchtime 1x -p 1 ./...

# 100,000 connections in a row, for memory and descriptors.
bench-connections:
	@scripts/setup bench
	go test -timeout 2h -run '^$$' -bench Connections -benchtime 1x ./e2e -connections 100000

lint: $(LINTER) $(ACTIONLINT)
	$(ACTIONLINT) .github/workflows/*.yml
	for system in linux darwin windows; do GOOS=$$system go vet ./... && GOOS=$$system $(LINTER) run || exit; done

$(LINTER):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

$(ACTIONLINT):
	GOBIN=$(abspath $(@D)) go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)
