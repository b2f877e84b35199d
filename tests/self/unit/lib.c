/* Tests kernel/lib, except for the option parser, which options.c covers. */
#include "case.h"

#include <fnmatch.h>
#include <stdio.h>

#include "lib/cpuset.h"
#include "lib/crc32.h"
#include "lib/glob.h"
#include "lib/number.h"
#include "lib/suggestion.h"

#define ITERATIONS 5000

static u64 get_random_u64(void)
{
	return ((u64)mrand48() << 32 ^ (u32)mrand48()) >> lrand48() % 64;
}

static void make_random_word(char *word, size_t size, const char *letters)
{
	size_t length = lrand48() % size;

	for (size_t i = 0; i < length; i++)
		word[i] = letters[lrand48() % strlen(letters)];
	word[length] = '\0';
}

CASE(text_add_matches_snprintf)
{
	for (unsigned iteration = 0; iteration < ITERATIONS; iteration++) {
		u64 n = get_random_u64();
		char expected[2000];
		TEXT(text, sizeof(expected));

#define SAMPLE                                                                                           \
	"%lu %ld 0x%lx %08x %-5s|%.*s %zu %c %%%600u", n, (s64)-n, n, (u32)n, "ab", 2, "xyz", (size_t)n, \
		'c', 7
		snprintf(expected, sizeof(expected), SAMPLE);
		text_add(&text, SAMPLE);
		assert_string_equal(text.data, expected);
	}
}

CASE(overflowing_text_is_truncated_and_flagged)
{
	TEXT(text, 6);

	text_add(&text, "%s", "12345");
	assert_false(text.truncated);
	text_add(&text, "%d", 6);
	assert_true(text.truncated);
	assert_string_equal(text.data, "12345");
}

CASE(quoting_escapes_and_never_splits_an_escape)
{
	TEXT(text, 64);
	TEXT(small, 8);

	text_add_quoted(&text, "a\"b\\c\n\xff");
	assert_string_equal(text.data, "\"a\\\"b\\\\c\\x0a\\xff\"");
	text_add_quoted(&small, "abc\n");
	assert_string_equal(small.data, "\"abc\"");
	assert_true(small.truncated);
}

CASE(ratios_round_to_nearest)
{
	TEXT(text, 100);

	text_add_ratio(&text, 950410251, 1000000000, 3);
	text_add_ratio(&text, 19999, 2000, 2);
	text_add_ratio(&text, 5, 0, 1);
	text_add_ratio(&text, UINT64_MAX - 1, UINT64_MAX, 9);
	assert_string_equal(text.data, "0.950"
				       "10.00"
				       "0.0"
				       "1.000000000");
}

CASE(incremental_crc32_returns_the_check_value)
{
	assert_int_equal(crc32_update(crc32_update(0, "1234", 4), "56789", 5), 0xcbf43926);
}

CASE(glob_match_equals_fnmatch)
{
	char pattern[8], name[8];

	for (unsigned iteration = 0; iteration < 10 * ITERATIONS; iteration++) {
		make_random_word(pattern, sizeof(pattern), "ab*?");
		make_random_word(name, sizeof(name), "ab");
		assert_int_equal(glob_match(span_from_string(pattern), name), !fnmatch(pattern, name, 0));
	}
}

CASE(exclusion_overrides_inclusion_in_any_order)
{
	assert_true(glob_list_selects("", "count.far"));
	assert_true(glob_list_selects("-nmi.*", "count.far"));
	assert_true(glob_list_selects("nmi.*, COUNT.*", "count.far"));
	assert_false(glob_list_selects("nmi.*", "count.far"));
	assert_false(glob_list_selects("-*.far,count.*", "count.far"));
}

static const char *suggest_finish_value(const char *input)
{
	struct suggestion suggestion = { .input = span_from_string(input) };

	suggestion_add_candidate(&suggestion, "halt");
	suggestion_add_candidate(&suggestion, "poweroff");
	suggestion_add_candidate(&suggestion, "reboot");
	return suggestion.best;
}

CASE(suggestion_corrects_typos_and_substrings)
{
	assert_string_equal(suggest_finish_value("HLAT"), "halt");
	assert_string_equal(suggest_finish_value("reset"), "reboot");
	assert_string_equal(suggest_finish_value("off"), "poweroff");
}

CASE(cpuset_round_trips_through_text)
{
	for (unsigned iteration = 0; iteration < ITERATIONS / 10; iteration++) {
		struct cpuset set = { 0 }, parsed;
		unsigned count = 0;
		TEXT(text, 5 * MAX_CPUS);

		for (u64 cpu = get_random_u64() % (2 * MAX_CPUS); cpu < MAX_CPUS;
		     cpu += 1 + lrand48() % (1 + iteration % 70), count++)
			cpuset_add(&set, cpu);
		text_add_cpuset(&text, &set);
		assert_true(cpuset_parse(&parsed, span_from_string(text.data)));
		assert_memory_equal(&parsed, &set, sizeof(set));
		assert_int_equal(cpuset_count_cpus(&set), count);
	}
}

CASE(cpu_list_is_printed_in_canonical_form)
{
	static const char *const invalid_inputs[] = { "", "1,", "3-1", "-1", "1-", "1-2-3", "4096", "a" };
	struct cpuset set;
	TEXT(text, 64);

	assert_true(cpuset_parse(&set, span_from_string("4095, 8,2 - 3,0-2")));
	text_add_cpuset(&text, &set);
	assert_string_equal(text.data, "0-3,8,4095");
	for (size_t i = 0; i < ARRAY_SIZE(invalid_inputs); i++)
		assert_false(cpuset_parse(&set, span_from_string(invalid_inputs[i])));
}

CASE(parse_number_accepts_only_valid_numbers)
{
	static const char *const invalid_inputs[] = { "",    "0x",    "-1",
						      "1.5", "1,000", "12a",
						      "1e",  "1e20",  "18446744073709551616" };
	u64 n;

	assert_true(parse_number(span_from_string("18446744073709551615"), &n) && n == UINT64_MAX);
	assert_true(parse_number(span_from_string("0X1e"), &n) && n == 30);
	assert_true(parse_number(span_from_string("010"), &n) && n == 10);
	assert_true(parse_number(span_from_string("2E9"), &n) && n == 2000000000);
	for (size_t i = 0; i < ARRAY_SIZE(invalid_inputs); i++)
		assert_false(parse_number(span_from_string(invalid_inputs[i]), &n));
}

CASE(parse_duration_accepts_only_valid_durations)
{
	static const char *const invalid_inputs[] = {
		"", "h", "1.5h", "1h30", "10ms", "999999999999999999d"
	};
	u64 n;

	assert_true(parse_duration(span_from_string("90"), &n) && n == 90);
	assert_true(parse_duration(span_from_string("1d 1H 30 min 5s"), &n) && n == 86400 + 3600 + 1800 + 5);
	for (size_t i = 0; i < ARRAY_SIZE(invalid_inputs); i++)
		assert_false(parse_duration(span_from_string(invalid_inputs[i]), &n));
}

CASE(mul_div_and_sqrt_match_128_bit_arithmetic)
{
	for (unsigned iteration = 0; iteration < ITERATIONS; iteration++) {
		u64 a = get_random_u64(), b = get_random_u64(), c = get_random_u64();
		unsigned __int128 expected = c ? (unsigned __int128)a * b / c : UINT64_MAX;
		unsigned __int128 root = int_sqrt(a);

		assert_int_equal(mul_div_u64(a, b, c), expected > UINT64_MAX ? UINT64_MAX : (u64)expected);
		assert_true(root * root <= a && (root + 1) * (root + 1) > a);
	}
}
