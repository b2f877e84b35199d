/*
 * Models errata 990, 1291 and 1292, and Zen 5 without PREC_RET: a counter of retire events rarely gains up to
 * MAX_EXCESS spurious counts.
 */
#include "model/amd/errata.h"
#include "model/amd/events.h"
#include "model/counter_set.h"
#include "model/seed.h"
#include "model/unit.h"
#include "pmu/amd/regs.h"

#define MAX_EXCESS		  3
#define OVERSIZED_EXCESS	  10000
#define EVENT_OVERCOUNT_INDICATOR 0x022
#define UMASK_OVERCOUNT_INDICATOR BIT(4)

/* The seed selects the mean number of events between two overcounts. AMD documents no rate. */
static const u64 mean_gaps[] = { 4000000, 500000, 1000000, 16000000 };
/*
 * The model extends errata 990 and 1291 from the models of their revision guides to all of Zen 1 and Zen 2.
 */
ERRATUM(990, "zen4", "retired floating-point events overcount intermittently, as on Zen 1",
	{ 0x17, 0x00, 0x2f, 0 }, { 0x17, 0x50, 0x5f, 0 });
ERRATUM(1291, "zen4", "retire events overcount intermittently, as on Zen 2", { 0x17, 0x30, 0x4f, 0 },
	{ 0x17, 0x60, 0x7f, 0 }, { 0x17, 0x90, 0xaf, 0 });
ERRATUM(1292, "zen4", "retire events overcount intermittently, as on Zen 3", MILAN);

FAULT(broken_workaround, "broken-1292-workaround", "zen3",
      "retire events overcount on counter 2 even with control bit 43");
FAULT(doubling_workaround, "doubling-1292-workaround", "zen3",
      "with control bit 43, counter 2 counts one event in 1,000 twice");

FAULT(unlisted_imprecision, "erratum-prec-ret", "zen4",
      "retire events overcount intermittently, as on Zen 5 without PREC_RET");
FAULT(broken_prec_ret, "broken-prec-ret", "zen5", "retire events overcount on counter 2 even with PREC_RET");
FAULT(doubling_prec_ret, "doubling-prec-ret", "zen5",
      "with PREC_RET, counter 2 counts one event in 1,000 twice");

FAULT(oversized_overcount, "oversized-overcount", "zen3",
      "retire events overcount as rarely as under errata 990, 1291 and 1292, but by 10,000 at a time");

static const u16 retire_events[] = { 0x0c0, 0x0c1, 0x0c2, 0x0c3, 0x0c4, 0x0c5, 0x0c8,
				     0x0c9, 0x0ca, 0x0cc, 0x0d1, 0x1c7, 0x1d0 };

/*
 * These are the events of erratum 990. Erratum 1292 implies that floating-point events are also affected, but
 * does not list them. Its workaround does not apply to them.
 */
static const u16 fp_events[] = { 0x002, 0x003, 0x005, 0x0cb };

struct overcount {
	bool integer_affected, fp_affected, has_workaround, has_prec_ret;
	u64 mean_gap;
	u64 until_excess[MAX_COUNTERS];
	s64 skew; /* offset not yet applied since the workaround was enabled */
};

static bool is_event_listed(unsigned event, const u16 *events, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (events[i] == event)
			return true;
	return false;
}

/* The workaround of erratum 1292 requires INT to be clear. PREC_RET has no such condition. */
static bool is_workaround_enabled(const struct overcount *overcount, unsigned counter_index, u64 select)
{
	return counter_index == AMD_EXACT_RETIRE_COUNTER && (select & AMD_EVTSEL_EXACT_RETIRE) &&
	       (overcount->has_prec_ret || !(select & EVTSEL_INT));
}

static bool is_counter_affected(const struct overcount *overcount, unsigned counter_index, u64 select)
{
	const unsigned event = amd_get_event_code(select);

	if (is_event_listed(event, fp_events, ARRAY_SIZE(fp_events)))
		return overcount->fp_affected;
	if (!overcount->integer_affected)
		return false;
	if (overcount->has_workaround && is_workaround_enabled(overcount, counter_index, select))
		return false;
	return is_event_listed(event, retire_events, ARRAY_SIZE(retire_events));
}

static u64 get_random_gap(struct cpu *cpu, const struct overcount *overcount)
{
	return get_random_between(cpu, 1, 2 * overcount->mean_gap);
}

/*
 * AMD does not document whether the workaround sees a privilege level change in the same cycle, so the seed
 * selects an offset that is applied each time the counter is enabled.
 */
static enum access_result write_msr(G_GNUC_UNUSED struct cpu *cpu, void *self, u32 msr, u64 value)
{
	static const s64 skews[] = { 0, 3, -3 };
	struct overcount *overcount = self;

	if (msr == MSR_AMD_PERF_CTL(AMD_EXACT_RETIRE_COUNTER) && (value & EVTSEL_EN))
		overcount->skew = skews[get_seeded_choice("the 1292 workaround at a change of ring",
							  ARRAY_SIZE(skews))];
	return UNHANDLED;
}

static u64 add_skew(struct overcount *overcount, u64 count)
{
	const s64 skew = count ? MAX(overcount->skew, -(s64)count) : 0;

	overcount->skew -= skew;
	return count + skew;
}

/* Errata 990 and 1291 document an event that stays 0 unless an overcount occurs. */
static void count_indicator_event(struct cpu *cpu)
{
	for_each_bit(counter_index, counters_get_running(cpu)) {
		const u64 select = counter_get_config(cpu, counter_index)->select;

		if (amd_get_event_code(select) == EVENT_OVERCOUNT_INDICATOR &&
		    (FIELD_GET(EVTSEL_UMASK, select) & UMASK_OVERCOUNT_INDICATOR))
			counter_add(cpu, counter_index, 1);
	}
}

static u64 add_excess(struct cpu *cpu, void *self, unsigned counter_index, u64 count)
{
	struct overcount *overcount = self;
	u64 *until_excess = &overcount->until_excess[counter_index];
	const u64 select = counter_get_config(cpu, counter_index)->select;
	u64 remaining = count;

	if (is_workaround_enabled(overcount, counter_index, select))
		count = add_skew(overcount,
				 count + count_injected_faults(cpu, &doubling_workaround, count, 1000) +
					 count_injected_faults(cpu, &doubling_prec_ret, count, 1000));
	if (!is_counter_affected(overcount, counter_index, select))
		return count;
	while (remaining >= *until_excess) {
		remaining -= *until_excess;
		*until_excess = get_random_gap(cpu, overcount);
		count_indicator_event(cpu);
		count += is_injected(cpu, &oversized_overcount) ? OVERSIZED_EXCESS
								: get_random_between(cpu, 1, MAX_EXCESS);
	}
	*until_excess -= remaining;
	return count;
}

/*
 * The APM does not say how a counter without PREC_RET errs, so the model infers the symptom of erratum 1292.
 * Some firmware hides the CPUID bit on the same silicon, and the seed decides whether such a CPU counts
 * exactly.
 */
static bool needs_prec_ret(struct cpu *cpu)
{
	return has_prec_ret(cpu) || is_injected(cpu, &unlisted_imprecision) ||
	       (is_bare_zen(cpu) && cpu->family == FAMILY_ZEN5 &&
		get_seeded_variant("Zen 5 is imprecise without PREC_RET", 2));
}

static bool has_integer_overcount(struct cpu *cpu)
{
	return has_erratum(cpu, &erratum_1291) || has_erratum(cpu, &erratum_1292) || needs_prec_ret(cpu);
}

static bool is_supported(struct cpu *cpu)
{
	return cpu->vendor == VENDOR_AMD && (has_erratum(cpu, &erratum_990) || has_integer_overcount(cpu));
}

static void reset_unit(struct cpu *cpu, void *self)
{
	struct overcount *overcount = self;

	overcount->integer_affected = has_integer_overcount(cpu);
	overcount->fp_affected =
		has_erratum(cpu, &erratum_990) ||
		(!has_erratum(cpu, &erratum_1291) && !get_seeded_choice("overcount spares FP events", 2));
	overcount->has_prec_ret = has_prec_ret(cpu);
	overcount->has_workaround = (is_zen3(cpu) || overcount->has_prec_ret) &&
				    !is_injected(cpu, &broken_workaround) &&
				    !is_injected(cpu, &broken_prec_ret);
	overcount->mean_gap = mean_gaps[get_seeded_variant("overcount rate", ARRAY_SIZE(mean_gaps))];
	for (unsigned counter_index = 0; counter_index < MAX_COUNTERS; counter_index++)
		overcount->until_excess[counter_index] = get_random_gap(cpu, overcount);
}

UNIT(amd_overcount, .size = sizeof(struct overcount), .order = -1, .applies = is_supported,
     .reset = reset_unit, .wrmsr = write_msr, .count = add_excess);

REQUIRE_FOR_FILE(is_supported(cpu), "an AMD CPU with erratum 990, 1291 or 1292, or with PREC_RET");
REQUIRE(has_prec_ret(cpu), "PREC_RET", &broken_prec_ret, &doubling_prec_ret);
REQUIRE(amd_get_generation(cpu) == ZEN4, "a Zen 4 CPU, which counts retire events exactly",
	&unlisted_imprecision);
REQUIRE(is_zen3(cpu) && !cpu->virtual, "Zen 3's control bit 43, without a hypervisor", &broken_workaround,
	&doubling_workaround);
