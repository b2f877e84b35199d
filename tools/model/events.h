/* Defines the vendor-independent events of the core. Each vendor event is a sum of these events. */
#pragma once

#include "lib/bits.h"

enum event {
	EV_INSTRUCTIONS, /* A REP string counts once; interrupts and faulting instructions do not count. */
	EV_OPS,
	EV_CYCLES,     /* unhalted core cycles */
	EV_FETCHES,    /* one per 32 bytes of code and per branch */
	EV_FUSED,      /* compare fused with the following conditional branch */
	EV_REF_CYCLES, /* unhalted cycles at the TSC frequency */

	/* Each control transfer counts as exactly one of these events, which also serve as branch types. */
	EV_COND_NOT_TAKEN,
	EV_COND_TAKEN,
	EV_JUMP,
	EV_INDIRECT_JUMP,
	EV_CALL,
	EV_INDIRECT_CALL,
	EV_RETURN,
	EV_FAR,	      /* far JMP, CALL and RET, IRET, INT, SYSCALL, SYSRET, SYSENTER, SYSEXIT, RSM */
	EV_INTERRUPT, /* This event and the next two count in the interrupted ring. */
	EV_NMI,
	EV_EXCEPTION,

	/* A mispredicted branch counts as one of these events in addition to its branch type. */
	EV_MISSED_NOT_TAKEN,
	EV_MISSED_TAKEN,
	EV_MISSED_JUMP,
	EV_MISSED_CALL,
	EV_MISSED_RETURN,

	EV_SMI,
	EV_LOCKED, /* instruction with a LOCK prefix, or XCHG with memory */
	EV_CPUID,
	EV_FAST_STRING, /* REP MOVS or REP STOS */
	EV_CLFLUSH,
	EV_PREFETCH,
	EV_FLOP_ADD, /* The four FLOP events count vector elements; an FMA counts two per element. */
	EV_FLOP_MULTIPLY,
	EV_FLOP_DIVIDE,
	EV_FLOP_FMA,

	/* Counting any event from EV_LOAD to EV_ITLB_WALK enables the memory simulation. */
	EV_LOAD, /* These three count instructions that only read, only write, or do both. */
	EV_STORE,
	EV_LOAD_STORE,
	EV_SPLIT_LOCK,
	EV_L1D_MISS, /* An access counts at each cache level that it misses. */
	EV_L2_MISS,
	EV_L3_MISS,
	EV_L1I_MISS,
	EV_L2_CODE_MISS,
	EV_DTLB_L2_HIT, /* An L1 TLB miss is either an L2 TLB hit or a page walk. */
	EV_DTLB_WALK,
	EV_ITLB_L2_HIT,
	EV_ITLB_WALK,

	/* Units report the remaining events with events_add(). */
	EV_OP_TAGGED,
	EV_TAGGED_OP_RETIRED,
	EV_BRANCH_RECORDED,

	EVENT_KINDS
};

/* These macros build bitmasks of events. */
#define EVS(name)	BIT(EV_##name)
#define EVS_CONDITIONAL (EVS(COND_NOT_TAKEN) | EVS(COND_TAKEN))
#define EVS_NEAR_TAKEN	BITS(EV_RETURN, EV_COND_TAKEN)
#define EVS_BRANCHES	BITS(EV_FAR, EV_COND_NOT_TAKEN)	 /* branch instructions */
#define EVS_DELIVERIES	BITS(EV_EXCEPTION, EV_INTERRUPT) /* interrupts and exceptions */
#define EVS_MISSED	BITS(EV_MISSED_RETURN, EV_MISSED_NOT_TAKEN)
#define EVS_FLOPS	BITS(EV_FLOP_FMA, EV_FLOP_ADD)
#define EVS_MEMORY	BITS(EV_ITLB_WALK, EV_LOAD)

/* The ring bitmask has the same bit order as the USR and OS bits of an event selector. */
enum { RING_USER = 1, RING_KERNEL = 2, RING_ANY = 3 };

struct branch {
	enum event kind; /* EV_COND_NOT_TAKEN to EV_EXCEPTION */
	u64 from, to;	 /* For an interrupt or exception, `from` is the return address. */
	u8 from_ring, to_ring;
	bool mispredicted;
	/*
	 * `fused_from` is the preceding instruction in the block, or 0. If `fused` is set, it is a compare.
	 */
	bool fused;
	u64 fused_from;
};

enum level { LEVEL_L1, LEVEL_L2, LEVEL_L3, LEVEL_MEMORY };

#define LINE_BYTES 64 /* line size of all cache levels */

/* Describes an instruction fetch or data access, and the cache and TLB levels that it hit. */
struct access {
	u64 address, physical;
	u8 size;       /* access size in bytes */
	u8 page_shift; /* log2 of the page size: 12, 21 or 30 */
	bool load, store, prefetch, locked;
	bool uncached;	  /* The page has PCD set. */
	enum level cache; /* level that supplied the line */
	enum level tlb;	  /* LEVEL_L1, LEVEL_L2, or LEVEL_MEMORY after a walk */
	u16 latency;	  /* cycles in excess of an L1 hit */
	u16 tlb_latency;
};

struct retired {
	u64 rip, next_rip;
	u8 length;
	u8 ring;
	u8 ops; /* micro-op count; more than 1 means microcoded */
	bool is_branch;
	struct branch branch;
	struct access fetch; /* `fetch` and `data` are valid only during memory simulation. */
	struct access data;  /* first data access; its size is 0 if there was none */
};
