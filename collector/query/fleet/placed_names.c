#include "query/fleet/placed_names.h"

#include <ctype.h>

static sw_slice first_bytes(sw_slice text, size_t size)
{
    return sw_slice_of(text.data, size);
}

bool sw_is_script_path(sw_slice file)
{
    sw_slice ending = sw_name_after_last(file, '.');
    return sw_name_starts_with_any(file, SW_WORDS("node:", "<frozen ")) ||
           (ending.size < file.size &&
            sw_name_is_any(ending, SW_WORDS("py", "js", "mjs", "cjs", "jsx", "ts", "tsx", "rb", "php", "lua")));
}

/* Drops ":12", ":-1" or ":12:3". */
static sw_slice without_line(sw_slice text)
{
    for (size_t end = text.size; end > 0; end--) {
        uint8_t byte = text.data[end - 1];
        if (byte == ':' && end < text.size)
            text.size = end - 1;
        else if (!isdigit(byte) && byte != '-')
            break;
    }
    return text;
}

/* "jobs.py:12 - work", from Pyroscope's agents for Python, Ruby and Rust. */
static bool take_leading_place(sw_code_words *words)
{
    sw_slice place = sw_name_before(words->name, " - ");
    sw_slice file = without_line(place);
    if (place.size == words->name.size || file.size == place.size)
        return false;
    words->name = sw_slice_after(words->name, place.size + strlen(" - "));
    words->file = words->file.size ? words->file : file;
    return true;
}

/* "work (app/jobs.py:12)", from py-spy. */
static bool take_bracketed_place(sw_code_words *words)
{
    sw_slice name = sw_name_before(words->name, " (");
    if (name.size == words->name.size || !sw_slice_ends_with(words->name, ")"))
        return false;
    sw_slice file = without_line(sw_slice_after(first_bytes(words->name, words->name.size - 1), name.size + 2));
    if (!sw_is_script_path(file))
        return false;
    *words = (sw_code_words){name, file, words->module, true};
    return true;
}

/* "JS:*work /srv/app.js:3:9", from V8's map for perf. The star marks the tier that compiled it. */
static bool take_v8_place(sw_code_words *words)
{
    sw_slice tag = sw_name_before(words->name, ":");
    sw_slice place = sw_name_after_last(words->name, ' ');
    if (tag.size + 1 + place.size >= words->name.size ||
        !sw_name_is_any(tag, SW_WORDS("JS", "LazyCompile", "Function", "Script", "Eval", "InterpretedFunction")))
        return false;
    sw_slice name = sw_slice_after(first_bytes(words->name, words->name.size - place.size - 1), tag.size + 1);
    name = sw_slice_after(name, name.size && strchr("*~^+", name.data[0]));
    *words = (sw_code_words){name.size ? name : sw_text("(anonymous)"), without_line(place), words->module, true};
    return true;
}

/* "./app.js:work:3", from Pyroscope's agent for Node.js. */
static void take_surrounding_place(sw_code_words *words)
{
    sw_slice rest = without_line(words->name);
    sw_slice name = sw_name_after_last(rest, ':');
    if (rest.size == words->name.size || name.size == rest.size)
        return;
    sw_slice file = first_bytes(rest, rest.size - name.size - 1);
    if (!file.size || sw_is_script_path(file))
        *words = (sw_code_words){name, words->file.size ? words->file : file, words->module, true};
}

/* For a name that stands alone. In JFR, async-profiler gives native code its library for a class, or none:
 * "libjvm.so.Parse::Parse", ".read". Code with no name may be called by its library, or by its script's address. */
static sw_code_words separate_owner(sw_code_words words)
{
    sw_slice name = sw_name_without_prefix(words.name, ".");
    if (sw_slice_contains(name, "://") && !sw_slice_contains(name, " "))
        return (sw_code_words){.name = sw_text("(anonymous)"), .file = name, .is_local = true};
    size_t end = sw_name_before(name, ".so").size + strlen(".so");
    if (end > name.size || (end < name.size && name.data[end] != '.') ||
        !sw_name_starts_with_any(name, SW_WORDS("lib", "ld-", "/")))
        return (sw_code_words){.name = name, .is_local = words.is_local};
    while (end < name.size && (isdigit(name.data[end]) || (end + 1 < name.size && isdigit(name.data[end + 1]))))
        end++;
    return (sw_code_words){.name = sw_slice_after(name, SW_MIN(end + 1, name.size)), .module = first_bytes(name, end)};
}

sw_code_words sw_code_words_separate(sw_code_words words)
{
    /* The marks of folded stacks: in the kernel, compiled just in time, and inlined. */
    if (sw_slice_ends_with(words.name, "_[k]"))
        words.module = sw_text("vmlinux");
    if (sw_slice_ends_with(words.name, "]"))
        words.name = sw_name_before_any(words.name, SW_WORDS("_[k]", "_[j]", "_[i]"));

    if (!sw_slice_contains(words.name, " ") ||
        !(take_leading_place(&words) || take_bracketed_place(&words) || take_v8_place(&words)))
        take_surrounding_place(&words);

    return words.module.size || words.file.size ? words : separate_owner(words);
}
