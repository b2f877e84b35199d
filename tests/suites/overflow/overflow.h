/* Helper functions for the overflow tests. */
#pragma once

#include "harness/erratum.h"
#include "harness/measurement.h"
#include "pmu/sampler.h"
#include "suites/common/sources.h"
#include "workloads/workloads.h"

/* This period exceeds the minimum period of every CPU model. */
#define SHORT_PERIOD 256

/*
 * Skid has no architectural bound, and 30,000 events have been reported. An NMI that has not arrived this
 * number of events after its overflow is considered lost.
 */
#define LOST_NMI_EVENTS 2000000

/*
 * Arms the single counter of `config` to overflow once after `period` events, and runs until the NMI arrives
 * or LOST_NMI_EVENTS have elapsed. Stops the sampler, and returns true if the NMI arrived.
 */
bool run_single_overflow(struct test *t, struct sampler *sampler, const struct counter_config *config,
			 u64 period);

/* Makes `counter` overflow with no NMI source attached and LVTPC unchanged. `flags` is EVTSEL_INT or 0. */
void run_unhandled_overflow(struct test *t, unsigned counter, u64 flags);

/*
 * Returns true if `counter` has wrapped and advanced beyond 0. Unlike counter_has_wrapped(), it returns false
 * for a counter that always reads as 0.
 */
static inline bool has_counted_past_zero(const struct pmu *pmu, unsigned counter)
{
	u64 value = counter_read(pmu, counter);

	return value && counter_has_wrapped(pmu, counter, value);
}

/*
 * Unmasks LVTPC briefly to deliver a pending interrupt, and returns the number of NMIs that arrived. No
 * document specifies whether a masked LVTPC keeps an interrupt pending.
 */
u64 flush_pending_nmi(void);

/*
 * Returns true if erratum 1023 applies to `config`. The erratum needs two enabled counters, one of which may
 * be the firmware's.
 */
static inline bool can_lose_interrupts(const struct pmu *pmu, const struct counter_config *config)
{
	return erratum_applies(AMD_1023, &pmu->cpu_info) &&
	       count_bits(config->counters | pmu_get_reserved_counters(pmu)) > 1;
}

/*
 * Returns the mask of the counters whose status bit survived the reset before this test, if an erratum
 * explains that, and then makes the test KNOWN. The test calls it before any overflow, and does not check
 * those bits.
 */
u64 report_stuck_status(struct test *t);

/* Returns the mask of the counters that run_single_overflow() and run_unhandled_overflow() accept. */
u64 get_overflow_counters(const struct test *t);
