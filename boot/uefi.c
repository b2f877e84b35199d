#include "uefi.h"

#include "unicode.h"

#define PRINT_CHUNK 128

EFI_SYSTEM_TABLE *system_table;
EFI_BOOT_SERVICES *boot_services;

void *find_protocol(EFI_HANDLE handle, EFI_GUID guid)
{
	void *protocol;

	if (!handle || EFI_ERROR(boot_services->HandleProtocol(handle, &guid, &protocol)))
		return NULL;
	return protocol;
}

EFI_HANDLE *find_handles(EFI_GUID guid, UINTN *count)
{
	EFI_HANDLE *handles = NULL;

	if (EFI_ERROR(boot_services->LocateHandleBuffer(ByProtocol, &guid, NULL, count, &handles)))
		*count = 0;
	return handles;
}

u64 find_configuration(EFI_GUID guid)
{
	for (UINTN i = 0; i < system_table->NumberOfTableEntries; i++) {
		const EFI_CONFIGURATION_TABLE *entry = &system_table->ConfigurationTable[i];

		if (!memcmp(&entry->VendorGuid, &guid, sizeof(guid)))
			return (u64)entry->VendorTable;
	}
	return 0;
}

void firmware_print(struct span text)
{
	CHAR16 ucs2[2 * PRINT_CHUNK + 1];

	while (text.length && system_table->ConOut) {
		size_t length = min_u64(text.length, PRINT_CHUNK);

		utf8_to_ucs2(ucs2, ARRAY_SIZE(ucs2), (struct span){ text.start, length });
		system_table->ConOut->OutputString(system_table->ConOut, ucs2);
		text = span_skip(text, length);
	}
}

const char *efi_status_to_string(EFI_STATUS status)
{
	switch (status) {
	case EFI_NO_MEDIA:
		return "there is no boot volume";
	case EFI_WRITE_PROTECTED:
		return "the boot volume is read-only";
	case EFI_ACCESS_DENIED:
		return "access is denied";
	case EFI_VOLUME_FULL:
		return "the boot volume is full";
	case EFI_VOLUME_CORRUPTED:
		return "the boot volume's file system is damaged";
	case EFI_MEDIA_CHANGED:
		return "the boot volume was removed";
	case EFI_DEVICE_ERROR:
		return "the boot device reports an error";
	case EFI_INVALID_PARAMETER:
		return "a path names a file instead of a directory, or a directory instead of a file";
	default:
		return "the firmware returned an unexpected error status";
	}
}

void boot_warn(struct boot_info *info, const char *format, ...)
{
	va_list arguments;

	if (info->warning_count == BOOT_WARNINGS)
		return;

	struct text warning = text_init(info->warnings[info->warning_count++], BOOT_WARNING_SIZE);

	va_start(arguments, format);
	text_vadd(&warning, format, arguments);
	va_end(arguments);
}
