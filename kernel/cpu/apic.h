/* Accesses this CPU's local APIC in the mode that the firmware selected. Only the boot CPU unmasks LINT1. */
#pragma once

#include "cpu/apic_regs.h"
#include "cpu/percpu.h"

/* This points to the xAPIC's MMIO registers, and is NULL in x2APIC mode. */
extern volatile u8 *xapic_registers;

static inline bool apic_is_x2apic(void)
{
	return !xapic_registers;
}

static inline u32 apic_read(unsigned offset)
{
	if (apic_is_x2apic())
		return (u32)rdmsr(X2APIC_MSR(offset));
	return *(volatile u32 *)(xapic_registers + offset);
}

static inline void apic_write(unsigned offset, u32 value)
{
	if (apic_is_x2apic())
		wrmsr(X2APIC_MSR(offset), value);
	else
		*(volatile u32 *)(xapic_registers + offset) = value;
}

/* Returns this CPU's APIC id. It must be called under the firmware's page tables. */
u32 apic_read_boot_id(void);

/* Sends an IPI to `apic_id`. `command` is the low 32 bits of the ICR. It is safe in NMI context. */
void apic_send_ipi(u32 apic_id, u32 command);

/* Sends an NMI to `cpu`, which may be the calling CPU. */
static inline void apic_send_nmi(const struct cpu *cpu)
{
	apic_send_ipi(cpu->apic_id, ICR_NMI | ICR_ASSERT);
}
