; Embeds the image that quirks.c starts, and implements the helpers that need assembly.

default rel
global payload, payload_end, enter_five_level_paging, call_with_stack

CR0_PG_BIT	equ 31
CR4_LA57_BIT	equ 12
OVMF_CS32	equ 0x10

section .rodata
payload:
	incbin	PAYLOAD
payload_end:

section .text

; void enter_five_levels(u32 root)
; CR4.LA57 can change only while paging is disabled, and paging can be disabled only from 32-bit code.
enter_five_level_paging:
	pushfq
	cli
	push	rbx
	push	rbp
	mov	eax, cs
	push	rax
	lea	rax, [.long_mode]
	mov	ebx, eax
	push	OVMF_CS32
	lea	rax, [.compatibility]
	push	rax
	o64 retf
bits 32
.compatibility:
	mov	eax, cr0
	btr	eax, CR0_PG_BIT
	mov	cr0, eax
	mov	edx, cr4
	bts	edx, CR4_LA57_BIT
	mov	cr4, edx
	mov	cr3, edi
	bts	eax, CR0_PG_BIT
	mov	cr0, eax
	push	dword [esp]
	push	ebx
	retf
bits 64
.long_mode:
	pop	rax
	pop	rbp
	pop	rbx
	popfq
	ret

; void call_with_stack(void (*function)(void), u64 stack_top), for a function that does not return
call_with_stack:
	mov	rsp, rsi
	call	rdi
