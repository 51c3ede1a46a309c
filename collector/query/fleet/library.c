#include "query/fleet/library.h"

#include <ctype.h>

#include "model/stable_names.h"
#include "query/fleet/placed_names.h"

const char *const sw_library_kind_names[SW_LIBRARY_KINDS] = {
    "unknown", "own", "kernel", "runtime", "native", "namespace", "go", "java", "dotnet", "python", "npm", "ruby"};

/* The larger modules of Python's standard library. They are needed where a profiler has cut off the folders of the
 * search path, which otherwise tell. */
static const char *const python_modules[] = {"_collections_abc",
                                             "_weakrefset",
                                             "abc",
                                             "asyncio",
                                             "base64",
                                             "codecs",
                                             "collections",
                                             "concurrent",
                                             "contextlib",
                                             "copy",
                                             "csv",
                                             "dataclasses",
                                             "datetime",
                                             "decimal",
                                             "email",
                                             "encodings",
                                             "enum",
                                             "functools",
                                             "gzip",
                                             "hashlib",
                                             "heapq",
                                             "http",
                                             "importlib",
                                             "inspect",
                                             "json",
                                             "logging",
                                             "multiprocessing",
                                             "os",
                                             "pathlib",
                                             "pickle",
                                             "posixpath",
                                             "queue",
                                             "random",
                                             "re",
                                             "runpy",
                                             "selectors",
                                             "socket",
                                             "socketserver",
                                             "sqlite3",
                                             "ssl",
                                             "subprocess",
                                             "threading",
                                             "traceback",
                                             "typing",
                                             "urllib",
                                             "uuid",
                                             "weakref",
                                             "xml",
                                             NULL};

static sw_library runtime(const char *name)
{
    return (sw_library){SW_LIBRARY_RUNTIME, sw_text(name)};
}

/* What follows the last such mark; empty if there is none. */
static sw_slice after_last(sw_slice text, const char *mark)
{
    size_t size = strlen(mark);
    for (size_t end = text.size; end >= size;) {
        const uint8_t *found = memrchr(text.data, mark[0], end - size + 1);
        if (!found)
            break;
        if (memcmp(found, mark, size) == 0)
            return sw_slice_after(text, (size_t)(found - text.data) + size);
        end = (size_t)(found - text.data) + size - 1;
    }
    return (sw_slice){0};
}

/* The first `count` parts of a path, or all that it has. */
static sw_slice first_parts(sw_slice path, uint8_t separator, size_t count)
{
    size_t end = 0;
    while (end < path.size && (path.data[end] != separator || --count))
        end++;
    return sw_slice_of(path.data, end);
}

static sw_slice after_first_part(sw_slice path)
{
    return sw_slice_after(path, SW_MIN(first_parts(path, '/', 1).size + 1, path.size));
}

static sw_slice replace(sw_name_pool *pool, sw_slice text, uint8_t before, uint8_t after)
{
    if (!text.size || !memchr(text.data, before, text.size))
        return text;
    uint8_t *out = sw_arena_bytes(&pool->arena, text.size);
    pool->failed |= !out;
    for (size_t at = 0; out && at < text.size; at++)
        out[at] = text.data[at] == before ? after : text.data[at];
    return out ? sw_slice_of(out, text.size) : text;
}

/* "puma-5.6.7" and "libc-2.31" lose their numbers. */
static sw_slice without_version(sw_slice name)
{
    for (size_t at = 1; at + 1 < name.size; at++) {
        size_t digit = at + 1 + (name.data[at + 1] == 'v' && at + 2 < name.size);
        if (name.data[at] == '-' && isdigit(name.data[digit]) && !sw_slice_ends_with(sw_slice_of(name.data, at), "x86"))
            return sw_slice_of(name.data, at);
    }
    return name;
}

/* Scripts. */

/* Sets the file and the library, if a package manager installed it. */
static bool find_installed(sw_slice path, sw_known_code *code)
{
    if ((code->file = after_last(path, "node_modules/")).size) {
        code->library = (sw_library){SW_LIBRARY_NPM, first_parts(code->file, '/', code->file.data[0] == '@' ? 2 : 1)};
    } else if ((code->file = after_last(path, "site-packages/")).size ||
               (code->file = after_last(path, "dist-packages/")).size) {
        code->library = (sw_library){SW_LIBRARY_PYTHON, first_parts(first_parts(code->file, '/', 1), '.', 1)};
    } else if (sw_slice_ends_with(path, ".rb") && (code->file = after_last(path, "gems/")).size) {
        code->library = (sw_library){SW_LIBRARY_RUBY, without_version(first_parts(code->file, '/', 1))};
        code->file = after_first_part(code->file);
    }
    return code->file.size > 0;
}

static bool find_python(sw_slice path, sw_known_code *code)
{
    sw_slice standard = after_last(path, "/lib/python");
    sw_slice top = first_parts(path, '/', 1);
    sw_slice module = first_parts(top, '.', 1);
    code->file = standard.size ? after_first_part(standard) : path;
    code->library = runtime("Python");
    if (standard.size || sw_name_is_any(module, python_modules))
        return true;
    code->library = (sw_library){SW_LIBRARY_PYTHON, top};
    return module.size && top.size < path.size && !sw_slice_ends_with(top, ":");
}

static void place_script(sw_slice path, sw_known_code *code)
{
    if (find_installed(path, code) || (sw_slice_ends_with(path, ".py") && find_python(path, code)))
        return;
    code->file = path;
    if (sw_name_starts_with_any(path, SW_WORDS("node:", "internal/"))) {
        code->library = runtime("Node.js");
    } else if (sw_slice_starts_with(path, "<frozen ")) {
        code->library = runtime("Python");
    } else if (sw_name_starts_with_any(path,
                                       SW_WORDS("chrome:", "resource:", "moz-src:", "extensions::", "self-hosted"))) {
        code->library = runtime("Browser");
    } else if (after_last(path, "/lib/ruby/").size) {
        code->file = after_first_part(after_last(path, "/lib/ruby/"));
        code->library = runtime("Ruby");
    } else {
        sw_slice stem = sw_stable_file(path);
        code->file = sw_stem_is_made_up(stem) ? (sw_slice){0} : stem;
        code->library = (sw_library){.kind = SW_LIBRARY_OWN};
    }
}

/* Go, Java and .NET. */

/* The part of a qualified name in which slashes and dots separate packages. */
static sw_slice before_brackets(sw_slice name)
{
    size_t end = 0;
    while (end < name.size && name.data[end] != '(' && name.data[end] != '[' && name.data[end] != '<' &&
           name.data[end] != ' ' && name.data[end] != '$')
        end++;
    return sw_slice_of(name.data, end);
}

static bool find_go(sw_slice name, sw_slice file, sw_library *library)
{
    sw_slice path = before_brackets(name);
    sw_slice last = sw_name_after_last(path, '/');
    sw_slice package = sw_slice_of(path.data, path.size - last.size + first_parts(last, '.', 1).size);
    bool is_assembly = sw_slice_ends_with(file, ".s");
    bool has_go_file = sw_slice_ends_with(file, ".go");
    /* Some of the runtime's assembly has no package in its names. */
    if (package.size == path.size) {
        *library = runtime("Go");
        return (has_go_file || is_assembly) && sw_name_contains_any(file, SW_WORDS("runtime/", "internal/bytealg/"));
    }
    bool has_path =
        last.size < path.size && islower(last.data[0]) && islower(path.data[0]) && !sw_slice_contains(path, ":");
    if (!has_go_file && !is_assembly && !has_path && !sw_slice_contains(name, ".(*") &&
        !sw_name_is_any(package, SW_WORDS("runtime", "main", "syscall")))
        return false;

    sw_slice vendored = after_last(package, "vendor/");
    package = vendored.size ? vendored : package;
    sw_slice host = first_parts(package, '/', 1);
    if (sw_slice_is(package, "main")) {
        *library = (sw_library){.kind = SW_LIBRARY_OWN};
    } else if (sw_slice_is(package, "runtime") ||
               sw_name_starts_with_any(package,
                                       SW_WORDS("runtime/internal/", "internal/runtime/", "internal/bytealg"))) {
        *library = runtime("Go");
    } else {
        bool has_owners = sw_name_is_any(host, SW_WORDS("github.com", "gitlab.com", "bitbucket.org", "golang.org"));
        *library = (sw_library){SW_LIBRARY_GO,
                                sw_slice_contains(host, ".") ? first_parts(package, '/', has_owners ? 3 : 2) : package};
    }
    return true;
}

/* Agents differ in whether they write packages with slashes, so the name is given dots. */
static bool find_java(sw_slice file, sw_known_code *code, sw_name_pool *pool)
{
    sw_slice path = before_brackets(code->name);
    size_t class = 0;
    size_t depth = 0;
    bool has_slash = false;
    for (size_t at = 0; at < path.size && !isupper(path.data[class]); at++) {
        if (path.data[at] == '.' || path.data[at] == '/') {
            has_slash |= path.data[at] == '/';
            class = at + 1;
            depth++;
        }
    }
    sw_slice ending = sw_name_after_last(file, '.');
    bool has_java_file = ending.size < file.size && sw_name_is_any(ending, SW_WORDS("java", "kt", "scala"));
    bool has_class = class < path.size && sw_slice_contains(sw_slice_after(code->name, class), ".");
    if (!has_java_file && !(has_class && (has_slash || depth > 1)))
        return false;

    /* perf's maps spell a method "java/util/Map:.get" or "java/util/Map::get". */
    sw_slice owner = sw_name_before(code->name, ":");
    if (owner.size + 2 < code->name.size && strchr(":.", code->name.data[owner.size + 1]))
        code->name = sw_name_join(pool, owner, sw_slice_after(code->name, owner.size + 2));
    code->name = replace(pool, code->name, '/', '.');
    sw_slice package = sw_slice_of(code->name.data, class ? SW_MIN(class - 1, code->name.size) : 0);
    bool is_shared = sw_name_starts_with_any(package, SW_WORDS("com.", "org.apache.", "org.eclipse.", "io.github."));
    code->library =
        (sw_library){package.size ? SW_LIBRARY_JAVA : SW_LIBRARY_OWN, first_parts(package, '.', is_shared ? 3 : 2)};
    return true;
}

/* "Namespace!Class.Method", with the assembly for its file. */
static bool find_dotnet(sw_slice name, sw_slice file, sw_library *library)
{
    sw_slice space = sw_name_before(name, "!");
    *library = (sw_library){SW_LIBRARY_DOTNET, file.size && !sw_slice_contains(file, "/") ? file : space};
    return space.size < name.size && isupper(space.data[0]) && !sw_name_contains_any(space, SW_WORDS(":", " "));
}

/* Native code. */

static bool is_shared_library(sw_slice module)
{
    return sw_name_contains_any(sw_path_file_name(module), SW_WORDS(".so", ".dll", ".dylib", ".node"));
}

/* One that has a capital is more often a class. */
static bool find_namespace(sw_slice name, sw_library *library)
{
    while (name.size && strchr("<&*", name.data[0]))
        name = sw_slice_after(name, 1);
    size_t end = 0;
    while (end < name.size && (islower(name.data[end]) || isdigit(name.data[end]) || name.data[end] == '_'))
        end++;
    *library = (sw_library){SW_LIBRARY_NAMESPACE, sw_slice_of(name.data, end)};
    return end && sw_slice_starts_with(sw_slice_after(name, end), "::");
}

static sw_library library_of_module(sw_slice path, sw_name_pool *pool)
{
    static const struct {
        const char *stem;
        const char *runtime;
    } runtimes[] = {{"libjvm", "JVM"},      {"node", "Node.js"},      {"libnode", "Node.js"}, {"python", "Python"},
                    {"python3", "Python"},  {"libpython3", "Python"}, {"ruby", "Ruby"},       {"libruby", "Ruby"},
                    {"libcoreclr", ".NET"}, {"libart", "ART"}};
    sw_slice name = sw_name_without_ending(sw_path_file_name(path), " (deleted)");
    if (!name.size || sw_name_is_any(name, SW_WORDS("jit", "UNKNOWN", "unknown", "anon")) ||
        sw_name_starts_with_any(name, SW_WORDS("[unknown", "[anon", "[heap", "[stack", "[JIT", "jitted-", "memfd:")) ||
        sw_slice_ends_with(name, ".map"))
        return (sw_library){0};
    /* Kernel modules are written in brackets. */
    if (sw_name_starts_with_any(name, SW_WORDS("[", "kernel.kallsyms", "vmlinu", "linux-vdso")) ||
        sw_slice_ends_with(name, ".ko") || sw_slice_contains(name, ".ko."))
        return (sw_library){.kind = SW_LIBRARY_KERNEL};
    sw_known_code installed;
    if (find_installed(path, &installed))
        return installed.library;

    sw_slice bare = sw_name_before(name, ".so");
    bool is_shared = bare.size < name.size;
    bare = without_version(bare);
    for (size_t i = 0; i < SW_COUNT(runtimes); i++) {
        if (sw_slice_is(first_parts(bare, '.', 1), runtimes[i].stem))
            return runtime(runtimes[i].runtime);
    }
    return (sw_library){SW_LIBRARY_NATIVE, is_shared ? sw_name_join(pool, bare, sw_text("so")) : bare};
}

static sw_library library_of_native(sw_slice name, sw_slice module, sw_name_pool *pool)
{
    sw_library library = library_of_module(module, pool);
    sw_library space;
    bool is_linked_in =
        library.kind == SW_LIBRARY_UNKNOWN || (library.kind == SW_LIBRARY_NATIVE && !is_shared_library(module));
    return is_linked_in && find_namespace(name, &space) ? space : library;
}

/* All of a library's code that has no name is one function. */
static sw_known_code identify_unnamed(sw_slice module, sw_name_pool *pool)
{
    sw_known_code code = {.name = sw_text("<unknown>"), .library = library_of_module(module, pool)};
    sw_slice name = code.library.name.size ? code.library.name : sw_text(sw_library_kind_names[code.library.kind]);
    uint8_t *out = sw_arena_bytes(&pool->arena, name.size + 2);
    pool->failed |= !out;
    if (out && code.library.kind != SW_LIBRARY_UNKNOWN) {
        out[0] = '[';
        memcpy(out + 1, name.data, name.size);
        out[name.size + 1] = ']';
        code.name = sw_slice_of(out, name.size + 2);
    }
    return code;
}

sw_known_code sw_code_identify(sw_code_words words, sw_name_pool *pool)
{
    words = sw_code_words_separate(words);
    if (!words.name.size)
        return identify_unnamed(words.module, pool);
    sw_known_code code = {.name = sw_stable_name(pool, words.name)};
    /* Ruby numbers the methods that it makes from templates, between underscores. Python's special ones only look so.
     */
    if (!code.name.size || (code.name.size + 2 == words.name.size && sw_slice_ends_with(words.name, "__")))
        code.name = words.name;
    sw_slice file = sw_name_before_any(replace(pool, words.file, '\\', '/'), SW_WORDS("?", "#"));

    if (sw_name_is_any(words.name, SW_WORDS("(garbage collector)", "(program)"))) {
        code.library = runtime("V8");
    } else if (file.size && (words.is_local || sw_is_script_path(file))) {
        place_script(file, &code);
    } else if (sw_slice_ends_with(words.name, "[c function]")) {
        code.library = runtime("Ruby");
    } else if (words.is_local || !(find_go(code.name, file, &code.library) || find_java(file, &code, pool) ||
                                   find_dotnet(code.name, file, &code.library))) {
        code.library = library_of_native(code.name, words.module, pool);
    }
    return code;
}

void sw_library_write_id(sw_library library, sw_buffer *out)
{
    sw_buffer_put(out, sw_text(sw_library_kind_names[library.kind]));
    if (library.name.size)
        sw_buffer_put_byte(out, ':');
    sw_buffer_put(out, library.name);
}

bool sw_library_parse_id(sw_slice id, sw_library *library)
{
    sw_slice kind = first_parts(id, ':', 1);
    library->name = sw_slice_after(id, SW_MIN(kind.size + 1, id.size));
    for (library->kind = 0; library->kind < SW_LIBRARY_KINDS; library->kind++) {
        if (sw_slice_is(kind, sw_library_kind_names[library->kind]))
            return true;
    }
    return false;
}
