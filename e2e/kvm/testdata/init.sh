#!/bin/bash
# The init of the emulated host. If it fails the kernel panics, which also ends QEMU.
set -eu
export PATH=/usr/bin:/usr/sbin

mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts
mount -t devpts pts /dev/pts
ln -s /proc/self/fd /dev/fd
chmod 1777 /tmp
ip link set lo up
# arm64 has KVM built in, and QEMU emulates only AMD's extensions on x86.
[ -e /dev/kvm ] || modprobe kvm_amd
echo advise >/sys/kernel/mm/transparent_hugepage/shmem_enabled

printf 'root:x:0:0::/root:/bin/sh\ntester:x:1000:1000::/home/tester:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\ntester:x:1000:\nkvm:x:999:tester\n' >/etc/group
chown root:kvm /dev/kvm
chmod 660 /dev/kvm
chown -R tester: /home/tester

echo "Linux $(uname -rm), $(nproc) processors, network: $(ls /sys/class/net)"
qemu-system-"$(uname -m)" --version
cd /home/tester/suite
status=0
setpriv --reuid tester --regid tester --init-groups --reset-env env ATELIER_ACCEL=kvm bash suite.sh || status=$?
echo "The suite ended with status $status."
echo o >/proc/sysrq-trigger
sleep 60
