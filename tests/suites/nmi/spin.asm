; u64 check_registers_during_spin(u64 iterations, volatile u64 *done)
;
; Fills the registers, RFLAGS and the stack below RSP with patterns, then spins without modifying them until
; *done is nonzero or `iterations` have elapsed. Returns a mask of the changes: bit n for register n of
; TESTED_REGISTERS, and the bits FLAGS_CHANGED and STACK_CHANGED.

%include "tests/workloads/workload.inc"

%define TESTED_REGISTERS rax, rbx, rdx, rbp, r8, r9, r10, r11, r12, r13, r14, r15
%define PATTERN(n) ((n) * 0x01010101 + 0x5a3c960f) * 0x100000001

FLAGS_CHANGED	equ 12
STACK_CHANGED	equ 13
FLAGS_MASK	equ 0xcd5		; OF DF SF ZF AF PF CF
FLAGS_PATTERN	equ 0xc45		; OF DF ZF PF CF
STACK_BYTES	equ 64			; bytes tested below RSP

%macro fill_registers 1-*
%assign n 0
%rep %0
	mov	%1, PATTERN(n)
	%assign n n + 1
	%rotate 1
%endrep
%endmacro

; Sets bit %3 of RDI unless %1 equals the constant %2.
%macro verify_value 3
	mov	rcx, %2
	cmp	%1, rcx
	je	%%same
	bts	rdi, %3
%%same:
%endmacro

%macro verify_registers 1-*
%assign n 0
%rep %0
	verify_value %1, PATTERN(n), n
	%assign n n + 1
	%rotate 1
%endrep
%endmacro

MARK check_registers_during_spin
entry:	push	rbx
	push	rbp
	push	r12
	push	r13
	push	r14
	push	r15
	fill_registers TESTED_REGISTERS
	push	FLAGS_PATTERN
	popfq
%assign offset 16
%rep STACK_BYTES / 8
	mov	[rsp - offset], rax
	%assign offset offset + 8
%endrep

MARK spin_loop
.spin:	pause
	mov	rcx, [rsi]
	jrcxz	.next
	jmp	.verify
.next:	lea	rdi, [rdi - 1]
	mov	rcx, rdi
	jrcxz	.verify
	jmp	.spin
MARK spin_loop_end

.verify:
	pushfq
	pop	rsi
	cld
	xor	edi, edi
	and	esi, FLAGS_MASK
	verify_registers TESTED_REGISTERS
	verify_value rsi, FLAGS_PATTERN, FLAGS_CHANGED
%assign offset 16
%rep STACK_BYTES / 8
	verify_value [rsp - offset], PATTERN(0), STACK_CHANGED
	%assign offset offset + 8
%endrep
	mov	rax, rdi
	pop	r15
	pop	r14
	pop	r13
	pop	r12
	pop	rbp
	pop	rbx
	ret
