#include "measure/erratum_verdict.h"

enum erratum_verdict decide_erratum_verdict(enum erratum_match match, bool is_guest, u64 symptoms,
					    u64 exposure)
{
	if (is_guest)
		return ERRATUM_VERDICT_HIDDEN;
	if (!exposure)
		return ERRATUM_VERDICT_NOT_EXERCISED;
	if (!symptoms)
		return ERRATUM_VERDICT_ABSENT;
	if (match == ERRATUM_LISTED)
		return ERRATUM_VERDICT_KNOWN;
	return match == ERRATUM_SAME_GENERATION ? ERRATUM_VERDICT_KNOWN_UNLISTED : ERRATUM_VERDICT_UNEXPECTED;
}
