/* The functions of test.h record one CPU's result of one test, and the boot CPU prints it. */
#pragma once

#include "harness/diagnosis.h"
#include "harness/test.h"
#include "nmi/nmi.h"

/* The outcomes are ordered by increasing severity, and the most severe one is reported. */
enum outcome { OUTCOME_SKIP, OUTCOME_PASS, OUTCOME_KNOWN, OUTCOME_INCONCLUSIVE, OUTCOME_FAIL, OUTCOME_COUNT };

#define REASON_SIZE	       160
#define MESSAGE_SIZE	       1536
#define MAX_FAILURES_PER_CHECK 6
#define MAX_ROWS	       128
#define ROW_NAME_SIZE	       48
#define MAX_METRICS	       1024
#define MAX_HISTOGRAMS	       8
#define MAX_MESSAGES	       96

struct message {
	enum message_kind { MESSAGE_FAILURE, MESSAGE_WARNING, MESSAGE_CHECK, MESSAGE_ESTIMATE } kind;
	const char *check; /* NULL for a warning */
	const char *text;
	const struct bound *bound; /* the missed estimate of a MESSAGE_ESTIMATE */
};

struct metric {
	const char *key;
	unsigned row;
	enum metric_kind {
		METRIC_MEAN,
		METRIC_SUM,
		METRIC_MIN,
		METRIC_MAX,
		METRIC_BITS,
		METRIC_RATIO,
		METRIC_STRING
	} kind;
	u64 value;
	u64 weight; /* the denominator of a mean or a ratio */
};

struct metrics {
	char rows[MAX_ROWS][ROW_NAME_SIZE]; /* Row 0 has an empty name. */
	unsigned row_count, row;
	struct metric items[MAX_METRICS];
	unsigned item_count;

	struct named_histogram {
		const char *name, *unit;
		struct histogram histogram;
	} histograms[MAX_HISTOGRAMS];
	unsigned histogram_count;
	u64 dropped_count; /* observations that exceeded one of the limits above */

	struct exposure {
		u64 symptoms, exposure;
		const char *unit; /* NULL if the entry is unused */
	} errata[ERRATUM_COUNT];
};

struct test_result {
	enum outcome outcome;
	char reason[REASON_SIZE];
	char check_context[128], failure_detail[1024];

	struct message messages[MAX_MESSAGES];
	unsigned message_count;
	u64 dropped_failure_count; /* failures that exceeded a limit on messages */
	u64 dropped_message_count; /* warnings and `check` lines that did not fit */
	char message_text[16 * KIB];
	size_t message_text_used;

	struct estimate_history estimates;
	struct failure_summary failure_summary; /* It includes the failures that exceeded a limit. */
	struct metrics metrics;
	struct nmi_stats nmi_stats; /* NMIs since the previous test ended */
};

void test_result_clear(struct test_result *result);

/* Raises the outcome to at least `outcome`. The first reason for the most severe outcome is retained. */
void set_outcome(struct test *t, enum outcome outcome, const char *reason);

/* Records a failure of `check`. `detail` consists of `key=value` pairs, each preceded by a space. */
void add_failure(struct test *t, const char *check, const char *expected, const char *observed,
		 const char *detail);

/*
 * Compares the `count` results of the CPUs of one group. An estimate that one CPU missed and another met
 * becomes a failure of the first. Returns true if any CPU missed an estimate.
 */
bool resolve_missed_estimates(struct test_result *const *results, unsigned count);

void metrics_clear(struct metrics *metrics);
void metrics_merge(struct metrics *destination, const struct metrics *source);

/* Adds `increment` to the totals of erratum `id`. Its unit may be NULL if its exposure is 0. */
void metrics_add_exposure(struct metrics *metrics, enum erratum_id id, struct exposure increment);
