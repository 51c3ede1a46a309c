/* Source maps with their scripts, ProGuard maps, the indexes of both, and Sentry's bundles. */
#include "targets.h"

#include "base/utf8.h"
#include "symbols/proguard/lookup.h"
#include "symbols/proguard/proguard.h"
#include "symbols/source_map/lookup.h"
#include "symbols/source_map/source_map.h"
#include "symbols/uploaders/bundle.h"

#define LOOKUPS_MAX 200

static void require_text(const sw_source_place *place)
{
    FUZZ_REQUIRE(sw_utf8_is_clean(place->function) && sw_utf8_is_clean(place->file));
}

static void use_source_map(const sw_index *index)
{
    sw_buffer text = {0};
    for (size_t i = 0; i < index->maps.segments.count && i < LOOKUPS_MAX; i++) {
        sw_text_position at = index->maps.segments.items[i].at;
        sw_source_place given = {sw_text("t.n"), sw_text("app.js"), at.line + 1, i % 2 ? at.column + 1 : 0,
                                 at.line + 1,    at.column + 1};
        sw_source_place found;
        if (!sw_source_map_name(index, (sw_map_match)(i % (SW_MATCH_CERTAIN + 1)), &given, &found))
            continue;
        require_text(&found);
        (void)sw_source_map_text(index, found.file, &text, &(sw_error){0});
    }
    sw_buffer_free(&text);
}

static void use_proguard_map(const sw_index *index)
{
    sw_retracer retracer = {0};
    sw_source_places places = {0};
    sw_buffer name = {0};
    for (size_t i = 0; i < index->maps.classes.count && i < LOOKUPS_MAX; i++) {
        const sw_java_class *holder = &index->maps.classes.items[i];
        for (size_t at = 0; at < holder->method_count && at < LOOKUPS_MAX; at++) {
            const sw_java_method *method = &index->maps.methods.items[holder->first_method + at];
            sw_buffer_clear(&name);
            sw_buffer_put(&name, sw_index_string(&index->names.strings, holder->obfuscated));
            sw_buffer_put_byte(&name, '.');
            sw_buffer_put(&name, sw_index_string(&index->names.strings, method->obfuscated));
            sw_source_place given = {.function = sw_buffer_slice(&name), .line = at % 3 ? method->last : 0};
            sw_proguard_name(&retracer, index, &given, &places);
            for (size_t place = 0; place < places.count; place++)
                require_text(&places.items[place]);
            sw_proguard_outline_line(&retracer, index, &given, 1);
        }
    }
    sw_buffer_free(&name);
    SW_VEC_FREE(&places);
    sw_retracer_free(&retracer);
}

void fuzz_use_map(const sw_index *index)
{
    use_source_map(index);
    use_proguard_map(index);
}

/* The first line is the map, and the rest its script. */
static void run_source_map(sw_slice input)
{
    sw_error error;
    sw_buffer inside = {0};
    sw_slice map = fuzz_take_line(&input);
    if (sw_source_map_of_script(input, &inside, &error) == SW_OK)
        map = sw_buffer_slice(&inside);
    sw_index index = {0};
    if (sw_source_map_read(map, input, &index, &error) == SW_OK)
        fuzz_store_index(&index);
    sw_index_free(&index);
    sw_buffer_free(&inside);
}

static void run_proguard(sw_slice input)
{
    sw_index index = {0};
    if (sw_proguard_detect(input) && sw_proguard_read(input, &index, &(sw_error){0}) == SW_OK)
        fuzz_store_index(&index);
    sw_index_free(&index);
}

static sw_status store_map(void *context, sw_index *index, sw_slice address, sw_error *error)
{
    (void)context;
    (void)address;
    (void)error;
    fuzz_store_index(index);
    return SW_OK;
}

static void run_bundle(sw_slice input)
{
    (void)sw_bundle_read(input, FUZZ_INFLATED_BYTES_MAX, store_map, NULL, &(sw_error){0});
}

const fuzz_target map_targets[] = {
    {"source-map", run_source_map, NULL},
    {"proguard", run_proguard, NULL},
    {"bundle", run_bundle, NULL},
    {0},
};
