/* Results that exceed a limit of the harness are counted or marked. */
#include "harness/result.h"
#include "lib/truncation.h"

#include "case.h"

static struct test_result result;

static struct test *create_test(void)
{
	static const struct test_case test_case;
	static struct test test = { .test_case = &test_case, .result = &result };

	test_result_clear(&result);
	return &test;
}

CASE(counts_dropped_metrics_across_cpus)
{
	static struct metrics merged;
	struct test *t = create_test();

	for (unsigned row = 1; row < MAX_ROWS + 5; row++) {
		select_metric_row(t, "%u", row);
		record_mean(t, "value", row);
	}
	assert_int_equal(result.metrics.item_count, MAX_ROWS - 1);
	metrics_clear(&merged);
	metrics_merge(&merged, &result.metrics);
	metrics_merge(&merged, &result.metrics);
	assert_int_equal(merged.dropped_count, 10);
}

CASE(counts_excess_histograms_and_long_row_names)
{
	static const char names[] = "abcdefghijklmnopqrstuvwxyz";
	struct test *t = create_test();
	struct histogram histogram = { 0 };

	histogram_add(&histogram, UINT64_MAX);
	assert_int_equal(histogram.bucket[64], 1);
	for (unsigned i = 0; i <= MAX_HISTOGRAMS; i++)
		record_histogram(t, names + i, "cycles", &histogram);
	select_metric_row(t, "%s%s", names, names);
	record_mean(t, "value", 1);
	assert_int_equal(result.metrics.dropped_count, 2);
}

CASE(counts_dropped_warnings_but_not_duplicates)
{
	struct test *t = create_test();

	for (unsigned i = 0; i < 2 * (MAX_MESSAGES + 1); i++)
		add_warning(t, "warning %u", i / 2);
	assert_int_equal(result.message_count, MAX_MESSAGES);
	assert_int_equal(result.dropped_message_count, 2);
}

static void assert_marked_fields(const char *fields, const char *expected)
{
	TEXT(text, 32);

	text_add(&text, "%s", fields);
	text_mark_truncated_fields(&text);
	assert_string_equal(text.data, expected);
}

CASE(marks_truncated_text_and_drops_partial_values)
{
	assert_marked_fields(" a=1 b=2", " a=1 b=2");
	assert_marked_fields(" a=1 b=123456789012345678901234567890", " a=1 truncated=yes");
	assert_marked_fields(" a=\"x \\\" y 123456789012345678901234567890\"",
			     " a=\"x \\\" y\" truncated=yes");

	set_skip_reason(create_test(), "%*s", 2 * REASON_SIZE, "x");
	assert_string_equal(result.reason + REASON_SIZE - sizeof("..."), "...");
}

CASE(leaves_test_body_on_skip_and_retains_earlier_failure)
{
	struct test *t = create_test();

	if (!__builtin_setjmp(t->skip_target))
		skip_test(t, "needs %u CPUs", 2);
	assert_int_equal(result.outcome, OUTCOME_SKIP);
	assert_string_equal(result.reason, "needs 2 CPUs");

	expect_equal(t, "count", 1, 2);
	if (!__builtin_setjmp(t->skip_target))
		skip_test(t, "needs a PMU");
	assert_int_equal(result.outcome, OUTCOME_FAIL);
}
