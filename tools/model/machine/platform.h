/* Simulates platform activity: the firmware's SMI handler, NMIs from the board, and a hypervisor. */
#pragma once

#include "model/cpu.h"

bool is_hypervisor_enabled(const struct cpu *cpu);

/* Adds the events of one VM exit and VM entry to the guest's counters. */
void exit_to_hypervisor(struct cpu *cpu);

/* Returns how many of `count` events a faulty hypervisor drops from the counter `counter_index`. */
u64 count_hypervisor_loss(struct cpu *cpu, unsigned counter_index, u64 count);
