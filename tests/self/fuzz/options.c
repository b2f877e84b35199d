/*
 * Fuzzes pmutest.cfg and the load options. Accepted options must be unchanged after printing and reparsing.
 */
#include <assert.h>

#include "boot/unicode.h"
#include "lib/glob.h"
#include "lib/options.h"

#define PRINTED_SIZE (32 * KIB)

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void print_options(struct text *text, const struct options *options, const char *separator)
{
	for (enum option option = 0; option < OPTION_COUNT; option++) {
		if (option_is_set(options, option)) {
			text_add_option(text, options, option);
			text_add(text, "%s", separator);
		}
	}
}

static void check_round_trip(const struct options *options, bool as_file)
{
	const char *separator = as_file ? "\n" : "";
	struct options reparsed;
	TEXT(first, PRINTED_SIZE);
	TEXT(second, PRINTED_SIZE);
	TEXT(error, 400);

	print_options(&first, options, separator);
	options_init(&reparsed);
	if (as_file)
		options_parse_file(&reparsed, first.data, first.length, &error);
	else
		options_parse_arguments(&reparsed, first.data, &error);
	print_options(&second, &reparsed, separator);
	assert(!error.length && string_equals(first.data, second.data));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct options options;
	u16 name[16];
	TEXT(arguments, 8 * KIB);
	TEXT(error, 400);

	options_init(&options);
	text_add_load_options(&arguments, (struct table){ data, size });

	bool is_valid = options_parse_file(&options, (const char *)data, size, &error);

	is_valid &= options_parse_arguments(&options, arguments.data, &error);
	is_valid &= options_parse_one(&options, arguments.data, &error);
	assert(is_valid == !error.length);

	check_round_trip(&options, true);
	check_round_trip(&options, false);
	glob_list_selects(options.tests, options.label);
	utf8_to_ucs2(name, ARRAY_SIZE(name), span_from_string(options.workload));
	return 0;
}
