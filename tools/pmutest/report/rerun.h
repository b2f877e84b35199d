/* Formats the options and the command that rerun one test of a log. The caller frees the strings. */
#pragma once

#include "log/log.h"

struct machine_flags;

/* Returns the options that run only `test`, quoted for a shell. */
char *format_rerun_options(const struct log *log, const struct test *test);

/* Returns a shell command with those options: `pmutest run` for the model, or `pmutest image` otherwise. */
char *format_rerun_command(const struct log *log, const struct test *test);

/*
 * Sets what a log of `pmutest run` does not record: the machine's `flags`, and `workload_path`, the host path
 * of the workload file or NULL. Both must outlive the report.
 */
void set_rerun_machine(const struct machine_flags *flags, const char *workload_path);
