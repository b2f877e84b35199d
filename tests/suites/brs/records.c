/* These tests check the contents of BRS records and their position in the branch stream. */
#include "suites/brs/recorder.h"
#include "workloads/marked.h"
#include "workloads/workloads.h"

#define PERIOD 211

/* The transition to ring 3 counts as two branches, and erratum 1292 may add a few more. */
#define EARLY_TOLERANCE 6

#define DEC_SIZE	3
#define ADD_SIZE	4
#define SWITCH_BRANCHES 3

DERIVED_BOUND(brs_held_branches,
	      "At least 15 branches are counted after the overflow: the NMI is held until 16 are "
	      "recorded");
ESTIMATED_BOUND(brs_early_samples, 170,
		"At most half of the recordings start more than 6 branches before the overflow: the "
		"entry to ring 3, erratum 1292 and SMIs add branches");
ESTIMATED_BOUND(brs_sample_count, 200,
		"At least 3 samples in 32 periods: a period that ends before a delayed NMI gives none");
DERIVED_BOUND(brs_samples_per_period, "At most 1 sample per period, and 1 for the last partial period");
ESTIMATED_BOUND(brs_complete_samples, 400,
		"Most periodic samples are complete: an interrupt or an SMI may cut the others");
DERIVED_BOUND(brs_distinct_samples,
	      "Samples start at 2 or more branches of the loop: the period is not a multiple of its "
	      "length");

static u64 get_ring_slot(u64 address)
{
	return (address - (u64)jump_ring_workload.start) / RING_SLOT_SIZE % RING_SLOTS;
}

/* Returns the number of records that differ from the jump_ring sequence starting at the first record. */
static unsigned count_sequence_errors(const struct brs_sample *sample)
{
	u64 start = (u64)jump_ring_workload.start;
	unsigned error_count = 0;

	for (unsigned i = 0; i < sample->count; i++) {
		u64 slot = (get_ring_slot(sample->records[0].from) + i) % RING_SLOTS;
		u64 from = start + slot * RING_SLOT_SIZE + RING_JUMP_OFFSET;
		u64 to = start + (slot + 1) % RING_SLOTS * RING_SLOT_SIZE;

		error_count += sample->records[i].from != from || sample->records[i].to != to;
	}
	return error_count;
}

TEST(brs, ring, "A sample is 16 consecutive taken branches, the oldest first, and then BRS stops itself",
     .requirement = brs_check_usable, .source = SOURCE_BRS)
{
	struct recorder recorder = make_recorder(t, &jump_ring_workload, PERIOD + RING_SLOTS);
	const struct brs_sample *sample = &recorder.sample;
	bool passed = true;

	for (u64 i = 0; passed && i < select_by_effort(t, 2 * RING_SLOTS, 20000); i++) {
		set_check_context(t, "workload=jump_ring");
		recorder.period = PERIOD + i % RING_SLOTS;
		if (!record_brs_sample(&recorder))
			return;
		add_records_to_detail(t, sample);
		passed &= expect_bits(t, "state", sample->config & BRS_STATE, DBG_EXTN_CFG_VB);
		passed &= expect_equal(t, "records", sample->count, BRS_DEPTH);
		passed &= expect_equal(t, "breaks", count_sequence_errors(sample), 0);
		passed &= expect_at_least(t, "counted_while_held", sample->branches_since_overflow,
					  BRS_DEPTH - 1, &brs_held_branches_bound);
		record_sum(t, "samples", 1);
	}
}

/* These are the taken branches of branch_kinds. The last may be fused with the preceding DEC. */
static const struct {
	const u8 *from, *fused_from, *to;
} expected_branches[] = {
	{ branch_kinds_taken, NULL, branch_kinds_call },
	{ branch_kinds_call, NULL, branch_kinds_return },
	{ branch_kinds_return, NULL, branch_kinds_jump },
	{ branch_kinds_jump, NULL, branch_kinds_indirect },
	{ branch_kinds_indirect, NULL, branch_kinds_landing },
	{ branch_kinds_again, branch_kinds_landing, branch_kinds_top },
};

/* Returns the number of records that match expected_branches, read cyclically from index `first`. */
static unsigned count_matching_records(const struct brs_sample *sample, size_t first)
{
	unsigned matching_count = 0;

	for (unsigned i = 0; i < sample->count; i++) {
		const u8 *from = (const u8 *)sample->records[i].from;
		size_t n = (first + i) % ARRAY_SIZE(expected_branches);

		matching_count +=
			from &&
			(from == expected_branches[n].from || from == expected_branches[n].fused_from) &&
			sample->records[i].to == (u64)expected_branches[n].to;
	}
	return matching_count;
}

TEST(brs, kinds, "Every kind of taken near branch is recorded, and no branch that is not taken",
     .requirement = brs_check_usable, .source = SOURCE_BRS)
{
	struct recorder recorder = make_recorder(t, &branch_kinds_workload, PERIOD);

	for (u64 i = 0; i < select_by_effort(t, 4, 4000); i++) {
		unsigned matching_count = 0;

		set_check_context(t, "workload=branch_kinds");
		if (!record_brs_sample(&recorder))
			return;
		for (size_t first = 0; first < ARRAY_SIZE(expected_branches); first++)
			matching_count =
				max_u64(matching_count, count_matching_records(&recorder.sample, first));
		add_records_to_detail(t, &recorder.sample);
		if (!expect_equal(t, "records_in_order", matching_count, BRS_DEPTH))
			return;
	}
}

/*
 * Runs one iteration of rand_switch, which advances `state` and returns the selected case. Stores the taken
 * branches of that iteration in `branches`.
 */
static void replay_switch(u64 *random_state, struct branch_record branches[SWITCH_BRANCHES])
{
	const struct workload_run single_iteration = { .workload = &rand_switch_workload,
						       .iterations = 1,
						       .data = random_state };
	u64 case_address =
		(u64)rand_switch_cases + run_workload_in_window(&single_iteration, NULL) * SWITCH_CASE_SIZE;

	branches[0] = (struct branch_record){ (u64)rand_switch_dispatch, case_address };
	branches[1] = (struct branch_record){ case_address + ADD_SIZE, (u64)rand_switch_again - DEC_SIZE };
	branches[2] = (struct branch_record){ (u64)rand_switch_again, (u64)rand_switch_loop };
}

/* A fused DEC and loop branch may be recorded with the address of the DEC. */
static bool is_same_branch(struct branch_record recorded, struct branch_record executed)
{
	bool fused = executed.from == (u64)rand_switch_again && recorded.from == executed.from - DEC_SIZE;

	return (recorded.from == executed.from || fused) && recorded.to == executed.to;
}

/*
 * Replays the run and returns the 1-based position of the branch at which the recorded sequence ends, or 0 if
 * the run does not contain the sequence.
 */
static u64 find_sequence_end(const struct recorder *recorder)
{
	struct branch_record history[BRS_DEPTH], branches[SWITCH_BRANCHES];
	u64 random_state = recorder->random_state, end_position = 0;

	for (u64 n = 0; n < recorder->run.iterations * SWITCH_BRANCHES && end_position < recorder->period;
	     n++) {
		unsigned matching_count = 0;

		if (n % SWITCH_BRANCHES == 0)
			replay_switch(&random_state, branches);
		history[n % BRS_DEPTH] = branches[n % SWITCH_BRANCHES];
		while (n + 1 >= BRS_DEPTH && matching_count < recorder->sample.count &&
		       is_same_branch(recorder->sample.records[matching_count],
				      history[(n + 1 + matching_count) % BRS_DEPTH]))
			matching_count++;
		if (matching_count == BRS_DEPTH)
			end_position = n + 1;
	}
	return end_position;
}

/* The counter overflows after period - 16 branches, so without skid the last record is branch `period`. */
TEST(brs, switch_path, "The records are the path that a random switch took just after the overflow",
     .requirement = brs_check_usable, .source = SOURCE_BRS)
{
	struct recorder recorder = make_recorder(t, &rand_switch_workload, PERIOD);
	struct histogram skid = { 0 };
	u64 samples = select_by_effort(t, 16, 4000), early = 0;

	for (u64 i = 0; i < samples; i++) {
		set_check_context(t, "workload=rand_switch");
		recorder.random_state = test_get_random(t) | 1;
		if (!record_brs_sample(&recorder))
			return;

		u64 end = find_sequence_end(&recorder);

		add_records_to_detail(t, &recorder.sample);
		if (!expect_that(t, "path", end, "taken", "never-taken"))
			return;
		early += end + EARLY_TOLERANCE < PERIOD;
		histogram_add(&skid, end - min_u64(end, PERIOD));
	}
	set_check_context(t, "period=%u", PERIOD);
	expect_at_most(t, "before_overflow", early, samples / 2, &brs_early_samples_bound);
	record_histogram(t, "skid", "branches", &skid);
}

/* If BRS did not defer the NMI, the branches of the NMI handler would fill the records. */
TEST(brs, held_nmi, "The NMI is deferred until the last record, regardless of the distance between branches",
     .requirement = brs_check_usable, .source = SOURCE_BRS)
{
	struct recorder recorder = make_recorder(t, &straight_workload, 2 * BRS_DEPTH);
	const struct brs_sample *sample = &recorder.sample;

	for (u64 i = 0; i < select_by_effort(t, 4, 1000); i++) {
		set_check_context(t, "workload=straight");
		if (!record_brs_sample(&recorder))
			return;
		add_records_to_detail(t, sample);
		if (!expect_equal(t, "records_in_loop",
				  sample->count - count_records_outside(sample, &straight_workload),
				  BRS_DEPTH))
			return;
	}
}

struct sample_stats {
	u64 complete_count;
	u64 first_slots;
};

static void on_periodic_sample(struct sample_source *source, const struct sample *generic_sample)
{
	const struct brs_sample *sample = generic_sample->raw;
	struct sample_stats *stats = source->context;

	if (sample->count == BRS_DEPTH && !count_sequence_errors(sample)) {
		stats->complete_count++;
		stats->first_slots |= BIT(get_ring_slot(sample->records[0].from));
	}
}

/* This test does not discard disturbed samples, so only a majority must be complete. */
TEST(brs, period, "When the handler rearms it, BRS takes a new sample in each period",
     .requirement = brs_check_usable, .source = SOURCE_BRS)
{
	const u64 period = select_by_effort(t, 5003, 100003), periods = select_by_effort(t, 32, 1000);
	const struct workload_run run = { &jump_ring_workload, (periods * period + period / 2) / RING_SLOTS,
					  .ring = 3 };
	struct counter_config config = brs_make_config(t->pmu, EVTSEL_USR);
	struct sample_stats stats = { 0 };
	struct brs brs = { .source = make_sample_source(&brs_ops, on_periodic_sample, &stats),
			   .period = period };

	sample_source_start(&brs.source, t->pmu, &config);
	run_workload_in_window(&run, brs.source.window);
	sample_source_stop(&brs.source);

	/* Periods that end before a delayed NMI arrives produce no sample. */
	expect_at_least(t, "samples", brs.samples, 3, &brs_sample_count_bound);
	expect_at_most(t, "samples", brs.samples, periods + 1, &brs_samples_per_period_bound);
	expect_at_least(t, "whole", stats.complete_count, brs.samples / 2 + 1, &brs_complete_samples_bound);
	expect_at_least(t, "fresh", count_bits(stats.first_slots), 2, &brs_distinct_samples_bound);
	record_ratio(t, "samples_per_period", brs.samples, periods);
}
