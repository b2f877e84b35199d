%include "tests/workloads/workload.inc"

; u64 rdpmc_in_ring3(u32 index)
MARK rdpmc_in_ring3
	mov	ecx, edi
	rdpmc
	shl	rdx, 32
	or	rax, rdx
	ret
