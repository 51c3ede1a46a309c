/* One pass over the tokens, with a stack of what is open and no syntax tree. Each opening parenthesis notes what it
 * would define if it turned out to hold parameters, which the token after its partner decides. */
#include "symbols/source_map/script.h"

#include "encoding/text_fields.h"

#define HISTORY 16

typedef enum {
    BLOCK,
    OBJECT,
    CLASS_HEAD, /* from the word "class" to its brace */
    CLASS_BODY,
    FUNCTION_BODY,
    ARROW_BODY, /* an expression, which no bracket ends */
    PARENTHESES,
    CONDITION,  /* those of if, for and the like: a statement follows */
    PARAMETERS, /* those of a function or a method, if a brace follows */
    SQUARE,
    SUBSTITUTION,
} scope_kind;

typedef struct {
    scope_kind kind;
    uint32_t questions; /* the "?" that still wait for their ":" */
    sw_definition definition;
} scope;

typedef struct {
    sw_script_lexer lexer;
    sw_script_token history[HISTORY];
    size_t count;
    SW_VEC(scope) open; /* the first is the script */
    scope closed;       /* by the last closing bracket */
    bool colon_gives_value;
    bool (*found)(void *context, const sw_definition *definition);
    void *context;
    sw_status status;
} scanner;

/* 1 is the token before the one in hand. */
static const sw_script_token *back(const scanner *self, size_t distance)
{
    return &self->history[(self->count + HISTORY - distance) % HISTORY];
}

static bool is_mark(const sw_script_token *token, const char *mark)
{
    return token->kind == SW_TOKEN_MARK && token->text.data[0] == (uint8_t)mark[0] && sw_slice_is(token->text, mark);
}

static bool is_mark_of(const sw_script_token *token, const char *marks)
{
    return token->kind == SW_TOKEN_MARK && token->text.size == 1 && strchr(marks, token->text.data[0]);
}

static bool is_keyword(const sw_script_token *token, const char *words)
{
    return token->kind == SW_TOKEN_WORD && !token->is_property && sw_script_word_is_one_of(token->text, words);
}

static bool is_key(const sw_script_token *token)
{
    return token->kind == SW_TOKEN_WORD || token->kind == SW_TOKEN_STRING;
}

static scope *top(const scanner *self)
{
    return &self->open.items[self->open.count - 1];
}

static bool holds_members(const scope *holder)
{
    return holder->kind == OBJECT || holder->kind == CLASS_BODY;
}

static void push(scanner *self, scope opened)
{
    if (self->open.count > SW_SCRIPT_DEPTH_MAX)
        self->status = SW_ERR_LIMIT;
    else if (!SW_VEC_PUSH(&self->open, opened))
        self->status = SW_ERR_MEMORY;
}

static void pop(scanner *self, sw_text_position end)
{
    scope *ended = &self->open.items[--self->open.count];
    ended->definition.end = end;
    bool defines = ended->kind == CLASS_BODY || ended->kind == FUNCTION_BODY || ended->kind == ARROW_BODY;
    if (defines && !self->found(self->context, &ended->definition))
        self->status = SW_ERR_MEMORY;
}

static void end_expressions(scanner *self, sw_text_position end)
{
    while (top(self)->kind == ARROW_BODY || top(self)->kind == CLASS_HEAD)
        pop(self, end);
}

static bool expects_value(const scanner *self)
{
    const sw_script_token *last = back(self, 1);
    if (last->kind == SW_TOKEN_WORD)
        return is_keyword(last, " return typeof instanceof in new delete void throw case do else yield await "
                                "extends default function class async ") ||
               (top(self)->kind == CONDITION && is_keyword(last, " of ") && back(self, 2)->kind != SW_TOKEN_MARK);
    if (is_mark_of(last, ")]}"))
        return self->closed.kind == CONDITION || self->closed.kind == BLOCK ||
               (self->closed.kind == FUNCTION_BODY && !holds_members(top(self)));
    return last->kind != SW_TOKEN_STRING && last->kind != SW_TOKEN_VALUE && !is_mark(last, "++") &&
           !is_mark(last, "--");
}

static void set_name(sw_definition *definition, const sw_script_token *name)
{
    definition->name = *name;
    definition->running_name = name->text;
    definition->opener = name->at;
}

/* Names a definition after what it is assigned to. The token before it is `distance` back. */
static sw_definition define_as_assigned(const scanner *self, size_t distance, sw_text_position start)
{
    sw_definition made = {.start = start};
    const sw_script_token *sign = back(self, distance);
    const sw_script_token *target = back(self, distance + 1);
    bool assigns = is_mark(sign, "=") || is_mark(sign, "||=") || is_mark(sign, "?\?=") || is_mark(sign, "&&=");
    bool is_member = is_mark(sign, ":") && top(self)->kind == OBJECT && is_mark_of(back(self, distance + 2), "{,");
    if (!is_key(target) || !(assigns || is_member))
        return made;
    set_name(&made, target);
    const sw_script_token *owner = back(self, distance + 3);
    if (owner->is_property && sw_slice_is(owner->text, "prototype"))
        owner = back(self, distance + 5);
    if (target->is_property && owner->kind == SW_TOKEN_WORD && !is_keyword(owner, " this "))
        made.owner = *owner;
    else if (top(self)->kind == CLASS_BODY)
        made.owner = top(self)->definition.name;
    return made;
}

/* An arrow's parameters start at `start`, and the token before them is `distance` back. */
static sw_definition define_arrow(const scanner *self, size_t distance, sw_text_position start)
{
    const sw_script_token *before = back(self, distance);
    return is_keyword(before, " async ") ? define_as_assigned(self, distance + 1, before->at)
                                         : define_as_assigned(self, distance, start);
}

static sw_definition define_method(const scanner *self, sw_text_position start)
{
    const scope *holder = top(self);
    sw_definition made = {.start = start};
    if (holder->kind == CLASS_BODY && sw_slice_is(back(self, 1)->text, "constructor")) {
        made = holder->definition;
        made.start = start;
        return made;
    }
    if (is_key(back(self, 1)))
        set_name(&made, back(self, 1));
    if (holder->kind == CLASS_BODY)
        made.owner = holder->definition.name;
    if (is_keyword(back(self, 2), " get set "))
        made.kind = back(self, 2)->text.data[0] == 'g' ? SW_DEFINES_GETTER : SW_DEFINES_SETTER;
    return made;
}

/* How far back the word "function" is, if a parenthesis here holds its parameters; or 0. */
static size_t find_function_word(const scanner *self)
{
    size_t distance = 1;
    distance += back(self, 1)->kind == SW_TOKEN_WORD && !is_keyword(back(self, 1), " function ");
    distance += is_mark(back(self, distance), "*");
    return is_keyword(back(self, distance), " function ") ? distance : 0;
}

static void open_parenthesis(scanner *self, sw_text_position at)
{
    const sw_script_token *last = back(self, 1);
    size_t word = find_function_word(self);
    scope opened = {.kind = PARAMETERS};
    if (word) {
        opened.definition = define_as_assigned(self, word + 1 + is_keyword(back(self, word + 1), " async "), at);
        if (word > 1 && last->kind == SW_TOKEN_WORD) {
            set_name(&opened.definition, last);
            opened.definition.opener = back(self, word)->at;
        }
    } else if (holds_members(top(self)) && (is_key(last) || last->kind == SW_TOKEN_VALUE || is_mark(last, "]")) &&
               !(is_keyword(last, " async ") && is_mark_of(back(self, 2), ":="))) {
        opened.definition = define_method(self, at);
    } else if (is_keyword(last, " if for while with switch catch ") ||
               (is_keyword(last, " await ") && is_keyword(back(self, 2), " for "))) {
        opened.kind = CONDITION;
    } else {
        opened = (scope){.kind = PARENTHESES, .definition = define_arrow(self, 1, at)};
    }
    push(self, opened);
}

static bool brace_opens_object(const scanner *self)
{
    const sw_script_token *last = back(self, 1);
    if (last->kind == SW_TOKEN_WORD)
        return is_keyword(last, " return typeof instanceof in of void throw case yield await default var let const ");
    if (is_mark(last, ":"))
        return self->colon_gives_value;
    return last->kind == SW_TOKEN_SUBSTITUTION || (last->kind == SW_TOKEN_MARK && !is_mark_of(last, ";{})]"));
}

static void open_brace(scanner *self)
{
    if (top(self)->kind == CLASS_HEAD)
        top(self)->kind = CLASS_BODY;
    else if (is_mark(back(self, 1), "=>") && top(self)->kind == ARROW_BODY)
        top(self)->kind = FUNCTION_BODY;
    else if (is_mark(back(self, 1), ")") && self->closed.kind == PARAMETERS)
        push(self, (scope){.kind = FUNCTION_BODY, .definition = self->closed.definition});
    else
        push(self, (scope){.kind = brace_opens_object(self) ? OBJECT : BLOCK});
}

static void close_bracket(scanner *self, sw_script_token *token)
{
    end_expressions(self, token->at);
    if (self->open.count == 1)
        return;
    self->closed = *top(self);
    pop(self, self->lexer.at);
    if (self->closed.kind == SUBSTITUTION)
        token->kind = sw_script_resume_template(&self->lexer);
}

static void take_colon(scanner *self, sw_text_position at)
{
    while (top(self)->kind == CLASS_HEAD || (top(self)->kind == ARROW_BODY && !top(self)->questions))
        pop(self, at);
    self->colon_gives_value = top(self)->questions || top(self)->kind == OBJECT;
    top(self)->questions -= top(self)->questions > 0;
}

static void take_mark(scanner *self, sw_script_token *token)
{
    if (is_mark(token, "=>")) {
        const sw_script_token *last = back(self, 1);
        push(self,
             (scope){.kind = ARROW_BODY,
                     .definition = is_mark(last, ")") ? self->closed.definition : define_arrow(self, 2, last->at)});
    } else if (is_mark(token, "(")) {
        open_parenthesis(self, token->at);
    } else if (is_mark(token, "{")) {
        open_brace(self);
    } else if (is_mark(token, "[")) {
        push(self, (scope){.kind = SQUARE});
    } else if (is_mark_of(token, ")]}")) {
        close_bracket(self, token);
    } else if (is_mark_of(token, ",;")) {
        end_expressions(self, token->at);
    } else if (is_mark(token, "?")) {
        top(self)->questions++;
    } else if (is_mark(token, ":")) {
        take_colon(self, token->at);
    }
}

/* The token before this one was the word "class", which may also be a member's name. */
static void begin_class(scanner *self, const sw_script_token *token)
{
    if (token->kind != SW_TOKEN_WORD && !is_mark(token, "{"))
        return;
    scope opened = {.kind = CLASS_HEAD, .definition = define_as_assigned(self, 2, back(self, 1)->at)};
    opened.definition.kind = SW_DEFINES_CLASS;
    /* Bundlers turn `class Cart {}` into `var Cart = class _Cart {}`. */
    if (token->kind == SW_TOKEN_WORD && !is_keyword(token, " extends ")) {
        if (!opened.definition.name.kind || opened.definition.name.is_property)
            set_name(&opened.definition, token);
        opened.definition.running_name = token->text;
    }
    push(self, opened);
}

static void take_token(scanner *self, sw_script_token token)
{
    const sw_script_token *last = back(self, 1);
    token.is_property = token.kind == SW_TOKEN_WORD && (is_mark(last, ".") || is_mark(last, "?."));
    /* A line may end a statement that has no semicolon. */
    if (top(self)->kind == ARROW_BODY && token.kind == SW_TOKEN_WORD && token.at.line > last->at.line &&
        !is_keyword(&token, " in instanceof ") && (!expects_value(self) || is_mark(last, "}")))
        end_expressions(self, token.at);
    if (last->text.size == strlen("class") && is_keyword(last, " class "))
        begin_class(self, &token);
    if (token.kind == SW_TOKEN_MARK)
        take_mark(self, &token);
    if (token.kind == SW_TOKEN_SUBSTITUTION)
        push(self, (scope){.kind = SUBSTITUTION});
    self->history[self->count++ % HISTORY] = token;
}

sw_status sw_script_find_definitions(sw_slice script, bool (*found)(void *context, const sw_definition *definition),
                                     void *context, sw_error *error)
{
    scanner self = {.lexer = sw_script_lexer_over(script), .found = found, .context = context};
    push(&self, (scope){.kind = BLOCK});
    while (self.status == SW_OK && self.lexer.next < self.lexer.end) {
        sw_script_lexer before = self.lexer;
        sw_script_token token = sw_script_next_token(&self.lexer, false);
        if (is_mark(&token, "/") && expects_value(&self)) {
            self.lexer = before;
            token = sw_script_next_token(&self.lexer, true);
        }
        take_token(&self, token);
    }
    while (self.status == SW_OK && self.open.count > 1)
        pop(&self, self.lexer.at);
    SW_VEC_FREE(&self.open);
    if (self.status == SW_ERR_LIMIT)
        return SW_FAIL(error, SW_ERR_LIMIT, "line %u of the script is nested more than %d deep", self.lexer.at.line + 1,
                       SW_SCRIPT_DEPTH_MAX);
    return self.status == SW_OK ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_slice sw_script_comment(sw_slice script, const char *key)
{
    size_t size = strlen(key);
    for (size_t left = script.size; left >= size + 4;) {
        const uint8_t *sign = memrchr(script.data + size + 3, '=', left - size - 3);
        if (!sign)
            break;
        left = (size_t)(sign - script.data);
        const uint8_t *start = sign + 1 - size;
        if (memcmp(start, key, size) != 0 || (memcmp(start - 4, "//# ", 4) != 0 && memcmp(start - 4, "//@ ", 4) != 0))
            continue;
        sw_slice rest = sw_slice_after(script, left + 1);
        sw_slice line = sw_take_line(&rest);
        sw_slice value = sw_take_word(&line);
        /* With a quote in it, it is part of a program that writes such comments. */
        for (size_t i = 0; i < value.size; i++)
            value.size = strchr("\"'`", value.data[i]) ? 0 : value.size;
        return value;
    }
    return (sw_slice){0};
}
