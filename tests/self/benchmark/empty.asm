; This minimal EFI program only powers the machine off, and is the baseline for boot time.
; GNU-EFI's start-up code passes the system table in RSI.

RUNTIME_SERVICES	equ 0x58	; offset in the system table
RESET_SYSTEM		equ 0x68
EFI_RESET_SHUTDOWN	equ 2

section .text
global efi_main
efi_main:
	mov	rax, [rsi + RUNTIME_SERVICES]
	mov	ecx, EFI_RESET_SHUTDOWN
	xor	edx, edx
	xor	r8d, r8d
	xor	r9d, r9d
	sub	rsp, 40
	call	[rax + RESET_SYSTEM]

section .note.GNU-stack noalloc noexec nowrite progbits
