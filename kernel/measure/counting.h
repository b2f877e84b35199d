/* These functions count the events of a workload in measurement windows. */
#pragma once

#include "measure/disturbance.h"
#include "measure/exact.h"
#include "measure/workload.h"

struct counts {
	u64 values[MAX_COUNTERS];
};

/* Zeroes the counters of `config`, executes `run` once and reads `counts`. Disturbances are ignored. */
void count_window(struct pmu *pmu, const struct counter_config *config, const struct workload_run *run,
		  struct counts *counts);

/*
 * Warms up the workload, then reads `counts` from a clean window. If SMI detection needs a counter and
 * `config` leaves none, the highest counter is measured in a second window.
 */
struct retry_result count_clean_window(struct pmu *pmu, const struct counter_config *config,
				       const struct workload_run *run, struct counts *counts);

/*
 * Runs `pair_count` pairs of clean windows, of `run->iterations` and twice as many iterations, and stores
 * each counter's statistics in `trials`. Stops early if a window reaches the retry limit. Returns how SMIs
 * were detected, which on AMD depends on a spare counter.
 */
enum smi_detection count_trials(struct pmu *pmu, const struct counter_config *config,
				const struct workload_run *run, u64 pair_count,
				struct trials trials[MAX_COUNTERS]);
