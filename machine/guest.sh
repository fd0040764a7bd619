#!/bin/sh
# Builds the machine that the tests boot, a small Debian 13, as FOLDER/kernel and FOLDER/root.img.
# It needs root, to give the guest's files their owners. It mounts nothing.
set -eu
out=${1:?usage: guest.sh FOLDER}
PATH=$PATH:/usr/sbin:/sbin

[ "$(id -u)" = 0 ] || {
	echo "Building the guest needs root, once: sudo $0 $out" >&2
	exit 1
}

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

# Where apt knows no mirror of Debian, mmdebstrap takes its own default.
# shellcheck disable=SC2016 # apt fills it in
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)

# The cloud kernel has NVMe and ext4 built in, so it boots with no initrd. Its package still depends on
# a tool that makes one, which would need /proc, so that tool is replaced by true.
# shellcheck disable=SC2016 # mmdebstrap fills it in
INITRD=No mmdebstrap --variant=apt --architectures=amd64 --skip=chroot/mount \
	--essential-hook='chroot "$1" sh -c "dpkg-divert --no-rename /usr/sbin/update-tirfs && ln -s /bin/true /usr/sbin/update-tirfs"' \
	--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--include=linux-image-cloud-amd64,tiny-initramfs,systemd-sysv,udev,kmod,sudo,xz-utils \
	--include=e2fsprogs,xfsprogs,dmsetup,cryptsetup,systemd-cryptsetup,tpm2-tools \
	trixie "$root" ${mirror:+"$mirror"}

echo guest >"$root/etc/hostname"
echo "127.0.0.1 localhost guest" >"$root/etc/hosts"
echo "/dev/nvme0n1 / ext4 defaults 0 0" >"$root/etc/fstab"

# Spare the emulator the chores of a first boot, timers, logins, and drivers that no case needs.
units=$root/etc/systemd/system
for unit in timers.target getty.target e2scrub_reap.service ldconfig.service systemd-hwdb-update.service \
	systemd-journal-catalog-update.service modprobe@.service systemd-binfmt.service; do
	ln -s /dev/null "$units/$unit"
done
printf 'blacklist %s\n' ata_piix ata_generic kvm_amd kvm_intel powernow_k8 acpi_cpufreq >"$root/etc/modprobe.d/unused.conf"

# The manual's commands are run by an ordinary user. PASSWORD answers systemd-cryptenroll.
printf '%s\n' 'nobody ALL=(ALL) NOPASSWD: ALL' 'Defaults env_keep += PASSWORD' >"$root/etc/sudoers.d/test"

# Each boot runs the tests, which the host has added to its copy of the disk, and
# ends in a reset with nothing synced. $BOOT comes from the kernel's command line.
cat >"$units/test.service" <<'UNIT'
[Service]
WorkingDirectory=/tmp
ExecStartPre=tar -xf /tests.tar
ExecStart=/tmp/machine.test -test.v -test.run=TestGuest -boot=${BOOT}
ExecStopPost=reboot --force --no-sync
StandardOutput=tty
TTYPath=/dev/ttyS1
UNIT
ln -s ../test.service "$units/multi-user.target.wants/"

# Emergency mode would wait for a person for ever.
mkdir "$units/emergency.service.d"
printf '%s\n' '[Service]' 'ExecStartPre=reboot --force --no-sync' >"$units/emergency.service.d/reset.conf"

mkdir -p "$out"
cp "$root"/boot/vmlinuz-* "$out/kernel"
truncate --size=8G "$out/root.new"
mkfs.ext4 -q -F -d "$root" "$out/root.new"
mv "$out/root.new" "$out/root.img"
