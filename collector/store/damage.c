#include "store/damage.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/utf8.h"

#define MAGIC "SWDAMAGE"
#define VERSION 1

/* A ruined journal has a problem in every record, and each note goes into every answer. */
#define LASTING_NOTES_MAX 16

static sw_path file_of(const sw_damage *damage)
{
    char hash[SW_IDENTITY_TEXT_SIZE];
    sw_identity_format(sw_identity_add((sw_identity){0}, sw_text(damage->note)), hash);
    return sw_path_make(SW_DAMAGE_DIRECTORY "/%s", hash);
}

sw_damage *sw_damage_add(sw_damage_list *list, const char *note)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i]->note, note) == 0)
            return list->items[i];
    }
    size_t size = strlen(note) + 1;
    sw_damage *damage = SW_VEC_RESERVE(list, 1) ? sw_alloc(1, sizeof *damage + size) : NULL;
    if (damage) {
        memcpy(damage->note, note, size);
        list->items[list->count++] = damage;
    }
    return damage;
}

bool sw_damage_note(sw_damage_list *list, const char *file, const char *problem, bool lasting)
{
    sw_error note;
    sw_error_set(&note, "%s: %s", file, problem);
    sw_log(SW_LOG_ERROR, "stored data is damaged: %s", note.detail);
    size_t unsaved = 0;
    for (size_t i = 0; lasting && i < list->count; i++)
        unsaved += list->items[i]->unsaved;
    if (unsaved >= LASTING_NOTES_MAX)
        sw_error_set(&note, "%s: more of it is damaged", file);
    sw_damage *damage = sw_damage_add(list, note.detail);
    if (damage)
        damage->unsaved = lasting;
    return damage != NULL;
}

static bool is_about(const sw_damage *damage, const char *path)
{
    size_t size = strlen(path);
    return (strncmp(damage->note, path, size) == 0 && damage->note[size] == ':') ||
           (sw_slice_starts_with(sw_text(path), SW_DAMAGE_DIRECTORY) && strcmp(file_of(damage).text, path) == 0);
}

bool sw_damage_concerns(const sw_damage_list *list, const char *path)
{
    for (size_t i = 0; i < list->count; i++) {
        if (is_about(list->items[i], path))
            return true;
    }
    return false;
}

void sw_damage_end(const sw_damage_list *list, const char *path)
{
    for (size_t i = 0; i < list->count; i++) {
        if (is_about(list->items[i], path))
            list->items[i]->ended = true;
    }
}

size_t sw_damage_count(const sw_damage_list *list)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += !list->items[i]->ended;
    return count;
}

void sw_damage_list_free(sw_damage_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        sw_free(list->items[i]);
    SW_VEC_FREE(list);
}

sw_status sw_damage_save(const sw_files *files, const char *data_directory, const sw_damage_list *list, sw_error *error)
{
    for (size_t i = 0; i < list->count; i++) {
        sw_damage *damage = list->items[i];
        if (!damage->unsaved)
            continue;
        SW_TRY(sw_files_make_directories(files, sw_path_make("%s/" SW_DAMAGE_DIRECTORY, data_directory).text, error));
        SW_TRY(sw_files_save(files, sw_path_make("%s/%s", data_directory, file_of(damage).text).text, MAGIC, VERSION,
                             sw_text(damage->note), error));
        damage->unsaved = false;
    }
    return SW_OK;
}

static sw_status load_note(const sw_files *files, const char *folder, const char *name, sw_key_set *notes,
                           sw_error *error)
{
    sw_buffer content = {0};
    sw_status status = sw_files_load(files, sw_path_make("%s/%s", folder, name).text, MAGIC, VERSION, &content, error);
    sw_slice note = sw_buffer_slice(&content);
    sw_error instead;
    if (status == SW_ERR_CORRUPT || (status == SW_OK && !sw_utf8_is_clean(note))) {
        sw_error_set(&instead, SW_DAMAGE_DIRECTORY "/%s: this note of earlier damage cannot be read", name);
        note = sw_text(instead.detail);
        status = SW_OK;
    }
    if (status == SW_OK && sw_key_set_add(notes, note) == SW_NO_KEY)
        status = SW_FAIL_MEMORY(error);
    sw_buffer_free(&content);
    return status;
}

sw_status sw_damage_load(const sw_files *files, const char *data_directory, sw_key_set *notes, sw_error *error)
{
    sw_path folder = sw_path_make("%s/" SW_DAMAGE_DIRECTORY, data_directory);
    sw_key_set names = {0};
    sw_status status = sw_files_list(files, folder.text, &names, error);
    for (size_t i = 0; status == SW_OK && i < names.keys.count; i++) {
        const char *name = (const char *)names.keys.items[i].data;
        if (!sw_name_ends_with(name, SW_UNFINISHED_SUFFIX))
            status = load_note(files, folder.text, name, notes, error);
    }
    sw_key_set_free(&names);
    return status;
}
