/* Checks the OPTION=VALUE operands of `run` and `image` with the kernel's parser before anything boots. */
#pragma once

#include "cli.h"
#include "lib/options.h"

struct boot_options {
	struct options values;
	char *workload_path; /* host path of the file that `values.workload` names on the volume, or NULL */
	char *cpu_model;     /* input: the machine's model, such as "GenuineIntel-6-8F", or NULL if unknown */
	bool has_unmapped_list; /* no mapfile.csv names the list of --events */
};

/*
 * Parses `operands`, and exits with an error if the kernel would reject them. `event_directory` is the value
 * of --events, or NULL.
 */
void boot_options_parse(struct boot_options *options, char **operands, const char *event_directory);

/*
 * Prints the warnings of boot_options_parse(). Call it after all checks, so that a usage error is the only
 * message.
 */
void boot_options_print_warnings(const struct boot_options *options, const char *event_directory);

/* Sets `option` to `value` unless the user set it. */
void boot_options_set_default(struct boot_options *options, enum option option, const char *value);

/* Returns the options that are set, in the kernel's syntax, each followed by `separator`. */
char *boot_options_format(const struct boot_options *options, char separator);

#define EVENTS_FLAG(directory)                                                               \
	{                                                                                    \
		"events", 0, 0, G_OPTION_ARG_FILENAME, directory,                            \
			"Look up event names in Intel's or Linux's JSON lists in DIR", "DIR" \
	}
