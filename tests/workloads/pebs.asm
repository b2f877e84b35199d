; This code has a known state at every PEBS trigger. tests/workloads/pebs.h describes the interface.

%include "tests/workloads/workload.inc"

SIGNATURE	equ 0x0101010101010101
SLOTS		equ 256
LOADED		equ 0x800	; offsets in struct signed_data
STORED		equ 0x1000

; The register with encoding n holds SIGNATURE * (0x80 + n). The low and high halves of XMMn hold SIGNATURE *
; (0x40 + 2n) and SIGNATURE * (0x41 + 2n). LFENCE separates the events, so that PEBS is armed before the next
; one.
WORKLOAD signed, "a load, a store and a branch, with a known value in every register"
	push	rbx
	push	rbp
	push	r12
	push	r13
	push	r14
	push	r15
	mov	[rsi], rsp
%assign n 0
%rep 16
	mov	rax, SIGNATURE * (0x41 + 2 * n)
	mov	[rsi + 16], rax
	mov	rax, SIGNATURE * (0x40 + 2 * n)
	mov	[rsi + 8], rax
	movups	xmm%[n], [rsi + 8]
%assign n n + 1
%endrep
	mov	rdx, SIGNATURE * 0x82
	mov	rbx, SIGNATURE * 0x83
	mov	rbp, SIGNATURE * 0x85
%assign n 8
%rep 8
	mov	r%[n], SIGNATURE * (0x80 + n)
%assign n n + 1
%endrep

MARK signed_loop
.loop:	lfence
	movzx	eax, dil
MARK signed_load
	mov	rcx, [rsi + 8 * rax + LOADED]
MARK signed_store
	mov	[rsi + 8 * rax + STORED], rdx
MARK signed_stored
	dec	rdi
	stc				; STC also prevents macro-fusion of DEC and JNZ.
MARK signed_branch
	jnz	.loop
MARK signed_done
	pop	r15
	pop	r14
	pop	r13
	pop	r12
	pop	rbp
	pop	rbx
	ret
EACH instructions,	7
EACH branches,		1
EACH taken,		1
EACH conditional,	1
EACH loads,		1
EACH stores,		1
END_WORKLOAD

; Each of these two-byte instructions has a unique opcode and causes one of the four events. OF stays clear.
%define LOAD		mov eax, [rsi]
%define CONDITIONAL	jo short $ + 2
%define STORE		mov [rsi], edx
%define TAKEN		jmp short $ + 2

ARMING_EVENTS		equ 320

; Delays until a counter that has just overflowed is armed, without causing any of the four events.
%macro WAIT_FOR_ARMING 0
	lfence
	times 12 imul ecx, ecx
	lfence
	xchg	ax, ax
%endmacro

%macro TRIGGER 1+
	WAIT_FOR_ARMING
	%1
%endmacro

%macro EMIT_ALL_EVENTS 1
	%rep %1
	LOAD
	CONDITIONAL
	STORE
	TAKEN
	%endrep
%endmacro

; The triggers suffice for a counter that arms late, or that an erratum makes miss 5% of its events.
%macro ARM_AND_TRIGGER 1+
	%rep ARMING_EVENTS
	%1
	%endrep
	%rep 24
	TRIGGER %1
	%endrep
%endmacro

; demux_overlap and demux_sequential ignore RDI and run once, because a loop would add events. The code below
; is therefore not registered as workloads.
	align 64, int3
MARK demux_start

; Arms all four counters, then triggers them in reverse order. The repetitions trigger a counter that armed
; late.
MARK demux_overlap
	xor	ecx, ecx
	EMIT_ALL_EVENTS ARMING_EVENTS
%rep 3
	TRIGGER TAKEN
	TRIGGER STORE
	TRIGGER CONDITIONAL
	TRIGGER LOAD
%endrep
	WAIT_FOR_ARMING
	ret

; Each counter is triggered before the next is armed.
MARK demux_sequential
	xor	ecx, ecx
	ARM_AND_TRIGGER LOAD
	ARM_AND_TRIGGER CONDITIONAL
	ARM_AND_TRIGGER STORE
	ARM_AND_TRIGGER TAKEN
	WAIT_FOR_ARMING
	ret

; Causes RDI * 16 events of each type with no delay between them.
MARK demux_burst
	xor	ecx, ecx
demux_burst_loop:
	EMIT_ALL_EVENTS 16
	dec	rdi
	xchg	ax, ax
	jnz	demux_burst_loop
	ret

; Returns RDPMC of the counter index in RSI, which is the event count of the transition to ring 3.
MARK demux_entry_events
	mov	ecx, esi
	lfence
	rdpmc
	ret

MARK demux_end
