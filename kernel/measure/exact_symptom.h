/* These pure functions describe an inexact counter as a symptom that an erratum may explain. */
#pragma once

#include "measure/exact_verdict.h"

/* Returns the symptom of `counter`. Its `error` is 0 if the trials show none or are too few. */
struct symptom exact_get_symptom(const struct exact_measurement *measurement, unsigned counter);

/*
 * Returns true if another counter of the same kind and event was much more accurate in the same windows. An
 * erratum of an event affects all its counters, so it does not explain that difference.
 */
bool exact_differs_from_peers(const struct exact_measurement *measurement, unsigned counter);

/* Returns true if the error of `counter` is no disturbance, and its peers have it in as many windows. */
bool exact_has_steady_error(const struct exact_measurement *measurement, unsigned counter);
