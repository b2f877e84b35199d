# shellcheck shell=bash disable=SC2154 # experiments.sh sets the expected values
# These experiments check the PMU that Linux detects at boot, and its reports of unknown NMIs.

run_discovery() {
	:
}

# get_boot_value LABEL: prints the number after LABEL in the kernel's boot messages for $pmu.
get_boot_value() {
	local start='Performance Events:'

	[ "$pmu" = cpu ] || start="$pmu PMU driver"
	sed -n "/$start/,\$ s/.*\.\.\. $1: *//p" "$dmesg" | head -n 1
}

check_discovery() {
	local phrases phrase found=0

	IFS=, read -ra phrases <<<"$banner"
	for phrase in "${phrases[@]}"; do
		! grep 'Performance Events:' "$dmesg" | grep -qF -- "${phrase# }" || found=$((found + 1))
	done
	expect_range "phrases of '$banner'" "$found" ${#phrases[@]}
	expect_range version "$(get_boot_value version)" "$version"
	expect_range 'counter width' "$(get_boot_value 'bit width')" 48
	expect_range 'general counters' "$(get_boot_value 'generic registers')" "$general"
	expect_range 'fixed counters' "$(get_boot_value 'fixed-purpose events')" "$fixed"
	if [ "$ibs" = - ]; then
		expect_range 'lines on IBS' "$(grep -c 'AMD IBS' "$dmesg")" 0
	else
		expect_range "lines that find IBS with capabilities $ibs" \
			"$(grep -cF "AMD IBS detected ($(printf '0x%08x' "$ibs"))" "$dmesg")" 1
	fi
}

run_old_microcode() {
	run_record
}

# Linux detects the reserved GlobalStatus bits that early Zen 4 microcode sets.
check_old_microcode() {
	expect_range 'reports of reserved status bits' "$(grep -c 'Reserved PerfCntrGlobalStatus bits' "$dmesg")" 1
}

run_spurious_nmi() {
	run_record
}

check_spurious_nmi() {
	expect_range 'reports of an unknown NMI' "$(grep -c 'NMI received for unknown reason' "$dmesg")" 1 100000
}

# This reproduces erratum 1215 as it was first reported, with IBS running on an idle Zen 2.
run_idle_ibs() {
	perf record --no-buildid --no-bpf-event --synth=no --all-cpus --event=ibs_op// --count=20000 busybox sleep 3
}

check_idle_ibs() {
	check_spurious_nmi
}
