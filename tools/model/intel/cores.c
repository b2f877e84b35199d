#include "model/intel/cores.h"

#include <string.h>

#include "pmu/intel/lbr_regs.h"
#include "pmu/intel/pebs_regs.h"
#include "pmu/intel/regs.h"

#define INTEL_FAMILY   6
#define ZHAOXIN_FAMILY 7
#define MODEL_ZXD      0x1b

#define FORMATS(pebs, lbr) \
	(FIELD_PREP(PERF_CAP_PEBS_FORMAT, pebs) | (lbr) | PERF_CAP_PEBS_TRAP | PERF_CAP_PEBS_ARCH_REGS)
#define MODERN(pebs, lbr)   (FORMATS(pebs, lbr) | PERF_CAP_SMM_FREEZE | PERF_CAP_FULL_WIDTH)
#define BASELINE(pebs, lbr) (MODERN(pebs, lbr) | PERF_CAP_PEBS_BASELINE)
#define TIMED(pebs)	    (BASELINE(pebs, LBR_FORMAT_ARCHITECTURAL) | PERF_CAP_PEBS_TIMING)
#define ARCH_PEBS	    MODERN(PEBS_FORMAT_ARCHITECTURAL, LBR_FORMAT_ARCHITECTURAL)

#define PMC0	BIT(0)
#define PMC0_1	BITS(1, 0)
#define PMC0_3	BITS(3, 0)
#define FIXED0	GLOBAL_FIXED(0)
#define ALL	(GLOBAL_GENERAL_ALL | GLOBAL_FIXED_ALL)
#define METRICS PERF_CAP_METRICS

/* clang-format off */
static const struct intel_core cores[] = {
	/*                   capabilities                                     PEBS    low skid         PDist   LBR slots bus */
	[MRM] = { CORE(MRM), FORMATS(0, LBR_FORMAT_EIP),                      PMC0,   0,               0,       4, 4,   8 },
	[NHM] = { CORE(NHM), FORMATS(1, LBR_FORMAT_EIP_FLAGS) | PERF_CAP_SMM_FREEZE, PMC0_3, 0,        0,      16, 4,  20 },
	[SNB] = { CORE(SNB), MODERN(1, LBR_FORMAT_EIP_FLAGS),                 PMC0_3, 0,               0,      16, 4,  34 },
	[HSW] = { CORE(HSW), MODERN(2, LBR_FORMAT_EIP_FLAGS_TSX),             PMC0_3, 0,               0,      16, 4,  34 },
	[BDW] = { CORE(BDW), MODERN(2, LBR_FORMAT_EIP_FLAGS_TSX),             PMC0_3, 0,               0,      16, 4,  33 },
	[SKL] = { CORE(SKL), MODERN(3, LBR_FORMAT_INFO),                      PMC0_3, 0,               0,      32, 4,  84 },
	[ICL] = { CORE(ICL), BASELINE(4, LBR_FORMAT_INFO) | METRICS,          ALL,    FIXED0,          0,      32, 5, 104 },
	[GLC] = { CORE(GLC), BASELINE(4, LBR_FORMAT_ARCHITECTURAL) | METRICS, ALL,    FIXED0,          PMC0,    0, 6,   1 },
	[RWC] = { CORE(RWC), TIMED(5) | METRICS,                              ALL,    FIXED0,          PMC0,    0, 6,   1 },
	[LNC] = { CORE(LNC), TIMED(6) | METRICS,                              ALL,    FIXED0,          PMC0_1,  0, 8,   1 },
	[CGC] = { CORE(CGC), ARCH_PEBS | METRICS,                             0,      0,               0,       0, 8,   1 },
	[BNL] = { CORE(BNL), FORMATS(0, LBR_FORMAT_EIP),                      PMC0,   0,               0,       8, 2,  12 },
	[SLM] = { CORE(SLM), MODERN(2, LBR_FORMAT_LIP),                       PMC0,   0,               0,       8, 2,   1 },
	[GLM] = { CORE(GLM), MODERN(3, LBR_FORMAT_CYCLES),                    PMC0,   PMC0,            0,      32, 3,   1 },
	[GLP] = { CORE(GLP), MODERN(3, LBR_FORMAT_INFO_NO_TSX),               ALL,    PMC0,            0,      32, 4,   1 },
	[TNT] = { CORE(TNT), BASELINE(4, LBR_FORMAT_INFO_NO_TSX),             ALL,    PMC0 | FIXED0,   0,      32, 4,   1 },
	[GRT] = { CORE(GRT), BASELINE(4, LBR_FORMAT_ARCHITECTURAL),           ALL,    PMC0 | FIXED0,   0,       0, 5,   1 },
	[CMT] = { CORE(CMT), TIMED(5),                                        ALL,    PMC0_1 | FIXED0, 0,       0, 6,   1 },
	[SKT] = { CORE(SKT), TIMED(6),                                        ALL,    PMC0_1 | FIXED0, 0,       0, 8,   1 },
	[DKT] = { CORE(DKT), ARCH_PEBS,                                       0,      0,               0,       0, 8,   1 },
	[ZXD] = { CORE(ZXD), 0,                                               0,      0,               0,       0, 4,   1 },
	[ZXE] = { CORE(ZXE), 0,                                               0,      0,               0,       0, 4,   1 },
};

/* These defaults for unknown CPU models are indexed by architectural PMU version. */
static const struct intel_core unknown_cores[] = {
	[0 ... 2] = { CORE(UNKNOWN_CORE), PERF_CAP_FULL_WIDTH, 0,      0, 0, 0, 4, 1 },
	[3] =       { CORE(UNKNOWN_CORE), MODERN(2, 0),        PMC0_3, 0, 0, 0, 4, 1 },
	[4] =       { CORE(UNKNOWN_CORE), MODERN(3, 0),        PMC0_3, 0, 0, 0, 4, 1 },
	[5] =       { CORE(UNKNOWN_CORE), BASELINE(5, 0),      ALL,    0, 0, 0, 6, 1 },
	[6] =       { CORE(UNKNOWN_CORE), ARCH_PEBS,           0,      0, 0, 0, 8, 1 },
};
/* clang-format on */

/* Lists the CPU models of each core generation. A hybrid model is listed under its P-core. */
static const u8 *const models_by_generation[] = {
	[MRM] = MODELS(0x0f, 0x16, 0x17, 0x1d),
	[NHM] = MODELS(0x1a, 0x1e, 0x1f, 0x2e, 0x25, 0x2c, 0x2f),
	[SNB] = MODELS(0x2a, 0x2d, 0x3a, 0x3e),
	[HSW] = MODELS(0x3c, 0x3f, 0x45, 0x46),
	[BDW] = MODELS(0x3d, 0x47, 0x4f, 0x56),
	[SKL] = MODELS(0x4e, 0x5e, 0x55, 0x66, 0x8e, 0x9e, 0xa5, 0xa6),
	[ICL] = MODELS(0x6a, 0x6c, 0x7d, 0x7e, 0x8a, 0x8c, 0x8d, 0x9d, 0xa7),
	[GLC] = MODELS(0x8f, 0xcf, 0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xd7),
	[RWC] = MODELS(0xad, 0xae, 0xaa, 0xac, 0xb5),
	[LNC] = MODELS(0xbd, 0xc5, 0xc6),
	[CGC] = MODELS(0xcc, 0xd5, 0xe5),
	[BNL] = MODELS(0x1c, 0x26, 0x27, 0x35, 0x36),
	[SLM] = MODELS(0x37, 0x4a, 0x4c, 0x4d, 0x5a, 0x75, 0x57, 0x85),
	[GLM] = MODELS(0x5c, 0x5f),
	[GLP] = MODELS(0x7a),
	[TNT] = MODELS(0x86, 0x96, 0x9c),
	[GRT] = MODELS(0xbe),
	[CMT] = MODELS(0xaf, 0xb6),
	[DKT] = MODELS(0xdd),
};

static bool is_genuine_intel(const struct cpu *cpu)
{
	struct cpuid vendor = get_profile_cpuid(cpu, 0, 0);

	return memcmp(&vendor.ebx, "Genu", sizeof(vendor.ebx)) == 0;
}

bool is_intel_model_in(const struct cpu *cpu, const u8 *models)
{
	while (*models && *models != cpu->model)
		models++;
	return *models && cpu->family == INTEL_FAMILY && is_genuine_intel(cpu);
}

bool is_zhaoxin_kx5000(const struct cpu *cpu)
{
	return cpu->family == ZHAOXIN_FAMILY && cpu->model == MODEL_ZXD && !is_genuine_intel(cpu);
}

static enum generation find_generation_by_model(const struct cpu *cpu)
{
	for (enum generation i = 0; i < ARRAY_SIZE(models_by_generation); i++)
		if (models_by_generation[i] && is_intel_model_in(cpu, models_by_generation[i]))
			return i;
	return UNKNOWN_CORE;
}

/*
 * The native model ID in CPUID leaf 0x1A takes precedence over the CPU model, which is the same for all core
 * types of a hybrid CPU.
 */
static enum generation detect_generation(const struct cpu *cpu)
{
	u32 hybrid = get_profile_cpuid(cpu, CPUID_HYBRID, 0).eax;
	u64 type = FIELD_GET(HYBRID_EAX_CORE_TYPE, hybrid);
	u64 native = FIELD_GET(HYBRID_EAX_NATIVE_MODEL, hybrid);

	if (!is_genuine_intel(cpu))
		return cpu->family == ZHAOXIN_FAMILY && cpu->model > MODEL_ZXD ? ZXE : ZXD;
	if (type == CORE_TYPE_ATOM)
		return native <= DKT - TNT ? TNT + native : UNKNOWN_CORE;
	if (type == CORE_TYPE_CORE && native)
		return native <= CGC - ICL ? ICL + native : UNKNOWN_CORE;
	return find_generation_by_model(cpu);
}

const struct intel_core *intel_get_core(const struct cpu *cpu)
{
	u64 version = FIELD_GET(PERFMON_EAX_VERSION, get_profile_cpuid(cpu, CPUID_PERFMON, 0).eax);
	enum generation detected = detect_generation(cpu);

	return detected ? &cores[detected] : &unknown_cores[min_u64(version, ARRAY_SIZE(unknown_cores) - 1)];
}
