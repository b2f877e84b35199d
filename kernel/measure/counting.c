#include "measure/counting.h"

#include "measure/progress.h"

#define WARM_UP_ITERATIONS 1000

struct measurement {
	struct pmu *pmu;
	u64 counters;		      /* the caller's counters */
	struct counter_config config; /* the caller's counters and the SMI counter, if any */
	struct workload_run run;
	struct counts *counts;
	struct window window;
	struct disturbance_detector detector;
};

static struct measurement make_measurement(struct pmu *pmu, const struct counter_config *config,
					   const struct workload_run *run, struct counts *counts)
{
	return (struct measurement){
		.pmu = pmu, .counters = config->counters, .config = *config, .run = *run, .counts = counts
	};
}

static void run_window(struct measurement *measurement)
{
	for_each_counter(counter, measurement->counters)
		counter_write(measurement->pmu, counter, 0);
	run_workload_in_window(&measurement->run, &measurement->window);
	for_each_counter(counter, measurement->counters)
		measurement->counts->values[counter] = counter_read(measurement->pmu, counter);
}

void count_window(struct pmu *pmu, const struct counter_config *config, const struct workload_run *run,
		  struct counts *counts)
{
	struct measurement measurement = make_measurement(pmu, config, run, counts);

	window_prepare(&measurement.window, pmu, config);
	report_progress();
	run_window(&measurement);
	window_release(pmu, config);
}

/* Returns the number of instructions that `run` retires, or 0 if its workload does not declare it. */
static u64 get_instruction_count(const struct workload_run *run)
{
	return run->iterations * run->workload->events_per_iteration[EV_INSTRUCTIONS];
}

/* Enables disturbance detection, programs the counters and warms up the workload. */
static void prepare_clean_windows(struct measurement *measurement)
{
	struct workload_run warm_up = measurement->run;

	if (warm_up.workload->events_per_iteration[EV_INSTRUCTIONS])
		detector_init_with_inference(&measurement->detector, measurement->pmu, &measurement->config,
					     0);
	else
		detector_init(&measurement->detector, measurement->pmu, &measurement->config, 0);
	window_prepare(&measurement->window, measurement->pmu, &measurement->config);
	warm_up.iterations = min_u64(warm_up.iterations, WARM_UP_ITERATIONS);
	run_workload_in_window(&warm_up, &measurement->window);
}

static bool attempt_window(struct disturbance_detector *detector, void *context)
{
	struct measurement *measurement = context;

	detector->max_instructions = get_instruction_count(&measurement->run);
	run_window(measurement);
	return true;
}

static struct retry_result find_clean_window(struct pmu *pmu, const struct counter_config *config,
					     const struct workload_run *run, struct counts *counts)
{
	struct measurement measurement = make_measurement(pmu, config, run, counts);

	prepare_clean_windows(&measurement);

	struct retry_result result = retry_until_clean(&measurement.detector, attempt_window, &measurement);

	window_release(pmu, &measurement.config);
	return result;
}

struct retry_result count_clean_window(struct pmu *pmu, const struct counter_config *config,
				       const struct workload_run *run, struct counts *counts)
{
	u64 spare_counters = get_event_counters(pmu, get_smi_detection_event(pmu)) & ~config->counters;

	if (pmu->smi_count || spare_counters || count_bits(config->counters) <= 1)
		return find_clean_window(pmu, config, run, counts);

	struct counter_config lower = *config, highest = *config;

	highest.counters = BIT(find_last_bit(config->counters));
	lower.counters &= ~highest.counters;

	struct retry_result result = find_clean_window(pmu, &lower, run, counts);

	return result.is_clean ? find_clean_window(pmu, &highest, run, counts) : result;
}

enum smi_detection count_trials(struct pmu *pmu, const struct counter_config *config,
				const struct workload_run *run, u64 pair_count,
				struct trials trials[MAX_COUNTERS])
{
	struct counts counts;
	struct measurement measurement = make_measurement(pmu, config, run, &counts);

	for_each_counter(counter, config->counters)
		trials[counter] = (struct trials){ 0 };

	prepare_clean_windows(&measurement);
	for (u64 window_index = 0; window_index < 2 * pair_count; window_index++) {
		bool is_doubled = window_index % 2;

		measurement.run.iterations = run->iterations << is_doubled;
		if (!retry_until_clean(&measurement.detector, attempt_window, &measurement).is_clean)
			break;
		for_each_counter(counter, config->counters)
			series_add(is_doubled ? &trials[counter].doubled : &trials[counter].single,
				   counts.values[counter]);
	}
	window_release(pmu, &measurement.config);
	return measurement.detector.smi_detection;
}
