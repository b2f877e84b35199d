#include "harness/diagnosis.h"

#include "lib/fields.h"
#include "lib/number.h"

#define MIN_MATCHING_TESTS 2

static const struct {
	const char *key, *preposition;
} subjects[SUBJECT_COUNT] = {
	[SUBJECT_COUNTER] = { "counter", "on" },
	[SUBJECT_EVENT] = { "event", "with" },
	[SUBJECT_RING] = { "ring", "in" },
};

/* `expected` is a number or a range LOW..HIGH with either end open. A hexadecimal value is not a count. */
static enum failure_direction get_direction(const char *fields)
{
	struct span expected = fields_find_value(fields, "expected");
	struct span low = { expected.start, span_find(expected, '.') };
	u64 observed, min = 0;

	if (fields_find_hex(fields, "observed", &observed) ||
	    !parse_number(fields_find_value(fields, "observed"), &observed) ||
	    (low.length && !parse_number(low, &min)))
		return FAILURE_NOT_A_COUNT;
	return observed < min ? FAILURE_DEFICIT : FAILURE_EXCESS;
}

static void add_subject_value(struct subject_summary *subject, struct span value)
{
	if (!subject->value[0])
		subject->has_several_values |= !span_copy(subject->value, sizeof(subject->value), value);
	else if (value.length && !span_equals(value, subject->value))
		subject->has_several_values = true;
}

void failure_summary_add(struct failure_summary *summary, const char *fields)
{
	summary->directions |= BIT(get_direction(fields));
	for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
		add_subject_value(&summary->subjects[subject],
				  fields_find_value(fields, subjects[subject].key));
}

void test_failures_add(struct test_failures *failures, unsigned cpu, const struct failure_summary *summary)
{
	cpuset_add(&failures->cpus, cpu);
	failures->summary.directions |= summary->directions;
	for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
		struct subject_summary *merged = &failures->summary.subjects[subject];

		add_subject_value(merged, span_from_string(summary->subjects[subject].value));
		merged->has_several_values |= summary->subjects[subject].has_several_values;
	}
}

static bool has_only_value(const struct test_failures *test, enum subject subject, const char *value)
{
	const struct subject_summary *summary = &test->summary.subjects[subject];

	return !summary->has_several_values && string_equals(summary->value, value);
}

static unsigned count_tests_with_value(const struct test_failures *tests, size_t test_count,
				       enum subject subject, const char *value)
{
	unsigned count = 0;

	for (size_t i = 0; i < test_count; i++)
		count += !cpuset_is_empty(&tests[i].cpus) && has_only_value(&tests[i], subject, value);
	return count;
}

/*
 * Returns the value of `subject` that is the only one in most of the `failed_count` failed tests, or NULL.
 * Tests compare counters with each other, so a faulty counter can fail a check of another. Most tests use the
 * same event and ring, so these are evidence only if no failure has another value.
 */
static const char *find_shared_value(const struct test_failures *tests, size_t test_count,
				     unsigned failed_count, enum subject subject)
{
	unsigned unnamed_count = count_tests_with_value(tests, test_count, subject, "");

	for (size_t i = 0; i < test_count; i++) {
		const char *value = tests[i].summary.subjects[subject].value;
		unsigned count = *value ? count_tests_with_value(tests, test_count, subject, value) : 0;

		if (count >= MIN_MATCHING_TESTS && 2 * count > failed_count &&
		    (subject == SUBJECT_COUNTER || count + unnamed_count == failed_count))
			return value;
	}
	return NULL;
}

/* Returns the first subject that has a shared value, or SUBJECT_COUNT. */
static enum subject get_primary_subject(const struct diagnosis *diagnosis)
{
	enum subject subject = 0;

	while (subject < SUBJECT_COUNT && !diagnosis->values[subject])
		subject++;
	return subject;
}

static void find_shared_values(const struct test_failures *tests, size_t test_count,
			       struct diagnosis *diagnosis)
{
	for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
		diagnosis->values[subject] =
			find_shared_value(tests, test_count, diagnosis->failed_count, subject);

	/* Tests count in ring 0 unless they are about ring 3, so ring 0 adds nothing to another subject. */
	if (get_primary_subject(diagnosis) != SUBJECT_RING && diagnosis->values[SUBJECT_RING] &&
	    string_equals(diagnosis->values[SUBJECT_RING], "0"))
		diagnosis->values[SUBJECT_RING] = NULL;
}

bool decide_diagnosis(const struct test_failures *tests, size_t test_count, unsigned cpu_count,
		      struct diagnosis *diagnosis)
{
	struct cpuset failed_cpus = { 0 }, common_cpus = { 0 };

	*diagnosis = (struct diagnosis){ 0 };
	for (size_t i = 0; i < test_count; i++) {
		if (cpuset_is_empty(&tests[i].cpus))
			continue;
		if (!diagnosis->failed_count++)
			common_cpus = tests[i].cpus;
		cpuset_intersect(&common_cpus, &tests[i].cpus);
		cpuset_merge(&failed_cpus, &tests[i].cpus);
	}
	find_shared_values(tests, test_count, diagnosis);

	enum subject primary = get_primary_subject(diagnosis);

	for (const struct test_failures *test = tests; test < tests + test_count; test++) {
		if (cpuset_is_empty(&test->cpus))
			continue;
		if (primary != SUBJECT_COUNT && !has_only_value(test, primary, diagnosis->values[primary])) {
			diagnosis->conflicting_count += !has_only_value(test, primary, "");
			continue;
		}
		diagnosis->matching_count++;
		diagnosis->directions |= test->summary.directions;
		cpuset_merge(&diagnosis->cpus, &test->cpus);
	}
	diagnosis->is_cpu_specific = !cpuset_is_empty(&common_cpus) &&
				     cpuset_count_cpus(&failed_cpus) < cpu_count &&
				     cpuset_count_cpus(&failed_cpus) == cpuset_count_cpus(&diagnosis->cpus);
	return diagnosis->matching_count >= MIN_MATCHING_TESTS &&
	       (primary != SUBJECT_COUNT || diagnosis->is_cpu_specific);
}

void text_add_diagnosis_subjects(struct text *text, const struct diagnosis *diagnosis)
{
	for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
		if (diagnosis->values[subject])
			text_add(text, " %s=%s", subjects[subject].key, diagnosis->values[subject]);
}

void text_add_diagnosis_sentence(struct text *text, const struct diagnosis *diagnosis)
{
	enum subject primary = get_primary_subject(diagnosis);
	unsigned other_count = diagnosis->failed_count - diagnosis->matching_count;
	const char *direction = diagnosis->directions == BIT(FAILURE_EXCESS)	? " an excess"
				: diagnosis->directions == BIT(FAILURE_DEFICIT) ? " a deficit"
										: "";

	if (other_count)
		text_add(text, "in %u of %u failed tests, ", diagnosis->matching_count,
			 diagnosis->failed_count);
	text_add(text, "every failure is%s", direction);
	if (primary == SUBJECT_COUNT) {
		text_add(text, " on %s",
			 cpuset_count_cpus(&diagnosis->cpus) == 1 ? "this CPU" : "these CPUs");
		return;
	}
	text_add(text, " %s this %s", subjects[primary].preposition, subjects[primary].key);
	if (other_count && !diagnosis->conflicting_count)
		text_add(text, "; the remaining failures name no %s", subjects[primary].key);
	if (diagnosis->is_cpu_specific)
		text_add(text, "; no other CPU fails");
}
