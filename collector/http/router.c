#include "http/router.h"

#include <stdio.h>

/* Takes the next run of bytes that are not `separator`; empty at the end. */
static sw_slice take_word(const char **text, char separator)
{
    while (**text == separator)
        ++*text;
    const char *start = *text;
    *text = strchrnul(start, separator);
    return sw_slice_of(start, (size_t)(*text - start));
}

static bool path_matches(const char *pattern, const char *path, sw_slice *part)
{
    *part = (sw_slice){0};
    for (;;) {
        sw_slice wanted = take_word(&pattern, '/');
        sw_slice given = take_word(&path, '/');
        if (given.size && sw_slice_is(wanted, "{}"))
            *part = given;
        else if (!sw_slice_equal(wanted, given))
            return false;
        if (given.size == 0)
            return true;
    }
}

static bool route_matches(const sw_route *route, const char *path, sw_slice *part)
{
    while (!path_matches(route->path, path, part)) {
        if (!route->any_prefix || take_word(&path, '/').size == 0)
            return false;
    }
    return true;
}

static void allow(sw_route_match *match, const char *method)
{
    char *list = match->allowed_methods;
    size_t used = strlen(list);
    if (!strstr(list, method))
        snprintf(list + used, SW_ALLOWED_METHODS_SIZE - used, "%s%s", used ? ", " : "", method);
}

sw_route_match sw_router_find(const sw_route_group *const *groups, const char *method, const char *path)
{
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    sw_route_match match = {0};
    for (size_t group = 0; groups[group]; group++) {
        for (size_t i = 0; i < groups[group]->count; i++) {
            const sw_route *route = &groups[group]->routes[i];
            sw_slice part;
            if (!route_matches(route, path, &part))
                continue;
            if (strcmp(route->method, method) != 0) {
                allow(&match, route->method);
                continue;
            }
            match.route = route;
            match.path_part = part;
            if (part.size == 0)
                return match;
        }
    }
    return match;
}

static sw_slice without_star(sw_slice word)
{
    return sw_slice_of(word.data, word.size - (word.data[word.size - 1] == '*'));
}

/* The word that declares this name, with its star; or empty. */
static sw_slice find_declaration(const char *declared, sw_slice name)
{
    sw_slice word = take_word(&declared, ' ');
    while (word.size && !sw_slice_equal(without_star(word), name))
        word = take_word(&declared, ' ');
    return word;
}

static sw_status refuse_unknown(const sw_route *route, const char *declared, sw_slice name, sw_error *error)
{
    char list[sizeof error->detail] = "none";
    size_t used = 0;
    for (sw_slice word; used < sizeof list && (word = take_word(&declared, ' ')).size;)
        used +=
            (size_t)snprintf(list + used, sizeof list - used, "%s%.*s", used ? ", " : "", SW_QUOTE(without_star(word)));
    return SW_FAIL(error, SW_ERR_MALFORMED, "there is no parameter \"%.*s\"; %s %s takes %s", SW_QUOTE(name),
                   route->method, route->path, list);
}

sw_status sw_route_check_parameters(const sw_route *route, const sw_request *request, sw_error *error)
{
    const char *declared = route->parameters ? route->parameters : "";
    if (strcmp(declared, "*") == 0)
        return SW_OK;
    for (size_t i = 0; i < request->parameter_count; i++) {
        sw_slice name = request->parameters[i].name;
        sw_slice word = find_declaration(declared, name);
        if (word.size == 0)
            return refuse_unknown(route, declared, name, error);
        for (size_t earlier = 0; word.size == name.size && earlier < i; earlier++) {
            if (sw_slice_equal(request->parameters[earlier].name, name))
                return SW_FAIL(error, SW_ERR_MALFORMED, "the parameter \"%.*s\" is given more than once",
                               SW_QUOTE(name));
        }
    }
    return SW_OK;
}
