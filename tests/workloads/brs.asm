; This code stops a BRS recording early. It accesses an MSR, so it is not registered as a workload.

%include "tests/workloads/workload.inc"

MSR_DBG_EXTN_CFG	equ 0xc000010f
BRSMEN			equ 1 << 2
BRS_ONES		equ 3 << 3
MSROFF_SHIFT		equ 16
MSROFF_MASK		equ 15

; brs_stop_after_records(max_iterations, records) polls until BRS has written `records` records, or for
; max_iterations iterations, and then clears BRSMEN. The only taken branch before that is the loop branch.
; Returns the remaining iterations.
	align	64, int3
MARK brs_stop_after_records
poll_record_count:	mov	ecx, MSR_DBG_EXTN_CFG
	rdmsr
	mov	r8d, eax
	shr	r8d, MSROFF_SHIFT
	and	r8d, MSROFF_MASK
	cmp	r8, rsi
	sbb	r8, r8			; R8 is -1 while MSROFF < records.
	dec	rdi
	test	rdi, r8
	lea	r9, [rdi + 1]		; The LEA prevents macro-fusion.
MARK brs_stop_loop_branch
	jnz	poll_record_count
	and	eax, ~BRSMEN
	or	eax, BRS_ONES
	wrmsr
	mov	rax, rdi
	ret
