/* Injects counter defects. Each function returns the value that the faulty hardware produces. */
#pragma once

#include "model/pmu/counter.h"

struct counter_config inject_config_faults(struct cpu *cpu, unsigned counter_index,
					   struct counter_config config);
u64 inject_enable_faults(struct cpu *cpu, u64 locally_enabled, u64 globally_enabled);
u64 inject_count_faults(struct cpu *cpu, unsigned counter_index, u64 count, const u32 *counts);
u64 inject_carry_faults(struct cpu *cpu, unsigned counter_index, u64 value, u64 count);
u64 inject_read_faults(struct cpu *cpu, unsigned counter_index, enum access_path path);
u64 inject_write_faults(struct cpu *cpu, unsigned counter_index, u64 value, enum access_path path);
u64 inject_select_faults(const struct cpu *cpu, unsigned counter_index, u64 select);

/* Returns how many events before its wrap the counter signals an overflow. */
u64 get_early_overflow_events(const struct cpu *cpu, unsigned counter_index);

/* Returns the status bits that an overflow of `counter_index` sets. */
u64 inject_overflow_status_faults(struct cpu *cpu, unsigned counter_index, u64 all_overflowed);
u64 inject_status_clear_faults(struct cpu *cpu, u64 bits);
u64 inject_status_set_faults(const struct cpu *cpu, u64 bits);
