/* Reads the vendor, product and firmware names from SMBIOS. Serial numbers and UUIDs are never read. */
#pragma once

#include "boot_info.h"
#include "table.h"

/*
 * Sets the vendor, product and firmware names of `info` that the tables contain. `entry_point` is the address
 * of an SMBIOS 2 or SMBIOS 3 entry point.
 */
void smbios_parse(memory_reader read, u64 entry_point, struct boot_info *info);
