/* Declares the state that the APIC registers in apic.c share with the MSR interface in x2apic.c. */
#pragma once

#include "cpu/apic_regs.h"
#include "model/lvt.h"

#define REGISTER_STEP 0x10
#define APIC_SELF_IPI 0x3f0
#define APIC_ECTRL    0x410
#define APIC_END      APIC_EILVT(EXTENDED_LVTS)
#define ICR_LOGICAL   BIT(11)
#define ICR_SHORTHAND BITS(19, 18)

struct apic {
	bool disabled, x2apic, extended;
	u32 control, extended_lvts[EXTENDED_LVTS];
	u64 x2apic_icr;
};

/* Returns whether any APIC ID is too large for xAPIC mode. */
bool apic_has_wide_ids(void);

/* These functions access the APIC of the CPU that the calling thread runs. */
u32 apic_read_register(struct cpu *cpu, u32 offset);
void apic_write_register(struct cpu *cpu, u32 offset, u32 value);
void apic_send_ipi(struct cpu *cpu, u32 destination, u32 command);
