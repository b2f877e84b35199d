#include "measure/multiplex.h"

#include "measure/disturbance.h"

/* A workload needs at least one iteration, so this function and run_workload_overhead() both add one. */
static void run_workload(const struct work *work, u64 iterations, const struct window *window)
{
	struct workload_run run = work->workload_run;

	run.iterations = iterations + 1;
	run_workload_in_window(&run, window);
}

static void run_workload_overhead(const struct work *work, u64 iterations, const struct window *window)
{
	(void)iterations;
	run_workload(work, 0, window);
}

struct work make_work(const struct workload *workload, unsigned ring, void *data)
{
	return (struct work){ run_workload, run_workload_overhead, { workload, .ring = ring, .data = data } };
}

static struct counter_config make_assignment_config(const struct pmu *pmu, const struct schedule *schedule,
						    const struct assignment *assignment)
{
	struct counter_config config = { 0 };

	for_each_bit(event, assignment->events) {
		config_add_raw(&config, assignment->counter[event], schedule->constraints[event].select);
		if (schedule->constraints[event].paired)
			config_add_raw(&config, assignment->counter[event] + 1, pmu->merge_select);
	}
	return config;
}

static void zero_counters(const struct pmu *pmu, u64 counters)
{
	for_each_counter(counter, counters)
		counter_write(pmu, counter, 0);
}

static void read_events(const struct pmu *pmu, const struct assignment *assignment, u64 counts[MAX_EVENTS])
{
	for_each_bit(event, assignment->events)
		counts[event] = counter_read(pmu, assignment->counter[event]);
}

u64 measure_ticks(work_function *step, const struct work *work, u64 iterations, const struct window *window)
{
	u64 start = rdtsc();

	step(work, iterations, window);
	return rdtsc() - start;
}

struct slice_run {
	struct pmu *pmu;
	const struct schedule *schedule;
	const struct work *work;
	struct assignment assignment;
	struct time_slice slice;
};

/* On a CPU without an SMI count MSR, SMIs are detected only if the assignment leaves a spare counter. */
static bool attempt_slice(struct disturbance_detector *detector, void *context)
{
	struct slice_run *run = context;
	struct pmu *pmu = run->pmu;
	const struct work *work = run->work;
	struct time_slice *slice = &run->slice;
	struct counter_config config = make_assignment_config(pmu, run->schedule, &run->assignment);
	u64 counters = config.counters;
	struct window window;

	detector_init(detector, pmu, &config, 0);
	window_prepare(&window, pmu, &config);
	zero_counters(pmu, counters);

	u64 ticks = measure_ticks(work->run, work, slice->iterations, &window);

	read_events(pmu, &run->assignment, slice->counted);
	zero_counters(pmu, counters);

	/*
	 * The window's overhead grows with the number of counters, so it is excluded from the slice's time.
	 */
	slice->time = ticks - min_u64(measure_ticks(work->idle, work, slice->iterations, &window), ticks / 2);
	read_events(pmu, &run->assignment, slice->overhead);
	window_release(pmu, &config);
	return true;
}

u64 count_multiplexed(struct pmu *pmu, struct schedule *schedule, const struct work *work, u64 iterations,
		      u64 slice_iterations)
{
	struct disturbance_detector detector = { 0 };
	u64 disturbed_count = 0;

	while (iterations) {
		struct slice_run run = { pmu,
					 schedule,
					 work,
					 schedule_get_next_assignment(schedule),
					 { .iterations = min_u64(slice_iterations, iterations) } };

		disturbed_count += !retry_until_clean(&detector, attempt_slice, &run).is_clean;
		schedule_add_slice(schedule, &run.assignment, &run.slice);
		iterations -= run.slice.iterations;
	}
	return disturbed_count;
}
