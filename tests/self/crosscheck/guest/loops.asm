; These loops of the target program have known instruction counts. Each takes its iteration count in RDI.
default rel

%macro define_function 1
global %1:function (%1.end - %1)
align 64
%1:
%endmacro

section .text

; This macro defines a loop of ten instructions. The two copies differ only in their symbols.
%macro define_add_loop 1
define_function %1
	times 8 add rax, rdi
	dec rdi
	jnz %1
	ret
.end:
%endmacro

define_add_loop run_long_loop
define_add_loop run_short_loop

; This loop has ten instructions. Only the first accesses memory, and only the last branches.
define_function run_load_loop
	mov rax, [load_source]
	times 7 add rdx, rdi
	dec rdi
	jnz run_load_loop
	ret
.end:

; jump_N jumps to jump_N+1, and the last jumps to jump_0. JUMP_COUNT exceeds the depth of every LBR.
JUMP_COUNT equ 40

define_function run_jump_ring
	jmp jump_0
.end:

%assign index 0
%rep JUMP_COUNT
define_function jump_%[index]
%assign next index + 1
%if next < JUMP_COUNT
	jmp jump_%[next]
%else
	dec rdi
	jnz jump_0
	ret
%endif
.end:
%assign index next
%endrep

section .data
global load_source:data 8
align 64
load_source:	dq 1

section .note.GNU-stack noalloc noexec nowrite progbits
