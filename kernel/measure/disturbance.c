/* These functions define a clean run and the retry policy. They access no hardware themselves. */
#include "measure/disturbance.h"

#include "lib/bound.h"
#include "measure/progress.h"

/* A window adds fewer instructions than this to its workload's, and an SMI handler executes more. */
#define WINDOW_INSTRUCTIONS 256
ESTIMATED_BOUND(smi_length, NO_GROSS_LIMIT,
		"An SMI handler runs more than 256 instructions: where no SMI count exists, a smaller "
		"excess is attributed to the window");

/* Errata add less than one instruction to the count for every ERRATUM_INTERVAL that retire. */
#define ERRATUM_INTERVAL 100000
ESTIMATED_BOUND(smi_erratum_allowance, NO_GROSS_LIMIT,
		"Errata add under 1 instruction in 100,000: where no SMI count exists, a larger "
		"excess is taken for an SMI and the window is repeated");

bool detector_has_smi(const struct disturbance_detector *detector)
{
	u64 delta = (detector->end.smi_counter - detector->start.smi_counter) & detector->smi_counter_mask;
	u64 instructions = detector->max_instructions;

	if (detector->smi_detection != SMIS_INFERRED)
		return delta != 0;
	return delta > instructions + WINDOW_INSTRUCTIONS + instructions / ERRATUM_INTERVAL;
}

bool detector_has_foreign_nmi(const struct disturbance_detector *detector)
{
	if (detector->own_nmi_limit == OWN_NMIS_UNLIMITED)
		return detector->end.unknown_nmis != detector->start.unknown_nmis;
	return detector->end.nmis - detector->start.nmis > detector->own_nmi_limit;
}

struct retry_result retry_until_clean(struct disturbance_detector *detector, attempt_function *attempt,
				      void *context)
{
	struct retry_result result = { 0 };

	for (unsigned i = 0; i < MAX_RUN_ATTEMPTS && !result.is_clean; i++) {
		report_progress();
		detector_start(detector);

		bool is_usable = attempt(detector, context);

		detector_stop(detector);
		if (detector_has_smi(detector))
			result.smi_attempts++;
		else if (detector_has_foreign_nmi(detector))
			result.nmi_attempts++;
		else if (!is_usable)
			result.unusable_attempts++;
		else
			result.is_clean = true;
	}
	return result;
}

void text_add_retry_failure(struct text *text, const struct retry_result *result)
{
	text_add(text, "no clean run within the limit of %u attempts: ", MAX_RUN_ATTEMPTS);
	text_add(text, "%u had an SMI, %u a foreign NMI, %u an unusable result", result->smi_attempts,
		 result->nmi_attempts, result->unusable_attempts);
}
