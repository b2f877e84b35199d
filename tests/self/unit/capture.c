/* Tests the host's log reader on split, wrapped, truncated and corrupted serial output. */
#include "case.h"

#include "pmutest/log/capture.h"

#define SEED   1
#define ROUNDS 3000

static const char valid_log[] =
	"TAP version 13\n"
	"1..4\n"
	"# pmutest: format=1 version=0.1.0 platform=hardware label=\"caf\\xc3\\xa9 \\\"4\\\"\"\n"
	"# options: effort=quick stimulus=1\n"
	"# running: test=count.instructions\n"
	"# data: test=count.instructions events=2000000\n"
	"ok 1 count.instructions\n"
	"ok 2 errata.sample # KNOWN erratum 1\n"
	"ok 3 pebs.demux # SKIP needs PEBS\n"
	"# tested: cpus=12/12 counters=11/11\n"
	"ok 4 run.complete\n"
	"# verdict: result=PASS platform=hardware pass=1 fail=0 known=1 skip=1 inconclusive=0 cpus=12/12 "
	"counters=11/11 crc32=0333c381\n";

static GPtrArray *read_in_chunks(const char *bytes, size_t size, size_t chunk_size)
{
	static struct capture capture;

	capture_start(&capture, "test");
	for (size_t offset = 0; offset < size; offset += chunk_size)
		capture_feed(&capture, bytes + offset, MIN(chunk_size, size - offset));
	return capture_finish(&capture);
}

static bool is_passing_capture(const char *bytes, size_t size, size_t chunk_size)
{
	g_autoptr(GPtrArray) logs = read_in_chunks(bytes, size, chunk_size);
	bool all_pass = true;

	for_each_item(struct log, log, logs)
		all_pass &= log->verdict == VERDICT_PASS;
	return all_pass;
}

CASE(accepts_valid_log_in_any_chunk_size)
{
	g_autoptr(GString) coloured = g_string_new(valid_log);

	g_string_replace(coloured, " ", "\033[1;37m ", 0);
	for (size_t chunk_size = 1; chunk_size < 20; chunk_size++)
		assert_true(is_passing_capture(coloured->str, coloured->len, chunk_size));
}

/* The prefix moves the wrap column through the lines and their suffix. */
static void assert_wrapped_logs_pass(const char *line_end)
{
	g_autoptr(GString) text = g_string_new(valid_log);

	g_string_replace(text, "\n", line_end, 0);
	for (size_t prefix_length = 0; prefix_length <= 40; prefix_length++) {
		g_autoptr(GString) wrapped = g_string_new(NULL);
		size_t column = 0;

		for (const char *c = text->str; *c; c++) {
			if (c == text->str || c[-1] == '\n')
				for (column = 0; column < prefix_length; column++)
					g_string_append_c(wrapped, '>');
			if (column == 80 && *c != '\n') {
				g_string_append(wrapped, "\r\n");
				column = 0;
			}
			g_string_append_c(wrapped, *c);
			column++;
		}
		if (!is_passing_capture(wrapped->str, wrapped->len, 7))
			fail_msg("the wrapped log does not pass with prefix_length=%zu", prefix_length);
	}
}

CASE(accepts_log_wrapped_at_80_columns_after_any_prefix)
{
	assert_wrapped_logs_pass("\n");
	assert_wrapped_logs_pass("#015\n");
}

CASE(decodes_quoted_values)
{
	g_autoptr(GPtrArray) logs = read_in_chunks(valid_log, strlen(valid_log), 1);

	assert_string_equal(record_get_text(((struct log *)logs->pdata[0])->header, "label"), "café \"4\"");
}

CASE(rejects_truncated_log)
{
	for (size_t size = 0; size < strlen(valid_log) - strlen("\n"); size++) {
		assert_false(is_passing_capture(valid_log, size, sizeof(valid_log)));
		assert_false(is_passing_capture(valid_log + size + 1, strlen(valid_log) - size - 1,
						sizeof(valid_log)));
	}
}

CASE(rejects_log_with_lost_or_changed_character)
{
	for (size_t position = 0; position < strlen(valid_log) - strlen("\n"); position++) {
		g_autoptr(GString) lost = g_string_erase(g_string_new(valid_log), position, 1);
		g_autoptr(GString) changed = g_string_new(valid_log);

		changed->str[position] ^= 1;
		if (is_passing_capture(lost->str, lost->len, lost->len) ||
		    is_passing_capture(changed->str, changed->len, changed->len))
			fail_msg("damage before \"%.20s\" was not detected", valid_log + position);
	}
}

static void assert_printable(const char *text)
{
	assert_true(g_utf8_validate(text, -1, NULL));
	for (; *text; text++)
		assert_false(g_ascii_iscntrl(*text));
}

CASE(returns_printable_text_for_corrupted_logs)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GString) text = g_string_new(valid_log);

		for (int edit = 0; edit < 8; edit++) {
			gssize position = g_rand_int_range(random, 0, text->len);

			if (g_rand_boolean(random))
				g_string_insert_len(
					text, position,
					valid_log + g_rand_int_range(random, 0, sizeof(valid_log) - 12), 12);
			else
				text->str[position] = g_rand_int(random);
		}

		g_autoptr(GPtrArray) logs = read_in_chunks(text->str, text->len, text->len);

		for_each_item(struct log, log, logs)
			for_each_item(struct record, record, log->records)
				for_each_field(field, record)
					assert_printable(field->value);
	}
}
