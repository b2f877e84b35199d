/* Logs the per-CPU results of the test that just ran. Identical messages of several CPUs share a line. */
#pragma once

#include "harness/runner.h"

/* Writes the `data`, `histogram` and `erratum` lines of `test` for each CPU group. */
void report_data(const struct runner *runner, const struct test_case *test);

/* Writes the `check` lines that `test` recorded under verbose=yes. */
void report_checks(const struct runner *runner, const struct test_case *test);

/* Writes an `estimate` line for each estimated bound that all CPUs of a group missed in `test`. */
void report_missed_estimates(const struct runner *runner, const struct test_case *test);

/* Writes the `failed`, `omitted`, `where` and `source` lines of `test`. */
void report_failures(const struct runner *runner, const struct test_case *test);

/*
 * Writes the warnings that are not yet in the log, and an `nmi` line if unknown NMIs arrived. The number of
 * each is limited per run, which bounds the size of a soak's log.
 */
void report_warnings(const struct runner *runner, const struct test_case *test);

/* Writes a `where` line with the topology of each of the first MAX_LOCATION_LINES CPUs in `cpus`. */
void report_cpu_locations(const struct cpuset *cpus);
