/* Formats the descriptions of a log and its tests for all report formats. The caller frees the strings. */
#pragma once

#include "log/log.h"
#include "rerun.h"

/* Returns the log's label, or else its file name. The boot number is added if the file has several logs. */
char *describe_name(const struct log *log);

/* Returns the CPU model and its microcode revisions. Machines are grouped by this string. */
char *describe_cpu(const struct log *log);

/* Returns a static warning if the results are not from silicon, or NULL if they are. */
const char *describe_platform(const struct log *log);

/* Returns the result counts, the coverage and the reason for the verdict. */
char *describe_outcome(const struct log *log);

/* Returns the subject and the text of the `diagnosis` line, or NULL if the log has none. */
char *describe_diagnosis(const struct log *log);

/* Appends a line for each record of `test`, and the rerun command if it failed or did not finish. */
void append_test_details(GString *out, const char *indent, const struct log *log, const struct test *test);

/* Appends `record` as `kind: fields`, without its `test` field. */
void append_record_line(GString *out, const char *indent, const struct record *record);

/* Appends a line for each `warning`, `untested` and `nmi` record. */
void append_warnings(GString *out, const struct log *log);

enum log_verdict get_worst_verdict(const GPtrArray *logs);
