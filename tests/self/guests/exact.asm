; This ROM for QEMU's -bios option checks the model's engine on an AMD profile, with no firmware and no kernel.
; It prints lines of name=value on port 0xe9, in decimal, and exits through isa-debug-exit.

ITERATIONS	equ 1000
NMIS		equ 3000
ROM		equ 0xf0000		; alias of the ROM below 1 MiB
RAM		equ 0x10000		; address of the copy that executes
PML4		equ 0x1000
PDPT		equ 0x2000
IDT		equ 0x3000
STACK		equ 0x9000
UNMAPPED	equ 0x40000000
BUFFER		equ 0x1000000
APIC		equ 0xfee00000
APIC_BASE	equ 0x1b
APIC_BSP	equ 1 << 8
APIC_X2		equ 1 << 10
APIC_ON		equ 1 << 11
APIC_VERSION	equ 0x30
APIC_SPIV	equ 0xf0
APIC_LVTPC	equ 0x340
LVT_NMI		equ 0x400
PERF_CTL	equ 0xc0010200
PERF_CTR	equ 0xc0010201
COUNT		equ 3 << 16 | 1 << 22
INTERRUPT	equ 1 << 20
INSTRUCTIONS	equ 0xc0
BRANCHES	equ 0xc2
MISPREDICTS	equ 0xc3
TAKEN		equ 0xc4
FAR_TRANSFERS	equ 0xc6
LOADS		equ 0x0129
L2_MISSES	equ 0x0864
CODE64		equ 8

; The variables are outside the code pages, so that writing them invalidates no translation.
nmi_count	equ 0x4000
mismatch_count	equ 0x4008
boundary_mask	equ 0x4010		; bitmap of the instruction boundaries in `steps` that took an NMI
resume_address	equ 0x4018		; address at which an exception handler resumes

	org RAM
	bits 16
start:	mov ax, ROM >> 4
	mov ds, ax
	mov ax, RAM >> 4
	mov es, ax
	xor si, si
	xor di, di
	mov cx, 0x4000
	rep movsd
	xor ax, ax
	mov es, ax
	mov dword [es:PML4], PDPT | 3
	mov dword [es:PDPT], 0x83
	mov dword [es:PDPT + 3 * 8], 0xc0000083
	lgdt [gdtr - RAM]
	mov eax, PML4
	mov cr3, eax
	mov eax, 1 << 5			; PAE
	mov cr4, eax
	mov ecx, 0xc0000080		; EFER
	mov eax, 1 << 8			; LME
	xor edx, edx
	wrmsr
	mov eax, 0x80000011		; PG, ET, PE
	mov cr0, eax
	jmp dword CODE64:main

gdt:	dq 0, 0x00209b0000000000
gdtr:	dw 15
	dd gdt
idtr:	dw 16 * 16 - 1
	dq IDT

	bits 64
	default abs

%macro set_gate 2
	mov rax, 0x8e00 << 32 | CODE64 << 16 | (RAM >> 16) << 48 | (%2 - $$)
	mov [IDT + 16 * %1], rax
%endmacro

%macro write_msr 2
	mov ecx, %1
	mov rax, %2
	mov rdx, rax
	shr rdx, 32
	wrmsr
%endmacro

%macro print_result 1
	call print_value
	db %1, '=', 0
%endmacro

; Prints the increase of event %2 when workload %3 runs ITERATIONS more iterations, under the name %1.
%macro print_slope 3
	mov r14, %2
	mov r15, %3
	call measure_slope
	print_result %1
%endmacro

main:	mov esp, STACK
	set_gate 2, on_nmi
	set_gate 3, on_int3
	set_gate 6, on_fault
	set_gate 13, on_fault_with_code
	set_gate 14, on_fault_with_code
	lidt [idtr]
	mov r13d, APIC
	mov dword [r13 + APIC_SPIV], 0x1ff
	mov dword [r13 + APIC_LVTPC], LVT_NMI

	mov eax, 7
	xor ecx, ecx
	cpuid
	bt ebx, 11			; RTM
	jc test_transaction

	print_slope 'plain', INSTRUCTIONS, plain
	print_slope 'page_fault', INSTRUCTIONS, page_fault
	print_slope 'page_fault_far', FAR_TRANSFERS, page_fault
	print_slope 'page_fault_loads', LOADS, page_fault
	print_slope 'fault_in_loop', INSTRUCTIONS, fault_in_loop
	print_slope 'bad_opcode', INSTRUCTIONS, bad_opcode
	print_slope 'bad_msr', INSTRUCTIONS, bad_msr
	print_slope 'breakpoint', INSTRUCTIONS, breakpoint
	print_slope 'breakpoint_branches', BRANCHES, breakpoint
	print_slope 'emulated', INSTRUCTIONS, emulated
	print_slope 'device', INSTRUCTIONS, device
	print_slope 'string', INSTRUCTIONS, string
	print_slope 'page_crossing', INSTRUCTIONS, page_crossing
	print_slope 'self_modifying', INSTRUCTIONS, self_modifying
	print_slope 'branch_to_next', TAKEN, branch_to_next
	print_slope 'flushed_misses', L2_MISSES, flushed
	print_slope 'pattern_mispredicts', MISPREDICTS, pattern
	call sample_with_nmis
	mov rax, [nmi_count]
	print_result 'nmis'
	mov rax, [mismatch_count]
	print_result 'wrong'
	popcnt rax, [boundary_mask]
	print_result 'places'
	call test_apic_modes
	print_result 'refused_modes'
	out 0xf4, al

; On an Intel CPU with TSX, only this test runs. XBEGIN is in the middle of a block, with live flags.
test_transaction:
	mov eax, 5
	mov ebx, 6
	cmp eax, ebx
	xbegin .aborted
	mov ebx, 1000
.aborted:
	adc eax, ebx			; 0 + 6 + 1
	xabort 9
	xtest
	setz bl
	add eax, ebx
	print_result 'aborted'
	out 0xf4, al

; Writes the mode %2 to APIC_BASE. If that raises #GP, appends the step number %1 to R8 as a decimal digit.
%macro try_apic_mode 2
	mov qword [resume_address], %%faulted
	write_msr APIC_BASE, APIC | APIC_BSP | %2
	jmp %%done
%%faulted:
	imul r8, 10
	add r8, %1
%%done:
%endmacro

test_apic_modes:
	xor r8d, r8d
	try_apic_mode 1, APIC_ON | APIC_X2
	try_apic_mode 2, APIC_ON		; x2APIC to xAPIC is an invalid transition.
	try_apic_mode 3, 0
	try_apic_mode 4, APIC_X2		; x2APIC mode requires the enable bit.
	try_apic_mode 5, APIC_ON
	try_apic_mode 6, APIC_ON | APIC_X2
	mov rax, r8
	ret

; Each workload runs RBP iterations. An exception counts as an instruction, and its handler has three or four.

plain:	dec rbp
	jnz plain
	ret

page_fault:				; 2 + 1 + 4 + 2, with one load here and two in the handler
	mov qword [resume_address], .next
	mov rax, [nmi_count]
	mov rax, [UNMAPPED]
	times 5 nop
.next:	dec rbp
	jnz page_fault
	ret

fault_in_loop:				; 2 + 5 * 5000 + 2 + 1 + 4 + 3 per 100 iterations
	mov qword [resume_address], .next
	mov esi, UNMAPPED - 5000 * 8
.load:	call .one
	jmp .load
.one:	add esi, 8
	mov rax, [rsi - 8]
	ret
.next:	pop rax
	sub rbp, 100
	jnz fault_in_loop
	ret

bad_opcode:				; 1 + 1 + 3 + 2
	mov qword [resume_address], .next
	ud2
.next:	dec rbp
	jnz bad_opcode
	ret

bad_msr:				; 2 + 1 + 4 + 2
	mov qword [resume_address], .next
	mov ecx, PERF_CTL + 2 * 6
	rdmsr
	times 5 nop
.next:	dec rbp
	jnz bad_msr
	ret

breakpoint:				; 4, of which 3 branch
	int3
	dec rbp
	jnz breakpoint
	ret

emulated:				; 9, emulated by the model or by QEMU
	xor eax, eax
	cpuid
	rdtsc
	xor ecx, ecx
	rdpmc
	mov ecx, 0xc0000080
	rdmsr
	dec rbp
	jnz emulated
	ret

device:	nop				; 5; later versions of QEMU end the block at the access
	mov eax, [r13 + APIC_VERSION]
	nop
	dec rbp
	jnz device
	ret

string:	mov edi, BUFFER			; 5
	mov ecx, 70
	rep stosb
	dec rbp
	jnz string
	ret

branch_to_next:				; 2 taken
	xor eax, eax
	jz $ + 2
	jnz $ + 2
	dec rbp
	jnz branch_to_next
	ret

flushed:				; 1 miss
	mov esi, BUFFER
	clflush [rsi + 64]
	mov rax, [rsi + 64]
	mov rax, [rsi + 72]
	dec rbp
	jnz flushed
	ret

pattern:				; no mispredictions after training
	test ebp, 3
	jz .skip
	nop
.skip:	dec rbp
	jnz pattern
	ret

measure_workload:
	write_msr PERF_CTR, 0
	lea rax, [r14 + COUNT]
	write_msr PERF_CTL, rax
	call r15
	write_msr PERF_CTL, 0
	mov ecx, PERF_CTR
	rdmsr
	ret

; Returns the minimum count of 3 runs in R10, because an SMI can only increase a count.
measure_minimum:
	mov r10d, -1
	mov r11d, 3
.again:	mov rbp, r9
	call measure_workload
	cmp rax, r10
	cmovb r10, rax
	dec r11d
	jnz .again
	ret

measure_slope:
	mov r9d, ITERATIONS
	call measure_minimum
	mov r12, r10
	mov r9d, 2 * ITERATIONS
	call measure_minimum
	mov rax, r10
	sub rax, r12
	ret

; Each step overwrites the previous step's register and flags, so QEMU need not store them inside a block.
STEPS		equ 31
STEP_BYTES	equ 8
sample_with_nmis:
	mov r8d, 300 * NMIS		; iteration limit, in case the NMIs stop
	write_msr PERF_CTR, -50
	write_msr PERF_CTL, INSTRUCTIONS | COUNT | INTERRUPT
steps:
%assign step 1
%rep STEPS
	mov ebx, step
	cmp ebx, 16 + 15 * (step % 2)
%assign step step + 1
%endrep
	dec r8d
	jz .done
	cmp qword [nmi_count], NMIS
	jb steps
.done:	write_msr PERF_CTL, 0
	ret

on_nmi:	push rax
	push rcx
	push rdx
	write_msr PERF_CTL, 0
	mov rax, [rsp + 24]
	sub rax, steps + 5		; first address at which RBX is known
	cmp rax, STEPS * STEP_BYTES - 5
	jae .rearm
	mov ecx, eax
	shr ecx, 3
	inc ecx				; step number
	lea edx, [rcx * 2]
	test al, STEP_BYTES - 1
	setnz al
	or dl, al
	bts [boundary_mask], rdx
	cmp rbx, rcx
	jne .mismatch
	test al, al			; After the CMP, the flags are also known.
	jz .rearm
	and ecx, 1
	imul ecx, 15
	add ecx, 16
	cmp ebx, ecx
	pushfq
	pop rax
	xor rax, [rsp + 40]
	test eax, 0x8d5			; OF, SF, ZF, AF, PF, CF
	jz .rearm
.mismatch:	inc qword [mismatch_count]
.rearm:	inc qword [nmi_count]
	cmp qword [nmi_count], NMIS
	jae .done
	write_msr PERF_CTR, -50
	write_msr PERF_CTL, INSTRUCTIONS | COUNT | INTERRUPT
.done:	pop rdx
	pop rcx
	pop rax
	iretq

on_fault_with_code:
	add rsp, 8
on_fault:
	mov rax, [resume_address]
	mov [rsp], rax
on_int3:
	iretq

; Prints the text that follows the call, then RAX.
print_value:
	pop rsi
	push rax
.text:	lodsb
	test al, al
	jz .number
	out 0xe9, al
	jmp .text
.number:
	pop rax
	push rsi
	push 10
	mov ecx, 10
.digit:	xor edx, edx
	div rcx
	add edx, '0'
	push rdx
	test rax, rax
	jnz .digit
.out:	pop rax
	out 0xe9, al
	cmp al, 10
	jne .out
	ret

	times 0x1000 - 4 - ($ - $$) db 0
page_crossing:				; 5
	nop
	nop
	mov eax, 1
	dec rbp
	jnz page_crossing
	ret

	align 0x1000
self_modifying:				; 5
	nop
	mov [.patch + 1], bpl
.patch:	mov al, 0
	dec rbp
	jnz self_modifying
	ret

	times 0xfff0 - ($ - $$) db 0
	bits 16
	jmp ROM >> 4:0
	times 0x10000 - ($ - $$) db 0
