/* Declares the code shared by the fetch and op engines of Instruction-Based Sampling (IBS). */
#pragma once

#include "model/amd/errata.h"
#include "model/amd/msr.h"
#include "model/timeline.h"
#include "pmu/amd/ibs_regs.h"

extern const struct erratum erratum_718, erratum_1215;

/* Returns the IBS_CAP_* bits, or 0 if CPUID does not advertise IBS. */
u32 ibs_get_caps(struct cpu *cpu);

/* Signals the extended LVT entry that IBS_CTL names. */
void ibs_raise_interrupt(struct cpu *cpu);

/* Returns false if an injected fault prevents the engines from counting. */
bool ibs_can_count(const struct cpu *cpu);

/* Call this when software clears the enable bit of an engine that is counting. */
void ibs_on_stop(struct cpu *cpu);
/*
 * Returns true if erratum 541 corrupts the sample registers of an enabled engine. Call it from a `wake` hook.
 */
bool ibs_loses_sample_in_halt(struct cpu *cpu);

/* Call this at each fetch sample. Under erratum 718, it overwrites the op engine's IBS_OP_DATA2. */
void ibs_op_on_fetch_sample(struct cpu *cpu);

/* Holds the state of an engine's periodic counter. Counts are in the events of `timer`. */
struct ibs_counter {
	u64 count;		   /* value at the last start or stop */
	u64 period, events_to_tag; /* `events_to_tag` is measured from `count` */
	struct event_timer timer;  /* armed while the engine counts */
};

void ibs_counter_start(struct cpu *cpu, struct ibs_counter *counter, u64 period, u64 events_to_tag);
void ibs_counter_stop(struct cpu *cpu, struct ibs_counter *counter);
u64 ibs_counter_read(struct cpu *cpu, const struct ibs_counter *counter);

/* Returns true if the next tag is too close for a write to the control register to cancel it. */
bool ibs_is_tag_in_flight(struct cpu *cpu, const struct ibs_counter *counter);

enum ibs_page_size ibs_get_page_size(const struct access *access);

/* Returns `value` shifted into the field `mask`, clamped to the field's maximum. */
static inline u64 saturate_field(u64 mask, u64 value)
{
	return FIELD_PREP(mask, min_u64(value, FIELD_GET(mask, mask)));
}
