#include "cli.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inputs.h"

#define SHELL_SAFE_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.,:/=+@"

/*
 * Replaces control characters with `?`, because a message may quote user input with a newline or an escape
 * code.
 */
static void G_GNUC_PRINTF(1, 0) print_error_line(const char *format, va_list args)
{
	g_autofree char *line = g_strdup_vprintf(format, args);

	for (char *c = line; *c; c++)
		if (g_ascii_iscntrl(*c))
			*c = '?';
	fprintf(stderr, "pmutest: %s\n", line);
}

void print_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_error_line(format, args);
	va_end(args);
}

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_error_line(format, args);
	va_end(args);
	exit(EXIT_USAGE);
}

GStrv parse_flags(char **args, const char *operands, const char *summary, const GOptionEntry *flags)
{
	GStrv operand_values = NULL;
	const GOptionEntry operand_entries[] = {
		{ G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operand_values, NULL, operands },
		G_OPTION_ENTRY_NULL,
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autofree char *name = g_strconcat("pmutest ", args[0], NULL);
	g_auto(GStrv) copy = g_strdupv(args);
	GError *error = NULL;

	g_set_prgname(name);
	g_option_context_set_summary(context, summary);
	g_option_context_add_main_entries(context, operand_entries, NULL);
	if (flags)
		g_option_context_add_main_entries(context, flags, NULL);
	if (!g_option_context_parse_strv(context, &copy, &error))
		die("%s; see '%s --help'", error->message, name);
	return operand_values ? operand_values : g_new0(char *, 1);
}

guint64 parse_flag_number(const char *description, const char *text, guint64 min, guint64 max)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 10, min, max, &number, NULL))
		die("%s takes a number from %lu to %lu, not '%s'", description, min, max, text);
	return number;
}

void add_string(GPtrArray *strings, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_ptr_array_add(strings, g_strdup_vprintf(format, args));
	va_end(args);
}

bool has_extension(const char *path, const char *extension)
{
	const char *dot = strrchr(path, '.');

	return dot && g_ascii_strcasecmp(dot + 1, extension) == 0;
}

goffset require_file(const char *description, const char *path)
{
	struct stat file;

	if (stat(path, &file) != 0 || access(path, R_OK) != 0)
		die("cannot read %s %s: %s", description, path, g_strerror(errno));
	if (!S_ISREG(file.st_mode))
		die("%s %s is not a regular file", description, path);
	register_input_file(description, path);
	return file.st_size;
}

char *quote_shell_word(const char *text)
{
	return *text && !text[strspn(text, SHELL_SAFE_CHARACTERS)] ? g_strdup(text) : g_shell_quote(text);
}
