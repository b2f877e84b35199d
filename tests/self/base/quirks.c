/*
 * Makes OVMF reproduce quirks of real firmware, then starts the payload image with the same load options. A
 * quirk is applied if its name occurs in the load options, as in label=high+five-levels.
 */
#include "../../../boot/uefi.h"
#include "../../../boot/unicode.h"
#include "cpu/apic_regs.h"
#include "cpu/memory.h"
#include "cpu/x86.h"
#include "lib/glob.h"

#define EXTRA_CPU_COUNT	     1500
#define STACK_SIZE	     (128 * KIB)
#define INVALID_POINTER	     UINT64_C(0x00007ffe12345678)
#define PRESENT_AND_WRITABLE 3

#define RSDP_XSDT	24
#define TABLE_LENGTH	4
#define TABLE_HEADER	36
#define MADT_ENTRIES	44
#define LOCAL_APIC_ID	3
#define FADT_PM_TIMER	76
#define FADT_FLAGS	112
#define TMR_VAL_EXT	BIT(8)
#define FADT_X_PM_TIMER 212
#define QEMU_DEBUG_PORT 0xe9
#define UNUSED_PORT	0x2a0
#define PIT_COUNTER_0	0x40
#define UART_FCR	2
#define FCR_ENABLE	BIT(0)
#define UART_MCR	4
#define MCR_LOOP	BIT(4)

#define UNLISTED_APIC_ID     9
#define INIT_DELAY_TSC_TICKS 1000000000

/* Declares the PI specification's MP Services protocol up to StartupThisAP. */
struct mp_services {
	void *unused_calls[3];
	EFI_STATUS(EFIAPI *StartupThisAP)
	(struct mp_services *, void(EFIAPI *procedure)(void *), UINTN number, EFI_EVENT event,
	 UINTN timeout_us, void *argument, BOOLEAN *finished);
};

extern u8 payload[], payload_end[];
void enter_five_level_paging(u32 root);
void call_with_stack(void (*function)(void), u64 stack_top);
EFI_STATUS efi_main(EFI_HANDLE image, EFI_SYSTEM_TABLE *system);

static EFI_HANDLE child;
static void *load_options;
static u32 load_options_size;
static u64 stack_top;
static u64 low_pages;
static EFI_MEMORY_TYPE allocation_type = EfiLoaderData;
static volatile bool is_apic_id_changed;
static EFI_EXIT_BOOT_SERVICES original_exit_boot_services;

static u64 allocate_pages(EFI_ALLOCATE_TYPE type, u64 address, size_t size)
{
	return EFI_ERROR(boot_services->AllocatePages(type, allocation_type, size / PAGE_SIZE, &address))
		       ? 0
		       : address;
}

static void exhaust_memory_below(u64 end)
{
	for (size_t size = 64 * MIB; size >= PAGE_SIZE; size /= 4) {
		while (allocate_pages(AllocateMaxAddress, end - 1, size))
			continue;
	}
}

static u8 *get_xsdt(void)
{
	return *(u8 **)(find_configuration((EFI_GUID)ACPI_20_TABLE_GUID) + RSDP_XSDT);
}

static u8 *get_table_end(u8 *table)
{
	return table + *(u32 *)(table + TABLE_LENGTH);
}

static u8 **find_xsdt_entry(const char *signature)
{
	u8 **entry = (u8 **)(get_xsdt() + TABLE_HEADER);

	while (memcmp(*entry, signature, strlen(signature)) != 0)
		entry++;
	return entry;
}

static void force_high_memory(void)
{
	low_pages = allocate_pages(AllocateMaxAddress, MIB, LOW_PAGES_SIZE);
	exhaust_memory_below(4 * GIB);
	stack_top = allocate_pages(AllocateAnyPages, 0, STACK_SIZE) + STACK_SIZE;
}

static void exhaust_low_memory(void)
{
	exhaust_memory_below(MIB);
}

static void assign_low_memory_to_boot_services(void)
{
	allocation_type = EfiBootServicesData;
	exhaust_memory_below(MIB);
	allocation_type = EfiLoaderData;
}

/* Starts `procedure` on AP `number`, and does not wait for it to return. */
static void run_on_ap(unsigned number, void(EFIAPI *procedure)(void *))
{
	EFI_EVENT event;
	EFI_GUID guid = { 0x3fdda605, 0xa76e, 0x4f46, { 0xad, 0x29, 0x12, 0xf4, 0x53, 0x1b, 0x3d, 0x08 } };
	struct mp_services *mp;

	if (EFI_ERROR(boot_services->CreateEvent(0, 0, NULL, NULL, &event)) ||
	    EFI_ERROR(boot_services->LocateProtocol(&guid, NULL, (void **)&mp)) ||
	    EFI_ERROR(mp->StartupThisAP(mp, procedure, number, event, 0, NULL, NULL)))
		firmware_print(span_from_string("not ok: StartupThisAP failed\n"));
}

/*
 * Behaves as a CPU in SMM, which discards SIPIs and processes INIT only after RSM. It has another APIC id
 * until INIT_DELAY_TSC_TICKS after the trampoline is written to low_pages, then sends itself INIT.
 */
static void EFIAPI defer_init(void *unused)
{
	volatile u32 *apic = (u32 *)(rdmsr(MSR_APIC_BASE) & APIC_BASE_ADDRESS);
	u32 apic_id = apic[APIC_ID / sizeof(u32)];

	(void)unused;
	apic[APIC_ID / sizeof(u32)] = FIELD_PREP(XAPIC_ID, UNLISTED_APIC_ID);
	is_apic_id_changed = true;
	while (!*(volatile u64 *)low_pages)
		cpu_relax();
	for (u64 start = rdtsc(); rdtsc() - start < INIT_DELAY_TSC_TICKS;)
		cpu_relax();
	apic[APIC_ID / sizeof(u32)] = apic_id;
	apic[APIC_ICR2 / sizeof(u32)] = apic_id;
	apic[APIC_ICR / sizeof(u32)] = ICR_INIT | ICR_ASSERT;
	halt_forever();
}

static void delay_ap_init(void)
{
	low_pages = allocate_pages(AllocateMaxAddress, LOW_MEMORY_END - 1, LOW_PAGES_SIZE);
	memset((void *)low_pages, 0, LOW_PAGES_SIZE);
	run_on_ap(1, defer_init);
	while (!is_apic_id_changed)
		cpu_relax();
}

static void enable_five_level_paging(void)
{
	u64 *root = memset((void *)allocate_pages(AllocateMaxAddress, UINT32_MAX, PAGE_SIZE), 0, PAGE_SIZE);

	root[0] = read_cr3() | PRESENT_AND_WRITABLE;
	enter_five_level_paging((u64)root);
}

/* Changes the third CPU's MADT entry to an APIC id that no CPU has. */
static void list_nonexistent_cpu(void)
{
	u8 *madt = *find_xsdt_entry("APIC");

	for (u8 *entry = madt + MADT_ENTRIES; entry < get_table_end(madt); entry += entry[1]) {
		if (entry[0] == 0 && entry[LOCAL_APIC_ID] == 2)
			entry[LOCAL_APIC_ID] = 9;
	}
}

/*
 * Appends EXTRA_CPU_COUNT CPUs to the MADT. Their APIC ids exceed the xAPIC's range, and have even low bytes.
 */
static void add_x2apic_cpus(void)
{
	u8 **entry = find_xsdt_entry("APIC");
	size_t length = get_table_end(*entry) - *entry;
	u8 *madt = memcpy((void *)allocate_pages(AllocateAnyPages, 0, MIB), *entry, length);

	for (u32 i = 0; i < EXTRA_CPU_COUNT; i++) {
		const u32 x2apic[] = { 9 | 16 << 8, 258 + 2 * i, 1, 256 + i };

		memcpy(madt + length, x2apic, sizeof(x2apic));
		length += sizeof(x2apic);
	}
	*(u32 *)(madt + TABLE_LENGTH) = length;
	*entry = madt;
}

static void move_pm_timer(u16 port)
{
	u8 *fadt = *find_xsdt_entry("FACP");

	*(u32 *)(fadt + FADT_PM_TIMER) = port;
	if (get_table_end(fadt) > fadt + FADT_X_PM_TIMER)
		*(u64 *)(fadt + FADT_X_PM_TIMER) = port;
}

/* QEMU's PM timer has 24 bits. */
static void set_wrong_pm_timer_width(void)
{
	*(u32 *)(*find_xsdt_entry("FACP") + FADT_FLAGS) |= TMR_VAL_EXT;
}

static void use_absent_pm_timer(void)
{
	move_pm_timer(UNUSED_PORT);
}

/*
 * Makes the PM timer tick twice and stop: it reads COM2, whose FIFO holds three bytes sent in loopback mode.
 */
static void use_stopping_pm_timer(void)
{
	outb(COM2 + UART_FCR, FCR_ENABLE);
	outb(COM2 + UART_MCR, MCR_LOOP);
	for (u8 count = 1; count <= 3; count++)
		outb(COM2, count);
	move_pm_timer(COM2);
}

/* Makes the PM timer non-monotonic: it reads the PIT, which alternates between the two bytes of its count. */
static void use_erratic_pm_timer(void)
{
	move_pm_timer(PIT_COUNTER_0);
}

static void corrupt_table_pointers(void)
{
	for (u64 *entry = (u64 *)(get_xsdt() + TABLE_HEADER); (u8 *)entry < get_table_end(get_xsdt());
	     entry++)
		*entry = INVALID_POINTER;
	boot_services->InstallConfigurationTable(&(EFI_GUID)SMBIOS3_TABLE_GUID, (void *)INVALID_POINTER);
}

/* Passes the GUID that AMI's firmware stores as the load options of the boot entries that it creates. */
static void set_binary_load_options(void)
{
	static EFI_GUID tag = {
		0x8108ac4e, 0x9f11, 0x4d59, { 0x85, 0x0e, 0xe2, 0x1a, 0x52, 0x2c, 0x59, 0xb2 }
	};

	load_options = &tag;
	load_options_size = sizeof(tag);
}

static EFI_STATUS EFIAPI report_watchdog(UINTN seconds, UINT64 code, UINTN size, CHAR16 *data)
{
	(void)code, (void)size, (void)data;
	firmware_print(span_from_string(seconds ? "watchdog on\n" : "watchdog off\n"));
	return EFI_SUCCESS;
}

static void hook_watchdog(void)
{
	boot_services->SetWatchdogTimer = report_watchdog;
}

static EFI_STATUS EFIAPI fail_first_exit(EFI_HANDLE image, UINTN key)
{
	static bool was_called;

	if (!was_called)
		allocate_pages(AllocateAnyPages, 0, PAGE_SIZE);
	firmware_print(span_from_string(was_called ? "leaving boot services\n" : "the map has changed\n"));
	was_called = true;
	return original_exit_boot_services(image, key);
}

static void hook_exit_boot_services(void)
{
	original_exit_boot_services = boot_services->ExitBootServices;
	boot_services->ExitBootServices = fail_first_exit;
}

static EFI_STATUS EFIAPI ignore_reset(EFI_RESET_TYPE type, EFI_STATUS status, UINTN size, CHAR16 *data)
{
	(void)type, (void)size, (void)data;
	return status;
}

static void disable_reset(void)
{
	system_table->RuntimeServices->ResetSystem = ignore_reset;
}

/* Relocates the frame buffer, makes its pitch exceed its width, and selects the RGB pixel format. */
static void set_padded_rgb_display(void)
{
	const EFI_GRAPHICS_OUTPUT_PROTOCOL *display =
		find_protocol(system_table->ConsoleOutHandle, (EFI_GUID)EFI_GRAPHICS_OUTPUT_PROTOCOL_GUID);
	EFI_GRAPHICS_OUTPUT_MODE_INFORMATION *mode = display->Mode->Info;

	mode->HorizontalResolution = DISPLAY_MIN_WIDTH;
	mode->VerticalResolution = DISPLAY_MIN_HEIGHT;
	mode->PixelFormat = PixelRedGreenBlueReserved8BitPerColor;
	display->Mode->FrameBufferBase = allocate_pages(AllocateAnyPages, 0, 4 * MIB);
}

static EFI_STATUS EFIAPI print_on_debug_port(SIMPLE_TEXT_OUTPUT_INTERFACE *console, CHAR16 *text)
{
	(void)console;
	for (; *text; text++)
		outb(QEMU_DEBUG_PORT, *text);
	return EFI_SUCCESS;
}

/* Redirects ConOut to QEMU's debug port, a device for which the kernel has no driver. */
static void redirect_firmware_console(void)
{
	system_table->ConOut->OutputString = print_on_debug_port;
}

static const struct {
	const char *pattern;
	void (*apply)(void);
} quirks[] = {
	{ "*five-levels*", enable_five_level_paging },
	{ "*high*", force_high_memory },
	{ "*no-low-memory*", exhaust_low_memory },
	{ "*boot-services-low-memory*", assign_low_memory_to_boot_services },
	{ "*delayed-init*", delay_ap_init },
	{ "*wrong-pm-timer-width*", set_wrong_pm_timer_width },
	{ "*ghost-cpu*", list_nonexistent_cpu },
	{ "*dead-pm-timer*", use_absent_pm_timer },
	{ "*stopping-pm-timer*", use_stopping_pm_timer },
	{ "*racing-pm-timer*", use_erratic_pm_timer },
	{ "*wild-tables*", corrupt_table_pointers },
	{ "*binary-options*", set_binary_load_options },
	{ "*watchdog*", hook_watchdog },
	{ "*changing-map*", hook_exit_boot_services },
	{ "*no-reset*", disable_reset },
	{ "*odd-display*", set_padded_rgb_display },
	{ "*own-console*", redirect_firmware_console },
	{ "*crowd*", add_x2apic_cpus },
};

static void start_child(void)
{
	if (low_pages)
		boot_services->FreePages(low_pages, LOW_PAGES_SIZE / PAGE_SIZE);
	boot_services->StartImage(child, NULL, NULL);
	halt_forever();
}

EFI_STATUS efi_main(EFI_HANDLE image, EFI_SYSTEM_TABLE *system)
{
	const EFI_GUID loaded_image = EFI_LOADED_IMAGE_PROTOCOL_GUID;
	TEXT(arguments, KIB);

	system_table = system;
	boot_services = system->BootServices;

	EFI_LOADED_IMAGE *loaded = find_protocol(image, loaded_image);

	load_options = loaded->LoadOptions;
	load_options_size = loaded->LoadOptionsSize;
	text_add_ucs2(&arguments, load_options, load_options_size / sizeof(CHAR16));
	for (size_t i = 0; i < ARRAY_SIZE(quirks); i++) {
		if (glob_match(span_from_string(quirks[i].pattern), arguments.data))
			quirks[i].apply();
	}

	EFI_STATUS status = boot_services->LoadImage(FALSE, image, NULL, payload,
						     (u64)payload_end - (u64)payload, &child);

	if (EFI_ERROR(status))
		return status;
	loaded = find_protocol(child, loaded_image);
	loaded->LoadOptions = load_options;
	loaded->LoadOptionsSize = load_options_size;
	if (stack_top)
		call_with_stack(start_child, stack_top);
	start_child();
	return EFI_SUCCESS;
}
