#!/usr/bin/env bats
# Tests user-defined experiments and workloads.

load common

# assemble_workload LINE...: prints the path of a flat binary.
assemble_workload() {
	printf '%s\n' 'bits 64' "$@" >"$BATS_TEST_TMPDIR/own.asm"
	nasm -f bin "$BATS_TEST_TMPDIR/own.asm" -o "$BATS_TEST_TMPDIR/own.bin"
	echo "$BATS_TEST_TMPDIR/own.bin"
}

# expect_value_in_range REGEX KEY LOW HIGH
expect_value_in_range() {
	local value

	value=$(get_log_value "$1" "$2")
	awk -v v="$value" -v low="$3" -v high="$4" 'BEGIN { exit !(v >= low && v <= high) }' && return
	printf '%s of %s is %s, not from %s to %s\n' "$2" "$1" "$value" "$3" "$4"
	return 1
}

@test "under erratum 1292, events are multiplexed on counter 2, and the log reports it" {
	boot_qemu event=branches,branch-misses,cycles workload=rand_switch
	expect_verdict PASS
	expect_log 'event=branches count=[0-9]+ per_iteration=3.000 running=0.[45].* counters=0x4 select=0x800004300c2 workaround=amd_1292$'
	expect_value_in_range 'event=branches ' count 297000 303000
	expect_value_in_range 'event=branch-misses ' running 0.49 0.51
	expect_value_in_range 'event=branch-misses ' per_iteration 0.94 0.96
	expect_log 'event=cycles .* running=1.000 counters=0x1 select=0x430076$'
}

@test "an event that was never scheduled is not counted, and its bound is inconclusive" {
	boot_qemu --smp 1 event=taken-branches,branches workload=mixed iterations=1 expect=branches:10
	expect_verdict INCOMPLETE
	expect_log 'event=taken-branches count=8 '
	expect_log 'event=branches count="not counted" running=0.000'
}

@test "the example has the counts that its comments state, on each core type of a hybrid CPU" {
	nasm -f bin "$ROOT/examples/coin_toss.asm" -o "$BATS_TEST_TMPDIR/coin toss"
	boot_qemu --cpu alderlake "workload=$BATS_TEST_TMPDIR/coin toss" "$(grep -o 'expect=.*' "$ROOT/examples/coin_toss.asm")"
	expect_verdict PASS
	expect_value_in_range 'cpus=0 case=1 event=instructions' count 1399999 1400001
	expect_log 'cpus=1 case=2 event=branches count=100000 '
}

@test "a workload may omit RET and clobber registers; a violated bound fails" {
	boot_qemu --smp 1 --cpu zen4 expect=instructions:7,branches:1.. \
		"workload=$(assemble_workload 'xor ebx, ebx' 'xor ebp, ebp' 'xor r12, r12' 'xor r15, r15' 'xor edi, edi' 'movaps [rsp - 24], xmm0' std)"
	expect_verdict FAIL
	expect_log 'event=instructions count=700000 '
	expect_log '^# failed: .* check=expect expected=1.000.. observed=0.000 event=branches '
	refute_log '^# failed: .* event=instructions'
}

@test "a crash during sampling reports its address, and the run completes" {
	boot_qemu "workload=$(assemble_workload 'inc qword [rdi + 8]' 'cmp qword [rdi + 8], 50000' 'jb fine' hlt fine:)" event=ibs_op// period=4096
	expect_verdict FAIL
	expect_log '^# failed: .* check=workload expected=return observed=#GP symbol=own.bin\+0xe '
	refute_log '^# (nmi|warning):'
}

@test "a workload that exits with a Linux system call gives no counts" {
	boot_qemu --smp 1 "workload=$(assemble_workload 'mov eax, 1' 'int 0x80')"
	expect_verdict FAIL
	expect_log 'check=workload expected=return observed=int-0x80'
	refute_log ' count='
}

@test "a count that SMIs inflate does not fail its bound" {
	boot_qemu --smp 1 --cpu skylake --hazard smi-storm workload=countdown expect=instructions:2
	expect_verdict INCOMPLETE
}

@test "an endless loop is stopped" {
	boot_qemu --smp 1 "workload=$(assemble_workload nop 'jmp $')"
	expect_verdict FAIL
	expect_log 'observed=timeout symbol=own.bin\+0x1 limit_seconds=2 '
}

@test "precise samples on AMD go to IBS, and BRS finds the hot branches" {
	boot_qemu event=r0c1:pp,cpu/branch-brs,period=1009/u,ibs_fetch// period=4096 iterations=20000
	expect_verdict PASS
	expect_log 'case=1 event=r0c1:pp via=ibs_op period=4096 iterations=40000 '
	expect_log 'case=1.1 .* symbol=rand_switch\+'
	expect_value_in_range 'case=2 .* via=brs' samples 116 120
	expect_value_in_range 'case=2.2 ' share 0.31 0.36
	expect_value_in_range 'case=2.3 ' share 0.01 0.05
	expect_log 'case=3 event=ibs_fetch// via=ibs_fetch '
}

# Unlike Skylake, Ice Lake does not list erratum SKL120, which misattributes some records.
@test "precise samples on Intel use PEBS, and are attributed to the only load" {
	boot_qemu --cpu icelake --smp 1 "workload=$(assemble_workload 'times 9 nop' 'mov rax, [rdi]' 'times 9 nop')" \
		event=cpu/event=0xd0,umask=0x81,name=load,period=1000/pp,cycles:pp
	expect_verdict PASS
	expect_log 'event=load via=pebs period=1024 '
	expect_log 'case=1\.[0-9]+ .* symbol=own.bin\+0x9$'
	refute_log 'case=1\.[0-9]+ .* symbol=own.bin\+0x([0-8a-f]|1[0-4])$'
	expect_log 'event=cycles:pp via=pebs '
}

@test "freq= finds a period that gives that rate, and :k runs the workload in ring 0" {
	boot_qemu --cpu zen5 --smp 1 event=instructions:k workload=chain freq=5000
	expect_verdict PASS
	expect_log 'workload=chain ring=0'
	expect_value_in_range 'via=overflow' freq 4750 5250
	expect_log 'case=1.1 .* symbol=chain\+'
}

@test "a period shorter than the handler is stopped, with a warning" {
	boot_qemu --cpu zen2 --smp 1 event=instructions period=2 iterations=1e9
	expect_verdict PASS
	expect_log '^# warning: .*limit on samples'
}

@test "the image refuses an unsupported event, and suggests an alternative" {
	boot_qemu --smp 1 event=branches:p
	expect_verdict REFUSED
	expect_output "event: 'branches:p': AMD's core counters are not precise; drop p, or use cycles:p"
	refute_log '^# running'
}

@test "an ELF file is refused" {
	printf '\177ELF\2\1\1' >"$BATS_TEST_TMPDIR/own.o"
	boot_qemu --smp 1 "workload=$BATS_TEST_TMPDIR/own.o"
	expect_verdict REFUSED
	expect_output 'make a flat binary'
}

@test "bad syntax is refused without a boot" {
	expect_refusal "did you mean 'branch-misses'?" run event=branch-mises
	expect_refusal 'the closing / is missing' image --output "$BATS_TEST_TMPDIR/x.img" event=cpu/event=1
	expect_refusal "did you mean 'rand_switch'?" run workload=rand-switch
	expect_refusal 'write EVENT:MIN..MAX' run expect=branches=3
}

@test "every listed event is accepted" {
	local event

	for event in $("$PMUTEST" list events | cut -f 1); do
		"$PMUTEST" run --dry-run "event=$event" >/dev/null
	done
	"$PMUTEST" list events | grep -q '^ibs_op//'
}

@test "an experiment whose counts are all 0 gives a warning" {
	boot_qemu --smp 1 --cpu zen4 --fault dead-mispredicts event=branch-misses iterations=1000
	expect_log '^# warning: .*every count is 0'
	expect_output 'every count is 0'
	boot_qemu --smp 1 --cpu zen4 --fault dead-mispredicts event=branch-misses,branches iterations=1000
	refute_log 'every count is 0'
}
