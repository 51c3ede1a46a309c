/* The real load: each file once, as it is. */
#include "commands.h"
#include "pack.h"

void make_real_load(const load_plan *plan, sw_json_writer *reply)
{
    const population *services = plan->services;
    size_t count = 0;
    for (size_t i = 0; i < services->count; i++)
        count += services->items[i].files.count;
    pack uploads;
    pack_create(&uploads, plan->pack_path, count);

    sw_buffer target = {0};
    size_t number = 0;
    for (const service *source = services->items; source < services->items + services->count; source++) {
        sw_buffer_clear(&target);
        sw_buffer_printf(&target, "/v1/ingest?service=%.*s", SW_QUOTE(source->name));
        NEED(!target.failed);
        for (size_t i = 0; i < source->files.count; i++)
            pack_put(&uploads, number++,
                     (packed_upload){sw_buffer_slice(&target), sw_buffer_slice(&source->files.items[i].gzipped)});
        for (size_t i = 0; i < source->rows.count; i++)
            source->sent_ns[source->rows.items[i].stack][0] += source->rows.items[i].cpu_ns;
    }
    sw_buffer_free(&target);
    pack_finish(&uploads, reply);
}
