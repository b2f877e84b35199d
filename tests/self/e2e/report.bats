#!/usr/bin/env bats
# Tests `pmutest report` on noisy, truncated, damaged and concatenated logs, and on live streams.
# shellcheck disable=SC2154,SC2016 # bats sets stderr; sed scripts contain a literal $

load common
load logs

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	print_sample_log >pass.log
	print_sample_log "$FAILING" >fail.log
}

BANNER='pmutest 0.1.0 starts; serial console: io:0x2f8,115200'

run_report() {
	run --separate-stderr timeout 30 "$PMUTEST" report "$@"
}

@test "a valid log passes, and prove agrees" {
	run_report pass.log
	expect_verdict PASS
	expect_output '5 passed, 0 failed, 0 known, 1 skipped, 0 inconclusive; 12/12 CPUs, 11/11 counters'
	[[ $output != *'not silicon'* ]]
	prove -e cat pass.log
}

@test "a failure comes first, with its details, its source and a rerun command" {
	print_sample_log "$FAILING" "$KNOWN" 's/stimulus=1/& tests=count.*,errata.* require=count.* repeat=9 cpus=0-3/' \
		's/^# data: test=count.*/# soak: test=count.instructions first_round=4 stimulus=77/' >both.log
	run_report both.log
	expect_verdict FAIL
	[[ ${lines[1]} == 'FAIL count.instructions' ]]
	expect_output 'cpus=3 counter=2 check=instructions expected=2000000 observed=2000002'
	expect_output 'cpu=3 apic=6 socket=0 core=3 thread=0'
	expect_output 'source: Intel SDM vol. 3, 20.2'
	expect_output '--output rerun.img tests=count.instructions require=count.instructions effort=quick cpus=0-3 stimulus=77'
	expect_output 'KNOWN errata.sample: erratum 1 loses samples'
}

@test "a rerun line is a shell command, and its values stay literal" {
	local command

	print_sample_log "$FAILING" 's/stimulus=1/& cpus=0-3/' >hardware.log
	run_report hardware.log
	bash -c "$(sed -n 's/^ *rerun: //p' <<<"$output")"
	mtype -i rerun.img@@1M ::pmutest.cfg | grep -x tests=count.instructions

	print_sample_log "$FAILING" 's/=hardware/=model/; s/Sample CPU/PMU model zen4/' \
		's/stimulus=1/& label="a; $(touch injected) *"/' >model.log
	run_report model.log
	command=$(sed -n 's/^ *rerun: //p' <<<"$output")
	[[ $command == *' run --cpu zen4 --smp 12 tests=count.instructions '* ]]
	run -0 bash -c "$command --dry-run"
	[[ ! -e injected ]]
}

@test "the rerun line of pmutest run reproduces the failure, with the same machine flags" {
	boot_qemu --cpu zen4 --smp 1 --seed 7 --fault dead-counter tests=count.instructions
	expect_verdict FAIL
	run -1 timeout 180 bash -c "$(sed -n 's/^ *rerun: //p' <<<"$output")"
	expect_output ' run --cpu zen4 --smp 1 --seed 7 --fault dead-counter tests=count.instructions '
}

@test "a truncated soak names the running test and round, and its rerun replays that round" {
	sed '/^ok/d; /^# tested/,$d; s/stimulus=1/stimulus=5 repeat=99/; s/^# running.*/& round=1/' pass.log >soak.log
	run_report - < <(cat soak.log && echo '# running: test=overflow.skid round=17')
	expect_verdict INCOMPLETE
	expect_output 'while overflow.skid was running in round 17'
	[[ $(grep rerun: <<<"$output") == *' tests=overflow.skid effort=quick stimulus=21' ]]
	[[ $(grep -c UNFINISHED <<<"$output") == 1 ]]
	run_report - < <(cat soak.log && echo '# running: test=overflow.skid round=33 last_round=64')
	expect_output 'while overflow.skid was running in one of rounds 33 to 64'
	expect_output 'effort=quick stimulus=37 repeat=32'
}

@test "console noise does not change the report" {
	local edit clean

	cp fail.log noisy.log
	clean=$("$PMUTEST" report --format json noisy.log) || true
	for edit in 's/$/\r/' 's/$/  \r\r/' 's/^/[2027-01-04 11:02:03] /' 's/^/Jan  4 11:02:01 node1 conserver[1]: /' \
		's/^/\x1b[0m\x1b[2J\x1b[01;01H/' 's/ test=/\x1b[1;37m&/' 's/^/\x00\xff\xfe/; s/ok/o\x00\x80k/' \
		'1i BdsDxe: loading Boot0001 # 1' '9i [SOL Session operational.  Use ~? for help]' \
		'9i Link ok 1 of 2, port # 3' '1s/^/\xef\xbb\xbf/' 's/$/\n/' 's/ /\xc2\xa0/g' \
		'1i TAP version 13\n1..1\nnot ok 1 other.program' 's/$/\x1b(B\x1b[m/' 's/ test=/\x1b(B\x1b7\x1b=&/' \
		's/ test=/\x1b]0;title\x07&\x1bP1r\x1b\\/' 's/$/#015/' 's/$/^M$/' 's/$/<br>/' 's/.*/{"line": "&"},/' \
		'1s/$/ [11:02:09]/; 1!s/$/ [11:02:10]/' 's/.\{80\}/&\r\n/g' "1i $BANNER" "1i $BANNER\n$BANNER" "9i $BANNER"; do
		sed "$edit" fail.log >noisy.log
		run_report --format json noisy.log
		[[ $output == "$clean" ]] || { echo "differs after: $edit" && false; }
	done
	iconv -t UTF-16 fail.log >noisy.log
	run_report --format json noisy.log
	[[ $output == "$clean" ]]
}

@test "lines wrapped at 80 columns give the clean result" {
	local filter expected

	expected=$("$PMUTEST" report --format json - <fail.log) || true
	for filter in 'fold -w 80' 'fold -s -w 80' 'fold -w 80 | sed "s/ *$//"' 'fold -w 80 | sed "s/$/#015/"' \
		'sed "s/^/[11:02:03] /" | fold -w 80' 'fold -w 80 | sed "s/^/[11:02:03] /"'; do
		run_report --format json - < <(bash -c "$filter" <fail.log)
		[[ $output == "$expected" ]] || { echo "differs after: $filter" && false; }
	done
	run_report - < <(fold -w 72 pass.log)
	expect_verdict INCOMPLETE
	expect_output 'wrapped at a width other than 80'
}

@test "gzip is read from a file or a pipe, with every member" {
	gzip -k pass.log fail.log
	run_report pass.log.gz
	expect_verdict PASS
	run_report - < <(cat pass.log.gz fail.log.gz)
	expect_output '2 logs, 1 FAIL, 1 PASS'
	run_report - < <(cat pass.log.gz && head -c 20 fail.log.gz)
	expect_verdict REFUSED
	expect_output 'the gzip data is truncated'
	run_report - < <(cat pass.log.gz fail.log)
	expect_verdict REFUSED
	expect_output 'the gzip data is corrupt'
}

@test "a boot that printed only its banner or its first lines is INCOMPLETE" {
	run_report - < <(cat pass.log && echo "$BANNER")
	expect_verdict INCOMPLETE
	expect_output "after the banner '$BANNER'"
	run_report - < <(printf '%s\nBdsDxe: loading\n%s\n' "$BANNER" "$BANNER" && cat pass.log)
	expect_output '2 logs, 1 INCOMPLETE, 1 PASS'
	run_report - < <(cat pass.log && head -n 2 pass.log)
	expect_output '2 logs, 1 INCOMPLETE, 1 PASS'
	run_report - < <(cat pass.log && echo "$BANNER" && head -n 2 pass.log)
	expect_output '2 logs, 1 INCOMPLETE, 1 PASS'
}

@test "a disk image is read through logs/, and never through its strings" {
	local medium

	for medium in img iso; do
		run_report "$BUILD/pmutest.$medium"
		expect_verdict INCOMPLETE
		expect_output 'the disk image has no FAT volume with logs/*.log'
	done
	run_report "$BUILD/pmutest.efi" "$BUILD/pmutest.elf"
	expect_output 'REFUSED: 2 logs, 2 REFUSED'

	cp "$BUILD/pmutest.img" usb.img
	mmd -i usb.img@@1M ::logs
	mcopy -i usb.img@@1M pass.log ::logs/0010.log
	mcopy -i usb.img@@1M fail.log ::logs/0002.log
	mcopy -i usb.img@@1M fail.log ::logs/0011.log
	mdel -i usb.img@@1M ::logs/0011.log
	tail -c +1048577 usb.img >'volume@@1'
	for medium in usb.img 'volume@@1'; do
		run_report --format json "$medium"
		[[ $(jq -r '.logs[] | .file, .verdict' <<<"$output" | xargs) == \
			"$medium:logs/0002.log FAIL $medium:logs/0010.log PASS" ]]
	done
	run_report - < <(cat usb.img)
	expect_verdict REFUSED
	expect_output 'a disk image must be an uncompressed file'
}

@test "a truncated log is INCOMPLETE and names the test that was running" {
	sed '/^ok 3/,$d' pass.log >truncated.log
	run_report truncated.log
	expect_verdict INCOMPLETE
	expect_output 'while bench.rand_switch was running'
}

@test "a failure is reported even if the log is truncated or has lost its 'not'" {
	sed '/^ok 3/,$d' fail.log >truncated.log
	run_report truncated.log
	expect_verdict FAIL
	sed 's/^not ok/ok/' fail.log >lost.log
	run_report lost.log
	expect_verdict FAIL
	expect_output 'FAIL count.instructions'
	expect_output 'damaged'
}

@test "each kind of damage is named" {
	local -A damage=(
		['s/events=2000000/events=200000/']='checksum'
		['/^ok 2/d']='result 3 follows result 1'
		['s/^1\.\.7/1..8/']='the plan has 8 results'
		['s/pass=5/pass=4/']='says pass=4'
		['/verdict/s/counters=11/counters=1/']='is inconsistent with the lines before it'
		['1,3d']='the start of the log is missing'
		['s/format=1/format=2/']='has format 2'
	)

	for edit in "${!damage[@]}"; do
		sed "$edit" pass.log >damaged.log
		run_report damaged.log
		expect_verdict INCOMPLETE
		expect_output "${damage[$edit]}"
	done
}

@test "a kernel that bails out is INCOMPLETE, with the kernel's message" {
	echo 'Bail out! pmutest cannot start: no memory' >start.log
	run_report start.log
	expect_verdict INCOMPLETE
	expect_output 'pmutest cannot start: no memory'
	{ head -n 8 pass.log && echo 'Bail out! the kernel crashed: vector=13'; } >crash.log
	run_report crash.log
	expect_verdict INCOMPLETE
	expect_output 'while count.instructions was running'
	expect_output 'vector=13'
}

@test "a verdict line that contradicts the results is overridden" {
	print_sample_log "$INCONCLUSIVE" | sed 's/result=INCOMPLETE/result=PASS/' >claims.log
	run_report claims.log
	expect_verdict INCOMPLETE
	sed 's/result=FAIL/result=PASS/' fail.log >claims.log
	run_report claims.log
	expect_verdict FAIL
}

@test "every boot in a capture counts, from a file or a pipe" {
	{ head -n 12 pass.log && cat pass.log && echo 'Rebooting...' && cat fail.log; } >boots.log
	run_report boots.log
	expect_verdict FAIL
	expect_output '3 logs, 1 FAIL, 1 INCOMPLETE, 1 PASS'
	expect_output 'rack 4, boot 3'
	run_report - < <(cat boots.log)
	expect_output '3 logs'
}

@test "a replayed log replaces the partial log that precedes it" {
	{ tail -n 9 pass.log && cat pass.log; } >late.log
	run_report late.log
	expect_verdict PASS
}

@test "a file without a log is named, and the others are still read" {
	echo 'No bootable device' >empty.log
	run_report empty.log pass.log
	expect_verdict INCOMPLETE
	[[ $stderr == *'empty.log: no pmutest log'* ]]
	expect_output 'PASS       rack 4'
	run_report missing.log . pass.log
	expect_verdict REFUSED
	[[ $stderr == *'missing.log: cannot read it: No such file'*'Is a directory'* ]]
	run_report missing.log empty.log fail.log
	expect_verdict FAIL
}

@test "a pipe is read to EOF, however long it pauses after a verdict" {
	write_boots() {
		cat pass.log
		timeout 20 bash -c 'until grep -qs "waiting for EOF" messages; do sleep 0.1; done'
		cat fail.log
	}
	status=0
	output=$("$PMUTEST" report - 2>messages < <(write_boots)) || status=$?
	expect_verdict FAIL
	grep -q -- --follow messages
}

@test "SIGINT before EOF is INCOMPLETE" {
	mkfifo console
	"$PMUTEST" report console >result 2>messages 3>&- &
	exec 8>console
	cat pass.log >&8
	timeout 20 bash -c 'until grep -q "waiting for EOF" messages; do sleep 0.1; done'
	kill -INT $!
	status=0
	wait $! || status=$?
	output=$(<result)
	expect_verdict INCOMPLETE
	expect_output 'interrupted before EOF'
}

@test "--follow shows the progress of a live pipe, and stops at the verdict" {
	mkfifo console
	{ sleep 1 && cat pass.log && while echo 'still here'; do sleep 0.1; done; } >console 3>&- &
	run_report --follow console
	expect_verdict PASS
	[[ $stderr == *'3/6] pass'*'bench.rand_switch'*'console is still open'* ]]
}

@test "a serial device is read raw, and nothing is echoed to the machine" {
	socat -t 5 PTY,link=tty SYSTEM:'sleep 1; cat pass.log; cat >echoed' 3>&- &
	until [[ -e tty ]]; do sleep 0.05; done
	run_report tty
	kill $! 2>/dev/null || true
	expect_verdict PASS
	[[ ! -s echoed ]]
}

@test "memory does not grow with noise" {
	print_noisy_log() {
		head -c 60M /dev/zero | tr '\0' x
		head -n 9 pass.log
		yes 'firmware chatter' | head -n 3000000
		tail -n +10 pass.log
	}
	run prlimit --data=20000000 "$PMUTEST" report - < <(print_noisy_log)
	expect_verdict PASS
}

@test "a log above the size limit is INCOMPLETE, with the limit" {
	run "$PMUTEST" report - < <(head -n 9 pass.log && yes '# data: test=count.instructions n=1' | head -c 40M)
	expect_verdict INCOMPLETE
	expect_output 'longer than 16 MiB'
}

@test "usage errors give one line" {
	expect_refusal 'at least one log' report
	expect_refusal "unknown format 'pdf'" report --format pdf pass.log
	expect_refusal 'Unknown option --colour' report --colour pass.log
	expect_refusal "unknown command 'repor'" repor
	run bash -c '"$0" report pass.log >/dev/full' "$PMUTEST"
	[[ $status == 2 && $output == *'No space left'* ]]
}
