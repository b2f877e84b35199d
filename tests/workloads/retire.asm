; These workloads trigger the errata that cause AMD's retire events to overcount.

%include "tests/workloads/workload.inc"

; Both paths of each random branch have the same event counts. RSI points to the generator's u64 state.
WORKLOAD retire_mix, "every kind of near branch, with mispredictions of each kind that can have them"
	mov	r8, [rsi]
	mov	r9, 0x5851f42d4c957f2d	; Knuth's multiplier
	lea	r10, [.left]
	lea	r11, [.right]
.loop:	imul	r8, r9
	inc	r8
	bt	r8, 63
	jc	.set			; Exactly one of JC and JNC is taken.
	jnc	.chosen
.unreachable:	ud2
.set:	jnc	.unreachable
.chosen:
	mov	rax, r10
	bt	r8, 62
	cmovc	rax, r11
	jmp	rax
.left:	jmp	.call
	ud2
.right:	jmp	.call
	ud2
.call:	call	.skip_return_address
	ud2
.back:	dec	rdi
	jnz	.loop
	mov	[rsi], r8
	ret
.skip_return_address:
	add	qword [rsp], 2		; Skip the UD2 after the CALL.
	ret
EACH instructions,	15
EACH branches,		7
EACH taken,		6
EACH conditional,	3
EACH returns,		1
EACH loads,		2
EACH stores,		2
END_WORKLOAD

; RSI points to a u64, which other CPUs may share.
%macro ADD_LOOP 0-1
.loop:	%1 add	qword [rsi], 1
	dec	rdi
	jnz	.loop
	ret
EACH instructions,	3
EACH branches,		1
EACH taken,		1
EACH conditional,	1
EACH loads,		1
EACH stores,		1
%endmacro

WORKLOAD locked_add, "a locked addition to memory"
	ADD_LOOP lock
END_WORKLOAD

WORKLOAD plain_add, "the same addition without the lock"
	ADD_LOOP
END_WORKLOAD

WORKLOAD compare_branch, "a comparison and a conditional branch, which a CPU may fuse"
.loop:	dec	rdi
	cmp	rdi, 0
	jne	.loop
	ret
EACH instructions,	3
EACH branches,		1
EACH taken,		1
EACH conditional,	1
END_WORKLOAD
