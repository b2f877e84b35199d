/*
 * Tests of event multiplexing. Events are counted only in ring 3, so interrupt handlers add nothing. The
 * sibling thread is idle, because scaling by time requires constant throughput.
 */
#include "harness/measurement.h"
#include "lib/number.h"
#include "measure/multiplex.h"
#include "pmu/event_plan.h"
#include "suites/common/count_symptom.h"
#include "workloads/workloads.h"

#define SOURCE_MUX "Linux perf_event_open(2), Reading results: time_enabled and time_running"

#define MAX_ATTEMPTS	   7
#define MILLION		   1000000
#define ESTIMATE_DIVISOR   100 /* Estimates must be within 1/100 of the expected count. */
#define THROUGHPUT_DIVISOR 225 /* Twice 1/225 keeps a ratio within 1/100. */
DERIVED_BOUND(scaled_count,
	      "Within 1% of the exact count: the run is used only if each event's share of the time "
	      "is within 1/225 of its share of the iterations");

struct mux_state {
	struct schedule schedule;
	enum event_id event[MAX_EVENTS];
	const struct erratum *workaround[MAX_EVENTS];
};

/*
 * Adds `event` to the schedule with the same erratum workarounds as a user's event would get. Returns false
 * if the schedule is full or the CPU cannot count the event.
 */
static bool add_event(struct test *t, struct mux_state *mux, enum event_id event)
{
	struct event_spec spec = make_counting_spec(event, EVTSEL_USR);
	unsigned index = mux->schedule.count;
	struct event_plan plan;
	TEXT(ignored_error, 1);

	if (index == MAX_EVENTS || !event_plan_build(&spec, t->pmu, &plan, &ignored_error))
		return false;
	mux->schedule.constraints[index] = plan.constraint;
	mux->event[index] = event;
	mux->workaround[index] = plan.workaround;
	mux->schedule.count++;
	return true;
}

/* Adds `event` and restricts it to `counter`, unless an erratum workaround requires another counter. */
static void add_pinned_event(struct test *t, struct mux_state *mux, enum event_id event, unsigned counter)
{
	struct event_constraint *constraint = &mux->schedule.constraints[mux->schedule.count];

	if (add_event(t, mux, event) && constraint->counters & BIT(counter))
		constraint->counters = BIT(counter);
}

static u64 get_abs_difference(u64 a, u64 b)
{
	return a > b ? a - b : b - a;
}

/*
 * Returns true if each event's share of the time matches its share of the iterations. A mismatch is not a PMU
 * defect.
 */
static bool is_throughput_steady(const struct schedule *schedule)
{
	for (const struct event_totals *totals = schedule->totals;
	     totals < schedule->totals + schedule->count; totals++) {
		u64 expected_time =
			mul_div_u64(schedule->time_enabled, totals->iterations, schedule->iterations);

		if (get_abs_difference(totals->time_running, expected_time) >
		    expected_time / THROUGHPUT_DIVISOR)
			return false;
	}
	return true;
}

/*
 * Multiplexes the events of `mux` over `workload`, and repeats while the throughput is unsteady. Each repeat
 * doubles either the number of time slices, which averages out noise, or their length, which amortizes the
 * switching cost. Returns false if the test is inconclusive.
 */
static bool run_multiplexed(struct test *t, struct mux_state *mux, const struct workload *workload)
{
	const struct work work = make_work(workload, 3, test_get_workload_data(t));
	const struct schedule initial = mux->schedule;
	u64 slice_count = select_by_effort(t, 20, 100) * initial.count,
	    slice_iterations = select_by_effort(t, 1000, 20000), disturbed = 0, attempt = 0;

	work.run(&work, slice_iterations, NULL);
	for (; attempt < MAX_ATTEMPTS && disturbed < slice_count / 4; attempt++) {
		mux->schedule = initial;
		disturbed = count_multiplexed(t->pmu, &mux->schedule, &work, slice_count * slice_iterations,
					      slice_iterations);
		if (is_throughput_steady(&mux->schedule))
			return true;
		if (attempt % 2)
			slice_iterations *= 2;
		else
			slice_count *= 2;
	}
	mark_inconclusive(t,
			  "time_running differed from its expected share by more than 1/%u in %lu attempts",
			  THROUGHPUT_DIVISOR, attempt);
	return false;
}

static u64 get_estimate(const struct mux_state *mux, unsigned index)
{
	u64 estimate = 0;

	schedule_estimate_count(&mux->schedule, index, &estimate);
	return estimate;
}

/* Checks `observed`, which is proportional to the count of the event at `index`, against `expected`. */
static void expect_within_tolerance(struct test *t, const char *check, const struct schedule *schedule,
				    unsigned index, u64 observed, u64 expected)
{
	u64 min = expected - expected / ESTIMATE_DIVISOR, max = expected + expected / ESTIMATE_DIVISOR;

	if (!report_known_count(t, schedule->constraints[index].select, schedule->totals[index].counters,
				observed, min, max))
		expect_between(t, check, observed, min, max, &scaled_count_bound);
}

static void expect_estimates(struct test *t, const struct mux_state *mux, const struct workload *workload)
{
	const struct schedule *schedule = &mux->schedule;

	for (unsigned index = 0; index < schedule->count; index++) {
		const struct event_totals *totals = &schedule->totals[index];

		set_check_context(t, "event=%s", event_get_name(mux->event[index]));
		add_failure_detail(
			t, "select=0x%lx counters=0x%lx counted=%lu time_running=%lu time_enabled=%lu",
			schedule->constraints[index].select | EVTSEL_EN, totals->counters,
			event_totals_get_count(totals), totals->time_running, schedule->time_enabled);
		expect_within_tolerance(t, "estimate", schedule, index, get_estimate(mux, index),
					schedule->iterations *
						workload->events_per_iteration[mux->event[index]]);
	}
}

/* Records each event's metrics. An event that is scheduled more than once is recorded only the first time. */
static void record_events(struct test *t, const struct mux_state *mux)
{
	u64 recorded_events = 0;

	record_mean(t, "events", mux->schedule.count);
	for (unsigned index = 0; index < mux->schedule.count; index++) {
		if (recorded_events & BIT(mux->event[index]))
			continue;
		recorded_events |= BIT(mux->event[index]);
		select_metric_row(t, "%s", event_get_name(mux->event[index]));
		record_ratio(t, "running", mux->schedule.totals[index].time_running,
			     mux->schedule.time_enabled);
		record_ratio(t, "scaled_per_iteration", get_estimate(mux, index), mux->schedule.iterations);
		if (mux->workaround[index])
			record_string(t, "workaround", mux->workaround[index]->id);
	}
}

/*
 * The workaround for erratum 1292 restricts both events to counter 2. The test restricts them to one counter
 * on other CPUs too.
 */
TEST(mux, taken_ratio,
     "The ratio of taken branches to branches is within 1% when each is counted half the time",
     .requirement = require_counters, .source = SOURCE_MUX, .needs_idle_sibling = true)
{
	enum { TAKEN, BRANCHES };
	const struct workload *workload = &mixed_workload;
	struct mux_state mux = { 0 };
	struct event_constraint *constraint = mux.schedule.constraints;

	skip_unless_countable(t, EV_TAKEN);
	skip_unless_countable(t, EV_BRANCHES);
	add_event(t, &mux, EV_TAKEN);
	add_event(t, &mux, EV_BRANCHES);
	constraint[TAKEN].counters = constraint[BRANCHES].counters =
		BIT(find_first_bit(constraint[TAKEN].counters & constraint[BRANCHES].counters));
	if (!run_multiplexed(t, &mux, workload))
		return;

	u64 taken = get_estimate(&mux, TAKEN), branches = get_estimate(&mux, BRANCHES);

	record_ratio(t, "taken_ratio", taken, branches);
	record_events(t, &mux);
	add_failure_detail(t, "taken=%lu branches=%lu", taken, branches);
	expect_within_tolerance(t, "ratio_ppm", &mux.schedule, TAKEN, mul_div_u64(taken, MILLION, branches),
				mul_div_u64(workload->events_per_iteration[EV_TAKEN], MILLION,
					    workload->events_per_iteration[EV_BRANCHES]));
	expect_estimates(t, &mux, workload);
}

TEST(mux, rotation, "With more events than counters, each estimate is within 1%",
     .requirement = require_counters, .source = SOURCE_MUX, .needs_idle_sibling = true)
{
	static const enum event_id events[] = { EV_INSTRUCTIONS, EV_BRANCHES, EV_TAKEN, EV_CONDITIONAL,
						EV_RETURNS };
	unsigned event_count = count_bits(t->pmu->usable & GENERAL_COUNTERS) + 3;
	struct mux_state mux = { 0 };

	skip_unless_countable(t, EV_INSTRUCTIONS);
	for (unsigned i = 0; mux.schedule.count < min_u64(event_count, MAX_EVENTS); i++)
		add_event(t, &mux, events[i % ARRAY_SIZE(events)]);
	if (!run_multiplexed(t, &mux, &mixed_workload))
		return;
	record_events(t, &mux);
	expect_estimates(t, &mux, &mixed_workload);
}

TEST(mux, pairs, "Counters alternate between merged pairs and single events, and each estimate is within 1%",
     .requirement = require_counter_pairs, .source = SOURCE_MUX, .needs_idle_sibling = true)
{
	struct mux_state mux = { 0 };

	for_each_counter(even, get_usable_pairs(t->pmu))
		add_pinned_event(t, &mux, EV_FLOPS, even);
	for_each_counter(counter, t->pmu->usable)
		add_pinned_event(t, &mux, EV_CONDITIONAL, counter);
	if (!run_multiplexed(t, &mux, &flops_workload))
		return;
	record_events(t, &mux);
	expect_estimates(t, &mux, &flops_workload);
}
