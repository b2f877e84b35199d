; Boot code for the MBR of the USB image. Only a legacy BIOS or a CSM runs it: it prints that pmutest needs
; UEFI, then executes INT 18h, so that the BIOS tries its next boot device.

LOAD_ADDRESS	equ 0x7c00
BOOT_CODE_SIZE	equ 440
VIDEO_SERVICE	equ 0x10
TELETYPE_OUTPUT	equ 0x0e
PAGE_0_GRAY	equ 0x0007
BOOT_FAILURE	equ 0x18

	bits 16
	org LOAD_ADDRESS

; CS:IP is 0000:7c00 or 07c0:0000, depending on the BIOS, so all jumps are relative. The first instruction
; is not a jump: firmware that probes sector 0 for a FAT boot sector must not find one.
	xor ax, ax
	mov ds, ax
	cld
	mov si, message
print_character:
	lodsb
	test al, al
	jz return_to_bios
	mov ah, TELETYPE_OUTPUT
	mov bx, PAGE_0_GRAY
	int VIDEO_SERVICE
	jmp print_character

return_to_bios:
	int BOOT_FAILURE
halt:
	hlt
	jmp halt

message:
	db "pmutest needs UEFI boot, but this is a legacy BIOS (CSM) boot.", 13, 10
	db "Select the UEFI entry for this drive in the firmware's boot menu.", 13, 10, 0

	times BOOT_CODE_SIZE - ($ - $$) db 0
