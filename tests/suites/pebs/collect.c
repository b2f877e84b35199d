#include "suites/pebs/collect.h"

#include "lib/string.h"
#include "pmu/intel/regs.h"

#define GUARD_BYTES   512
#define GUARD_PATTERN 0xa5

ESTIMATED_BOUND(
	pebs_lag, 125,
	"A record follows its overflow within 32 events, and usually within 16: the SDM bounds the arming time but gives no figure");
DOCUMENTED_BOUND(
	pebs_period,
	"At most one record per reset value, and exactly one with precise distribution: " SOURCE_PEBS);

_Static_assert(sizeof(struct signed_data) <= WORKLOAD_DATA_SIZE,
	       "struct signed_data must fit the workload data");

bool pebs_has_registers(const struct pmu *pmu)
{
	if (pmu->intel.pebs_format >= PEBS_FORMAT_ADAPTIVE)
		return pmu->intel.pebs_adaptive;
	return pmu->intel.capabilities & PERF_CAP_PEBS_ARCH_REGS;
}

struct pebs_run_config make_branch_run_config(const struct test *t, u64 periods)
{
	enum event_id event = get_precise_counters(t->pmu, EV_CONDITIONAL) ? EV_CONDITIONAL : EV_BRANCHES;

	return (struct pebs_run_config){
		.counter = find_first_bit(get_precise_counters(t->pmu, event)),
		.event = event,
		.workload = &signed_workload,
		.iterations = periods * PEBS_PERIOD + PEBS_PERIOD / 2,
		.period = PEBS_PERIOD,
		.groups = PEBS_DATA_GPRS,
	};
}

struct counter_config make_pebs_counter_config(const struct test *t, const struct pebs_run_config *run_config)
{
	struct counter_config config = { 0 };

	if (run_config->latency_threshold)
		config_add_raw(&config, run_config->counter, EVENT_LOAD_LATENCY | EVTSEL_USR);
	else
		config_add_precise(&config, t->pmu, run_config->counter, run_config->event, EVTSEL_USR);
	return config;
}

struct workload_run make_pebs_workload_run(struct test *t, const struct pebs_run_config *run_config)
{
	return (struct workload_run){ run_config->workload, run_config->iterations, 3,
				      (u8 *)test_get_workload_data(t) + run_config->data_offset };
}

/*
 * The only documented way to disarm a counter is to trigger it. This function therefore triggers every
 * counter in `config` and discards the records.
 */
void rearm_pebs(struct test *t, struct pebs *pebs, const struct counter_config *config)
{
	const struct workload_run trigger_run = { &signed_workload, 2, 3, test_get_workload_data(t) };
	struct pebs stale = { .source = make_sample_source(&pebs_ops, NULL, NULL),
			      .latency_threshold = pebs->latency_threshold };

	for_each_counter(counter, config->counters)
		stale.period[counter] = pebs->period[counter] ? pebs_round_period(MAX_PERIOD / 2) : 0;
	sample_source_start(&stale.source, t->pmu, config);
	run_workload_in_window(&trigger_run, stale.source.window);
	sample_source_stop(&stale.source);
	sample_source_start(&pebs->source, t->pmu, config);
}

static void on_collected_record(struct sample_source *source, const struct sample *sample)
{
	struct pebs_records *result = source->context;

	if (result->records < MAX_COLLECTED_RECORDS)
		result->samples[result->records++] = *(const struct pebs_sample *)sample->raw;
}

struct pebs_collection {
	struct test *t;
	const struct pebs_run_config *run_config;
	struct pebs_records *result;
};

static bool attempt_collection(struct disturbance_detector *detector, void *context)
{
	const struct pebs_collection *collection = context;
	struct test *t = collection->t;
	const struct pebs_run_config *run_config = collection->run_config;
	struct pebs_records *result = collection->result;
	struct counter_config config = make_pebs_counter_config(t, run_config);
	struct workload_run run = make_pebs_workload_run(t, run_config);
	struct pebs pebs = {
		.source = make_sample_source(&pebs_ops, on_collected_record, result),
		.one_shot = run_config->one_shot,
		.claims_full_buffer_pmis = run_config->claims_full_buffer_pmis ||
					   erratum_applies(INTEL_BJ101, &t->pmu->cpu_info),
		.capacity = run_config->capacity ? run_config->capacity : MAX_COLLECTED_RECORDS,
		.groups = run_config->groups,
		.latency_threshold = run_config->latency_threshold,
		.basic_counters = run_config->basic ? BIT(run_config->counter) : 0,
	};
	u8 *guard;
	size_t guard_size;

	result->records = result->corrupt_bytes = 0;
	pebs.period[run_config->counter] = run_config->period;
	detector_init(detector, t->pmu, &config, OWN_NMIS_UNLIMITED);
	rearm_pebs(t, &pebs, &config);
	pebs.store->area.pebs_maximum += run_config->padding_bytes;
	if (run_config->initial_period)
		counter_write(t->pmu, run_config->counter, -run_config->initial_period);
	guard = (u8 *)pebs.store->area.pebs_maximum;
	guard_size = min_u64(GUARD_BYTES, pebs.store->buffer + PEBS_BUFFER_SIZE - guard);
	memset(guard, GUARD_PATTERN, guard_size);

	detector_start(detector);
	result->start_tsc = rdtsc();
	run_workload_in_window(&run, pebs.source.window);
	result->end_tsc = rdtsc();
	detector_stop(detector);

	result->status = rdmsr(MSR_PERF_GLOBAL_STATUS);
	result->count = counter_read(t->pmu, run_config->counter);
	sample_source_stop(&pebs.source);

	for (size_t i = 0; i < guard_size; i++)
		result->corrupt_bytes += guard[i] != GUARD_PATTERN;
	result->is_well_formed = !pebs.malformed;
	result->select = config.select[run_config->counter];
	result->full_buffer_pmis = pebs.reported_full_buffer ? 0 : pebs.full_buffer_pmis;
	return true;
}

const struct pebs_records *collect_records(struct test *t, const struct pebs_run_config *run_config)
{
	struct signed_data *data = test_get_workload_data(t);
	struct pebs_records *result = TEST_ALLOC(t, struct pebs_records);
	struct counter_config config = make_pebs_counter_config(t, run_config);

	for (unsigned slot = 0; slot < SIGNED_SLOTS; slot++)
		data->loaded[slot] = SIGNATURE + slot;
	result->data = data;
	set_config_context(t, &config, run_config->counter);
	add_failure_detail(t, "period=%lu iterations=%lu groups=0x%lx", run_config->period,
			   run_config->iterations, run_config->groups);

	if (run_until_clean(t, attempt_collection, &(struct pebs_collection){ t, run_config, result }) &&
	    expect_that(t, "buffer", result->is_well_formed, "whole-records", "malformed"))
		return result;
	test_free_from(t, result);
	return NULL;
}

bool expect_records(struct test *t, u64 records, u64 events, u64 period, u64 lag)
{
	return expect_at_least(t, "records", records, max_u64(events / (period + 1 + lag), 1),
			       &pebs_lag_bound) &&
	       expect_at_most(t, "records", records, events / period + 1, &pebs_period_bound);
}

struct symptom make_record_symptom(const struct pebs_run_config *run_config,
				   const struct pebs_records *result, u64 field, u64 effect)
{
	return (struct symptom){ .field = field,
				 .effect = effect,
				 .counters = BIT(run_config->counter),
				 .select = result->select,
				 .conditions = WHEN_PEBS,
				 .total = result->records,
				 .unit = "records" };
}

u64 count_loop_records(const struct pebs_records *result)
{
	u64 last = result->samples[result->records - 1].ip;

	return result->records - (last < (u64)signed_loop || last >= (u64)signed_done);
}

u64 count_outside_records(const struct pebs_records *result, const struct workload *workload)
{
	u64 count = 0;

	for (u64 i = 0; i < result->records; i++)
		count += !workload_contains(workload, result->samples[i].ip);
	return count;
}
