/* Implements `pmutest image`. */
#include "media.h"
#include "volume.h"

/* Exits with an error if the image at `path` contains logs or is unreadable. With `force`, only warns. */
static void check_existing_image(const char *path, bool force)
{
	g_autofree char *volume = volume_find(path);
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) logs = volume ? volume_list_logs(volume, &error) : NULL;

	if (!error && (!logs || !logs->len))
		return;

	g_autofree char *reason =
		error ? g_strdup("has a FAT volume that mdir cannot list, which may hold logs")
		      : g_strdup_printf("holds %u file%s in logs/", logs->len, logs->len == 1 ? "" : "s");

	if (!force)
		die("%s %s; choose another --output, or pass --force to replace it", path, reason);
	print_error("warning: replacing %s, which %s", path, reason);
}

int run_image_command(char **args)
{
	g_autofree char *output = NULL, *event_directory = NULL, *key = NULL, *certificate = NULL;
	gboolean force = FALSE;
	const GOptionEntry flags[] = {
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "FILE.img, FILE.iso or FILE.efi",
		  "FILE" },
		{ "force", 0, 0, G_OPTION_ARG_NONE, &force, "Replace FILE even if it contains logs", NULL },
		{ "key", 0, 0, G_OPTION_ARG_FILENAME, &key, "Sign for Secure Boot with this private key",
		  "PEM" },
		{ "cert", 0, 0, G_OPTION_ARG_FILENAME, &certificate, "The certificate of that key", "PEM" },
		EVENTS_FLAG(&event_directory),
		G_OPTION_ENTRY_NULL,
	};
	g_auto(GStrv) operands =
		parse_flags(args, "--output FILE [OPTION=VALUE]...",
			    "Makes an image for a USB drive (.img) or for virtual media (.iso), with the\n"
			    "options in its pmutest.cfg, or a copy of the UEFI executable (.efi) to sign.",
			    flags);
	static struct boot_options options;

	if (!output)
		die("image needs --output FILE.img or --output FILE.iso");
	if (g_file_test(output, G_FILE_TEST_EXISTS) && !g_file_test(output, G_FILE_TEST_IS_REGULAR))
		die("%s is not a regular file; make the image in a file, then copy that to the device",
		    output);
	if (get_medium_type(output) == MEDIUM_PROGRAM && operands[0])
		die("a bare .efi holds no options; pass them as its arguments when it boots");
	if (!key != !certificate)
		die("signing needs both --key and --cert");
	if (key) {
		require_file("the key", key);
		require_file("the certificate", certificate);
	}
	boot_options_parse(&options, operands, event_directory);
	if (g_file_test(output, G_FILE_TEST_EXISTS))
		check_existing_image(output, force);
	media_write(output, &options, &(struct signing_key){ key, certificate });
	boot_options_print_warnings(&options, event_directory);
	return 0;
}
