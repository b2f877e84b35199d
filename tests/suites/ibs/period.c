/* These tests check the sampling interval. Timed tests poll the engine, so NMI skid does not affect them. */
#include "harness/measurement.h"
#include "suites/ibs/stream.h"
#include "workloads/marked.h"
#include "workloads/workloads.h"

/* These periods are long enough to make startup, polling and wrong-path ops negligible. */
#define QUICK_PERIOD	   BIT(17)
#define QUICK_FETCH_PERIOD BIT(13)

#define STEPS_PER_GAP  32
#define MAX_GAP_FACTOR 16 /* timeout, as a multiple of the expected gap */

/*
 * A flushed tagged op doubles a gap, and an SMI may lengthen or shorten it. Only a defect causes
 * MAX_MISMATCHES mismatches.
 */
#define MAX_MISMATCHES 6
ESTIMATED_BOUND(ibs_gap_attempts, NO_GROSS_LIMIT,
		"Fewer than 6 undisturbed intervals are out of range: the 6th is checked against its bound");

/* These are upper bounds on the instructions in one poll, and in starting and stopping the engine. */
#define POLL_COST  96
#define START_COST 768

ESTIMATED_BOUND(ibs_op_interval, 130,
		"The instructions between op samples are within 1/12 of the period: polls and wrong "
		"paths add ops, and fusion removes some");
ESTIMATED_BOUND(ibs_chain_interval, 140,
		"The instructions between op samples of a slow loop are within 1/3 of the period: its "
		"polls are a larger share");
ESTIMATED_BOUND(ibs_cycle_interval, 140,
		"The cycles between op samples are within 1/4 of the period: polling and the wait for "
		"a taggable op add some");
ESTIMATED_BOUND(ibs_fetch_interval, 140,
		"The interval between fetch samples is within 1/4 of proportional to the period: AMD "
		"does not document the fetches of a loop");
ESTIMATED_BOUND(ibs_fetch_span, 200, "At most 4 jumps per fetch: a fetch is assumed to span 2 at most");
DERIVED_BOUND(ibs_random_values,
	      "At least 8 distinct values in 128 samples of 7 random bits, which give about 80");

/* A gap is the interval between two consecutive samples, in cycles or instructions. */
struct gap {
	struct ibs ibs;
	struct workload_run step;
	u64 initial_iterations;	  /* iterations to run before the first poll */
	unsigned skipped_samples; /* samples to discard, so that the gap starts at a rearm */
	u64 cycle_counter_mask;	  /* 0 to measure in instructions */
	u64 length;		  /* 0 if no sample arrived */
	u64 max_instructions;	  /* upper bound for the whole measurement */
	u64 min_step, max_step;	  /* step duration, in the unit of `length` */
};

static u64 read_gap_clock(const struct gap *gap, u64 iterations)
{
	if (gap->cycle_counter_mask)
		return counter_read(gap->ibs.pmu, find_first_bit(gap->cycle_counter_mask));
	return iterations * gap->step.workload->events_per_iteration[EV_INSTRUCTIONS];
}

/* Returns the time until the first poll that finds a sample, or 0 on timeout. */
static u64 poll_until_sample(struct gap *gap)
{
	struct workload_run run = gap->step;
	u64 start = read_gap_clock(gap, 0), last = start, total_iterations = 0;

	for (unsigned steps = 0; steps < MAX_GAP_FACTOR * STEPS_PER_GAP; steps++) {
		run.iterations =
			!steps && gap->initial_iterations ? gap->initial_iterations : gap->step.iterations;
		run_workload_in_window(&run, NULL);
		total_iterations += run.iterations;
		gap->max_instructions +=
			run.iterations * run.workload->events_per_iteration[EV_INSTRUCTIONS] + POLL_COST;

		u64 now = read_gap_clock(gap, total_iterations);

		gap->min_step = min_u64(gap->min_step, now - last);
		gap->max_step = max_u64(gap->max_step, now - last);
		last = now;

		if (sample_source_drain(&gap->ibs.source))
			return now - start;
	}
	return 0;
}

static void measure_gap(struct gap *gap, struct pmu *pmu)
{
	gap->ibs.polled = true;
	gap->max_instructions = START_COST;
	gap->min_step = UINT64_MAX;
	gap->max_step = 0;
	sample_source_start(&gap->ibs.source, pmu, NULL);
	for (unsigned i = 0; i <= gap->skipped_samples; i++)
		gap->length = poll_until_sample(gap);
	sample_source_stop(&gap->ibs.source);
}

struct gap_attempt {
	struct pmu *pmu;
	struct gap *gap;
	u64 min_length, max_length;
	bool is_in_range;
};

/* Measures one gap. Only a gap outside the expected range needs a clean run to be valid. */
static bool attempt_gap_measurement(struct disturbance_detector *detector, void *context)
{
	struct gap_attempt *attempt = context;
	struct gap *gap = attempt->gap;
	struct pmu *pmu = attempt->pmu;
	struct counter_config config = make_config(pmu, gap->cycle_counter_mask, EV_CYCLES, EVTSEL_ALL_RINGS);
	struct window window;

	detector_init_with_inference(detector, pmu, &config, 0);
	window_prepare(&window, pmu, &config);
	window_call((u64)gap, (u64)pmu, measure_gap, &window);
	window_release(pmu, &config);
	detector->max_instructions = gap->max_instructions;

	attempt->is_in_range = gap->length >= attempt->min_length && gap->length <= attempt->max_length;
	if (attempt->is_in_range) {
		/*
		 * Discard any disturbance. At effort=full, a period may be too long to fit between two SMIs.
		 */
		detector_start(detector);
		return true;
	}

	/*
	 * Some CPU models count cycles but not instructions in SMM. An SMI then appears as one unusually long
	 * step.
	 */
	bool stalled = detector->smi_detection == SMIS_INFERRED && gap->cycle_counter_mask &&
		       gap->max_step - gap->min_step > gap->min_step / 2;

	return !stalled;
}

/*
 * Checks that the gap is within `tolerance` of `expected` in `required_matches` measurements, before
 * MAX_MISMATCHES undisturbed measurements are outside it.
 */
static void expect_gap(struct test *t, struct gap *gap, u64 expected, u64 tolerance,
		       unsigned required_matches, const struct bound *bound)
{
	struct gap_attempt attempt = { t->pmu, gap, .min_length = expected - tolerance,
				       .max_length = expected + tolerance };
	unsigned matches = 0, mismatches = 0;

	while (matches < required_matches && mismatches < MAX_MISMATCHES) {
		if (!run_until_clean(t, attempt_gap_measurement, &attempt))
			return;
		if (attempt.is_in_range)
			matches++;
		else
			mismatches++;
	}

	/* A sample at the first poll may have come much earlier, so locate it by polling from the start. */
	if (gap->initial_iterations && gap->length && gap->length < attempt.min_length) {
		u64 first_poll_length = gap->length;

		gap->initial_iterations = 0;
		if (!run_until_clean(t, attempt_gap_measurement, &attempt))
			return;
		gap->length = min_u64(gap->length, first_poll_length);
	}

	/* A period of cycles in which no op is tagged lengthens the gap. */
	struct symptom symptom = { .field = FIELD_IBS_OP_RATE,
				   .effect = EFFECT_DEFICIT,
				   .error = gap->length - min_u64(gap->length, expected),
				   .total = gap->length,
				   .unit = "cycles" };

	if (gap->cycle_counter_mask && gap->length > attempt.max_length && report_known_symptom(t, &symptom))
		return;
	add_failure_detail(t, "ctl=0x%lx first_count=0x%lx", gap->ibs.control, gap->ibs.initial_count);
	expect_between(t, "gap", gap->length, attempt.min_length, attempt.max_length, bound);
	record_ratio(t, "gap_per_period", gap->length, expected);
}

static struct workload_run make_poll_step(struct test *t, const struct workload *workload, u64 instructions)
{
	return (struct workload_run){ workload,
				      instructions / STEPS_PER_GAP /
					      workload->events_per_iteration[EV_INSTRUCTIONS],
				      .data = test_get_workload_data(t) };
}

/*
 * Each instruction of the loop is one op, unless the branch is fused. Polls and the wrong paths before them
 * add ops, so the first poll is just before the earliest permitted sample.
 */
static void expect_ops_to_sample(struct test *t, u64 period, u64 first_count, unsigned skipped_samples)
{
	u64 ops = period - first_count, tolerance = ops / 12;
	struct gap gap = { .ibs = make_ibs_config(t->pmu, IBS_OP, period),
			   .step = make_poll_step(t, &indexed_loads_workload, ops),
			   .initial_iterations = (ops - tolerance - 1) /
						 indexed_loads_workload.events_per_iteration[EV_INSTRUCTIONS],
			   .skipped_samples = skipped_samples };

	gap.ibs.initial_count = first_count;
	set_check_context(t, "period=0x%lx sample=%u", period, skipped_samples + 1);
	expect_gap(t, &gap, ops, tolerance, 1, &ibs_op_interval_bound);
}

static u64 get_timed_period(const struct test *t)
{
	return select_by_effort(t, QUICK_PERIOD, IBS_MAX_PERIOD);
}

TEST(ibs, op_rate, "With IbsOpCntCtl set, a sample comes after each IbsOpMaxCnt dispatched ops",
     .requirement = require_op_counting, .source = SOURCE_IBS_OP)
{
	u64 period = get_timed_period(t);
	struct gap slow = { .ibs = make_ibs_config(t->pmu, IBS_OP, period),
			    .step = make_poll_step(t, &chain_workload, 2 * period) };

	expect_ops_to_sample(t, period, 0, 0);
	expect_ops_to_sample(t, period, 0, 1);

	/* Each op of the chain workload takes several cycles, which distinguishes op mode from cycle mode. */
	set_check_context(t, "period=0x%lx workload=chain", period);
	expect_gap(t, &slow, period, period / 3, 1, &ibs_chain_interval_bound);
}

TEST(ibs, cycle_rate, "With IbsOpCntCtl clear, a sample comes after each IbsOpMaxCnt cycles",
     .requirement = require_op_sampling, .source = SOURCE_IBS_OP, .needs_idle_sibling = true)
{
	u64 period = get_timed_period(t);
	struct gap gap = { .ibs = { .source = make_sample_source(&ibs_ops, NULL, NULL),
				    .engine = IBS_OP,
				    .period = period },
			   .step = make_poll_step(t, &chain_workload, period / 2),
			   .skipped_samples = 1 };

	skip_unless_countable(t, EV_CYCLES);
	gap.cycle_counter_mask = BIT(find_first_bit(get_event_counters(t->pmu, EV_CYCLES)));
	expect_gap(t, &gap, period, period / 4, 1, &ibs_cycle_interval_bound);
}

static const char *require_long_periods(const struct pmu *pmu)
{
	REQUIRE_MET(require_op_counting(pmu));
	REQUIRE(ibs_has_caps(pmu, IBS_CAP_OP_CNT_EXT), "needs 27-bit IBS op counts");
	return NULL;
}

TEST(ibs, long_period, "Bits 26:20 of IbsOpMaxCnt lengthen the period", .requirement = require_long_periods,
     .source = SOURCE_IBS_OP)
{
	expect_ops_to_sample(t, select_by_effort(t, BIT(20) + BIT(12), IBS_OP_MAX_PERIOD_EXT), 0, 0);
}

static const char *require_op_count_access(const struct pmu *pmu)
{
	REQUIRE_MET(require_op_counting(pmu));
	REQUIRE(ibs_has_caps(pmu, IBS_CAP_RDWR_OP_CNT), "needs a writable IbsOpCurCnt");
	return NULL;
}

TEST(ibs, first_count, "The op counter starts from IbsOpCurCnt, and reaches the longest period",
     .requirement = require_op_count_access, .source = SOURCE_IBS_OP)
{
	u64 period = ibs_get_max_period(t->pmu, IBS_OP);

	expect_ops_to_sample(t, period, period - QUICK_PERIOD, 0);
}

static u64 measure_median_gap(struct test *t, struct gap *gap)
{
	u64 lengths[3];

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		measure_gap(gap, t->pmu);
		lengths[i] = gap->length;
	}
	return max_u64(min_u64(lengths[0], lengths[1]), min_u64(max_u64(lengths[0], lengths[1]), lengths[2]));
}

/*
 * AMD does not document the number of fetches in a loop. The test assumes only that a fetch spans at most two
 * jumps, and that the gap is proportional to the period.
 */
TEST(ibs, fetch_rate,
     "A sample comes after each IbsFetchMaxCnt fetches, and IbsRandEn changes the interval only slightly",
     .requirement = require_fetch_sampling, .source = SOURCE_IBS_FETCH)
{
	u64 period = select_by_effort(t, QUICK_FETCH_PERIOD,
				      IBS_MAX_PERIOD / 4 / IBS_PERIOD_STEP * IBS_PERIOD_STEP);
	u64 loop_instructions = jump_ring_workload.events_per_iteration[EV_INSTRUCTIONS];
	struct gap gap = { .ibs = { .source = make_sample_source(&ibs_ops, NULL, NULL),
				    .engine = IBS_FETCH,
				    .period = period },
			   .step = { &jump_ring_workload, .iterations = period / RING_SLOTS / STEPS_PER_GAP },
			   .skipped_samples = 1 };
	u64 median = measure_median_gap(t, &gap);

	set_check_context(t, "period=0x%lx", period);
	if (!expect_between(t, "instructions", median, 1, 4 * period * loop_instructions / RING_SLOTS,
			    &ibs_fetch_span_bound))
		return;
	record_ratio(t, "instructions_per_fetch", median, period);

	gap.ibs.flags = IBS_FETCH_RAND_EN;
	set_check_context(t, "period=0x%lx rand_en=1", period);
	expect_gap(t, &gap, median, median / 4, MAX_MISMATCHES, &ibs_fetch_interval_bound);

	gap.ibs.period = 4 * period;
	set_check_context(t, "period=0x%lx", gap.ibs.period);
	expect_gap(t, &gap, 4 * median, median, 1, &ibs_fetch_interval_bound);

	/*
	 * Older cores ignore the start count (erratum 719), or reload it by rules that AMD does not document.
	 */
	if (!core_is_between(&t->pmu->cpu_info, CORE_ZEN3, CORE_ZEN5))
		return;
	gap.ibs.initial_count = 3 * period;
	gap.skipped_samples = 0;
	set_check_context(t, "period=0x%lx start_count=0x%lx", gap.ibs.period, gap.ibs.initial_count);
	expect_gap(t, &gap, median, median / 2, 1, &ibs_fetch_interval_bound);
}

TEST(ibs, short_period, "Each engine samples at its shortest period", .requirement = require_ibs_engine,
     .source = "Linux arch/x86/events/amd/ibs.c, the minimum period of each engine")
{
	const struct workload_run run = { .workload = &jump_ring_workload, .iterations = 16 };

	for_each_bit(engine, get_usable_engines(t->pmu)) {
		struct ibs ibs = make_ibs_config(t->pmu, engine, ibs_get_min_period(engine));

		ibs.sample_limit = select_by_effort(t, 32, 3200);
		sample_source_start(&ibs.source, t->pmu, NULL);
		run_until_sampled(&ibs, &run, ibs.sample_limit);
		sample_source_stop(&ibs.source);
		set_check_context(t, "engine=%s", ibs_layout[engine].name);
		expect_at_least(t, "samples", ibs.samples, ibs.sample_limit, &ibs_sample_count_bound);
	}
}

static const char *require_hardware_randomization(const struct pmu *pmu)
{
	REQUIRE_MET(require_op_count_access(pmu));
	REQUIRE(is_known_zen(pmu), "needs a core whose PPR documents the randomization of IbsOpCurCnt");
	return NULL;
}

TEST(ibs, random_start, "Tagging an op randomizes bits 6:0 of the op counter",
     .requirement = require_hardware_randomization,
     .source = "AMD PPR for family 17h, MSRC001_1033, IbsOpCurCnt")
{
	struct stream ops = make_op_stream(t, &indexed_loads_workload, 128);
	u64 value_bitmap[2] = { 0 };

	for_each_sample(sample, &ops) {
		u64 start = FIELD_GET(IBS_OP_CUR_CNT_RAND, sample->ctl);

		value_bitmap[start / 64] |= BIT(start % 64);
	}

	/* 128 uniform random samples yield about 80 distinct values. */
	u64 values = count_bits(value_bitmap[0]) + count_bits(value_bitmap[1]);

	expect_at_least(t, "values", values, 8, &ibs_random_values_bound);
	record_mean(t, "values", values);
}
