#include "lib/log_format.h"

#include "lib/string.h"

const char *const verdict_names[VERDICT_COUNT] = {
	[VERDICT_PASS] = "PASS",       [VERDICT_NO_PMU] = "NO-PMU", [VERDICT_INCOMPLETE] = "INCOMPLETE",
	[VERDICT_REFUSED] = "REFUSED", [VERDICT_FAIL] = "FAIL",
};

const char *const result_names[RESULT_COUNT] = {
	[RESULT_PASS] = "pass",
	[RESULT_SKIP] = "skip",
	[RESULT_KNOWN] = "known",
	[RESULT_INCONCLUSIVE] = "inconclusive",
	[RESULT_UNFINISHED] = "unfinished",
	[RESULT_FAIL] = "fail",
};

/* A key stays in this table after the kernel stops writing it, because saved logs still contain it. */
static const struct {
	const char *key;
	enum metric_type type;
} declared_metrics[] = {
	{ "case", METRIC_TYPE_LABEL },
	{ "counter", METRIC_TYPE_LABEL },
	{ "cpus", METRIC_TYPE_LABEL },
	{ "event", METRIC_TYPE_LABEL },
	{ "name", METRIC_TYPE_LABEL },
	{ "ring", METRIC_TYPE_LABEL },
	{ "workload", METRIC_TYPE_LABEL },
	{ "fewest", METRIC_TYPE_EXTREME },
	{ "least_lag", METRIC_TYPE_EXTREME },
	{ "least_latency", METRIC_TYPE_EXTREME },
	{ "most", METRIC_TYPE_EXTREME },
	{ "most_in_one_interrupt", METRIC_TYPE_EXTREME },
	{ "most_lag", METRIC_TYPE_EXTREME },
	{ "skid_max", METRIC_TYPE_EXTREME },
	{ "skid_min", METRIC_TYPE_EXTREME },
	{ "excess", METRIC_TYPE_UNCOMPARED },
	{ "microseconds", METRIC_TYPE_UNCOMPARED },
	{ "milliseconds", METRIC_TYPE_UNCOMPARED },
	{ "unexplained_excess", METRIC_TYPE_UNCOMPARED },
};

enum metric_type log_get_metric_type(const char *key, const char *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(declared_metrics); i++)
		if (string_equals(key, declared_metrics[i].key))
			return declared_metrics[i].type;
	return strchr(value, '.') ? METRIC_TYPE_RATE : METRIC_TYPE_COUNT;
}
