#include "cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_BYTES ((size_t)64 << 10)

static sw_status read_to_end(int file, size_t bytes_max, sw_buffer *out, sw_error *error)
{
    struct stat about = {0};
    size_t expected = fstat(file, &about) == 0 && S_ISREG(about.st_mode) ? (size_t)about.st_size : 0;
    for (size_t room = expected + BLOCK_BYTES; expected <= bytes_max && out->size <= bytes_max; room = BLOCK_BYTES) {
        if (!sw_buffer_reserve(out, room))
            return SW_FAIL_MEMORY(error);
        ssize_t count = read(file, out->data + out->size, out->capacity - out->size);
        if (count == 0)
            return SW_OK;
        if (count < 0 && errno != EINTR)
            return SW_FAIL(error, SW_ERR_IO, "cannot read it: %s", strerror(errno));
        out->size += (size_t)SW_MAX(count, 0);
    }
    return SW_FAIL(error, SW_ERR_LIMIT, "it is larger than %zu MiB", bytes_max >> 20);
}

sw_status sw_input_read(const char *path, size_t bytes_max, sw_buffer *out, sw_error *error)
{
    if (strcmp(path, "-") == 0)
        return read_to_end(STDIN_FILENO, bytes_max, out, error);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return SW_FAIL(error, SW_ERR_IO, "cannot open it: %s", strerror(errno));
    sw_status status = read_to_end(file, bytes_max, out, error);
    close(file);
    return status;
}
