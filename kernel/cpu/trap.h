/*
 * Returns exceptions to the caller as values. The kernel runs with interrupts disabled. NMI, #DF and #MC each
 * have an IST stack.
 */
#pragma once

#include "lib/format.h"

enum vector {
	VECTOR_NMI = 2,
	VECTOR_BP = 3,
	VECTOR_UD = 6,
	VECTOR_DF = 8,
	VECTOR_GP = 13,
	VECTOR_PF = 14,
	VECTOR_MC = 18,
	VECTOR_EXCEPTIONS = 32,
	VECTOR_USER_RETURN = 0x80,
	VECTOR_WAKE = 0xf0,
	VECTOR_TIMER = 0xf1, /* in a trap_frame: user_call_with_timeout() timed out */
	VECTOR_SPURIOUS = 0xff,
};

/* The CPU pushes this frame when it delivers an interrupt or exception. */
struct iret_frame {
	u64 rip, cs, rflags, rsp, ss;
};

struct trap_frame {
	u64 cr2;
	u64 rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15;
	u64 vector;
	u64 error_code;
	struct iret_frame iret;
};

static inline unsigned frame_get_ring(const struct iret_frame *frame)
{
	return frame->cs & 3;
}

/*
 * Runs function(argument). Returns false if it returned normally. Returns true, with the register state in
 * `trap`, if an exception in either ring or trap_abort() ended it. Calls may be nested.
 */
bool trap_catch(void (*function)(void *), void *argument, struct trap_frame *trap);

/* Works like trap_catch(), but trap_abort() does not unwind to it. It is the outermost handler of a CPU. */
bool trap_catch_exceptions(void (*function)(void *), void *argument, struct trap_frame *trap);

/*
 * Aborts the code that an NMI interrupted, and unblocks NMIs. The innermost trap_catch() returns true with
 * VECTOR_NMI and the frame `interrupted`. Only an NMI handler may call this function, which returns only if
 * no trap_catch() is active.
 */
void trap_abort(const struct iret_frame *interrupted);

#define NMI_STACK_SIZE (16 * KIB)

/*
 * Installs `entry` as the NMI handler of all CPUs. It starts on the NMI stack with RSP pointing to the
 * iret_frame, 8 bytes below a multiple of 16, and with RFLAGS.DF unchanged. NMIs are ignored until this call.
 */
void trap_set_nmi_entry(void (*entry)(void));

/* Returns the name of `vector`, such as "#GP", "NMI" or "timeout". */
const char *trap_get_name(u64 vector);

/*
 * Appends " exception=#GP error=0x0 cpl=0 rip=0x... image_offset=0x... rax=0x..." with every register of
 * `trap`.
 */
void text_add_trap_frame(struct text *text, const struct trap_frame *trap);
