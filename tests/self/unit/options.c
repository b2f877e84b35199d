/* Tests the option parser with variants of file encoding and syntax, and with UEFI load options. */
#include "case.h"

#include "boot/unicode.h"
#include "lib/options.h"

#define CANONICAL " effort=quick stimulus=1 tests=count.*,-count.far cpus=0,4-7 label=\"rack 4\""

static char result_buffer[4 * KIB];

/* Parses `file` and `arguments`. Returns the options in the log's format, or the error message. */
static const char *parse_bytes(const char *file, size_t size, const char *arguments)
{
	struct text result = text_init(result_buffer, sizeof(result_buffer));
	struct options options;

	options_init(&options);

	bool is_valid = options_parse_file(&options, file, size, &result);

	is_valid &= options_parse_arguments(&options, arguments, &result);
	is_valid &= options_check(&options, &result);
	assert_int_equal(is_valid, !result.length);
	if (is_valid)
		text_add_options(&result, &options);
	for (enum option option = OPTION_CONSOLE; is_valid && option < OPTION_COUNT; option++) {
		if (option_is_set(&options, option))
			text_add_option(&result, &options, option);
	}
	return result.data;
}

static const char *parse_options(const char *file, const char *arguments)
{
	return parse_bytes(file, strlen(file), arguments);
}

static void expect_error(const char *actual, const char *expected_substring)
{
	if (actual[0] == ' ' || !strstr(actual, expected_substring))
		fail_msg("expected an error containing \"%s\", got \"%s\"", expected_substring, actual);
}

CASE(file_variants_parse_to_the_canonical_options)
{
	static const char *const files[] = {
		"effort=quick\ntests=count.*,-count.far\ncpus=0,4-7\nlabel=rack 4\n",
		"\xef\xbb\xbf"
		"effort=quick\r\ntests=count.*,-count.far\r\ncpus=0,4-7\r\nlabel=rack 4\r\n\x1a",
		"effort=quick\rtests=count.*,-count.far\rcpus=0,4-7\rlabel=rack 4",
		"EFFORT=Quick\nTests=COUNT.*,-Count.Far\nCPUs=0,4-7\nLABEL=rack 4\n",
		" effort\t= quick \n\n\ntests = count.* , -count.far,\ncpus= 0, 4 - 7\nlabel =  rack 4  \n",
		"effort='quick'\ntests=\"count.*,-count.far\"\ncpus=\" 0,4-7\"\nlabel=\xe2\x80\x9crack 4\xe2\x80\x9d\n",
		"\xc2\xa0"
		"effort\xc2\xa0=\xc2\xa0quick\xc2\xa0\ntests=count.*,\xc2\xa0\xe2\x80\x93"
		"count.far\ncpus=0,4\xe2\x80\x93"
		"7\nlabel=rack 4\n",
		"# a=b\neffort=full\neffort=quick # c=d\ntests=count.*\ntests=-count.far\ncpus=0,4-7\nlabel='rack 4' # it's\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		assert_string_equal(parse_options(files[i], ""), CANONICAL);
}

CASE(boot_loader_arguments_parse_to_the_canonical_options)
{
	static const char *const lines[] = {
		CANONICAL,
		"fs0:\\tools\\PMUTEST.EFI effort=quick tests=count.*,-count.far cpus=0,4-7 \"label=rack 4\"",
		"pmutest effort = quick tests=count.* tests= -count.far cpus =0,4-7 label='rack 4'\r\n",
		"http://host/boot?file=pmutest.efi" CANONICAL,
		"\"my tools\\p.efi\" require= " CANONICAL,
	};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_string_equal(parse_options("", lines[i]), CANONICAL);
}

CASE(arguments_override_the_file)
{
	assert_string_equal(parse_options("effort=quick\ntests=a\ncpus=1\nrepeat=2",
					  "effort=full tests=b tests=c cpus=all"),
			    " effort=full stimulus=1 tests=b,c repeat=2");
}

CASE(every_option_round_trips_through_text)
{
	static const char all_options[] =
		" effort=quick stimulus=0 tests=a* cpus=1 require=b repeat=2 duration=5400s iterations=1000000000"
		" event=cpu/event=0xc0,umask=1/u,Cycles workload=\"dir\\\\My.bin\" period=7 expect=x:1..2 intrusive=yes"
		" firmware=exit console=mmio32:0xfedc9000,9600 finish=reboot label=\"#1 \\\"\\xc3\\xbc\\\"\" verbose=yes save=no";

	assert_string_equal(parse_options("", all_options), all_options);
	assert_string_equal(parse_options("console=COM2, 57600\nlabel=Bob's #1 rack", ""),
			    " effort=full stimulus=1 console=io:0x2f8,57600 label=\"Bob's\"");
	assert_string_equal(parse_options("console=io:3e8\nlabel=\"a #1\"", ""),
			    " effort=full stimulus=1 console=io:0x3e8 label=\"a #1\"");
}

CASE(console_accepts_each_mmio_register_width)
{
	assert_string_equal(parse_options("console=MMIO8:fe001001,9600", ""),
			    " effort=full stimulus=1 console=mmio8:0xfe001001,9600");
	assert_string_equal(parse_options("", "console=mmio16:0xfe001002"),
			    " effort=full stimulus=1 console=mmio16:0xfe001002");
	expect_error(parse_options("", "console=mmio16:0xfe001001"), "mmio16:ADDRESS");
	expect_error(parse_options("", "console=mmio:0xfe001000"), "mmio8:ADDRESS");
}

CASE(errors_include_the_line_number_and_a_suggestion)
{
	static const char *const cases[][2] = {
		{ "\r\n\r\ntest=a\r\nfinnish=halt",
		  "pmutest.cfg line 3: unknown option 'test'; did you mean tests?" },
		{ "effort=qiuck",
		  "line 1: effort cannot be 'qiuck': expected full|quick; did you mean quick?" },
		{ "console=con2", "did you mean com2?" },
		{ "console=io:0x10000", "io:PORT" },
		{ "console=mmio32:0xfedc9001", "mmio32:ADDRESS" },
		{ "console=com1,115200n8", "baud rate" },
		{ "intrusive", "intrusive needs a value" },
		{ "effort quick", "did you mean effort?" },
		{ "intrusive=true", "yes or no" },
		{ "repeat=0", "from 1 to" },
		{ "repeat=", "from 1 to" },
		{ "duration=0s", "such as 90s" },
		{ "cpus=none", "0,4-7" },
		{ "tests=a b", "commas" },
		{ "tests=-", "commas" },
		{ "label=\"rack", "closing quote" },
		{ "label=\"a\" effort=quick", "one option" },
		{ "label=a effort=quick", "one option" },
		{ "period=1\nfreq=1", "line 2: period and freq" },
		{ "{\\rtf1\\ansi", "plain text" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_error(parse_options(cases[i][0], ""), cases[i][1]);
	expect_error(parse_options("", "quick"), "unknown option 'quick'");
	expect_error(parse_options("", "pmutest.efi label=rack 4"), "unknown option '4'");
	expect_error(parse_options("", "--effort=quick"), "did you mean effort?");
	expect_error(parse_options("", "console:com2"), "did you mean console?");
}

CASE(errors_identify_unsupported_encodings)
{
	expect_error(parse_bytes("\xff\xfes\0a\0", 6, ""), "UTF-16");
	expect_error(parse_bytes("\xfe\xff\0s\0a", 6, ""), "UTF-16");
	expect_error(parse_bytes("s\0a\0", 4, ""), "UTF-16");
	expect_error(parse_bytes("save=no\nlabel=a\0b", 17, ""), "line 2: this is not text");
}

CASE(oversized_input_is_rejected_with_its_limit)
{
	static char file[OPTIONS_FILE_LIMIT + 1];

	memset(file, 'a', sizeof(file));
	expect_error(parse_bytes(file, sizeof(file), ""), "64 KiB");
	span_copy(file, sizeof(file), span_from_string("label"));
	file[strlen("label")] = '=';
	assert_int_equal(parse_bytes(file, strlen("label=") + OPTION_NAME_SIZE - 1, "")[0], ' ');
	expect_error(parse_bytes(file, strlen("label=") + OPTION_NAME_SIZE, ""), "at most 127 bytes");
	span_copy(file, sizeof(file), span_from_string("event"));
	file[strlen("event")] = '=';
	expect_error(parse_bytes(file, strlen("event=") + OPTION_EVENT_SIZE, ""), "at most 3071 bytes");
	span_copy(file, sizeof(file), span_from_string("tests"));
	file[strlen("tests")] = '=';
	expect_error(parse_bytes(file, strlen("tests=") + OPTION_LIST_SIZE, ""), "at most 1023 bytes");
	expect_error(parse_bytes(file, OPTIONS_FILE_LIMIT, ""), "too long");
}

CASE(valid_options_apply_despite_an_invalid_one)
{
	struct options options;
	TEXT(error, 200);

	options_init(&options);
	assert_false(options_parse_arguments(&options, "bad=1 console=com2 finish=poweroff", &error));
	assert_int_equal(options.console.address, 0x2f8);
	assert_int_equal(options.finish, FINISH_POWEROFF);
}

static const char *convert_load_options(const void *bytes, size_t size)
{
	struct text result = text_init(result_buffer, sizeof(result_buffer));

	text_add_load_options(&result, (struct table){ bytes, size });
	return result.data;
}

CASE(load_options_are_accepted_only_as_text)
{
	static const char guid[] = "\x4e\xac\x08\x81\x11\x9f\x59\x4d\x85\x0e\xe2\x1a\x52\x2c\x59\xb2";
	static const char windows[] = "WINDOWS\0\1\0\0\0B\0C\0D\0=\0";

	assert_string_equal(convert_load_options(u"label=\u00fc\u20ac", 16), "label=\xc3\xbc\xe2\x82\xac");
	assert_string_equal(convert_load_options(u"\ufeffsave=no\0junk", 26), "save=no");
	assert_string_equal(convert_load_options("save=no", 7), "save=no");
	assert_string_equal(convert_load_options(guid, 16), "");
	assert_string_equal(convert_load_options(windows, sizeof(windows)), "");
	assert_string_equal(convert_load_options("RC", 2), "");
	assert_string_equal(convert_load_options(u"ab\1=", 8), "");
	assert_string_equal(convert_load_options(NULL, 0), "");
}

CASE(file_names_are_converted_to_ucs2)
{
	u16 ucs2[6];

	utf8_to_ucs2(ucs2, ARRAY_SIZE(ucs2), span_from_string("\xc3\xbc\xe2\x82\xac\n\xc3too long"));
	assert_memory_equal(ucs2, u"\u00fc\u20ac\r\n?", sizeof(ucs2));
}
