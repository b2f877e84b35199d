#include "measure/nmi_attribution.h"

#include "lib/bound.h"

/*
 * A platform NMI is equally likely in an armed and an idle window. The probability that this number of them
 * all occur in armed windows is about 10^-7.
 */
#define MIN_AFFECTED_WINDOWS 24
DERIVED_BOUND(nmi_attribution,
	      "Unknown NMIs in 24 armed windows and in no idle one: the platform's NMIs do that "
	      "with a probability of 2^-24");

/* The limit of pairs is this multiple of the requested windows, plus the threshold. */
#define PAIRS_PER_WINDOW 32

enum nmi_attribution attribute_unknown_nmis(const struct nmi_comparison *comparison, u64 window_count,
					    u64 run_count)
{
	u64 threshold = MIN_AFFECTED_WINDOWS + find_last_bit(run_count);

	if (comparison->idle_nmis)
		return NMIS_FROM_PLATFORM;
	if (comparison->affected_windows >= threshold)
		return NMIS_FROM_SOURCE;
	if (comparison->pair_count >= PAIRS_PER_WINDOW * window_count + threshold)
		return NMIS_NOT_RECURRING;
	return NMIS_UNDECIDED;
}
