/* Extracts logs/NNNN.log from the FAT volume of a disk image or block device, with mtools. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns whether the 512 bytes at `sector` are an MBR or a FAT boot sector. */
bool is_boot_sector(const guint8 *sector);

/* Receives `name`, the path of a log in its volume, and `fd`, from which its contents can be read. */
typedef void log_file_reader(const char *name, int fd, void *context);

/*
 * Calls `read_file` for each log in `image_fd`, oldest first. Returns false and sets `error` if mtools
 * fails.
 */
bool disk_image_read_logs(int image_fd, log_file_reader *read_file, void *context, GError **error);
