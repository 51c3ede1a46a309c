/* How the sampler learns a thread's span and labels without the GIL.
 *
 * The context variable `current` holds a Tag, which is a number and a Python object, its scope. The sampler finds the
 * tag in the thread's present context, which is its task's while one runs, and notes the number as wanted. A wanted
 * tag that is freed leaves its scope behind, so scopes that no sample saw cost nothing after their end. */
#include "native.h"

#include <structmember.h>

#include <internal/pycore_context.h>

enum {
    WANTED_SLOTS = 1 << 16,
    LEFT_BYTES_MAX = 4 << 20,
    HASH_BITS_PER_LEVEL = 5
};

typedef struct tag {
    PyObject head;
    uint64_t id;
    PyObject *scope;
    struct tag *previous, *next;
} tag;

typedef struct {
    uint64_t id;
    PyObject *scope;
} left_scope;

/* A context is a trie of hashes. This node has a key and a value for each bit set, or no key and a node. The other
 * kind is an object's head and 32 nodes. */
typedef struct {
    PyVarObject head;
    uint32_t bitmap;
    PyObject *pairs[];
} bitmap_node;

static PyTypeObject tag_type;
static tag living = {.previous = &living, .next = &living};
static _Atomic uint64_t latest_id;
static sw_buffer left;

/* By the low bits of an id: the latest turn in which it was wanted. A collision only keeps a scope needlessly. */
static _Atomic uint8_t wanted[WANTED_SLOTS];
static uint8_t turn = 2;

static PyObject *variable;
static uint32_t variable_hash;
static const PyTypeObject *bitmap_node_type;

static bool is_wanted(uint64_t id)
{
    uint8_t wanted_in = atomic_load_explicit(&wanted[id % WANTED_SLOTS], memory_order_relaxed);
    return wanted_in && (uint8_t)(turn - wanted_in) <= 2;
}

static PyObject *tag_for(PyObject *scope)
{
    tag *self = PyObject_New(tag, &tag_type);
    if (!self)
        return NULL;
    Py_INCREF(scope);
    self->id = ++latest_id;
    self->scope = scope;
    self->previous = &living;
    self->next = living.next;
    living.next->previous = self;
    living.next = self;
    return &self->head;
}

static PyObject *create_tag(PyTypeObject *Py_UNUSED(type), PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *scope;
    return PyArg_UnpackTuple(arguments, "Tag", 1, 1, &scope) ? tag_for(scope) : NULL;
}

PyObject *sw_tags_current(void)
{
    PyObject *value = NULL;
    return PyContextVar_Get(variable, NULL, &value) == 0 ? value : NULL;
}

bool sw_tags_restore(PyObject *tag_or_null)
{
    PyObject *token = PyContextVar_Set(variable, tag_or_null ? tag_or_null : Py_None);
    Py_XDECREF(token);
    return token != NULL;
}

bool sw_tags_enter(PyObject *scope)
{
    PyObject *entered = tag_for(scope);
    bool done = entered && sw_tags_restore(entered);
    Py_XDECREF(entered);
    return done;
}

static void destroy_tag(PyObject *object)
{
    tag *self = (tag *)object;
    left_scope kept = {self->id, self->scope};
    self->previous->next = self->next;
    self->next->previous = self->previous;
    PyObject_Free(self);
    if (!is_wanted(kept.id) || !sw_buffer_add(&left, &kept, sizeof kept, LEFT_BYTES_MAX))
        Py_DECREF(kept.scope);
}

static const void *peek_pointer(const void *base, size_t offset)
{
    const void *pointer = NULL;
    return base && sw_peek((void *)&pointer, (const char *)base + offset, sizeof pointer) ? pointer : NULL;
}

static const void *find_value(const void *node)
{
    for (int shift = 0; node && shift < 32; shift += HASH_BITS_PER_LEVEL) {
        uint32_t place = variable_hash >> shift & 31;
        bitmap_node copy;
        if (!sw_peek(&copy, node, sizeof copy))
            break;
        if (copy.head.ob_base.ob_type != bitmap_node_type) {
            node = peek_pointer(node, sizeof(PyObject) + place * sizeof(void *));
            continue;
        }
        const void *pair[2];
        size_t before = (size_t)__builtin_popcount(copy.bitmap & ((1U << place) - 1));
        if (!(copy.bitmap >> place & 1) ||
            !sw_peek((void *)pair, (const char *)node + offsetof(bitmap_node, pairs) + before * sizeof pair,
                     sizeof pair))
            break;
        if (pair[0])
            return pair[0] == variable ? pair[1] : NULL;
        node = pair[1];
    }
    return NULL;
}

uint64_t sw_tag_of(const void *context)
{
    if (!latest_id)
        return 0;
    const void *trie = peek_pointer(context, offsetof(PyContext, ctx_vars));
    tag copy;
    if (!sw_peek(&copy, find_value(peek_pointer(trie, offsetof(PyHamtObject, h_root))), sizeof copy) ||
        copy.head.ob_type != &tag_type)
        return 0;
    wanted[copy.id % WANTED_SLOTS] = turn;
    return copy.id;
}

void sw_tags_turn(void)
{
    turn = turn == UINT8_MAX ? 1 : turn + 1;
}

static bool put_scope(PyObject *scopes_by_id, uint64_t id, PyObject *scope)
{
    PyObject *key = PyLong_FromUnsignedLongLong(id);
    bool done = key && PyDict_SetItem(scopes_by_id, key, scope) == 0;
    Py_XDECREF(key);
    return done;
}

bool sw_tags_collect(PyObject *scopes_by_id)
{
    bool done = true;
    for (const tag *each = living.next; done && each != &living; each = each->next)
        done = !is_wanted(each->id) || put_scope(scopes_by_id, each->id, each->scope);
    sw_buffer taken = left;
    left = (sw_buffer){0};
    for (size_t at = 0; at < taken.size / sizeof(left_scope); at++) {
        left_scope each = ((left_scope *)taken.data)[at];
        done = done && put_scope(scopes_by_id, each.id, each.scope);
        Py_DECREF(each.scope);
    }
    free(taken.data);
    return done;
}

bool sw_tags_init(PyObject *module)
{
    static PyMemberDef members[] = {{"scope", T_OBJECT, offsetof(tag, scope), READONLY, NULL}, {0}};
    tag_type = (PyTypeObject){.ob_base = {PyObject_HEAD_INIT(NULL) 0},
                              .tp_name = "stackwell._native.Tag",
                              .tp_basicsize = sizeof(tag),
                              .tp_flags = Py_TPFLAGS_DEFAULT,
                              .tp_new = create_tag,
                              .tp_dealloc = destroy_tag,
                              .tp_members = members};
    PyObject *empty = PyContext_New();
    variable = empty ? PyContextVar_New("stackwell", Py_None) : NULL;
    if (variable) {
        uint64_t hash = (uint64_t)(size_t)PyObject_Hash(variable);
        variable_hash = Py_MIN((uint32_t)(hash ^ hash >> 32), UINT32_MAX - 1);
        bitmap_node_type = Py_TYPE((PyObject *)((PyContext *)empty)->ctx_vars->h_root);
    }
    Py_XDECREF(empty);
    return variable && PyObject_SetAttrString(module, "current", variable) == 0 &&
           PyModule_AddType(module, &tag_type) == 0;
}
