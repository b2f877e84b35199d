; rand_switch implements switch (rand() % 20) with a jump table. fixed_switch has the same instructions but is
; predictable. RSI points to the generator's nonzero u64 state, which is written back so that consecutive runs
; differ. Both return the sum of the executed case numbers.

%include "tests/workloads/workload.inc"

CASES		equ 20
CASE_SIZE	equ 32

; %1 is the label prefix. %2 is the number of cases to which the upper 32 bits of RCX are scaled.
%macro SWITCH 2
	mov	r8, [rsi]
	lea	r9, [.table]
	mov	r10, 0x2545f4914f6cdd1d	; xorshift64*
	xor	eax, eax
MARK %1_loop
.loop:	mov	rcx, r8
	shr	rcx, 12
	xor	r8, rcx
	mov	rcx, r8
	shl	rcx, 25
	xor	r8, rcx
	mov	rcx, r8
	shr	rcx, 27
	xor	r8, rcx
	mov	rcx, r8
	imul	rcx, r10
	shr	rcx, 32
	imul	rcx, rcx, %2
	shr	rcx, 32
	movsxd	rcx, dword [r9 + 4 * rcx]
	add	rcx, r9
MARK %1_dispatch
	jmp	rcx

	align	CASE_SIZE, int3
MARK %1_cases
%assign case 0
%rep CASES
.case%[case]:
	add	rax, strict byte case
	jmp	strict near .next
	align	CASE_SIZE, int3
%assign case case + 1
%endrep

.next:	dec	rdi
MARK %1_again
	jnz	.loop
	mov	[rsi], r8
	ret

	align	4, int3
.table:
%assign case 0
%rep CASES
	dd	.case%[case] - .table
%assign case case + 1
%endrep

EACH instructions,	21
EACH branches,		3
EACH taken,		3
EACH conditional,	1
EACH loads,		1
%endmacro

WORKLOAD rand_switch, "a 20-way switch on a random number"
	SWITCH rand_switch, CASES
END_WORKLOAD

WORKLOAD fixed_switch, "the same instructions, always with the first case"
	SWITCH fixed_switch, 1
END_WORKLOAD
