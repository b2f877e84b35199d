#!/usr/bin/env bats
# Tests `pmutest run --cpuid`.

load common
load cpuid

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# Converts `cpuid -r` text on standard input to AIDA64's format.
convert_to_aida() {
	sed -E 's/^0x(\w+) 0x(\w+): eax=0x(\w+) ebx=0x(\w+) ecx=0x(\w+) edx=0x(\w+)/CPUID \U\1: \3-\4-\5-\6 [SL \2]\r/'
}

@test "dumps of a hybrid with three core types, a Bulldozer and a Zhaoxin pass with the expected header lines" {
	{
		print_arrow_lake_cpu 0 40000003 3ff f 1dff
		print_arrow_lake_cpu 2 20000003 ff 77 1f7f
		print_arrow_lake_cpu 14 20000002 ff 7 7f
	} >hybrid
	print_amd_dump bulldozer >./bulldozer
	print_zhaoxin_dump >zhaoxin
	tr -s ' ' '\t' >EXPECTED.tsv <<-EOF
		file      vendor       family model general fixed width version ibs brs lbr
		bulldozer AuthenticAMD 0x15   0x1   6       0     48    0       1   0   0
		zhaoxin   CentaurHauls 0x7    0x3b  4       3     48    2       0   0   0
	EOF
	tr -s ' ' '\t' >EXPECTED-hybrid.tsv <<-EOF
		file   vendor       model general fixed version lbr general_mask fixed_mask
		hybrid GenuineIntel 0xc5  10      4     5       0   0x3ff        0xf
		hybrid GenuineIntel 0xc5  8       6     5       0   0xff         0x77
		hybrid GenuineIntel 0xc5  8       3     5       0   0xff         0x7
	EOF
	JOBS=1 "$ROOT/tests/self/dumps/check" . hybrid bulldozer zhaoxin
}

@test "an AIDA64 dump is read from a pipe" {
	boot_qemu --cpuid <(print_amd_dump zen3-op-only | convert_to_aida) --smp 1 tests=ibs.op_rip
	expect_verdict PASS
	expect_log '^# cpu: .* family=0x19 model=0x21 '
}

@test "a dump is read from standard input" {
	print_zhaoxin_dump >dump
	boot_qemu --cpuid /dev/stdin --smp 1 tests=count.instructions <dump
	expect_verdict PASS
	expect_log '^# cpu: .* vendor=CentaurHauls '
}

@test "a truncated, oversized or missing dump is refused with its path" {
	print_amd_dump future-zen | head -n 5 >dump
	expect_refusal 'dump: truncated: CPU 0 ends at leaf 0x80000008, before leaf 0x80000022' run --cpuid dump
	expect_refusal '/dev/stdin: line 2 is damaged or truncated' run --cpuid /dev/stdin < <(head -c 120 dump)
	expect_refusal '/dev/zero: larger than the limit of 64 MiB' run --cpuid /dev/zero
	expect_refusal 'missing: No such file' run --cpuid missing
}
