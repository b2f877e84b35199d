; Each loop runs one trigger of an Intel erratum per iteration. tests/suites/errata/intel_triggers.c declares
; their event counts.

%include "tests/workloads/workload.inc"

; Runs RDI calls whose target is their return address.
	align 64, int3
MARK call_next_start
run_call_next:
	call	.next
.next:	pop	rax
	dec	rdi
	jnz	run_call_next
	ret
MARK call_next_end

; Runs RDI interrupt returns that do not change the ring.
	align 64, int3
MARK interrupt_return_start
run_interrupt_return:
	mov	ecx, ss
	mov	edx, cs
	mov	rsi, rsp
	lea	rax, [.next]
.loop:	push	rcx
	push	rsi
	pushfq
	push	rdx
	push	rax
	iretq
.next:	dec	rdi
	jnz	.loop
	ret
MARK interrupt_return_end

; Runs RDI string stores of 128 bytes, a length that permits a fast-string operation, to the buffer at RSI.
	align 64, int3
MARK string_store_start
run_string_store:
	mov	rdx, rdi
	xor	eax, eax
.loop:	mov	rdi, rsi
	mov	ecx, 16
	rep stosq
	dec	rdx
	jnz	.loop
	ret
MARK string_store_end
