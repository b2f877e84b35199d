; Defines the functions that exercise.c runs in ring 3, and its NMI entry stub.

default rel
extern on_nmi
global nmi_stub, add_arguments, get_current_ring, read_address, write_address, loop_forever, clobber_registers, use_vector_registers

section .text

nmi_stub:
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
	lea	rdi, [rsp + 9 * 8]
	call	on_nmi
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

section .workload progbits alloc exec nowrite

add_arguments:
	lea	rax, [rdi + rsi]
	add	rax, rdx
	add	rax, rcx
	ret

get_current_ring:
	mov	eax, cs
	and	eax, 3
	ret

read_address:
	mov	rax, [rdi]
	ret

write_address:
	mov	[rdi], rsi
	ret

loop_forever:
	jmp	loop_forever

clobber_registers:
	xor	eax, eax
	mov	gs, eax
	mov	fs, eax
	mov	ds, eax
	xor	ebx, ebx
	xor	ebp, ebp
	xor	r12d, r12d
	xor	r13d, r13d
	xor	r14d, r14d
	xor	r15d, r15d
	std
	mov	rax, rdi
	ret

use_vector_registers:
	movq	xmm1, rdi
	paddq	xmm1, xmm1
	movq	rax, xmm1
	ret
