/* Models PERF_METRICS, the top-down breakdown of the slots that fixed counter 3 counts. */
#include "model/intel/encodings.h"

FAULT(metrics_short, "metrics-sum-short", "icelake",
      "the backend-bound fraction loses its top bit, so the four fractions do not sum to 0xff");
FAULT(metrics_keep, "metrics-not-cleared", "sapphirerapids", "a write of 0 does not clear PERF_METRICS");
FAULT(no_bad_speculation, "metrics-no-bad-speculation", "sapphirerapids",
      "slots that mispredictions waste are reported as backend bound");

#define METRIC_BITS   8
#define MAX_SUM_ERROR 6

enum metric { RETIRING, BAD_SPECULATION, FRONTEND_BOUND, BACKEND_BOUND, METRIC_COUNT };

struct event_totals {
	u64 cycles, ops, misses, fetches;
};

struct metrics {
	u64 slots[METRIC_COUNT];
	struct event_totals last_totals;
	bool running;
};

static bool has_metrics(struct cpu *cpu)
{
	return has_intel_pmu(cpu) && intel_get_pmu_info(cpu)->metrics;
}

static void account_slots(struct metrics *metrics, enum metric metric, u64 slots, u64 *remaining)
{
	slots = min_u64(slots, *remaining);
	metrics->slots[metric] += slots;
	*remaining -= slots;
}

static void update_metrics(struct cpu *cpu, struct metrics *metrics)
{
	u64 width = intel_get_pmu_info(cpu)->core->slots_per_cycle;
	struct event_totals previous = metrics->last_totals;
	struct event_totals now = { events_get_total(cpu, EVS(CYCLES)), events_get_total(cpu, EVS(OPS)),
				    events_get_total(cpu, EVS_MISSED), events_get_total(cpu, EVS(FETCHES)) };
	u64 remaining = metrics->running && !is_pmu_dead(cpu) ? (now.cycles - previous.cycles) * width : 0;

	account_slots(metrics, RETIRING, now.ops - previous.ops, &remaining);
	if (!is_injected(cpu, &no_bad_speculation))
		account_slots(metrics, BAD_SPECULATION,
			      (now.misses - previous.misses) * width * WASTED_CYCLES_PER_MISS, &remaining);
	account_slots(metrics, FRONTEND_BOUND, now.fetches - previous.fetches, &remaining);
	account_slots(metrics, BACKEND_BOUND, remaining, &remaining);
	metrics->last_totals = now;
}

void metrics_on_controls_changed(struct cpu *cpu)
{
	struct metrics *metrics = unit_get_state(cpu, "intel_metrics");

	if (!metrics)
		return;
	update_metrics(cpu, metrics);
	metrics->running = (counters_get_enabled(cpu) & GLOBAL_METRICS) &&
			   (counters_get_running(cpu) & GLOBAL_FIXED(FIXED_SLOTS));
}

/* Each level 2 metric is a subset of the level 1 metric four bytes below it. */
static u64 compute_level2_metrics(u64 fractions)
{
	return FIELD_PREP(METRICS_HEAVY_OPERATIONS, FIELD_GET(METRICS_RETIRING, fractions) / 8) |
	       FIELD_PREP(METRICS_BRANCH_MISPREDICT, FIELD_GET(METRICS_BAD_SPECULATION, fractions)) |
	       FIELD_PREP(METRICS_FETCH_LATENCY, FIELD_GET(METRICS_FRONTEND_BOUND, fractions) / 2) |
	       FIELD_PREP(METRICS_MEMORY_BOUND, FIELD_GET(METRICS_BACKEND_BOUND, fractions) / 2);
}

/*
 * Intel does not document how closely the fractions sum to 0xff. The seed decides whether the last one is
 * `rounded_down` like the others, or is the `remaining` part with an error.
 */
static u64 get_last_fraction(u64 rounded_down, s64 remaining)
{
	static const s64 errors[] = { 0, -MAX_SUM_ERROR, MAX_SUM_ERROR };
	unsigned choice = get_seeded_choice("metrics-sum", ARRAY_SIZE(errors) + 1);

	return choice < ARRAY_SIZE(errors) ? (u64)CLAMP(remaining + errors[choice], 0, (s64)METRICS_WHOLE)
					   : rounded_down;
}

static u64 read_metrics(struct cpu *cpu, struct metrics *metrics)
{
	u64 total = 0, fractions = 0, remaining = METRICS_WHOLE;

	update_metrics(cpu, metrics);
	for (enum metric i = 0; i < METRIC_COUNT; i++)
		total += metrics->slots[i];
	for (enum metric i = 0; i < METRIC_COUNT && total; i++) {
		u64 fraction = metrics->slots[i] * METRICS_WHOLE / total;

		if (i == BACKEND_BOUND)
			fraction = get_last_fraction(fraction, remaining);
		fractions |= fraction << (METRIC_BITS * i);
		remaining -= fraction;
	}
	if (is_injected(cpu, &metrics_short))
		fractions &= ~BIT(find_last_bit(METRICS_BACKEND_BOUND));
	return is_core_in(intel_get_pmu_info(cpu)->core, CORE(ICL))
		       ? fractions
		       : fractions | compute_level2_metrics(fractions);
}

static enum access_result metrics_rdmsr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	return msr == MSR_PERF_METRICS ? return_msr_value(value, read_metrics(cpu, self)) : UNHANDLED;
}

static enum access_result metrics_rdpmc(struct cpu *cpu, void *self, u32 index, u64 *value)
{
	return index == RDPMC_METRICS ? return_msr_value(value, read_metrics(cpu, self)) : UNHANDLED;
}

/*
 * Software must restore fixed counter 3 before PERF_METRICS, because the fractions are scaled by that
 * counter.
 */
static enum access_result metrics_wrmsr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct metrics *metrics = self;
	u64 slots;

	if (msr != MSR_PERF_METRICS)
		return UNHANDLED;
	if (!value && is_injected(cpu, &metrics_keep))
		return HANDLED;
	update_metrics(cpu, metrics);
	slots = counter_read(cpu, FIXED_COUNTER(FIXED_SLOTS), VIA_MSR);
	for (enum metric i = 0; i < METRIC_COUNT; i++)
		metrics->slots[i] = (u8)(value >> (METRIC_BITS * i)) * slots / METRICS_WHOLE;
	return HANDLED;
}

UNIT(intel_metrics, .size = sizeof(struct metrics), .applies = has_metrics, .rdmsr = metrics_rdmsr,
     .wrmsr = metrics_wrmsr, .rdpmc = metrics_rdpmc);

REQUIRE_FOR_FILE(has_metrics(cpu), "Intel's PERF_METRICS");
