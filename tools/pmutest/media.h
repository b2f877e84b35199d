/* Makes boot media with mtools, xorriso and sbsign. The same inputs give the same bytes, unless signed. */
#pragma once

#include "boot_options.h"

enum medium { MEDIUM_USB, MEDIUM_CD, MEDIUM_PROGRAM };

struct signing_key {
	char *key; /* NULL for no signature */
	char *certificate;
};

/* Returns the type for the extension of `path`: .img, .iso or .efi. Exits with an error on any other. */
enum medium get_medium_type(const char *path);

/* Replaces `output` atomically. Exits with an error if `output` is one of the inputs. */
void media_write(const char *output, const struct boot_options *options,
		 const struct signing_key *signing_key);

/* Creates a USB image in an unlinked temporary file, and returns its file descriptor. */
int media_open_temporary_image(const struct boot_options *options);
