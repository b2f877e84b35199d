/* Reads input files from the boot volume, and writes logs/NNNN.log. */
#include "lib/number.h"
#include "uefi.h"
#include "unicode.h"

#define LOG_DIRECTORY	      "logs"
#define LAST_LOG_NUMBER	      99999999
#define NAME_LENGTH	      256   /* FAT's limit, with the terminator */
#define MAX_DIRECTORY_ENTRIES 65536 /* FAT's limit; a corrupt directory may be cyclic */

#define READ_ONLY EFI_FILE_MODE_READ
#define CREATE	  (EFI_FILE_MODE_READ | EFI_FILE_MODE_WRITE | EFI_FILE_MODE_CREATE)

union file_info {
	EFI_FILE_INFO info;
	u8 storage[sizeof(EFI_FILE_INFO) + NAME_LENGTH * sizeof(CHAR16)];
};

static EFI_FILE *root;
static EFI_FILE *log_file;

void volume_open(EFI_HANDLE device)
{
	EFI_SIMPLE_FILE_SYSTEM_PROTOCOL *volume =
		find_protocol(device, (EFI_GUID)EFI_SIMPLE_FILE_SYSTEM_PROTOCOL_GUID);

	if (!volume || EFI_ERROR(volume->OpenVolume(volume, &root)))
		root = NULL;
}

static bool is_directory(EFI_FILE *file)
{
	EFI_GUID guid = EFI_FILE_INFO_ID;
	union file_info entry;
	UINTN size = sizeof(entry);

	return !EFI_ERROR(file->GetInfo(file, &guid, &size, &entry)) &&
	       entry.info.Attribute & EFI_FILE_DIRECTORY;
}

/* Opens `path` relative to `directory`. `file_type` is EFI_FILE_DIRECTORY, or 0 for a regular file. */
static EFI_STATUS open_file(EFI_FILE *directory, const char *path, u64 mode, u64 file_type, EFI_FILE **file)
{
	CHAR16 name[NAME_LENGTH];

	if (!directory)
		return EFI_NO_MEDIA;
	utf8_to_ucs2(name, ARRAY_SIZE(name), span_from_string(path));
	for (CHAR16 *c = name; *c; c++)
		*c = *c == '/' ? '\\' : *c;

	EFI_STATUS status = directory->Open(directory, file, name, mode, mode == CREATE ? file_type : 0);

	if (!EFI_ERROR(status) && is_directory(*file) != (file_type == EFI_FILE_DIRECTORY)) {
		(*file)->Close(*file);
		return EFI_INVALID_PARAMETER;
	}
	return status;
}

EFI_STATUS volume_read(const char *path, void *buffer, size_t *size)
{
	EFI_FILE *file;
	UINTN read_size = *size;
	EFI_STATUS status = open_file(root, path, READ_ONLY, 0, &file);

	if (EFI_ERROR(status))
		return status;
	status = file->Read(file, &read_size, buffer);
	file->Close(file);
	*size = read_size;
	return status;
}

/* Returns NNNN for a file named NNNN.log, and 0 for any other name. */
static u64 parse_log_number(const EFI_FILE_INFO *info)
{
	TEXT(name, NAME_LENGTH);
	u64 number;

	text_add_ucs2(&name, info->FileName, NAME_LENGTH);

	struct span digits = span_from_string(name.data);

	if (!span_strip_suffix(&digits, ".log") || !parse_number(digits, &number))
		return 0;
	return number < LAST_LOG_NUMBER ? number : 0;
}

/* Returns the highest log number in `directory` plus 1. Gaps are not reused, so the newest log sorts last. */
static u64 find_next_log_number(EFI_FILE *directory)
{
	union file_info entry;
	u64 max_number = 0;

	for (unsigned i = 0; i < MAX_DIRECTORY_ENTRIES; i++) {
		UINTN size = sizeof(entry);

		if (EFI_ERROR(directory->Read(directory, &size, &entry)) || !size)
			break;
		max_number = max_u64(max_number, parse_log_number(&entry.info));
	}
	return max_number + 1;
}

/* EFI_FILE_MODE_CREATE also opens an existing file, so this first checks that `name` does not exist. */
static EFI_STATUS create_file_exclusive(EFI_FILE *directory, const char *name)
{
	EFI_FILE *existing_file;
	EFI_STATUS status = open_file(directory, name, READ_ONLY, 0, &existing_file);

	if (status == EFI_NOT_FOUND)
		return open_file(directory, name, CREATE, 0, &log_file);
	if (EFI_ERROR(status))
		return status;
	existing_file->Close(existing_file);
	return EFI_ACCESS_DENIED;
}

EFI_STATUS log_file_create(void)
{
	EFI_FILE *directory;
	EFI_STATUS status = open_file(root, LOG_DIRECTORY, CREATE, EFI_FILE_DIRECTORY, &directory);
	TEXT(name, NAME_LENGTH);

	if (EFI_ERROR(status))
		return status;
	text_add(&name, "%04lu.log", find_next_log_number(directory));
	status = create_file_exclusive(directory, name.data);
	directory->Close(directory);
	return status;
}

EFI_STATUS log_file_append(struct span text)
{
	UINTN size = text.length;
	EFI_STATUS write_status = log_file->Write(log_file, &size, (void *)text.start);
	EFI_STATUS flush_status = log_file->Flush(log_file);

	if (!EFI_ERROR(write_status) && size != text.length)
		return EFI_VOLUME_FULL;
	return EFI_ERROR(write_status) ? write_status : flush_status;
}
