/* The host command runs the tests under QEMU, creates boot media and reads logs. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>

#include "cli.h"

static const struct command {
	const char *name;
	int (*run)(char **args);
	const char *summary;
} commands[] = {
	{ "run", run_boot_command, "boot the tests under QEMU, on a model of a CPU's PMU" },
	{ "list", run_list_command, "list tests, CPU profiles, faults, events and more" },
	{ "image", run_image_command, "make a USB or ISO image with your options on it" },
	{ "report", run_report_command, "read logs, and report as text, JSON, JUnit or HTML" },
	{ "compare", run_compare_command, "show what changed between two logs" },
};

static int print_usage(FILE *out, int status)
{
	fputs("Usage: pmutest COMMAND [ARGUMENT]...\n"
	      "Tests a CPU's performance monitoring unit, without an operating system.\n\n",
	      out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
	fputs("\n'pmutest COMMAND --help' describes a command's flags.\n"
	      "Exit status: 0 PASS, 1 FAIL, 2 REFUSED or a usage error, 3 INCOMPLETE or NO-PMU.\n",
	      out);
	return status;
}

static int dispatch_command(char **args)
{
	if (!args[0])
		return print_usage(stderr, EXIT_USAGE);
	if (g_strv_contains((const char *[]){ "--help", "-h", "help", NULL }, args[0]))
		return print_usage(stdout, 0);
	if (g_str_equal(args[0], "--version")) {
		puts("pmutest " VERSION);
		return 0;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (g_str_equal(args[0], commands[i].name))
			return commands[i].run(args);
	die("unknown command '%s'; see 'pmutest --help'", args[0]);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
	setlocale(LC_CTYPE, "");

	int status = dispatch_command(argv + 1);

	if (fflush(stdout) != 0 || ferror(stdout))
		die("cannot write the output: %s", g_strerror(errno));
	return status;
}
