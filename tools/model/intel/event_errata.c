/* Models the errata that change the count of an event. Each is a row of `rules`. */
#include "model/guest.h"
#include "model/intel/encodings.h"
#include "model/intel/erratum.h"

#define E_CORES CORES(GRT, SKT)

INJECTABLE_ERRATUM(adl069, "sapphirerapids",
		   "far calls, jumps and returns and IRET add 1 to most branch events, as on Gracemont",
		   MODELS(ALDER_LAKE, METEOR_LAKE, ARROW_LAKE, SIERRA_FOREST), .cores = E_CORES);
INJECTABLE_ERRATUM(bdm126, "skylake-8", "counters 4 to 7 do not count user-only events, as on Broadwell",
		   MODELS(BROADWELL, BROADWELL_XEON));
INJECTABLE_ERRATUM(bdd101, "skylake", "a core's second thread miscounts far branches, as on Broadwell",
		   MODELS(BROADWELL_H));
INJECTABLE_ERRATUM(bj90, "skylake", "taken and not-taken branch events overcount, as on Sandy Bridge",
		   MODELS(SANDY_BRIDGE));
INJECTABLE_ERRATUM(kbl115, "skylake", "with SMT, the load latency event stops counting, as on Kaby Lake",
		   MODELS(HASWELL, KABY_LAKE));

/* Intel has published no erratum for this deficit, which was measured with SSE loads on a Core i5-3427U. */
FAULT(ivy_loads_fault, "erratum-ivy-loads", "skylake", "retired loads count 0.9% short, as on Ivy Bridge");
INTEL_ERRATUM(ivy_loads, MODELS(IVY_BRIDGE), .fault = &ivy_loads_fault);

INTEL_ERRATUM(aaj79, MODELS(NEHALEM));
INTEL_ERRATUM(aaj86, MODELS(NEHALEM, WESTMERE));
INTEL_ERRATUM(bj91, MODELS(SANDY_BRIDGE));
INJECTABLE_ERRATUM(bv52, "icelake",
		   "IRET counts twice as an instruction on general counters, as on Ivy Bridge",
		   MODELS(IVY_BRIDGE));
INTEL_ERRATUM(hsd25, MODELS(HASWELL));
INJECTABLE_ERRATUM(hsd73, "skylake", "with INV and CMASK, a counter ignores its ring filter, as on Haswell",
		   MODELS(HASWELL));
INTEL_ERRATUM(hsd169, MODELS(HASWELL, BROADWELL, SKYLAKE, KABY_LAKE));
INTEL_ERRATUM(bdm62, MODELS(BROADWELL));
INTEL_ERRATUM(bdm69, MODELS(BROADWELL_U));
INTEL_ERRATUM(bdm100, MODELS(BROADWELL));
INTEL_ERRATUM(skl044, MODELS(SKYLAKE, KABY_LAKE));
INTEL_ERRATUM(skl057, MODELS(SKYLAKE, KABY_LAKE));
INJECTABLE_ERRATUM(skl091, "icelake",
		   "REP MOVS and REP STOS add 1 to instruction and branch events, as on Skylake",
		   MODELS(SKYLAKE, KABY_LAKE));
INTEL_ERRATUM(skl117, MODELS(BROADWELL, SKYLAKE, KABY_LAKE));
INJECTABLE_ERRATUM(adl068, "icelake", "branch events miss a call to the next instruction, as on Gracemont",
		   MODELS(ALDER_LAKE, METEOR_LAKE, ARROW_LAKE, SIERRA_FOREST), .cores = E_CORES);
INTEL_ERRATUM(arl014, MODELS(ARROW_LAKE));

/* A rule applies to a counter only if all of its conditions hold. */
enum condition {
	IF_ONE_RING = BIT(0), /* Exactly one of USR and OS is set. */
	IF_USER_ONLY = BIT(1),
	IF_ANY_THREAD = BIT(2),
	IF_INVERTED = BIT(3), /* INV is set and CMASK is not 0. */
	IF_SMT = BIT(4),
	IF_SECOND_THREAD = BIT(5),
	IF_UPPER_COUNTER = BIT(6), /* It is one of the general counters 4 to 7. */
	IF_FAST_STRINGS = BIT(7),  /* MISC_ENABLE enables fast strings when the counter is programmed. */
};

enum effect {
	/* These modify the counter's configuration. */
	COUNTS_NOTHING,
	COUNTS_TWICE,
	IGNORES_RINGS,
	COUNTS_FAST_STRINGS,
	/* For these, `size` is a rate in events per million. */
	OVERCOUNTS,
	UNDERCOUNTS,
	MISCOUNTS, /* The seed selects the direction. */
	STOPS,	   /* It counts nothing more until it is reprogrammed. */
	/* For these, `size` is the error at each occurrence. */
	GAINS_AT_FAR_TRANSFER,
	GAINS_AT_IRET,
	GAINS_AT_WRMSR,
	GAINS_AT_MICROCODE_UPDATE,
	LOSES_AT_CALL_TO_NEXT,
	LOSES_AT_RING_CHANGE,
	EFFECT_COUNT
};

/* A unit mask of ANY_UMASK matches every unit mask. */
#define ANY_UMASK	0x100
#define CODES(...)	((const u32[]){ __VA_ARGS__, 0 })
#define ANY_CODE	NULL
#define BRANCHES(umask) CODE(0xc4, umask)
#define PERCENT(n)	((n) * (PPM / 100))

/* clang-format off */
static const struct rule {
	struct intel_erratum *erratum;
	const u32 *codes; /* zero-terminated */
	unsigned conditions;
	enum effect effect;
	u32 size; /* maximum; the seed scales a rate down */
} rules[] = {
	{ &aaj79, CODES(CODE(0x3c, 0x01)), 0, COUNTS_NOTHING, 0 },
	{ &aaj86, CODES(CODE(0x0b, 0x02)), 0, GAINS_AT_WRMSR, 1 },
	{ &bj90, CODES(BRANCHES(0x10), BRANCHES(0x20), CODE(0xc5, 0x10), CODE(0xc5, 0x20)), 0, OVERCOUNTS, 1000 },
	{ &bj91, CODES(CODE(0xc0, ANY_UMASK), CODE(0xc2, ANY_UMASK), BRANCHES(ANY_UMASK), CODE(0xc5, ANY_UMASK),
		       CODE(0xcc, ANY_UMASK), CODE(0xd1, ANY_UMASK)), IF_ANY_THREAD | IF_SMT, MISCOUNTS, PERCENT(5) },
	{ &bv52, CODES(CODE(0xc0, 0x00)), 0, GAINS_AT_IRET, 1 },
	{ &ivy_loads, CODES(CODE(0xd0, 0x81)), 0, UNDERCOUNTS, 9000 },
	{ &hsd25, CODES(CODE(0xd1, 0x20), CODE_LOAD_LATENCY), 0, MISCOUNTS, PERCENT(40) },
	{ &hsd73, ANY_CODE, IF_INVERTED | IF_ONE_RING, IGNORES_RINGS, 0 },
	{ &hsd169, CODES(CODE(0xd0, 0x21), CODE(0xd1, 0x08), CODE(0xd1, 0x10), CODE(0xd1, 0x20)), IF_ONE_RING,
	  MISCOUNTS, PERCENT(1) },
	{ &bdd101, CODES(BRANCHES(0x40), BRANCHES(0x04)), IF_SECOND_THREAD, MISCOUNTS, PERCENT(5) },
	{ &bdm62, ANY_CODE, IF_ANY_THREAD | IF_ONE_RING, MISCOUNTS, PERCENT(5) },
	{ &bdm69, CODES(CODE(0x08, 0x02), CODE(0x08, 0x0e), CODE(0x85, 0x02), CODE(0x85, 0x0e)), 0,
	  OVERCOUNTS, PERCENT(50) },
	{ &bdm100, CODES(CODE(0xd1, 0x20), CODE_LOAD_LATENCY), 0, UNDERCOUNTS, PERCENT(20) },
	{ &bdm126, ANY_CODE, IF_UPPER_COUNTER | IF_USER_ONLY, COUNTS_NOTHING, 0 },
	{ &skl044, CODES(CODE(0xc0, ANY_UMASK)), 0, GAINS_AT_MICROCODE_UPDATE, 4 },
	{ &skl057, CODES(CODE(0x2e, 0x4f), CODE(0x2e, 0x41)), 0, MISCOUNTS, PERCENT(20) },
	{ &skl091, CODES(CODE(0xc0, ANY_UMASK), BRANCHES(ANY_UMASK)), IF_FAST_STRINGS, COUNTS_FAST_STRINGS, 0 },
	/* No instruction retires during a ring transition, so only cycles are lost. */
	{ &skl117, CODES(CODE(0x3c, 0x00)), IF_ONE_RING, LOSES_AT_RING_CHANGE, 16 },
	{ &kbl115, CODES(CODE_LOAD_LATENCY), IF_SMT, STOPS, PERCENT(2) },
	{ &adl068, CODES(BRANCHES(0x00), BRANCHES(0xf9)), 0, LOSES_AT_CALL_TO_NEXT, 1 },
	{ &adl069, CODES(BRANCHES(0x00), BRANCHES(0x7e), BRANCHES(0xbf), BRANCHES(0xc0), BRANCHES(0xdf),
			 BRANCHES(0xeb), BRANCHES(0xfb), BRANCHES(0xf9)), 0, GAINS_AT_FAR_TRANSFER, 1 },
	{ &arl014, CODES(CODE(0x2e, 0x4f), CODE(0x2e, 0x41)), 0, COUNTS_TWICE, 0 },
};
/* clang-format on */

struct affected_counter {
	u32 sizes[EFFECT_COUNT]; /* 0 for an effect that does not apply */
	u64 deficit;		 /* events that are yet to be subtracted */
	u64 far_branch_total;	 /* value at the last update, for LOSES_AT_RING_CHANGE */
	bool stopped;
};

struct event_errata {
	u64 affected; /* mask of general counters that a rule applies to */
	struct affected_counter counters[FIRST_FIXED_COUNTER];
};

static unsigned get_conditions(const struct cpu *cpu, unsigned counter_index, u64 select)
{
	u64 rings = FIELD_GET(EVTSEL_USR | EVTSEL_OS, select);

	return (count_bits(rings) == 1 ? IF_ONE_RING : 0) | (rings == RING_USER ? IF_USER_ONLY : 0) |
	       (select & EVTSEL_ANYTHREAD ? IF_ANY_THREAD : 0) |
	       ((select & EVTSEL_INV) && (select & EVTSEL_CMASK) ? IF_INVERTED : 0) |
	       (cpu->sibling ? IF_SMT : 0) |
	       (cpu->sibling && cpu->sibling->index < cpu->index ? IF_SECOND_THREAD : 0) |
	       (BIT(counter_index) & UPPER_COUNTERS ? IF_UPPER_COUNTER : 0) |
	       (intel_get_misc_enable(cpu) & MISC_ENABLE_FAST_STRINGS ? IF_FAST_STRINGS : 0);
}

static bool is_code_listed(const u32 *codes, u64 select)
{
	for (const u32 *code = codes; code && *code; code++)
		if (*code == (select & CODE_BITS) || *code == CODE(select & EVTSEL_EVENT, ANY_UMASK))
			return true;
	return !codes;
}

static bool is_rule_matched(const struct cpu *cpu, const struct rule *rule, unsigned counter_index,
			    u64 select)
{
	return has_intel_erratum(cpu, rule->erratum) && is_code_listed(rule->codes, select) &&
	       !(rule->conditions & ~get_conditions(cpu, counter_index, select));
}

static void apply_rule(const struct cpu *cpu, const struct rule *rule, struct counter_config *config,
		       struct affected_counter *counter)
{
	enum effect effect = rule->effect;

	if (effect == MISCOUNTS)
		effect = get_seeded_choice(rule->erratum->name, 2) ? OVERCOUNTS : UNDERCOUNTS;
	if (effect == COUNTS_NOTHING)
		config->rings = 0;
	else if (effect == COUNTS_TWICE)
		config->multiplier = 2;
	else if (effect == IGNORES_RINGS)
		config->rings = RING_ANY;
	else if (effect == COUNTS_FAST_STRINGS)
		config->events |= EVS(FAST_STRING);
	else
		counter->sizes[effect] +=
			effect <= STOPS ? get_erratum_magnitude(cpu, rule->erratum, rule->size) : rule->size;
}

static u64 get_far_branch_total(const struct cpu *cpu)
{
	return events_get_total(cpu, EVS(FAR) | EVS_DELIVERIES);
}

void program_counter_with_errata(struct cpu *cpu, unsigned counter_index, struct counter_config *config)
{
	struct event_errata *errata = unit_get_state(cpu, "intel_event_errata");
	struct affected_counter counter = { .far_branch_total = get_far_branch_total(cpu) };
	u64 affected = 0;

	for (const struct rule *rule = rules; config->enabled && rule < rules + ARRAY_SIZE(rules); rule++) {
		if (is_rule_matched(cpu, rule, counter_index, config->select)) {
			apply_rule(cpu, rule, config, &counter);
			affected = BIT(counter_index);
		}
	}
	/* This counts the pending events, to which the previous rules still apply. */
	counter_program(cpu, counter_index, config);
	errata->counters[counter_index] = counter;
	errata->affected = (errata->affected & ~BIT(counter_index)) | affected;
}

void event_errata_on_controls_changed(struct cpu *cpu)
{
	struct event_errata *errata = unit_get_state(cpu, "intel_event_errata");
	bool needs_branches = false;

	if (!errata)
		return;
	for_each_bit(counter_index, errata->affected & counters_get_running(cpu)) {
		const u32 *sizes = errata->counters[counter_index].sizes;

		needs_branches |=
			sizes[GAINS_AT_FAR_TRANSFER] || sizes[GAINS_AT_IRET] || sizes[LOSES_AT_CALL_TO_NEXT];
	}
	set_watch_flags(cpu, errata, needs_branches ? WATCH_BRANCHES : 0);
}

/* Returns `count` * `rate` / PPM, rounded up or down at random so that the mean is exact. */
static u64 scale_count(struct cpu *cpu, u64 count, u64 rate)
{
	return rate && count ? (count * rate + get_random(cpu, PPM)) / PPM : 0;
}

static u64 modify_count(struct cpu *cpu, void *self, unsigned counter_index, u64 count)
{
	struct event_errata *errata = self;

	if (!(errata->affected & BIT(counter_index)))
		return count;

	struct affected_counter *counter = &errata->counters[counter_index];
	u64 far_branch_total = get_far_branch_total(cpu), lost;

	if (far_branch_total != counter->far_branch_total)
		counter->deficit += counter->sizes[LOSES_AT_RING_CHANGE];
	counter->far_branch_total = far_branch_total;
	counter->stopped |= scale_count(cpu, count, counter->sizes[STOPS]) != 0;
	counter->deficit += scale_count(cpu, count, counter->sizes[UNDERCOUNTS]);
	count += scale_count(cpu, count, counter->sizes[OVERCOUNTS]);
	lost = min_u64(counter->deficit, count);
	counter->deficit -= lost;
	return counter->stopped ? 0 : count - lost;
}

/* Applies `effect`, whose trigger occurred in `ring`, to each running counter that it affects. */
static void trigger_effect(struct cpu *cpu, struct event_errata *errata, enum effect effect, u8 ring)
{
	for_each_bit(counter_index, errata->affected & counters_get_running(cpu)) {
		struct affected_counter *counter = &errata->counters[counter_index];

		if (!counter->sizes[effect] || !(counter_get_config(cpu, counter_index)->rings & ring))
			continue;
		if (effect == LOSES_AT_CALL_TO_NEXT)
			counter->deficit += counter->sizes[effect];
		else
			counter_add(cpu, counter_index, counter->sizes[effect]);
	}
}

enum far_transfer classify_far_transfer(const struct cpu *cpu, const struct branch *branch)
{
	enum { REX = 0x40, REX_MASK = 0xf0, ESCAPE = 0x0f, INT3 = 0xcc, INT = 0xcd, IRET = 0xcf };
	u8 code[2], opcode;

	if (branch->kind != EV_FAR || !guest_read(cpu, branch->from, code, sizeof(code)))
		return NO_FAR_TRANSFER;
	opcode = code[(code[0] & REX_MASK) == REX];
	if (opcode == ESCAPE || opcode == INT3 || opcode == INT)
		return NO_FAR_TRANSFER;
	return opcode == IRET ? FAR_IRET : FAR_CALL_JUMP_OR_RETURN;
}

static void on_branch(struct cpu *cpu, void *self, const struct branch *branch)
{
	enum far_transfer transfer = classify_far_transfer(cpu, branch);

	if (transfer != NO_FAR_TRANSFER)
		trigger_effect(cpu, self, GAINS_AT_FAR_TRANSFER, branch->from_ring);
	if (transfer == FAR_IRET)
		trigger_effect(cpu, self, GAINS_AT_IRET, branch->from_ring);
	if (is_call_to_next(branch))
		trigger_effect(cpu, self, LOSES_AT_CALL_TO_NEXT, branch->from_ring);
}

static enum access_result observe_wrmsr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	(void)value;
	trigger_effect(cpu, self, GAINS_AT_WRMSR, RING_KERNEL);
	if (msr == MSR_BIOS_UPDT_TRIG)
		trigger_effect(cpu, self, GAINS_AT_MICROCODE_UPDATE, RING_KERNEL);
	return UNHANDLED;
}

UNIT(intel_event_errata, .size = sizeof(struct event_errata), .order = -1, .applies = has_intel_pmu,
     .wrmsr = observe_wrmsr, .branch = on_branch, .count = modify_count);

REQUIRE_FOR_FILE(has_intel_pmu(cpu), "an Intel PMU");
REQUIRE(has_counter(cpu, 4), "more than four general counters", &bdm126_fault);
REQUIRE(cpu->sibling, "an SMT sibling (--smp 2,threads=2)", &bdd101_fault, &kbl115_fault);
REQUIRE(is_core_in(intel_get_pmu_info(cpu)->core, CORES(SNB, LNC)), "a P-core from Sandy Bridge to Lion Cove",
	&bdd101_fault, &bj90_fault, &kbl115_fault, &ivy_loads_fault);
