#include "model/stable_names.h"

#include <ctype.h>

/* Frameworks give these names to a file in each of many folders, and the same names to the functions in them. */
static const char *const conventional_files[] = {"index",  "route", "routes", "page",  "handler",  "handlers", "views",
                                                 "models", "forms", "tasks",  "utils", "__init__", NULL};

static const char *const script_endings[] = {".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx",
                                             ".py", ".rb",  ".php", ".lua", NULL};

static const char *const jvm_serials[] = {"$", "$lambda-", "$eval", "__", "_closure", NULL};

sw_slice sw_stable_symbol(sw_slice name)
{
    static const char *const suffixes[] = {" [clone ", ".constprop.", ".isra.",    ".part.",
                                           ".cold.",   ".llvm.",      ".lto_priv."};
    for (size_t i = 0; i < SW_COUNT(suffixes); i++)
        name = sw_name_before(name, suffixes[i]);
    name = sw_name_without_ending(name, ".cold");
    const size_t rust_hash_size = strlen("::h0123456789abcdef");
    if (name.size > rust_hash_size && sw_slice_starts_with(sw_slice_after(name, name.size - rust_hash_size), "::h")) {
        size_t digits = 0;
        while (digits < 16 && isxdigit(name.data[name.size - 1 - digits]))
            digits++;
        name.size -= digits == 16 ? rust_hash_size : 0;
    }
    size_t end = sw_name_without_ending(name, " const").size;
    for (size_t depth = 0; end > 1 && (depth || name.data[end - 1] == ')'); end--) {
        depth += name.data[end - 1] == ')';
        if (name.data[end - 1] == '(' && --depth == 0) {
            sw_slice bare = sw_slice_of(name.data, end - 1);
            return sw_slice_ends_with(bare, "operator") ? name : bare;
        }
    }
    return name;
}

sw_slice sw_stable_file(sw_slice path)
{
    sw_slice name = sw_path_file_name(path);
    sw_slice stem = sw_name_before(sw_name_before(name, "."), "-");
    if (name.size == path.size || !sw_name_is_any(stem, conventional_files))
        return stem;
    sw_slice folder = sw_path_file_name(sw_slice_of(path.data, path.size - name.size - 1));
    return folder.size && !sw_name_has_digit(folder) ? sw_slice_of(folder.data, folder.size + 1 + stem.size) : stem;
}

bool sw_stem_is_made_up(sw_slice stem)
{
    size_t digits = 0;
    while (digits < stem.size && isxdigit(stem.data[digits]))
        digits++;
    return stem.size && (isdigit(stem.data[0]) || digits >= 8);
}

sw_slice sw_stable_native(sw_name_pool *pool, sw_slice name)
{
    /* Rust spells a closure in two ways, and one closure may call another. */
    name = sw_name_before_any(name, SW_WORDS("::{{closure}}", "::{closure", "::{async_"));
    name = sw_name_drop_arguments(pool, sw_name_without_prefix(name, "specialized "), "<>");
    if (sw_slice_ends_with(name, ">") && !sw_slice_contains(name, "::<impl "))
        name = sw_name_before(name, "::<");
    if (sw_slice_contains(name, "_block_invoke"))
        name = sw_name_drop_serials(pool, sw_name_before(name, "_block_invoke"), SW_WORDS("__"), false);
    name = sw_name_drop_serials(pool, name, SW_WORDS("#", "$_", "'lambda"), false);
    return sw_name_drop_serials(pool, name, SW_WORDS("<lambda_"), true);
}

sw_slice sw_stable_go(sw_name_pool *pool, sw_slice name)
{
    name = sw_name_drop_arguments(pool, name, "[]");
    return sw_name_drop_serials(pool, name, SW_WORDS(".func", ".gowrap", ".deferwrap", "-range", "init."), false);
}

sw_slice sw_stable_jvm_class(sw_name_pool *pool, sw_slice class)
{
    /* A generated subclass counts as the class that it extends. */
    class = sw_name_before_any(class, SW_WORDS("/0x", "_$$_", "$$Enhancer", "$$SpringCGLIB", "$$Lambda", "$$_",
                                               "$HibernateProxy", "$ByteBuddy", "$MockitoMock", "_ClientProxy"));
    if (sw_slice_starts_with(sw_name_after_last(class, '.'), "$Proxy"))
        class = sw_text("$Proxy");
    return sw_name_drop_serials(pool, class, jvm_serials, false);
}

sw_slice sw_stable_jvm_method(sw_name_pool *pool, sw_slice method)
{
    /* D8 puts the class after a lambda's number, and javac for a serializable one a hash before it. */
    if (sw_slice_starts_with(method, "lambda$"))
        method.size = strlen("lambda$") + sw_name_before(sw_slice_after(method, strlen("lambda$")), "$").size;
    method = sw_name_before_any(method, SW_WORDS("$lambda", "$original$"));
    return sw_name_drop_serials(pool, method, jvm_serials, false);
}

sw_slice sw_stable_ruby(sw_name_pool *pool, sw_slice name)
{
    name = sw_name_before(sw_name_drop_serials(pool, name, SW_WORDS("__"), false), "___");
    return sw_name_without_ending(name, "__");
}

static bool has_address(sw_slice name)
{
    for (size_t at = 0; at + 2 < name.size; at++) {
        if (name.data[at] == '0' && name.data[at + 1] == 'x' && isxdigit(name.data[at + 2]) &&
            (at == 0 || !isalnum(name.data[at - 1])))
            return true;
    }
    return false;
}

static void put_file(sw_slice path, sw_buffer *out)
{
    sw_slice stem = sw_stable_file(sw_name_before_any(path, SW_WORDS("?", "#")));
    if (!sw_stem_is_made_up(stem))
        sw_buffer_put(out, stem);
}

/* Where the path of a script ends in a word, or 0 if it has none. */
static size_t script_end(sw_slice word)
{
    for (size_t end = 1; end <= word.size; end++) {
        for (size_t i = 0; (end == word.size || word.data[end] == ':') && script_endings[i]; i++) {
            if (sw_slice_ends_with(sw_slice_of(word.data, end), script_endings[i]))
                return end;
        }
    }
    return 0;
}

/* Some profilers put the place into the name: "work (app/jobs.py:12)", "JS:*work /srv/app.js:3:9", "app.js:work:3".
 * False, with nothing written, if this one has none. */
static bool put_placed_name(sw_name_pool *pool, sw_slice name, sw_buffer *out)
{
    if (!sw_name_contains_any(name, script_endings))
        return false;
    for (size_t start = 0, stop = 0; start < name.size; start = ++stop) {
        while (stop < name.size && !strchr(" (){}", name.data[stop]))
            stop++;
        size_t end = script_end(sw_slice_of(name.data + start, stop - start));
        if (!end)
            continue;
        /* V8 marks the tier that compiled a function. */
        for (size_t at = 0; at < start; at++) {
            if (!strchr("*~^+", name.data[at]))
                sw_buffer_put(out, sw_slice_of(name.data + at, 1));
        }
        put_file(sw_slice_of(name.data + start, end), out);
        sw_buffer_put(out, sw_name_drop_serials(pool, sw_slice_after(name, start + end), SW_WORDS(":"), false));
        return true;
    }
    return false;
}

static sw_slice without_addresses(sw_name_pool *pool, sw_slice name)
{
    return has_address(name) ? sw_name_drop_serials(pool, name, SW_WORDS("0x"), true) : name;
}

sw_slice sw_stable_name(sw_name_pool *pool, sw_slice name)
{
    name = sw_stable_go(pool, sw_stable_native(pool, sw_stable_symbol(without_addresses(pool, name))));
    name = sw_name_drop_serials(pool, name, SW_WORDS("Accessor", "DisplayClass", "lambda_method"), false);
    sw_slice method = sw_name_after_last(name, '.');
    sw_slice stable_method = sw_stable_ruby(pool, sw_stable_jvm_method(pool, method));
    if (method.size == name.size)
        return stable_method;
    sw_slice class = sw_slice_of(name.data, name.size - method.size - 1);
    sw_slice stable_class = sw_stable_jvm_class(pool, class);
    if (sw_slice_equal(stable_class, class) && stable_method.data == method.data)
        return sw_slice_of(name.data, class.size + 1 + stable_method.size);
    return sw_name_join(pool, stable_class, stable_method);
}

static void put_name(sw_name_pool *pool, sw_slice name, sw_buffer *out)
{
    if (!put_placed_name(pool, without_addresses(pool, name), out))
        sw_buffer_put(out, sw_stable_name(pool, name));
}

sw_slice sw_code_key(const sw_symbols *symbols, sw_id code_frame, sw_buffer *scratch)
{
    const sw_function *function = &symbols->functions.items[symbols->code_frames.items[code_frame].function];
    sw_name_pool pool = {0};
    sw_buffer shown = {0};
    sw_buffer_clear(scratch);
    put_name(&pool, sw_code_frame_name(symbols, code_frame, &shown), scratch);
    if (function->flags & SW_FUNCTION_LOCAL_NAME) {
        sw_buffer_put(scratch, sw_text(" "));
        put_file(sw_symbols_string(symbols, function->file), scratch);
    }
    scratch->failed |= pool.failed || shown.failed;
    sw_arena_free(&pool.arena);
    sw_buffer_free(&shown);
    return sw_buffer_slice(scratch);
}
