/* Requirements and statistics shared by the tests of AMD errata. */
#pragma once

#include "harness/test.h"

/* Requires family 17h or later on bare metal. A hypervisor may report a CPU model other than the host's. */
const char *require_zen(const struct pmu *pmu);

/* Requires what require_zen() does, and a CPU generation that is affected by erratum `id`. */
const char *require_erratum(enum erratum_id id, const struct pmu *pmu);

/*
 * Returns true if `symptoms` exceeds `control` by more than the statistical margin. `control` is the symptom
 * count of an equal exposure without the erratum's trigger.
 */
bool is_significant_excess(const struct test *t, u64 symptoms, u64 control);

/* Returns true if `symptoms` exceeds `control`, but not yet significantly. */
static inline bool is_excess_undecided(const struct test *t, u64 symptoms, u64 control)
{
	return symptoms > control && !is_significant_excess(t, symptoms, control);
}

/*
 * Returns `symptoms` if the trigger of erratum `id` explains them, else 0. The threshold is lower on a CPU
 * that has the erratum, where symptoms cannot cause a failure.
 */
u64 count_attributable_symptoms(const struct test *t, enum erratum_id id, u64 symptoms, u64 control);
