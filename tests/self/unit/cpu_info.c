/* These tests cover CPU identification, AMD PMU enumeration and erratum matching on mock CPUID data. */
#include "case.h"

#include "pmu/errata.h"
#include "pmu/pmu.h"

#define AMD   "AuthenticAMD"
#define INTEL "GenuineIntel"

#define NAPLES	0x800f12
#define MILAN	0xa00f11
#define VERMEER 0xa20f12
#define GENOA	0xa10f11

static struct {
	const char *vendor;
	u32 signature, native_model, features;
	struct cpuid perfmon;
} mock_cpu;

static struct cpuid read_mock_cpuid(u32 leaf, u32 subleaf)
{
	u32 name[3];

	(void)subleaf;
	memcpy(name, mock_cpu.vendor, sizeof(name));
	switch (leaf) {
	case 0:
		return (struct cpuid){ 0x20, name[0], name[2], name[1] };
	case 1:
		return (struct cpuid){ .eax = mock_cpu.signature };
	case 0x1a:
		return (struct cpuid){ .eax = mock_cpu.native_model };
	case CPUID_AMD_FEATURES:
		return (struct cpuid){ .ecx = mock_cpu.features };
	case CPUID_AMD_PERFMON:
		return mock_cpu.perfmon;
	default:
		return (struct cpuid){ 0 };
	}
}

static struct cpu_info identify_cpu(const char *vendor, u32 signature, u32 native_model)
{
	struct cpu_info cpu_info;

	mock_cpu.vendor = vendor;
	mock_cpu.signature = signature;
	mock_cpu.native_model = native_model;
	cpu_info_identify(&cpu_info, read_mock_cpuid);
	return cpu_info;
}

CASE(identifies_core_generation)
{
	assert_int_equal(identify_cpu(AMD, NAPLES, 0).core, CORE_ZEN1);
	assert_int_equal(identify_cpu(AMD, VERMEER, 0).core, CORE_ZEN3);
	assert_int_equal(identify_cpu(AMD, GENOA, 0).core, CORE_ZEN4);
	assert_int_equal(identify_cpu("HygonGenuine", 0x900f02, 0).core, CORE_ZEN1);
	assert_int_equal(identify_cpu("HygonGenuine", 0x910f00, 0).core, CORE_ZEN1);
	assert_int_equal(identify_cpu(AMD, 0x880f40, 0).core, CORE_ZEN2);
	assert_int_equal(identify_cpu(INTEL, 0x306c3, 0).core, CORE_HASWELL);
	assert_int_equal(identify_cpu(INTEL, 0xc0652, 0x40000003).core, CORE_LION_COVE);
	assert_int_equal(identify_cpu(INTEL, 0xc0652, 0x20000003).core, CORE_SKYMONT);
	assert_int_equal(identify_cpu(INTEL, 0xc0652, 0x20000002).core, CORE_CRESTMONT);
}

CASE(reports_future_models_as_unknown)
{
	struct cpu_info nova_lake = identify_cpu(INTEL, 0x300f10, 0x20000003);

	assert_int_equal(nova_lake.family, 18);
	assert_int_equal(nova_lake.core, CORE_UNKNOWN);
	assert_int_equal(identify_cpu(INTEL, 0xc0652, 0x20000009).core, CORE_UNKNOWN);
	assert_int_equal(identify_cpu(AMD, 0xb50f00, 0).core, CORE_UNKNOWN);
	assert_int_equal(identify_cpu("VIA VIA VIA ", 0x306c3, 0).architecture, ARCH_UNKNOWN);
}

static struct pmu decode_amd_pmu(u32 signature, u32 features, struct cpuid perfmon)
{
	struct pmu pmu = { .cpu_info = identify_cpu(AMD, signature, 0) };

	mock_cpu.features = features;
	mock_cpu.perfmon = perfmon;
	amd_decode_cpuid(&pmu, read_mock_cpuid);
	return pmu;
}

CASE(enumerates_amd_counters_from_cpuid)
{
	struct pmu legacy = decode_amd_pmu(GENOA, 0, (struct cpuid){ 0 });
	struct pmu v2 =
		decode_amd_pmu(0xb50f00, AMD_FEATURES_ECX_PERFCTR_CORE, (struct cpuid){ .eax = 1, .ebx = 8 });

	assert_int_equal(legacy.present, 0xf);
	assert_int_equal(legacy.counter[3].control, 0xc0010003);
	assert_int_equal(legacy.global_ctrl, 0);

	assert_int_equal(v2.present, 0xff);
	assert_int_equal(v2.counter[7].count, 0xc001020f);
	assert_int_equal(v2.counter[3].alias_count, 0xc0010007);
	assert_int_equal(v2.counter[4].alias_count, 0);
	assert_int_equal(v2.event[EV_INSTRUCTIONS].counters, 0xff);
	assert_int_equal(v2.event[EV_FLOPS].counters, 0);
}

static enum erratum_match match_amd_erratum(enum erratum_id id, u32 signature, u32 microcode)
{
	struct cpu_info cpu_info = identify_cpu(AMD, signature, 0);

	cpu_info.microcode = microcode;
	return erratum_match_cpu(id, &cpu_info);
}

CASE(matches_errata_by_model_stepping_and_microcode)
{
	assert_int_equal(match_amd_erratum(AMD_1292, MILAN, 0), ERRATUM_LISTED);
	assert_int_equal(match_amd_erratum(AMD_1292, VERMEER, 0), ERRATUM_SAME_GENERATION);
	assert_int_equal(match_amd_erratum(AMD_1292, GENOA, 0), ERRATUM_UNLISTED);
	assert_int_equal(match_amd_erratum(AMD_1292, 0xb50f00, 0), ERRATUM_UNLISTED);
	assert_int_equal(match_amd_erratum(AMD_RESERVED_STATUS, GENOA, 0x0a10113d), ERRATUM_LISTED);
	assert_int_equal(match_amd_erratum(AMD_RESERVED_STATUS, GENOA, 0x0a10113e),
			 ERRATUM_FIXED_BY_MICROCODE);
	assert_int_equal(match_amd_erratum(AMD_RESERVED_STATUS, GENOA + 1, 0x0a10113e), ERRATUM_LISTED);
}

static struct cpuid read_random_cpuid(u32 leaf, u32 subleaf)
{
	u32 word = random() ^ random() << 1;

	return leaf ? (struct cpuid){ word, random(), random(), random() } : read_mock_cpuid(leaf, subleaf);
}

CASE(assigns_registers_to_counters_for_random_cpuid)
{
	mock_cpu.vendor = AMD;
	for (int i = 0; i < 20000; i++) {
		struct pmu pmu = { 0 };

		cpu_info_identify(&pmu.cpu_info, read_random_cpuid);
		amd_decode_cpuid(&pmu, read_random_cpuid);
		assert_true(strlen(pmu.cpu_info.brand) < sizeof(pmu.cpu_info.brand));
		for (enum event_id event = 0; event < EV_COUNT; event++)
			assert_int_equal(pmu.event[event].counters & ~pmu.present, 0);
		for_each_counter(counter, pmu.present)
			assert_true(pmu.counter[counter].control && pmu.counter[counter].count);
	}
}
