/* Represents the parsed log of one boot and its validated verdict. docs/log.md defines the format. */
#pragma once

#include "../each.h"
#include "lib/log_format.h"
#include "record.h"

struct test {
	char *name;
	char *reason; /* reason for a skip or an inconclusive result, the erratum, or "" */
	enum log_result result;
	GPtrArray *records; /* records that refer to the test, owned by the log */
};

struct log {
	char *file;
	guint boot_number, boot_count; /* 1-based position in `file`, and its number of logs */
	GPtrArray *records;
	GPtrArray *tests; /* without run.complete */
	GHashTable *tests_by_name;
	const struct record *header, *options, *machine, *cpu, *diagnosis,
		*verdict_record; /* each may be NULL */
	struct test *running, *latest_test;
	guint64 first_round, last_round; /* announced rounds of `running` in a soak, or 0 */
	bool is_recognised;		 /* a pmutest log, not another program's TAP */
	bool has_ended;			 /* a verdict line or "Bail out!" was read */

	/* log_validate() compares these fields with the verdict line. */
	bool has_first_line, has_last_test, last_test_ok;
	guint planned_count, result_count;
	guint32 crc;
	guint32 crc_without_comments; /* CRC-32 without non-record comments, which may be console noise */
	gsize size;

	/* log_validate() sets these fields. */
	enum log_verdict verdict;
	guint counts[RESULT_COUNT];
	GPtrArray *problems; /* messages that describe truncation or damage */
};

struct log *log_new(const char *file);
void log_free(struct log *log);

/* Returns the start of the log line within the console line `line`, or NULL if it contains none. */
const char *log_find_line_start(const char *line);

void log_add_line(struct log *log, const char *line);

void log_add_problem(struct log *log, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Checks plan, numbering, counts and checksum, and sets the verdict. Call once, after the last line. */
void log_validate(struct log *log);

/* Returns the records of `kind`, in the order of the log, which still owns them. */
GPtrArray *log_get_records(const struct log *log, const char *kind);

/* Parses the verdict line's field `key`, "cpus" or "counters". Returns false if it is missing or invalid. */
bool log_get_coverage(const struct log *log, const char *key, guint *tested, guint *present);

int verdict_get_exit_status(enum log_verdict verdict);
