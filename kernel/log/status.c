#include "log/status.h"

#include "console/screen.h"
#include "harness/registry.h"

static bool has_completed_round(const struct test_stats *stats)
{
	for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
		if (stats->rounds[outcome])
			return true;
	return false;
}

/* Shows the status of the suite that starts at `first_index`, and returns the index of the next suite. */
static size_t show_suite_status(const struct test_stats *test_stats, size_t test_count, size_t first_index,
				size_t running_index)
{
	static const enum screen_state states[OUTCOME_COUNT] = { SCREEN_SKIP, SCREEN_PASS, SCREEN_KNOWN,
								 SCREEN_SKIP, SCREEN_FAIL };
	enum outcome worst_outcome = OUTCOME_SKIP;
	size_t end_index = first_index, completed_count = 0;
	char name[32];
	TEXT(progress, 32);

	span_copy(name, sizeof(name), get_suite_name(test_stats[first_index].test));
	for (; end_index < test_count && span_equals(get_suite_name(test_stats[end_index].test), name);
	     end_index++) {
		completed_count += has_completed_round(&test_stats[end_index]);
		worst_outcome = max_u64(worst_outcome, test_stats_get_outcome(&test_stats[end_index]));
	}

	enum screen_state state = completed_count ? states[worst_outcome] : SCREEN_WAITING;

	if (running_index >= first_index && running_index < end_index && worst_outcome != OUTCOME_FAIL)
		state = SCREEN_RUNNING;
	text_add(&progress, "%zu/%zu", completed_count, end_index - first_index);
	screen_set_suite(name, state, progress.data);
	return end_index;
}

void show_run_status(const struct test_stats *test_stats, size_t test_count, size_t running_index)
{
	for (size_t first_index = 0; first_index < test_count;)
		first_index = show_suite_status(test_stats, test_count, first_index, running_index);
	screen_set_progress(running_index, test_count,
			    running_index < test_count ? test_stats[running_index].test->name : "");
}
