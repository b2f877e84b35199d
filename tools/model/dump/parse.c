/*
 * A dump consists of headings ("CPU 3:", or "CPU:" from `cpuid -1`) and leaves:
 *
 *    0x00000007 0x01: eax=0x00400810 ebx=0x00000000 ecx=0x00000000 edx=0x00000000
 *
 * AIDA64's headings vary with its version, but all contain "CPU #3" or "CPU#003". Its leaves are:
 *
 *    CPUID 00000007: 00400810-00000000-00000000-00000000 [SL 01]
 *
 * Text before either on its line, such as a timestamp or an email quote prefix, and all other lines are
 * ignored. A line with an incomplete leaf is an error, because omitting the leaf would change the CPU model.
 */
#include "model/dump/parse.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define ESCAPE	   '\033'
#define HEX_DIGITS 8

struct parser {
	GPtrArray *cpus;
	struct dump_cpu *cpu; /* NULL until the first leaf after a heading */
	unsigned heading;
	unsigned line_number;
};

static void free_cpu(void *cpu)
{
	g_array_unref(((struct dump_cpu *)cpu)->leaves);
	g_free(cpu);
}

static int compare_leaves(const void *first, const void *second)
{
	const struct dump_leaf *a = first, *b = second;

	if (a->leaf != b->leaf)
		return a->leaf < b->leaf ? -1 : 1;
	return (a->subleaf > b->subleaf) - (a->subleaf < b->subleaf);
}

const struct dump_leaf *dump_find_leaf(const struct dump_cpu *cpu, u32 leaf, u32 subleaf)
{
	struct dump_leaf key = { .leaf = leaf, .subleaf = subleaf };

	return bsearch(&key, cpu->leaves->data, cpu->leaves->len, sizeof(key), compare_leaves);
}

/*
 * Copies `text` to `line` in lower case, collapsing whitespace and dropping control characters and ANSI
 * escapes.
 */
static void normalize_line(GString *line, const char *text, const char *end)
{
	g_string_truncate(line, 0);
	for (; text < end; text++) {
		if (*text == ESCAPE && text + 1 < end && text[1] == '[') {
			while (text + 1 < end && !g_ascii_isalpha(*text))
				text++;
		} else if (g_ascii_isgraph(*text)) {
			g_string_append_c(line, g_ascii_tolower(*text));
		} else if (*text && line->len && line->str[line->len - 1] != ' ') {
			g_string_append_c(line, ' ');
		}
	}
}

static bool consume_token(const char **text, const char *token)
{
	const char *start = *text + (**text == ' ');

	if (strncmp(start, token, strlen(token)) != 0)
		return false;
	*text = start + strlen(token);
	return true;
}

static bool parse_hex_digits(const char **text, unsigned min_digits, u32 *value)
{
	unsigned digits = 0;

	for (*value = 0; g_ascii_isxdigit(**text); ++*text, digits++)
		*value = *value << 4 | g_ascii_xdigit_value(**text);
	return digits >= min_digits && digits <= HEX_DIGITS;
}

static bool parse_hex_number(const char **text, unsigned min_digits, u32 *value)
{
	return consume_token(text, "0x") && parse_hex_digits(text, min_digits, value);
}

/* Requires all 8 hex digits, so that a truncated line is not parsed as a smaller value. */
static bool parse_register(const char **text, const char *name, u32 *value)
{
	return consume_token(text, name) && consume_token(text, "=") &&
	       parse_hex_number(text, HEX_DIGITS, value);
}

/* Old versions of cpuid print no subleaf. */
static bool parse_leaf_number(const char **text, struct dump_leaf *leaf)
{
	leaf->subleaf = 0;
	if (!parse_hex_number(text, HEX_DIGITS, &leaf->leaf))
		return false;
	return consume_token(text, ":") ||
	       (parse_hex_number(text, 1, &leaf->subleaf) && consume_token(text, ":"));
}

static bool parse_registers(const char **text, struct dump_leaf *leaf)
{
	return parse_register(text, "eax", &leaf->eax) && parse_register(text, "ebx", &leaf->ebx) &&
	       parse_register(text, "ecx", &leaf->ecx) && parse_register(text, "edx", &leaf->edx);
}

static bool is_heading(const char *line, unsigned *number)
{
	const char *text = g_strrstr(line, "cpu");
	char *end;

	if (!text || (text > line && g_ascii_isalnum(text[-1])))
		return false;
	*number = g_ascii_strtoull(text + strlen("cpu"), &end, 10);
	text = end;
	return consume_token(&text, ":") && !text[*text == ' '];
}

static bool add_leaf(struct parser *parser, const struct dump_leaf *leaf, GError **error)
{
	if (!parser->cpu) {
		if (parser->cpus->len == DUMP_MAX_CPUS) {
			g_set_error(error, DUMP_ERROR, 0, "line %u: more than %d CPUs", parser->line_number,
				    DUMP_MAX_CPUS);
			return false;
		}
		parser->cpu = g_new(struct dump_cpu, 1);
		parser->cpu->number = parser->heading;
		parser->cpu->leaves = g_array_new(false, false, sizeof(*leaf));
		g_ptr_array_add(parser->cpus, parser->cpu);
	}
	g_array_append_vals(parser->cpu->leaves, leaf, 1);
	return true;
}

/* Returns the text that follows the first leaf number in `line`, or NULL. */
static const char *find_leaf_number(const char *line, struct dump_leaf *leaf)
{
	for (; *line; line++) {
		const char *text = line;

		if (*text == '0' && parse_leaf_number(&text, leaf))
			return text;
	}
	return NULL;
}

/* Reads an optional separator, then 8 hex digits. Spaces around the separator are optional. */
static bool parse_aida_field(const char **text, const char *separator, u32 *value)
{
	consume_token(text, separator);
	*text += **text == ' ';
	return parse_hex_digits(text, HEX_DIGITS, value);
}

/* Returns the text after the first "cpuid LEAF" in line, or NULL. */
static const char *find_aida_leaf_number(const char *line, u32 *number)
{
	while ((line = strchr(line, 'c'))) {
		const char *text = line++;

		if (consume_token(&text, "cpuid ") && parse_hex_digits(&text, HEX_DIGITS, number))
			return text;
	}
	return NULL;
}

/* Old versions of AIDA64 print no "[SL nn]". They list a leaf's subleaves in order, from 0. */
static u32 get_implicit_subleaf(const struct dump_cpu *cpu, u32 leaf)
{
	const struct dump_leaf *previous;

	if (!cpu)
		return 0;
	previous = &g_array_index(cpu->leaves, struct dump_leaf, cpu->leaves->len - 1);
	return previous->leaf == leaf ? previous->subleaf + 1 : 0;
}

static bool parse_aida_values(const char **text, struct dump_leaf *leaf)
{
	if (!parse_aida_field(text, ":", &leaf->eax) || !parse_aida_field(text, "-", &leaf->ebx) ||
	    !parse_aida_field(text, "-", &leaf->ecx) || !parse_aida_field(text, "-", &leaf->edx))
		return false;
	return !consume_token(text, "[sl ") ||
	       (parse_hex_digits(text, 1, &leaf->subleaf) && consume_token(text, "]"));
}

/*
 * Parses `text`, which follows the leaf `number`. Some dumps have no headings, so leaf 0 also starts a CPU.
 */
static bool parse_aida_leaf(struct parser *parser, u32 number, const char *text, GError **error)
{
	struct dump_leaf leaf = { .leaf = number };
	u32 second_number;

	if (number == 0 && parser->cpu) {
		parser->heading++;
		parser->cpu = NULL;
	}
	leaf.subleaf = get_implicit_subleaf(parser->cpu, number);
	if (parse_aida_values(&text, &leaf) && !find_aida_leaf_number(text, &second_number))
		return add_leaf(parser, &leaf, error);
	g_set_error(
		error, DUMP_ERROR, 0,
		"line %u is damaged or truncated: expected `CPUID LEAF: EAX-EBX-ECX-EDX` with 8 hex digits each, then an optional `[SL SUBLEAF]`",
		parser->line_number);
	return false;
}

static bool is_aida_heading(const char *line, unsigned *number)
{
	const char *text = g_strrstr(line, "cpu");

	if (!text || !consume_token(&text, "cpu") || !consume_token(&text, "#") || !g_ascii_isdigit(*text))
		return false;
	*number = g_ascii_strtoull(text, NULL, 10);
	return true;
}

static bool parse_line(struct parser *parser, const char *line, GError **error)
{
	struct dump_leaf leaf;
	const char *text = find_leaf_number(line, &leaf);
	const char *rest = text;
	u32 aida_number;
	const char *aida_text = find_aida_leaf_number(line, &aida_number);
	unsigned number;

	if (aida_text)
		return parse_aida_leaf(parser, aida_number, aida_text, error);
	if (text && parse_registers(&rest, &leaf) && !strstr(rest, "eax="))
		return add_leaf(parser, &leaf, error);
	if (strstr(line, "eax=0x") || strstr(line, "edx=0x") || (text && consume_token(&text, "eax"))) {
		g_set_error(
			error, DUMP_ERROR, 0,
			"line %u is damaged or truncated: a leaf is `0xLEAF 0xSUBLEAF:` and then eax, ebx, ecx and edx with 8 hex digits each",
			parser->line_number);
		return false;
	}
	if (is_heading(line, &number) || is_aida_heading(line, &number)) {
		parser->heading = number;
		parser->cpu = NULL;
	}
	return true;
}

/* Sorts the leaves and removes duplicates. A leaf that has two different values is an error. */
static bool sort_leaves(struct dump_cpu *cpu, GError **error)
{
	struct dump_leaf *leaves = &g_array_index(cpu->leaves, struct dump_leaf, 0);
	unsigned unique_count = 1;

	g_array_sort(cpu->leaves, compare_leaves);
	for (unsigned i = 1; i < cpu->leaves->len; i++) {
		if (compare_leaves(&leaves[unique_count - 1], &leaves[i])) {
			leaves[unique_count++] = leaves[i];
		} else if (memcmp(&leaves[unique_count - 1], &leaves[i], sizeof(*leaves)) != 0) {
			g_set_error(
				error, DUMP_ERROR, 0,
				"CPU %u has two values for leaf 0x%x, subleaf 0x%x: is a `CPU N:` line missing?",
				cpu->number, leaves[i].leaf, leaves[i].subleaf);
			return false;
		}
	}
	g_array_set_size(cpu->leaves, unique_count);
	return true;
}

/* NUL bytes are ignored, so the UTF-16 output of a Windows shell is also accepted. */
GPtrArray *dump_parse(const char *text, size_t length, GError **error)
{
	g_autoptr(GPtrArray) cpus = g_ptr_array_new_with_free_func(free_cpu);
	g_autoptr(GString) line = g_string_new(NULL);
	struct parser parser = { .cpus = cpus, .line_number = 1 };

	for (size_t start = 0, end = 0; start < length; start = ++end) {
		while (end < length && text[end] != '\n' && text[end] != '\r')
			end++;
		normalize_line(line, text + start, text + end);
		if (!parse_line(&parser, line->str, error))
			return NULL;
		parser.line_number += end < length && text[end] == '\n';
	}
	if (!cpus->len) {
		g_set_error(error, DUMP_ERROR, 0,
			    "no CPUID leaves in it: make the dump with `cpuid -r` or AIDA64");
		return NULL;
	}
	for (unsigned i = 0; i < cpus->len; i++)
		if (!sort_leaves(cpus->pdata[i], error))
			return NULL;
	return g_steal_pointer(&cpus);
}

/* Reads at most DUMP_MAX_BYTES + 1 bytes, so that an endless device or pipe is also rejected. */
GPtrArray *dump_read(const char *path, GError **error)
{
	char *text = g_malloc(DUMP_MAX_BYTES + 1);
	FILE *file = fopen(path, "rbe");
	size_t length = file ? fread(text, 1, DUMP_MAX_BYTES + 1, file) : 0;
	int error_number = !file || ferror(file) ? errno : 0;
	GPtrArray *cpus = NULL;

	if (file)
		fclose(file);
	if (error_number)
		g_set_error_literal(error, DUMP_ERROR, 0, g_strerror(error_number));
	else if (length > DUMP_MAX_BYTES)
		g_set_error(error, DUMP_ERROR, 0, "larger than the limit of %u MiB",
			    (unsigned)(DUMP_MAX_BYTES / MIB));
	else
		cpus = dump_parse(text, length, error);
	g_free(text);
	return cpus;
}
