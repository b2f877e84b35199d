/* Collects the failures of a run, and logs what they have in common. */
#pragma once

#include "harness/diagnosis.h"
#include "harness/runner.h"

/* Adds the failures of the test that just ran to `failures`. */
void collect_test_failures(const struct runner *runner, struct test_failures *failures);

/* Writes the `diagnosis` line, if `tests` have a diagnosis, and appends it to `screen_text` as a sentence. */
void report_diagnosis(const struct runner *runner, const struct test_failures *tests, size_t test_count,
		      struct text *screen_text);
