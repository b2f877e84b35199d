/* The UEFI entry point fills in struct boot_info from the firmware, then calls kernel_main(). */
#include "cpu/apic.h"
#include "cpu/paging.h"
#include "cpu/takeover.h"
#include "cpu/time.h"
#include "lib/log_format.h"
#include "smbios.h"
#include "uefi.h"
#include "unicode.h"

#define TSC_INTERVAL_US	   250
#define TSC_INTERVAL_COUNT 3
#define ERROR_DISPLAY_US   (10 * US_PER_SECOND)
#define LINE_SIZE	   256

#define PROCESSOR_ENABLED BIT(1)

static const EFI_GUID mp_services_guid = {
	0x3fdda605, 0xa76e, 0x4f46, { 0xad, 0x29, 0x12, 0xf4, 0x53, 0x1b, 0x3d, 0x08 }
};

/* These are the first two functions of the PI specification's MP Services protocol. Neither wakes an AP. */
struct mp_services {
	EFI_STATUS(EFIAPI *GetNumberOfProcessors)
	(struct mp_services *, UINTN *total_count, UINTN *enabled_count);
	EFI_STATUS(EFIAPI *GetProcessorInfo)(struct mp_services *, UINTN number, void *information);
};

struct processor_information {
	u64 apic_id;
	u32 flags;
	u32 location[9];
};

static struct boot_info info;
static struct acpi acpi;
static struct processors processors;

/* GNU-EFI's start-up code calls this with the System V convention. */
EFI_STATUS efi_main(EFI_HANDLE image, EFI_SYSTEM_TABLE *system);

static u64 find_configuration_with_fallback(EFI_GUID preferred_guid, EFI_GUID fallback_guid)
{
	u64 address = find_configuration(preferred_guid);

	return address ? address : find_configuration(fallback_guid);
}

static void add_mp_services_processors(void)
{
	EFI_GUID guid = mp_services_guid;
	struct mp_services *mp;
	UINTN total_count, enabled_count;

	if (EFI_ERROR(boot_services->LocateProtocol(&guid, NULL, (void **)&mp)) ||
	    EFI_ERROR(mp->GetNumberOfProcessors(mp, &total_count, &enabled_count))) {
		boot_warn(&info, "the ACPI MADT is absent or damaged; CPUs may be missing from the list");
		return;
	}
	boot_warn(&info, "the ACPI MADT is absent or damaged; the CPUs are those that the firmware started");
	for (UINTN number = 0; number < total_count; number++) {
		struct processor_information cpu;

		if (!EFI_ERROR(mp->GetProcessorInfo(mp, number, &cpu)) && cpu.flags & PROCESSOR_ENABLED)
			processors_add(&processors, cpu.apic_id);
	}
}

static void warn_unreachable_apic_ids(void)
{
	unsigned unreachable_count = 0;

	for (unsigned i = 0; i < processors.count; i++)
		unreachable_count += processors.list[i].apic_id > LAST_XAPIC_ID;
	if (unreachable_count && !(rdmsr(MSR_APIC_BASE) & APIC_BASE_X2APIC))
		boot_warn(
			&info,
			"%u CPUs have APIC ids above %u, which the xAPIC cannot address; enable x2APIC in the firmware",
			unreachable_count, LAST_XAPIC_ID);
}

static void read_firmware_tables(void)
{
	struct text firmware = text_init(info.firmware, sizeof(info.firmware));

	if (system_table->FirmwareVendor)
		text_add_ucs2(&firmware, system_table->FirmwareVendor, sizeof(info.firmware));
	text_add(&firmware, " 0x%x", system_table->FirmwareRevision);
	smbios_parse(
		read_mapped,
		find_configuration_with_fallback((EFI_GUID)SMBIOS3_TABLE_GUID, (EFI_GUID)SMBIOS_TABLE_GUID),
		&info);

	processors_add(&processors, apic_read_boot_id());
	acpi_parse(read_mapped,
		   find_configuration_with_fallback((EFI_GUID)ACPI_20_TABLE_GUID, (EFI_GUID)ACPI_TABLE_GUID),
		   &acpi, &processors);
	if (!acpi.madt_is_valid)
		add_mp_services_processors();
	warn_unreachable_apic_ids();

	info.machine.processors = processors.list;
	info.machine.processor_count = processors.count;
	info.machine.timers = acpi.timers;
}

/*
 * Estimates the TSC frequency in Hz, for a machine without a working platform timer. Stall() never returns
 * early, so the shortest interval is the most accurate.
 */
static u64 estimate_tsc_hz(void)
{
	u64 min_ticks = UINT64_MAX;

	for (unsigned interval = 0; interval < TSC_INTERVAL_COUNT; interval++) {
		u64 start = rdtsc();

		boot_services->Stall(TSC_INTERVAL_US);
		min_ticks = min_u64(min_ticks, rdtsc() - start);
	}
	return max_u64(min_ticks, 1) * (US_PER_SECOND / TSC_INTERVAL_US);
}

static u64 reserve_low_pages(void)
{
	EFI_PHYSICAL_ADDRESS address = LOW_MEMORY_END - 1;
	EFI_STATUS status = boot_services->AllocatePages(AllocateMaxAddress, EfiLoaderCode,
							 LOW_PAGES_SIZE / PAGE_SIZE, &address);

	return EFI_ERROR(status) ? 0 : address;
}

static bool reserve_heap(size_t size)
{
	EFI_PHYSICAL_ADDRESS address;

	if (EFI_ERROR(boot_services->AllocatePages(AllocateAnyPages, EfiLoaderData,
						   (size + LARGE_PAGE_SIZE) / PAGE_SIZE, &address)))
		return false;
	info.machine.heap = (struct memory_range){ align_up(address, LARGE_PAGE_SIZE), size };
	memory_init((void *)info.machine.heap.start, size);
	return true;
}

/*
 * Prints a TAP bail-out line, then resets or returns an error status for the firmware. Returning is safe
 * because the kernel has not yet taken over the CPUs.
 */
static PRINTF(1, 2) EFI_STATUS abort_boot(const char *format, ...)
{
	va_list arguments;
	TEXT(line, LINE_SIZE);

	text_add(&line, "\n" LOG_BAIL_OUT LOG_BAIL_OUT_CANNOT_START ": ");
	va_start(arguments, format);
	text_vadd(&line, format, arguments);
	va_end(arguments);
	text_add(&line, "\n");
	firmware_print(span_from_string(line.data));

	if (info.options.finish != FINISH_HALT)
		reset_system(info.options.finish);
	boot_services->Stall(ERROR_DISPLAY_US);
	cpu_remove_firmware_nmi_handler();
	return EFI_UNSUPPORTED;
}

/* Prints the selected UARTs on the firmware's console, for a user who is not connected to any of them. */
static void print_start_message(void)
{
	TEXT(line, LINE_SIZE);

	text_add(&line, LOG_BANNER_START VERSION LOG_BANNER_END " ");
	text_add_uarts(&line, &info.uarts);
	text_add(&line, "\n");
	firmware_print(span_from_string(line.data));
}

EFI_STATUS efi_main(EFI_HANDLE image, EFI_SYSTEM_TABLE *system)
{
	cpu_install_firmware_nmi_handler();
	system_table = system;
	boot_services = system->BootServices;
	boot_services->SetWatchdogTimer(0, 0, 0, NULL);

	const EFI_LOADED_IMAGE *loaded = find_protocol(image, (EFI_GUID)EFI_LOADED_IMAGE_PROTOCOL_GUID);

	volume_open(loaded->DeviceHandle);
	read_options(&info, image);
	if (cpu_check_supported())
		return abort_boot("%s", cpu_check_supported());

	info.machine.low_pages = reserve_low_pages();
	read_firmware_tables();
	if (processors.omitted_count)
		return abort_boot("the machine has more than %u CPUs", MAX_CPUS);
	info.machine.timers.approximate_tsc_hz = estimate_tsc_hz();
	find_uarts(&info, &acpi);
	find_display(&info.framebuffer);

	struct framebuffer *frame = &info.framebuffer;
	size_t frame_size = frame->in_heap ? (size_t)frame->pitch * frame->height * sizeof(u32) : 0;
	size_t heap_size =
		get_heap_size(processors.count, TRANSCRIPT_SIZE + WORKLOAD_FILE_LIMIT + frame_size);

	if (!reserve_heap(heap_size))
		return abort_boot("%u CPUs need %lu MiB of contiguous free memory", processors.count,
				  heap_size / MIB);
	if (frame->in_heap)
		frame->address = (u64)memory_reserve(frame_size, PAGE_SIZE);
	read_workload(&info);

	print_start_message();
	install_boot_callbacks(&info, &acpi, image);
	if (!info.machine.low_pages && processors.count > 1)
		boot_warn(&info, "no memory is free below 640 KiB, so the other CPUs cannot be started%s",
			  boot_services ? "; set firmware=exit to reclaim the memory of boot services" : "");
	kernel_main(&info);
}
