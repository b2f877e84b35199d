#include "harness/registry.h"

#include "lib/glob.h"
#include "lib/suggestion.h"

extern const struct test_case *__start_test_registry[], *__stop_test_registry[];

/* A suite runs before the suites that depend on its features. Suites that are not listed run last. */
static const char *const suite_order[] = { "nmi",    "platform", "count",     "overflow", "intel",
					   "mux",    "ibs",	 "brs",	      "lbr",	  "pebs",
					   "errata", "bench",	 "experiment" };

struct span get_suite_name(const struct test_case *test)
{
	return (struct span){ test->name, strchr(test->name, '.') - test->name };
}

static bool is_declared_before(const struct test_case *a, const struct test_case *b)
{
	int file_order = strcmp(a->file, b->file);

	return file_order ? file_order < 0 : a->line < b->line;
}

/*
 * Moves the tests of `suite`, or all tests if it is NULL, to the front of `tests` in declaration order.
 * Returns the number of tests moved.
 */
static size_t sort_suite_to_front(const struct test_case **tests, size_t count, const char *suite)
{
	size_t moved_count = 0;

	for (size_t i = 0; i < count; i++) {
		const struct test_case *test = tests[i];

		if (suite && !span_equals(get_suite_name(test), suite))
			continue;
		size_t index = moved_count++;

		tests[i] = tests[index];
		for (; index && is_declared_before(test, tests[index - 1]); index--)
			tests[index] = tests[index - 1];
		tests[index] = test;
	}
	return moved_count;
}

const struct test_case *get_test(size_t index)
{
	static size_t sorted_count;
	const struct test_case **tests = __start_test_registry;
	size_t count = __stop_test_registry - __start_test_registry;

	for (size_t rank = 0; sorted_count < count; rank++)
		sorted_count +=
			sort_suite_to_front(tests + sorted_count, count - sorted_count,
					    rank < ARRAY_SIZE(suite_order) ? suite_order[rank] : NULL);
	return index < count ? tests[index] : NULL;
}

static bool is_experiment_requested(const struct options *options)
{
	return options->event[0] || options->workload[0] || options->expect[0] || options->period ||
	       options->freq;
}

bool test_is_selected(const struct test_case *test, const struct options *options)
{
	return span_equals(get_suite_name(test), "experiment") == is_experiment_requested(options) &&
	       glob_list_selects(options->tests, test->name);
}

bool test_is_required(const struct test_case *test, const struct options *options)
{
	return options->require[0] && glob_list_selects(options->require, test->name);
}

/* Appends the test name closest to `pattern` to `error`, or the closest suite name if it has no dot. */
static void add_suggestion(struct span pattern, struct text *error)
{
	span_strip_suffix(&pattern, "*");
	span_strip_suffix(&pattern, ".");

	struct suggestion nearest = { .input = pattern };
	bool is_test_name = span_contains(pattern, '.');

	for (size_t i = 0; is_test_name && get_test(i); i++)
		suggestion_add_candidate(&nearest, get_test(i)->name);
	for (size_t i = 0; !is_test_name && i < ARRAY_SIZE(suite_order); i++)
		suggestion_add_candidate(&nearest, suite_order[i]);
	text_add(error, "; did you mean '%s%s'?", nearest.best, is_test_name ? "" : ".*");
}

/* A pattern of require= must also match a test that runs, or it would require nothing. */
static bool check_pattern(const struct options *options, enum option option, struct span pattern,
			  struct text *error)
{
	bool is_exclusion = span_strip_prefix(&pattern, "-");
	const struct test_case *test, *matched = NULL;

	for (size_t i = 0; (test = get_test(i)); i++) {
		if (!glob_match(pattern, test->name))
			continue;
		if (option == OPTION_TESTS || is_exclusion || test_is_selected(test, options))
			return true;
		matched = test;
	}

	text_add_option_origin(error, options, option);
	text_add(error, "%s: '%.*s' matches no test", option_get_name(option), SPAN_ARGS(pattern));
	if (matched)
		text_add(error, " that is selected");
	else
		add_suggestion(pattern, error);
	return false;
}

static bool check_pattern_list(const struct options *options, enum option option, const char *list,
			       struct text *error)
{
	struct span rest = span_from_string(list), pattern;

	while (span_pop_item(&rest, ',', &pattern))
		if (pattern.length && !check_pattern(options, option, pattern, error))
			return false;
	return true;
}

bool check_test_selection(const struct options *options, struct text *error)
{
	if (!check_pattern_list(options, OPTION_TESTS, options->tests, error) ||
	    !check_pattern_list(options, OPTION_REQUIRE, options->require, error))
		return false;

	for (size_t i = 0; get_test(i); i++)
		if (test_is_selected(get_test(i), options))
			return true;
	text_add_option_origin(error, options, OPTION_TESTS);
	text_add(error, "tests: '%s' leaves no test to run%s", options->tests,
		 is_experiment_requested(options) ? "; an experiment runs in place of the suites" : "");
	return false;
}
