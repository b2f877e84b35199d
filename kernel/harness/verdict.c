#include "harness/verdict.h"

enum outcome test_stats_get_outcome(const struct test_stats *stats)
{
	const u64 *rounds = stats->rounds;

	if (rounds[OUTCOME_FAIL])
		return OUTCOME_FAIL;
	if (rounds[OUTCOME_INCONCLUSIVE] &&
	    (stats->is_required || stats->has_missed_estimate ||
	     rounds[OUTCOME_INCONCLUSIVE] >= rounds[OUTCOME_PASS] + rounds[OUTCOME_KNOWN]))
		return OUTCOME_INCONCLUSIVE;
	if (rounds[OUTCOME_KNOWN])
		return OUTCOME_KNOWN;
	return rounds[OUTCOME_PASS] ? OUTCOME_PASS : OUTCOME_SKIP;
}

static const char *get_incomplete_reason(const struct summary *summary)
{
	if (summary->machine_check_count)
		return "a machine check occurred";
	if (summary->cpus_missing)
		return "a CPU did not start or stopped responding";
	if (summary->tests[OUTCOME_INCONCLUSIVE])
		return "a test was inconclusive";
	if (summary->no_counter_usable)
		return "no advertised counter could be tested";
	if (summary->untested_feature)
		return summary->untested_feature;
	if (!summary->tests[OUTCOME_PASS] && !summary->tests[OUTCOME_KNOWN])
		return "every selected test skipped";
	return NULL;
}

struct verdict decide_verdict(const struct summary *summary)
{
	if (summary->options_error)
		return (struct verdict){ VERDICT_REFUSED, summary->options_error };
	if (summary->tests[OUTCOME_FAIL])
		return (struct verdict){ VERDICT_FAIL, NULL };
	if (summary->no_pmu)
		return (struct verdict){ VERDICT_NO_PMU, summary->no_pmu };
	if (get_incomplete_reason(summary))
		return (struct verdict){ VERDICT_INCOMPLETE, get_incomplete_reason(summary) };
	return (struct verdict){ VERDICT_PASS, NULL };
}
