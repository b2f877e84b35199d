; These loops have exactly known event counts. None uses a LOCK prefix or a string instruction, or faults.

%include "tests/workloads/workload.inc"

WORKLOAD countdown, "a decrement and a conditional branch"
.loop:	dec	rdi
	jnz	.loop
	ret
EACH instructions,	2
EACH branches,		1
EACH taken,		1
EACH conditional,	1
END_WORKLOAD

; Each event has a different count, which detects a counter that counts the wrong event. RSI points to 16
; bytes of data.
WORKLOAD mixed, "every kind of near branch, with loads and a store"
	lea	r8, [.leaf]
	lea	r9, [.indirect_target]
.loop:	mov	rax, [rsi]
	mov	[rsi + 8], rax
	test	rdi, rdi
	jz	.unreachable			; not taken
	js	.unreachable			; not taken
	jnz	.taken
.unreachable:	ud2
.taken:	call	.leaf
	call	r8
	jmp	.jump_target
	ud2
.jump_target:
	jmp	r9
	ud2
.indirect_target:
	dec	rdi
	jnz	.loop
.leaf:	ret
EACH instructions,	14
EACH branches,		10
EACH taken,		8
EACH conditional,	4
EACH returns,		2
EACH loads,		3		; one MOV and two RETs
EACH stores,		3		; one MOV and two CALLs
END_WORKLOAD

; Only aligned MOVs access memory, because CPU models differ on whether CALL and RET count as stores and
; loads. RSI points to 40 bytes of data.
WORKLOAD moves, "three loads and two stores"
.loop:	mov	rax, [rsi]
	mov	rcx, [rsi + 8]
	mov	rdx, [rsi + 16]
	mov	[rsi + 24], rax
	mov	[rsi + 32], rcx
	dec	rdi
	jnz	.loop
	ret
EACH instructions,	7
EACH branches,		1
EACH taken,		1
EACH conditional,	1
EACH loads,		3
EACH stores,		2
END_WORKLOAD

; CPU models differ on whether a far transfer also counts as a taken branch or a return, so use this workload
; only for far_transfers.
WORKLOAD far_return, "a far return to the same segment"
	mov	eax, cs
	lea	rdx, [.back]
.loop:	push	rax
	push	rdx
	retfq
.back:	dec	rdi
	jnz	.loop
	ret
EACH instructions,	5
EACH branches,		2
EACH conditional,	1
EACH far_transfers,	1
END_WORKLOAD

; Four independent operations on four floats each can exceed the per-cycle increment limit of an unmerged AMD
; counter.
WORKLOAD flops, "packed additions and multiplications"
	xorps	xmm0, xmm0
	xorps	xmm1, xmm1
	xorps	xmm2, xmm2
	xorps	xmm3, xmm3
	xorps	xmm4, xmm4
.loop:	addps	xmm0, xmm4
	addps	xmm1, xmm4
	mulps	xmm2, xmm4
	mulps	xmm3, xmm4
	dec	rdi
	jnz	.loop
	ret
EACH instructions,	6
EACH branches,		1
EACH taken,		1
EACH conditional,	1
EACH flops,		16
END_WORKLOAD

; Each IMUL depends on the previous one, and has a latency of at least three cycles on every x86-64 CPU.
WORKLOAD chain, "eight dependent multiplications"
	mov	rax, rdi
	or	rax, 3
.loop:	times 8 imul rax, rax
	dec	rdi
	jnz	.loop
	ret
EACH instructions,	10
EACH branches,		1
EACH taken,		1
EACH conditional,	1
END_WORKLOAD

; The loop ends early when an NMI handler writes a nonzero value to the quadword at RSI.
WORKLOAD poll, "spins until a word is set"
.loop:	cmp	qword [rsi], 0
	jnz	.done
	dec	rdi
	jnz	.loop
.done:	ret
EACH instructions,	4
EACH branches,		2
EACH taken,		1
EACH conditional,	2
EACH loads,		1
END_WORKLOAD
