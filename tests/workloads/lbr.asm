; This code emits a table of its own taken branches. tests/workloads/lbr.h describes the interface.

%include "tests/workloads/workload.inc"

; These values must match enum lbr_kind.
CONDITIONAL	equ 0
RELATIVE_CALL	equ 1
INDIRECT_CALL	equ 2
RETURN		equ 3
INDIRECT_JUMP	equ 4
RELATIVE_JUMP	equ 5

NESTED_CALL_DEPTH	equ 6

%macro TABLE_MARK 1
	section .data
	align	8, db 0
	MARK	%1
	section .workload
%endmacro

; Emits a struct branch_descriptor with the source, target, type and preceding exit branch.
%macro DESCRIBE_BRANCH 4
	section .data
	dq	%1, %2, %3, %4
	section .workload
%endmacro

; Emits an exit branch followed by a taken branch of type %1. The LEA prevents macro-fusion with the DEC.
; Padding of varying size exercises more address bits.
%macro BRANCH_BLOCK 1
	%assign next block + 1
	%assign is_call %1 == RELATIVE_CALL || %1 == INDIRECT_CALL
	%if is_call
		%xdefine target .return_stubs + block
	%else
		%xdefine target .block%[next]
	%endif
.block%[block]:
	dec	rdi
	lea	r8, [target]
%%exit:	jz	.out
%%branch:
	%if %1 == CONDITIONAL
		jnz	target
	%elif %1 == RELATIVE_JUMP
		jmp	target
	%elif %1 == INDIRECT_JUMP
		jmp	r8
	%elif %1 == RELATIVE_CALL
		call	target
	%else
		call	r8
	%endif
	DESCRIBE_BRANCH	%%branch, target, %1, %%exit
	%if is_call
		DESCRIBE_BRANCH	target, .block%[next], RETURN, 0
	%else
		times	1 + block * 7 % 23 int3
	%endif
	%assign block next
%endmacro

%macro BRANCH_BLOCKS 1-*
	%rep %0
		BRANCH_BLOCK %1
		%rotate 1
	%endrep
%endmacro

; The sequence has 41 branches, which is prime and exceeds the depth of most LBR stacks.
	align	64, int3
MARK branch_sequence_start
TABLE_MARK branch_sequence_table
branch_sequence:
%assign block 0
	BRANCH_BLOCKS CONDITIONAL, RELATIVE_CALL, INDIRECT_JUMP, RELATIVE_JUMP, INDIRECT_CALL, CONDITIONAL
	BRANCH_BLOCKS CONDITIONAL, INDIRECT_CALL, RELATIVE_JUMP, RELATIVE_CALL, RELATIVE_CALL, INDIRECT_JUMP
	BRANCH_BLOCKS RELATIVE_JUMP, CONDITIONAL, INDIRECT_JUMP, INDIRECT_JUMP, INDIRECT_CALL, RELATIVE_CALL
	BRANCH_BLOCKS RELATIVE_JUMP, RELATIVE_JUMP, INDIRECT_CALL, INDIRECT_CALL, CONDITIONAL, INDIRECT_JUMP
	BRANCH_BLOCKS RELATIVE_CALL, CONDITIONAL, RELATIVE_JUMP, INDIRECT_JUMP, CONDITIONAL, RELATIVE_JUMP
.block%[block]:
	jmp	branch_sequence
	DESCRIBE_BRANCH	.block%[block], branch_sequence, RELATIVE_JUMP, 0
TABLE_MARK branch_sequence_table_end

	align	64, int3
.return_stubs:
	times	block ret
.out:
MARK branch_sequence_exit
	ret
MARK branch_sequence_end

; Performs the struct msr_write at RSI.
%macro WRITE_DATA_MSR 0
	mov	ecx, [rsi]
	mov	eax, [rsi + 8]
	mov	edx, [rsi + 12]
	wrmsr
%endmacro

; Each level makes a call that returns, then calls the next.
	align	64, int3
MARK nested_calls_start
TABLE_MARK nested_calls_table
nested_calls:
%assign level 0
%rep NESTED_CALL_DEPTH
	%assign next level + 1
	call	.leaf
	lea	r8, [.level%[next]]
.call%[level]:
	%if level % 2
		call	r8
		DESCRIBE_BRANCH	.call%[level], .level%[next], INDIRECT_CALL, 0
	%else
		call	.level%[next]
		DESCRIBE_BRANCH	.call%[level], .level%[next], RELATIVE_CALL, 0
	%endif
	ret
.level%[next]:
	%assign level next
%endrep
	call	.leaf
	WRITE_DATA_MSR
	ret
.leaf:	ret
MARK nested_calls_end

MARK zero_length_call_start
	call	zero_length_call_target
MARK zero_length_call_target
	pop	rax
	WRITE_DATA_MSR
	ret
MARK zero_length_call_end
