/* Checks that each counter overflow raises exactly one NMI, and that no NMI precedes its overflow. */
#include "cpu/apic.h"
#include "suites/overflow/overflow.h"

#define MAX_LOST_NMIS 3

#define PERIOD_STAGGER 32768 /* events; exceeds the largest published skid */

ESTIMATED_BOUND(overflow_timeout, NO_GROSS_LIMIT,
		"An NMI arrives within 2,000,000 events of its overflow, or it counts as lost: skid "
		"has no documented limit, and 30,000 events were reported");
DERIVED_BOUND(loop_instructions, "At least 1 instruction per iteration of the workload");

static void save_skid(struct sample_source *source, const struct sample *sample)
{
	const struct overflow_sample *overflow = sample->raw;

	*(u64 *)source->context = overflow->skid;
}

TEST(overflow, delivery, "Every overflow raises an NMI, with any skid", .requirement = require_counters,
     .source = SOURCE_OVERFLOW)
{
	u64 counters = get_overflow_counters(t), skid;
	u64 trials = div_round_up(select_by_effort(t, 600, 100000), count_bits(counters) + !counters);
	struct sampler sampler = { .source = make_sample_source(&overflow_ops, save_skid, &skid) };
	struct histogram skids = { 0 };

	for_each_counter(counter, counters) {
		struct counter_config config = make_any_event_config(t->pmu, BIT(counter), EVTSEL_ALL_RINGS);
		u64 lost = 0, trial = 0;
		bool always_wrapped = true;

		for (; trial < trials && lost < MAX_LOST_NMIS; trial++) {
			if (!run_single_overflow(t, &sampler, &config,
						 SHORT_PERIOD + test_get_random(t) % SHORT_PERIOD)) {
				lost++;
				always_wrapped &= has_counted_past_zero(t->pmu, counter);
			} else if (config.event[counter] == EV_INSTRUCTIONS) {
				histogram_add(&skids, skid);
				record_min(t, "skid_min", skid);
				record_mean(t, "skid_mean", skid);
				record_max(t, "skid_max", skid);
			}
		}
		record_sum(t, "overflows", trial);

		/*
		 * Erratum 1023 loses the interrupt of a counter that wrapped. It does not stop the counter.
		 */
		if (lost && can_lose_interrupts(t->pmu, &config) && always_wrapped) {
			expect_erratum(t, AMD_1023, lost, trial, "overflows");
			continue;
		}
		set_config_context(t, &config, counter);
		add_failure_detail(t, "last_count=0x%lx", counter_read(t->pmu, counter));
		expect_equal(t, "nmis", trial - lost, trial);
	}
	record_histogram(t, "skid", "instructions", &skids);
}

/*
 * Runs a short workload twice. The first run measures each counter's count, and the second samples with a
 * period of that count plus `period_offset`. The sampler is still armed on return.
 */
static void run_to_overflow_boundary(struct test *t, struct sampler *sampler, u64 counters, s64 period_offset)
{
	const struct workload_run run = { .workload = &countdown_workload, .iterations = SHORT_PERIOD };
	struct counter_config config = make_config(t->pmu, counters, EV_INSTRUCTIONS, EVTSEL_ALL_RINGS);
	struct counts counts;

	count_window(t->pmu, &config, &run, &counts);
	for_each_counter(counter, config.counters) {
		if (counts.values[counter] < SHORT_PERIOD)
			set_config_context(t, &config, counter);
		expect_at_least(t, "count", counts.values[counter], SHORT_PERIOD, &loop_instructions_bound);
		sampler->period[counter] =
			min_u64(max_u64(counts.values[counter], SHORT_PERIOD) + period_offset, MAX_PERIOD);
	}
	clear_check_context(t);
	sampler->one_shot = true;
	sample_source_start(&sampler->source, t->pmu, &config);
	run_workload_in_window(&run, sampler->source.window);
}

/*
 * Stops each counter of the mask at t->peer_data one event before it overflows. If an SMI makes a counter
 * overflow anyway, the sampler claims its NMI and its status bit is not checked.
 */
static void stop_before_overflow(struct test *t)
{
	struct sampler sampler = { .source = make_sample_source(&overflow_ops, NULL, NULL) };
	const struct pmu *pmu = t->pmu;

	run_to_overflow_boundary(t, &sampler, *(const u64 *)t->peer_data, 1);

	u64 status = pmu->global_status ? rdmsr(pmu->global_status) : 0;

	nmi_wait_for_change(&nmi_get_stats()->unknown, nmi_get_stats()->unknown);
	sample_source_stop(&sampler.source);

	for_each_counter(counter, sampler.config.counters) {
		u64 value = counter_read(pmu, counter);

		if (counter_has_wrapped(pmu, counter, value))
			continue;
		record_sum(t, "stopped_at_all_ones", value == pmu->counter[counter].mask);
		set_config_context(t, &sampler.config, counter);
		add_failure_detail(t, "count=0x%lx", value);
		if (pmu->global_status)
			expect_bits(t, "status", (status | sampler.unwrapped_counters) & BIT(counter), 0);
	}
	clear_check_context(t);
}

TEST(overflow, early, "A counter that stops at all ones raises no NMI and sets no status",
     .requirement = require_counters, .source = SOURCE_OVERFLOW)
{
	u64 *counters = TEST_ALLOC(t, u64);

	skip_unless_countable(t, EV_INSTRUCTIONS);

	*counters = t->pmu->usable & ~report_stuck_status(t);
	t->peer_data = counters;
	expect_no_unknown_nmis(t, "early_nmis", stop_before_overflow, select_by_effort(t, 3, 1000));
}

static void stop_after_overflow(struct test *t)
{
	for_each_counter(counter, get_event_counters(t->pmu, EV_INSTRUCTIONS)) {
		struct sampler sampler = { .source = make_sample_source(&overflow_ops, NULL, NULL) };

		run_to_overflow_boundary(t, &sampler, BIT(counter), -(s64)(2 + test_get_random(t) % 8));

		bool in_flight = !sampler.handled_count;

		sample_source_stop(&sampler.source);
		record_sum(t, "overflows", sampler.handled_count || sampler.unhandled_counters);
		record_sum(t, "nmis_after_stop", in_flight && sampler.handled_count);
		record_sum(t, "nmis_withdrawn", sampler.unhandled_counters != 0);
	}
}

/* The vendors do not document whether a pending NMI is delivered after its counter is stopped. */
TEST(overflow, in_flight, "A counter that is stopped with its NMI in flight raises at most one NMI",
     .requirement = require_counters, .source = SOURCE_OVERFLOW)
{
	u64 window_count = select_by_effort(t, 4, 1000), initial_nmis = nmi_get_stats()->unknown;
	struct symptom symptom = { .field = FIELD_PMI,
				   .effect = EFFECT_EXCESS,
				   .conditions = WHEN_DISABLED_AT_OVERFLOW,
				   .error = 1,
				   .total = window_count,
				   .unit = "windows" };

	skip_unless_countable(t, EV_INSTRUCTIONS);
	if (!erratum_explain(t->pmu, &symptom)) {
		expect_no_unknown_nmis(t, "extra_nmis", stop_after_overflow, window_count);
		return;
	}

	/*
	 * This stimulus is the trigger of an erratum that repeats PMIs, so their source need not be proven.
	 */
	for (u64 i = 0; i < window_count; i++)
		stop_after_overflow(t);
	symptom.error = nmi_get_stats()->unknown - initial_nmis;
	expect_no_symptom(t, "extra_nmis", &symptom);
}

/* Samples on each counter separately, checks LVTPC, and accumulates the NMI count of each counter. */
static void sample_each_counter(struct test *t)
{
	struct counts *nmis = t->peer_data;
	const struct workload_run run = { .workload = &countdown_workload,
					  .iterations = 8 * 4096,
					  .ring = 3 };

	for_each_counter(counter, get_select_counters(t->pmu, EV_INSTRUCTIONS, EVTSEL_USR)) {
		struct counter_config config = make_config(t->pmu, BIT(counter), EV_INSTRUCTIONS, EVTSEL_USR);
		struct sampler sampler = { .source = make_sample_source(&overflow_ops, NULL, NULL) };

		sampler.period[counter] = 4096;
		sample_source_start(&sampler.source, t->pmu, &config);
		run_workload_in_window(&run, sampler.source.window);

		/*
		 * Intel CPUs mask LVTPC on each delivery, and the handler unmasks it. AMD CPUs never mask it.
		 */
		u32 lvtpc = apic_read(APIC_LVTPC);

		if (lvtpc & LVT_MASKED) {
			nmi_wait_for_change(&sampler.handled_count, sampler.handled_count);
			lvtpc = apic_read(APIC_LVTPC);
		}
		sample_source_stop(&sampler.source);

		set_counter_context(t, counter);
		add_failure_detail(t, "nmis=%lu", sampler.handled_count);
		expect_bits(t, "lvtpc", lvtpc & (LVT_MASKED | LVT_DELIVERY), LVT_NMI);
		record_sum(t, "nmis", sampler.handled_count);
		nmis->values[counter] += sampler.handled_count;
	}
	clear_check_context(t);
}

/*
 * Arms all counters with staggered periods. An NMI that handled several overflows would leave further NMIs
 * expected, which would hide a spurious one.
 */
static void run_staggered_overflows(struct test *t)
{
	struct counter_config config = make_config(t->pmu, t->pmu->usable, EV_INSTRUCTIONS, EVTSEL_USR);
	struct sampler sampler = { .source = make_sample_source(&overflow_ops, NULL, NULL),
				   .one_shot = true };
	u64 events = PERIOD_STAGGER;

	for_each_counter(counter, config.counters) {
		sampler.period[counter] = events;
		events += PERIOD_STAGGER;
	}

	const struct workload_run run = {
		.workload = &countdown_workload,
		.iterations = events / countdown_workload.events_per_iteration[EV_INSTRUCTIONS],
		.ring = 3
	};

	sample_source_start(&sampler.source, t->pmu, &config);
	run_workload_in_window(&run, sampler.source.window);
	sample_source_stop(&sampler.source);
}

TEST(overflow, spurious, "Sampling raises no NMI without an overflow, and leaves LVTPC unmasked",
     .requirement = require_counters, .source = SOURCE_OVERFLOW)
{
	struct counts *nmis = TEST_ALLOC(t, struct counts);

	skip_unless_countable(t, EV_INSTRUCTIONS);

	t->peer_data = nmis;
	expect_no_unknown_nmis(t, "unknown_nmis", sample_each_counter, select_by_effort(t, 8, 1000));
	expect_no_unknown_nmis(t, "unknown_nmis_with_all_armed", run_staggered_overflows,
			       select_by_effort(t, 2, 1000));
	for_each_counter(counter, get_select_counters(t->pmu, EV_INSTRUCTIONS, EVTSEL_USR)) {
		set_counter_context(t, counter);
		expect_nonzero(t, "nmis", nmis->values[counter]);
	}
}

static void overflow_each_counter(struct test *t, u32 lvtpc, u64 flags)
{
	for_each_counter(counter, get_overflow_counters(t)) {
		apic_write(APIC_LVTPC, lvtpc);
		run_unhandled_overflow(t, counter, flags);

		set_counter_context(t, counter);
		add_failure_detail(t, "count=0x%lx", counter_read(t->pmu, counter));
		expect_that(t, "wrapped", has_counted_past_zero(t->pmu, counter), "yes", "no");
	}
	nmi_wait_for_change(&nmi_get_stats()->unknown, nmi_get_stats()->unknown);
	pmu_clear_status(t->pmu);
	clear_check_context(t);
}

static void run_masked_overflows(struct test *t)
{
	overflow_each_counter(t, LVT_NMI | LVT_MASKED, EVTSEL_INT);
}

TEST(overflow, masked, "An overflow raises no NMI while LVTPC is masked", .requirement = require_counters,
     .source = SOURCE_OVERFLOW)
{
	expect_no_unknown_nmis(t, "masked_nmis", run_masked_overflows, select_by_effort(t, 2, 1000));
	record_sum(t, "held_until_unmasked", flush_pending_nmi());
}

static void run_overflows_without_int(struct test *t)
{
	overflow_each_counter(t, LVT_NMI, 0);
}

TEST(overflow, silent, "A counter without its interrupt bit wraps, and raises no NMI",
     .requirement = require_counters, .source = SOURCE_OVERFLOW)
{
	expect_no_unknown_nmis(t, "unasked_nmis", run_overflows_without_int, select_by_effort(t, 2, 1000));
}
