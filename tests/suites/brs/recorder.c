#include "suites/brs/recorder.h"

/* The limit is 100 times the largest published skid. */
#define MAX_RUN_INSTRUCTIONS 3000000

static void save_sample(struct sample_source *source, const struct sample *sample)
{
	*(struct brs_sample *)source->context = *(const struct brs_sample *)sample->raw;
}

struct sample_source make_saving_source(struct brs_sample *destination)
{
	return make_sample_source(&brs_ops, save_sample, destination);
}

unsigned count_records_outside(const struct brs_sample *sample, const struct workload *workload)
{
	unsigned outside = 0;

	for (unsigned i = 0; i < sample->count; i++)
		outside += !workload_contains(workload, sample->records[i].from) ||
			   !workload_contains(workload, sample->records[i].to);
	return outside;
}

void add_records_to_detail(struct test *t, const struct brs_sample *sample)
{
	TEXT(records, 640);

	for (unsigned i = 0; i < sample->count; i++)
		text_add(&records, "%s%lx>%lx", i ? "," : "", sample->records[i].from, sample->records[i].to);
	add_failure_detail(t, "config=0x%lx records=\"%s\"", sample->config, records.data);
}

struct recorder make_recorder(struct test *t, const struct workload *workload, u64 period)
{
	u64 iterations = (period + 4 * BRS_DEPTH) / workload->events_per_iteration[EV_TAKEN] + 1;

	return (struct recorder){ .t = t,
				  .run = { workload, iterations, .ring = 3,
					   .data = test_get_workload_data(t) },
				  .period = period };
}

static bool attempt_brs_recording(struct disturbance_detector *detector, void *context)
{
	struct recorder *recorder = context;
	struct pmu *pmu = recorder->t->pmu;
	struct counter_config config = brs_make_config(pmu, EVTSEL_USR);
	struct brs brs = { .sampler.one_shot = true,
			   .period = recorder->period,
			   .source = make_saving_source(&recorder->sample) };

	recorder->sample = (struct brs_sample){ 0 };
	*(u64 *)recorder->run.data = recorder->random_state;
	detector_init(detector, pmu, &config, 1);
	sample_source_start(&brs.source, pmu, &config);
	detector_start(detector);
	run_workload_in_window(&recorder->run, brs.source.window);
	sample_source_stop(&brs.source);

	/* If an unrelated NMI interrupted the recording, the NMI that BRS deferred is still pending. */
	if (recorder->sample.count < BRS_DEPTH ||
	    count_records_outside(&recorder->sample, recorder->run.workload)) {
		nmi_expect_late(1);
		nmi_drain();
	}
	return true;
}

bool record_brs_sample(struct recorder *recorder)
{
	struct workload_run *run = &recorder->run;

	while (run_until_clean(recorder->t, attempt_brs_recording, recorder)) {
		bool is_in_workload = workload_contains(run->workload, recorder->sample.rip);

		if (is_in_workload || run->iterations * run->workload->events_per_iteration[EV_INSTRUCTIONS] >
					      MAX_RUN_INSTRUCTIONS)
			return expect_that(recorder->t, "sampled", is_in_workload, "nmi", "none");
		run->iterations *= 4;
	}
	return false;
}
