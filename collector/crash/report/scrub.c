#include "crash/report/scrub.h"

#include <ctype.h>

#include "crash/minidump/minidump.h"
#include "crash/report/form.h"
#include "encoding/message_pack.h"
#include "ingest/scrub/json.h"
#include "ingest/scrub/keys.h"
#include "ingest/scrub/text.h"
#include "model/crash_words.h"

#define NAME_BYTES_MIN 3
#define MASK '*'
#define SIZE_BYTES 4

/* Minidumps. */

typedef struct {
    sw_arena *arena;
    sw_slice original;
    uint8_t *copy; /* made for the first secret */
    bool failed;
} masker;

static void mask(masker *job, sw_slice secret)
{
    if (!job->copy && !job->failed && (job->copy = sw_arena_bytes(job->arena, job->original.size)))
        memcpy(job->copy, job->original.data, job->original.size);
    job->failed = !job->copy;
    if (!job->copy)
        return;
    /* Text that seems to go on past an annotation's end has run into the size of the next. */
    uint8_t *start = job->copy + (secret.data - job->original.data);
    if (secret.size && *start != MASK)
        memset(start, MASK, secret.size);
}

static void mask_text(masker *job, sw_slice text)
{
    sw_secret_finder finder = {.text = text};
    for (sw_slice secret; sw_secret_next(&finder, &secret);)
        mask(job, secret);
}

static void mask_variable(masker *job, sw_slice name, sw_slice value)
{
    bool is_folder = sw_slice_is(name, "PWD");
    if (sw_key_kind_of(name, false) > SW_KEY_TOKENS && !is_folder && !sw_secret_is_blank(value))
        mask(job, value);
    else
        mask_text(job, value);
}

/* Its name lies elsewhere in the dump, so the value is looked for, with its size in front. */
static void mask_annotation(masker *job, sw_label annotation, sw_buffer *scratch)
{
    scratch->size = 0;
    if (!sw_scrub_value(annotation.name, annotation.value, scratch))
        return;
    bool is_whole = sw_slice_is(sw_buffer_slice(scratch), SW_FILTERED);
    scratch->size = 0;
    for (size_t i = 0; i < SIZE_BYTES; i++)
        sw_buffer_put_byte(scratch, (uint8_t)(annotation.value.size >> 8 * i));
    sw_buffer_put(scratch, annotation.value);
    const uint8_t *found = NULL;
    for (sw_slice rest = job->original;
         !scratch->failed && (found = memmem(rest.data, rest.size, scratch->data, scratch->size));
         rest = sw_slice_after(rest, (size_t)(found - rest.data) + scratch->size))
        (is_whole ? mask : mask_text)(job, sw_slice_of(found + SIZE_BYTES, annotation.value.size));
}

/* Its variables, NAME=value and a NUL, are in a stream of their own and again on the main thread's stack. Other memory
 * is evidence for a debugger, and stays as it is. */
static void mask_environment(masker *job)
{
    const uint8_t *bytes = job->original.data;
    const uint8_t *end = bytes + job->original.size;
    for (const uint8_t *at = bytes, *sign; (sign = memchr(at, '=', (size_t)(end - at)));) {
        const uint8_t *start = sign;
        while (start > at && (isupper(start[-1]) || isdigit(start[-1]) || start[-1] == '_'))
            start--;
        at = sign + 1;
        if (sign - start < NAME_BYTES_MIN)
            continue;
        while (at < end && *at >= ' ')
            at++;
        if (at == end || *at == 0)
            mask_variable(job, sw_slice_of(start, (size_t)(sign - start)),
                          sw_slice_of(sign + 1, (size_t)(at - sign - 1)));
    }
}

static bool mask_dump(sw_arena *arena, sw_slice *content)
{
    masker job = {.arena = arena, .original = *content};
    sw_minidump dump = {0};
    sw_buffer scratch = {0};
    bool has_memory = sw_minidump_read(*content, &dump, &(sw_error){0}) != SW_ERR_MEMORY;
    for (size_t i = 0; i < dump.annotations.count; i++)
        mask_annotation(&job, dump.annotations.items[i], &scratch);
    has_memory &= !scratch.failed;
    sw_buffer_free(&scratch);
    sw_minidump_free(&dump);

    mask_environment(&job);
    if (job.copy)
        content->data = job.copy;
    return has_memory && !job.failed;
}

/* Other files. Each of these says whether it had secrets, and then `clean` has the rest. */

/* Sentry's native SDK attaches its event and breadcrumbs so. They become JSON if they have secrets. */
static bool scrub_message_pack(const sw_report_file *file, sw_buffer *clean)
{
    sw_buffer json = {0};
    bool is_event = sw_slice_is(file->name, "__sentry-event");
    (is_event ? sw_message_pack_to_json : sw_message_pack_sequence_to_json)(file->content, &json, &(sw_error){0});
    clean->failed |= json.failed;
    bool has_secrets = sw_scrub_json(sw_buffer_slice(&json), is_event, clean);
    sw_buffer_free(&json);
    return has_secrets;
}

static bool scrub_file(const sw_report_file *file, sw_buffer *clean)
{
    sw_slice content = file->content;
    if (file->kind == SW_REPORT_EVENT || sw_slice_is(file->name, "event.json"))
        return sw_scrub_json(content, true, clean);
    if (sw_slice_starts_with(file->name, "__sentry-"))
        return scrub_message_pack(file, clean);
    if (content.size == 0 || memchr(content.data, 0, content.size))
        return false;
    if (sw_slice_ends_with(file->name, ".json") && (content.data[0] == '{' || content.data[0] == '['))
        return sw_scrub_json(content, false, clean);
    return sw_scrub_text(&(sw_secret_finder){.text = content}, NULL, clean);
}

static bool adopt(sw_crash_report *report, sw_buffer *clean, sw_slice *text)
{
    sw_slice copy = clean->failed ? (sw_slice){0} : sw_arena_copy(&report->arena, sw_buffer_slice(clean));
    clean->size = 0;
    *text = copy;
    return copy.data != NULL;
}

sw_status sw_crash_report_scrub_labels(sw_crash_report *report, sw_error *error)
{
    sw_buffer clean = {0};
    bool has_memory = true;
    for (size_t i = 0; has_memory && i < report->labels.count; i++) {
        sw_label *label = &report->labels.items[i];
        bool identifies = sw_slice_is(label->name, SW_SERVICE_LABEL) || sw_slice_is(label->name, SW_INSTANCE_LABEL) ||
                          sw_slice_is(label->name, SW_VERSION_LABEL);
        if (!identifies && sw_scrub_value(label->name, label->value, &clean))
            has_memory = adopt(report, &clean, &label->value);
    }
    sw_buffer_free(&clean);
    return has_memory ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_crash_report_scrub(sw_crash_report *report, sw_error *error)
{
    SW_TRY(sw_crash_report_scrub_labels(report, error));
    sw_buffer clean = {0};
    bool has_memory = true;
    for (size_t i = 0; has_memory && i < report->annotations.count; i++) {
        sw_label *annotation = &report->annotations.items[i];
        if (sw_scrub_value(annotation->name, annotation->value, &clean))
            has_memory = adopt(report, &clean, &annotation->value);
    }
    for (size_t i = 0; has_memory && i < report->files.count; i++) {
        sw_report_file *file = &report->files.items[i];
        if (file->kind != SW_REPORT_EVENT && sw_slice_starts_with(file->content, SW_MINIDUMP_MAGIC))
            has_memory = mask_dump(&report->arena, &file->content);
        else if (file->kind != SW_REPORT_MINIDUMP && scrub_file(file, &clean))
            has_memory = adopt(report, &clean, &file->content);
    }
    has_memory &= !clean.failed;
    sw_buffer_free(&clean);
    return has_memory ? SW_OK : SW_FAIL_MEMORY(error);
}
