/*
 * Intel PEBS as a sample source. The core writes a record of the instruction that triggered an armed counter,
 * and interrupts only when the buffer reaches its threshold.
 *
 *	struct pebs pebs = { .source = make_sample_source(&pebs_ops, on_sample, context),
 *			     .period[0] = 50000, .threshold = 16 };
 *
 *	config_add_precise(&config, pmu, 0, EV_BRANCHES, EVTSEL_USR);
 *	sample_source_start(&pebs.source, pmu, &config);
 *	run_workload_in_window(&run, pebs.source.window);
 *	sample_source_stop(&pebs.source);
 *
 * Starting loads each counter with minus its period; counter_write() may change that until the window opens.
 * Draining waits for the NMI of a threshold that has been reached. Records below the threshold are delivered
 * on stop, so the callback runs both in the NMI handler and outside it.
 */
#pragma once

#include "pmu/intel/pebs_record.h"
#include "pmu/sampler.h"

#define PEBS_BUFFER_SIZE      (31 * KIB)
#define PEBS_SAFE_PERIOD_STEP 64

#define EVENT_LOAD_LATENCY INTEL_EVENT(0xcd, 0x01) /* on P-cores since Sandy Bridge */

struct debug_store {
	struct ds_area area;
	_Alignas(CACHE_LINE) u8 buffer[PEBS_BUFFER_SIZE];
};

struct pebs {
	struct sample_source source;

	/* The caller may set periods and a callback here for counters that overflow without PEBS. */
	struct sampler sampler;

	/*
	 * The caller sets these. Each counter with a period P uses PEBS. Its records are P + 1 or slightly
	 * more events apart, or exactly P on a counter with precise distribution.
	 */
	u64 period[MAX_COUNTERS];
	bool one_shot;		    /* use reset values of 0, so that each counter writes one record */
	unsigned threshold;	    /* record count that raises an NMI, or 0 for no NMI */
	unsigned capacity;	    /* buffer size in records, or 0 for the maximum */
	u64 groups;		    /* value of PEBS_DATA_CFG, if records are adaptive */
	u64 basic_counters;	    /* mask of the counters whose records omit `groups` */
	unsigned latency_threshold; /* in cycles, if the counters have EVENT_LOAD_LATENCY; otherwise 0 */

	/* If set, the handler claims the PMIs of a full buffer, which are otherwise unknown NMIs. */
	bool claims_full_buffer_pmis;

	/* These are results. */
	u64 records;
	u64 attributed[MAX_COUNTERS];
	u64 malformed;		 /* buffer reads that ended at an invalid index or record */
	volatile u64 interrupts; /* NMIs that found the buffer-overflow status bit set */
	u64 max_records_per_nmi, min_records_per_nmi;
	u64 full_buffer_pmis;	   /* PMIs without a status bit while the buffer was full */
	bool reported_full_buffer; /* the status bit was set although there is no threshold */

	u64 counters;
	struct debug_store *store;
};

extern const struct sample_source_ops pebs_ops;

/* Returns NULL if PEBS is usable on `pmu`, or else the reason. Tests use it as their `.requirement`. */
const char *require_pebs(const struct pmu *pmu);

/* Returns the usable counters that can sample `event`. For a raw event, see pmu->intel.pebs_counters. */
static inline u64 get_precise_counters(const struct pmu *pmu, enum event_id event)
{
	return pmu->pebs ? pmu->intel.precise[event].counters & pmu->usable : 0;
}

/* Works like config_add_event(), but uses the PEBS encoding of `event`. */
void config_add_precise(struct counter_config *config, const struct pmu *pmu, unsigned counter,
			enum event_id event, u64 flags);

/* Rounds `period` up to a value that precise distribution and all known errata permit. */
u64 pebs_round_period(u64 period);
