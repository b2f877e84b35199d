/*
 * These pure functions distinguish the unknown NMIs that an armed source raises from those that the platform
 * raises at any time. They compare armed windows with idle windows of equal length.
 */
#pragma once

#include "lib/bits.h"

struct nmi_comparison {
	u64 pair_count;	      /* completed pairs of an armed and an idle window */
	u64 affected_windows; /* armed windows with at least one unknown NMI */
	u64 armed_nmis, idle_nmis;
};

enum nmi_attribution {
	NMIS_UNDECIDED,	    /* More pairs are needed. */
	NMIS_FROM_SOURCE,   /* Unknown NMIs recurred in the armed windows only. */
	NMIS_FROM_PLATFORM, /* An idle window had an unknown NMI. */
	NMIS_NOT_RECURRING, /* `pair_count` reached its limit before `affected_windows` did. */
};

/*
 * Decides the origin of the unknown NMIs in `comparison`. `window_count` is the number of windows that the
 * test requested. `run_count` is the number of times that the test has run, over all CPUs and rounds; a
 * higher one raises the threshold, to limit the total probability of a false failure.
 */
enum nmi_attribution attribute_unknown_nmis(const struct nmi_comparison *comparison, u64 window_count,
					    u64 run_count);
