#include "capture.h"

#define ESC '\033'

#define WRAP_WIDTH 80

/* Mail clients and web pages replace spaces with U+00A0. This is its UTF-8 encoding. */
#define NO_BREAK_SPACE "\xc2\xa0"

void capture_start(struct capture *capture, const char *file)
{
	*capture = (struct capture){
		.file = file,
		.logs = g_ptr_array_new_with_free_func((GDestroyNotify)log_free),
	};
}

/*
 * Returns whether `log` is an intact copy of the damaged log before it. A halted machine prints its log again
 * when a key is pressed.
 */
static bool is_intact_reprint(const GPtrArray *logs, const struct log *log)
{
	const struct log *previous = logs->len ? logs->pdata[logs->len - 1] : NULL;

	return previous && previous->problems->len && !log->problems->len &&
	       previous->verdict != VERDICT_FAIL &&
	       g_str_has_prefix(record_get_text(previous->verdict_record, "crc32"),
				record_get_text(log->verdict_record, "crc32"));
}

static void end_log(struct capture *capture)
{
	struct log *log = g_steal_pointer(&capture->current);

	if (!log)
		return;
	if (!log->is_recognised) { /* some other program's TAP */
		log_free(log);
		return;
	}
	log_validate(log);
	if (is_intact_reprint(capture->logs, log))
		g_ptr_array_remove_index(capture->logs, capture->logs->len - 1);
	g_ptr_array_add(capture->logs, log);
}

/* Returns whether `line` starts a new log. Lines other than the first do so if the start was lost. */
static bool is_log_start(const struct log *current, const char *line)
{
	if (g_str_equal(line, LOG_FIRST_LINE))
		return true;
	if (g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_PMUTEST) " format="))
		return !current || current->header;
	return !current && (g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_RUNNING) " test=") ||
			    g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_FAILED) " test=") ||
			    g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_VERDICT) " result=") ||
			    g_str_has_prefix(line, LOG_BAIL_OUT));
}

/* Appends an INCOMPLETE log that has no lines, and returns it. */
static struct log *add_empty_log(struct capture *capture)
{
	struct log *log = log_new(capture->file);

	log_validate(log);
	g_ptr_array_add(capture->logs, log);
	return log;
}

static void end_banner_only_boot(struct capture *capture)
{
	end_log(capture);
	log_add_problem(add_empty_log(capture), "no pmutest log was found after the banner '%s'",
			capture->banner);
	capture->banner[0] = '\0';
}

/* Returns the start of the boot banner in `row`, or NULL. */
static const char *find_banner(const char *row)
{
	const char *end = strstr(row, LOG_BANNER_END);

	return end ? g_strrstr_len(row, end - row, LOG_BANNER_START) : NULL;
}

static void add_line(struct capture *capture, const char *line)
{
	if (is_log_start(capture->current, line)) {
		end_log(capture);
		capture->current = log_new(capture->file);
	}
	if (!capture->current)
		return;
	log_add_line(capture->current, line);
	if (capture->current->is_recognised)
		capture->banner[0] = '\0';
	if (capture->on_line)
		capture->on_line(capture->current, line, capture->context);
	if (capture->current->has_ended)
		end_log(capture);
}

static size_t get_trimmed_length(const char *text, size_t length)
{
	while (length && text[length - 1] == ' ')
		length--;
	return length;
}

/*
 * Returns the length of `row` without `suffix`. Any digit matches any digit, since a suffix may be a
 * timestamp.
 */
static size_t strip_suffix(const char *row, size_t length, const char *suffix)
{
	size_t suffix_length = strlen(suffix);

	if (suffix_length > length)
		return length;
	for (const char *c = row + length - suffix_length; *suffix; c++, suffix++)
		if (*c != *suffix && !(g_ascii_isdigit(*c) && g_ascii_isdigit(*suffix)))
			return length;
	return length - suffix_length;
}

static void flush_unwrapper(struct capture *capture)
{
	struct unwrapper *unwrapper = &capture->unwrapper;

	if (!unwrapper->length)
		return;
	unwrapper->line[unwrapper->length] = '\0';
	unwrapper->length = 0;
	add_line(capture, unwrapper->line);
}

/*
 * Returns whether the buffered line needs no further row. A live reader must not wait after a log's last
 * line.
 */
static bool is_line_complete(const struct unwrapper *unwrapper)
{
	const char *line = unwrapper->line;

	if (unwrapper->is_disabled || g_str_equal(line, LOG_FIRST_LINE))
		return true;
	if (g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_VERDICT))) {
		const char *checksum = strstr(line, " crc32=");

		return checksum && strlen(checksum) == strlen(" crc32=") + LOG_CRC32_DIGITS;
	}
	return g_str_has_prefix(line, LOG_BAIL_OUT) && unwrapper->last_row_width < WRAP_WIDTH - 1;
}

/*
 * Appends `text`, the part of a row that belongs to the log. The row has `width` columns without trailing
 * spaces.
 */
static void append_row(struct capture *capture, const char *text, size_t width, size_t trailing_spaces)
{
	struct unwrapper *unwrapper = &capture->unwrapper;

	g_strlcpy(unwrapper->line + unwrapper->length, text, sizeof(unwrapper->line) - unwrapper->length);
	unwrapper->length += strlen(unwrapper->line + unwrapper->length);
	if (strlen(text) < strlen(capture->suffix)) { /* the wrap column may be inside the suffix */
		size_t length = strip_suffix(unwrapper->line, unwrapper->length, capture->suffix);

		unwrapper->length = get_trimmed_length(unwrapper->line, length);
		unwrapper->line[unwrapper->length] = '\0';
	}
	unwrapper->last_row_width = width;
	unwrapper->last_row_trailing_spaces = trailing_spaces;
	if (is_line_complete(unwrapper))
		flush_unwrapper(capture);
}

/* A row continues the buffered line if its first word did not fit in the previous row. */
static bool append_continuation(struct capture *capture, const char *row, size_t length,
				size_t trailing_spaces)
{
	struct unwrapper *unwrapper = &capture->unwrapper;
	size_t prefix_length = unwrapper->has_row_prefix ? unwrapper->prefix_length : 0;

	if (!unwrapper->length || length <= prefix_length || length - prefix_length > WRAP_WIDTH ||
	    unwrapper->length + 2 * WRAP_WIDTH > CAPTURE_LINE_SIZE)
		return false;

	const char *text = row + prefix_length;

	if (unwrapper->last_row_width + 1 + strcspn(text, " ") < WRAP_WIDTH)
		return false;

	/* Restores the spaces at the break, which a terminal or a mail client may have removed. */
	size_t space_count =
		MIN(MAX(unwrapper->last_row_trailing_spaces, 1), WRAP_WIDTH - unwrapper->last_row_width);

	memset(unwrapper->line + unwrapper->length, ' ', space_count);
	unwrapper->length += space_count;
	append_row(capture, text, length - prefix_length, trailing_spaces);
	return true;
}

static void start_line(struct capture *capture, const char *row, const char *line, size_t trailing_spaces)
{
	struct unwrapper *unwrapper = &capture->unwrapper;
	size_t prefix_length = line - row, length = strlen(line);

	if (g_str_equal(line, LOG_FIRST_LINE))
		unwrapper->is_disabled = unwrapper->has_row_prefix = false;
	unwrapper->is_disabled |= length > WRAP_WIDTH;
	unwrapper->has_row_prefix |= prefix_length + length > WRAP_WIDTH;
	unwrapper->prefix_length = prefix_length;
	append_row(capture, line, unwrapper->has_row_prefix ? length : prefix_length + length,
		   trailing_spaces);
}

/* Records the text after LOG_FIRST_LINE as the suffix of every row, unless `row` is another log line. */
static void detect_suffix(struct capture *capture, const char *row)
{
	const char *first_line = strstr(row, LOG_FIRST_LINE);

	if (!first_line)
		return;

	const char *line = log_find_line_start(row), *suffix = first_line + strlen(LOG_FIRST_LINE);

	if ((line && line < first_line && record_get_kind_length(line)) || g_ascii_isdigit(*suffix))
		return;
	suffix += strspn(suffix, " ");
	if (strlen(suffix) < sizeof(capture->suffix))
		g_strlcpy(capture->suffix, suffix, sizeof(capture->suffix));
}

/* Firmware with two console drivers on one UART prints the banner of one boot in adjacent rows. */
static void add_banner(struct capture *capture, const char *banner)
{
	flush_unwrapper(capture);
	if (capture->banner[0] && !capture->previous_row_is_banner)
		end_banner_only_boot(capture);
	g_strlcpy(capture->banner, banner, sizeof(capture->banner));
}

static void end_line(struct capture *capture)
{
	char *row = capture->line;
	size_t raw_length = capture->length, length = get_trimmed_length(row, raw_length);

	capture->length = 0;
	row[length] = '\0';
	detect_suffix(capture, row);

	size_t stripped_length = strip_suffix(row, length, capture->suffix);

	if (stripped_length < length) {
		raw_length = stripped_length;
		length = get_trimmed_length(row, raw_length);
		row[length] = '\0';
	}
	if (!length)
		return;

	const char *line = log_find_line_start(row);
	/* A TAP directive or a range such as `1..8` at the end of a row may be part of a wrapped line. */
	bool is_ambiguous = !line || line[0] == '1' || (line[0] == '#' && !record_get_kind_length(line));
	const char *banner = is_ambiguous ? find_banner(row) : NULL;

	if (banner) {
		add_banner(capture, banner);
	} else if (!is_ambiguous || !append_continuation(capture, row, length, raw_length - length)) {
		flush_unwrapper(capture);
		if (line)
			start_line(capture, row, line, raw_length - length);
	}
	capture->previous_row_is_banner = banner;
}

/* Returns the state after printable character `c` of an ECMA-48 escape sequence or control string. */
static enum escape_state get_next_escape_state(enum escape_state state, char c)
{
	if (state == ESCAPE_IN_STRING)
		return ESCAPE_IN_STRING;
	if (state == ESCAPE_IN_SEQUENCE)
		return c < '@' ? ESCAPE_IN_SEQUENCE : ESCAPE_NONE;
	if (state == ESCAPE_STARTED && c == '[')
		return ESCAPE_IN_SEQUENCE;
	if (state == ESCAPE_STARTED && strchr("]PX^_", c))
		return ESCAPE_IN_STRING;
	return c < '0' ? ESCAPE_INTERMEDIATE : ESCAPE_NONE;
}

static void add_character(struct capture *capture, char c)
{
	if (capture->length == CAPTURE_LINE_SIZE) {
		capture->length /= 2;
		memcpy(capture->line, capture->line + capture->length, capture->length);
	}
	capture->line[capture->length++] = c;
}

/* A log is printable ASCII, so every other byte is noise. */
void capture_feed(struct capture *capture, const char *bytes, size_t count)
{
	for (const char *c = bytes; c < bytes + count; c++) {
		if (*c >= ' ' && *c <= '~') {
			if (capture->escape == ESCAPE_NONE)
				add_character(capture, *c);
			else
				capture->escape = get_next_escape_state(capture->escape, *c);
		} else if (*c == '\n' || *c == '\r') {
			capture->escape = ESCAPE_NONE;
			end_line(capture);
		} else if (*c == ESC) {
			capture->escape = ESCAPE_STARTED;
		} else if (*c == '\a') {
			capture->escape = ESCAPE_NONE;
		} else if (capture->previous == NO_BREAK_SPACE[0] && *c == NO_BREAK_SPACE[1]) {
			add_character(capture, ' ');
		}
		capture->previous = *c;
	}
}

bool capture_is_at_verdict(const struct capture *capture)
{
	const struct log *last = capture->logs->len ? capture->logs->pdata[capture->logs->len - 1] : NULL;

	return last && last->has_ended && !capture->current && !capture->unwrapper.length &&
	       !capture->banner[0];
}

void assign_boot_numbers(GPtrArray *logs)
{
	for (guint i = 0; i < logs->len; i++) {
		struct log *log = logs->pdata[i];

		log->boot_number = i + 1;
		log->boot_count = logs->len;
	}
}

GPtrArray *capture_finish(struct capture *capture)
{
	end_line(capture);
	flush_unwrapper(capture);

	/*
	 * TAP that ends before its first result, after an earlier boot, is a boot that stopped in its
	 * header.
	 */
	struct log *last = capture->current;

	if (last && capture->logs->len && !last->is_recognised && !last->result_count) {
		last->is_recognised = true;
		capture->banner[0] = '\0';
	}
	end_log(capture);
	if (capture->banner[0])
		end_banner_only_boot(capture);
	if (!capture->logs->len)
		log_add_problem(add_empty_log(capture), "no pmutest log was found");
	assign_boot_numbers(capture->logs);
	return g_steal_pointer(&capture->logs);
}
