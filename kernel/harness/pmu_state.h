/* Verifies the state in which a test leaves the PMU. */
#pragma once

#include "harness/test.h"

/*
 * Fails the test if a counter still counts, or its status bit stays set, after pmu_reset(). Such a counter is
 * recovered if possible, and otherwise made unusable, so that it fails no later test.
 */
void verify_idle_pmu(struct test *t);
