/*
 * Links the image as an ELF shared object, which objcopy converts to PE. Each section is page-aligned, and
 * none is both writable and executable. The first page is reserved for the PE headers.
 */
OUTPUT_FORMAT("elf64-x86-64")
ENTRY(_start)

/*
 * Since GNU-EFI 3.0.18 the start-up code calls _entry, which in libefi only runs constructors before
 * efi_main.
 */
PROVIDE(_entry = DEFINED(efi_main) ? efi_main : 0);

SECTIONS
{
	. = 0;
	ImageBase = .;
	image_start = .;

	. = 4K;
	.text : {
		text_start = .;
		*(.text .text.*)
	}

	/* This is the only section that ring 3 can read or execute. */
	.workload ALIGN(4K) : {
		workload_start = .;
		*(.workload .workload.*)
	}

	.rodata ALIGN(4K) : {
		rodata_start = .;
		*(.rodata .rodata.*)
	}

	/* GNU-EFI's start-up code finds the relocations through .dynamic, and applies them. */
	.dynamic ALIGN(4K) : { *(.dynamic) }
	.rela ALIGN(4K) : { *(.rela*) }

	/* GNU-EFI's empty PE relocation block tells the firmware that the image is relocatable. */
	.reloc ALIGN(4K) : { KEEP(*(.reloc)) }
	.sbat ALIGN(4K) : { KEEP(*(.sbat)) }

	.data ALIGN(4K) : {
		data_start = .;
		__start_test_registry = .;
		KEEP(*(test_registry))
		__stop_test_registry = .;
		__start_bound_registry = .;
		KEEP(*(bound_registry))
		__stop_bound_registry = .;
		__start_workload_registry = .;
		KEEP(*(workload_registry))
		__stop_workload_registry = .;
		*(.got.plt .got)
		*(.data .data.*)
	}

	.bss ALIGN(4K) : { *(.bss .bss.* COMMON) }
	image_end = ALIGN(4K);

	/* ELF requires these sections, and the PE image omits them. */
	.dynsym ALIGN(4K) : { *(.dynsym) }
	.dynstr : { *(.dynstr) }
	.gnu.hash : { *(.gnu.hash) }

	/DISCARD/ : { *(.eh_frame .note .note.* .comment) }
}
