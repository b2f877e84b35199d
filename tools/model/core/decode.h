/* Describes the properties of an x86 instruction that affect the PMU. */
#pragma once

#include "model/events.h"

#define MAX_INSTRUCTION_LENGTH 15

#define NO_EVENT    EVENT_KINDS
#define NO_REGISTER 0xff

/* A role identifies an instruction that the model handles specially. */
enum role {
	ROLE_NONE,
	ROLE_COMPARE, /* It fuses with a following conditional branch. */
	ROLE_REP_STRING,
	ROLE_SOFTWARE_INTERRUPT,
	ROLE_FLUSH_TLB,
	ROLE_CACHE_CONTROL,  /* QEMU reports no access for CLFLUSH or a prefetch, so `operand` is set. */
	ROLE_BRANCH_TO_NEXT, /* Its displacement is 0, so only `condition` shows whether it was taken. */
	/* The remaining roles are intercepted; those from ROLE_HLT on only while instructions are counted. */
	ROLE_XBEGIN,
	ROLE_XABORT,
	ROLE_XTEST,
	ROLE_CPUID,
	ROLE_RDMSR,
	ROLE_WRMSR,
	ROLE_RDPMC,
	ROLE_RDTSC,
	ROLE_RDTSCP,
	ROLE_HLT,
	ROLE_MWAIT,
	ROLE_PORT_IN, /* It reads `operand_size` bytes from the port in DX. */
};

/* The address is base + (index << scale) + displacement. A base of RIP is the next instruction's address. */
struct operand {
	u8 base, index, scale;
	s32 displacement;
};

struct insn {
	u16 offset; /* bytes from the start of its block */
	u8 length;
	u8 role;
	u8 cycles, ops;
	u8 branch; /* branch type (EV_COND_NOT_TAKEN for any conditional branch), or NO_EVENT */
	u8 event;  /* additional event that occurs `amount` times, or NO_EVENT */
	u8 amount;
	u8 condition;
	u8 operand_size;
	bool ends_fetch; /* block_intern() sets this field and `fused`. */
	bool fused;
	struct operand operand; /* A direct branch uses only the displacement. */
};

/* The default operand and address size of the code segment selects the decoding mode. */
enum code_size { CODE_16, CODE_32, CODE_64 };

/*
 * Classifies the instruction in `bytes`, whose `length` QEMU has determined, into `insn`. A truncated
 * instruction is extended with zeros, and an invalid one is classified as a simple instruction. The padding
 * of `insn` is cleared, because blocks are compared bytewise.
 */
void decode_instruction(const u8 *bytes, size_t length, enum code_size code_size, struct insn *insn);
