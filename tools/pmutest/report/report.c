/* Implements `pmutest report`. */
#include <stdio.h>

#include "cli.h"
#include "formats.h"
#include "log/input.h"

static const struct format {
	const char *name;
	void (*write)(const GPtrArray *logs);
} formats[] = {
	{ "text", write_text_report },
	{ "json", write_json_report },
	{ "junit", write_junit_report },
	{ "html", write_html_report },
};

void flush_report(GString *out)
{
	fwrite(out->str, 1, out->len, stdout);
	g_string_truncate(out, 0);
}

static const struct format *find_format(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (g_ascii_strcasecmp(name, formats[i].name) == 0)
			return &formats[i];
	die("unknown format '%s'; there are text, json, junit and html", name);
}

int run_report_command(char **args)
{
	g_autofree char *format_name = NULL;
	gboolean follow = FALSE;
	const GOptionEntry flags[] = {
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "text (default), json, junit or html",
		  "FORMAT" },
		{ "follow", 0, 0, G_OPTION_ARG_NONE, &follow,
		  "Stop at the verdict of a live console, not at EOF", NULL },
		G_OPTION_ENTRY_NULL,
	};
	g_auto(GStrv) paths =
		parse_flags(args, "LOG...",
			    "Checks and reports the logs in files, console captures, disk images, pipes or\n"
			    "serial devices. - is standard input. The exit status is the worst verdict's.",
			    flags);
	const struct format *format = find_format(format_name ? format_name : "text");

	if (!paths[0])
		die("report needs at least one log; - is standard input");

	g_autoptr(GPtrArray) logs = g_ptr_array_new_with_free_func((GDestroyNotify)log_free);

	for (char **path = paths; *path; path++)
		g_ptr_array_extend_and_steal(logs, read_logs(*path, follow));
	for_each_item(struct log, log, logs)
		if (!log->is_recognised)
			print_error("%s: %s", log->file, (char *)log->problems->pdata[0]);
	format->write(logs);
	return verdict_get_exit_status(get_worst_verdict(logs));
}
