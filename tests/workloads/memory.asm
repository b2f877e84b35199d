; These loops force cache or TLB misses.

%include "tests/workloads/workload.inc"

WALK_STEP	equ 4099	; An odd stride visits every page, and a large one defeats prefetching.

; RSI points to one cache line of data.
WORKLOAD cache_miss, "loads a line that was just flushed"
.loop:	clflush	[rsi]
	mfence
	lfence
	mov	rax, [rsi]
	lfence
	dec	rdi
	jnz	.loop
	ret
EACH instructions,	7
EACH branches,		1
EACH taken,		1
EACH conditional,	1
EACH loads,		1
END_WORKLOAD

; WALK_START loads the struct walk at RSI. WALK_NEXT computes the address of the next page in RAX.
%macro WALK_START 0
	mov	r8, [rsi]		; base
	mov	r9, [rsi + 8]		; mask of page numbers
	xor	ecx, ecx
%endmacro

%macro WALK_NEXT 0
	add	ecx, WALK_STEP
	and	ecx, r9d
	mov	eax, ecx
	shl	rax, 12
	add	rax, r8
%endmacro

WORKLOAD load_walk, "loads from a different page in each iteration"
	WALK_START
.loop:	WALK_NEXT
	mov	rax, [rax]
	dec	rdi
	jnz	.loop
	ret
EACH instructions,	8
EACH branches,		1
EACH taken,		1
EACH conditional,	1
EACH loads,		1
END_WORKLOAD

; Each page starts with a RET.
WORKLOAD call_walk, "calls a different page in each iteration"
	WALK_START
.loop:	WALK_NEXT
	call	rax
	dec	rdi
	jnz	.loop
	ret
EACH instructions,	9
EACH branches,		3
EACH taken,		3
EACH conditional,	1
EACH returns,		1
EACH loads,		1
EACH stores,		1
END_WORKLOAD
