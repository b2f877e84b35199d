/* These tests run intel_discover() on mock CPUID leaves and MSRs. */
#include "case.h"

#include <string.h>

#include "pmu/intel/lbr_regs.h"
#include "pmu/intel/pebs_regs.h"
#include "pmu/intel/regs.h"
#include "pmu/pmu.h"

#define FORMAT(pebs) FIELD_PREP(PERF_CAP_PEBS_FORMAT, pebs)
#define ADAPTIVE(n)  (FORMAT(n) | PERF_CAP_PEBS_BASELINE | PERF_CAP_FULL_WIDTH)

/* These are the values of CPUID leaf 0xA on real CPUs. */
#define NEHALEM	   ((struct cpuid){ 0x07300403, 0x44, 0, 0x603 })
#define HASWELL	   ((struct cpuid){ 0x07300403, 0, 0, 0x603 })
#define SKYLAKE	   ((struct cpuid){ 0x07300404, 0, 0, 0x603 })
#define ICE_LAKE   ((struct cpuid){ 0x08300805, 0, 0xf, 0x8604 })
#define ALDER_LAKE ((struct cpuid){ 0x07300605, 0, 0x7, 0x8603 })
#define LUNAR_LAKE ((struct cpuid){ 0x0d300806, 0x280, 0x7, 0x8603 })

static struct machine {
	enum core core;
	struct cpuid perfmon;
	u64 capabilities;
	u32 leaf_7_edx;
	u32 general, fixed; /* leaf 0x23, if not 0 */
	struct cpu_info cpu_info;
	u32 msr, faulting_msr; /* all others read as 0 */
	u64 value;
} machine;

static struct cpuid read_cpuid(u32 leaf, u32 subleaf)
{
	switch (leaf) {
	case 1:
		return (struct cpuid){ .ecx = CPUID_1_ECX_DTES64 | CPUID_1_ECX_PDCM, .edx = CPUID_1_EDX_DS };
	case 7:
		if (subleaf)
			return (struct cpuid){ .eax = machine.general ? CPUID_7_1_EAX_PERFMON_EXT : 0 };
		return (struct cpuid){ .eax = 1, .edx = machine.leaf_7_edx };
	case CPUID_PERFMON:
		return machine.perfmon;
	case CPUID_ARCH_LBR:
		return (struct cpuid){ .eax = 0x4000000b };
	case CPUID_PERFMON_EXT:
		if (subleaf)
			return (struct cpuid){ .eax = machine.general, .ebx = machine.fixed };
		return (struct cpuid){ .eax = 0x3, .ebx = PERFMON_EXT_EBX_UMASK2 };
	default:
		return (struct cpuid){ 0 };
	}
}

static bool read_msr(u32 msr, u64 *value)
{
	*value = msr == MSR_PERF_CAPABILITIES ? machine.capabilities : msr == machine.msr ? machine.value : 0;
	return msr != machine.faulting_msr;
}

static const struct pmu *discover_pmu(struct machine description)
{
	static struct pmu pmu;

	machine = description;
	pmu = (struct pmu){ .cpu_info = machine.cpu_info };
	pmu.cpu_info.core = machine.core;
	if (!pmu.cpu_info.vendor[0])
		memcpy(pmu.cpu_info.vendor, "GenuineIntel", sizeof(pmu.cpu_info.vendor));
	intel_discover(&pmu, read_cpuid, read_msr);
	return &pmu;
}

#define DISCOVER(...) discover_pmu((struct machine){ .core = __VA_ARGS__ })

CASE(finds_haswell_precise_events_and_min_period)
{
	const struct pmu *pmu =
		DISCOVER(CORE_HASWELL, .perfmon = HASWELL,
			 .capabilities = FORMAT(2) | PERF_CAP_FULL_WIDTH | LBR_FORMAT_EIP_FLAGS_TSX);

	assert_int_equal(pmu->present, 0x70000000f);
	assert_int_equal(pmu->counter[3].count, 0x4c4);
	assert_int_equal(pmu->counter[3].alias_count, 0xc4);
	assert_int_equal(pmu->counter[FIXED(2)].rdpmc, 0x40000002);
	assert_int_equal(pmu->event[EV_CONDITIONAL].select, 0x01c4);
	assert_int_equal(pmu->intel.precise[EV_BRANCHES].select, 0x04c4);
	assert_int_equal(pmu->intel.precise[EV_INSTRUCTIONS].counters, BIT(1));
	assert_int_equal(pmu->intel.precise[EV_CYCLES].counters, 0);
	assert_int_equal(pmu->intel.lbr_depth, 16);
	assert_int_equal(pmu->min_period, 128);
	assert_int_equal(pmu->status_set, 0);
}

CASE(omits_events_that_cpuid_marks_unavailable)
{
	const struct pmu *pmu = DISCOVER(CORE_NEHALEM, .perfmon = NEHALEM, .capabilities = FORMAT(1));

	assert_int_equal(pmu->event[EV_MISPREDICTS].counters, 0);
	assert_int_equal(pmu->event[EV_REF_CYCLES].counters, BIT(FIXED(2)));
	assert_true(pmu->counter[0].count_is_narrow);
	assert_int_equal(pmu->counter[0].alias_count, 0);
}

CASE(limits_pebs_and_loads_to_four_counters)
{
	const struct pmu *pmu =
		DISCOVER(CORE_SKYLAKE, .perfmon = { 0x07300804, 0, 0, 0x603 }, .capabilities = FORMAT(3));

	assert_int_equal(pmu->event[EV_BRANCHES].counters, 0xff);
	assert_int_equal(pmu->event[EV_LOADS].counters, 0xf);
	assert_int_equal(pmu->intel.precise[EV_BRANCHES].counters, 0xf);
}

CASE(adds_hidden_counters_only_on_alder_lake_p_cores)
{
	struct machine alder_lake = { CORE_GOLDEN_COVE, ALDER_LAKE, .leaf_7_edx = CPUID_7_EDX_HYBRID };

	assert_int_equal(discover_pmu(alder_lake)->present, 0xf000000ff);
	assert_int_equal(discover_pmu(alder_lake)->event[EV_SLOTS].counters, 0x8000000ff);
	assert_true(discover_pmu(alder_lake)->intel.metrics);
	alder_lake.core = CORE_GRACEMONT;
	assert_int_equal(discover_pmu(alder_lake)->present, 0x70000003f);

	/* The next cases have the E-cores disabled, and run under a hypervisor. */
	assert_int_equal(
		DISCOVER(CORE_GOLDEN_COVE, .perfmon = ICE_LAKE, .leaf_7_edx = CPUID_7_EDX_HYBRID)->present,
		0xf000000ff);
	alder_lake.core = CORE_GOLDEN_COVE;
	alder_lake.cpu_info.hypervisor = true;
	assert_int_equal(discover_pmu(alder_lake)->present, 0x70000003f);
}

CASE(finds_sparse_counters_and_version_6_msrs)
{
	const struct pmu *pmu = DISCOVER(CORE_SKYMONT, .perfmon = LUNAR_LAKE, .capabilities = ADAPTIVE(6),
					 .leaf_7_edx = CPUID_7_EDX_ARCH_LBR, .general = 0xff, .fixed = 0x77);

	assert_int_equal(pmu->present, 0x77000000ff);
	assert_int_equal(pmu->event[EV_SLOTS].counters, 0);
	assert_int_equal(pmu->counter[7].control, 0x191d);
	assert_int_equal(pmu->counter[7].alias_control, 0x18d);
	assert_int_equal(pmu->counter[FIXED(6)].count, 0x1998);
	assert_int_equal(pmu->intel.lbr_depth, 32);
}

CASE(falls_back_to_version_6_msrs_on_arrow_lake_h)
{
	struct machine lion_cove = { CORE_LION_COVE, ALDER_LAKE, ADAPTIVE(6), .general = 0x3ff,
				     .fixed = 0xf };

	assert_int_equal(discover_pmu(lion_cove)->counter[9].control, 0x18f);
	assert_int_equal(discover_pmu(lion_cove)->event[EV_CONDITIONAL].select, 0x100000011c4);
	lion_cove.faulting_msr = 0x18f;
	assert_int_equal(discover_pmu(lion_cove)->counter[9].control, 0x1925);

	/* A hypervisor that hides leaf 0x23 has no second unit mask. */
	assert_int_equal(DISCOVER(CORE_LION_COVE, .perfmon = HASWELL)->event[EV_CONDITIONAL].counters, 0);
}

CASE(marks_enabled_counters_as_firmware_owned)
{
	assert_int_equal(
		DISCOVER(CORE_HASWELL, .perfmon = HASWELL, .msr = 0x38d, .value = 0x330)->firmware_counters,
		BIT(FIXED(1)) | BIT(FIXED(2)));
	assert_int_equal(DISCOVER(CORE_HASWELL, .perfmon = HASWELL, .msr = 0x188, .value = 0x43003c)
				 ->firmware_counters,
			 BIT(2));
	assert_int_equal(
		DISCOVER(CORE_HASWELL, .perfmon = HASWELL, .msr = 0x188, .value = 0x3003c)->firmware_counters,
		0);
	assert_int_equal(
		DISCOVER(CORE_HASWELL, .perfmon = HASWELL, .msr = 0x38f, .value = 0xf)->firmware_counters, 0);
}

CASE(forces_aborts_only_if_tsx_is_enabled)
{
	struct machine skylake = { CORE_SKYLAKE, SKYLAKE, .leaf_7_edx = CPUID_7_EDX_TSX_FORCE_ABORT };

	assert_true(discover_pmu(skylake)->intel.tsx_force_abort);
	skylake.leaf_7_edx |= CPUID_7_EDX_RTM_ALWAYS_ABORT;
	assert_false(discover_pmu(skylake)->intel.tsx_force_abort);
}

CASE(accepts_missing_lbr_only_under_hypervisor)
{
	struct machine skylake = { CORE_SKYLAKE, SKYLAKE, LBR_FORMAT_INFO, .faulting_msr = MSR_LBR_TOS };

	assert_true(discover_pmu(skylake)->lbr);
	skylake.cpu_info.hypervisor = true;
	assert_false(discover_pmu(skylake)->lbr);
	skylake.faulting_msr = 0;
	assert_true(discover_pmu(skylake)->lbr);
}

static void assert_no_pebs(const struct pmu *pmu, const char *expected_reason)
{
	assert_false(pmu->pebs);
	assert_non_null(strstr(pmu->intel.pebs_skip_reason, expected_reason));
}

CASE(reports_reason_for_unusable_pebs)
{
	struct machine sandy_bridge = { CORE_SANDY_BRIDGE, HASWELL, FORMAT(1),
					.cpu_info = { .model = 0x2a, .stepping = 7, .microcode = 0x27 } };

	assert_no_pebs(discover_pmu(sandy_bridge), "microcode");
	sandy_bridge.cpu_info.microcode++;
	assert_true(discover_pmu(sandy_bridge)->pebs);

	assert_no_pebs(DISCOVER(CORE_UNKNOWN, .perfmon = ICE_LAKE, .capabilities = ADAPTIVE(7)), "format 7");
	assert_no_pebs(DISCOVER(CORE_UNKNOWN, .perfmon = HASWELL), "format 0");
	assert_no_pebs(DISCOVER(CORE_UNKNOWN, .perfmon = SKYLAKE, .capabilities = FORMAT(3)),
		       "precise events");
	assert_no_pebs(DISCOVER(CORE_COUGAR_COVE, .perfmon = LUNAR_LAKE, .capabilities = FORMAT(15)),
		       "architectural");
	assert_no_pebs(DISCOVER(CORE_SKYLAKE, .perfmon = SKYLAKE, .capabilities = FORMAT(3),
				.msr = MSR_PEBS_ENABLE, .value = 1),
		       "firmware");
	assert_no_pebs(DISCOVER(CORE_SKYLAKE, .perfmon = SKYLAKE, .capabilities = FORMAT(3),
				.msr = MSR_MISC_ENABLE, .value = MISC_ENABLE_PEBS_UNAVAILABLE),
		       "unavailable");
}

static void assert_single_gap(const struct pmu *pmu, const char *feature, enum gap_cause cause,
			      bool is_blocking)
{
	assert_int_equal(pmu->gaps.count, 1);
	assert_string_equal(pmu->gaps.list[0].feature, feature);
	assert_int_equal(pmu->gaps.list[0].cause, cause);
	assert_int_equal(pmu->gaps.list[0].is_blocking, is_blocking);
}

CASE(reports_unusable_pebs_as_blocking_gap)
{
	assert_single_gap(DISCOVER(CORE_COUGAR_COVE, .perfmon = LUNAR_LAKE, .capabilities = FORMAT(15)),
			  "pebs", GAP_PMUTEST, true);
	assert_single_gap(DISCOVER(CORE_UNKNOWN, .perfmon = ICE_LAKE, .capabilities = ADAPTIVE(7),
				   .cpu_info.hypervisor = true),
			  "pebs", GAP_PMUTEST, true);
	assert_single_gap(DISCOVER(CORE_UNKNOWN, .perfmon = SKYLAKE, .capabilities = FORMAT(3)), "pebs",
			  GAP_PMUTEST, true);
	assert_single_gap(DISCOVER(CORE_SKYLAKE, .perfmon = SKYLAKE, .capabilities = FORMAT(3),
				   .msr = MSR_PEBS_ENABLE, .value = 1),
			  "pebs", GAP_FIRMWARE, true);
	assert_single_gap(DISCOVER(CORE_SANDY_BRIDGE, HASWELL, FORMAT(1),
				   .cpu_info = { .model = 0x2a, .stepping = 7, .microcode = 0x27 }),
			  "pebs", GAP_FIRMWARE, true);
}

CASE(reports_no_gap_for_unadvertised_features)
{
	assert_int_equal(DISCOVER(CORE_SKYLAKE, SKYLAKE, .cpu_info.hypervisor = true)->gaps.count, 0);
	assert_int_equal(
		DISCOVER(CORE_COUGAR_COVE, LUNAR_LAKE, FORMAT(15), .cpu_info.hypervisor = true)->gaps.count,
		0);
	assert_int_equal(DISCOVER(CORE_SKYLAKE, SKYLAKE, FORMAT(3), .msr = MSR_MISC_ENABLE,
				  .value = MISC_ENABLE_PEBS_UNAVAILABLE)
				 ->gaps.count,
			 0);
}

CASE(reports_unknown_lbr_as_nonblocking_gap)
{
	assert_single_gap(DISCOVER(CORE_ICE_LAKE, ICE_LAKE, ADAPTIVE(4) | 9), "lbr", GAP_PMUTEST, false);
	assert_single_gap(DISCOVER(CORE_UNKNOWN, ICE_LAKE, ADAPTIVE(4) | LBR_FORMAT_INFO_NO_TSX), "lbr",
			  GAP_PMUTEST, false);
}

CASE(finds_architectural_features_on_unknown_model)
{
	const struct pmu *pmu = DISCOVER(CORE_UNKNOWN, .perfmon = ICE_LAKE, .capabilities = ADAPTIVE(5),
					 .leaf_7_edx = CPUID_7_EDX_ARCH_LBR);

	assert_int_equal(pmu->event[EV_INSTRUCTIONS].counters, 0x1000000ff);
	assert_int_equal(pmu->event[EV_CONDITIONAL].counters, 0);
	assert_int_equal(pmu->intel.precise[EV_BRANCHES].counters, 0xff);
	assert_true(pmu->lbr);
}

CASE(finds_zhaoxin_events)
{
	struct machine zhaoxin = { .perfmon = { 0x07300402, 0, 0, 0x603 },
				   .cpu_info = { .vendor = "CentaurHauls", .family = 7, .model = 0x3b } };

	assert_int_equal(discover_pmu(zhaoxin)->event[EV_CYCLES].select, 0x82);
	assert_int_equal(discover_pmu(zhaoxin)->event[EV_BRANCHES].select, 0x28);
	assert_int_equal(discover_pmu(zhaoxin)->smi_count, 0);
	zhaoxin.cpu_info.model = 0x5b;
	assert_int_equal(discover_pmu(zhaoxin)->event[EV_BRANCHES].counters, 0);
}

/* Hypervisors can return arbitrary CPUID values. Every counter must still have a register and a width. */
CASE(builds_consistent_pmu_from_random_leaves)
{
	u64 random = 1;

	for (unsigned round = 0; round < 5000; round++) {
		u32 words[8];

		for (unsigned i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = (random = random * 6364136223846793005 + 1442695040888963407) >> 32;

		const struct pmu *pmu = DISCOVER(
			round % CORE_COUNT, .perfmon = { words[0] & ~0xf8, words[1], words[2], words[3] },
			.capabilities = words[4], .leaf_7_edx = words[5], .general = round % 2 * words[6],
			.fixed = words[7]);

		assert_true(pmu->present < BIT(MAX_COUNTERS));
		assert_true(pmu->intel.saved_msr_count <= INTEL_MAX_SAVED_MSRS);
		for_each_counter(counter, pmu->present)
			assert_true(pmu->counter[counter].count && pmu->counter[counter].mask >= UINT32_MAX);
		for (unsigned event = 0; event < EV_COUNT; event++)
			assert_int_equal((pmu->event[event].counters | pmu->intel.precise[event].counters) &
						 ~pmu->present,
					 0);
	}
}
