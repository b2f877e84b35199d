/*
 * Helper functions for tests of CC6, the idle state in which a core is powered off.
 *
 * Software can only request CC6, and both threads of a core must request it. No register reports an entry,
 * but the core loses the contents of its L2 cache. A sleep therefore counts as exposure only if lines that
 * were cached before it miss afterwards.
 */
#pragma once

#include "suites/errata/amd.h"

/* Requires a bare-metal Zen CPU whose firmware has enabled C-states. */
const char *require_deep_idle(const struct pmu *pmu);

/* Returns the duration of one sleep, and of the busy loop that is its control, in microseconds. */
u64 get_sleep_duration_us(const struct test *t);

void request_cc6(const struct test *t);

/*
 * Call warm_caches() before a sleep and detect_cc6_entry() after it. warm_caches() returns the
 * `cold_threshold` in L2 misses, and detect_cc6_entry() returns true if the core entered CC6.
 * Both use the highest usable counter.
 */
u64 warm_caches(struct test *t);
bool detect_cc6_entry(struct test *t, u64 cold_threshold);

/* The state of a search for an erratum, with the symptom counts after CC6 and in the control. */
struct erratum_search {
	enum erratum_id id;
	u64 budget_ms;
	u64 rounds, cc6_entries;
	u64 symptoms, control;
};

/* Returns true, and increments `search->rounds`, if the search needs another round. */
bool begin_search_round(struct test *t, struct erratum_search *search);

/* Reports the erratum's verdict, or skips the test as not exercised if no sleep reached CC6. */
void expect_cc6_erratum(struct test *t, const struct erratum_search *search);

/* Returns true if a sleep of `search` entered CC6. Otherwise reports the erratum as not exercised. */
bool check_cc6_exercised(struct test *t, const struct erratum_search *search);
