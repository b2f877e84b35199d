; u64 window_call(u64 a, u64 b, const void *function, const struct window *window)

default rel
section .note.GNU-stack noalloc noexec nowrite progbits
section .text

struc msr_write
	.msr:	resq 1
	.low:	resd 1
	.high:	resd 1
endstruc

struc window
	.write_count: resq 1
	.open:	resb 32 * msr_write_size
	.close:	resb 32 * msr_write_size
endstruc

; Loads the WRMSR operands in ECX and EDX:EAX from the msr_write at %1.
%macro LOAD_MSR_WRITE 1
	mov	ecx, [%1 + msr_write.msr]
	mov	eax, [%1 + msr_write.low]
	mov	edx, [%1 + msr_write.high]
%endmacro

global window_call:function hidden
window_call:
	mov	r8, [rcx + window.write_count]
	test	r8, r8
	jnz	.gated
	jmp	rdx

.gated:	push	rbx
	push	rbp
	push	r12
	lea	r9, [rcx + window.open]
	mov	r10, rdx
	lea	rbx, [rcx + window.close]
	mov	rbp, r8

.open:	LOAD_MSR_WRITE	r9
	add	r9, msr_write_size
	dec	r8
	wrmsr				; WRMSR preserves ZF.
	jnz	.open

	call	r10
	mov	r12, rax

.close:	LOAD_MSR_WRITE	rbx
	wrmsr
	add	rbx, msr_write_size
	dec	rbp
	jnz	.close

	mov	rax, r12
	pop	r12
	pop	rbp
	pop	rbx
	ret
