; This code requires RTM, so it is not registered as a workload.

%include "tests/workloads/workload.inc"

; Runs RDI empty transactions. After an abort, it continues with the next transaction.
	align 64, int3
MARK transactions_start
run_transactions:
	xbegin	.next
	xend
.next:	dec	rdi
	jnz	run_transactions
	ret
MARK transactions_end
