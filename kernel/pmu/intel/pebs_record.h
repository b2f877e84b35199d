/* These functions parse PEBS records and attribute them to counters. They access no hardware. */
#pragma once

#include "pmu/intel/pebs_regs.h"

#define PEBS_ALL_GROUPS (PEBS_DATA_MEMORY | PEBS_DATA_GPRS | PEBS_DATA_XMMS | PEBS_DATA_LBRS)

/* This is a decoded record of any format. Its pointers refer to the PEBS buffer. */
struct pebs_sample {
	u64 status; /* GLOBAL_STATUS snapshot before format 3; applicable counters since format 3 */
	u64 owners; /* counters to which the record is attributed; see pebs_get_owners() */
	u64 ip;	    /* eventing IP; in format 1 it is RIP, usually the next instruction */
	u64 tsc;    /* 0 before format 3 */
	u64 groups; /* PEBS_DATA_CFG bits that say which of the following fields are valid */
	struct pebs_memory memory;
	struct pebs_gprs gprs;
	const struct pebs_xmms *xmms;
	const struct pebs_lbr *lbr;
	unsigned lbr_entries;
};

/*
 * Returns the record size in bytes for `format` 1 to 6. `groups` is a value of PEBS_DATA_CFG, and is ignored
 * before format 4.
 */
size_t pebs_get_record_size(unsigned format, u64 groups);

/*
 * Decodes `record` into `sample`, except for `owners`. Returns the record's size in bytes, or 0 if it exceeds
 * `available` or its header is inconsistent.
 */
size_t pebs_parse_record(unsigned format, const void *record, size_t available, struct pebs_sample *sample);

/*
 * Returns the counters in `enabled` that caused a record with `status`, or 0 if that is ambiguous. Before
 * format 3, the status also includes counters that were only armed. A merged record has several owners.
 */
u64 pebs_get_owners(unsigned format, u64 status, u64 enabled);

/* Returns the index of `counter` in ds_area.pebs_reset. */
unsigned pebs_get_reset_index(unsigned format, unsigned counter);
