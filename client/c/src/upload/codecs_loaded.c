/* Defines the functions that the library calls under their own names, which exports.map keeps from the host. */
#include "upload/codecs.h"

#include <dlfcn.h>
#include <protobuf-c/protobuf-c.h>
#include <pthread.h>
#include <stdio.h>
#include <yajl/yajl_tree.h>
#include <zstd.h>

#include "base/fork_gate.h"
#include "stack/modules.h"

/* clang-format off */
#define ZSTD_FUNCTIONS(X, VOID) \
    X(ZSTD_CCtx *, ZSTD_createCCtx, (void), ()) \
    X(size_t, ZSTD_freeCCtx, (ZSTD_CCtx *a), (a)) \
    X(size_t, ZSTD_CCtx_setParameter, (ZSTD_CCtx *a, ZSTD_cParameter b, int c), (a, b, c)) \
    X(size_t, ZSTD_CCtx_setPledgedSrcSize, (ZSTD_CCtx *a, unsigned long long b), (a, b)) \
    X(size_t, ZSTD_compress, (void *a, size_t b, const void *c, size_t d, int e), (a, b, c, d, e)) \
    X(size_t, ZSTD_compressBound, (size_t a), (a)) \
    X(size_t, ZSTD_compressStream2, (ZSTD_CCtx *a, ZSTD_outBuffer *b, ZSTD_inBuffer *c, ZSTD_EndDirective d), \
      (a, b, c, d)) \
    X(unsigned, ZSTD_isError, (size_t a), (a))
#define PROTOBUF_FUNCTIONS(X, VOID) \
    X(size_t, protobuf_c_message_get_packed_size, (const ProtobufCMessage *a), (a)) \
    X(size_t, protobuf_c_message_pack, (const ProtobufCMessage *a, uint8_t *b), (a, b)) \
    X(size_t, protobuf_c_message_pack_to_buffer, (const ProtobufCMessage *a, ProtobufCBuffer *b), (a, b)) \
    X(ProtobufCMessage *, protobuf_c_message_unpack, \
      (const ProtobufCMessageDescriptor *a, ProtobufCAllocator *b, size_t c, const uint8_t *d), (a, b, c, d)) \
    VOID(void, protobuf_c_message_free_unpacked, (ProtobufCMessage *a, ProtobufCAllocator *b), (a, b))
#define YAJL_FUNCTIONS(X, VOID) \
    X(yajl_val, yajl_tree_parse, (const char *a, char *b, size_t c), (a, b, c)) \
    X(yajl_val, yajl_tree_get, (yajl_val a, const char **b, yajl_type c), (a, b, c)) \
    VOID(void, yajl_tree_free, (yajl_val a), (a))

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define DEFINE(type, name, parameters, arguments) \
    static __typeof__(name) *loaded_##name; \
    type name parameters { return loaded_##name arguments; }
#define DEFINE_VOID(type, name, parameters, arguments) \
    static __typeof__(name) *loaded_##name; \
    type name parameters { loaded_##name arguments; }
#define ROW(type, name, parameters, arguments) {#name, (void *)&loaded_##name},
/* clang-format on */

ZSTD_FUNCTIONS(DEFINE, DEFINE_VOID)
PROTOBUF_FUNCTIONS(DEFINE, DEFINE_VOID)
YAJL_FUNCTIONS(DEFINE, DEFINE_VOID)
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

static char problem[SW_DETAIL_SIZE / 2];

static void load(void)
{
    static const sw_wanted_function zstd[] = {ZSTD_FUNCTIONS(ROW, ROW){0}};
    static const sw_wanted_function protobuf[] = {PROTOBUF_FUNCTIONS(ROW, ROW){0}};
    static const sw_wanted_function yajl[] = {YAJL_FUNCTIONS(ROW, ROW){0}};
    if (!sw_modules_load_for_ourselves("libzstd.so.1", zstd) ||
        !sw_modules_load_for_ourselves("libprotobuf-c.so.1", protobuf) ||
        !sw_modules_load_for_ourselves("libyajl.so.2", yajl))
        snprintf(problem, sizeof problem, "%s", dlerror());
}

sw_result sw_codecs_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sw_fork_gate_enter();
    pthread_once(&once, load);
    sw_fork_gate_leave();
    return *problem ? SW_FAILURE(SW_RESULT_UNSUPPORTED, "a library does not load: %s", problem) : SW_RESULT_OK;
}
