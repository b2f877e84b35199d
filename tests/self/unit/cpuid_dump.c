/* Tests the parser of `cpuid -r` and AIDA64 dumps. */
#include "case.h"

#include <string.h>

#include "model/dump/parse.h"

#define ITERATIONS 300

#define LEAF_1 "0x00000001 0x00: eax=0x000306c3 ebx=0x00100800 ecx=0x7ffafbff edx=0xbfebfbff"

static const char *pick_string(GRand *random, const char *const *choices, size_t count)
{
	return choices[g_rand_int_range(random, 0, count)];
}

static struct dump_leaf make_random_leaf(GRand *random, unsigned index)
{
	struct dump_leaf leaf = { .leaf = (index / 2) * 0x0fffffff, .subleaf = index % 2 };

	leaf.eax = g_rand_int(random);
	leaf.ebx = g_rand_int(random);
	leaf.ecx = g_rand_int(random);
	leaf.edx = g_rand_int(random);
	return leaf;
}

/*
 * Appends `line` with a random prefix, letter case and line ending, as a terminal, email or editor might save
 * it.
 */
static void append_noisy_line(GString *text, GRand *random, const char *line)
{
	static const char *const starts[] = {
		"", "   ", "\t", "> ", "[   12.5] ", "\033[0m", "\xef\xbb\xbf"
	};
	static const char *const ends[] = { "\n", "\r\n", "\r", " \n\n", "\033[K\n", "\n$ cpuid -r\n" };
	g_autofree char *upper = g_ascii_strup(line, -1);

	g_string_append(text, pick_string(random, starts, ARRAY_SIZE(starts)));
	g_string_append(text, g_rand_boolean(random) ? line : upper);
	g_string_append(text, pick_string(random, ends, ARRAY_SIZE(ends)));
}

/* These are the syntaxes of `cpuid -r` and of three versions of AIDA64. */
enum syntax { SYNTAX_CPUID, SYNTAX_AIDA, SYNTAX_AIDA_TAB, SYNTAX_AIDA_SPACES, SYNTAX_COUNT };

static char *format_heading(enum syntax syntax, unsigned cpu)
{
	if (syntax == SYNTAX_CPUID)
		return g_strdup_printf("CPU %u:", cpu);
	if (syntax == SYNTAX_AIDA)
		return g_strdup_printf("------[ CPUID Registers / Logical CPU #%u ]------", cpu);
	if (syntax == SYNTAX_AIDA_TAB)
		return g_strdup_printf("CPUID Registers (CPU #%u):", cpu);
	return g_strdup_printf("CPU#%03u AffMask: 0x0000000000000001", cpu);
}

static char *format_leaf(enum syntax syntax, const struct dump_leaf *leaf)
{
	const char *colon = syntax == SYNTAX_AIDA_TAB ? "  \t" : syntax == SYNTAX_AIDA ? ": " : " : ";
	char dash = syntax == SYNTAX_AIDA_SPACES ? ' ' : '-';

	if (syntax == SYNTAX_CPUID)
		return g_strdup_printf("0x%08x 0x%02x: eax=0x%08x ebx=0x%08x ecx=0x%08x edx=0x%08x",
				       leaf->leaf, leaf->subleaf, leaf->eax, leaf->ebx, leaf->ecx, leaf->edx);
	return g_strdup_printf("CPUID %08X%s%08X%c%08X%c%08X%c%08X [SL %02X] [L1D: 48 KB]", leaf->leaf, colon,
			       leaf->eax, dash, leaf->ebx, dash, leaf->ecx, dash, leaf->edx, leaf->subleaf);
}

static GString *make_random_dump(GRand *random, unsigned cpus, unsigned leaves, GArray *written)
{
	GString *text = g_string_new(NULL);
	enum syntax syntax = g_rand_int_range(random, 0, SYNTAX_COUNT);

	for (unsigned cpu = 0; cpu < cpus; cpu++) {
		g_autofree char *heading = format_heading(syntax, 2 * cpu);

		append_noisy_line(text, random, heading);
		for (unsigned i = 0; i < leaves; i++) {
			/* AIDA64's order is ascending, with one line for leaf 0. */
			unsigned index = syntax == SYNTAX_CPUID ? leaves - 1 - i : i + (i > 0);
			struct dump_leaf leaf = make_random_leaf(random, index);
			g_autofree char *line = format_leaf(syntax, &leaf);

			append_noisy_line(text, random, line);
			g_array_append_val(written, leaf);
		}
	}
	return text;
}

CASE(parses_every_leaf_despite_noise)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (unsigned iteration = 0; iteration < ITERATIONS; iteration++) {
		unsigned count = iteration ? g_rand_int_range(random, 1, 5) : 512;
		unsigned leaves = g_rand_int_range(random, 1, 30);
		g_autoptr(GArray) written = g_array_new(false, false, sizeof(struct dump_leaf));
		g_autoptr(GString) text = make_random_dump(random, count, leaves, written);
		g_autoptr(GPtrArray) cpus = dump_parse(text->str, text->len, NULL);

		assert_non_null(cpus);
		assert_int_equal(cpus->len, count);
		for (unsigned i = 0; i < written->len; i++) {
			const struct dump_leaf *expected = &g_array_index(written, struct dump_leaf, i);
			const struct dump_cpu *cpu = cpus->pdata[i / leaves];
			const struct dump_leaf *actual =
				dump_find_leaf(cpu, expected->leaf, expected->subleaf);

			assert_int_equal(cpu->number, 2 * (i / leaves));
			assert_int_equal(cpu->leaves->len, leaves);
			assert_non_null(actual);
			assert_memory_equal(actual, expected, sizeof(*expected));
		}
	}
}

/* At every length, the result must be an error or only leaves that were written. */
static void check_every_prefix(GRand *random)
{
	g_autoptr(GArray) written = g_array_new(false, false, sizeof(struct dump_leaf));
	g_autoptr(GString) text = make_random_dump(random, 1, 6, written);

	for (size_t length = 1; length <= text->len; length++) {
		g_autofree char *prefix = g_memdup2(text->str, length);
		g_autoptr(GError) error = NULL;
		g_autoptr(GPtrArray) cpus = dump_parse(prefix, length, &error);

		assert_true(!cpus != !error);
		for (unsigned i = 0; cpus && i < written->len; i++) {
			const struct dump_leaf *expected = &g_array_index(written, struct dump_leaf, i);
			const struct dump_leaf *actual =
				dump_find_leaf(cpus->pdata[0], expected->leaf, expected->subleaf);

			if (actual)
				assert_memory_equal(actual, expected, sizeof(*expected));
		}
	}
}

CASE(returns_no_wrong_leaf_after_truncation)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	for (unsigned iteration = 0; iteration < 4 * SYNTAX_COUNT; iteration++)
		check_every_prefix(random);
}

CASE(parses_aida_dump_without_headings_or_subleaves)
{
	static const char text[] = "CPUID Revision : 00090672h\n"
				   "CPUID 00000000: 00000020-756E6547-6C65746E-49656E69 [GenuineIntel]\n"
				   "CPUID 00000007: 00000001-00000000-00000000-00000000\n"
				   "CPUID 00000007: 00400810-00000000-00000000-00000000\n"
				   "CPUID 00000000: 00000020-756E6547-6C65746E-49656E69\n"
				   "CPUID 00000007: 00000002-00000000-00000000-00000000\n"
				   "------[ MSR Registers / Logical CPU #0 ]------\n"
				   "MSR 00000017: 0004-0000-0000-0000\n";
	g_autoptr(GPtrArray) cpus = dump_parse(text, strlen(text), NULL);

	assert_non_null(cpus);
	assert_int_equal(cpus->len, 2);
	assert_int_equal(dump_find_leaf(cpus->pdata[0], 7, 0)->eax, 1);
	assert_int_equal(dump_find_leaf(cpus->pdata[0], 7, 1)->eax, 0x400810);
	assert_int_equal(dump_find_leaf(cpus->pdata[1], 7, 0)->eax, 2);
	assert_int_equal(((struct dump_cpu *)cpus->pdata[1])->number, 1);
}

CASE(returns_dump_or_error_for_corrupt_input)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (unsigned iteration = 0; iteration < ITERATIONS; iteration++) {
		g_autoptr(GArray) written = g_array_new(false, false, sizeof(struct dump_leaf));
		g_autoptr(GString) text = make_random_dump(random, 2, 4, written);
		g_autoptr(GError) error = NULL;
		g_autoptr(GPtrArray) cpus = NULL;

		for (unsigned i = 0; i <= iteration % 8; i++)
			text->str[g_rand_int_range(random, 0, text->len)] = (char)g_rand_int(random);
		cpus = dump_parse(text->str, text->len, &error);
		assert_true(!cpus != !error);
	}
}

CASE(parses_dump_variants)
{
	static const char *const variants[] = {
		LEAF_1,
		"CPU:\n" LEAF_1 "\n" LEAF_1 "\nCPU 1:\n",
		"0x00000001: eax=0x000306c3 ebx=0x00100800 ecx=0x7ffafbff edx=0xbfebfbff\n",
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(variants); i++) {
		gsize length;
		g_autofree char *text = g_convert(variants[i / 2], -1, i % 2 ? "UTF-16" : "UTF-8", "UTF-8",
						  NULL, &length, NULL);
		g_autoptr(GPtrArray) cpus = dump_parse(text, length, NULL);

		assert_non_null(cpus);
		assert_int_equal(cpus->len, 1);
		assert_int_equal(dump_find_leaf(cpus->pdata[0], 1, 0)->eax, 0x306c3);
		assert_null(dump_find_leaf(cpus->pdata[0], 1, 1));
	}
}

static void assert_error_contains(const GError *error, const char *substring)
{
	assert_non_null(error);
	if (!strstr(error->message, substring))
		fail_msg("\"%s\" lacks \"%s\"", error->message, substring);
}

CASE(reports_cause_of_error)
{
	static const struct {
		const char *text, *substring;
	} cases[] = {
		{ "", "no CPUID leaves" },
		{ "CPU 0:\n   vendor_id = \"GenuineIntel\"\n", "cpuid -r" },
		{ "CPU 0:\r\n0x00000001 0x00: eax=0x000306c3 ebx=0x00100800\r\n", "line 2 is damaged" },
		{ "\nCPUID 00000001: 000306C3-00100800-7FFAFBFF-BFEB", "line 2 is damaged or truncated" },
		{ "CPUID 00000007: 00000001-00000000-00000000-00000000 [SL 0",
		  "line 1 is damaged or truncated" },
		{ LEAF_1 "0\n", "line 1 is damaged" },
		{ LEAF_1 " " LEAF_1, "line 1 is damaged" },
		{ LEAF_1 "\n0x00000001 0x00: eax=0x000306c3 ebx=0x01100800 ecx=0x7ffafbff edx=0xbfebfbff",
		  "two values for leaf 0x1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		g_autoptr(GError) error = NULL;

		assert_null(dump_parse(cases[i].text, strlen(cases[i].text), &error));
		assert_error_contains(error, cases[i].substring);
	}
}

CASE(rejects_oversized_and_unreadable_input)
{
	static const char *const files[][2] = {
		{ "/dev/zero", "limit of 64 MiB" },
		{ "/", "directory" },
		{ "/no/such/dump", "No such file" },
	};
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GError) error = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		assert_null(dump_read(files[i][0], &error));
		assert_error_contains(error, files[i][1]);
		g_clear_error(&error);
	}
	for (unsigned cpu = 0; cpu <= DUMP_MAX_CPUS; cpu++)
		g_string_append_printf(text, "CPU %u:\n" LEAF_1 "\n", cpu);
	assert_null(dump_parse(text->str, text->len, &error));
	assert_error_contains(error, "more than 8192 CPUs");
}
