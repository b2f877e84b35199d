#!/usr/bin/env bats
# A fault or hazard that cannot act on the chosen machine is refused. Nothing here boots a guest.

load common

# expect_requirement TEXT ARGUMENT...
expect_requirement() {
	expect_refusal "cannot act on this machine: it needs $1" run --dry-run "${@:2}"
}

expect_accepted() {
	"$PMUTEST" run --dry-run "$@" >/dev/null
}

@test "a fault or hazard is refused with the feature that the CPU lacks" {
	expect_requirement 'AMD IBS op sampling' --cpu skylake --fault ibs-op-latency-threshold
	expect_requirement "IBS's load latency filter" --cpu zen4 --fault ibs-op-latency-threshold
	expect_requirement 'AMD Branch Sampling' --cpu zen4 --hazard brs-hidden-offset
	expect_requirement 'AMD IBS' --cpu skylake --fault ibs-dead
	expect_requirement 'the architectural LBR' --cpu skylake --fault arch-lbr-dead
	expect_requirement 'global control and status registers' --cpu zen3 --fault status-lost
	expect_requirement 'Intel PEBS' --cpu zen4 --fault pebs-record-lost
	expect_requirement 'a CPU model that does not have erratum 1292' --cpu zen3 --fault erratum-1292
	expect_requirement 'AMD Branch Sampling' --cpu zen3 --fault brs-wraps --hazard hypervisor
}

@test "a fault or hazard is refused with the topology that it needs" {
	expect_requirement 'a second CPU' --smp 1 --fault ipi-nmi-lost
	expect_requirement 'an SMT sibling' --cpu skylake --fault erratum-hsd143
	expect_requirement 'an SMT sibling' --cpu skylake --fault any-thread-ignored
	expect_accepted --cpu skylake --smp 2,threads=2 --fault any-thread-ignored
	expect_accepted --cpu skylake --smp 2,sockets=1,cores=1 --fault any-thread-ignored
	expect_requirement 'every CPU' --hazard x2apic-locked@1
	expect_accepted --hazard x2apic-locked@0 --hazard x2apic-locked@1
	expect_refusal 'the CPUs are 0 to 1' run --fault overcount@2
}

@test "on a hybrid, the CPU of @CPU must meet the requirement; without it, any CPU" {
	expect_requirement 'an E-core' --cpu alderlake --fault ecore-branch-umasks@0
	expect_requirement 'an E-core' --cpu alderlake --smp 2,threads=2 --fault ecore-branch-umasks
	expect_accepted --cpu alderlake --fault ecore-branch-umasks@1
	expect_accepted --cpu alderlake --fault ecore-branch-umasks
}

@test "every fault and hazard is accepted on its example profile" {
	local kind name profile

	for kind in fault hazard; do
		while IFS=$'\t' read -r name profile _; do
			expect_accepted --cpu "$profile" --smp 4,threads=2 "--$kind" "$name"
		done < <("$PMUTEST" list "${kind}s")
		[[ $("$PMUTEST" list "${kind}s") ]]
	done
}

@test "the plugin refuses by itself when QEMU is started directly" {
	run timeout 60 qemu-system-x86_64 -accel tcg -cpu max -nodefaults -display none \
		-plugin "$BUILD/pmu-model.so,cpu=skylake,fault=brs-wraps"
	expect_output 'model: fault brs-wraps cannot act on this machine: it needs AMD Branch Sampling'
}
