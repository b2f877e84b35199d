/*
 * Tests of errata 990, 1291 and 1292, and of PREC_RET, which concern one defect: retire events intermittently
 * overcount in code without locks. Events are counted only in ring 3, so two counters observe identical
 * events.
 */
#include "harness/measurement.h"
#include "harness/shared.h"
#include "suites/errata/amd.h"
#include "workloads/retire.h"
#include "workloads/workloads.h"

#define ITERATIONS 2000

/*
 * These are the window pairs per event and round. Instructions get more, because they are the most frequent
 * event and give the most exposure.
 */
#define MAX_WINDOW_PAIRS 96
#define MIN_WINDOW_PAIRS 4

/* EV_FLOPS uses one pair of counters, so it is repeated to get the exposure that five counters give. */
#define FLOPS_REPEATS 5

/*
 * A search continues for up to this number of rounds while the number of windows above the minimum count is
 * nonzero but below RECURRING_WINDOWS.
 */
#define MAX_ROUNDS 8

/*
 * Two counters may observe each of a window's two ring transitions one cycle apart, and up to 8 ops retire
 * per cycle.
 */
#define MAX_SKEW 16

/*
 * Each iteration has a random conditional branch and a random indirect branch, each mispredicted half the
 * time, and a return to a modified address. This bound is far below all three rates.
 */
#define MIN_EVENTS_PER_WINDOW (ITERATIONS / 16)

ESTIMATED_BOUND(recurring_excess, 150,
		"At most 2 windows have an unexplained excess: an undetected SMI or NMI may cause "
		"that many");
DOCUMENTED_BOUND(amd_exact_retire,
		 "With the workaround the count is exact, in all clean windows but 2: AMD revision "
		 "guide for family 19h models 00h-0Fh, erratum 1292");
DERIVED_BOUND(amd_retire_events,
	      "At least 1 event per 16 iterations: each iteration has a random branch of each kind, "
	      "which is mispredicted half the time");
ESTIMATED_BOUND(amd_retire_agreement, 110,
		"The count with the workaround is from half of the plain count to 16 per window above "
		"it: the erratum only adds events");

/* These are the events of erratum 1292, and one of erratum 990. An EV_RAW event has no known count. */
static const struct retire_event {
	unsigned code;
	enum event_id event;
	bool may_be_zero;
} retire_events[] = {
	{ 0x003, .event = EV_FLOPS },
	{ 0x0c0, .event = EV_INSTRUCTIONS },
	{ 0x0c1, .event = EV_RAW }, /* ops */
	{ 0x0c2, .event = EV_BRANCHES },
	{ 0x0c3, .event = EV_RAW }, /* mispredicted branches */
	{ 0x0c4, .event = EV_TAKEN },
	{ 0x0c5, .event = EV_RAW }, /* mispredicted taken branches */
	{ 0x0c8, .event = EV_RETURNS },
	{ 0x0c9, .event = EV_RAW }, /* mispredicted returns */
	{ 0x0ca, .event = EV_RAW }, /* mispredicted indirect branches */
	{ 0x0cc, .event = EV_RAW }, /* indirect branches */
	{ 0x0d1, .event = EV_CONDITIONAL },
	{ 0x1c7, .event = EV_RAW },			 /* branches with a mispredicted direction */
	{ 0x1d0, .event = EV_RAW, .may_be_zero = true }, /* fused instructions */
};

#define for_each_retire_event(event)                             \
	for (const struct retire_event *(event) = retire_events; \
	     (event) < retire_events + ARRAY_SIZE(retire_events); (event)++)

static bool has_workaround(const struct pmu *pmu)
{
	bool has_precise_retire = pmu->cpu_info.has_precise_retire && !pmu->cpu_info.hypervisor;

	return (has_precise_retire || erratum_applies(AMD_1292, &pmu->cpu_info)) &&
	       (pmu->usable & BIT(AMD_EXACT_RETIRE_COUNTER)) && count_bits(pmu->usable) > 1;
}

/* Returns the erratum that describes the defect on this CPU model, or NULL if none does. */
static const struct erratum *find_cpu_erratum(const struct pmu *pmu)
{
	return erratum_find_sporadic_excess(pmu, pmu->event[EV_INSTRUCTIONS].select, 0)
		       ?: erratum_find_sporadic_excess(pmu, pmu->event[EV_FLOPS].select, 0);
}

/* Returns the largest excess in one window that is a symptom. On a CPU without the erratum, any size is. */
static u64 get_max_excess(const struct pmu *pmu)
{
	return find_cpu_erratum(pmu) ? find_cpu_erratum(pmu)->max_excess : make_low_mask(pmu->width);
}

static u64 get_total_count(const struct trials *trials)
{
	return trials->single.total + trials->doubled.total;
}

static void run_trials(struct test *t, const struct retire_event *event, const struct counter_config *config,
		       struct trials trials[MAX_COUNTERS])
{
	u64 *seed = test_get_workload_data(t);
	const struct workload_run run = { event->event == EV_FLOPS ? &flops_workload : &retire_mix_workload,
					  ITERATIONS, .ring = 3, .data = seed };

	*seed = test_get_random(t);
	count_trials(t->pmu, config, &run,
		     event->event == EV_INSTRUCTIONS || event->event == EV_FLOPS
			     ? MAX_WINDOW_PAIRS
			     : select_by_effort(t, MIN_WINDOW_PAIRS, MAX_WINDOW_PAIRS),
		     trials);
}

static u64 make_plain_select(const struct retire_event *event)
{
	return AMD_EVENT(event->code, 0) | EVTSEL_USR;
}

/* The counts of the same windows on a counter without the workaround and on the counter with it. */
struct comparison {
	struct trials plain, reference;
};

static struct comparison measure_comparison(struct test *t, const struct retire_event *event)
{
	unsigned plain = find_first_bit(t->pmu->usable & ~BIT(AMD_EXACT_RETIRE_COUNTER));
	struct counter_config config = { 0 };
	struct trials trials[MAX_COUNTERS];

	config_add_raw(&config, plain, make_plain_select(event));
	config_add_raw(&config, AMD_EXACT_RETIRE_COUNTER, make_plain_select(event) | AMD_EVTSEL_EXACT_RETIRE);

	run_trials(t, event, &config, trials);

	return (struct comparison){ trials[plain], trials[AMD_EXACT_RETIRE_COUNTER] };
}

/*
 * Returns the plain counter's total excess over the reference counter, less their constant per-window skew.
 */
static u64 get_plain_excess(const struct comparison *comparison)
{
	const struct series *plain = &comparison->plain.single, *reference = &comparison->reference.single;
	s64 skew = MAX_SKEW;

	for (u64 i = 0; i < min_u64(plain->window_count, MAX_SAVED_WINDOWS); i++)
		if ((s64)(plain->saved_counts[i] - reference->saved_counts[i]) < skew)
			skew = (s64)(plain->saved_counts[i] - reference->saved_counts[i]);

	s64 excess = (s64)(get_total_count(&comparison->plain) - get_total_count(&comparison->reference)) -
		     skew * (s64)trials_count_windows(&comparison->plain);

	return excess > 0 ? excess : 0;
}

static void record_event_excess(struct test *t, const struct retire_event *event, u64 events, u64 excess)
{
	select_metric_row(t, "r%03x", event->code);
	record_sum(t, "events", events);
	record_sum(t, "excess", excess);
}

struct overcounts {
	u64 clean_windows;
	u64 windows; /* windows with an excess */
	u64 events, excess;
	struct outliers outliers; /* too large for the erratum, and not included in `windows` or `excess` */
};

/*
 * Counts `event` on every counter except the one that detects SMIs, and adds to `stats` the windows that
 * exceed the minimum count of their size. A window in which all counters may have overcounted is added once.
 * A constant overcount is not detected here; the count suite fails it.
 */
static void find_uneven_windows(struct test *t, const struct retire_event *event, struct overcounts *stats)
{
	u64 usable = t->pmu->usable, plain = (usable & ~BIT(find_last_bit(usable))) ?: usable;
	u64 excess_windows = 0, shared = UINT64_MAX;
	struct counter_config config = { 0 };
	struct trials trials[MAX_COUNTERS];

	if (event->event == EV_FLOPS) {
		/* The event needs a merged pair of counters. */
		u64 pairs = get_event_counters(t->pmu, EV_FLOPS) & plain & plain >> 1;

		if (!pairs)
			return;
		plain = BIT(find_first_bit(pairs));
		config = make_config(t->pmu, plain, EV_FLOPS, EVTSEL_USR);
	} else {
		for_each_counter(counter, plain)
			config_add_raw(&config, counter, make_plain_select(event));
	}

	run_trials(t, event, &config, trials);

	/* Without a spare counter, SMIs cannot be excluded, and any outlier may be one. */
	bool detects_smis = plain != usable;
	u64 outlier_count = 0, shared_outlier_count = UINT64_MAX;

	for_each_counter(counter, plain) {
		struct outliers outliers = trials_find_outliers(&trials[counter], get_max_excess(t->pmu));
		u64 counter_windows = trials_count_above_min(&trials[counter]) - outliers.window_count;

		excess_windows += counter_windows;
		shared = min_u64(shared, counter_windows);
		outlier_count += outliers.window_count;
		shared_outlier_count = min_u64(shared_outlier_count, outliers.window_count);
		stats->events += get_total_count(&trials[counter]);
		stats->excess += trials_get_excess(&trials[counter]) - outliers.excess;
		stats->outliers.excess += outliers.excess;
	}
	if (detects_smis)
		stats->outliers.window_count +=
			outlier_count - (count_bits(plain) - 1) * shared_outlier_count;
	stats->clean_windows += trials_count_windows(&trials[find_first_bit(plain)]);
	stats->windows += excess_windows - count_bits(plain) * shared;

	/*
	 * SMIs cannot be excluded without an SMI event. An excess on all counters is then counted only on a
	 * CPU that has the erratum, where it cannot cause a failure.
	 */
	if (get_event_counters(t->pmu, EV_SMIS) || find_cpu_erratum(t->pmu))
		stats->windows += shared;
}

static void add_paired_outliers(struct outliers *outliers, const struct series *plain,
				const struct series *reference, u64 max_excess)
{
	for (u64 i = 0; i < min_u64(plain->window_count, MAX_SAVED_WINDOWS); i++) {
		if (plain->saved_counts[i] > reference->saved_counts[i] + max_excess + MAX_SKEW) {
			outliers->window_count++;
			outliers->excess += plain->saved_counts[i] - reference->saved_counts[i];
		}
	}
}

/* For an event with no known count, uses the counter with the workaround as the reference. */
static void find_excess_over_workaround(struct test *t, const struct retire_event *event,
					struct overcounts *stats)
{
	struct comparison comparison = measure_comparison(t, event);
	u64 excess = get_plain_excess(&comparison), max_excess = get_max_excess(t->pmu);
	struct outliers outliers = { 0 };

	/* Beyond the first MAX_SAVED_WINDOWS windows of each size, only the total can be bounded. */
	add_paired_outliers(&outliers, &comparison.plain.single, &comparison.reference.single, max_excess);
	add_paired_outliers(&outliers, &comparison.plain.doubled, &comparison.reference.doubled, max_excess);
	if (!outliers.window_count && excess > max_excess * trials_count_windows(&comparison.plain))
		outliers = (struct outliers){ 1, excess };
	excess -= min_u64(excess, outliers.excess);

	stats->outliers.window_count += outliers.window_count;
	stats->outliers.excess += outliers.excess;
	stats->clean_windows += trials_count_windows(&comparison.plain);
	stats->windows += excess != 0;
	stats->events += get_total_count(&comparison.plain);
	stats->excess += excess;
}

static bool is_undecided(u64 windows_over, u64 rounds)
{
	return windows_over && windows_over < RECURRING_WINDOWS && rounds < MAX_ROUNDS;
}

struct event_overcounts {
	struct overcounts by_event[ARRAY_SIZE(retire_events)];
};

/* Returns true if `erratum` lists `event`. Erratum 990 does not list conditional branches. */
static bool is_event_listed(const struct pmu *pmu, const struct erratum *erratum,
			    const struct retire_event *event)
{
	return event->event == EV_RAW || erratum_lists_event(erratum, pmu, make_plain_select(event));
}

static struct overcounts sum_overcounts(const struct pmu *pmu, const struct erratum *erratum,
					const struct event_overcounts *overcounts)
{
	struct overcounts sum = { 0 };

	for_each_retire_event(event) {
		if (is_event_listed(pmu, erratum, event)) {
			sum.clean_windows += overcounts->by_event[event - retire_events].clean_windows;
			sum.windows += overcounts->by_event[event - retire_events].windows;
			sum.events += overcounts->by_event[event - retire_events].events;
			sum.outliers.window_count +=
				overcounts->by_event[event - retire_events].outliers.window_count;
			sum.outliers.excess += overcounts->by_event[event - retire_events].outliers.excess;
		}
	}
	return sum;
}

static void measure_overcounts(struct test *t, void *result)
{
	const struct erratum *widest = find_cpu_erratum(t->pmu) ?: &errata[AMD_1292];
	const struct erratum *narrowest = find_cpu_erratum(t->pmu) ?: &errata[AMD_990];
	struct event_overcounts *overcounts = result;
	u64 rounds = 0;

	do {
		for_each_retire_event(event) {
			struct overcounts *stats = &overcounts->by_event[event - retire_events];
			unsigned repeat_count = event->event == EV_FLOPS ? FLOPS_REPEATS : 1;

			if (event->event != EV_RAW && is_event_listed(t->pmu, widest, event)) {
				for (unsigned i = 0; i < repeat_count; i++)
					find_uneven_windows(t, event, stats);
			} else if (event->event != EV_FLOPS && has_workaround(t->pmu)) {
				find_excess_over_workaround(t, event, stats);
			}
		}
		rounds++;
	} while (is_undecided(sum_overcounts(t->pmu, widest, overcounts).windows, rounds) ||
		 is_undecided(sum_overcounts(t->pmu, widest, overcounts).outliers.window_count, rounds) ||
		 is_undecided(sum_overcounts(t->pmu, narrowest, overcounts).windows, rounds) ||
		 has_time_budget(t, 4000));
}

static void expect_no_overcounts(struct test *t, enum erratum_id id)
{
	static const struct shared_experiment experiment = { sizeof(struct event_overcounts),
							     .run = measure_overcounts };
	const struct event_overcounts *overcounts = get_shared_result(t, &experiment);
	struct overcounts sum = sum_overcounts(t->pmu, &errata[id], overcounts);

	for_each_retire_event(event) {
		const struct overcounts *stats = &overcounts->by_event[event - retire_events];

		if (is_event_listed(t->pmu, &errata[id], event) &&
		    (event->event != EV_RAW || has_workaround(t->pmu)))
			record_event_excess(t, event, stats->events, stats->excess);
	}
	if (!sum.clean_windows)
		mark_inconclusive(t, "0 windows were free of SMIs and NMIs; at least 1 is required");
	if (find_cpu_erratum(t->pmu) && sum.events) {
		add_failure_detail(t, "max_excess=%lu outlier_excess=%lu", get_max_excess(t->pmu),
				   sum.outliers.excess);
		if (!expect_at_most(t, "oversized_windows", sum.outliers.window_count, RECURRING_WINDOWS - 1,
				    &recurring_excess_bound))
			return;
		clear_check_context(t);
	}
	expect_erratum(t, id, sum.windows >= RECURRING_WINDOWS ? sum.windows : 0, sum.events, "events");
}

/* A CPU that has the defect runs only the test named after its own erratum number. */
static const char *require_erratum_number(enum erratum_id id, const struct pmu *pmu)
{
	const struct erratum *cpu_erratum = find_cpu_erratum(pmu);

	REQUIRE_MET(require_zen(pmu));
	REQUIRE(!cpu_erratum || cpu_erratum == &errata[id],
		"needs another generation; this one has the defect under another number");
	return NULL;
}

static const char *require_990(const struct pmu *pmu)
{
	return require_erratum_number(AMD_990, pmu);
}

static const char *require_1291(const struct pmu *pmu)
{
	return require_erratum_number(AMD_1291, pmu);
}

static const char *require_1292(const struct pmu *pmu)
{
	return require_erratum_number(AMD_1292, pmu);
}

TEST(errata, amd_990, "Retire events do not overcount intermittently in code without locks",
     .requirement = require_990, .source = "AMD revision guide for family 17h models 00h-0Fh, erratum 990")
{
	expect_no_overcounts(t, AMD_990);
}

TEST(errata, amd_1291, "Retire events do not overcount intermittently in code without locks",
     .requirement = require_1291, .source = "AMD revision guide for family 17h models 30h-3Fh, erratum 1291")
{
	expect_no_overcounts(t, AMD_1291);
}

#define SOURCE_1292 "AMD revision guide for family 19h models 00h-0Fh, erratum 1292"

TEST(errata, amd_1292, "Retire events do not overcount intermittently in code without locks",
     .requirement = require_1292, .source = SOURCE_1292)
{
	expect_no_overcounts(t, AMD_1292);
}

static const char *require_1292_workaround(const struct pmu *pmu)
{
	REQUIRE_MET(require_erratum(AMD_1292, pmu));
	REQUIRE(has_workaround(pmu), "needs counter 2, which the firmware uses; intrusive=yes takes it");
	return NULL;
}

/* Checks the counter with the workaround, and returns the number of its windows above the minimum count. */
static u64 expect_workaround_counts(struct test *t, const struct retire_event *event,
				    const struct comparison *comparison)
{
	u64 plain = get_total_count(&comparison->plain), reference = get_total_count(&comparison->reference);
	u64 skew = MAX_SKEW * trials_count_windows(&comparison->plain);

	set_check_context(t, "counter=%u event=r%03x", AMD_EXACT_RETIRE_COUNTER, event->code);
	add_failure_detail(t, "select=0x%lx", make_plain_select(event) | EVTSEL_EN | AMD_EVTSEL_EXACT_RETIRE);
	record_event_excess(t, event, reference, get_plain_excess(comparison));

	if (!event->may_be_zero)
		expect_at_least(t, "events", reference,
				MIN_EVENTS_PER_WINDOW * trials_count_windows(&comparison->reference),
				&amd_retire_events_bound);

	/* The erratum only increases the plain count, and at most doubles it. */
	expect_between(t, "against_plain", reference, plain / 2 - min_u64(plain / 2, skew), plain + skew,
		       &amd_retire_agreement_bound);
	if (event->event == EV_RAW)
		return 0;
	expect_equal(t, "count", trials_get_slope(&comparison->reference),
		     ITERATIONS * retire_mix_workload.events_per_iteration[event->event]);
	return trials_count_above_min(&comparison->reference);
}

static void expect_precise_retire_counts(struct test *t)
{
	u64 excess_windows = 0;

	for (u64 rounds = 0; !rounds || is_undecided(excess_windows, rounds) || has_time_budget(t, 3000);
	     rounds++) {
		for_each_retire_event(event) {
			/* No document gives control bit 43 an effect on floating-point events. */
			if (event->event == EV_FLOPS)
				continue;

			struct comparison comparison = measure_comparison(t, event);

			if (trials_classify(&comparison.reference, 0) == COUNT_UNMEASURED) {
				mark_inconclusive(
					t,
					"%lu windows were free of SMIs and NMIs; %u of each of the 2 sizes are required",
					trials_count_windows(&comparison.reference), MIN_CLEAN_WINDOWS);
				return;
			}
			excess_windows += expect_workaround_counts(t, event, &comparison);
		}
	}

	set_check_context(t, "counter=%u", AMD_EXACT_RETIRE_COUNTER);
	expect_at_most(t, "windows_over", excess_windows, RECURRING_WINDOWS - 1, &amd_exact_retire_bound);
}

TEST(errata, amd_1292_workaround, "Counter 2 with control bit 43 counts all 13 retire events without excess",
     .requirement = require_1292_workaround, .source = SOURCE_1292)
{
	expect_precise_retire_counts(t);
}

#define SOURCE_PREC_RET "AMD APM vol. 2, 13.2.1, PREC_RET; the events are those of erratum 1292"

static const char *require_prec_ret_generation(const struct pmu *pmu)
{
	return require_erratum_number(AMD_PREC_RET, pmu);
}

TEST(errata, amd_prec_ret, "Retire events do not overcount intermittently without PREC_RET",
     .requirement = require_prec_ret_generation, .source = SOURCE_PREC_RET)
{
	expect_no_overcounts(t, AMD_PREC_RET);
}

static const char *require_prec_ret(const struct pmu *pmu)
{
	REQUIRE(pmu->cpu_info.has_precise_retire, "needs PREC_RET");
	REQUIRE(!pmu->cpu_info.hypervisor, "needs PREC_RET, which a hypervisor drops");
	REQUIRE(has_workaround(pmu), "needs counter 2, which the firmware uses; intrusive=yes takes it");
	return NULL;
}

TEST(errata, amd_prec_ret_workaround, "Counter 2 with PREC_RET counts 13 retire events without excess",
     .requirement = require_prec_ret, .source = SOURCE_PREC_RET)
{
	expect_precise_retire_counts(t);
}
