/* The floor under an upload's cost: inflating its body, already in the cache, with a reused decompressor and buffer. */
#include <endian.h>
#include <libdeflate.h>

#include "commands.h"
#include "encoding/protobuf/wire.h"
#include "pack.h"

void time_inflating(const char *pack_path, size_t count_max, sw_json_writer *reply)
{
    pack uploads;
    pack_open(&uploads, pack_path);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    sw_buffer body = {0};
    sw_buffer plain = {0};
    size_t count = SW_MIN(uploads.count, count_max);
    int64_t cpu_ns = 0;
    for (size_t i = 0; i < count; i++) {
        /* Any upload of its share: a fixed stride could keep meeting the same service. */
        generator random = random_seeded(0, i);
        size_t number = i * uploads.count / count + random_below(&random, uploads.count / count);
        sw_buffer_clear(&body);
        sw_buffer_put(&body, pack_get(&uploads, number).body);
        NEED(inflater && !body.failed);
        uint32_t plain_size; /* which ends a gzip stream */
        memcpy(&plain_size, body.data + body.size - sizeof plain_size, sizeof plain_size);
        NEED(sw_buffer_reserve(&plain, le32toh(plain_size)));

        int64_t before_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (libdeflate_gzip_decompress(inflater, body.data, body.size, plain.data, le32toh(plain_size), NULL))
            die("upload %zu does not inflate", number);
        cpu_ns += read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    }
    sw_json_put_integer(reply, "cpu_ns", cpu_ns);
    sw_json_put_integer(reply, "count", count);
    libdeflate_free_decompressor(inflater);
    sw_buffer_free(&body);
    sw_buffer_free(&plain);
}
