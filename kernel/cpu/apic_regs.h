/* Defines the local APIC's registers by xAPIC offset (Intel SDM vol. 3, ch. 11; AMD APM vol. 2, ch. 16). */
#pragma once

#include "lib/bits.h"

#define MSR_APIC_BASE	  0x1b
#define APIC_BASE_X2APIC  BIT(10)
#define APIC_BASE_ENABLE  BIT(11)
#define APIC_BASE_ADDRESS BITS(51, 12)

#define MSR_X2APIC_FIRST   0x800
#define X2APIC_MSR(offset) (MSR_X2APIC_FIRST + (offset) / 16)

#define APIC_ID	      0x20
#define XAPIC_ID      BITS(31, 24)
#define LAST_XAPIC_ID 254 /* 255 is the broadcast id */

#define APIC_LVR	   0x30
#define APIC_LVR_EXT_SPACE BIT(31)

#define APIC_TASKPRI 0x80
#define APIC_EOI     0xb0

#define APIC_SPIV   0xf0
#define SPIV_ENABLE BIT(8)

#define APIC_ISR 0x100

#define APIC_ICR	 0x300
#define ICR_FIXED	 (0 << 8)
#define ICR_NMI		 (4 << 8)
#define ICR_INIT	 (5 << 8)
#define ICR_STARTUP	 (6 << 8)
#define ICR_BUSY	 BIT(12)
#define ICR_ASSERT	 BIT(14)
#define APIC_ICR2	 0x310
#define ICR2_DESTINATION BITS(31, 24)

#define APIC_LVTT      0x320
#define APIC_LVTPC     0x340
#define APIC_LVT0      0x350
#define APIC_LVT1      0x360
#define LVT_VECTOR     BITS(7, 0)
#define LVT_DELIVERY   BITS(10, 8)
#define LVT_NMI	       (4 << 8)
#define LVT_ACTIVE_LOW BIT(13)
#define LVT_READ_ONLY  (BIT(12) | BIT(14))
#define LVT_MASKED     BIT(16)

#define APIC_TMICT	  0x380
#define APIC_TMCCT	  0x390
#define APIC_TDCR	  0x3e0
#define TDCR_DIVIDE_BY_16 0x3

/* AMD's extended APIC registers are present if APIC_LVR_EXT_SPACE is set. */
#define APIC_EFEAT	0x400
#define EFEAT_LVT_COUNT BITS(23, 16)
#define APIC_EILVT(n)	(0x500 + 0x10 * (n))
