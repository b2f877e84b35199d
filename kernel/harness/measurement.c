#include "harness/measurement.h"

#include "harness/result.h"
#include "pmu/schedule.h"

/* Marks the test inconclusive unless `result` is clean. Returns `result.is_clean`. */
static bool report_retry_result(struct test *t, struct retry_result result)
{
	if (result.is_clean)
		return true;

	TEXT(reason, REASON_SIZE);

	text_add_retry_failure(&reason, &result);
	mark_inconclusive(t, "%s", reason.data);
	return false;
}

bool run_until_clean(struct test *t, attempt_function *attempt, void *context)
{
	struct disturbance_detector detector = { 0 };
	struct retry_result result = retry_until_clean(&detector, attempt, context);

	if (!result.is_clean && result.nmi_attempts && report_pmu_nmis(t, attempt, context))
		return false;
	return report_retry_result(t, result);
}

bool measure_clean(struct test *t, const struct counter_config *config, const struct workload_run *run,
		   struct counts *counts)
{
	return report_retry_result(t, count_clean_window(t->pmu, config, run, counts));
}

void set_config_context(struct test *t, const struct counter_config *config, unsigned counter)
{
	set_counter_context(t, counter);
	if (config->event[counter] != EV_RAW)
		append_check_context(t, "event=%s", event_get_name(config->event[counter]));
	add_failure_detail(t, "select=0x%lx", config->select[counter] | EVTSEL_EN);
}

void record_event_totals(struct test *t, const struct schedule *schedule, unsigned event)
{
	const struct event_totals *totals = &schedule->totals[event];
	u64 estimate;

	if (schedule_estimate_count(schedule, event, &estimate)) {
		record_mean(t, "count", estimate);
		record_ratio(t, "per_iteration", event_totals_get_count(totals), totals->iterations);
	} else {
		record_string(t, "count", "not counted");
	}
	record_ratio(t, "running", totals->time_running, schedule->time_enabled);
	record_bits(t, "counters", totals->counters);
}
