#!/bin/bash
# What runs on a host with KVM. The programs are in the current folder.
set -uo pipefail
if [ "${ATELIER_ACCEL:-}" != kvm ]; then
	echo "This opens /dev/kvm, so it runs only with ATELIER_ACCEL=kvm." >&2
	exit 1
fi
export ATELIER_ACCEL=auto
failed=()

# must_pass PROGRAM TEST [FLAG...] counts a test that is skipped or missing as failed.
must_pass() {
	"./$1" -test.v -test.timeout 30m -test.run "^$2\$" "${@:3}" 2>&1 | tee output &&
		grep -qF -- "--- PASS: $2 " output || failed+=("$2")
}

e2e() { must_pass e2e.test "$1" -kvm -program "$PWD/atelier"; }

[ "$(id -u)" != 0 ] || failed+=("as a user who is not root")
e2e TestKVM
e2e TestKVMThatMakesNoMachineIsExplained
e2e TestTwoRestoresDiffer
e2e TestWorkspace/owners,_modes_and_renames
e2e TestTripwires/one_command_pauses_everything
e2e TestTripwires/a_broken_protocol_pauses_the_VM
e2e TestTheHostsSide
e2e TestVerifyHoldsByDefault
must_pass qemu.test TestQEMUReachesOnlyTheMachinesFiles
./conformance.test -test.v -test.timeout 30m -vmm qemu || failed+=(conformance)

if [ ${#failed[@]} -gt 0 ]; then
	echo "Failed under KVM: ${failed[*]}"
	exit 1
fi
