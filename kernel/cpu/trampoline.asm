; Switches an AP from real mode after its SIPI to long mode, then to its own stack.

default rel
extern page_root, start_slots, start_slot_count, xapic_registers, smp_cpu_main
global trampoline, trampoline_end, trampoline_exit

KERNEL_CS	equ 0x08
KERNEL_DS	equ 0x10
CR0_PE		equ 1 << 0
CR0_PG		equ 1 << 31
MSR_EFER	equ 0xc0000080
MSR_APIC_BASE	equ 0x1b
APIC_BASE_X2APIC equ 1 << 10
APIC_BASE_ENABLE equ 1 << 11
MSR_X2APIC_ID	equ 0x802
APIC_ID		equ 0x20
START_SLOT_SIZE	equ 16

%define get_offset(label) (label - trampoline)

; smp_start.c copies the code up to trampoline_end to a page below 1 MiB, and fills in struct
; trampoline_header.
section .rodata
align 16
bits 16
trampoline:
	jmp	short .real_mode
	dd	0
.gdt_limit:
	dw	.gdt_end - .gdt - 1
.gdt_base:
	dd	get_offset(.gdt)
.long_mode_address:
	dd	get_offset(.long_mode)
	dd	KERNEL_CS
.cr3:	dd	0
.cr4:	dd	0
.efer:	dd	0
.exit:	dq	0

.gdt:	dq	0
	dq	0x00af9b000000ffff	; 64-bit code; marked accessed, so the CPU does not write here
	dq	0x00cf93000000ffff	; data
.gdt_end:

.real_mode:
	cli
	mov	ax, cs
	mov	ds, ax
	o32 lgdt [get_offset(.gdt_limit)]
	mov	eax, [get_offset(.cr4)]
	mov	cr4, eax
	mov	eax, [get_offset(.cr3)]
	mov	cr3, eax
	mov	ecx, MSR_EFER
	rdmsr
	or	eax, [get_offset(.efer)]
	wrmsr
	mov	eax, CR0_PE | CR0_PG
	mov	cr0, eax
	jmp	far dword [get_offset(.long_mode_address)]

bits 64
.long_mode:
	mov	eax, KERNEL_DS
	mov	ds, eax
	mov	ss, eax
	jmp	[.exit]
trampoline_end:

; APs execute this code concurrently and in any order, so each looks up its stack by its APIC id.
section .text
trampoline_exit:
	mov	rax, [page_root]
	mov	cr3, rax
	mov	rax, [xapic_registers]
	test	rax, rax
	jz	.x2apic
	mov	eax, [rax + APIC_ID]
	shr	eax, 24
	jmp	.search
.x2apic:
	mov	ecx, MSR_APIC_BASE
	rdmsr
	or	eax, APIC_BASE_ENABLE | APIC_BASE_X2APIC
	wrmsr
	mov	ecx, MSR_X2APIC_ID
	rdmsr
.search:
	mov	rsi, [start_slots]
	mov	ecx, [start_slot_count]
.next:	cmp	eax, [rsi]
	je	.found
	add	rsi, START_SLOT_SIZE
	loop	.next
.unlisted:
	hlt
	jmp	.unlisted
.found:	mov	rsp, [rsi + 8]
	call	smp_cpu_main
