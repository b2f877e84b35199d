/* These cases test the definition of a clean run and the retry policy, with mock SMI and NMI counts. */
#include "measure/disturbance.h"
#include "measure/progress.h"

#include "case.h"

static struct disturbance_counts mock_counts;

void report_progress(void)
{
}

void detector_start(struct disturbance_detector *detector)
{
	detector->start = mock_counts;
}

void detector_stop(struct disturbance_detector *detector)
{
	detector->end = mock_counts;
}

/* `context` points to a string with one letter per attempt: S for an SMI, N for an NMI, U for unusable. */
static bool run_scripted_attempt(struct disturbance_detector *detector, void *context)
{
	const char **script = context;
	char event = *(*script)++;

	(void)detector;
	mock_counts.smi_counter += event == 'S';
	mock_counts.nmis += event == 'N';
	return event != 'U';
}

static struct retry_result run_script(const char **script)
{
	struct disturbance_detector detector = { .smi_detection = SMIS_COUNTED,
						 .smi_counter_mask = UINT64_MAX };

	return retry_until_clean(&detector, run_scripted_attempt, script);
}

CASE(stops_retrying_at_first_clean_run)
{
	const char *script = "SNU.S";

	assert_true(run_script(&script).is_clean);
	assert_string_equal(script, "S");
}

CASE(reports_causes_at_retry_limit)
{
	const char *script = "SSSSSSSSSSSSSSSSSSSNNNUU.";
	struct retry_result result = run_script(&script);
	TEXT(reason, 160);

	assert_false(result.is_clean);
	assert_string_equal(script, ".");
	text_add_retry_failure(&reason, &result);
	assert_string_equal(reason.data, "no clean run within the limit of 24 attempts: 19 had an SMI, "
					 "3 a foreign NMI, 2 an unusable result");
}

CASE(infers_smi_from_excess_instructions_across_wraparound)
{
	struct disturbance_detector detector = { .smi_detection = SMIS_INFERRED,
						 .smi_counter_mask = BIT(48) - 1,
						 .max_instructions = 1000,
						 .start.smi_counter = BIT(48) - 10,
						 .end.smi_counter = 1000 };

	assert_false(detector_has_smi(&detector));
	detector.end.smi_counter = 2000;
	assert_true(detector_has_smi(&detector));
}

#define HAS_FOREIGN_NMI(limit, ...) \
	detector_has_foreign_nmi(   \
		&(struct disturbance_detector){ .own_nmi_limit = (limit), .end = { __VA_ARGS__ } })

CASE(distinguishes_own_from_foreign_nmis)
{
	assert_true(HAS_FOREIGN_NMI(0, .nmis = 1));
	assert_false(HAS_FOREIGN_NMI(1, .nmis = 1));
	assert_true(HAS_FOREIGN_NMI(1, .nmis = 2));
	assert_false(HAS_FOREIGN_NMI(OWN_NMIS_UNLIMITED, .nmis = 500));
	assert_true(HAS_FOREIGN_NMI(OWN_NMIS_UNLIMITED, .nmis = 500, .unknown_nmis = 1));
}
