; This loop calls a user's workload file. Its state is on the stack, because the file may clobber every
; register except RSP.

%include "tests/workloads/workload.inc"

; own_code_loop(iterations, data, code) calls code(data, remaining_iterations) with the stack aligned to 16
; bytes. It returns its own address, which lets the caller detect code that exited through INT 0x80.
	align	64, int3
MARK own_code_loop
call_repeatedly:	push	rdx
	push	rsi
	push	rdi
	lea	rax, [rsp + 8]
	and	rsp, -16
	push	rax
	push	rax
.loop:	mov	rax, [rsp]
	mov	rdi, [rax]
	mov	rsi, [rax - 8]
	call	[rax + 8]
	mov	rax, [rsp]
	dec	qword [rax - 8]
	jnz	.loop
	lea	rsp, [rax + 16]
	lea	rax, [call_repeatedly]
	ret

; This empty function measures the loop overhead, which is subtracted from the counts of the file.
MARK own_code_nothing
	ret
