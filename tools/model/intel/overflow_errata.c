/* Models the errata of counter overflow, its status bits and its interrupt. */
#include "model/intel/erratum.h"
#include "model/lvt.h"

INJECTABLE_ERRATUM(
	bv38, "haswell",
	"an overflow bit cannot be cleared if its counter was disabled as it overflowed, as on Ivy Bridge",
	MODELS(NEHALEM, WESTMERE, SANDY_BRIDGE, IVY_BRIDGE));

INTEL_ERRATUM(aaj119, MODELS(NEHALEM, WESTMERE));
INTEL_ERRATUM(bv43, MODELS(NEHALEM, WESTMERE, IVY_BRIDGE));
INTEL_ERRATUM(bv72, MODELS(NEHALEM, WESTMERE, SANDY_BRIDGE, IVY_BRIDGE));
INTEL_ERRATUM(bv35, MODELS(SANDY_BRIDGE, IVY_BRIDGE));
INTEL_ERRATUM(bv36, MODELS(SANDY_BRIDGE, IVY_BRIDGE));
INTEL_ERRATUM(hsd91, MODELS(HASWELL, BROADWELL));

#define COINCIDENCE_WINDOW 4	/* instructions */
#define EXTRA_PMI_DELAY	   5000 /* cycles */
#define BV35_MAX_HEADROOM  0x3e /* events until the counter's maximum value */
#define BV36_VALUE_BITS	   BITS(31, 1)

struct overflow_errata {
	u64 recent;	   /* mask of counters that overflowed within COINCIDENCE_WINDOW of `overflow_time` */
	u64 overflow_time; /* instruction total at the last overflow */
	u64 enabled;	   /* mask of counters that software has enabled, locally and globally */
	u64 stuck_status;
	struct event_timer repeat_timer;
};

static u64 get_recent_overflows(const struct cpu *cpu, const struct overflow_errata *errata)
{
	return events_get_total(cpu, EVS(INSTRUCTIONS)) - errata->overflow_time <= COINCIDENCE_WINDOW
		       ? errata->recent
		       : 0;
}

static u64 filter_interrupting_counters(const struct cpu *cpu, u64 counter_mask)
{
	u64 interrupting = 0;

	for_each_bit(counter_index, counter_mask & ~pebs_get_enabled(cpu))
		interrupting |= (u64)counter_get_config(cpu, counter_index)->interrupt << counter_index;
	return interrupting;
}

/* Returns true if AAJ119 or BV43 signals a second PMI. `recent` includes `counter_index`. */
static bool should_duplicate_pmi(struct cpu *cpu, unsigned counter_index, u64 recent, bool freezes)
{
	u64 interrupting = filter_interrupting_counters(cpu, recent);

	if (!(interrupting & BIT(counter_index)))
		return false;
	if ((interrupting & GLOBAL_FIXED(FIXED_REFERENCE_CYCLES)) && count_bits(interrupting) > 1 &&
	    should_trigger_erratum(cpu, &aaj119, 1))
		return true;
	return counter_index == FIXED_COUNTER(FIXED_INSTRUCTIONS) && freezes && cpu->sibling &&
	       !(counter_get_config(cpu, counter_index)->select & FIXED_CTRL_ANYTHREAD) &&
	       should_trigger_erratum(cpu, &bv43, 1);
}

static bool on_overflow(struct cpu *cpu, void *self, unsigned counter_index)
{
	struct overflow_errata *errata = self;
	bool freezes = intel_get_debugctl(cpu) & DEBUGCTL_FREEZE_PERFMON_ON_PMI;

	errata->recent = get_recent_overflows(cpu, errata) | BIT(counter_index);
	errata->overflow_time = events_get_total(cpu, EVS(INSTRUCTIONS));
	if (freezes && counter_index >= FIRST_FIXED_COUNTER &&
	    count_bits(errata->recent & GLOBAL_FIXED_ALL) > 1 && should_trigger_erratum(cpu, &bv72, 1)) {
		counters_change_status(cpu, BIT(counter_index), 0);
		return true;
	}
	if (should_duplicate_pmi(cpu, counter_index, errata->recent, freezes))
		lvt_signal(cpu, LVT_PERFORMANCE, EXTRA_PMI_DELAY);
	if (should_trigger_erratum(cpu, &hsd91, 16))
		event_timer_set(cpu, &errata->repeat_timer, EXTRA_PMI_DELAY);
	return false;
}

/* Under HSD91, the PMI is signalled again if the overflow bit of its counter is still set. */
static void on_repeat_timer(struct cpu *cpu, void *context, const struct retired *retired)
{
	const struct overflow_errata *errata = context;

	(void)retired;
	if (filter_interrupting_counters(cpu, errata->recent & counters_get_status(cpu) &
						      counters_get_running(cpu)))
		lvt_signal(cpu, LVT_PERFORMANCE, 0);
}

/*
 * Intel does not say what releases a status bit under BV38. The model releases it when its counter is enabled
 * again. As documented, the erratum is avoided by clearing the counter before disabling it.
 */
void overflow_errata_on_enable_write(struct cpu *cpu)
{
	struct overflow_errata *errata = unit_get_state(cpu, "intel_overflow_errata");
	u64 previous = errata->enabled;

	if (!has_intel_erratum(cpu, &bv38))
		return;
	errata->enabled = counters_get_running(cpu);
	errata->stuck_status |= previous & get_recent_overflows(cpu, errata) & counters_get_status(cpu);
	errata->stuck_status &= ~errata->enabled;
}

u64 errata_get_stuck_status(const struct cpu *cpu)
{
	const struct overflow_errata *errata = unit_get_state(cpu, "intel_overflow_errata");

	return errata ? errata->stuck_status : 0;
}

static u64 get_headroom(struct cpu *cpu, unsigned counter_index)
{
	return ~counter_read(cpu, counter_index, VIA_MSR) &
	       make_low_mask(get_counter_width(intel_get_pmu_info(cpu), counter_index));
}

u64 errata_on_counter_write(struct cpu *cpu, unsigned counter_index, u64 value)
{
	struct overflow_errata *errata = unit_get_state(cpu, "intel_overflow_errata");

	errata->recent &= ~BIT(counter_index);
	if (counter_index == FIXED_COUNTER(FIXED_REFERENCE_CYCLES) && should_trigger_erratum(cpu, &bv35, 1) &&
	    counter_get_config(cpu, counter_index)->interrupt &&
	    get_headroom(cpu, counter_index) <= BV35_MAX_HEADROOM)
		pmi_raise(cpu);
	/* BV36 needs a counter that is about to overflow, so it must be running. */
	if (counter_index == FIXED_COUNTER(FIXED_CORE_CYCLES) &&
	    (value & BV36_VALUE_BITS) == BV36_VALUE_BITS && should_trigger_erratum(cpu, &bv36, 1) &&
	    (counters_get_running(cpu) & BIT(counter_index)) && !get_headroom(cpu, counter_index))
		return value + BIT(32);
	return value;
}

static void reset_unit(struct cpu *cpu, void *self)
{
	struct overflow_errata *errata = self;

	(void)cpu;
	errata->repeat_timer =
		(struct event_timer){ EVS(CYCLES), RING_ANY, on_repeat_timer, .context = errata };
}

UNIT(intel_overflow_errata, .size = sizeof(struct overflow_errata), .applies = has_intel_pmu,
     .reset = reset_unit, .overflow = on_overflow);

REQUIRE_FOR_FILE(has_intel_pmu(cpu) && has_global_registers(cpu), "an Intel PMU of version 2 or later");
