/* Validates a log. The verdict that it claims is accepted only if it is consistent with the other lines. */
#include <stdlib.h>

#include "log.h"

int verdict_get_exit_status(enum log_verdict verdict)
{
	static const int statuses[VERDICT_COUNT] = {
		[VERDICT_PASS] = 0,   [VERDICT_FAIL] = 1,	[VERDICT_REFUSED] = 2,
		[VERDICT_NO_PMU] = 3, [VERDICT_INCOMPLETE] = 3,
	};

	return statuses[verdict];
}

bool log_get_coverage(const struct log *log, const char *key, guint *tested, guint *present)
{
	const char *text = record_get_text(log->verdict_record, key);
	char *end;

	*tested = strtoul(text, &end, 10);
	*present = 0;
	if (end == text || end[0] != '/' || !g_ascii_isdigit(end[1]))
		return false;
	*present = strtoul(end + 1, &end, 10);
	return !*end && *tested <= *present;
}

/* Returns the verdict in the log's verdict line, or VERDICT_COUNT if it is missing or unknown. */
static enum log_verdict get_claimed_verdict(const struct log *log)
{
	enum log_verdict verdict = 0;

	while (verdict < VERDICT_COUNT &&
	       !g_str_equal(record_get_text(log->verdict_record, "result"), verdict_names[verdict]))
		verdict++;
	return verdict;
}

static void count_results(struct log *log)
{
	memset(log->counts, 0, sizeof(log->counts));
	for_each_item(struct test, test, log->tests)
		log->counts[test->result]++;
}

static void check_start_and_end(struct log *log)
{
	const char *format = record_find_value(log->header, "format");

	if (log->has_ended && !log->verdict_record && !log->header)
		return;
	if (format && !g_str_equal(format, LOG_FORMAT_VERSION))
		log_add_problem(log,
				"the log has format %s, and this pmutest reads format " LOG_FORMAT_VERSION,
				format);
	if (!log->has_first_line || !log->header)
		log_add_problem(log, "the start of the log is missing");
	if (log->verdict_record)
		return;
	if (log->running && log->last_round > log->first_round)
		log_add_problem(
			log, "the log is truncated: it ends while %s was running in one of rounds %lu to %lu",
			log->running->name, log->first_round, log->last_round);
	else if (log->running && log->first_round)
		log_add_problem(log, "the log is truncated: it ends while %s was running in round %lu",
				log->running->name, log->first_round);
	else if (log->running)
		log_add_problem(log, "the log is truncated: it ends while %s was running",
				log->running->name);
	else
		log_add_problem(log, "the log is truncated: it ends after %u of %u results, with no verdict",
				log->result_count, log->planned_count);
}

static void check_counts(struct log *log)
{
	for (enum log_result result = 0; result < RESULT_COUNT; result++) {
		const char *claimed = record_get_text(log->verdict_record, result_names[result]);
		char counted[16];

		g_snprintf(counted, sizeof(counted), "%u", log->counts[result]);
		if (result != RESULT_UNFINISHED && !g_str_equal(claimed, counted))
			log_add_problem(log, "the verdict says %s=%s, but the log has %s",
					result_names[result], claimed, counted);
	}
}

static bool is_verdict_consistent_with_results(const struct log *log, enum log_verdict claimed)
{
	guint cpus, cpus_present, counters, counters_present;
	bool has_coverage = log_get_coverage(log, "cpus", &cpus, &cpus_present) &&
			    log_get_coverage(log, "counters", &counters, &counters_present);

	if (claimed == VERDICT_COUNT || (claimed == VERDICT_FAIL) != (log->counts[RESULT_FAIL] > 0))
		return false;
	if (claimed != VERDICT_PASS)
		return claimed == VERDICT_FAIL || !log->last_test_ok;
	return has_coverage && log->last_test_ok && !log->counts[RESULT_INCONCLUSIVE] &&
	       log->counts[RESULT_PASS] + log->counts[RESULT_KNOWN] > 0 &&
	       (cpus == cpus_present || record_find_value(log->options, "cpus"));
}

/* The checksum does not cover the verdict line, so its values are compared with lines that it covers. */
static bool is_verdict_consistent_with_records(const struct log *log)
{
	for_each_item(struct record, record, log->records) {
		if (!record_has_kind(record, LOG_KIND_TESTED))
			continue;
		for_each_field(field, record)
			if (!g_str_equal(field->value, record_get_text(log->verdict_record, field->key)))
				return false;
	}
	return g_str_equal(record_get_text(log->verdict_record, "platform"),
			   record_get_text(log->header, "platform"));
}

static void check_verdict_line(struct log *log)
{
	const char *claimed_crc = record_get_text(log->verdict_record, "crc32");
	char crc[16], crc_without_comments[16];

	if (!*claimed_crc)
		log_add_problem(
			log,
			"the verdict line has no crc32: it is truncated, or wrapped at a width other than 80 columns");
	if (!log->has_last_test)
		log_add_problem(log, "the last test, " LOG_LAST_TEST ", is missing");
	else if (log->result_count != log->planned_count)
		log_add_problem(log, "the plan has %u results, and the log %u", log->planned_count,
				log->result_count);
	check_counts(log);
	g_snprintf(crc, sizeof(crc), "%0*x", LOG_CRC32_DIGITS, log->crc);
	g_snprintf(crc_without_comments, sizeof(crc_without_comments), "%0*x", LOG_CRC32_DIGITS,
		   log->crc_without_comments);
	if (!g_str_equal(crc, claimed_crc) && !g_str_equal(crc_without_comments, claimed_crc))
		log_add_problem(log, "the log is damaged: its checksum is %s, but the verdict says crc32=%s",
				crc, claimed_crc);
	if (!log->problems->len && !(is_verdict_consistent_with_results(log, get_claimed_verdict(log)) &&
				     is_verdict_consistent_with_records(log)))
		log_add_problem(
			log, "the log is damaged: the verdict line is inconsistent with the lines before it");
}

/* Marks each test that has a `failed` line as failed, in case its result line was lost or corrupted. */
static void recover_failures(struct log *log)
{
	for_each_item(struct test, test, log->tests)
		for_each_item(struct record, record, test->records)
			if (record_has_kind(record, LOG_KIND_FAILED))
				test->result = RESULT_FAIL;
	count_results(log);
}

void log_validate(struct log *log)
{
	enum log_verdict claimed = get_claimed_verdict(log);

	log->verdict = VERDICT_INCOMPLETE;
	if (!log->is_recognised)
		return;
	count_results(log);
	check_start_and_end(log);
	if (log->verdict_record && log->has_first_line)
		check_verdict_line(log);
	if (!log->problems->len) {
		log->verdict = claimed;
		return;
	}
	recover_failures(log);
	if (log->counts[RESULT_FAIL] || claimed == VERDICT_FAIL)
		log->verdict = VERDICT_FAIL;
}
