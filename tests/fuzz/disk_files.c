/* Puts inputs on the simulated disk, and takes seeds from it. */
#include "targets.h"

int fuzz_create_file(const sw_files *files, const char *folder, const char *name)
{
    int file = -1;
    FUZZ_REQUIRE(sw_files_make_directories(files, folder, &(sw_error){0}) == SW_OK);
    FUZZ_REQUIRE(files->open(files, sw_path_make("%s/%s", folder, name).text, SW_OPEN_REPLACE, &file) == 0);
    return file;
}

void fuzz_put_file(const sw_files *files, const char *folder, const char *name, sw_slice content)
{
    int file = fuzz_create_file(files, folder, name);
    FUZZ_REQUIRE(content.size == 0 || files->write(files, file, 0, content) == 0);
    files->close(files, file);
}

void fuzz_copy_file(simulated_disk *disk, const char *part, sw_buffer *out)
{
    size_t size = 0;
    const uint8_t *bytes = disk_file(disk, part, 0, &size);
    FUZZ_REQUIRE(bytes);
    sw_buffer_put(out, sw_slice_of(bytes, size));
}

void fuzz_ignore_problem(void *context, const char *path, const char *problem)
{
    (void)context, (void)path, (void)problem;
}
