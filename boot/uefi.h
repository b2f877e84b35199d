/* Declares the functions that the UEFI-dependent files of boot/ share. */
#pragma once

#include <efi.h>

#include "acpi.h"
#include "boot_info.h"

/* uefi.c */
extern EFI_SYSTEM_TABLE *system_table;
extern EFI_BOOT_SERVICES *boot_services; /* NULL after ExitBootServices */

void *find_protocol(EFI_HANDLE handle, EFI_GUID guid);

/*
 * Returns the handles that support protocol `guid`, and stores their number in `count`. The array is never
 * freed.
 */
EFI_HANDLE *find_handles(EFI_GUID guid, UINTN *count);

/* Returns the address of the configuration table `guid`, or 0 if it is absent. */
u64 find_configuration(EFI_GUID guid);

/* Prints `text` on the firmware's console (ConOut). */
void firmware_print(struct span text);

/* Returns a description of the file system error `status`, such as "the boot volume is full". */
const char *efi_status_to_string(EFI_STATUS status);

void boot_warn(struct boot_info *info, const char *format, ...) PRINTF(2, 3);

/* volume.c accesses the file system from which the image was loaded. */
void volume_open(EFI_HANDLE device);

/* Reads at most *size bytes of the file at `path` into `buffer`, and stores the number read in *size. */
EFI_STATUS volume_read(const char *path, void *buffer, size_t *size);

EFI_STATUS log_file_create(void);
EFI_STATUS log_file_append(struct span text);

/* settings.c */
void read_options(struct boot_info *info, EFI_HANDLE image);
void read_workload(struct boot_info *info);

/* serial.c */
void find_uarts(struct boot_info *info, const struct acpi *acpi);

/*
 * graphics.c selects the display. If it has no frame buffer, `in_heap` is set and the caller allocates
 * `address`.
 */
void find_display(struct framebuffer *framebuffer);
void show_framebuffer(const struct framebuffer *framebuffer);

/* services.c creates the log file or exits boot services, and sets the callbacks in `info`. */
void install_boot_callbacks(struct boot_info *info, const struct acpi *acpi, EFI_HANDLE image);
void reset_system(enum finish_action action);
