; Implements trap entry, transitions to and from ring 3, stack switches, and instructions that may fault.

default rel
extern trap_dispatch
global trap_stubs, trap_call, trap_recovery, resume_frame, ignore_nmi
global user_enter, user_thunk, user_return, call_on_stack, load_segments
global halt_for_interrupt, halt_instruction
global fixup_start, fixup_end, fixup_handler, rdmsr_safe, wrmsr_safe, xsetbv_safe

VECTOR_USER_RETURN	equ 0x80
TRAP_STUB_SIZE		equ 16
IRET_FRAME_SIZE		equ 5 * 8

%define has_error_code(v) ((v) == 8 || ((v) >= 10 && (v) <= 14) || (v) == 17 || (v) == 21 || (v) == 29 || (v) == 30)
%define CALLEE_SAVED rbx, rbp, r12, r13, r14, r15
%define GENERAL_REGISTERS r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax

%macro push_all 1-*
%rep %0
	push	%1
%rotate 1
%endrep
%endmacro

; Pops the registers in reverse order, so it takes the same list as push_all.
%macro pop_all 1-*
%rep %0
%rotate -1
	pop	%1
%endrep
%endmacro

section .text

; Each vector has a stub of TRAP_STUB_SIZE bytes. The stub and trap_common build a struct trap_frame.
align TRAP_STUB_SIZE
trap_stubs:
%assign vector 0
%rep 256
%if !has_error_code(vector)
	push	0
%endif
	push	vector
	jmp	trap_common
	align	TRAP_STUB_SIZE
%assign vector vector + 1
%endrep

trap_common:
	push_all GENERAL_REGISTERS
	mov	rax, cr2
	push	rax
	cld
	mov	rdi, rsp
	push	rax			; aligns the stack
	call	trap_dispatch
	add	rsp, 2 * 8
	pop_all	GENERAL_REGISTERS
	add	rsp, 2 * 8
ignore_nmi:
	iretq

; bool trap_call(function, argument, u64 *recovery_rsp)
; Calls function(argument) and returns false. While *recovery_rsp is nonzero, a jump to trap_recovery with RSP
; equal to that value makes trap_call return true.
trap_call:
	push_all CALLEE_SAVED, rdx
	mov	[rdx], rsp
	mov	rax, rdi
	mov	rdi, rsi
	call	rax
	xor	eax, eax
	jmp	trap_leave
trap_recovery:
	mov	eax, 1
trap_leave:
	mov	rdx, [rsp]
	mov	qword [rdx], 0
	pop_all	CALLEE_SAVED, rdx
	ret

; void resume_frame(const struct iret_frame *)
resume_frame:
	mov	rsp, rdi
	iretq

; u64 user_enter(a, b, c, d, function, const struct user_entry *)
; RSP0 is a multiple of 16, so the CPU pushes the IRET frame of VECTOR_USER_RETURN directly below it.
user_enter:
	push_all CALLEE_SAVED, rcx
	mov	rax, [r9 + IRET_FRAME_SIZE]
	mov	[rax], rsp
	mov	rsp, r9
	iretq

user_return:
	cld
	add	rsp, IRET_FRAME_SIZE
	pop_all	CALLEE_SAVED, rcx
	ret

; void call_on_stack(function, argument, u64 stack_top, u64 *old_rsp)
call_on_stack:
	push	rbp
	mov	rbp, rsp
	mov	[rcx], rsp
	mov	rsp, rdx
	mov	rax, rdi
	mov	rdi, rsi
	call	rax
	leave
	ret

; void load_segments(code, data)
load_segments:
	mov	ds, esi
	mov	es, esi
	mov	ss, esi
	pop	rax
	push	rdi
	push	rax
	o64 retf

; The STI shadow blocks interrupts until HLT, unless an NMI arrives between the two instructions. If an
; interrupt is then taken at halt_instruction, trap_dispatch skips the HLT.
halt_for_interrupt:
	sti
halt_instruction:
	hlt
	cli
	ret

%macro write_with_fixup 1
	mov	ecx, edi
	mov	eax, esi
	mov	rdx, rsi
	shr	rdx, 32
	%1
	mov	eax, 1
	ret
%endmacro

; After a #GP or #UD between fixup_start and fixup_end, trap_dispatch resumes execution at fixup_handler.
fixup_start:
rdmsr_safe:
	mov	qword [rsi], 0
	mov	ecx, edi
	rdmsr
	mov	[rsi], eax
	mov	[rsi + 4], edx
	mov	eax, 1
	ret
wrmsr_safe:
	write_with_fixup wrmsr
xsetbv_safe:
	write_with_fixup xsetbv
fixup_end:
fixup_handler:
	xor	eax, eax
	ret

section .workload progbits alloc exec nowrite

user_thunk:
	call	r8
	int	VECTOR_USER_RETURN
