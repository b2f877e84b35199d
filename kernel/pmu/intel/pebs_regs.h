/*
 * These are the debug store and PEBS record layouts (SDM vol. 3, "Debug Store (DS) Mechanism" and the PEBS
 * sections).
 */
#pragma once

#include "lib/bits.h"

/*
 * Each counter has the same bit as in GLOBAL_CTRL. On cores whose fixed counters lack PEBS, bits 35:32 enable
 * load latency.
 */
#define MSR_PEBS_ENABLE		  0x3f1
#define PEBS_ENABLE_LOAD_LATENCY  BITS(35, 32)
#define PEBS_ENABLE_PRECISE_STORE BIT(63)

#define MSR_PEBS_LD_LAT 0x3f6
#define MSR_DS_AREA	0x600

/* These bits select the groups that follow the basic group, in this order. The record header repeats them. */
#define MSR_PEBS_DATA_CFG     0x3f2
#define PEBS_DATA_MEMORY      BIT(0)
#define PEBS_DATA_GPRS	      BIT(1)
#define PEBS_DATA_XMMS	      BIT(2)
#define PEBS_DATA_LBRS	      BIT(3)
#define PEBS_DATA_LBR_ENTRIES BITS(31, 24) /* entry count minus 1 */

/* These are the values of PERF_CAP_PEBS_FORMAT. Each is named after the feature that it adds. */
enum pebs_format {
	PEBS_FORMAT_REGISTERS,
	PEBS_FORMAT_STATUS,
	PEBS_FORMAT_EVENTING_IP,
	PEBS_FORMAT_APPLICABLE,
	PEBS_FORMAT_ADAPTIVE,
	PEBS_FORMAT_WIDE_RESET,
	PEBS_FORMAT_SNAPSHOT,
	PEBS_FORMAT_ARCHITECTURAL = 0xf,
};

/* Reset values of general counters come first, then those of the fixed ones. */
#define DS_GENERAL_RESETS      8
#define DS_GENERAL_RESETS_WIDE 32 /* from PEBS_FORMAT_WIDE_RESET */
#define DS_FIXED_RESETS	       16

struct ds_area {
	u64 bts_base;
	u64 bts_index;
	u64 bts_maximum;
	u64 bts_threshold;
	u64 pebs_base;
	u64 pebs_index;
	u64 pebs_maximum;
	u64 pebs_threshold;
	u64 pebs_reset[DS_GENERAL_RESETS_WIDE + DS_FIXED_RESETS];
};

/* This is the record of formats 0 to 3. Each format ends where the fields of the next one begin. */
struct pebs_record {
	u64 rflags, rip;
	u64 rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp;
	u64 r8, r9, r10, r11, r12, r13, r14, r15;
	/* Format 1 adds these fields. Since format 3, `status` holds the counters that caused the record. */
	u64 status;
	u64 data_address;
	u64 data_source;
	u64 latency;
	/* Format 2 adds these fields. */
	u64 eventing_ip;
	u64 tsx_info;
	/* Format 3 adds this field. */
	u64 tsc;
};

#define PEBS_RECORD_SIZE_0 offsetof(struct pebs_record, status)
#define PEBS_RECORD_SIZE_1 offsetof(struct pebs_record, eventing_ip)
#define PEBS_RECORD_SIZE_2 offsetof(struct pebs_record, tsc)
#define PEBS_RECORD_SIZE_3 sizeof(struct pebs_record)

/* These are the header fields of the adaptive records of formats 4 to 6. */
#define PEBS_HEADER_GROUPS	   BITS(31, 0)
#define PEBS_HEADER_RETIRE_LATENCY BITS(47, 32)
#define PEBS_HEADER_SIZE	   BITS(63, 48)

struct pebs_basic {
	u64 header;
	u64 eventing_ip;
	u64 applicable;
	u64 tsc;
};

/* Since Golden Cove and Gracemont, `latency` has two bit fields. */
#define PEBS_LATENCY_INSTRUCTION BITS(15, 0)
#define PEBS_LATENCY_CACHE	 BITS(47, 32)

struct pebs_memory {
	u64 data_address;
	u64 data_source;
	u64 latency;
	u64 tsx_info;
};

struct pebs_gprs {
	u64 rflags, rip;
	u64 rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi;
	u64 r8, r9, r10, r11, r12, r13, r14, r15;
};

struct pebs_xmms {
	u64 xmm[16][2];
};

/* A record stores its LBR entries newest first. */
struct pebs_lbr {
	u64 from;
	u64 to;
	u64 info;
};

_Static_assert(offsetof(struct ds_area, pebs_reset) == 0x40, "DS area layout");
_Static_assert(PEBS_RECORD_SIZE_0 == 144 && PEBS_RECORD_SIZE_1 == 176, "PEBS record layout");
_Static_assert(PEBS_RECORD_SIZE_2 == 192 && PEBS_RECORD_SIZE_3 == 200, "PEBS record layout");
_Static_assert(sizeof(struct pebs_gprs) == 144 && sizeof(struct pebs_xmms) == 256, "PEBS group layout");
