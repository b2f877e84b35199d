/* Shows the status of the run on the screen. */
#pragma once

#include "harness/verdict.h"

/* `running_index` is the index of the test that is about to run, or `test_count` after the last test. */
void show_run_status(const struct test_stats *test_stats, size_t test_count, size_t running_index);
