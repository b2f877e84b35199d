/* Locates and loads OVMF, the UEFI firmware for QEMU. */
#pragma once

struct firmware {
	char *code;
	char *variables; /* path of the variable store; NULL if `code` includes it */
};

/* Returns the firmware at `path`, or the distribution's if `path` is NULL. Exits if it is missing. */
struct firmware find_firmware(const char *path);

/* Returns a file descriptor of `firmware` combined into one ROM for -bios, which boots 1.5 s faster. */
int open_fast_rom(const struct firmware *firmware);
