/*
 * Implements the kernel's callbacks into the firmware. After the APs have been sent INIT, neither
 * ExitBootServices() nor a return to the firmware is safe, because both may wait indefinitely for the APs.
 */
#include "cpu/paging.h"
#include "cpu/takeover.h"
#include "cpu/time.h"
#include "cpu/x86.h"
#include "uefi.h"

#define EXIT_ATTEMPTS	 4
#define MAP_MARGIN	 (16 * KIB)
#define RESET_WAIT_US	 (500 * US_PER_MS)
#define RESET_CONTROL	 0xcf9
#define RESET_SYSTEM	 BIT(1)
#define RESET_NOW	 BIT(2)
#define KEYBOARD_COMMAND 0x64
#define PULSE_RESET	 0xfe

static const struct boot_info *boot;
static const struct acpi *acpi_tables;

static bool is_saving_log;
static bool is_echoing_log;	/* set if the firmware's console is the only output device */
static u64 transcript_position; /* offset of the first unsaved byte in the transcript */

/* The firmware's drivers need its timer interrupt, which is delivered only below TPL_HIGH_LEVEL. */
static void set_firmware_interrupts(bool enable)
{
	if (!boot_services)
		return;
	if (enable)
		boot_services->RestoreTPL(TPL_APPLICATION);
	else
		boot_services->RaiseTPL(TPL_HIGH_LEVEL);
}

static void flush_transcript(void *result)
{
	EFI_STATUS *status = result;

	set_firmware_interrupts(true);
	for (struct span text; (text = console_read_transcript(&transcript_position)).length;) {
		if (is_echoing_log)
			firmware_print(text);
		if (is_saving_log && !EFI_ERROR(*status))
			*status = log_file_append(text);
	}
	if (boot->framebuffer.in_heap)
		show_framebuffer(&boot->framebuffer);
	set_firmware_interrupts(false);
}

static const char *save_log(void)
{
	static char buffer[BOOT_WARNING_SIZE];
	EFI_STATUS status = EFI_SUCCESS;

	if (!boot_services || !(is_saving_log || is_echoing_log || boot->framebuffer.in_heap))
		return NULL;
	cpu_call_firmware(flush_transcript, &status);
	if (!EFI_ERROR(status))
		return NULL;

	struct text warning = text_init(buffer, sizeof(buffer));

	is_saving_log = false;
	text_add(&warning, "the rest of the log is not saved: %s", efi_status_to_string(status));
	return warning.data;
}

void reset_system(enum finish_action action)
{
	system_table->RuntimeServices->ResetSystem(
		action == FINISH_POWEROFF ? EfiResetShutdown : EfiResetCold, EFI_SUCCESS, 0, NULL);
}

static void request_firmware_reset(void *action)
{
	set_firmware_interrupts(true);
	reset_system(*(const enum finish_action *)action);
	set_firmware_interrupts(false);
}

static void write_reset_register(struct io_address target, u8 value)
{
	if (!target.address)
		return;
	if (target.in_memory) {
		paging_map_device(target.address, sizeof(value));
		*(volatile u8 *)target.address = value;
	} else {
		outb(target.address, value);
	}
	cpu_sleep_us(RESET_WAIT_US);
}

static void force_hardware_reset(void)
{
	static const u16 empty_idt[5];

	write_reset_register(acpi_tables->reset_register, acpi_tables->reset_value);
	outb(RESET_CONTROL, RESET_SYSTEM); /* Selects the reset type without triggering it. */
	write_reset_register((struct io_address){ .address = RESET_CONTROL }, RESET_SYSTEM | RESET_NOW);
	write_reset_register((struct io_address){ .address = KEYBOARD_COMMAND }, PULSE_RESET);
	__asm__ volatile("lidt %0; int3" : : "m"(empty_idt));
}

static void finish_run(enum finish_action action)
{
	cpu_call_firmware(request_firmware_reset, &action);
	if (action == FINISH_REBOOT)
		force_hardware_reset();
}

static bool is_page_reclaimable(const u8 *map, size_t map_size, size_t descriptor_size, u64 address)
{
	for (size_t offset = 0; offset + descriptor_size <= map_size; offset += descriptor_size) {
		const EFI_MEMORY_DESCRIPTOR *range = (const void *)(map + offset);

		if ((address - range->PhysicalStart) / PAGE_SIZE < range->NumberOfPages)
			return range->Type == EfiConventionalMemory || range->Type == EfiBootServicesCode ||
			       range->Type == EfiBootServicesData;
	}
	return false;
}

/* Returns the address of LOW_PAGES_SIZE bytes that are free after ExitBootServices, or 0. */
static u64 find_reclaimable_low_pages(const u8 *map, size_t map_size, size_t descriptor_size)
{
	size_t contiguous_size = 0;

	for (u64 address = LOW_MEMORY_END - PAGE_SIZE; address; address -= PAGE_SIZE) {
		contiguous_size = is_page_reclaimable(map, map_size, descriptor_size, address)
					  ? contiguous_size + PAGE_SIZE
					  : 0;
		if (contiguous_size == LOW_PAGES_SIZE)
			return address;
	}
	return 0;
}

/*
 * Only GetMemoryMap() may be called between attempts, so the buffer is allocated once with MAP_MARGIN extra
 * bytes. On success, sets machine->low_pages from the final memory map if it is 0.
 */
static EFI_STATUS exit_boot_services(EFI_HANDLE image, struct machine *machine)
{
	UINTN capacity = 0, key, descriptor_size;
	UINT32 version;
	void *map;

	boot_services->GetMemoryMap(&capacity, NULL, &key, &descriptor_size, &version);
	capacity += MAP_MARGIN;

	EFI_STATUS status = boot_services->AllocatePool(EfiLoaderData, capacity, &map);

	if (EFI_ERROR(status))
		return status;
	for (unsigned attempt = 0; attempt < EXIT_ATTEMPTS; attempt++) {
		UINTN size = capacity;

		status = boot_services->GetMemoryMap(&size, map, &key, &descriptor_size, &version);
		if (!EFI_ERROR(status))
			status = boot_services->ExitBootServices(image, key);
		if (EFI_ERROR(status))
			continue;
		if (!machine->low_pages)
			machine->low_pages = find_reclaimable_low_pages(map, size, descriptor_size);
		break;
	}
	return status;
}

static void start_log_file(struct boot_info *info)
{
	EFI_STATUS status = log_file_create();

	is_saving_log = !EFI_ERROR(status);
	if (!is_saving_log)
		boot_warn(info, "the log is not saved: %s", efi_status_to_string(status));
}

void install_boot_callbacks(struct boot_info *info, const struct acpi *acpi, EFI_HANDLE image)
{
	boot = info;
	acpi_tables = acpi;
	info->save_log = save_log;
	info->finish_run = finish_run;

	/* An options error must reach the log file and every console, so it overrides firmware=exit. */
	if (info->options.firmware == FIRMWARE_EXIT && !info->options_error) {
		if (EFI_ERROR(exit_boot_services(image, &info->machine))) {
			boot_warn(
				info,
				"ExitBootServices failed; boot services remain resident and are not called");
			set_firmware_interrupts(false);
		}
		boot_services = NULL;
		return;
	}
	if (info->options.save)
		start_log_file(info);
	is_echoing_log = !info->uarts.count && !info->framebuffer.address &&
			 info->options.console.type != CONSOLE_NONE;
	set_firmware_interrupts(false);
}
