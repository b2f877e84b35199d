/* Declares the workloads in pebs.asm. */
#pragma once

#include "measure/workload.h"

#define SIGNED_SLOTS 256

/*
 * An iteration that starts with n iterations remaining uses slot n % SIGNED_SLOTS, and has the slot index in
 * RAX.
 */
struct signed_data {
	u64 rsp; /* value of RSP inside the loop */
	u64 unused[SIGNED_SLOTS - 1];
	u64 loaded[SIGNED_SLOTS]; /* values that the loop loads into RCX */
	u64 stored[SIGNED_SLOTS];
};

extern const struct workload signed_workload;
extern const u8 signed_loop[], signed_load[], signed_store[], signed_stored[], signed_branch[], signed_done[];

#define SIGNATURE		 UINT64_C(0x0101010101010101)
#define SIGNED_REGISTER(number)	 (SIGNATURE * (0x80 + (number)))
#define SIGNED_XMM(number, half) (SIGNATURE * (0x40 + 2 * (number) + (half)))

#define DEMUX_ARMING	       320 /* events of each kind before the first trigger */
#define DEMUX_BURST_EVENTS     16
#define DEMUX_INSTRUCTION_SIZE 2

enum demux_opcode { OPCODE_JO = 0x70, OPCODE_STORE = 0x89, OPCODE_LOAD = 0x8b, OPCODE_JMP = 0xeb };

extern const u8 demux_start[], demux_end[];
extern const u8 demux_overlap[], demux_sequential[], demux_burst[], demux_entry_events[];
