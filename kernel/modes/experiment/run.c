/* This test runs the experiment that the options describe. See docs/experiments.md. */
#include "cpu/memory.h"
#include "cpu/time.h"
#include "harness/measurement.h"
#include "harness/result.h"
#include "harness/runner.h"
#include "lib/number.h"
#include "modes/experiment/profile.h"
#include "nmi/nmi.h"

/* The slice count has many divisors, so that multiplexed events get equal shares. */
#define MIN_SLICE_COUNT 240

/* These durations are in TSC ticks. */
#define CALIBRATION_TICKS  100000
#define MAX_SLICE_TICKS	   3000000
#define QUICK_BUDGET_TICKS UINT64_C(100000000)
#define FULL_BUDGET_TICKS  UINT64_C(5000000000)

#define MAX_REPORTED_ENTRIES 10
#define LABEL_SIZE	     160

/*
 * Each CPU has one of these, inaccessible from ring 3. It also owns the strings that the metrics refer to
 * until they are printed.
 */
struct experiment_state {
	struct test *t;
	struct experiment experiment;
	struct event_plan plans[MAX_EVENTS];
	struct target target;
	struct run_limits limits;
	struct schedule schedule;
	void *source_storage; /* SAMPLE_SOURCE_MAX_SIZE bytes */
	u64 sampled;	      /* a mask of the events that have a profile */
	struct profile profiles[MAX_SAMPLED_EVENTS];
	char labels[MAX_EVENTS][LABEL_SIZE];
	char symbols[MAX_SAMPLED_EVENTS * MAX_REPORTED_ENTRIES][LABEL_SIZE];
	unsigned symbol_count;
};

_Static_assert(1 + MAX_EVENTS + MAX_SAMPLED_EVENTS * MAX_REPORTED_ENTRIES <= MAX_ROWS,
	       "MAX_ROWS must cover every event and histogram entry");

static struct experiment_state **states;

static bool parse_and_plan(struct experiment *experiment, struct event_plan *plans,
			   const struct boot_info *boot, const struct pmu *pmu, struct text *error)
{
	return experiment_parse(experiment, &boot->options, boot->workload, &pmu->cpu_info, error) &&
	       (experiment->workload || !reject_workload_file(boot, error)) &&
	       (require_counters(pmu) || experiment_plan(experiment, &boot->options, pmu, plans, error));
}

static bool is_experiment_invalid(const struct boot_info *boot, const struct pmu *pmu, struct text *error)
{
	struct experiment experiment;
	struct event_plan plans[MAX_EVENTS];

	return !parse_and_plan(&experiment, plans, boot, pmu, error);
}

static void prepare_experiment(void)
{
	const struct boot_info *boot = NULL;

	states = memory_alloc(get_cpu_count() * sizeof(void *), CACHE_LINE);
	for_each_cpu(cpu, runner_get_active_cpus()) {
		states[cpu->index] = memory_alloc(sizeof(struct experiment_state), CACHE_LINE);
		states[cpu->index]->source_storage = memory_alloc(SAMPLE_SOURCE_MAX_SIZE, CACHE_LINE);
		boot = get_cpu_test(cpu)->boot;
	}
	if (boot)
		target_map(boot);
}

/*
 * Warms up and times `work`, and returns the limits for running it. Slow code gets fewer iterations by
 * default, and fewer iterations per time slice.
 */
static struct run_limits calibrate_limits(const struct test *t, const struct work *work)
{
	u64 requested_iterations = t->options->iterations,
	    iterations = requested_iterations ?: select_by_effort(t, 100000, 10000000);
	u64 trial_iterations = 1, ticks;

	work->run(work, trial_iterations, NULL);
	while ((ticks = measure_ticks(work->run, work, trial_iterations, NULL)) < CALIBRATION_TICKS &&
	       trial_iterations * 10 <= iterations)
		trial_iterations *= 10;
	while (!requested_iterations && iterations > 1 &&
	       mul_div_u64(ticks, iterations, trial_iterations) >
		       select_by_effort(t, QUICK_BUDGET_TICKS, FULL_BUDGET_TICKS))
		iterations /= 10;
	return (struct run_limits){
		.iterations = iterations,
		.max_slice_iterations = max_u64(
			min_u64(iterations, mul_div_u64(MAX_SLICE_TICKS, trial_iterations, ticks)), 1),
		.open_ended = !requested_iterations,
	};
}

static void select_event_row(struct experiment_state *state, unsigned event)
{
	select_metric_row(state->t, "%u", event + 1);
	record_string(state->t, "event", state->labels[event]);
}

static void record_errata(struct test *t, const struct event_plan *plan)
{
	if (plan->workaround)
		record_string(t, "workaround", plan->workaround->id);
	if (plan->erratum)
		record_string(t, "subject_to", plan->erratum->id);
}

static void text_add_bound(struct text *text, u64 value)
{
	if (value != UINT64_MAX)
		text_add_ratio(text, value, BOUND_UNIT, BOUND_DECIMALS);
}

static void check_bound(struct experiment_state *state, const struct expected_range *bound,
			u64 disturbed_slice_count)
{
	const struct event_totals *totals = &state->schedule.totals[bound->event];
	struct test *t = state->t;
	TEXT(event, 2 * LABEL_SIZE);
	TEXT(expected, 64);
	TEXT(observed, 32);

	if (!totals->iterations) {
		mark_inconclusive(
			t, "event %u has a bound but was counted in 0 of %lu iterations; raise iterations=",
			bound->event + 1, state->schedule.iterations);
		return;
	}

	u64 value =
		(mul_div_u64(event_totals_get_count(totals), 2 * (u64)BOUND_UNIT, totals->iterations) + 1) /
		2;

	if (disturbed_slice_count && value > bound->high) {
		mark_inconclusive(
			t,
			"event %u is above its bound, but SMIs or NMIs disturbed %lu time slices in each of %u attempts",
			bound->event + 1, disturbed_slice_count, MAX_RUN_ATTEMPTS);
		return;
	}
	text_add_bound(&expected, bound->low);
	text_add(&expected, "..");
	text_add_bound(&expected, bound->high);
	text_add_bound(&observed, value);
	text_add_field(&event, "event", state->labels[bound->event]);

	set_check_context(t, "case=%u", bound->event + 1);
	add_failure_detail(t, "%s counted=%lu iterations=%lu counters=0x%lx", event.data + 1,
			   event_totals_get_count(totals), totals->iterations, totals->counters);
	expect_that(t, "expect", value >= bound->low && value <= bound->high, expected.data, observed.data);
}

/*
 * Initializes the schedule and returns the mask of the counted events. A sampled event keeps its index in the
 * schedule, with an empty counter mask so that it is never assigned.
 */
static u64 fill_schedule(struct experiment_state *state)
{
	u64 counted = 0;

	state->schedule = (struct schedule){ .count = state->experiment.specs.count };
	for (unsigned event = 0; event < state->schedule.count; event++) {
		if (state->plans[event].sample_type == SAMPLE_NONE) {
			state->schedule.constraints[event] = state->plans[event].constraint;
			counted |= BIT(event);
		}
	}
	return counted;
}

static bool are_all_counts_zero(const struct schedule *schedule, u64 counted)
{
	for_each_bit(event, counted)
		if (event_totals_get_count(&schedule->totals[event]))
			return false;
	return true;
}

static void count_events(struct experiment_state *state, u64 counted)
{
	const struct experiment *experiment = &state->experiment;
	struct schedule *schedule = &state->schedule;
	struct test *t = state->t;
	u64 slice_iterations = state->limits.max_slice_iterations;

	if (schedule_get_next_assignment(schedule).events != counted)
		slice_iterations =
			min_u64(slice_iterations, div_round_up(state->limits.iterations, MIN_SLICE_COUNT));

	u64 disturbed_slice_count = count_multiplexed(t->pmu, schedule, &state->target.work,
						      state->limits.iterations, slice_iterations);

	if (disturbed_slice_count)
		add_warning(
			t,
			"SMIs or NMIs disturbed %lu time slices in each of %u attempts, so the counts may be too high",
			disturbed_slice_count, MAX_RUN_ATTEMPTS);
	if (are_all_counts_zero(schedule, counted))
		add_warning(
			t,
			"every count is 0: the workload does not cause these events, the codes are for another CPU, or the counters do not count");
	record_mean(t, "iterations", schedule->iterations);

	for_each_bit(event, counted) {
		select_event_row(state, event);
		record_event_totals(t, schedule, event);
		record_bits(t, "select", schedule->constraints[event].select | EVTSEL_EN);
		record_errata(t, &state->plans[event]);
	}
	for (const struct expected_range *bound = experiment->bounds;
	     bound < experiment->bounds + experiment->bound_count; bound++)
		check_bound(state, bound, disturbed_slice_count);
}

static struct profile *get_event_profile(struct experiment_state *state, unsigned event)
{
	return &state->profiles[count_bits(state->sampled & make_low_mask(event))];
}

static void sample_event(struct experiment_state *state, unsigned event)
{
	struct profile *profile = get_event_profile(state, event);
	struct test *t = state->t;
	const struct profile_params params = {
		.target = &state->target,
		.spec = &state->experiment.specs.items[event],
		.plan = &state->plans[event],
		.limits = state->limits,
		.source_storage = state->source_storage,
	};
	const char *reason = collect_profile(t, profile, &params);

	if (reason) {
		mark_inconclusive(t, "event %u %s", event + 1, reason);
		return;
	}
	state->sampled |= BIT(event);
	if (profile->is_truncated)
		add_warning(t, "%s reached the limit on samples, and was stopped early; sample less often",
			    state->labels[event]);
	if (!profile->samples)
		mark_inconclusive(
			t,
			"event %u gave no sample in %lu iterations at period %lu; sample more often, or raise iterations=",
			event + 1, profile->iterations, profile->period);
}

static void record_profile(struct experiment_state *state, unsigned event)
{
	struct profile *profile = get_event_profile(state, event);
	struct test *t = state->t;

	select_event_row(state, event);
	record_string(t, "via", sample_get_type_name(state->plans[event].sample_type));
	record_mean(t, "period", profile->period);
	record_mean(t, "iterations", profile->iterations);
	record_mean(t, "samples", profile->samples);
	record_mean(t, "freq", mul_div_u64(profile->samples, get_tsc_hz(), profile->ticks));
	if (profile->unattributed_hits)
		record_ratio(t, "unplaced", profile->unattributed_hits, profile->hits);
	record_errata(t, &state->plans[event]);

	struct hist_entry entry;

	for (unsigned rank = 1; rank <= MAX_REPORTED_ENTRIES && (entry = profile_pop_hottest(profile)).hits;
	     rank++) {
		struct text symbol = text_init(state->symbols[state->symbol_count++], LABEL_SIZE);

		text_add_symbol(&symbol, &state->target, entry.address);
		select_metric_row(t, "%u.%u", event + 1, rank);
		record_ratio(t, "share", entry.hits, profile->hits);
		record_mean(t, "hits", entry.hits);
		record_bits(t, "address", entry.address);
		record_string(t, "symbol", symbol.data);
	}
}

/* Merges the profiles of `cpus`, which have the same core type, and records them on the first CPU. */
static void aggregate_profiles(const struct cpuset *cpus)
{
	struct experiment_state *first = states[cpuset_find_next(cpus, 0)];

	for_each_bit(event, first->sampled) {
		for_each_cpu(cpu, cpus) {
			struct experiment_state *other = states[cpu->index];

			if (other != first && other->sampled & BIT(event))
				profile_merge(get_event_profile(first, event),
					      get_event_profile(other, event));
		}
		record_profile(first, event);
	}
}

static void run_experiment(void *argument)
{
	struct experiment_state *state = argument;
	const struct workload_run *run = &state->target.work.workload_run;

	record_string(state->t, "workload", run->workload->name);
	record_mean(state->t, "ring", run->ring);
	state->limits = calibrate_limits(state->t, &state->target.work);
	if (state->target.used_exit_gate)
		return;

	u64 counted = fill_schedule(state);

	if (counted)
		count_events(state, counted);
	for_each_bit(event, make_low_mask(state->schedule.count) & ~counted)
		sample_event(state, event);
}

static void report_crash(struct experiment_state *state, const struct trap_frame *trap)
{
	TEXT(symbol, LABEL_SIZE);
	TEXT(detail, 1024);

	text_add_symbol(&symbol, &state->target, trap->iret.rip);
	text_add_field(&detail, "symbol", symbol.data);
	if (trap->vector == VECTOR_TIMER)
		text_add(&detail, " limit_seconds=%lu", state->target.timeout_us / US_PER_SECOND);
	text_add_trap_frame(&detail, trap);
	clear_check_context(state->t);
	add_failure(state->t, "workload", "return", trap_get_name(trap->vector), detail.data);
}

TEST(experiment, run,
     "Counts or samples the events of event= on workload=, and compares the counts with expect=",
     .requirement = require_counters, .rejects_options = is_experiment_invalid, .prepare = prepare_experiment,
     .aggregate = aggregate_profiles, .source = "the options of this run", .needs_idle_sibling = true)
{
	struct experiment_state *state = states[t->cpu->index];
	const struct event_spec_list *specs = &state->experiment.specs;
	struct trap_frame trap;
	TEXT(error, REASON_SIZE);

	state->sampled = 0;

	/* Firmware may use different counters on this CPU than on the CPU that validated the options. */
	if (!parse_and_plan(&state->experiment, state->plans, t->boot, t->pmu, &error)) {
		mark_inconclusive(t, "%s", error.data);
		return;
	}
	state->t = t;
	state->symbol_count = 0;
	for (unsigned event = 0; event < specs->count; event++) {
		span_copy(state->labels[event], LABEL_SIZE, specs->items[event].label);
		if (specs->items[event].pebs_only && !specs->items[event].precise)
			add_warning(t, "%s is documented only for PEBS, so its result without p may be wrong",
				    state->labels[event]);

		/* Entering a file's code programs a timer at a variable cost, so ring 0 is not counted. */
		if (!state->experiment.workload && state->plans[event].constraint.counters)
			state->plans[event].constraint.select &= ~EVTSEL_OS;
	}
	target_prepare(t, &state->target, &state->experiment);

	if (trap_catch(run_experiment, state, &trap)) {
		/* The exception may have left a source with a pending NMI. */
		nmi_expect_late(1);
		nmi_disable_sources();
		if (!nmi_get_stats()->nested)
			report_crash(state, &trap);
	} else if (state->target.used_exit_gate) {
		clear_check_context(t);
		add_failure(t, "workload", "return", "int-0x80", "");
	}
	set_outcome(t, OUTCOME_PASS, "");
}
