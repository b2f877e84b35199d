/* Decodes AMD core event selectors into the model's events. */
#pragma once

#include "model/cpu.h"

#define FAMILY_ZEN5 0x1a

enum generation { BEFORE_ZEN, ZEN1, ZEN2, ZEN3, ZEN4, ZEN5 };

enum generation amd_get_generation(const struct cpu *cpu);

/* Returns the 12-bit event code of the PERF_CTL value `select`. */
unsigned amd_get_event_code(u64 select);

/* Returns the mask of events that `select` counts on `cpu`, or 0 if the event is not modelled. */
u64 amd_get_selected_events(const struct cpu *cpu, u64 select);
