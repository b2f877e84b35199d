/* Defines the log's format (docs/log.md) for the kernel that writes it and the host that reads it. */
#pragma once

#define LOG_FORMAT_VERSION "1"

/* The maximum length of a line in bytes, without its line terminator. */
#define LOG_MAX_LINE_LENGTH   4096
/* The maximum size in MiB of the lines that a reader retains. `running` and `progress` lines do not count. */
#define LOG_MAX_SIZE_MIB      16
/* The number of hexadecimal digits in the verdict's crc32 field. */
#define LOG_CRC32_DIGITS      8
/* The number of decimal places in a metric of METRIC_TYPE_RATE. */
#define LOG_RATE_DECIMALS     3
/* The number of buckets in a histogram: one for 0, and one for each power of two in 64 bits. */
#define LOG_HISTOGRAM_BUCKETS 65

/* The boot loader prints LOG_BANNER_START, the version and LOG_BANNER_END before the log starts. */
#define LOG_BANNER_START "pmutest "
#define LOG_BANNER_END	 " starts; serial console:"

/* These are the fixed parts of the TAP lines. */
#define LOG_FIRST_LINE	"TAP version 13"
#define LOG_PLAN_PREFIX "1.."
#define LOG_OK		"ok "
#define LOG_NOT_OK	"not ok "
#define LOG_LAST_TEST	"run.complete"
#define LOG_BAIL_OUT	"Bail out! "

/* One of these causes follows LOG_BAIL_OUT. */
#define LOG_BAIL_OUT_CANNOT_START  "pmutest cannot start"
#define LOG_BAIL_OUT_CRASH	   "the kernel crashed"
#define LOG_BAIL_OUT_MACHINE_CHECK "unrecoverable machine check"

/* A result line may end with " # ", one of these directives and a reason. */
#define LOG_DIRECTIVE_SKIP	   "SKIP"
#define LOG_DIRECTIVE_KNOWN	   "KNOWN"
#define LOG_DIRECTIVE_INCONCLUSIVE "SKIP inconclusive:"

/* A record is a line that consists of LOG_PREFIX(kind) and `key=value` fields, each after a space. */
#define LOG_PREFIX(kind) "# " kind ":"

#define LOG_KIND_PMUTEST   "pmutest"
#define LOG_KIND_OPTIONS   "options"
#define LOG_KIND_MACHINE   "machine"
#define LOG_KIND_CPU	   "cpu"
#define LOG_KIND_PMU	   "pmu"
#define LOG_KIND_UNTESTED  "untested"
#define LOG_KIND_WARNING   "warning"
#define LOG_KIND_RUNNING   "running"
#define LOG_KIND_PROGRESS  "progress"
#define LOG_KIND_CHECK	   "check"
#define LOG_KIND_DATA	   "data"
#define LOG_KIND_HISTOGRAM "histogram"
#define LOG_KIND_ERRATUM   "erratum"
#define LOG_KIND_NMI	   "nmi"
#define LOG_KIND_FAILED	   "failed"
#define LOG_KIND_ESTIMATE  "estimate"
#define LOG_KIND_OMITTED   "omitted"
#define LOG_KIND_WHERE	   "where"
#define LOG_KIND_SOURCE	   "source"
#define LOG_KIND_SOAK	   "soak"
#define LOG_KIND_DIAGNOSIS "diagnosis"
#define LOG_KIND_TESTED	   "tested"
#define LOG_KIND_VERDICT   "verdict"

/* The verdicts of a run are ordered by increasing severity. */
enum log_verdict {
	VERDICT_PASS,
	VERDICT_NO_PMU,
	VERDICT_INCOMPLETE,
	VERDICT_REFUSED,
	VERDICT_FAIL,
	VERDICT_COUNT
};

/* The results of a test are ordered by increasing severity. */
enum log_result {
	RESULT_PASS,
	RESULT_SKIP,
	RESULT_KNOWN,
	RESULT_INCONCLUSIVE,
	RESULT_UNFINISHED, /* assigned by the reader to a test without a result line */
	RESULT_FAIL,
	RESULT_COUNT
};

/* These are the values of the verdict line's `result` field. */
extern const char *const verdict_names[VERDICT_COUNT];

/* These are the names in reports and, except for RESULT_UNFINISHED, the keys of the verdict line's counts. */
extern const char *const result_names[RESULT_COUNT];

/* The type of a field in a `data` line determines whether and how two runs are compared. */
enum metric_type {
	METRIC_TYPE_COUNT,	/* an integer sum or mean */
	METRIC_TYPE_RATE,	/* a ratio with LOG_RATE_DECIMALS decimal places */
	METRIC_TYPE_LABEL,	/* an identifier of the row, not a measurement */
	METRIC_TYPE_EXTREME,	/* a minimum or maximum, which one interrupt can change without limit */
	METRIC_TYPE_UNCOMPARED, /* a duration or an excess count, which is likewise unbounded */
};

/*
 * Returns the type of the field `key`=`value`. Labels, extremes and uncompared metrics are declared by key in
 * log_format.c. Any other metric is a rate if `value` has a decimal point, and a count otherwise.
 */
enum metric_type log_get_metric_type(const char *key, const char *value);
