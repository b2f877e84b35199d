/* The encodings come from Intel's perfmon event lists and, for Zhaoxin, from Linux. */
#include "model/intel/encodings.h"

FAULT(atom_branch_umasks, "ecore-branch-umasks", "alderlake",
      "the E-cores' conditional-branch event misses the branches that are not taken");
FAULT(umask2_ignored, "umask2-ignored", "lunarlake", "the second unit mask reads back but has no effect");
FAULT(reference_slow, "fixed-reference-slow", "skylake",
      "fixed counter 2 counts the bus clock, as event 3C/01 does, and not the TSC");
FAULT(no_threshold, "load-latency-threshold-ignored", "skylake",
      "the load latency event ignores its threshold");
FAULT(slots_narrow, "slots-narrow", "icelake", "fixed counter 3 counts one slot a cycle");

#define UMASK2 BIT(40)

#define MIN_MEMORY_LATENCY   256 /* cycles */
#define STALLED_LOAD_ONE_IN  6
#define TOPDOWN_ERROR_ONE_IN 14

#define ANY_CORE    UINT64_MAX
#define P_CORES	    CORES(SNB, CGC)
#define OLD_UMASKS  CORES(SNB, LNC) /* branch event unit masks */
#define ATOM_UMASKS CORES(SLM, SKT)
#define NEW_UMASKS  (CORE(CGC) | CORE(DKT))

#define EVS_LOADS	 (EVS(LOAD) | EVS(LOAD_STORE))
#define EVS_STORES	 (EVS(STORE) | EVS(LOAD_STORE))
#define EVS_CALLS	 (EVS(CALL) | EVS(INDIRECT_CALL))
#define EVS_MISSED_COND	 (EVS(MISSED_NOT_TAKEN) | EVS(MISSED_TAKEN))
#define EVS_MISSED_TAKEN (EVS_MISSED & ~EVS(MISSED_NOT_TAKEN))

enum scale { PLAIN, BUS_CLOCK, SLOTS, HALF_SLOTS, WASTED_SLOTS };

struct encoding {
	u64 code;
	u64 cores;
	u64 events;
	bool precise; /* PEBS-capable on cores that restrict PEBS to listed events */
	enum scale scale;
};

/* clang-format off */
static const struct encoding architectural[ARCH_EVENT_COUNT] = {
	[ARCH_EVENT_CORE_CYCLES] =      { CODE(0x3c, 0x00), .events = EVS(CYCLES) },
	[ARCH_EVENT_INSTRUCTIONS] =     { CODE(0xc0, 0x00), .events = EVS(INSTRUCTIONS) },
	[ARCH_EVENT_REFERENCE_CYCLES] = { CODE(0x3c, 0x01), .events = EVS(REF_CYCLES), .scale = BUS_CLOCK },
	[ARCH_EVENT_LLC_REFERENCES] =   { CODE(0x2e, 0x4f), .events = EVS(L2_MISS) | EVS(L2_CODE_MISS) },
	[ARCH_EVENT_LLC_MISSES] =       { CODE(0x2e, 0x41), .events = EVS(L3_MISS) },
	[ARCH_EVENT_BRANCHES] =         { CODE(0xc4, 0x00), .events = EVS_BRANCHES },
	[ARCH_EVENT_BRANCH_MISSES] =    { CODE(0xc5, 0x00), .events = EVS_MISSED },
	[ARCH_EVENT_SLOTS] =            { CODE(0xa4, 0x01), .events = EVS(CYCLES), .scale = SLOTS },
	[ARCH_EVENT_BACKEND_BOUND] =    { CODE(0xa4, 0x02), .events = EVS(CYCLES), .scale = HALF_SLOTS },
	[ARCH_EVENT_BAD_SPECULATION] =  { CODE(0x73, 0x00), .events = EVS_MISSED, .scale = WASTED_SLOTS },
	[ARCH_EVENT_FRONTEND_BOUND] =   { CODE(0x9c, 0x01), .events = EVS(FETCHES) },
	[ARCH_EVENT_RETIRING] =         { CODE(0xc2, 0x02), .events = EVS(OPS) },
	[ARCH_EVENT_LBR_INSERTS] =      { CODE(0xe4, 0x01), .events = EVS(BRANCH_RECORDED) },
};

#define EVENT(code, cores, events)   { code, cores, events, false, PLAIN }
#define PRECISE(code, cores, events) { code, cores, events, true, PLAIN }
#define SCALED(code, cores, events, scale) { code, cores, events, false, scale }

static const struct encoding model_specific[] = {
	PRECISE(CODE(0xc0, 0x00), CORES(MRM, NHM) | CORE(BNL), EVS(INSTRUCTIONS)),
	PRECISE(CODE_PRECISE_INSTRUCTIONS, CORES(NHM, SKL), EVS(INSTRUCTIONS)),
	PRECISE(CODE(0xc2, 0x01), CORES(NHM, BDW), EVS(OPS)),
	PRECISE(CODE(0xc2, 0x02), CORES(NHM, CGC), EVS(OPS)),
	PRECISE(CODE(0xc2, 0x10), CORES(BNL, SLM), EVS(OPS)),
	EVENT(CODE(0xc2, 0x00), CORES(GLM, DKT), EVS(OPS)),
	EVENT(CODE(0x0e, 0x01), CORES(NHM, ICL), EVS(OPS)),
	EVENT(CODE(0xae, 0x01), CORES(GLC, CGC), EVS(OPS)),

	PRECISE(CODE(0xc4, 0x00), CORE(SLM), EVS_BRANCHES),
	PRECISE(CODE(0xc4, 0x04), CORES(NHM, SKL), EVS_BRANCHES),
	PRECISE(CODE(0xc4, 0x01), CORES(NHM, SKL), EVS_CONDITIONAL),
	EVENT(CODE(0xc4, 0x01), CORES(ICL, RWC), EVS(COND_TAKEN)),
	EVENT(CODE(0xc4, 0x11), CORES(ICL, RWC), EVS_CONDITIONAL),
	EVENT(CODE(0xc4, 0x01) | UMASK2, CORE(LNC), EVS(COND_TAKEN)),
	EVENT(CODE(0xc4, 0x11) | UMASK2, CORE(LNC), EVS_CONDITIONAL),
	EVENT(CODE(0xc4, 0x10), OLD_UMASKS, EVS(COND_NOT_TAKEN)),
	PRECISE(CODE(0xc4, 0x20), OLD_UMASKS, EVS_NEAR_TAKEN),
	PRECISE(CODE(0xc4, 0x02), CORE(NHM) | OLD_UMASKS, EVS_CALLS),
	PRECISE(CODE(0xc4, 0x08), OLD_UMASKS | NEW_UMASKS, EVS(RETURN)),
	EVENT(CODE(0xc4, 0x40), OLD_UMASKS, EVS(FAR)),
	EVENT(CODE(0xc4, 0x80), CORES(ICL, LNC), EVS(INDIRECT_JUMP) | EVS(INDIRECT_CALL)),

	EVENT(CODE(0xc4, 0x07), NEW_UMASKS, EVS_CONDITIONAL),
	EVENT(CODE(0xc4, 0x03), NEW_UMASKS, EVS(COND_TAKEN)),
	EVENT(CODE(0xc4, 0x04), NEW_UMASKS, EVS(COND_NOT_TAKEN)),
	EVENT(CODE(0xc4, 0xfb), NEW_UMASKS, EVS_NEAR_TAKEN),
	EVENT(CODE(0xc4, 0x30), NEW_UMASKS, EVS_CALLS),
	EVENT(CODE(0xc4, 0x00) | UMASK2, CORE(CGC), EVS(FAR)),

	PRECISE(CODE(0xc4, 0x7e), ATOM_UMASKS, EVS_CONDITIONAL),
	PRECISE(CODE(0xc4, 0xfe), ATOM_UMASKS, EVS(COND_TAKEN)),
	EVENT(CODE(0xc4, 0x7f), CORE(SKT), EVS(COND_NOT_TAKEN)),
	PRECISE(CODE(0xc4, 0x80), CORES(SLM, GLP), EVS_NEAR_TAKEN | EVS(FAR)),
	EVENT(CODE(0xc4, 0xc0), CORES(GRT, SKT), EVS_NEAR_TAKEN),
	PRECISE(CODE(0xc4, 0xf9), ATOM_UMASKS, EVS_CALLS),
	PRECISE(CODE(0xc4, 0xfb), ATOM_UMASKS, EVS(INDIRECT_CALL)),
	PRECISE(CODE(0xc4, 0xfd), ATOM_UMASKS, EVS(CALL)),
	PRECISE(CODE(0xc4, 0xeb), ATOM_UMASKS, EVS(INDIRECT_JUMP) | EVS(INDIRECT_CALL)),
	PRECISE(CODE(0xc4, 0xf7), ATOM_UMASKS, EVS(RETURN)),
	PRECISE(CODE(0xc4, 0xbf), ATOM_UMASKS, EVS(FAR)),

	PRECISE(CODE(0xc5, 0x00), CORE(MRM) | CORES(BNL, SLM), EVS_MISSED),
	PRECISE(CODE(0xc5, 0x04), CORES(NHM, SKL), EVS_MISSED),
	PRECISE(CODE(0xc5, 0x01), CORES(SNB, SKL), EVS_MISSED_COND),
	EVENT(CODE(0xc5, 0x01), CORES(ICL, RWC), EVS(MISSED_TAKEN)),
	EVENT(CODE(0xc5, 0x11), CORES(ICL, RWC), EVS_MISSED_COND),
	EVENT(CODE(0xc5, 0x11) | UMASK2, CORE(LNC), EVS_MISSED_COND),
	PRECISE(CODE(0xc5, 0x20), CORES(HSW, LNC), EVS_MISSED_TAKEN),
	PRECISE(CODE(0xc5, 0x7e), ATOM_UMASKS, EVS_MISSED_COND),
	PRECISE(CODE(0xc5, 0xfe), ATOM_UMASKS, EVS(MISSED_TAKEN)),
	EVENT(CODE(0xc5, 0x80), CORES(GRT, SKT), EVS_MISSED_TAKEN),
	EVENT(CODE(0x89, 0x7f), CORE(NHM), EVS_MISSED),

	PRECISE(CODE(0x0b, 0x01), CORE(NHM), EVS_LOADS),
	PRECISE(CODE(0x0b, 0x02), CORE(NHM), EVS_STORES),
	EVENT(CODE(0x04, 0x40), CORE(SLM), EVS_LOADS),
	EVENT(CODE(0x04, 0x80), CORE(SLM), EVS_STORES),
	PRECISE(CODE(0xd0, 0x81), CORES(SNB, BDW) | CORES(GLM, DKT), EVS_LOADS),
	PRECISE(CODE(0xd0, 0x81), CORES(SKL, CGC), EVS_LOADS | EVS(PREFETCH)),
	PRECISE(CODE(0xd0, 0x82), P_CORES | CORES(GLM, DKT), EVS_STORES),
	PRECISE(CODE(0xd0, 0x21), P_CORES | CORES(GLM, DKT), EVS(LOCKED)),
	PRECISE(CODE(0xd1, 0x08), CORES(HSW, CGC) | CORES(GLM, TNT), EVS(L1D_MISS)),
	PRECISE(CODE(0xd1, 0x10), CORES(HSW, CGC) | CORES(GLM, TNT), EVS(L2_MISS)),
	PRECISE(CODE(0xd1, 0x20), CORES(HSW, CGC), EVS(L3_MISS)),
		PRECISE(CODE_LOAD_LATENCY, P_CORES, EVS(L3_MISS)), /* silicon tags loads at random */
	EVENT(CODE(0x51, 0x01), CORES(NHM, CGC), EVS(L1D_MISS)),
	EVENT(CODE(0x08, 0x02), CORES(NHM, SNB), EVS(DTLB_WALK)),
	EVENT(CODE(0x08, 0x82), CORE(SNB), EVS(DTLB_WALK)),
	EVENT(CODE(0x85, 0x02), CORES(NHM, SNB), EVS(ITLB_WALK)),
	EVENT(CODE(0x08, 0x0e), CORES(HSW, ICL) | CORES(TNT, DKT), EVS(DTLB_WALK)),
	EVENT(CODE(0x12, 0x0e), CORES(GLC, CGC), EVS(DTLB_WALK)),
	EVENT(CODE(0x85, 0x0e), CORES(HSW, ICL) | CORES(TNT, DKT), EVS(ITLB_WALK)),
	EVENT(CODE(0x11, 0x0e), CORES(GLC, CGC), EVS(ITLB_WALK)),

	EVENT(CODE(0xcb, 0x01), CORE(SKL) | CORES(GLC, RWC) | CORES(GLM, TNT), EVS(INTERRUPT)),
	EVENT(CODE(0xcc, 0x20), CORES(SNB, RWC), EVS(BRANCH_RECORDED)),
	EVENT(CODE(0xe4, 0x01), CORES(GRT, DKT), EVS(BRANCH_RECORDED)),
	SCALED(CODE(0xa4, 0x01), CORES(ICL, CGC), EVS(CYCLES), SLOTS),
	SCALED(CODE(0xa4, 0x02), CORES(ICL, CGC), EVS(CYCLES), HALF_SLOTS),

	EVENT(CODE(0x82, 0x00), CORES(ZXD, ZXE), EVS(CYCLES)),
	EVENT(CODE(0x83, 0x00), CORES(ZXD, ZXE), EVS(REF_CYCLES)),
	EVENT(CODE(0x15, 0x05), CORES(ZXD, ZXE), EVS(L2_MISS)),
	EVENT(CODE(0x1a, 0x05), CORES(ZXD, ZXE), EVS(L3_MISS)),
	EVENT(CODE(0x00, 0x07), CORE(ZXD), EVS_BRANCHES),
	EVENT(CODE(0x09, 0x07), CORE(ZXD), EVS_MISSED),
	EVENT(CODE(0x28, 0x00), CORE(ZXE), EVS_BRANCHES),
	EVENT(CODE(0x29, 0x00), CORE(ZXE), EVS_MISSED),
};

/* These ranges of event codes are restricted to some counters. The first matching entry applies. */
static const struct event_constraint {
	u8 first, last;
	u64 cores;
	u64 counters;
} constraints[] = {
	{ 0x2e, 0x2e, ANY_CORE, GLOBAL_GENERAL_ALL },
	{ 0x3c, 0x3c, ANY_CORE, GLOBAL_GENERAL_ALL },
	{ 0xd0, 0xd3, CORES(SNB, LNC), BITS(3, 0) },
	{ 0xcd, 0xcd, CORES(SNB, BDW), BIT(3) },
	{ 0xcd, 0xcd, CORE(SKL), BITS(3, 0) },
	{ 0x01, 0x8f, CORES(GLC, RWC), BITS(3, 0) },
	{ 0x03, 0x0a, CORE(ICL), BITS(3, 0) },
	{ 0x48, 0x8b, CORE(ICL), BITS(3, 0) },
};
/* clang-format on */

static const enum intel_arch_event fixed_events[FIXED_COUNTER_COUNT] = {
	[FIXED_INSTRUCTIONS] = ARCH_EVENT_INSTRUCTIONS,
	[FIXED_CORE_CYCLES] = ARCH_EVENT_CORE_CYCLES,
	[FIXED_REFERENCE_CYCLES] = ARCH_EVENT_REFERENCE_CYCLES,
	[FIXED_SLOTS] = ARCH_EVENT_SLOTS,
	[FIXED_BAD_SPECULATION] = ARCH_EVENT_BAD_SPECULATION,
	[FIXED_FRONTEND_BOUND] = ARCH_EVENT_FRONTEND_BOUND,
	[FIXED_RETIRING] = ARCH_EVENT_RETIRING,
};

static const struct encoding *find_encoding(const struct intel_pmu_info *pmu_info, u64 code)
{
	for (size_t i = 0; i < ARRAY_SIZE(model_specific); i++)
		if (model_specific[i].code == code && is_core_in(pmu_info->core, model_specific[i].cores))
			return &model_specific[i];
	for_each_bit(event, ~pmu_info->absent_events & make_low_mask(ARCH_EVENT_COUNT))
		if (architectural[event].code == code)
			return &architectural[event];
	return NULL;
}

static u64 get_allowed_counters(const struct intel_core *core, u64 code)
{
	u64 event = FIELD_GET(EVTSEL_EVENT, code);

	if (code == CODE_PRECISE_INSTRUCTIONS && is_core_in(core, CORES(SNB, SKL)))
		return BIT(1);
	if ((code == CODE(0xc4, 0x04) || code == CODE(0xc5, 0x04)) && is_core_in(core, CORES(SNB, SKL)))
		return BITS(3, 0);
	for (const struct event_constraint *constraint = constraints;
	     constraint < constraints + ARRAY_SIZE(constraints); constraint++)
		if (event >= constraint->first && event <= constraint->last &&
		    is_core_in(core, constraint->cores))
			return constraint->counters;
	return GLOBAL_GENERAL_ALL;
}

/* Intel does not document whether interrupt delivery increments these events, so the seed decides. */
static u64 add_interrupt_events(u64 events)
{
	if ((events & (EVS(INSTRUCTIONS) | EVS(FAR))) && get_seeded_choice("interrupts-retire", 2))
		return events | EVS_DELIVERIES;
	if (events == EVS(INTERRUPT) && get_seeded_choice("nmis-are-interrupts", 2))
		return events | EVS(NMI);
	return events;
}

static void apply_encoding(const struct intel_core *core, const struct encoding *encoding,
			   struct counter_config *config)
{
	config->events = add_interrupt_events(encoding->events);
	switch (encoding->scale) {
	case PLAIN:
		break;
	case BUS_CLOCK:
		config->divisor = core->bus_ratio;
		break;
	case SLOTS:
		config->multiplier = core->slots_per_cycle;
		break;
	case HALF_SLOTS:
		config->multiplier = core->slots_per_cycle / 2;
		break;
	case WASTED_SLOTS:
		config->multiplier = core->slots_per_cycle * WASTED_CYCLES_PER_MISS;
		break;
	}
}

/* Any load can stall, for example during a memory frequency change. The seed decides whether some do. */
static void apply_high_latency_threshold(struct counter_config *config)
{
	if (get_seeded_choice("loads-stall", 3))
		config->events = 0;
	else
		config->divisor = STALLED_LOAD_ONE_IN;
}

/* Intel does not document how closely a top-down event on a general counter agrees with its fixed counter. */
static void apply_topdown_error(u64 code, struct counter_config *config)
{
	if (code != architectural[ARCH_EVENT_SLOTS].code &&
	    code != architectural[ARCH_EVENT_BAD_SPECULATION].code &&
	    code != architectural[ARCH_EVENT_FRONTEND_BOUND].code)
		return;
	config->multiplier = max_u64(config->multiplier, 1) *
			     (TOPDOWN_ERROR_ONE_IN - 1 + get_seeded_choice("topdown-error", 3));
	config->divisor = TOPDOWN_ERROR_ONE_IN;
}

void decode_general_event(struct cpu *cpu, unsigned counter_index, struct counter_config *config)
{
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);
	u64 code = config->select & CODE_BITS;
	const struct encoding *encoding = find_encoding(pmu_info, code);

	/*
	 * A hypervisor schedules the event on a host counter that supports it, so a guest has no constraints.
	 */
	if (!(get_allowed_counters(pmu_info->core, code) & BIT(counter_index)) && !cpu->virtual) {
		if (config->enabled)
			report_misuse(cpu, "counter %u cannot count event 0x%04x", counter_index, (u16)code);
		return;
	}
	/* Every transaction aborts at XBEGIN in the model, so an IN_TX event never counts. */
	if (!encoding || (config->select & EVTSEL_IN_TX))
		return;
	apply_encoding(pmu_info->core, encoding, config);
	if (code == CODE_LOAD_LATENCY && get_load_latency_threshold(cpu) >= MIN_MEMORY_LATENCY &&
	    !is_injected(cpu, &no_threshold))
		apply_high_latency_threshold(config);
	apply_topdown_error(code, config);
	if (is_injected(cpu, &atom_branch_umasks) && is_core_in(pmu_info->core, ATOM_UMASKS) &&
	    config->events == EVS_CONDITIONAL)
		config->events = EVS(COND_TAKEN);
	if (is_injected(cpu, &umask2_ignored) && (code & UMASK2))
		config->events &= ~(EVS(COND_TAKEN) | EVS(MISSED_TAKEN));
}

void decode_fixed_event(struct cpu *cpu, unsigned fixed_index, struct counter_config *config)
{
	if (fixed_index >= FIXED_COUNTER_COUNT)
		return;
	apply_encoding(intel_get_pmu_info(cpu)->core, &architectural[fixed_events[fixed_index]], config);
	if (!is_injected(cpu, &reference_slow))
		config->divisor = 1;
	if (fixed_index == FIXED_SLOTS && is_injected(cpu, &slots_narrow))
		config->multiplier = 1;
}

bool is_pebs_allowed(struct cpu *cpu, unsigned counter_index, u64 select)
{
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);
	const struct encoding *encoding = find_encoding(pmu_info, select & CODE_BITS);

	if (counter_index >= FIRST_FIXED_COUNTER)
		return true;
	if (is_core_in(pmu_info->core, CORES(GLC, RWC)))
		return counter_index != 0 || cpu->virtual || !encoding ||
		       encoding->events != EVS(INSTRUCTIONS);
	if (!is_core_in(pmu_info->core, CORES(MRM, SKL) | CORES(BNL, SLM)))
		return true;
	/*
	 * Intel's event lists count cycles with PEBS by setting INV and CMASK on a retirement event, which
	 * selects the cycles in which fewer than CMASK instructions or uops retire.
	 */
	if ((select & EVTSEL_INV) && (select & EVTSEL_CMASK))
		return encoding && (encoding->events & (EVS(INSTRUCTIONS) | EVS(OPS)));
	return encoding && encoding->precise &&
	       !(select & (EVTSEL_EDGE | EVTSEL_ANYTHREAD | EVTSEL_INV | EVTSEL_CMASK));
}

bool is_memory_retirement(u64 select)
{
	u64 event = FIELD_GET(EVTSEL_EVENT, select);

	return event >= 0xd0 && event <= 0xd3;
}

REQUIRE_FOR_FILE(has_intel_pmu(cpu), "an Intel PMU");
REQUIRE(is_core_in(intel_get_pmu_info(cpu)->core, ATOM_UMASKS), "an E-core from Silvermont to Skymont",
	&atom_branch_umasks);
REQUIRE(intel_get_pmu_info(cpu)->select_bits &EVTSEL_UMASK2, "the second unit mask", &umask2_ignored);
REQUIRE(intel_get_pmu_info(cpu)->core->bus_ratio > 1, "a core whose event 3C/01 is slower than the TSC",
	&reference_slow);
REQUIRE(has_pebs(cpu), "Intel PEBS", &no_threshold);
REQUIRE(intel_get_pmu_info(cpu)->counters &GLOBAL_FIXED(FIXED_SLOTS), "fixed counter 3", &slots_narrow);
