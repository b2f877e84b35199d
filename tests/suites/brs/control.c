/* These tests check the conditions under which BRS starts and stops recording. */
#include "cpu/time.h"
#include "suites/brs/recorder.h"
#include "workloads/marked.h"

#define PERIOD 101

/* This limit on the loop in brs_stop_after_records() is many times the largest published skid. */
#define MAX_POLL_ITERATIONS 100000

DERIVED_BOUND(brs_partial_records,
	      "From the records that were seen before the stop to 15: a record is never removed, "
	      "and the stop precedes the 16th");

extern const u8 brs_stop_after_records[], brs_stop_loop_branch[];

static const struct workload_run jump_ring_run = { &jump_ring_workload, .iterations = 64, .ring = 3 };

/* Returns a bitmask of the records whose target is BRS_POISON. */
static u64 get_poisoned_records(void)
{
	u64 poisoned = 0;

	for (unsigned i = 0; i < BRS_DEPTH; i++)
		if (rdmsr(MSR_AMD_SAMP_BR_TO(i)) == BRS_POISON)
			poisoned |= BIT(i);
	return poisoned;
}

/* Writes BRS_POISON to every record, and returns a bitmask of the records that read it back. */
static u64 poison_records(void)
{
	for (unsigned i = 0; i < BRS_DEPTH; i++)
		wrmsr(MSR_AMD_SAMP_BR_TO(i), BRS_POISON);
	return get_poisoned_records();
}

TEST(brs, poison, "Each record keeps the poison that software writes, until a sample replaces it",
     .requirement = brs_check_usable, .source = SOURCE_BRS)
{
	struct recorder recorder = make_recorder(t, &jump_ring_workload, PERIOD);

	expect_bits(t, "poisoned", poison_records(), make_low_mask(BRS_DEPTH));
	if (record_brs_sample(&recorder))
		expect_bits(t, "still_poisoned", get_poisoned_records(), 0);
}

TEST(brs, before_overflow, "Nothing is recorded until the counter overflows", .requirement = brs_check_usable,
     .source = SOURCE_BRS)
{
	struct counter_config config = brs_make_config(t->pmu, EVTSEL_USR);
	struct brs_sample sample;
	struct brs brs = { .period = MAX_PERIOD, .source = make_saving_source(&sample) };
	u64 poisoned = poison_records();

	sample_source_start(&brs.source, t->pmu, &config);

	u64 initial_count = counter_read(t->pmu, BRS_COUNTER);

	run_workload_in_window(&jump_ring_run, brs.source.window);

	u64 extension_config = rdmsr(MSR_AMD_DBG_EXTN_CFG);
	u64 event_count = counter_read(t->pmu, BRS_COUNTER) - initial_count;

	sample_source_stop(&brs.source);
	expect_nonzero(t, "events", event_count);
	expect_bits(t, "state", extension_config & BRS_STATE, DBG_EXTN_CFG_BRSMEN);
	expect_bits(t, "overwritten", poisoned & ~get_poisoned_records(), 0);
}

TEST(brs, disabled, "With BRSMEN clear, an overflow raises its NMI and records nothing",
     .requirement = brs_check_usable, .source = SOURCE_BRS)
{
	struct counter_config config = brs_make_config(t->pmu, EVTSEL_USR);
	struct sampler sampler = { .source = make_sample_source(&overflow_ops, NULL, NULL),
				   .period[BRS_COUNTER] = PERIOD,
				   .one_shot = true };
	u64 poisoned = poison_records();

	sample_source_start(&sampler.source, t->pmu, &config);
	run_workload_in_window(&jump_ring_run, sampler.source.window);
	sample_source_stop(&sampler.source);
	expect_equal(t, "nmis", sampler.handled_count, 1);
	expect_bits(t, "overwritten", poisoned & ~get_poisoned_records(), 0);
}

struct partial_recording {
	struct pmu *pmu;
	unsigned record_count; /* records to wait for before clearing BRSMEN */
	struct brs_sample sample;
	bool nmi_released;
	bool progress_visible; /* MSROFF advanced during the recording */
};

static bool attempt_partial_recording(struct disturbance_detector *detector, void *context)
{
	struct partial_recording *recording = context;
	struct counter_config config = brs_make_config(recording->pmu, EVTSEL_OS);
	struct brs brs = { .source = make_saving_source(&recording->sample),
			   .sampler.one_shot = true,
			   .period = PERIOD };

	recording->sample = (struct brs_sample){ 0 };
	poison_records();
	detector_init(detector, recording->pmu, &config, 1);
	sample_source_start(&brs.source, recording->pmu, &config);
	detector_start(detector);
	recording->progress_visible = window_call(MAX_POLL_ITERATIONS, recording->record_count,
						  brs_stop_after_records, brs.source.window);
	cpu_sleep_us(10);
	recording->nmi_released = nmi_wait_for_change(&brs.samples, 0);
	sample_source_stop(&brs.source);
	if (recording->sample.count != recording->record_count) {
		nmi_expect_late(1);
		nmi_drain();
	}
	return true;
}

static unsigned count_unexpected_records(const struct brs_sample *sample)
{
	unsigned unexpected = 0;

	for (unsigned i = 0; i < sample->count; i++)
		unexpected += sample->records[i].from != (u64)brs_stop_loop_branch ||
			      sample->records[i].to != (u64)brs_stop_after_records;
	return unexpected;
}

/* RDMSR may return a record count that is a few branches old, so the sample may have extra records. */
TEST(brs, partial, "Clearing BRSMEN before idle releases the held NMI, with the records made so far",
     .requirement = brs_check_usable, .source = SOURCE_BRS)
{
	for (unsigned records = 1; records <= BRS_DEPTH / 2; records += select_by_effort(t, 3, 1)) {
		struct partial_recording recording = { .pmu = t->pmu, .record_count = records };

		if (!run_until_clean(t, attempt_partial_recording, &recording))
			return;
		if (!recording.progress_visible && recording.sample.count == BRS_DEPTH)
			skip_test(t,
				  "needs MSROFF to be readable during a recording, which is not documented");
		set_check_context(t, "cut_after=%u", records);
		add_records_to_detail(t, &recording.sample);
		if (!expect_that(t, "released", recording.nmi_released, "nmi", "none"))
			return;
		expect_between(t, "records", recording.sample.count, records, BRS_DEPTH - 1,
			       &brs_partial_records_bound);
		expect_equal(t, "foreign_records", count_unexpected_records(&recording.sample), 0);
	}
}
