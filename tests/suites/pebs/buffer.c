/* These tests check when PEBS writes a record and when it raises an interrupt. */
#include "pmu/intel/regs.h"
#include "suites/common/count_symptom.h"
#include "suites/pebs/collect.h"

#define PERIODS 12

DERIVED_BOUND(pebs_since_reload,
	      "A reloaded counter has counted at least 1 event, and no more than followed the overflow");
DOCUMENTED_BOUND(
	pebs_capacity,
	"Records fill the buffer, except that the last slot may stay empty if it ends at the absolute maximum: Intel SDM vol. 3, DS Save Area");
/*
 * The run ends with the counter armed. A record from outside the workload was written when it was disabled.
 */
static void expect_no_early_record(struct test *t, const struct pebs_run_config *run_config,
				   const struct pebs_records *result)
{
	struct symptom symptom = make_record_symptom(run_config, result, FIELD_PEBS_RECORDS, EFFECT_EXCESS);

	symptom.conditions |= WHEN_DISABLED;
	symptom.error = count_outside_records(result, run_config->workload);
	expect_equal(t, "early_records",
		     result->records - (report_known_symptom(t, &symptom) ? symptom.error : 0), 0);
}

TEST(pebs, trigger, "An overflow arms PEBS, and a later event writes one record and reloads the counter",
     .requirement = require_pebs, .source = SOURCE_PEBS)
{
	struct pebs_run_config run_config = make_branch_run_config(t, 0);
	u64 mask = t->pmu->counter[run_config.counter].mask;
	const struct pebs_records *result;

	run_config.period = 4 * PEBS_PERIOD;
	run_config.initial_period = PEBS_PERIOD;

	/* If the overflowing event itself may be recorded, stop PEBS_LAG events before the overflow. */
	run_config.iterations = pebs_has_arming_delay(t->pmu) ? PEBS_PERIOD : PEBS_PERIOD - PEBS_LAG;
	result = collect_records(t, &run_config);
	if (result)
		expect_no_early_record(t, &run_config, result);

	run_config.iterations = PEBS_PERIOD + 2 * PEBS_LAG;
	result = collect_records(t, &run_config);
	if (!result || !expect_equal(t, "records", result->records, 1))
		return;
	expect_bits(t, "status_after", result->status & BIT(run_config.counter), 0);
	expect_between(t, "since_reload", (result->count + run_config.period) & mask, 1, 3 * PEBS_LAG,
		       &pebs_since_reload_bound);
}

/*
 * Returns whether `counter` records the overflowing event itself (PDist). A guest cannot determine which
 * physical counter it uses.
 */
static bool has_precise_distribution(const struct cpu_info *cpu_info, unsigned counter)
{
	if (cpu_info->hypervisor)
		return false;
	if (core_is_between(cpu_info, CORE_GOLDEN_COVE, CORE_REDWOOD_COVE))
		return counter == 0;
	return cpu_info->core == CORE_LION_COVE && counter <= 1;
}

/* Checks the distance between records. RDI holds the remaining iterations, which locates each record. */
static void expect_gaps(struct test *t, const struct pebs_run_config *run_config,
			const struct pebs_records *result)
{
	bool is_exact = has_precise_distribution(&t->pmu->cpu_info, run_config->counter);
	u64 min_gap = UINT64_MAX, max_gap = 0;

	for (u64 i = 1; i < count_loop_records(result); i++) {
		u64 gap = result->samples[i - 1].gprs.rdi - result->samples[i].gprs.rdi;

		min_gap = min_u64(min_gap, gap);
		max_gap = max_u64(max_gap, gap);
	}
	if (!expect_at_least(t, "least_gap", min_gap, run_config->period + pebs_has_arming_delay(t->pmu),
			     &pebs_period_bound) ||
	    !expect_at_most(t, "least_gap", min_gap, run_config->period + (is_exact ? 0 : PEBS_LAG / 2),
			    is_exact ? &pebs_period_bound : &pebs_lag_bound))
		return;
	expect_at_most(t, "most_gap", max_gap, run_config->period + 1 + PEBS_LAG, &pebs_lag_bound);
	record_min(t, "least_lag", min_gap - run_config->period);
	record_max(t, "most_lag", max_gap - run_config->period);
}

TEST(pebs, period, "On every counter, records come one reset value apart", .requirement = require_pebs,
     .source = SOURCE_PEBS)
{
	struct pebs_run_config run_config =
		make_branch_run_config(t, select_by_effort(t, 4 * PERIODS, MAX_COLLECTED_RECORDS - 8));

	run_config.period++; /* This sets the low bits of the reset value. */

	for_each_counter(counter, get_precise_counters(t->pmu, run_config.event)) {
		const struct pebs_records *result;

		run_config.counter = counter;
		result = collect_records(t, &run_config);
		if (!result)
			return;
		if (expect_records(t, result->records, run_config.iterations, run_config.period, PEBS_LAG) &&
		    pebs_has_registers(t->pmu))
			expect_gaps(t, &run_config, result);
		test_free_from(t, result);
	}
}

static const char *require_fixed_pebs(const struct pmu *pmu)
{
	REQUIRE_MET(require_pebs(pmu));
	REQUIRE(get_precise_counters(pmu, EV_INSTRUCTIONS) & FIXED_COUNTERS, "needs PEBS on fixed counter 0");
	return NULL;
}

TEST(pebs, fixed_counter,
     "Fixed counter 0 writes records, and reloads from its own reset field in the debug store",
     .requirement = require_fixed_pebs, .source = SOURCE_PEBS)
{
	u64 instructions_per_iteration = signed_workload.events_per_iteration[EV_INSTRUCTIONS];
	struct pebs_run_config run_config = make_branch_run_config(t, PERIODS);
	const struct pebs_records *result;

	run_config.counter = FIXED(FIXED_INSTRUCTIONS);
	run_config.event = EV_INSTRUCTIONS;
	run_config.period *= instructions_per_iteration;
	result = collect_records(t, &run_config);
	if (result &&
	    expect_records(t, result->records, run_config.iterations * instructions_per_iteration,
			   run_config.period, PEBS_LAG * instructions_per_iteration) &&
	    t->pmu->intel.pebs_adaptive)
		expect_bits(t, "groups", result->samples[0].groups, run_config.groups);
}

TEST(pebs, reset_zero, "With a reset value of 0, the counter continues from 0 and writes no further record",
     .requirement = require_pebs, .source = SOURCE_PEBS)
{
	struct pebs_run_config run_config = make_branch_run_config(t, 4);
	u64 remaining_events = run_config.iterations - PEBS_PERIOD;
	const struct pebs_records *result;

	run_config.one_shot = true;
	result = collect_records(t, &run_config);
	if (!result)
		return;
	expect_equal(t, "records", result->records, 1);
	expect_between(t, "since_reload", result->count, remaining_events - PEBS_LAG - 1,
		       remaining_events + PEBS_LAG, &pebs_lag_bound);
}

/*
 * One SDM passage defines the absolute maximum as the end of the last record, and another as one byte beyond
 * it. A CPU may leave the last slot empty under the first definition, but not under the second.
 */
TEST(pebs, maximum, "Recording stops at the absolute maximum, and no sooner", .requirement = require_pebs,
     .source = SOURCE_PEBS)
{
	struct pebs_run_config run_config = make_branch_run_config(t, PERIODS);
	const struct pebs_records *result;

	run_config.capacity = PERIODS / 2;
	result = collect_records(t, &run_config);
	if (!result)
		return;
	expect_between(t, "records", result->records, run_config.capacity - 1, run_config.capacity,
		       &pebs_capacity_bound);
	expect_equal(t, "bytes_past_maximum", result->corrupt_bytes, 0);

	struct symptom symptom = make_record_symptom(&run_config, result, FIELD_PMI, EFFECT_EXCESS);

	/* On a CPU without the erratum these PMIs are not claimed, and fail the harness's pmu_nmis check. */
	symptom.conditions |= WHEN_BUFFER_FULL;
	symptom.error = result->full_buffer_pmis;
	report_known_symptom(t, &symptom);

	run_config.padding_bytes = 1;
	result = collect_records(t, &run_config);
	if (result)
		expect_at_least(t, "records_that_fit", result->records, run_config.capacity,
				&pebs_capacity_bound);
}

/* Generates one record at a time. Returns the number of records at the NMI, or 0 if no NMI arrived. */
static u64 count_records_until_nmi(struct test *t, unsigned threshold)
{
	struct pebs_run_config run_config = make_branch_run_config(t, 1);
	struct workload_run run = make_pebs_workload_run(t, &run_config);
	struct pebs pebs = { .source = make_sample_source(&pebs_ops, NULL, NULL), .threshold = threshold };
	struct counter_config config = make_pebs_counter_config(t, &run_config);

	pebs.period[run_config.counter] = run_config.period;
	set_config_context(t, &config, run_config.counter);
	append_check_context(t, "threshold=%u", threshold);

	rearm_pebs(t, &pebs, &config);
	for (unsigned i = 0; i < threshold + 4 && !pebs.interrupts; i++) {
		counter_write(t->pmu, run_config.counter, -run_config.period);
		run_workload_in_window(&run, pebs.source.window);
		sample_source_drain(&pebs.source);
	}
	sample_source_stop(&pebs.source);
	return pebs.max_records_per_nmi;
}

TEST(pebs, threshold, "The record that reaches the threshold raises an NMI, and no earlier one does",
     .requirement = require_pebs, .source = SOURCE_PEBS)
{
	static const unsigned thresholds[] = { 1, 2, 9 };

	for (unsigned i = 0; i < ARRAY_SIZE(thresholds); i++) {
		u64 records = count_records_until_nmi(t, thresholds[i]);

		expect_equal(t, "records_at_nmi", records, thresholds[i]);
	}
}

static void run_pebs_sampling(struct test *t)
{
	struct pebs_run_config run_config = make_branch_run_config(t, 4 * PERIODS);
	struct workload_run run = make_pebs_workload_run(t, &run_config);
	struct pebs pebs = { .source = make_sample_source(&pebs_ops, NULL, NULL), .threshold = 1 };
	struct counter_config config = make_pebs_counter_config(t, &run_config);
	struct disturbance_detector detector;

	pebs.period[run_config.counter] = 4 * run_config.period;
	detector_init(&detector, t->pmu, &config, OWN_NMIS_UNLIMITED);
	rearm_pebs(t, &pebs, &config);
	run_workload_in_window(&run, pebs.source.window);
	sample_source_stop(&pebs.source);
	detector_stop(&detector);
	if (!pebs.records && detector_has_smi(&detector))
		mark_inconclusive(t, "a run with an SMI wrote 0 records, and at least 1 is required");
	else
		expect_nonzero(t, "records", pebs.records);
	record_sum(t, "interrupts", pebs.interrupts);
}

TEST(pebs, spurious, "PEBS raises no NMI that its status bit does not explain", .requirement = require_pebs,
     .source = SOURCE_PEBS)
{
	expect_no_unknown_nmis(t, "unknown_nmis", run_pebs_sampling, select_by_effort(t, 4, 400));
}

/* Holds the configuration and the results of a run with one PEBS counter and one overflowing counter. */
struct shared_nmi_run {
	struct test *t;
	struct pebs_run_config run_config;
	unsigned overflow_counter;
	struct counter_config config;
	struct pebs pebs;
	u64 last_record_nmi; /* value of nmi_get_count() at the last PEBS record */
	u64 shared_nmis;     /* NMIs that handled both a record and an overflow */
};

static void on_shared_overflow(struct sample_source *source, const struct sample *sample)
{
	struct shared_nmi_run *shared = source->context;

	(void)sample;
	shared->shared_nmis += shared->last_record_nmi == nmi_get_count();
}

static void on_shared_record(struct sample_source *source, const struct sample *sample)
{
	struct shared_nmi_run *shared = source->context;

	(void)sample;
	shared->last_record_nmi = nmi_get_count();
}

static const char *require_second_counter(const struct pmu *pmu)
{
	REQUIRE_MET(require_pebs(pmu));
	REQUIRE(count_bits(get_select_counters(pmu, EV_CONDITIONAL, EVTSEL_USR)) >= 2,
		"needs two counters of conditional branches");
	return NULL;
}

/*
 * Both counters count the same event and start together, so the first overflow and the first record nearly
 * coincide.
 */
static bool attempt_shared_nmi_run(struct disturbance_detector *detector, void *context)
{
	struct shared_nmi_run *shared = context;
	const struct pebs_run_config *run_config = &shared->run_config;
	struct test *t = shared->t;
	struct pebs *pebs = &shared->pebs;
	struct workload_run run = make_pebs_workload_run(t, run_config);

	shared->last_record_nmi = UINT64_MAX;
	shared->shared_nmis = 0;
	*pebs = (struct pebs){ .source = make_sample_source(&pebs_ops, on_shared_record, shared),
			       .sampler.source =
				       make_sample_source(&overflow_ops, on_shared_overflow, shared),
			       .threshold = 1 };
	pebs->period[run_config->counter] = run_config->period;
	pebs->sampler.period[shared->overflow_counter] = run_config->period;
	shared->config = make_pebs_counter_config(t, run_config);
	config_add_event(&shared->config, t->pmu, shared->overflow_counter, run_config->event, EVTSEL_USR);

	detector_init(detector, t->pmu, &shared->config, OWN_NMIS_UNLIMITED);
	rearm_pebs(t, pebs, &shared->config);
	run_workload_in_window(&run, pebs->source.window);
	sample_source_stop(&pebs->source);
	return true;
}

static void expect_no_lost_events(struct test *t, const struct shared_nmi_run *shared)
{
	const struct pebs_run_config *run_config = &shared->run_config;
	const struct pebs *pebs = &shared->pebs;
	u64 events = sampler_get_event_count(&pebs->sampler, shared->overflow_counter);
	struct symptom symptom = make_count_symptom(shared->config.select[shared->overflow_counter],
						    BIT(shared->overflow_counter), events,
						    run_config->iterations, run_config->iterations);

	set_config_context(t, &shared->config, run_config->counter);
	expect_records(t, pebs->attributed[run_config->counter], run_config->iterations, run_config->period,
		       8 * PEBS_LAG);
	set_config_context(t, &shared->config, shared->overflow_counter);
	symptom.conditions = WHEN_RING_CHANGE | WHEN_FAR_TRANSFER;
	if (!report_known_symptom(t, &symptom))
		expect_equal(t, "plain_events", events, run_config->iterations);
	expect_bits(t, "unserved", pebs->sampler.unhandled_counters, 0);
	record_sum(t, "records", pebs->records);
	record_sum(t, "overflows", pebs->sampler.overflows[shared->overflow_counter]);
	record_sum(t, "shared_nmis", shared->shared_nmis);
}

TEST(pebs, beside_overflow, "One NMI handles a PEBS record and a counter overflow, and neither loses events",
     .requirement = require_second_counter, .source = SOURCE_PEBS)
{
	struct shared_nmi_run shared = { .t = t, .run_config = make_branch_run_config(t, 4 * PERIODS) };

	shared.run_config.period *= 8;
	shared.overflow_counter =
		find_last_bit(get_select_counters(t->pmu, shared.run_config.event, EVTSEL_USR) &
			      ~BIT(shared.run_config.counter));
	for (u64 i = 0; i < select_by_effort(t, 4, 200); i++) {
		if (!run_until_clean(t, attempt_shared_nmi_run, &shared))
			return;
		expect_no_lost_events(t, &shared);
	}
}
