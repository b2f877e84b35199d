/* Splits a file or a command line into keys and values, handling lines, comments, whitespace and quotes. */
#include "lib/number.h"
#include "lib/option_values.h"

#define UTF8_BOM	 "\xef\xbb\xbf"
#define UTF16_LITTLE_BOM "\xff\xfe"
#define UTF16_BIG_BOM	 "\xfe\xff"
#define DOS_END_OF_FILE	 "\x1a"
#define LEFT_QUOTE	 "\xe2\x80\x9c" /* substituted for " by word processors */
#define RIGHT_QUOTE	 "\xe2\x80\x9d"
#define NO_BREAK_SPACE	 "\xc2\xa0" /* common, like EN_DASH, in text copied from web pages */
#define EN_DASH		 "\xe2\x80\x93"
#define RICH_TEXT	 "{\\rtf"

#define ERROR_SIZE 320

/*
 * This exceeds every valid value's length, so a value truncated to this size is still rejected as too long.
 */
#define VALUE_SIZE (2 * OPTION_EVENT_SIZE)

/* This fits the longest list with every byte escaped. */
#define LINE_SIZE (5 * OPTION_EVENT_SIZE)

struct parser {
	struct options *options;
	struct option_origin origin;
	struct text *error;
	bool failed;
};

static void report_error(struct parser *parser, const char *reason)
{
	if (!parser->error->length) {
		text_add_origin(parser->error, parser->origin);
		text_add(parser->error, "%s", reason);
	}
	parser->failed = true;
}

static void report_input_error(struct parser *parser, const char *reason, struct span input)
{
	TEXT(message, ERROR_SIZE);

	text_add(&message, "%s ", reason);
	text_add_user_input(&message, input);
	report_error(parser, message.data);
}

/* `value.start` is NULL for a key without an equals sign. */
static void assign_option(struct parser *parser, struct span key, struct span value)
{
	TEXT(reason, ERROR_SIZE);

	if (value.length >= VALUE_SIZE - 1)
		report_input_error(parser, "the value is too long for", key);
	else if (!option_set(parser->options, key, value, parser->origin, &reason))
		report_error(parser, reason.data);
}

static void assign_pair(struct parser *parser, struct span pair)
{
	struct span key;

	span_pop_item(&pair, '=', &key);
	assign_option(parser, key, pair.start ? span_trim(pair) : pair);
}

/*
 * Consumes an opening quote from `rest`. Returns the matching closing quote, or NULL if there was no quote.
 */
static const char *consume_opening_quote(struct span *rest)
{
	if (span_strip_prefix(rest, "\""))
		return "\"";
	if (span_strip_prefix(rest, "'"))
		return "'";
	return span_strip_prefix(rest, LEFT_QUOTE) ? RIGHT_QUOTE : NULL;
}

/*
 * Consumes one character, and decodes the escapes of text_add_quoted(). Any other backslash is literal, as in
 * a path.
 */
static char consume_escaped_character(struct span *rest)
{
	const char *cursor = rest->start;
	size_t length = 1;
	char c = cursor[0];

	if (c == '\\' && rest->length >= 2 && (cursor[1] == '"' || cursor[1] == '\\')) {
		c = cursor[1];
		length = 2;
	} else if (c == '\\' && rest->length >= 4 && cursor[1] == 'x') {
		unsigned high = parse_hex_digit(cursor[2]);
		unsigned low = parse_hex_digit(cursor[3]);

		if (high != INVALID_DIGIT && low != INVALID_DIGIT && (high || low)) {
			c = (char)(high * 16 + low);
			length = 4;
		}
	}
	*rest = span_skip(*rest, length);
	return c;
}

static bool consume_quoted_string(struct parser *parser, struct span *rest, const char *closing_quote,
				  struct text *value)
{
	const struct span quoted_text = *rest;

	while (!span_strip_prefix(rest, closing_quote)) {
		if (!rest->length) {
			report_input_error(parser, "the closing quote is missing after", quoted_text);
			return false;
		}

		char c = consume_escaped_character(rest);

		text_append(value, &c, 1);
	}
	return true;
}

static struct span strip_comment(struct span line)
{
	for (size_t i = 0; i < line.length; i++) {
		if (line.start[i] == '#' && (!i || is_space(line.start[i - 1])))
			line.length = i;
	}
	return span_trim(line);
}

/*
 * Detects a second option in `pair`, which would otherwise become part of an unquoted value such as a label.
 */
static bool has_second_option(struct span pair)
{
	struct span word, key;

	span_pop_item(&pair, '=', &key);
	pair = span_trim(pair);
	span_pop_item(&pair, ' ', &word);
	while (span_pop_item(&pair, ' ', &word)) {
		if (span_pop_item(&word, '=', &key) && word.start && find_option(key) != OPTION_COUNT)
			return true;
	}
	return false;
}

static void parse_line(struct parser *parser, struct span line)
{
	struct span plain = strip_comment(line);
	struct span key;
	TEXT(value, VALUE_SIZE);

	if (!plain.length)
		return;
	if (!span_contains(plain, '=')) {
		assign_pair(parser, plain);
		return;
	}
	span_pop_item(&line, '=', &key);
	line = span_trim(line);

	const char *closing_quote = consume_opening_quote(&line);

	if (!closing_quote && has_second_option(plain))
		report_input_error(parser, "expected one option per line, but found", plain);
	else if (!closing_quote)
		assign_pair(parser, plain);
	else if (!consume_quoted_string(parser, &line, closing_quote, &value))
		return;
	else if (strip_comment(line).length)
		report_input_error(parser, "expected one option per line, but the quotes are followed by",
				   span_trim(line));
	else
		assign_option(parser, key, span_from_string(value.data));
}

/* Lines end in LF, CR LF or CR. */
static struct span consume_line(struct span *rest)
{
	struct span line = { rest->start, 0 };

	while (line.length < rest->length && line.start[line.length] != '\n' &&
	       line.start[line.length] != '\r')
		line.length++;
	*rest = span_skip(*rest, line.length);
	span_strip_prefix(rest, "\r");
	span_strip_prefix(rest, "\n");
	return line;
}

static void normalize_and_parse_line(struct parser *parser, struct span line)
{
	TEXT(plain, LINE_SIZE);

	while (line.length && !plain.truncated) {
		if (span_strip_prefix(&line, NO_BREAK_SPACE)) {
			text_add(&plain, " ");
		} else if (span_strip_prefix(&line, EN_DASH)) {
			text_add(&plain, "-");
		} else {
			text_append(&plain, line.start, 1);
			line = span_skip(line, 1);
		}
	}
	if (plain.truncated)
		report_error(parser, "the line is too long");
	else
		parse_line(parser, span_from_string(plain.data));
}

static bool is_utf16(struct span file)
{
	return span_strip_prefix(&file, UTF16_LITTLE_BOM) || span_strip_prefix(&file, UTF16_BIG_BOM) ||
	       (file.length >= 2 && !file.start[0] != !file.start[1]);
}

bool options_parse_file(struct options *options, const char *bytes, size_t size, struct text *error)
{
	struct parser parser = { options, { FROM_FILE, 1 }, error, false };
	struct span rest = { bytes, size };

	if (size > OPTIONS_FILE_LIMIT)
		report_error(&parser, "the file is larger than 64 KiB");
	else if (is_utf16(rest))
		report_error(&parser, "the file is in UTF-16; save it as UTF-8 or ASCII");
	else if (span_strip_prefix(&rest, RICH_TEXT))
		report_error(&parser, "the file is in rich text; save it as plain text");
	if (parser.failed)
		return false;

	span_strip_suffix(&rest, DOS_END_OF_FILE);
	for (; rest.length; parser.origin.line++) {
		struct span line = consume_line(&rest);

		/* A BOM may start any line of concatenated files. */
		span_strip_prefix(&line, UTF8_BOM);
		if (span_contains(line, '\0'))
			report_error(&parser, "this is not text; save the file as UTF-8 or ASCII");
		else
			normalize_and_parse_line(&parser, line);
	}
	return !parser.failed;
}

static struct span consume_word(struct span *rest, char delimiter)
{
	struct span word = { rest->start, 0 };

	while (word.length < rest->length && !is_space(word.start[word.length]) &&
	       word.start[word.length] != delimiter)
		word.length++;
	*rest = span_skip(*rest, word.length);
	return word;
}

/* The UEFI shell and iPXE pass the program's name first; GRUB and QEMU do not. */
static bool is_program_name(struct span word)
{
	return span_strip_suffix(&word, ".efi") || span_strip_prefix(&word, "pmutest") ||
	       span_equals(word, "bootx64") || span_contains(word, '\\') || span_contains(word, '/');
}

/* iPXE passes the image's URL as the program name, and its query string may contain equals signs. */
static bool is_url(struct span line)
{
	return span_strip_prefix(&line, "http://") || span_strip_prefix(&line, "https://");
}

/*
 * Consumes the value after an equals sign. If whitespace follows the sign but does not precede it, a word
 * that contains its own equals sign is the next option, and the value is empty.
 */
static void consume_value(struct parser *parser, struct span key, struct span *rest,
			  bool has_space_before_sign)
{
	struct span lookahead = span_trim(*rest);
	bool has_space_only_after_sign = lookahead.start != rest->start && !has_space_before_sign;
	const char *closing_quote = consume_opening_quote(&lookahead);
	TEXT(value, VALUE_SIZE);

	if (closing_quote) {
		if (consume_quoted_string(parser, &lookahead, closing_quote, &value))
			assign_option(parser, key, span_from_string(value.data));
		*rest = lookahead;
		return;
	}

	struct span word = consume_word(&lookahead, '\0');

	if (has_space_only_after_sign && span_contains(word, '='))
		word.length = 0;
	else
		*rest = lookahead;
	assign_option(parser, key, word);
}

static void consume_argument(struct parser *parser, struct span *rest, bool is_first)
{
	const char *closing_quote = consume_opening_quote(rest);
	TEXT(pair, VALUE_SIZE);

	if (closing_quote) {
		if (!consume_quoted_string(parser, rest, closing_quote, &pair))
			return;
		if (!is_first || strchr(pair.data, '=') || !is_program_name(span_from_string(pair.data)))
			assign_pair(parser, span_from_string(pair.data));
		return;
	}

	if (is_first && is_url(*rest)) {
		consume_word(rest, '\0');
		return;
	}

	struct span key = consume_word(rest, '=');
	bool has_space_before_sign = rest->length && is_space(rest->start[0]);

	*rest = span_trim(*rest);
	if (span_strip_prefix(rest, "="))
		consume_value(parser, key, rest, has_space_before_sign);
	else if (!is_first || !is_program_name(key))
		assign_pair(parser, key);
}

bool options_parse_arguments(struct options *options, const char *line, struct text *error)
{
	struct parser parser = { options, { FROM_ARGUMENTS, 0 }, error, false };
	struct span rest = span_trim(span_from_string(line));

	for (bool is_first = true; rest.length; is_first = false) {
		consume_argument(&parser, &rest, is_first);
		rest = span_trim(rest);
	}
	return !parser.failed;
}

bool options_parse_one(struct options *options, const char *assignment, struct text *error)
{
	struct parser parser = { options, { FROM_ARGUMENTS, 0 }, error, false };

	assign_pair(&parser, span_from_string(assignment));
	return !parser.failed;
}
