#include "population.h"

#include <errno.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>

#include "base/clock.h"
#include "encoding/protobuf/wire.h"

#define FILE_BYTES_MAX ((size_t)256 << 20)

typedef SW_VEC(uint64_t) word_list;

/* From a file's ids to entries of a pooled table. */
typedef struct {
    sw_key_set ids;
    word_list entries;
} id_map;

typedef struct {
    service *into;
    const char *path;
    SW_VEC(sw_slice) fields[SW_PPROF_STRING + 1]; /* the profile's repeated fields, by number */
    int64_t period;
    id_map mappings;
    id_map functions;
    id_map locations;
    word_list key;
} profile_reader;

static size_t intern(sw_key_set *table, const void *key, size_t size)
{
    size_t entry = sw_key_set_add(table, sw_slice_of(key, size));
    NEED(entry != SW_NO_KEY);
    return entry;
}

static void map_put(id_map *map, uint64_t id, size_t entry)
{
    size_t position = intern(&map->ids, &id, sizeof id);
    NEED(SW_VEC_EXTEND(&map->entries, position + 1));
    map->entries.items[position] = entry;
}

static size_t map_get(const profile_reader *reader, const id_map *map, uint64_t id)
{
    size_t position = sw_key_set_find(&map->ids, sw_slice_of(&id, sizeof id));
    if (position < map->entries.count)
        return map->entries.items[position];
    if (id != 0)
        die("%s: nothing has the id %" PRIu64, reader->path, id);
    return 0;
}

static void map_free(id_map *map)
{
    sw_key_set_free(&map->ids);
    SW_VEC_FREE(&map->entries);
}

static sw_slice string_at(const profile_reader *reader, uint64_t index)
{
    if (index >= reader->fields[SW_PPROF_STRING].count)
        die("%s: there is no string %" PRIu64, reader->path, index);
    return reader->fields[SW_PPROF_STRING].items[index];
}

/* Reads a message's numbers into `words`, by field number. */
static void read_words(sw_slice message, uint64_t *words, size_t count)
{
    memset(words, 0, count * sizeof *words);
    sw_cursor cursor = sw_cursor_over(message);
    for (sw_wire_field field; sw_wire_next(&cursor, &field);)
        if (field.number < count)
            words[field.number] = field.value;
}

/* Reads a repeated number, packed or not, into the reader's key. */
static void read_repeated(profile_reader *reader, sw_slice message, uint64_t number)
{
    reader->key.count = 0;
    sw_cursor cursor = sw_cursor_over(message);
    for (sw_wire_field field; sw_wire_next(&cursor, &field);) {
        if (field.number != number)
            continue;
        if (field.type == SW_WIRE_VARINT)
            NEED(SW_VEC_PUSH(&reader->key, field.value));
        for (sw_cursor packed = sw_cursor_over(field.bytes); sw_cursor_left(&packed);)
            NEED(SW_VEC_PUSH(&reader->key, sw_cursor_varint(&packed)));
    }
}

/* Mappings and functions are both flat messages whose field 1 is the id. */
static void read_flat_table(profile_reader *reader, size_t number, size_t width, bool (*is_string)(size_t),
                            sw_key_set *table, id_map *map)
{
    for (size_t i = 0; i < reader->fields[number].count; i++) {
        uint64_t words[MAPPING_WORDS];
        read_words(reader->fields[number].items[i], words, width);
        for (size_t field = 0; field < width; field++) {
            if (!is_string(field))
                continue;
            sw_slice text = string_at(reader, words[field]);
            words[field] = intern(&reader->into->strings, text.data, text.size);
        }
        uint64_t id = words[1];
        words[1] = 0;
        map_put(map, id, intern(table, words, width * sizeof *words));
    }
}

static size_t intern_key(profile_reader *reader, sw_key_set *table)
{
    return intern(table, reader->key.items, reader->key.count * sizeof(uint64_t));
}

static void read_location(profile_reader *reader, sw_slice message)
{
    uint64_t words[SW_PPROF_LOCATION_LINE];
    read_words(message, words, SW_COUNT(words));
    uint64_t mapping = map_get(reader, &reader->mappings, words[SW_PPROF_LOCATION_MAPPING]);
    reader->key.count = 0;
    NEED(SW_VEC_PUSH(&reader->key, mapping) && SW_VEC_PUSH(&reader->key, words[SW_PPROF_LOCATION_ADDRESS]));
    sw_cursor cursor = sw_cursor_over(message);
    for (sw_wire_field field; sw_wire_next(&cursor, &field);) {
        if (field.number != SW_PPROF_LOCATION_LINE)
            continue;
        uint64_t line[LINE_WORDS];
        read_words(field.bytes, line, LINE_WORDS);
        line[SW_PPROF_LINE_FUNCTION] = map_get(reader, &reader->functions, line[SW_PPROF_LINE_FUNCTION]);
        for (size_t i = 0; i < LINE_WORDS; i++)
            NEED(SW_VEC_PUSH(&reader->key, line[i]));
    }
    map_put(&reader->locations, words[SW_PPROF_LOCATION_ID], intern_key(reader, &reader->into->locations));
}

static uint64_t sample_total(const service *source)
{
    return source->rows.count ? source->rows.items[source->rows.count - 1].samples_so_far : 0;
}

static void read_sample(profile_reader *reader, sw_slice message, size_t cpu_column)
{
    service *into = reader->into;
    read_repeated(reader, message, SW_PPROF_SAMPLE_VALUE);
    if (cpu_column >= reader->key.count || (int64_t)reader->key.items[cpu_column] < 0)
        die("%s: a sample's CPU time is missing or negative", reader->path);
    int64_t cpu_ns = (int64_t)reader->key.items[cpu_column];
    if (cpu_ns == 0)
        return;
    read_repeated(reader, message, SW_PPROF_SAMPLE_LOCATION);
    for (size_t i = 0; i < reader->key.count; i++)
        reader->key.items[i] = map_get(reader, &reader->locations, reader->key.items[i]);
    uint64_t count = (uint64_t)SW_MAX(cpu_ns / into->period_ns, 1);
    sample_row row = {intern_key(reader, &into->stacks), sample_total(into) + count, cpu_ns};
    NEED(SW_VEC_PUSH(&into->rows, row));
}

/* Splits the profile into its fields. False if it is not a pprof profile with CPU time in nanoseconds. */
static bool find_cpu_column(profile_reader *reader, sw_slice profile, size_t *column)
{
    sw_cursor cursor = sw_cursor_over(profile);
    for (sw_wire_field field; sw_wire_next(&cursor, &field);) {
        if (field.number <= SW_PPROF_STRING)
            NEED(SW_VEC_PUSH(&reader->fields[field.number], field.bytes));
        else if (field.number == SW_PPROF_PERIOD)
            reader->period = (int64_t)field.value;
    }
    if (cursor.failed || reader->fields[SW_PPROF_STRING].count == 0)
        return false;
    for (*column = 0; *column < reader->fields[SW_PPROF_SAMPLE_TYPE].count; ++*column) {
        uint64_t type[SW_PPROF_TYPE_UNIT + 1];
        read_words(reader->fields[SW_PPROF_SAMPLE_TYPE].items[*column], type, SW_COUNT(type));
        if (sw_slice_is(string_at(reader, type[SW_PPROF_TYPE_NAME]), "cpu") &&
            sw_slice_is(string_at(reader, type[SW_PPROF_TYPE_UNIT]), "nanoseconds"))
            return true;
    }
    return false;
}

/* Returns the number of samples that the profile added. */
static uint64_t read_profile(service *into, const char *path, sw_slice profile)
{
    profile_reader reader = {.into = into, .path = path};
    uint64_t before = sample_total(into);
    size_t cpu_column;
    if (find_cpu_column(&reader, profile, &cpu_column)) {
        if (into->period_ns == 0)
            into->period_ns = reader.period >= SW_MICROSECOND ? reader.period : 10 * SW_MILLISECOND;
        read_flat_table(&reader, SW_PPROF_MAPPING, MAPPING_WORDS, is_string_of_mapping, &into->mappings,
                        &reader.mappings);
        read_flat_table(&reader, SW_PPROF_FUNCTION, FUNCTION_WORDS, is_string_of_function, &into->functions,
                        &reader.functions);
        for (size_t i = 0; i < reader.fields[SW_PPROF_LOCATION].count; i++)
            read_location(&reader, reader.fields[SW_PPROF_LOCATION].items[i]);
        for (size_t i = 0; i < reader.fields[SW_PPROF_SAMPLE].count; i++)
            read_sample(&reader, reader.fields[SW_PPROF_SAMPLE].items[i], cpu_column);
    }
    for (size_t i = 0; i < SW_COUNT(reader.fields); i++)
        SW_VEC_FREE(&reader.fields[i]);
    map_free(&reader.mappings);
    map_free(&reader.functions);
    map_free(&reader.locations);
    SW_VEC_FREE(&reader.key);
    return sample_total(into) - before;
}

static sw_buffer read_whole_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        die("%s: %s", path, strerror(errno));
    sw_buffer content = {0};
    uint8_t piece[16384];
    for (size_t size; (size = fread(piece, 1, sizeof piece, file)) > 0;)
        sw_buffer_put(&content, sw_slice_of(piece, size));
    if (ferror(file) || content.failed)
        die("%s: cannot read it", path);
    fclose(file);
    return content;
}

/* Empty if the gzip stream is damaged or huge. */
static sw_buffer gunzip(sw_slice gzipped)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    sw_buffer plain = {0};
    enum libdeflate_result result = LIBDEFLATE_INSUFFICIENT_SPACE;
    for (size_t room = gzipped.size * 4; result == LIBDEFLATE_INSUFFICIENT_SPACE && room < FILE_BYTES_MAX; room *= 2) {
        NEED(inflater && sw_buffer_reserve(&plain, room));
        size_t size;
        result = libdeflate_gzip_decompress(inflater, gzipped.data, gzipped.size, plain.data, room, &size);
        plain.size = result == LIBDEFLATE_SUCCESS ? size : 0;
    }
    libdeflate_free_decompressor(inflater);
    return plain;
}

static sw_buffer gzip(sw_slice plain)
{
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(6);
    sw_buffer gzipped = {0};
    NEED(deflater && sw_buffer_reserve(&gzipped, libdeflate_gzip_compress_bound(deflater, plain.size)));
    gzipped.size = libdeflate_gzip_compress(deflater, plain.data, plain.size, gzipped.data, gzipped.capacity);
    libdeflate_free_compressor(deflater);
    return gzipped;
}

static void read_file(service *into, const char *path)
{
    sw_buffer content = read_whole_file(path);
    bool is_gzipped = sw_slice_starts_with(sw_buffer_slice(&content), "\x1F\x8B");
    sw_buffer plain = is_gzipped ? gunzip(sw_buffer_slice(&content)) : content;
    real_file file = {path, is_gzipped ? content : gzip(sw_buffer_slice(&content)), 0};
    file.sample_count = read_profile(into, path, sw_buffer_slice(&plain));
    if (file.sample_count)
        NEED(SW_VEC_PUSH(&into->files, file));
    else
        sw_buffer_free(&file.gzipped);
    sw_buffer_free(&plain);
}

static void service_free(service *source)
{
    sw_key_set *tables[] = {&source->strings, &source->mappings, &source->functions, &source->locations,
                            &source->stacks};
    for (size_t i = 0; i < SW_COUNT(tables); i++)
        sw_key_set_free(tables[i]);
    for (size_t i = 0; i < source->files.count; i++)
        sw_buffer_free(&source->files.items[i].gzipped);
    SW_VEC_FREE(&source->files);
    SW_VEC_FREE(&source->rows);
    sw_free((void *)source->sent_ns);
}

void population_read(population *services, char **arguments, size_t count)
{
    for (size_t i = 0; i < count;) {
        size_t name_size = strcspn(arguments[i], "=");
        if (!arguments[i][name_size])
            die("expected SERVICE=PATH, not %s", arguments[i]);
        service next = {.name = sw_slice_of(arguments[i], name_size)};
        const uint64_t none[MAPPING_WORDS] = {0};
        intern(&next.strings, "", 0);
        intern(&next.mappings, none, MAPPING_WORDS * sizeof *none);
        intern(&next.functions, none, FUNCTION_WORDS * sizeof *none);
        intern(&next.locations, none, LOCATION_LINES * sizeof *none);
        intern(&next.stacks, none, 0);
        for (const char *first = arguments[i]; i < count && strncmp(arguments[i], first, name_size + 1) == 0; i++)
            read_file(&next, arguments[i] + name_size + 1);
        next.sent_ns = allocate(next.stacks.keys.count, sizeof *next.sent_ns);
        if (next.files.count)
            NEED(SW_VEC_PUSH(services, next));
        else
            service_free(&next);
    }
    if (services->count == 0)
        die("none of the %zu files is a pprof CPU profile", count);
}

void population_free(population *services)
{
    for (size_t i = 0; i < services->count; i++)
        service_free(&services->items[i]);
    SW_VEC_FREE(services);
}

/* [even instances' ns, odd instances' ns, then the numbers of the names, leaf first]. A code frame without a function
 * has name 0. */
static void write_stack(const service *source, size_t stack, sw_json_writer *reply)
{
    sw_json_open_array(reply, NULL);
    sw_json_put_integer(reply, NULL, source->sent_ns[stack][0]);
    sw_json_put_integer(reply, NULL, source->sent_ns[stack][1]);
    for (size_t depth = 0; depth < word_count(&source->stacks, stack); depth++) {
        size_t location = word_at(&source->stacks, stack, depth);
        size_t end = word_count(&source->locations, location);
        if (end == LOCATION_LINES)
            sw_json_put_integer(reply, NULL, 0);
        for (size_t line = LOCATION_LINES; line < end; line += LINE_WORDS) {
            size_t function = word_at(&source->locations, location, line + SW_PPROF_LINE_FUNCTION);
            sw_json_put_integer(reply, NULL, word_at(&source->functions, function, SW_PPROF_FUNCTION_NAME));
        }
    }
    sw_json_close_array(reply);
}

void population_write_sums(const population *services, sw_json_writer *reply)
{
    sw_json_open_array(reply, "services");
    for (const service *source = services->items; source < services->items + services->count; source++) {
        sw_json_open_object(reply, NULL);
        sw_json_put_string(reply, "name", source->name);
        sw_json_open_array(reply, "files");
        for (size_t i = 0; i < source->files.count; i++)
            sw_json_put_text(reply, NULL, source->files.items[i].path);
        sw_json_close_array(reply);
        sw_json_open_array(reply, "names");
        for (size_t i = 0; i < source->strings.keys.count; i++)
            sw_json_put_string(reply, NULL, source->strings.keys.items[i]);
        sw_json_close_array(reply);
        sw_json_open_array(reply, "stacks");
        for (size_t stack = 0; stack < source->stacks.keys.count; stack++)
            if (source->sent_ns[stack][0] || source->sent_ns[stack][1])
                write_stack(source, stack, reply);
        sw_json_close_array(reply);
        sw_json_close_object(reply);
    }
    sw_json_close_array(reply);
}

size_t service_draw_stack(const service *source, generator *random)
{
    uint64_t sample = random_below(random, sample_total(source));
    const sample_row *first = source->rows.items;
    for (size_t count = source->rows.count; count > 1; count -= count / 2)
        first += first[count / 2 - 1].samples_so_far <= sample ? count / 2 : 0;
    return first->stack;
}

numbering numbering_create(const sw_key_set *table)
{
    return (numbering){allocate(table->keys.count, sizeof(uint32_t)), allocate(table->keys.count, sizeof(size_t)), 0};
}

void numbering_clear(numbering *used)
{
    while (used->count)
        used->numbers[used->entries[--used->count]] = 0;
}

void numbering_free(numbering *used)
{
    sw_free(used->numbers);
    sw_free(used->entries);
}
