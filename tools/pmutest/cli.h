/* Provides flag parsing, error messages and file checks for all subcommands. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define EXIT_USAGE 2

/* Each function runs one subcommand, whose name is args[0], and returns the exit status. */
int run_boot_command(char **args);
int run_list_command(char **args);
int run_image_command(char **args);
int run_report_command(char **args);
int run_compare_command(char **args);

/* Both print one line on standard error; die() then exits with EXIT_USAGE. */
void print_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
G_NORETURN void die(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Parses `flags` from `args` and returns the operands. Exits on --help and on an unknown flag. */
GStrv parse_flags(char **args, const char *operands, const char *summary, const GOptionEntry *flags);

/* Returns the decimal number in `text`. Exits with an error unless it is in `min`..`max`. */
guint64 parse_flag_number(const char *description, const char *text, guint64 min, guint64 max);

/* Appends a formatted string to `strings`, which takes ownership of it. */
void add_string(GPtrArray *strings, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool has_extension(const char *path, const char *extension);

/* Returns the size of `path` in bytes. Exits with an error unless it is a readable regular file. */
goffset require_file(const char *description, const char *path);

/* Returns a copy of `text` that a shell reads as one word. It is quoted only if necessary. */
char *quote_shell_word(const char *text);
