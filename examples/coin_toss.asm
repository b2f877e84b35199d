; This example workload file has one conditional branch with a random direction.
;
;	nasm -f bin examples/coin_toss.asm -o coin_toss.bin
;	pmutest run workload=coin_toss.bin event=instructions,branches,branch-misses
;
; The file is one iteration. pmutest calls offset 0 in a loop, in ring 3, and subtracts the overhead of that
; loop, including the CALL and the RET, from the counts.
;
;	RDI	256 KiB of data, preserved between iterations: a nonzero random quadword, then zeros
;	RSI	iterations remaining in this batch, at least 1
;
; The code may clobber any register except RSP. It is mapped read-only and must be position-independent.

bits 64
default rel

	; Advance the xorshift generator, which takes 11 instructions.
	mov	rax, [rdi]
	mov	rcx, rax
	shl	rcx, 13
	xor	rax, rcx
	mov	rcx, rax
	shr	rcx, 7
	xor	rax, rcx
	mov	rcx, rax
	shl	rcx, 17
	xor	rax, rcx
	mov	[rdi], rax

	; The direction is random, so about 50% of these branches are mispredicted.
	test	rax, rax
	js	.tails
	inc	qword [rdi + 8]		; heads
	ret
.tails:	inc	qword [rdi + 16]
	ret

; An iteration has 14 instructions, 1 branch and about 0.5 mispredictions. To check these counts, add
;
;	expect=instructions:14,branches:1,branch-misses:0.45..0.55
