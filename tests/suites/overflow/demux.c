/*
 * Compares periodic sampling with exact counts. The counters count only in ring 3, so the handler adds no
 * events, and each reload preserves the skid. Therefore overflows * period + remainder must equal the
 * workload's event count.
 */
#include "suites/common/count_symptom.h"
#include "suites/overflow/overflow.h"

/*
 * Periods are small multiples of this unit, so some counters overflow together and every period exceeds the
 * largest known skid.
 */
#define PERIOD_UNIT 20000

/* A round whose count was inflated by an SMI or an erratum is repeated, up to this number of rounds. */
#define MAX_ROUNDS 12

#define STATUS_LAG 1000
ESTIMATED_BOUND(status_lag, 1000,
		"A status bit is set within 1,000 events of the wrap: no document gives the delay");

#define EVENTS_PER_NMI 4
ESTIMATED_BOUND(events_per_nmi, 400,
		"An NMI and its IRET add at most 4 branches or instructions in ring 3, and no "
		"conditional branch");

ESTIMATED_BOUND(interrupt_share, 300,
		"At least 1 interrupt per 3 overflows: skid is assumed to be under 2 periods of "
		"40,000 events");

struct sampling_round {
	struct sampler sampler;
	u64 nmis, interrupts[MAX_COUNTERS];
	/* largest count past the wrap that an NMI observed while the counter's status bit was clear */
	u64 status_lag[MAX_COUNTERS];
	u64 shared_nmis; /* NMIs that handled more than one counter */
};

static unsigned inspect_status(struct sampler *sampler, u64 status, const struct iret_frame *frame)
{
	struct sampling_round *round = sampler->source.context;
	u64 wrapped = 0;

	(void)frame;
	for_each_counter(counter, sampler->armed) {
		u64 value = counter_read(sampler->pmu, counter);

		if (!counter_has_wrapped(sampler->pmu, counter, value))
			continue;
		wrapped |= BIT(counter);
		if (!sampler->detects_by_sign_bit && !(status & BIT(counter)))
			round->status_lag[counter] = max_u64(round->status_lag[counter], value);
	}
	round->shared_nmis += count_bits(wrapped) > 1;
	return 0;
}

static void count_interrupt(struct sample_source *source, const struct sample *sample)
{
	struct sampling_round *round = source->context;

	round->interrupts[find_first_bit(sample->counters)]++;
}

struct experiment {
	struct counter_config config;
	struct workload_run run;
	bool by_top_bit;
	u64 stuck_status; /* counters whose status bit an erratum keeps set */
	u64 max_nmis;	  /* largest number of NMIs in one round */
	u64 period[MAX_COUNTERS];
	struct counts expected;
	struct counts min_counts;	  /* minimum over all rounds, less the events that NMIs may add */
	struct counts min_events_per_nmi; /* minimum excess per NMI over all rounds, rounded up */
	u64 exact_counters;		  /* counters that matched the expected count in at least one round */
};

/*
 * Fills `expected` and initializes `min_counts`. The ring transitions add the same events to every window, so
 * a window of one iteration measures them. Returns false if no undisturbed window was obtained.
 */
static bool measure_expected_counts(struct test *t, struct experiment *experiment)
{
	struct workload_run single_iteration = experiment->run;
	struct counts counts;

	single_iteration.iterations = 1;
	for_each_counter(counter, experiment->config.counters)
		experiment->expected.values[counter] = experiment->min_counts.values[counter] =
			experiment->min_events_per_nmi.values[counter] = UINT64_MAX;
	for (int trial = 0; trial < MIN_CLEAN_WINDOWS; trial++) {
		if (!measure_clean(t, &experiment->config, &single_iteration, &counts))
			return false;
		for_each_counter(counter, experiment->config.counters) {
			u64 remaining_events =
				(experiment->run.iterations - 1) *
				experiment->run.workload
					->events_per_iteration[experiment->config.event[counter]];

			experiment->expected.values[counter] =
				min_u64(experiment->expected.values[counter],
					counts.values[counter] + remaining_events);
		}
	}
	return true;
}

static void check_counter(struct test *t, struct experiment *experiment, const struct sampling_round *round,
			  unsigned counter)
{
	const struct sampler *sampler = &round->sampler;
	u64 events = sampler_get_event_count(sampler, counter),
	    expected = experiment->expected.values[counter];
	u64 expected_overflows = expected / experiment->period[counter];
	u64 tolerance =
		experiment->config.event[counter] == EV_CONDITIONAL ? 0 : EVENTS_PER_NMI * round->nmis;

	experiment->min_events_per_nmi.values[counter] =
		min_u64(experiment->min_events_per_nmi.values[counter],
			div_round_up(events - min_u64(events, expected), max_u64(round->nmis, 1)));
	if (events > expected)
		events = max_u64(events - tolerance, expected);
	experiment->min_counts.values[counter] = min_u64(experiment->min_counts.values[counter], events);
	if (events == expected)
		experiment->exact_counters |= BIT(counter);

	set_config_context(t, &experiment->config, counter);
	add_failure_detail(t, "period=%lu by=%s", experiment->period[counter],
			   experiment->by_top_bit ? "top_bit" : "status");
	expect_at_least(t, "interrupts", round->interrupts[counter], expected_overflows / 3,
			&interrupt_share_bound);
	if (!experiment->by_top_bit) {
		expect_bits(t, "named_without_overflow",
			    sampler->unwrapped_counters & BIT(counter) & ~experiment->stuck_status, 0);
		expect_at_most(t, "overflow_not_named", round->status_lag[counter], STATUS_LAG,
			       &status_lag_bound);
	}
	record_sum(t, "overflows", sampler->overflows[counter]);
}

static void sample_workload(struct test *t, const struct experiment *experiment, struct sampling_round *round)
{
	u64 nmis = nmi_get_count();

	*round = (struct sampling_round){ .sampler = { .detects_by_sign_bit = experiment->by_top_bit,
						       .on_nmi = inspect_status,
						       .source = make_sample_source(
							       &overflow_ops, count_interrupt, round) } };
	memcpy(round->sampler.period, experiment->period, sizeof(experiment->period));
	sample_source_start(&round->sampler.source, t->pmu, &experiment->config);
	run_workload_in_window(&experiment->run, round->sampler.source.window);
	sample_source_stop(&round->sampler.source);
	round->nmis = nmi_get_count() - nmis;
}

static void run_round(struct test *t, struct experiment *experiment)
{
	int attempts = can_lose_interrupts(t->pmu, &experiment->config) ? MAX_ROUNDS : 1;
	struct sampling_round round;

	/*
	 * A counter that lost its interrupt (erratum 1023) is not reloaded and raises no further NMI, so the
	 * round is repeated.
	 */
	do
		sample_workload(t, experiment, &round);
	while (round.sampler.unhandled_counters && --attempts);

	for_each_counter(counter, experiment->config.counters)
		check_counter(t, experiment, &round, counter);
	experiment->max_nmis = max_u64(experiment->max_nmis, round.nmis);
	record_sum(t, "nmis", round.nmis);
	record_sum(t, "shared_nmis", round.shared_nmis);
}

/* Returns true if SMIs cannot explain an excess that `counter` showed in every round. */
static bool is_excess_counter_defect(struct test *t, const struct experiment *experiment, unsigned counter)
{
	struct counter_config single_counter = experiment->config;
	struct workload_run run = experiment->run;
	struct trials trials[MAX_COUNTERS];

	if (experiment->exact_counters)
		return true;

	/*
	 * If windows of the same length are exact without sampling, at least one sampled window should have
	 * been exact too.
	 */
	single_counter.counters = BIT(counter);
	count_trials(t->pmu, &single_counter, &run, MIN_CLEAN_WINDOWS, trials);
	return trials[counter].single.window_count &&
	       trials[counter].single.min_count == experiment->expected.values[counter];
}

/* A deficit is never permitted. An excess is permitted only for the events that an NMI can add. */
static void check_total(struct test *t, const struct experiment *experiment, unsigned counter)
{
	u64 total = experiment->min_counts.values[counter], expected = experiment->expected.values[counter];
	bool is_exact = experiment->config.event[counter] == EV_CONDITIONAL;

	if (is_exact || total <= expected)
		expect_equal(t, "total", total, expected);
	if (!is_exact)
		expect_at_most(t, "events_per_nmi", experiment->min_events_per_nmi.values[counter],
			       EVENTS_PER_NMI, &events_per_nmi_bound);
}
/*
 * Returns true if an erratum explains the error in the total of `counter`. Each NMI leaves and enters ring 3.
 */
static bool report_known_total(struct test *t, const struct experiment *experiment, unsigned counter)
{
	u64 expected = experiment->expected.values[counter];
	struct symptom symptom =
		make_count_symptom(experiment->config.select[counter], BIT(counter),
				   experiment->min_counts.values[counter], expected, expected);

	symptom.conditions = WHEN_RING_CHANGE | WHEN_FAR_TRANSFER;
	symptom.trigger_count = 2 * (experiment->max_nmis + 1);
	return report_known_symptom(t, &symptom);
}

static void expect_sampled_totals(struct test *t, struct experiment *experiment)
{
	if (!measure_expected_counts(t, experiment))
		return;

	for (u64 round = 0; round < select_by_effort(t, 1, 200) ||
			    (experiment->exact_counters != experiment->config.counters && round < MAX_ROUNDS);
	     round++)
		run_round(t, experiment);

	for_each_counter(counter, experiment->config.counters) {
		if (report_known_total(t, experiment, counter) ||
		    check_sporadic_excess(t, "total", &experiment->config, counter, &experiment->run,
					  experiment->min_counts.values[counter],
					  experiment->expected.values[counter]))
			continue;
		if (experiment->min_counts.values[counter] > experiment->expected.values[counter] &&
		    !is_excess_counter_defect(t, experiment, counter)) {
			mark_inconclusive(
				t,
				"counter %lu counted at least %lu events (expected %lu), and no window without sampling was exact",
				counter, experiment->min_counts.values[counter],
				experiment->expected.values[counter]);
			continue;
		}
		set_config_context(t, &experiment->config, counter);
		add_failure_detail(t, "period=%lu by=%s", experiment->period[counter],
				   experiment->by_top_bit ? "top_bit" : "status");
		check_total(t, experiment, counter);
	}
}

static struct experiment make_experiment(const struct test *t, u64 counters, u64 period_units,
					 bool by_top_bit, u64 stuck_status)
{
	return (struct experiment){
		.config = make_deterministic_config(t->pmu, counters, EVTSEL_USR),
		.run = { .workload = &countdown_workload,
			 .iterations = period_units * PERIOD_UNIT + PERIOD_UNIT / 2,
			 .ring = 3 },
		.by_top_bit = by_top_bit,
		.stuck_status = stuck_status,
	};
}

TEST(overflow, reload, "A counter that is reloaded in every NMI keeps interrupting, and loses no event",
     .requirement = require_counters, .source = SOURCE_OVERFLOW)
{
	u64 stuck_status = report_stuck_status(t);

	for_each_counter(counter, make_deterministic_config(t->pmu, t->pmu->usable, EVTSEL_USR).counters) {
		struct experiment experiment =
			make_experiment(t, BIT(counter), 12, !t->pmu->global_status, stuck_status);

		experiment.period[counter] = 2 * PERIOD_UNIT - 1;
		expect_sampled_totals(t, &experiment);
	}
	set_skip_reason(t, "needs a counter for an exact event");
}

static void sample_all_counters(struct test *t, bool by_top_bit, u64 stuck_status)
{
	static const u8 multipliers[] = { 2, 3, 4, 2, 6, 5, 3 };
	struct experiment experiment = make_experiment(t, t->pmu->usable, 36, by_top_bit, stuck_status);
	u64 shift = test_get_random(t);

	for_each_counter(counter, experiment.config.counters)
		experiment.period[counter] =
			multipliers[(counter + shift) % ARRAY_SIZE(multipliers)] * PERIOD_UNIT;
	select_metric_row(t, by_top_bit ? "top_bit" : "status");
	expect_sampled_totals(t, &experiment);
}

TEST(overflow, demux,
     "With all counters sampling at once, every overflow is attributed to the correct counter",
     .requirement = require_counters, .source = SOURCE_OVERFLOW)
{
	u64 stuck_status = report_stuck_status(t);

	sample_all_counters(t, true, stuck_status);
	if (t->pmu->global_status)
		sample_all_counters(t, false, stuck_status);
	set_skip_reason(t, "needs a counter for an exact event");
}
