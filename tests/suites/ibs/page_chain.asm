%include "tests/workloads/workload.inc"

CHAIN_PAGES	equ 512
PAGE_SIZE	equ 4096

; void page_chain(u64 iterations)
; Each iteration executes one jump in each of CHAIN_PAGES consecutive pages. Every page must start with this code,
; so it cannot run at its link address and is not a registered workload.
MARK page_chain
first_page:
	mov	ecx, CHAIN_PAGES
.next:	dec	ecx
	jnz	near .next + PAGE_SIZE
	dec	rdi
	jnz	near first_page - (CHAIN_PAGES - 1) * PAGE_SIZE
	ret
MARK page_chain_end
