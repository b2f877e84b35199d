/* Extends QEMU's local APIC with AMD's extended register space and, on QEMU 7.2, with x2APIC mode. */
#pragma once

#include "model/lvt.h"

#define LVT_FIXED 0

/* Installs the MMIO overlays. The caller must hold the big QEMU lock (BQL). */
void apic_install_overlays(void);

/* These functions access the APIC of the CPU that the calling thread runs. */
u32 apic_read_lvt(struct cpu *cpu, enum lvt entry);
void apic_mask_performance_lvt(void);
void apic_interrupt_self(const struct cpu *cpu, u8 vector);
