/* Reads the user's input: the options file, the UEFI load options, and the file that workload= names. */
#include "cpu/paging.h"
#include "uefi.h"
#include "unicode.h"

#define ARGUMENTS_SIZE (8 * KIB)
#define ERROR_SIZE     400

/* Errors explain this origin, because users are often unaware that their boot loader passes arguments. */
#define LOAD_OPTIONS_ORIGIN "UEFI load options (the boot loader's arguments, or U-Boot's bootargs)"

static char error_buffer[ERROR_SIZE];

static bool is_file_absent(EFI_STATUS status)
{
	return status == EFI_NOT_FOUND || status == EFI_NO_MEDIA;
}

static void read_options_file(struct boot_info *info, struct text *error)
{
	static char file[OPTIONS_FILE_LIMIT + 1];
	size_t size = sizeof(file);
	EFI_STATUS status = volume_read(OPTIONS_FILE, file, &size);

	if (!EFI_ERROR(status))
		options_parse_file(&info->options, file, size, error);
	else if (!is_file_absent(status))
		text_add(error, "cannot read " OPTIONS_FILE ": %s", efi_status_to_string(status));

	/* Some editors append ".txt" to the file name, and file managers hide that extension. */
	size = 1;
	if (!EFI_ERROR(volume_read(OPTIONS_FILE ".txt", file, &size)))
		boot_warn(info, OPTIONS_FILE ".txt is ignored; options are read from " OPTIONS_FILE);
}

/*
 * Returns `line` without its first word if the UEFI shell started `image`. The shell accepts a program name
 * without ".efi", which the option parser could not recognize.
 */
static const char *skip_shell_command(EFI_HANDLE image, const char *line)
{
	struct span rest = span_trim(span_from_string(line));

	if (!find_protocol(image, (EFI_GUID)EFI_SHELL_PARAMETERS_PROTOCOL_GUID) || *rest.start == '"')
		return line;
	return span_skip(rest, span_find(rest, ' ')).start;
}

static void read_load_options(struct boot_info *info, EFI_HANDLE image, struct text *error)
{
	const EFI_LOADED_IMAGE *loaded = find_protocol(image, (EFI_GUID)EFI_LOADED_IMAGE_PROTOCOL_GUID);
	TEXT(arguments, ARGUMENTS_SIZE);
	TEXT(parse_error, ERROR_SIZE);

	text_add_load_options(&arguments,
			      table_map(read_mapped, (u64)loaded->LoadOptions, loaded->LoadOptionsSize));
	if (arguments.truncated)
		text_add(&parse_error, "longer than %lu bytes", ARGUMENTS_SIZE - 1);
	else
		options_parse_arguments(&info->options, skip_shell_command(image, arguments.data),
					&parse_error);
	if (parse_error.length && !error->length)
		text_add(error, LOAD_OPTIONS_ORIGIN ": %s", parse_error.data);
}

void read_options(struct boot_info *info, EFI_HANDLE image)
{
	struct text error = text_init(error_buffer, sizeof(error_buffer));

	options_init(&info->options);
	read_options_file(info, &error);
	read_load_options(info, image, &error);
	options_check(&info->options, &error);
	info->options_error = error.length ? error.data : NULL;
}

void read_workload(struct boot_info *info)
{
	const struct options *options = &info->options;

	if (!options->workload[0] || info->options_error)
		return;

	size_t size = WORKLOAD_FILE_LIMIT + 1;
	void *bytes = memory_alloc(size, PAGE_SIZE);
	EFI_STATUS status = volume_read(options->workload, bytes, &size);

	/* The FAT driver returns EFI_INVALID_PARAMETER for a name that FAT cannot represent. */
	if (is_file_absent(status) || status == EFI_INVALID_PARAMETER)
		return;
	if (!EFI_ERROR(status) && size <= WORKLOAD_FILE_LIMIT) {
		info->workload = bytes;
		info->workload_size = size;
		return;
	}

	struct text error = text_init(error_buffer, sizeof(error_buffer));

	text_add_option_origin(&error, options, OPTION_WORKLOAD);
	text_add(&error, "cannot read %s: %s", options->workload,
		 EFI_ERROR(status) ? efi_status_to_string(status) : "it is larger than 1 MiB");
	info->options_error = error.data;
}
