/* This test runs both IBS engines and every core counter on the shared NMI vector. */
#include "harness/measurement.h"
#include "pmu/sampler.h"
#include "suites/ibs/stream.h"
#include "workloads/marked.h"

#define ITERATIONS	  4000
#define COUNTER_PERIOD	  40009
#define OP_PERIOD	  0x1000
#define FETCH_PERIOD	  0x800
#define SAMPLES_AFTER_RUN 4

DERIVED_BOUND(ibs_counter_total,
	      "From the workload's events to half a period more: a lost or doubled overflow changes "
	      "the total by a whole period");

struct op_stats {
	const void *data;
	struct violations inconsistent;
};

static void on_op_sample(struct sample_source *source, const struct sample *sample)
{
	struct op_stats *stats = source->context;

	record_violation_if(&stats->inconsistent, sample->raw,
			    is_indexed_load_inconsistent(sample->raw, stats->data));
}

/*
 * Each interrupt may add one instruction to the count, and errata may add a few more. An extra or missing
 * overflow changes the count by a whole period.
 */
static void expect_overflows_handled(struct test *t, const struct sampler *sampler,
				     const struct counter_config *config)
{
	u64 events = ITERATIONS * indexed_loads_workload.events_per_iteration[EV_INSTRUCTIONS];

	for_each_counter(counter, config->counters) {
		set_config_context(t, config, counter);
		expect_between(t, "events", sampler_get_event_count(sampler, counter), events,
			       events + COUNTER_PERIOD / 2, &ibs_counter_total_bound);
	}
	set_check_context(t, "source=counters");
	if (!erratum_applies(AMD_1023, &t->pmu->cpu_info))
		expect_bits(t, "unserved", sampler->unhandled_counters, 0);
	record_sum(t, "overflows", sampler->handled_count);
}

/* The counters count only in ring 3, so the NMI handler does not contribute to their totals. */
static void sample_all_sources(struct test *t)
{
	const struct workload_run run = { &indexed_loads_workload, ITERATIONS, .ring = 3,
					  .data = test_get_workload_data(t) };
	struct counter_config config = make_config(t->pmu, t->pmu->usable, EV_INSTRUCTIONS, EVTSEL_USR);
	struct ibs engines[] = { [IBS_FETCH] = make_ibs_config(t->pmu, IBS_FETCH, FETCH_PERIOD),
				 [IBS_OP] = make_ibs_config(t->pmu, IBS_OP, OP_PERIOD) };
	struct op_stats stats = { .data = run.data };
	struct sampler sampler = { .source = make_sample_source(&overflow_ops, NULL, NULL) };

	/* Each pair of adjacent counters has the same period and overflows simultaneously. */
	for_each_counter(counter, config.counters)
		sampler.period[counter] = COUNTER_PERIOD + counter / 2 * 500;
	engines[IBS_OP].source = make_sample_source(&ibs_ops, on_op_sample, &stats);

	sample_source_start(&sampler.source, t->pmu, &config);
	for_each_bit(engine, get_usable_engines(t->pmu))
		sample_source_start(&engines[engine].source, t->pmu, NULL);
	run_workload_in_window(&run, sampler.source.window);

	/* An engine whose sample was not handled, or whose NMI was lost, takes no further samples. */
	for_each_bit(engine, get_usable_engines(t->pmu)) {
		struct ibs *ibs = &engines[engine];
		u64 samples_during_run = ibs->samples,
		    samples_after_run = stop_after_samples(ibs, SAMPLES_AFTER_RUN);

		set_check_context(t, "source=%s", ibs_layout[engine].name);
		expect_nonzero(t, "samples", samples_during_run);
		expect_at_least(t, "samples", samples_after_run, SAMPLES_AFTER_RUN, &ibs_sample_count_bound);
		record_sum(t, engine == IBS_OP ? "op_samples" : "fetch_samples", samples_during_run);
	}
	sample_source_stop(&sampler.source);

	set_check_context(t, "source=op");
	expect_no_violations(t, "misplaced", FIELD_IBS_OP_RIP, &stats.inconsistent);
	expect_overflows_handled(t, &sampler, &config);
}

static const char *require_ibs_and_counters(const struct pmu *pmu)
{
	REQUIRE_MET(require_ibs_op(pmu));
	return require_counters(pmu);
}

/*
 * NMIs coalesce so often in this test that a spurious NMI is indistinguishable from a late one. ibs.interrupt
 * checks for spurious NMIs.
 */
TEST(ibs, demux,
     "Op samples, fetch samples and every counter share the NMI, and none is lost or misattributed",
     .requirement = require_ibs_and_counters, .source = "AMD APM vol. 2, 13.2 and 13.3")
{
	for (u64 i = 0; i < select_by_effort(t, 2, 400); i++)
		sample_all_sources(t);
}
