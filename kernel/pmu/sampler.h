/*
 * Counter overflow as a sample source.
 *
 *	struct sampler sampler = { .source = make_sample_source(&overflow_ops, NULL, NULL), .period[2] = 50000
 *};
 *
 *	sample_source_start(&sampler.source, pmu, &config);
 *	run_workload_in_window(&run, sampler.source.window);
 *	sample_source_stop(&sampler.source);
 *
 * Starting loads each counter with minus its period, sets EVTSEL_INT where the period is not 0, and unmasks
 * LVTPC. Stopping clears the controls and masks LVTPC. The callback runs after the counter was reloaded, with
 * the counters stopped if the CPU has a global control register.
 */
#pragma once

#include "nmi/nmi.h"
#include "pmu/sample_source.h"

struct overflow_sample {
	u64 skid; /* events between the overflow and the handler's read of the counter */
};

struct sampler {
	struct nmi_source nmi_source;
	struct sample_source source;

	/* The caller sets these. A configured counter with a period of 0 counts without interrupts. */
	u64 period[MAX_COUNTERS];
	bool one_shot; /* do not reload a counter after its first overflow */
	/* detect overflow by the counter's top bit, even if there is a status register */
	bool detects_by_sign_bit;

	/*
	 * This optional hook runs first in every NMI, with the global status that is about to be cleared. It
	 * returns the number of causes that it handled. `drained_status` is the mask of the status bits that
	 * it is responsible for.
	 */
	unsigned (*on_nmi)(struct sampler *sampler, u64 status, const struct iret_frame *frame);
	u64 hook_status_mask;

	/* These are results. A reload keeps the phase, so events = overflows * period + remainder. */
	u64 overflows[MAX_COUNTERS];
	volatile u64 handled_count; /* overflows that the handler processed, summed over all counters */
	u64 unhandled_counters;	    /* mask of overflowed counters whose NMI timed out on stop */
	u64 unwrapped_counters;	    /* mask of counters whose status bit was set without an overflow */
	u64 unexpected_status;	    /* status bits that belong to no configured counter */
	u64 unexpected_status_nmis; /* number of NMIs that found such a bit */

	struct window window;
	struct pmu *pmu;
	struct counter_config config;
	volatile u64 armed;
	u64 next_overflow_count[MAX_COUNTERS]; /* event count of the next overflow, from the start */
	u64 paused_ctrl, reserved_counters, known_status;
	enum lvt_unmask lvt_unmask;

	/* These are reused for every sample, so that the handler writes only the fields that change. */
	struct sample sample;
	struct overflow_sample raw_sample;
};

extern const struct sample_source_ops overflow_ops;

/* Returns the number of events that `counter` has counted since the start. It must be stopped. */
u64 sampler_get_event_count(const struct sampler *sampler, unsigned counter);
