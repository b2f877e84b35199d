/* Declares the engine's internal interface to the interrupt delivery of lvt.h. */
#pragma once

#include "model/lvt.h"

void signals_reset(struct cpu *cpu);

/* Delivers every in-flight interrupt that lvt_hold() does not defer. It is called before the CPU halts. */
void signals_flush(struct cpu *cpu);

/* Runs when the guest writes the performance LVT entry with its mask bit clear. */
void signals_on_unmask(struct cpu *cpu);

/* Runs when a counter starts with its interrupt enabled. */
void signals_on_arm(struct cpu *cpu);
