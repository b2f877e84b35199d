/* These functions run measurements on behalf of a test, and report the results to it. */
#pragma once

#include "harness/test.h"
#include "measure/counting.h"
#include "measure/progress.h"

struct schedule;

/*
 * Calls retry_until_clean() with a zeroed detector, which `attempt` initializes. If no run is clean, returns
 * false, and marks the test inconclusive unless report_pmu_nmis() finds that the PMU caused the NMIs.
 */
bool run_until_clean(struct test *t, attempt_function *attempt, void *context);

/* Calls count_clean_window(). If no window is clean, marks the test inconclusive and returns false. */
bool measure_clean(struct test *t, const struct counter_config *config, const struct workload_run *run,
		   struct counts *counts);

/*
 * Checks that each counter of `config` counts exactly what the workload declares for its event, or nothing if
 * it is not enabled for `run->ring`. Ignores `run->iterations`, and covers 10^6 events per counter, or 10^9
 * at effort=full.
 */
void expect_exact(struct test *t, const char *check_name, const struct counter_config *config,
		  const struct workload_run *run);

/* Sets the check context to `counter` and its event, and adds its event select to the failure detail. */
void set_config_context(struct test *t, const struct counter_config *config, unsigned counter);

/*
 * Checks that the source that `run_window` arms raises no unknown NMI in `window_count` calls. If one occurs,
 * further calls are interleaved in random order with idle windows of equal length. The check fails only if
 * unknown NMIs recur in the armed windows and never occur in the idle ones.
 */
void expect_no_unknown_nmis(struct test *t, const char *check, void (*run_window)(struct test *t),
			    u64 window_count);

/*
 * Interleaves calls of `attempt` with idle windows, like expect_no_unknown_nmis(). If unknown NMIs recur only
 * in `attempt`, fails the check "pmu_nmis", and returns true.
 */
bool report_pmu_nmis(struct test *t, attempt_function *attempt, void *context);

/*
 * Records the totals of `event` in the current metric row: its scaled count or "not counted", its share of
 * the enabled time, and the counters that it used.
 */
void record_event_totals(struct test *t, const struct schedule *schedule, unsigned event);
