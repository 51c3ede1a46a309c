#include "corpus.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "formats/decode.h"

typedef struct {
    size_t profile;
    size_t call;
    double share;
} entry;

typedef struct {
    sw_key_set calls; /* the caller, a NUL and the function */
    SW_VEC(double) sums;
    SW_VEC(entry) entries;
    size_t profiles;
} reading;

static void add_profile(reading *read, const sw_recording *recording, size_t column)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    const sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    double total = 0;
    for (size_t row = 0; row < samples->rows; row++)
        total += (double)sw_or_zero(sw_table_number(samples, column, row));
    sw_buffer key = {0};
    sw_buffer name = {0};
    for (size_t row = 0; total > 0 && row < samples->rows; row++) {
        sw_stack stack = symbols->stacks.items[sw_table_ref(samples, SW_SAMPLE_STACK, row)];
        if (!stack.code_frame)
            continue;
        sw_buffer_clear(&key);
        sw_buffer_put(&key, stack.parent
                                ? sw_code_frame_name(symbols, symbols->stacks.items[stack.parent].code_frame, &name)
                                : sw_text("start"));
        sw_buffer_put_byte(&key, 0);
        sw_buffer_put(&key, sw_code_frame_name(symbols, stack.code_frame, &name));
        entry added = {read->profiles, sw_key_set_add(&read->calls, sw_buffer_slice(&key)),
                       (double)sw_or_zero(sw_table_number(samples, column, row)) / total};
        require(added.call != SW_NO_KEY && SW_VEC_EXTEND(&read->sums, added.call + 1) &&
                    SW_VEC_PUSH(&read->entries, added),
                "no memory");
        read->sums.items[added.call] += added.share;
    }
    read->profiles += total > 0;
    sw_buffer_free(&key);
    sw_buffer_free(&name);
}

static void read_file(reading *read, const char *path)
{
    FILE *file = fopen(path, "rb");
    require(file != NULL, path);
    sw_buffer body = {0};
    for (size_t got = 1; got && sw_buffer_reserve(&body, 1 << 16); body.size += got)
        got = feof(file) || ferror(file) ? 0 : fread(body.data + body.size, 1, 1 << 16, file);
    fclose(file);
    sw_upload_options options = sw_upload_options_default(sw_text("default"), sw_clock_now());
    options.service = sw_text("corpus");
    sw_decoded decoded = {0};
    if (sw_decode_upload(&body, &options, 1 << 28, &decoded, &(sw_error){0}) == SW_OK) {
        int type = sw_layout_find(&decoded.recording->layout, sw_text("cpu"));
        type = type < 0 ? sw_layout_find(&decoded.recording->layout, sw_text("samples")) : type;
        if (type >= 0)
            add_profile(read, decoded.recording, SW_SAMPLE_VALUES + (size_t)type);
    }
    sw_decoded_free(&decoded);
}

static void keep_largest(corpus *program, reading *read)
{
    require(SW_VEC_EXTEND(&program->shares, read->profiles * CALLS_MAX), "no memory");
    require(read->sums.items && read->calls.keys.items && read->entries.items && program->shares.items,
            "the profiles have no stacks");
    double kept = 0;
    for (; program->count < SW_MIN(read->sums.count, CALLS_MAX); program->count++) {
        size_t best = 0;
        for (size_t i = 1; i < read->sums.count; i++)
            best = read->sums.items[i] > read->sums.items[best] ? i : best;
        const char *key = (const char *)read->calls.keys.items[best].data;
        program->calls[program->count] =
            (call){sw_copy_text(key), sw_copy_text(key + strlen(key) + 1), read->sums.items[best]};
        kept += read->sums.items[best];
        read->sums.items[best] = -1;
        for (const entry *at = read->entries.items; at < read->entries.items + read->entries.count; at++)
            program->shares.items[at->profile * CALLS_MAX + program->count] += at->call == best ? at->share : 0;
    }
    for (size_t i = 0; i < program->count; i++)
        program->calls[i].share /= kept;
    for (size_t i = 0; i < program->shares.count; i++)
        program->shares.items[i] *= (double)read->profiles / kept;
}

bool corpus_read(corpus *program, const char *folder)
{
    *program = (corpus){0};
    reading read = {0};
    glob_t files = {0};
    glob(sw_path_make("%s/*.*", folder).text, 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        read_file(&read, files.gl_pathv[i]);
    globfree(&files);
    if (read.profiles)
        keep_largest(program, &read);
    sw_key_set_free(&read.calls);
    SW_VEC_FREE(&read.sums);
    SW_VEC_FREE(&read.entries);
    return program->count > 0;
}

void corpus_free(corpus *program)
{
    for (size_t i = 0; i < program->count; i++) {
        sw_free(program->calls[i].caller);
        sw_free(program->calls[i].function);
    }
    SW_VEC_FREE(&program->shares);
}
