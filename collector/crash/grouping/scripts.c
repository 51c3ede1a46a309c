/* The rules for JavaScript, Python, Ruby and PHP. */
#include "crash/grouping/parts.h"

#include <ctype.h>

#include "model/crash_words.h"

static bool is_url(sw_slice file)
{
    return sw_name_starts_with_any(file, SW_WORDS("http://", "https://", "blob:"));
}

static size_t count_of(int (*test)(int), sw_slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += test(text.data[i]) != 0;
    return count;
}

/* A page's own address names no code, and often holds an id. Some bundlers name a file by eight digits of base 64. */
static sw_slice browser_file(const sw_crash_frame *frame)
{
    sw_crash_frame bare = *frame;
    bare.file = sw_name_before_any(frame->file, SW_WORDS("?", "#"));
    sw_slice name = sw_path_file_name(bare.file);
    if (!sw_name_contains_any(name, SW_WORDS(".js", ".mjs", ".cjs", ".ts", ".vue", ".svelte")) ||
        (sw_name_before(name, ".").size == 8 && count_of(isupper, sw_name_before(name, ".")) > 2))
        return sw_text("");
    sw_slice stem = sw_part_of(&bare).place;
    if (sw_name_has_digit(stem))
        stem = sw_name_before_any(stem, SW_WORDS("_", "~"));
    return count_of(isdigit, stem) > 1 ? sw_text("") : stem;
}

/* Only V8 puts the receiver's type in front of a name, so that counts only where every stack is V8's. Firefox puts the
 * enclosing functions there, and what was awaited. */
static void refine_javascript(sw_part *part, bool is_browser)
{
    const sw_crash_frame *frame = part->frame;
    sw_slice name = sw_name_before(frame->function, " [as ");
    part->is_anonymous |= sw_slice_ends_with(name, "<") || sw_slice_ends_with(name, "*") ||
                          sw_name_is_any(name, SW_WORDS("Anonymous function", "anonymous", "global code", "Global code",
                                                        "module code", "async"));
    name = sw_name_after_last(sw_name_after_last(name, '*'), '/');
    name = sw_name_without_prefix(sw_name_without_prefix(name, "async "), "new ");
    if (is_browser)
        name = sw_name_after_last(sw_name_after_last(name, '.'), ' ');
    else if (sw_name_starts_with_any(name, SW_WORDS("Object.", "Module.", "exports.", "module.exports.")))
        name = sw_name_after_last(name, '.');
    part->text = part->is_anonymous ? sw_text(SW_ANONYMOUS_NAME) : name;
    if (is_browser)
        part->place = browser_file(frame);
    if (sw_stem_is_made_up(part->place))
        part->place.size = 0;

    /* Engines differ in which of their built-in functions they show. */
    if (sw_name_is_any(frame->file,
                       SW_WORDS("[native code]", "native code", "native", "<anonymous>", "eval code", "self-hosted")) ||
        sw_name_is_any(name, SW_WORDS("eval", "sentryWrapped")) ||
        (sw_slice_starts_with(frame->file, "index ") && sw_slice_contains(frame->function, "Promise.")) ||
        sw_name_contains_any(frame->file, SW_WORDS("/@sentry/", "/@sentry-internal/", ".sentry-cdn.com/")))
        sw_part_demote(part, SW_CODE_PLUMBING);
    else if (sw_name_contains_any(sw_name_before(frame->file, "/"), SW_WORDS("-extension:")) ||
             sw_slice_starts_with(frame->file, "node_modules/"))
        sw_part_demote(part, SW_CODE_LIBRARY);
}

static void refine_python(sw_part *part)
{
    const sw_crash_frame *frame = part->frame;
    if (frame->scope.size && !sw_name_is_any(frame->scope, SW_WORDS("__main__", "__mp_main__")))
        part->place = frame->scope;
    /* Comprehensions have no frames since Python 3.12. */
    if (sw_name_is_any(frame->function, SW_WORDS("<listcomp>", "<dictcomp>", "<setcomp>")) ||
        sw_slice_starts_with(frame->scope, "sentry_sdk."))
        sw_part_demote(part, SW_CODE_PLUMBING);
    else if (sw_slice_contains(frame->file, "\\Lib\\"))
        sw_part_demote(part, SW_CODE_LIBRARY);
}

/* A block counts as its method. Ruby 3.4 puts the class in front, and templates' methods have random numbers. */
static void refine_ruby(sw_part *part, sw_name_pool *pool)
{
    sw_slice name = sw_name_after_last(part->text, '#');
    if (sw_name_starts_with_any(name, SW_WORDS("block ", "rescue in ", "ensure in ")))
        name = sw_name_after_last(name, ' ');
    part->text = sw_stable_ruby(pool, name);
    if (sw_slice_contains(part->frame->file, "/gems/"))
        sw_part_demote(part, SW_CODE_LIBRARY);
}

/* The names of closures and anonymous classes hold their lines. */
static void refine_php(sw_part *part)
{
    if (sw_slice_contains(part->text, "{closure")) {
        part->text = sw_text(SW_ANONYMOUS_NAME);
        part->is_anonymous = true;
    } else if (sw_slice_contains(part->text, "@anonymous")) {
        part->text = sw_name_after_last(part->text, ':');
    }
    if (sw_slice_contains(part->frame->file, "/vendor/"))
        sw_part_demote(part, SW_CODE_LIBRARY);
}

void sw_part_refine_script(sw_part *part, sw_slice platform, sw_name_pool *pool)
{
    sw_slice file = part->frame->file;
    bool is_browser = sw_slice_is(platform, "javascript") || is_url(file);
    if (is_browser || sw_slice_is(platform, "node"))
        refine_javascript(part, is_browser);
    else if (sw_slice_is(platform, "python") || sw_slice_ends_with(file, ".py"))
        refine_python(part);
    else if (sw_slice_is(platform, "ruby"))
        refine_ruby(part, pool);
    else if (sw_slice_is(platform, "php"))
        refine_php(part);
    else if (part->frame->scope.size)
        part->place = part->frame->scope;
}
