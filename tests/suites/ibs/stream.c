#include "suites/ibs/stream.h"

#include "workloads/marked.h"

#define BATCH_SIZE 128

#define OP_PERIOD	  0x200
#define FETCH_PERIOD	  0x80
#define MAX_STREAM_PERIOD 0x2000

/* One workload run lasts approximately PERIODS_PER_RUN sampling periods. */
#define PERIODS_PER_RUN 16

/*
 * Each op of a loop is tagged about once in `period` iterations. Sampling times out after TIMEOUT_PERIODS *
 * period iterations without a sample.
 */
#define TIMEOUT_PERIODS 32

/*
 * Every workload instruction accounts for more than 1 in MAX_OFF_TARGET_SAMPLES ops, even in a loop that
 * contains long microcoded instructions.
 */
#define MAX_OFF_TARGET_SAMPLES 8192
#define MAX_EMPTY_BATCHES      16

ESTIMATED_BOUND(ibs_majority, 400,
		"Most samples have the property that the workload forces: speculation, prefetching "
		"and TLB fracturing may remove it from the others");
ESTIMATED_BOUND(ibs_minority, 170,
		"At most half of the samples have a miss or misprediction that the workload avoids: "
		"interrupts and cold starts cause some");
ESTIMATED_BOUND(ibs_sample_count, 400,
		"The requested samples arrive before the workload's limit, which is many times their "
		"periods: flushed ops and NMI latency lose some");

const char *require_ibs_op(const struct pmu *pmu)
{
	return ibs_check_usable(pmu, IBS_OP);
}

const char *require_ibs_fetch(const struct pmu *pmu)
{
	return ibs_check_usable(pmu, IBS_FETCH);
}

const char *require_ibs_interrupt(const struct pmu *pmu)
{
	REQUIRE_MET(require_ibs_engine(pmu));
	return pmu->amd.ibs_lvt_error;
}

const char *require_op_sampling(const struct pmu *pmu)
{
	return ibs_check_sampling(pmu, IBS_OP);
}

const char *require_fetch_sampling(const struct pmu *pmu)
{
	return ibs_check_sampling(pmu, IBS_FETCH);
}

const char *require_op_counting(const struct pmu *pmu)
{
	REQUIRE_MET(require_op_sampling(pmu));
	REQUIRE(ibs_has_caps(pmu, IBS_CAP_OP_CNT), "needs IBS that can count ops");
	return NULL;
}

const char *require_ibs_engine(const struct pmu *pmu)
{
	return get_usable_engines(pmu) ? NULL : require_op_sampling(pmu);
}

u64 get_usable_engines(const struct pmu *pmu)
{
	return (require_fetch_sampling(pmu) ? 0 : BIT(IBS_FETCH)) |
	       (require_op_sampling(pmu) ? 0 : BIT(IBS_OP));
}

struct ibs make_ibs_config(const struct pmu *pmu, enum ibs_engine engine, u64 period)
{
	u64 op_flags = ibs_has_caps(pmu, IBS_CAP_OP_CNT) ? IBS_OP_CNT_CTL : 0;

	return (struct ibs){ .source = make_sample_source(&ibs_ops, NULL, NULL),
			     .engine = engine,
			     .period = period,
			     .flags = engine == IBS_OP ? op_flags : IBS_FETCH_RAND_EN };
}

bool run_until_sampled(struct ibs *ibs, const struct workload_run *run, u64 samples)
{
	for (u64 iterations_since_sample = 0, last_count = ibs->samples; last_count < samples && ibs->running;
	     last_count = ibs->samples) {
		run_workload_in_window(run, NULL);
		if (ibs->polled)
			sample_source_drain(&ibs->source);
		iterations_since_sample =
			ibs->samples == last_count ? iterations_since_sample + run->iterations : 0;
		if (iterations_since_sample > TIMEOUT_PERIODS * ibs->period &&
		    !nmi_wait_for_change(&ibs->samples, last_count))
			return false;
	}
	return true;
}

u64 stop_after_samples(struct ibs *ibs, u64 sample_count)
{
	const struct workload_run run = { &jump_ring_workload, .iterations = 16 };
	u64 initial_count = ibs->samples;

	ibs->sample_limit = initial_count + sample_count;
	barrier();
	run_until_sampled(ibs, &run, ibs->sample_limit);
	sample_source_stop(&ibs->source);
	return ibs->samples - initial_count;
}

static struct stream make_stream(struct test *t, enum ibs_engine engine, const struct workload *workload,
				 u64 quick_count)
{
	return (struct stream){ .ibs = make_ibs_config(t->pmu, engine,
						       engine == IBS_OP ? OP_PERIOD : FETCH_PERIOD),
				.run = { .workload = workload, .data = test_get_workload_data(t) },
				.t = t,
				.requested_count = select_by_effort(t, quick_count, 100 * quick_count) };
}

struct stream make_op_stream(struct test *t, const struct workload *workload, u64 quick_count)
{
	return make_stream(t, IBS_OP, workload, quick_count);
}

struct stream make_fetch_stream(struct test *t, const struct workload *workload, u64 quick_count)
{
	return make_stream(t, IBS_FETCH, workload, quick_count);
}

static bool is_on_target(const struct stream *stream, const struct ibs_sample *sample)
{
	return !stream->target_address || is_sample_at(sample, stream->target_address);
}

/*
 * Polling takes one sample per workload run, one period after the run starts. With a constant period, every
 * sample would tag the same few instructions.
 */
static void randomize_period(struct stream *stream)
{
	struct ibs *ibs = &stream->ibs;
	u64 step_count = test_get_random(stream->t) % (ibs->period / IBS_PERIOD_STEP);

	ibs_set_next_period(ibs, ibs->period + step_count * IBS_PERIOD_STEP);
}

static void on_stream_sample(struct sample_source *source, const struct sample *generic_sample)
{
	const struct ibs_sample *sample = generic_sample->raw;
	struct stream *stream = source->context;
	struct ibs *ibs = &stream->ibs;
	bool is_accepted = workload_contains(stream->run.workload, sample->rip) ||
			   (sample->rip && stream->accepts_sample && stream->accepts_sample(stream, sample));

	if (ibs->polled)
		randomize_period(stream);
	if (!is_accepted || stream->batch_count == BATCH_SIZE)
		return;
	stream->batch[stream->batch_count++] = *sample;
	if (is_on_target(stream, sample) && !--stream->remaining_count)
		ibs->sample_limit = ibs->samples + 1;
}

static void collect_batch(struct stream *stream)
{
	struct ibs *ibs = &stream->ibs;

	if (!stream->batch)
		stream->batch = TEST_ALLOC_ARRAY(stream->t, struct ibs_sample, BATCH_SIZE);
	stream->remaining_count = stream->requested_count - stream->count;
	ibs->source = make_sample_source(&ibs_ops, on_stream_sample, stream);
	ibs->sample_limit = BATCH_SIZE;
	stream->run.iterations =
		max_u64(stream->run.iterations,
			div_round_up(PERIODS_PER_RUN * ibs->period,
				     stream->run.workload->events_per_iteration[EV_INSTRUCTIONS]));
	stream->batch_count = stream->batch_index = 0;

	sample_source_start(&ibs->source, stream->t->pmu, NULL);
	stream->exhausted = !run_until_sampled(ibs, &stream->run, BATCH_SIZE);
	if (stream->exhausted && !stream->allow_no_samples)
		add_failure_detail(stream->t, "silent_ctl=0x%lx", rdmsr(ibs_layout[ibs->engine].ctl));
	sample_source_stop(&ibs->source);

	/*
	 * If the period expires before the NMI handler returns, the sample tags the handler instead of the
	 * workload. Double the period when that affects most samples.
	 */
	if (stream->batch_count < ibs->samples / 2 && ibs->period < MAX_STREAM_PERIOD)
		ibs->period *= 2;
	stream->empty_batch_count = stream->batch_count ? 0 : stream->empty_batch_count + 1;
}

const struct ibs_sample *stream_read_sample(struct stream *stream)
{
	while (stream->count < stream->requested_count && stream->off_target_count < MAX_OFF_TARGET_SAMPLES) {
		if (stream->batch_index < stream->batch_count) {
			const struct ibs_sample *sample = &stream->batch[stream->batch_index++];
			bool on_target = is_on_target(stream, sample);

			stream->count += on_target;
			stream->off_target_count = on_target ? 0 : stream->off_target_count + 1;
			return sample;
		}
		if (stream->exhausted || stream->empty_batch_count == MAX_EMPTY_BATCHES)
			break;
		collect_batch(stream);
	}
	if (stream->batch)
		test_free_from(stream->t, stream->batch);
	stream->batch = NULL;
	stream->batch_count = 0;

	/* An erratum that biases the tagging can keep every sample away from target_address. */
	bool is_biased = stream->off_target_count == MAX_OFF_TARGET_SAMPLES &&
			 report_ibs_symptom(stream->t, FIELD_IBS_OP_SPREAD,
					    stream->requested_count - stream->count, stream->requested_count);

	if (!stream->allow_no_samples && !is_biased)
		expect_at_least(stream->t, "samples", stream->count, stream->requested_count,
				&ibs_sample_count_bound);
	return NULL;
}

void expect_instruction_tagged(const struct stream *ops, u64 samples)
{
	if (is_counting_ops(ops) && !report_ibs_symptom(ops->t, FIELD_IBS_OP_SPREAD, !samples, ops->count))
		expect_nonzero(ops->t, "tagged", samples);
}

bool get_indexed_load(const struct ibs_sample *sample, u64 *index)
{
	*index = (sample->rip - (u64)indexed_loads_workload.start) / INDEXED_LOAD_SIZE;
	return *index < INDEXED_LOADS;
}

bool has_indexed_data_address(const struct ibs_sample *sample, const void *data)
{
	return (sample->data3 & IBS_DC_LIN_ADDR_VALID) &&
	       sample->linear - (u64)data < INDEXED_LOADS * sizeof(u32);
}

bool is_indexed_load_inconsistent(const struct ibs_sample *sample, const void *data)
{
	u64 index;

	if (!get_indexed_load(sample, &index))
		return sample->rip && has_indexed_data_address(sample, data);
	return !is_sample_at(sample, indexed_loads_workload.start + index * INDEXED_LOAD_SIZE) ||
	       ((sample->data3 & IBS_DC_LIN_ADDR_VALID) &&
		sample->linear != (u64)((const u32 *)data + index));
}

void record_violation_if(struct violations *violations, const struct ibs_sample *sample, bool is_violation)
{
	violations->total++;
	if (is_violation && !violations->count++)
		violations->first = *sample;
}

bool report_ibs_symptom(struct test *t, u64 fields, u64 error_count, u64 total)
{
	struct symptom symptom = { .field = fields,
				   .effect = EFFECT_WRONG,
				   .error = error_count,
				   .total = total,
				   .unit = "samples" };

	return report_known_symptom(t, &symptom);
}

/* A healthy CPU may have errors in half of the samples, so an erratum has to explain only the remainder. */
bool expect_majority(struct test *t, const char *check, u64 fields, u64 match_count, u64 total,
		     const struct bound *bound)
{
	u64 min_count = get_majority(total);

	return !report_ibs_symptom(t, fields, min_count - min_u64(match_count, min_count), total) &&
	       expect_at_least(t, check, match_count, min_count, bound);
}

bool expect_minority(struct test *t, const char *check, u64 fields, u64 error_count, u64 total,
		     const struct bound *bound)
{
	return !report_ibs_symptom(t, fields, error_count - min_u64(error_count, total / 2), total) &&
	       expect_at_most(t, check, error_count, total / 2, bound);
}

bool expect_no_violations(struct test *t, const char *check, u64 fields, const struct violations *violations)
{
	const struct ibs_sample *sample = &violations->first;

	if (report_ibs_symptom(t, fields, violations->count, violations->total))
		return true;
	if (violations->count)
		add_failure_detail(
			t,
			"%s_sample=\"ctl=0x%lx rip=0x%lx data=0x%lx data2=0x%lx data3=0x%lx linear=0x%lx physical=0x%lx target=0x%lx\"",
			check, sample->ctl, sample->rip, sample->data, sample->data2, sample->data3,
			sample->linear, sample->physical, sample->target);
	return expect_equal(t, check, violations->count, 0);
}
