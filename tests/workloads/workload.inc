; Declares a workload for measure/workload.h:
;
;	WORKLOAD countdown, "the shortest loop"
;	.loop:	dec	rdi
;		jnz	.loop
;		ret
;	EACH instructions, 2
;	EACH branches, 1
;	END_WORKLOAD
;
; This defines `const struct workload countdown_workload` for C. The code receives the iteration count in RDI
; and its data pointer in RSI. It may run in ring 3, so its tables must also be in the .workload section. EACH
; declares an event's count per iteration. The count of an omitted event is 0.

default rel

section .note.GNU-stack noalloc noexec nowrite progbits
section workload_registry progbits alloc noexec write align=8
section .workload progbits alloc exec nowrite align=64

; The order must match enum event_id.
%define KNOWN_EVENTS instructions, branches, taken, conditional, returns, far_transfers, loads, stores, flops

%macro EACH 2
	%assign each_%1 %2
%endmacro

%macro clear_counts 1-*
	%rep %0
		EACH %1, 0
		%rotate 1
	%endrep
%endmacro

%macro emit_counts 1-*
	%rep %0
		dq each_%1
		%rotate 1
	%endrep
%endmacro

%macro WORKLOAD 2
	%xdefine workload_name %1
	%xdefine workload_summary %2
	clear_counts KNOWN_EVENTS
	section .workload
	align 64, int3
%1:
%endmacro

; Exports the current address to C as `extern const u8 NAME[]`, without ending the scope of local labels.
%macro MARK 1
	global %1:data hidden
	%1 equ $
%endmacro

%macro END_WORKLOAD 0
%%end:
	section .rodata
%%name:		db %str(workload_name), 0
%%summary:	db workload_summary, 0

	section .data
	align 8, db 0
	global %[workload_name]_workload:data hidden
%[workload_name]_workload:
	dq %%name, %%summary, workload_name, %%end
	emit_counts KNOWN_EVENTS

	section workload_registry
	dq %[workload_name]_workload
	section .workload
%endmacro
