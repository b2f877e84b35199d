# shellcheck shell=bash
# Prints CPUID dumps that have only the leaves that the model reads. Every number is hexadecimal, without 0x.

# print_leaf LEAF SUBLEAF EAX [EBX [ECX [EDX]]]
print_leaf() {
	printf '0x%08x 0x%02x: eax=0x%08x ebx=0x%08x ecx=0x%08x edx=0x%08x\n' \
		"0x$1" "0x$2" "0x$3" "0x${4-0}" "0x${5-0}" "0x${6-0}"
}

# print_amd_dump k10|bulldozer|zen1-ibs-disabled|zen3-op-only|future-zen
print_amd_dump() {
	local signature max_leaf max_extended_leaf features capacity ibs perfmon

	# Fn8000_0001 ECX has extended APIC (bit 3), IBS (10), topology (22) and six counters (23).
	read -r _ signature max_leaf max_extended_leaf features capacity ibs perfmon < <(grep "^$1 " <<-EOF
		k10               100f80  5 8000001b    408 0    1f 0
		bulldozer         600f12  d 8000001e c00408 0    ff 0
		zen1-ibs-disabled 800f11  d 8000001f c00008 2   3ff 0
		zen3-op-only      a20f10 10 80000023 c00408 2   3fd 0
		future-zen        b50f00 10 80000028 c00408 2 81bff 7
	EOF
	) || return
	print_leaf 0 0 "$max_leaf" 68747541 444d4163 69746e65
	print_leaf 1 0 "$signature"
	print_leaf 80000000 0 "$max_extended_leaf"
	print_leaf 80000001 0 0 0 "$features"
	print_leaf 80000008 0 0 "$capacity"
	print_leaf 8000001b 0 "$ibs"
	print_leaf 80000022 0 "$perfmon" $((perfmon ? 106 : 0))
}

# print_arrow_lake_cpu CPU_NUMBER CORE_TYPE GENERAL_COUNTER_MASK FIXED_COUNTER_MASK ARCH_EVENT_MASK
print_arrow_lake_cpu() {
	echo "CPU $1:"
	print_leaf 0 0 23 756e6547 6c65746e 49656e69
	print_leaf 1 0 c0652 0 208004 200000 # x2APIC, PDCM, DTES64; DS
	print_leaf 7 0 1 0 0 88000           # architectural LBR, hybrid
	print_leaf 7 1 100                   # leaf 0x23 is valid
	print_leaf a 0 7300805 0 7 8603
	print_leaf 1a 0 "$2"
	print_leaf 1c 0 4000000b 7 7
	print_leaf 23 0 b
	print_leaf 23 1 "$3" "$4"
	print_leaf 23 3 "$5"
}

print_zhaoxin_dump() {
	print_leaf 0 0 d 746e6543 736c7561 48727561
	print_leaf 1 0 307b1 0 8000
	print_leaf a 0 7300402 0 0 603
}
