; The NMI entry stub saves only the caller-saved general registers, because the kernel's C code uses no vector
; registers.

default rel
section .note.GNU-stack noalloc noexec nowrite progbits
section .text

extern nmi_dispatch
global nmi_entry:function hidden

SAVED_REGISTER_COUNT equ 9	; With the 5 words of the IRET frame, this aligns RSP to 16 bytes.

nmi_entry:
	push	rax
	push	rcx
	push	rdx
	push	rsi
	push	rdi
	push	r8
	push	r9
	push	r10
	push	r11
	cld
	lea	rdi, [rsp + 8 * SAVED_REGISTER_COUNT]
	call	nmi_dispatch
	pop	r11
	pop	r10
	pop	r9
	pop	r8
	pop	rdi
	pop	rsi
	pop	rdx
	pop	rcx
	pop	rax
	iretq
