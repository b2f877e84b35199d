; These loops export the addresses of their instructions, so a test can identify the instruction in a precise
; sample or branch record. A LEA precedes each marked conditional branch to prevent macro-fusion.

%include "tests/workloads/workload.inc"

INDEXED_LOADS	equ 128
RING_SLOTS	equ 24
SLOT_SIZE	equ 64
SLOT_FILLERS	equ 6
LINE_DISTANCE	equ 2 * 4096 + 5 * 64	; A different page and cache set defeat the prefetchers.

; Load n is 6 bytes long and reads doubleword n. RSI points to 512 bytes of data.
WORKLOAD indexed_loads, "128 loads, each from an address of its own"
.loop:
%assign n 0
%rep INDEXED_LOADS
	mov	eax, [dword rsi + 4 * n]
%assign n n + 1
%endrep
	dec	rdi
	jnz	.loop
	ret
EACH instructions,	INDEXED_LOADS + 2
EACH branches,		1
EACH taken,		1
EACH conditional,	1
EACH loads,		INDEXED_LOADS
END_WORKLOAD

; An access of n bytes uses offset 65 * n, so no load depends on a store. RSI points to 2 KiB of data, aligned
; to 16 bytes.
WORKLOAD widths, "loads and stores of each width"
.loop:
MARK widths_load_1
	movzx	eax, byte [rsi + 65]
MARK widths_store_2
	mov	[rsi + 65 * 2], di
MARK widths_load_4
	mov	eax, [rsi + 65 * 4]
MARK widths_no_access
	lea	rdx, [rsi + 1]
MARK widths_store_8
	mov	[rsi + 65 * 8], rdi
MARK widths_load_16
	movaps	xmm0, [rsi + 65 * 16]
	dec	rdi
	jnz	.loop
	ret
EACH instructions,	8
EACH branches,		1
EACH taken,		1
EACH conditional,	1
EACH loads,		3
EACH stores,		2
END_WORKLOAD

; RSI points to five pages of data.
WORKLOAD flushed_lines, "a load and a prefetch that miss every cache, and a load that hits"
.loop:	clflush	[rsi]
	clflush	[rsi + LINE_DISTANCE]
	mfence
	lfence
MARK flushed_lines_miss
	mov	rax, [rsi]
MARK flushed_lines_prefetch
	prefetcht0 [rsi + LINE_DISTANCE]
	lfence
MARK flushed_lines_hit
	mov	rax, [rsi + 2 * LINE_DISTANCE]
MARK flushed_lines_no_access
	lea	rdx, [rsi + 1]
	dec	rdi
	jnz	.loop
	ret
EACH instructions,	11
EACH branches,		1
EACH taken,		1
EACH conditional,	1
EACH loads,		2
END_WORKLOAD

WORKLOAD flushed_code, "calls a line of code that was just flushed"
.loop:	clflush	[.leaf]
	mfence
	lfence
	call	.leaf
	dec	rdi
	jnz	.loop
	ret
	times	4 * SLOT_SIZE int3
	align	SLOT_SIZE, int3
.leaf:	ret
EACH instructions,	7
EACH branches,		3
EACH taken,		3
EACH conditional,	1
EACH returns,		1
EACH loads,		1
EACH stores,		1
END_WORKLOAD

; The target of each taken branch is an exported label.
WORKLOAD branch_kinds, "one near branch of each kind"
	lea	r8, [.indirect_target]
.loop:
MARK branch_kinds_top
	test	rdi, rdi
MARK branch_kinds_no_branch
	lea	rdx, [rdx + 1]
MARK branch_kinds_not_taken
	jz	.unreachable
MARK branch_kinds_taken
	jnz	.taken
.unreachable:	ud2
.taken:
MARK branch_kinds_call
	call	.leaf
MARK branch_kinds_jump
	jmp	.jump_target
.leaf:
MARK branch_kinds_return
	ret
.jump_target:
MARK branch_kinds_indirect
	jmp	r8
	ud2
.indirect_target:
MARK branch_kinds_landing
	dec	rdi
MARK branch_kinds_again
	jnz	.loop
	ret
EACH instructions,	10
EACH branches,		7
EACH taken,		6
EACH conditional,	3
EACH returns,		1
EACH loads,		1
EACH stores,		1
END_WORKLOAD

; Each slot jumps to the start of the next. The code is position-independent. It exceeds the capacity of a
; loop buffer, which would suppress instruction fetches.
WORKLOAD jump_ring, "a ring of 24 jumps, each in a cache line of its own"
.loop:
%rep RING_SLOTS - 1
	times	SLOT_FILLERS lea eax, [rax + 1]
	jmp	short $ + SLOT_SIZE - 3 * SLOT_FILLERS
	align	SLOT_SIZE, int3
%endrep
	dec	rdi
	times	SLOT_FILLERS - 1 lea eax, [rax + 1]
	jnz	.loop
	ret
EACH instructions,	RING_SLOTS * (SLOT_FILLERS + 1)
EACH branches,		RING_SLOTS
EACH taken,		RING_SLOTS
EACH conditional,	1
END_WORKLOAD

WORKLOAD straight, "512 instructions to each branch"
.loop:	dec	rdi
	times 510 lea eax, [rax + 1]
	jnz	.loop
	ret
EACH instructions,	512
EACH branches,		1
EACH taken,		1
EACH conditional,	1
END_WORKLOAD
