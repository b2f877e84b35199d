/* These functions make checks whose misses an erratum of the CPU may explain. */
#pragma once

#include "harness/test.h"

/* Returns the erratum that explains `symptom` on the CPU of `t`, or NULL, and reports nothing. */
const struct erratum *find_symptom_erratum(const struct test *t, const struct symptom *symptom);

/*
 * If an erratum of this CPU explains `symptom`, raises the outcome to KNOWN, adds the symptom to the test's
 * `erratum` line and returns true. Otherwise, or if its `error` is 0, returns false and reports nothing.
 */
bool report_known_symptom(struct test *t, const struct symptom *symptom);

/* Checks that symptom->error is 0, unless an erratum explains it. Returns false if the check failed. */
bool expect_no_symptom(struct test *t, const char *check, const struct symptom *symptom);
