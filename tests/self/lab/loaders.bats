#!/usr/bin/env bats
# Tests booting pmutest.efi through PXE, iPXE, the UEFI shell and GRUB, and under Secure Boot. The guest uses QEMU's
# user-mode network, isolated from the host's.

load ../e2e/common

OPTIONS='tests=count.instructions effort=quick finish=poweroff save=no'
SNAKEOIL=/usr/share/ovmf/PkKek-1-snakeoil

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	mformat -C -i disk.img -T 32768 -h 64 -s 32 ::
	mkdir tftp
	cp "$BUILD/pmutest.efi" tftp
}

expect_options_applied() {
	expect_verdict PASS
	expect_log '^1\.\.2$'
	expect_log "label=$1"
}

# configure_network FILE ROM: sets NETWORK to the QEMU arguments that boot FILE. If ROM is empty, the firmware's PXE
# client runs.
configure_network() {
	NETWORK=(-netdev "user,id=net,restrict=on,tftp=tftp,bootfile=$1,hostname=node7"
		-device "virtio-net-pci,netdev=net,bootindex=1,romfile=$2")
}

# boot_until_text TEXT ARGUMENT...: boots QEMU, and stops it when the console shows TEXT.
boot_until_text() {
	LOG=console.txt
	eval "exec timeout 180 $("$PMUTEST" run --dry-run "${@:2}")" >$LOG </dev/null 3>&- &
	until grep -aqs "$1" $LOG || ! kill -0 $!; do sleep 0.2; done
	kill $!
}

@test "PXE: with no options and no volume it starts every test" {
	configure_network pmutest.efi ''
	boot_until_text '^ok 1 ' --image disk.img -- "${NETWORK[@]}"
	expect_log '^# options: effort=full'
}

@test "iPXE: the example script names the machine and passes options" {
	cp "$ROOT/contrib/pmutest.ipxe" tftp
	printf '#!ipxe\nset pmutest-options tests=count.instructions effort=quick\nchain pmutest.ipxe\n' >tftp/boot.ipxe
	configure_network boot.ipxe efi-virtio.rom
	boot_qemu --image disk.img -- "${NETWORK[@]}"
	expect_options_applied '"?node7'
}

@test "iPXE: the commands of the LAVA job boot the image" {
	{
		echo '#!ipxe'
		sed -n "/commands:/,/^$/s/^ *- //p" "$ROOT/contrib/lava-job.yaml" |
			sed "s/{SERVER_IP}/\${next-server}/; s/{KERNEL}/pmutest.efi $OPTIONS label=lava/"
	} >tftp/boot.ipxe
	configure_network boot.ipxe efi-virtio.rom
	boot_qemu --image disk.img -- "${NETWORK[@]}"
	expect_options_applied '"?lava'
}

@test "the UEFI shell passes options" {
	printf 'fs0:\\pmutest.efi %s label="from shell"\r\n' "$OPTIONS" | mcopy -i disk.img - ::startup.nsh
	mcopy -i disk.img "$BUILD/pmutest.efi" ::
	boot_qemu --image disk.img
	expect_options_applied '"from shell"'
}

@test "GRUB passes options" {
	printf 'search --set=root --file /pmutest.efi\nchainloader /pmutest.efi %s label=grub\nboot\n' "$OPTIONS" >grub.cfg
	grub-mkimage -O x86_64-efi -p / -c grub.cfg -o grub.efi chain boot fat search
	mmd -i disk.img ::EFI ::EFI/BOOT
	mcopy -i disk.img grub.efi ::EFI/BOOT/BOOTX64.EFI
	mcopy -i disk.img "$BUILD/pmutest.efi" ::
	boot_qemu --image disk.img
	expect_options_applied '"?grub'
}

@test "the ISO also boots as a USB drive, and the USB image's file system passes fsck" {
	# shellcheck disable=SC2086 # several options
	"$PMUTEST" image -o a.iso $OPTIONS label=iso
	mv a.iso iso.img
	boot_qemu --image iso.img
	expect_options_applied '"?iso'
	dd if="$BUILD/pmutest.img" of=volume bs=1M skip=1 status=none
	fsck.fat -n volume
}

# Debian's test variables have Secure Boot on, and trust only the key that comes with them.
SECURE=(-machine 'q35,smm=on' -global 'driver=cfi.pflash01,property=secure,value=on'
	-drive 'if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.snakeoil.fd'
	-drive 'if=pflash,format=raw,snapshot=on,file=/usr/share/OVMF/OVMF_VARS_4M.snakeoil.fd')

@test "Secure Boot runs a USB image signed with the lab's key, and refuses an unsigned one" {
	openssl rsa -in $SNAKEOIL.key -passin pass:snakeoil -out lab.key
	# shellcheck disable=SC2086 # several options
	"$PMUTEST" image -o signed.img --key lab.key --cert $SNAKEOIL.pem $OPTIONS label=signed
	boot_qemu --image signed.img -- "${SECURE[@]}"
	expect_options_applied '"?signed'

	cp "$BUILD/pmutest.img" unsigned.img
	boot_until_text 'Access Denied' --image unsigned.img -- "${SECURE[@]}"
	refute_log 'TAP version'

	"$PMUTEST" image -o signed.efi --key lab.key --cert $SNAKEOIL.pem
	sbverify --cert $SNAKEOIL.pem signed.efi
	expect_refusal sbsign image -o wrong.efi --key $SNAKEOIL.pem --cert $SNAKEOIL.pem
}
