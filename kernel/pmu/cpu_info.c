#include "pmu/cpu_info.h"

#include "lib/string.h"

#define CPUID_SIGNATURE		  1
#define SIGNATURE_STEPPING	  BITS(3, 0)
#define SIGNATURE_MODEL		  BITS(7, 4)
#define SIGNATURE_FAMILY	  BITS(11, 8)
#define SIGNATURE_EXTENDED_MODEL  BITS(19, 16)
#define SIGNATURE_EXTENDED_FAMILY BITS(27, 20)
#define SIGNATURE_ECX_HYPERVISOR  BIT(31)

#define CPUID_BRAND 0x80000002

#define CPUID_NATIVE_MODEL 0x1a
#define NATIVE_MODEL_ID	   BITS(23, 0)
#define NATIVE_MODEL_TYPE  BITS(31, 24)
#define NATIVE_TYPE_ATOM   0x20

#define CPUID_AMD_FEATURES_2		  0x80000021
#define AMD_FEATURES_2_EAX_PRECISE_RETIRE BIT(12)

#define CPUID_AMD_TOPOLOGY	   0x80000026
#define AMD_TOPOLOGY_HETEROGENEOUS BIT(30)
#define AMD_TOPOLOGY_CORE_TYPE	   BITS(31, 28)

static const struct {
	u8 family, first_model, last_model;
	enum core core;
} amd_cores[] = {
	{ 0x10, 0x00, 0xff, CORE_K10 },	 { 0x15, 0x00, 0xff, CORE_BULLDOZER },
	{ 0x17, 0x00, 0x2f, CORE_ZEN1 }, { 0x17, 0x50, 0x5f, CORE_ZEN1 },
	{ 0x18, 0x00, 0xff, CORE_ZEN1 }, { 0x17, 0x30, 0x4f, CORE_ZEN2 },
	{ 0x17, 0x60, 0xaf, CORE_ZEN2 }, { 0x19, 0x00, 0x0f, CORE_ZEN3 },
	{ 0x19, 0x20, 0x5f, CORE_ZEN3 }, { 0x19, 0x10, 0x1f, CORE_ZEN4 },
	{ 0x19, 0x60, 0xaf, CORE_ZEN4 }, { 0x1a, 0x00, 0x2f, CORE_ZEN5 },
	{ 0x1a, 0x40, 0x4f, CORE_ZEN5 }, { 0x1a, 0x60, 0x7f, CORE_ZEN5 },
	{ 0x1a, 0xd0, 0xd7, CORE_ZEN5 },
};

/* The Intel model numbers are those of family 6. A hybrid CPU is listed under its P-core. */
static const struct {
	const char *name;
	u8 intel_models[10];
} cores[CORE_COUNT] = {
	[CORE_UNKNOWN] = { .name = "unknown" },
	[CORE_K10] = { .name = "k10" },
	[CORE_BULLDOZER] = { .name = "bulldozer" },
	[CORE_ZEN1] = { .name = "zen1" },
	[CORE_ZEN2] = { .name = "zen2" },
	[CORE_ZEN3] = { .name = "zen3" },
	[CORE_ZEN4] = { .name = "zen4" },
	[CORE_ZEN5] = { .name = "zen5" },
	[CORE_NEHALEM] = { "nehalem", { 0x1a, 0x1e, 0x1f, 0x2e } },
	[CORE_WESTMERE] = { "westmere", { 0x25, 0x2c, 0x2f } },
	[CORE_SANDY_BRIDGE] = { "sandy-bridge", { 0x2a, 0x2d } },
	[CORE_IVY_BRIDGE] = { "ivy-bridge", { 0x3a, 0x3e } },
	[CORE_HASWELL] = { "haswell", { 0x3c, 0x3f, 0x45, 0x46 } },
	[CORE_BROADWELL] = { "broadwell", { 0x3d, 0x47, 0x4f, 0x56 } },
	[CORE_SKYLAKE] = { "skylake", { 0x4e, 0x5e, 0x55, 0x66, 0x8e, 0x9e, 0xa5, 0xa6 } },
	[CORE_ICE_LAKE] = { "ice-lake", { 0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7 } },
	[CORE_GOLDEN_COVE] = { "golden-cove", { 0x8f, 0xcf, 0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xd7 } },
	[CORE_REDWOOD_COVE] = { "redwood-cove", { 0xad, 0xae, 0xaa, 0xac, 0xb5 } },
	[CORE_LION_COVE] = { "lion-cove", { 0xbd, 0xc5, 0xc6 } },
	[CORE_COUGAR_COVE] = { "cougar-cove", { 0xcc, 0xd5, 0xe5 } },
	[CORE_SILVERMONT] = { "silvermont", { 0x37, 0x4a, 0x4c, 0x4d, 0x5a, 0x75 } },
	[CORE_GOLDMONT] = { "goldmont", { 0x5c, 0x5f } },
	[CORE_GOLDMONT_PLUS] = { "goldmont-plus", { 0x7a } },
	[CORE_TREMONT] = { "tremont", { 0x86, 0x96, 0x9c } },
	[CORE_GRACEMONT] = { "gracemont", { 0xbe } },
	[CORE_CRESTMONT] = { "crestmont", { 0xaf, 0xb6 } },
	[CORE_SKYMONT] = { .name = "skymont" },
	[CORE_DARKMONT] = { "darkmont", { 0xdd } },
};

const char *core_get_name(enum core core)
{
	return cores[core].name;
}

static enum core identify_amd_core(const struct cpu_info *cpu_info)
{
	for (size_t i = 0; i < ARRAY_SIZE(amd_cores); i++)
		if (cpu_info->family == amd_cores[i].family && cpu_info->model >= amd_cores[i].first_model &&
		    cpu_info->model <= amd_cores[i].last_model)
			return amd_cores[i].core;
	return CORE_UNKNOWN;
}

static enum core find_intel_model_core(unsigned model)
{
	for (enum core core = CORE_NEHALEM; core < CORE_COUNT; core++)
		for (const u8 *listed = cores[core].intel_models; *listed; listed++)
			if (*listed == model)
				return core;
	return CORE_UNKNOWN;
}

static enum core identify_intel_core(const struct cpu_info *cpu_info)
{
	enum core core = cpu_info->family == 6 ? find_intel_model_core(cpu_info->model) : CORE_UNKNOWN;
	bool may_be_hybrid = core >= CORE_GOLDEN_COVE && core <= CORE_COUGAR_COVE;

	if (!may_be_hybrid || FIELD_GET(NATIVE_MODEL_TYPE, cpu_info->core_type) != NATIVE_TYPE_ATOM)
		return core;

	/* The native model IDs of E-cores count up from Tremont, which is 0. */
	u64 atom = CORE_TREMONT + FIELD_GET(NATIVE_MODEL_ID, cpu_info->core_type);

	return atom <= CORE_DARKMONT ? (enum core)atom : CORE_UNKNOWN;
}

static void read_names(struct cpu_info *cpu_info, cpuid_reader *read)
{
	struct cpuid id = read(0, 0);
	u32 vendor[] = { id.ebx, id.edx, id.ecx };
	struct cpuid brand[4] = { read(CPUID_BRAND, 0), read(CPUID_BRAND + 1, 0), read(CPUID_BRAND + 2, 0) };

	memcpy(cpu_info->vendor, vendor, sizeof(vendor));
	span_copy(cpu_info->brand, sizeof(cpu_info->brand), span_trim(span_from_string((const char *)brand)));
}

static void read_signature(struct cpu_info *cpu_info, cpuid_reader *read)
{
	struct cpuid signature = read(CPUID_SIGNATURE, 0);

	cpu_info->family = FIELD_GET(SIGNATURE_FAMILY, signature.eax);
	if (cpu_info->family == 0xf)
		cpu_info->family += FIELD_GET(SIGNATURE_EXTENDED_FAMILY, signature.eax);
	cpu_info->model = FIELD_GET(SIGNATURE_MODEL, signature.eax);
	if (cpu_info->family >= 6)
		cpu_info->model |= FIELD_GET(SIGNATURE_EXTENDED_MODEL, signature.eax) << 4;
	cpu_info->stepping = FIELD_GET(SIGNATURE_STEPPING, signature.eax);
	cpu_info->hypervisor = signature.ecx & SIGNATURE_ECX_HYPERVISOR;
}

void cpu_info_identify(struct cpu_info *cpu_info, cpuid_reader *read)
{
	*cpu_info = (struct cpu_info){ 0 };
	read_names(cpu_info, read);
	read_signature(cpu_info, read);

	if (string_equals(cpu_info->vendor, "AuthenticAMD") ||
	    string_equals(cpu_info->vendor, "HygonGenuine")) {
		struct cpuid topology = read(CPUID_AMD_TOPOLOGY, 0);

		cpu_info->architecture = ARCH_AMD;
		cpu_info->core = identify_amd_core(cpu_info);
		cpu_info->has_precise_retire =
			read(CPUID_AMD_FEATURES_2, 0).eax & AMD_FEATURES_2_EAX_PRECISE_RETIRE;
		if (topology.eax & AMD_TOPOLOGY_HETEROGENEOUS)
			cpu_info->core_type = FIELD_GET(AMD_TOPOLOGY_CORE_TYPE, topology.ebx);
	} else if (string_equals(cpu_info->vendor, "GenuineIntel")) {
		cpu_info->architecture = ARCH_INTEL;
		cpu_info->core_type = read(CPUID_NATIVE_MODEL, 0).eax;
		cpu_info->core = identify_intel_core(cpu_info);
	} else if (string_equals(cpu_info->vendor, "CentaurHauls") ||
		   string_equals(cpu_info->vendor, "  Shanghai  ")) {
		cpu_info->architecture = ARCH_INTEL;
	}
}
