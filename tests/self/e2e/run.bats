#!/usr/bin/env bats
# Tests `pmutest run` and `pmutest list`: the QEMU command line and the error handling.
# shellcheck disable=SC2154,SC2016 # bats sets stderr; the QEMU stubs expand their own variables

load common
load logs

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	export TMPDIR=$PWD
}

# write_qemu_stub SCRIPT: writes ./qemu, a stub for QEMU that runs SCRIPT.
write_qemu_stub() {
	printf '#!/bin/bash\n%s\n' "$1" >qemu
	chmod +x qemu
}

run_dry_run() {
	run -0 "$PMUTEST" run --dry-run "$@"
}

is_running() {
	[[ -e /proc/$1 && $(cut -d ' ' -f 3 "/proc/$1/stat") != Z ]]
}

@test "a run shows progress, ends with its verdict, and leaves a log that prove accepts" {
	boot_qemu tests=count.instructions label='rack "4", ü'
	expect_verdict PASS
	expect_output 'rack "4", ü'
	expect_output 'PMU model, not silicon'
	[[ $stderr == *'1/1] pass'*count.instructions* ]]
	[[ $(head -n 1 "$LOG") == 'TAP version 13' ]]
	prove -e cat "$LOG"
}

@test "the defaults are zen3, two CPUs, seed 1 and quick effort, without KVM" {
	run_dry_run
	[[ $output == *'-smp 2 '*'-accel tcg'*'cpu=zen3,seed=1 '*effort=quick* && $output != *kvm* ]]
	run_dry_run --cpu zen4 --smp 4,threads=2 --seed 9 --fault overcount@3 effort=full -- -name 'a b'
	[[ $output == *'-smp 4,threads=2 '*'cpu=zen4,seed=9,fault=overcount@3 '*effort=full*"-name 'a b'" ]]
}

@test "memory and the chipset follow the number of CPUs" {
	run_dry_run --no-model --smp 255
	[[ $output == *'-machine pc,'*'-m 511M'* ]]
	run_dry_run --no-model --smp sockets=2,cores=60
	[[ $output == *'-machine pc,'*'-m 376M'* ]]
	run_dry_run --no-model --smp sockets=3,cores=65
	expect_output '-machine q35,'
}

@test "--kvm requests the host's PMU and no model, and reports when KVM is missing" {
	run_dry_run --kvm require='count.*'
	[[ $output == *'-accel kvm -cpu host,pmu=on'*'require=count.*'* && $output != *-plugin* ]]
	expect_refusal 'need the model' run --kvm --fault overcount
	expect_refusal 'only one of' run --kvm --cpu zen4
	write_qemu_stub 'echo "Could not access KVM kernel module: No such file or directory" >&2
		echo "qemu: failed to initialize kvm" >&2; exit 1'
	expect_refusal 'could not start with KVM: Could not access' run --kvm --qemu ./qemu
}

@test "a usage error is reported in one line, before QEMU starts" {
	write_qemu_stub 'touch started'
	expect_run_refusal() {
		expect_refusal "$1" run --qemu ./qemu "${@:2}"
	}
	expect_run_refusal zen3 --cpu zen33
	expect_run_refusal overcuont --fault overcuont
	expect_run_refusal nonsense --hazard nonsense
	expect_run_refusal overcount@2 --fault overcount@2
	expect_run_refusal missing.txt --cpuid missing.txt
	expect_run_refusal effort efort=quick
	expect_run_refusal count.instructions tests=count.instructoins
	expect_run_refusal --smp --smp 0
	expect_run_refusal --smp --smp 2,threads=many
	expect_run_refusal --seed --seed -1
	expect_run_refusal --timeout --timeout soon
	expect_run_refusal 'cannot write the log' --log missing/run.log
	expect_run_refusal 'cannot read the workload' event=instructions workload=missing.bin
	expect_run_refusal 'cannot read OVMF' --ovmf missing.fd
	expect_run_refusal 'is not OVMF' --ovmf ./qemu
	[[ ! -e started ]]
}

@test "a QEMU that is missing, or cannot load the model, is refused in one line" {
	expect_refusal 'cannot find the program ./missing' run --qemu ./missing
	run -2 env PATH=/nowhere "$PMUTEST" run
	expect_output 'install QEMU'
	write_qemu_stub 'echo "qemu-system-x86_64: -plugin: invalid option" >&2; exit 1'
	expect_refusal 'cannot load the model' run --qemu ./qemu
	expect_refusal no-such-device run -- -device no-such-device
}

@test "OVMF is found where Debian, Ubuntu, Fedora and Arch put it" {
	for name in ovmf/OVMF.fd OVMF/OVMF_CODE_4M.fd edk2/ovmf/OVMF_CODE.fd edk2/x64/OVMF{,_CODE}.4m.fd; do
		rm -rf share
		mkdir -p "share/${name%/*}"
		touch "share/$name" "share/${name/CODE/VARS}"
		XDG_DATA_DIRS=$PWD/share run_dry_run
		expect_output "$PWD/share/$name"
		expect_output "$PWD/share/${name/CODE/VARS}"
	done
}

@test "an OVMF whose code and variables are two files boots too" {
	local code=/usr/share/OVMF/OVMF_CODE_4M.fd

	[[ -e $code ]] || skip "needs $code"
	boot_qemu --ovmf $code tests=count.instructions
	expect_verdict PASS
}

@test "a guest that resets is INCOMPLETE, and its log is kept without --log" {
	run "$PMUTEST" run --timeout 60 --fault reset tests='count.*'
	expect_verdict INCOMPLETE
	[[ $output == *'the machine reset'*'while count.'*' was running'* ]]
	grep '^# running: test=count' "$(grep -oP 'kept in \K.*' <<<"$output")"
}

@test "a guest that hangs is INCOMPLETE, even if QEMU ignores SIGTERM" {
	print_sample_log | head -n 8 >start.log
	write_qemu_stub 'trap "" TERM; cat start.log; echo $$ >pid; exec sleep 60'
	boot_qemu --qemu ./qemu --timeout 1
	expect_verdict INCOMPLETE
	[[ $output == *'--timeout of 1 s'*'while count.instructions was running'* ]]
	cmp start.log "$LOG"
	run ! is_running "$(<pid)"
}

@test "the model's misuse reports reach standard error" {
	print_sample_log >pass.log
	write_qemu_stub 'echo "model: misuse: early" >&2; cat pass.log; echo "model: misuse: late" >&2'
	run -0 --separate-stderr "$PMUTEST" run --qemu ./qemu
	[[ $stderr == *'model: misuse: early'*'model: misuse: late'* ]]
}

@test "QEMU exits when pmutest is killed by any signal" {
	write_qemu_stub 'echo $$ >pid; exec qemu-system-x86_64 -S "$@"'
	for signal in INT TERM HUP KILL; do
		rm -f pid
		"$PMUTEST" run --qemu ./qemu --timeout 60 >/dev/null 3>&- &
		until [[ -s pid ]]; do sleep 0.05; done
		kill -$signal $!
		wait $! || [[ $(kill -l $?) == "$signal" ]]
		timeout 10 tail --sleep-interval 0.05 --pid "$(<pid)" -f /dev/null || run ! is_running "$(<pid)"
	done
}

@test "--log keeps its previous contents until the first line of a new log arrives" {
	print_sample_log >pass.log
	seq 100000 | tee expected.log >run.log
	write_qemu_stub 'echo "qemu: invalid option" >&2; exit 1'
	expect_refusal 'invalid option' run --qemu ./qemu --log run.log
	cmp run.log expected.log

	write_qemu_stub 'echo "firmware output"'
	run "$PMUTEST" run --qemu ./qemu --log run.log
	expect_verdict INCOMPLETE
	expect_output 'run.log still has its previous contents'
	cmp run.log expected.log

	write_qemu_stub 'cat pass.log'
	run -0 "$PMUTEST" run --qemu ./qemu --log run.log
	cmp run.log pass.log
	run -0 "$PMUTEST" run --qemu ./qemu --log >(cat >/dev/null)
}

@test "--log refuses a file that is an input of the run, under any name" {
	expect_input_protected() {
		cp "$1" expected
		expect_refusal 'would overwrite an input' run --qemu ./qemu --log "$@"
		cmp "$1" expected
	}
	print_sample_log >pass.log
	write_qemu_stub 'cat pass.log'
	echo image >a.img
	ln a.img hardlink.log
	ln -s a.img symlink.log
	printf '\xc3' >loop.bin
	head -c 65536 /dev/zero | tee OVMF_CODE.fd >OVMF_VARS.fd
	cat >dump.txt <<-'EOF'
		CPU 0:
		0x00000000 0x00: eax=0x00000001 ebx=0x756e6547 ecx=0x6c65746e edx=0x49656e69
		0x00000001 0x00: eax=0x000306c3 ebx=0x00100800 ecx=0x7ffafbff edx=0xbfebfbff
	EOF
	mkdir lists
	echo '[{"EventName": "plain", "EventCode": "0xc0"}]' >lists/core.json
	cp "$BUILD"/{pmutest,pmutest.efi,pmu-model.so} .

	for name in a.img hardlink.log symlink.log; do
		expect_input_protected $name --image ./a.img
	done
	expect_input_protected qemu
	expect_input_protected dump.txt --cpuid dump.txt
	expect_input_protected lists/core.json --events lists event=plain
	expect_input_protected loop.bin event=instructions workload=loop.bin
	expect_input_protected OVMF_CODE.fd --ovmf OVMF_CODE.fd
	expect_input_protected OVMF_VARS.fd --ovmf OVMF_CODE.fd
	expect_input_protected a.img -- -drive format=raw,file=a.img
	expect_input_protected a.img -- -cdrom a.img
	PMUTEST=./pmutest expect_input_protected pmutest.efi
	PMUTEST=./pmutest expect_input_protected pmu-model.so
}

@test "every list has rows, with the name first and no header" {
	for list_name in tests:count.instructions cpus:zen3 faults:overcount events:instructions workloads:rand_switch \
		options:effort; do
		run -0 "$PMUTEST" list "${list_name%:*}"
		cut -f 1 <<<"$output" | grep -x "${list_name#*:}"
		[[ ${lines[0]} != name* ]]
	done
	expect_refusal 'cannot list' list everything
}

@test "the profile that is listed for a fault or hazard exists" {
	for list_name in faults hazards; do
		run -1 grep -vxFf <("$PMUTEST" list cpus | cut -f 1) <("$PMUTEST" list $list_name | cut -f 2)
	done
}

@test "the manual page has every flag and option" {
	for word in $(for command in run image report; do "$PMUTEST" $command --help; done | grep -oP '^  (-., )?\K--[a-z-]+') \
		$("$PMUTEST" list options | sed 's/$/=/'); do
		[[ $word == --help ]] || tr -d \\\\ <"$ROOT/tools/pmutest/pmutest.1" | grep -qF -- " $word" ||
			{ echo "lacks $word" && false; }
	done
}

@test "an installed pmutest runs from any directory, after it has been moved" {
	make -s -C "$ROOT" -o build/pmutest -o build/pmutest.efi -o build/pmu-model.so install DESTDIR="$PWD/stage" PREFIX=/opt/x
	mv stage/opt/x 'moved, here'
	PMUTEST="$PWD/moved, here/bin/pmutest" boot_qemu tests=count.instructions
	expect_verdict PASS
}
