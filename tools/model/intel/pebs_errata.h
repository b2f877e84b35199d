/* Models the errata of PEBS. Each function returns the documented behaviour on a CPU that has none. */
#pragma once

#include "model/intel/pmu_info.h"

/* Returns the number of records that one assist of counter `counter_index` writes at `period`. */
unsigned errata_get_pebs_record_count(struct cpu *cpu, unsigned counter_index, u64 period);

/* Returns the eventing IP that a record of `retired` reports. */
u64 errata_get_eventing_ip(struct cpu *cpu, const struct retired *retired);

/* Call this when `is_waiting`, which is true while an armed counter waits for its event, may have changed. */
void errata_set_pebs_waiting(struct cpu *cpu, bool is_waiting);

/* Returns true if the assist that `retired` triggered runs after the next instruction instead. */
bool should_delay_assist(struct cpu *cpu, const struct retired *retired);

/* Returns true if an armed counter that software has just disabled still triggers its assist. */
bool should_assist_after_disable(struct cpu *cpu);

/* Returns true if the armed counter `counter_index` triggers its assist after RSM, although it was frozen. */
bool should_assist_after_smm(struct cpu *cpu, unsigned counter_index);

/* Returns true if reaching the interrupt threshold leaves its status bit clear. */
bool should_omit_threshold_status(struct cpu *cpu);

/* Returns true if an assist that finds the buffer full raises a PMI. */
bool should_interrupt_when_full(struct cpu *cpu);
