#include "harness/result.h"

#include "lib/truncation.h"

/* Formats the variable arguments that follow `format`, and appends the result to `text`. */
#define ADD_ARGUMENTS(text, format)                     \
	do {                                            \
		va_list arguments;                      \
		va_start(arguments, format);            \
		text_vadd((text), (format), arguments); \
		va_end(arguments);                      \
	} while (0)

void test_result_clear(struct test_result *result)
{
	result->outcome = OUTCOME_SKIP;
	result->reason[0] = result->check_context[0] = result->failure_detail[0] = '\0';
	result->message_count = result->estimates.count = 0;
	result->dropped_failure_count = result->dropped_message_count = 0;
	result->message_text_used = 0;
	result->failure_summary = (struct failure_summary){ 0 };
	metrics_clear(&result->metrics);
}

void set_outcome(struct test *t, enum outcome outcome, const char *reason)
{
	struct test_result *result = t->result;

	if (outcome > result->outcome || (outcome == result->outcome && !result->reason[0])) {
		struct text text = text_init(result->reason, sizeof(result->reason));

		result->outcome = outcome;
		text_append(&text, reason, strlen(reason));
		text_mark_truncated_prose(&text);
	}
}

static unsigned count_messages(const struct test_result *result, enum message_kind kind, const char *check)
{
	unsigned count = 0;

	for (unsigned i = 0; i < result->message_count; i++)
		count += result->messages[i].kind == kind && string_equals(result->messages[i].check, check);
	return count;
}

static bool add_message(struct test_result *result, enum message_kind kind, const char *check,
			const struct text *text)
{
	char *copy = result->message_text + result->message_text_used;

	if (result->message_count == ARRAY_SIZE(result->messages) ||
	    text->length >= sizeof(result->message_text) - result->message_text_used)
		return false;
	memcpy(copy, text->data, text->length + 1);
	result->message_text_used += text->length + 1;
	result->messages[result->message_count++] =
		(struct message){ .kind = kind, .check = check, .text = copy };
	return true;
}

/* Adds a message of `kind` for a check that did not pass. `bound` is NULL unless it is an inequality. */
static void add_miss(struct test_result *result, enum message_kind kind, const char *check,
		     const char *expected, const char *observed, const struct bound *bound,
		     const char *detail)
{
	TEXT(text, MESSAGE_SIZE);

	text_add(&text, "%s check=%s expected=%s observed=%s%s", result->check_context, check, expected,
		 observed, detail);
	if (bound)
		text_add(&text, " bound=%s bound_kind=%s", bound->name, bound_get_kind_name(bound->kind));
	text_mark_truncated_fields(&text);
	if (kind == MESSAGE_FAILURE)
		failure_summary_add(&result->failure_summary, text.data);
	if (count_messages(result, kind, check) < MAX_FAILURES_PER_CHECK &&
	    add_message(result, kind, check, &text))
		result->messages[result->message_count - 1].bound = bound;
	else
		result->dropped_failure_count += kind == MESSAGE_FAILURE;
}

void add_failure(struct test *t, const char *check, const char *expected, const char *observed,
		 const char *detail)
{
	set_outcome(t, OUTCOME_FAIL, "");
	add_miss(t->result, MESSAGE_FAILURE, check, expected, observed, NULL, detail);
}

/* Returns true if `check` needs a log line: on every failure, and on its first pass with verbose=yes. */
static bool is_check_logged(const struct test *t, const char *check, bool passed)
{
	return !passed || (t->options->verbose && !count_messages(t->result, MESSAGE_CHECK, check));
}

static void log_check(struct test *t, const char *check, bool passed, const char *expected,
		      const char *observed)
{
	TEXT(text, 160);

	if (!passed) {
		add_failure(t, check, expected, observed, t->result->failure_detail);
		return;
	}
	text_add(&text, " check=%s expected=%s observed=%s", check, expected, observed);
	text_mark_truncated_fields(&text);
	t->result->dropped_message_count += !add_message(t->result, MESSAGE_CHECK, check, &text);
}

/* Checks that `observed` is in the range from `min` to `max`. `bound` is NULL for an exact check. */
static bool check_range(struct test *t, const char *check, u64 observed, u64 min, u64 max,
			const struct bound *bound)
{
	struct test_result *result = t->result;
	bool passed = observed >= min && observed <= max;

	set_outcome(t, OUTCOME_PASS, "");
	if (bound && bound->kind == BOUND_ESTIMATED)
		estimate_history_add(&result->estimates, bound, check, passed);
	if (!is_check_logged(t, check, passed))
		return passed;

	TEXT(expected_text, 48);
	TEXT(observed_text, 24);

	if (min || min == max)
		text_add(&expected_text, "%lu", min);
	if (min != max)
		text_add(&expected_text, "..");
	if (min != max && max != UINT64_MAX)
		text_add(&expected_text, "%lu", max);
	text_add(&observed_text, "%lu", observed);
	if (passed || !bound) {
		log_check(t, check, passed, expected_text.data, observed_text.data);
		return passed;
	}

	bool is_violated = bound_classify(bound, observed, min, max) == BOUND_VIOLATED;

	if (is_violated)
		set_outcome(t, OUTCOME_FAIL, "");
	else
		mark_inconclusive(t, "missed the estimated bound %s: expected %s, observed %s", bound->name,
				  expected_text.data, observed_text.data);
	add_miss(result, is_violated ? MESSAGE_FAILURE : MESSAGE_ESTIMATE, check, expected_text.data,
		 observed_text.data, bound, result->failure_detail);
	return false;
}

bool expect_between(struct test *t, const char *check, u64 observed, u64 min, u64 max,
		    const struct bound *bound)
{
	return check_range(t, check, observed, min, max, bound);
}

bool expect_equal(struct test *t, const char *check, u64 observed, u64 expected)
{
	return check_range(t, check, observed, expected, expected, NULL);
}

DERIVED_BOUND(nonzero, "At least 1: the workload causes the event, so a result of 0 is dead");

bool expect_nonzero(struct test *t, const char *check, u64 observed)
{
	return expect_at_least(t, check, observed, 1, &nonzero_bound);
}

static void fail_missed_estimate(struct test_result *result, const struct estimate_record *miss)
{
	result->outcome = OUTCOME_FAIL;
	result->reason[0] = '\0';
	for (struct message *message = result->messages; message < result->messages + result->message_count;
	     message++) {
		if (message->bound != miss->bound || !string_equals(message->check, miss->check))
			continue;
		message->kind = MESSAGE_FAILURE;
		failure_summary_add(&result->failure_summary, message->text);
	}
}

bool resolve_missed_estimates(struct test_result *const *results, unsigned count)
{
	bool has_miss = false;

	for (unsigned cpu = 0; cpu < count; cpu++) {
		for (unsigned i = 0; i < results[cpu]->estimates.count; i++) {
			const struct estimate_record *record = &results[cpu]->estimates.records[i];
			unsigned peer = 0;

			if (!record->first_miss)
				continue;
			has_miss = true;
			while (peer < count && !is_estimate_met_by_peer(record, &results[peer]->estimates))
				peer++;
			if (peer < count)
				fail_missed_estimate(results[cpu], record);
		}
	}
	return has_miss;
}

bool expect_bits(struct test *t, const char *check, u64 observed, u64 expected)
{
	set_outcome(t, OUTCOME_PASS, "");
	if (is_check_logged(t, check, observed == expected)) {
		TEXT(expected_text, 24);
		TEXT(observed_text, 24);

		text_add(&expected_text, "0x%lx", expected);
		text_add(&observed_text, "0x%lx", observed);
		log_check(t, check, observed == expected, expected_text.data, observed_text.data);
	}
	return observed == expected;
}

bool expect_that(struct test *t, const char *check, bool passed, const char *expected, const char *observed)
{
	set_outcome(t, OUTCOME_PASS, "");
	if (is_check_logged(t, check, passed))
		log_check(t, check, passed, expected, passed ? expected : observed);
	return passed;
}

/* Appends a space to the string in `buffer`, and returns a text that appends after it. */
static struct text continue_string(char *buffer, size_t size)
{
	struct text text = { .data = buffer, .size = size, .length = strlen(buffer) };

	text_add(&text, " ");
	return text;
}

static struct text begin_check_context(struct test_result *result)
{
	result->check_context[0] = result->failure_detail[0] = '\0';
	return continue_string(result->check_context, sizeof(result->check_context));
}

void set_check_context(struct test *t, const char *format, ...)
{
	struct text text = begin_check_context(t->result);

	ADD_ARGUMENTS(&text, format);
	text_mark_truncated_fields(&text);
}

void clear_check_context(struct test *t)
{
	t->result->check_context[0] = t->result->failure_detail[0] = '\0';
}

void set_counter_context(struct test *t, unsigned counter)
{
	struct text text = begin_check_context(t->result);

	text_add(&text, "counter=");
	text_add_counter(&text, counter);
}

void append_check_context(struct test *t, const char *format, ...)
{
	struct text text = continue_string(t->result->check_context, sizeof(t->result->check_context));

	ADD_ARGUMENTS(&text, format);
	text_mark_truncated_fields(&text);
}

void add_failure_detail(struct test *t, const char *format, ...)
{
	struct text text = continue_string(t->result->failure_detail, sizeof(t->result->failure_detail));

	ADD_ARGUMENTS(&text, format);
	text_mark_truncated_fields(&text);
}

void skip_test(struct test *t, const char *format, ...)
{
	TEXT(reason, REASON_SIZE);

	ADD_ARGUMENTS(&reason, format);
	text_mark_truncated_prose(&reason);
	set_outcome(t, OUTCOME_SKIP, reason.data);
	__builtin_longjmp(t->skip_target, 1);
}

void set_skip_reason(struct test *t, const char *format, ...)
{
	TEXT(reason, REASON_SIZE);

	ADD_ARGUMENTS(&reason, format);
	text_mark_truncated_prose(&reason);
	set_outcome(t, OUTCOME_SKIP, reason.data);
}

void mark_inconclusive(struct test *t, const char *format, ...)
{
	TEXT(reason, REASON_SIZE);

	ADD_ARGUMENTS(&reason, format);
	text_mark_truncated_prose(&reason);
	set_outcome(t, OUTCOME_INCONCLUSIVE, reason.data);
}

static bool has_warning(const struct test_result *result, const char *text)
{
	for (unsigned i = 0; i < result->message_count; i++)
		if (result->messages[i].kind == MESSAGE_WARNING &&
		    string_equals(result->messages[i].text, text))
			return true;
	return false;
}

void add_warning(struct test *t, const char *format, ...)
{
	TEXT(text, 256);

	ADD_ARGUMENTS(&text, format);
	text_mark_truncated_prose(&text);
	if (!has_warning(t->result, text.data))
		t->result->dropped_message_count += !add_message(t->result, MESSAGE_WARNING, NULL, &text);
}
