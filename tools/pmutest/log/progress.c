#include "progress.h"

#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static bool has_partial_line;

void progress_clear(void)
{
	if (has_partial_line)
		fputs(ERASE_LINE, stderr);
	has_partial_line = false;
}

static void print_test_progress(const struct log *log, guint number, const struct test *test)
{
	bool is_running = test == log->running;

	progress_clear();
	fprintf(stderr, "[%3u/%u] %-7s %s", number, MAX(log->planned_count, number + 1) - 1,
		is_running ? "running" : result_names[test->result], test->name);
	if (!is_running)
		fprintf(stderr, *test->reason ? ": %s\n" : "\n", test->reason);
	has_partial_line = is_running;
}

void progress_show(const struct log *log, const char *line)
{
	if (g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_PROGRESS)) ||
	    g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_FAILED))) {
		/* A soak prints results only at its end, so its failures are shown as they arrive. */
		if (record_find_value(log->options, "repeat") ||
		    record_find_value(log->options, "duration")) {
			progress_clear();
			fprintf(stderr, "%s\n", line + strlen("# "));
		}
	} else if (g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_RUNNING))) {
		if (log->running && isatty(STDERR_FILENO))
			print_test_progress(log, log->result_count + 1, log->running);
	} else if ((line[0] == 'o' || line[0] == 'n') && log->latest_test && !log->has_last_test) {
		print_test_progress(log, log->result_count, log->latest_test);
	}
}
