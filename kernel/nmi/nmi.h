/*
 * The NMI dispatcher handles all NMI sources and keeps per-CPU statistics.
 *
 * An NMI does not identify its source, and a CPU latches only one NMI while it handles another. Each NMI
 * therefore calls the handler of every attached source. One pass may handle causes whose own NMIs are still
 * in flight. Those NMIs are counted as expected, and as late when they arrive without a cause. An NMI that
 * has no cause and is not expected is counted as unknown.
 *
 * An SMI during the handler may unblock NMIs early (Intel SDM vol. 3, NMI Handling While in SMM). The nested
 * NMI overwrites the IRET frame on the IST stack, so the dispatcher disables every source and exits through
 * trap_abort().
 */
#pragma once

#include "cpu/percpu.h"
#include "cpu/trap.h"

/* By default, a storm is detected when this number of NMIs arrives after nmi_attach(). */
#define NMI_STORM_LIMIT 20000

struct nmi_source {
	/*
	 * Returns the number of causes handled, each of which may raise an NMI. It must not fault, lock or
	 * print.
	 */
	unsigned (*handle)(struct nmi_source *source, const struct iret_frame *frame);

	/*
	 * Stops the source from raising NMIs. It is called in NMI context during a storm, and after an
	 * exception.
	 */
	void (*disable)(struct nmi_source *source);

	struct nmi_source *next;
};

struct nmi_stats {
	u64 claimed, late, unknown;
	u64 expected_count;
	u64 unknown_rip;      /* interrupted RIP of the last unknown NMI */
	u8 unknown_reason;    /* value of port 0x61 at the last unknown NMI */
	bool nested;	      /* an NMI interrupted the handler, and the interrupted code was aborted */
	bool storm_detected;  /* the storm limit was reached, and every source was disabled */
	bool platform_masked; /* NMIs continued with all sources disabled, and LINT1 was masked */
};

struct nmi_state {
	struct nmi_stats stats; /* outside the handler, access it through nmi_get_stats() */
	struct nmi_source *volatile sources;
	s64 storm_limit;
};

/* Installs the dispatcher for all CPUs. */
void nmi_init(void);

static inline volatile struct nmi_stats *nmi_get_stats(void)
{
	return &this_cpu()->nmi->stats;
}

/* Returns the number of NMIs that this CPU has taken since nmi_reset_stats(). */
static inline u64 nmi_get_count(void)
{
	const volatile struct nmi_stats *stats = nmi_get_stats();

	return stats->claimed + stats->late + stats->unknown;
}

/* Attach `source` before arming it, and detach it after nmi_drain(). Attaching resets the storm limit. */
void nmi_attach(struct nmi_source *source);
void nmi_detach(struct nmi_source *source);

/* Sets the storm limit to `count` further NMIs, for a measurement that takes more than NMI_STORM_LIMIT. */
void nmi_set_storm_limit(u64 count);

/* Expects `count` more NMIs without a cause, as after a source is stopped or drained outside the handler. */
void nmi_expect_late(unsigned count);

/*
 * Waits for the expected NMIs, with a timeout for each. Then clears expected_count, because the remaining
 * NMIs were coalesced with others.
 */
void nmi_drain(void);

/* Waits at least 2^18 cycles for the handler to change *word from `value`. Returns false on timeout. */
bool nmi_wait_for_change(const volatile u64 *word, u64 value);

/* Disables and detaches every NMI source of this CPU. */
void nmi_disable_sources(void);

/* Clears this CPU's NMI statistics, and resets its storm limit. */
void nmi_reset_stats(void);
