name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  emulated:
    strategy:
      fail-fast: false
      matrix:
        target: [test, lint, test-arm64, test-kvm, test-qemu-versions, test-windows]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/set-up
      - run: scripts/setup test && make ${{ matrix.target }}
        env:
          ATELIER_ACCEL: tcg

  # The same tests as in the emulated host, on the runner's own KVM.
  kvm:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/set-up
      - run: sudo chown "$USER" /dev/kvm && make test-kvm
        env:
          ATELIER_ACCEL: kvm

  packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: ./.github/set-up
      - uses: goreleaser/goreleaser-action@v6
        with:
          install-only: true
      - run: sudo env "PATH=$PATH" make test-packages

  # The runners for macOS and Windows cannot build the guest's images.
  bundle:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/set-up
      - run: scripts/setup run && go run ./cmd/atelier image export guest.tar.zst
      - uses: actions/upload-artifact@v4
        with:
          name: guest-${{ runner.arch }}
          path: guest.tar.zst
          retention-days: 1

  conformance:
    needs: bundle
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, vmm: qemu }
          - { runner: ubuntu-24.04, vmm: firecracker }
          - { runner: ubuntu-24.04-arm, vmm: qemu }
          - { runner: macos-15-intel, vmm: vz }
          - { runner: macos-15, vmm: vz }
          - { runner: windows-2025, vmm: hcs }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/set-up
      - uses: actions/download-artifact@v4
        with:
          name: guest-${{ runner.arch }}
      - run: go build ./... && go run ./cmd/atelier image import guest.tar.zst
      - name: Get the hypervisor, if this runner can run it
        id: hypervisor
        env:
          GH_TOKEN: ${{ github.token }}
          VMM: ${{ matrix.vmm }}
        run: |
          usable=true
          if [ "$RUNNER_OS" = Linux ]; then
            scripts/setup run bubblewrap
            [ ! -e /dev/kvm ] || sudo chown "$USER" /dev/kvm
          fi
          case $VMM in
          firecracker)
            gh release download --repo firecracker-microvm/firecracker --pattern 'firecracker-*-x86_64.tgz' --output - | tar -xz -C "$RUNNER_TEMP"
            sudo install "$RUNNER_TEMP"/release-*/firecracker-*-x86_64 /usr/local/bin/firecracker
            [ -e /dev/kvm ] || usable=false ;;
          vz)
            brew install vfkit
            [ "$(sysctl -n kern.hv_support)" = 1 ] || usable=false ;;
          hcs)
            go run ./cmd/atelier doctor || usable=false ;;
          esac
          $usable || echo "::warning::This runner cannot run $VMM, so it was built and not tested."
          echo "usable=$usable" >>"$GITHUB_OUTPUT"
      - if: steps.hypervisor.outputs.usable == 'true'
        run: go test -v -timeout 30m ./e2e/conformance -vmm ${{ matrix.vmm }}
