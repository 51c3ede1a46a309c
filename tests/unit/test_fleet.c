/* The rule for functions and libraries, and sums that outgrow their room. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "query/fleet/function_sums.h"

static void code_is_known_by_the_same_words_everywhere(void **state)
{
    (void)state;
    /* A name, a file and a module; and then the function, its file and its library. */
    static const char *const cases[][4] = {
        {"memcpy", "", "/lib/x86_64-linux-gnu/libc.so.6", "memcpy||native:libc.so"},
        {"", "", "/lib64/libc-2.31.so", "[libc.so]||native:libc.so"},
        {"deflate.part.0", "deflate.c", "/opt/app-1.2.3 (deleted)", "deflate||native:app"},
        {"", "", "", "<unknown>||unknown"},
        {"ep_poll", "", "[kernel.kallsyms]", "ep_poll||kernel"},
        {"start_xmit", "", "[virtio_net]", "start_xmit||kernel"},
        {"tcp_sendmsg_[k]", "", "", "tcp_sendmsg||kernel"},
        {"_PyEval_EvalFrame", "", "/usr/lib/libpython3.11.so.1.0", "_PyEval_EvalFrame||runtime:Python"},
        {"gemm", "", "/venv/site-packages/numpy/core/_m.cpython-311.so", "gemm||python:numpy"},
        {"absl::Hash<int>::Mix(int)", "", "/srv/api", "absl::Hash::Mix||namespace:absl"},
        {"std::sort", "", "libfoo.so", "std::sort||native:libfoo.so"},
        {"nsTimerImpl::Fire", "", "", "nsTimerImpl::Fire||unknown"},
        {"core.rs:361 - tokio::task::Core<T,S>::poll", "", "", "tokio::task::Core::poll||namespace:tokio"},
        {"runtime.mallocgc", "/go/src/runtime/malloc.go", "/srv/api", "runtime.mallocgc||runtime:Go"},
        {"aeshashbody", "runtime/asm_amd64.s", "/srv/api", "aeshashbody||runtime:Go"},
        {"net/http.(*conn).serve", "", "", "net/http.(*conn).serve||go:net/http"},
        {"sort.Slice", "sort/slice.go", "", "sort.Slice||go:sort"},
        {"github.com/a/b/v2/c.Map[x/y.Z].func3", "c.go", "", "github.com/a/b/v2/c.Map.func||go:github.com/a/b"},
        {"go.uber.org/zap/buffer.Get", "", "", "go.uber.org/zap/buffer.Get||go:go.uber.org/zap"},
        {"vendor/golang.org/x/net/idna.to", "", "", "vendor/golang.org/x/net/idna.to||go:golang.org/x/net"},
        {"main.work", "main.go", "", "main.work||own"},
        {"java/util/HashMap.put", "", "", "java.util.HashMap.put||java:java.util"},
        {"java/util/HashMap:.put_[j]", "", "", "java.util.HashMap.put||java:java.util"},
        {"org.apache.kafka.log.Log.lambda$read$7", "", "",
         "org.apache.kafka.log.Log.lambda$read||java:org.apache.kafka"},
        {"io/netty/channel/Loop$$Lambda$12/0x0000800.run", "", "", "io.netty.channel.Loop.run||java:io.netty"},
        {"libjvm.so.Parse::Parse", "", "", "Parse::Parse||runtime:JVM"},
        {"libz.so.1.2.11.inflate", "", "", "inflate||native:libz.so"},
        {"/usr/lib64/libc-2.17.so", "", "", "[libc.so]||native:libc.so"},
        {"System.Text!Utf8.Read", "System.Private.CoreLib", "", "System.Text!Utf8.Read||dotnet:System.Private.CoreLib"},
        {"__call__", "/v/lib/python3.9/site-packages/flask/app.py", "", "__call__|flask/app.py|python:flask"},
        {"flask/app.py:-1 - __call__", "", "", "__call__|flask/app.py|python:flask"},
        {"encode", "/usr/lib/python3.12/json/encoder.py", "", "encode|json/encoder.py|runtime:Python"},
        {"encode (json/encoder.py:409)", "", "", "encode|json/encoder.py|runtime:Python"},
        {"price", "C:\\releases\\42\\cart.py", "", "price|cart|own"},
        {"parse", "/a/node_modules/x/node_modules/@babel/core/p.js", "", "parse|@babel/core/p.js|npm:@babel/core"},
        {"./node_modules/qs/i.js:next:275", "", "", "next|qs/i.js|npm:qs"},
        {"LazyCompile:*fib /srv/r7/main.js:1", "", "jit", "fib|main|own"},
        {"concat", "node:buffer", "", "concat|node:buffer|runtime:Node.js"},
        {"(garbage collector)", "", "", "(garbage collector)||runtime:V8"},
        {"resource://gre/a.js", "", "", "(anonymous)|resource://gre/a.js|runtime:Browser"},
        {"gems/puma-5.6.7/lib/puma.rb:3 - call", "", "", "call|lib/puma.rb|ruby:puma"},
    };
    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        sw_name_pool pool = {0};
        sw_buffer found = {0};
        sw_code_words words = {sw_text(cases[i][0]), sw_text(cases[i][1]), sw_text(cases[i][2]), false};
        sw_known_code code = sw_code_identify(words, &pool);
        sw_buffer_put(&found, code.name);
        sw_buffer_put_byte(&found, '|');
        sw_buffer_put(&found, code.file);
        sw_buffer_put_byte(&found, '|');
        sw_library_write_id(code.library, &found);
        assert_string_equal(sw_buffer_text(&found), cases[i][3]);
        sw_buffer_free(&found);
        sw_arena_free(&pool.arena);
    }
}

#define FUNCTIONS 6000
#define SERVICES 3
#define ROOM_BYTES ((size_t)64 << 10)

static bool check_sum(void *seen, const sw_function_sum *sum)
{
    sw_sum number = sum->hash;
    assert_false(((bool *)seen)[sum->hash]);
    ((bool *)seen)[sum->hash] = true;
    assert_int_equal(sum->services, SERVICES);
    assert_true(sum->cost.self == -number * SERVICES && sum->cost.total == (number << 70) * SERVICES);
    assert_int_equal(sum->library, sum->hash % 2 ? SW_SEVERAL_LIBRARIES : 7);
    return true;
}

static void sums_stay_exact_in_too_little_room(void **state)
{
    (void)state;
    static bool seen[FUNCTIONS];
    sw_function_sums sums;
    sw_function_sums_init(&sums, ROOM_BYTES);
    size_t rounds = 0;
    for (; !sw_function_sums_are_done(&sums); rounds++) {
        for (uint32_t row = 0; row < SERVICES * FUNCTIONS; row++) {
            uint32_t service = row / FUNCTIONS;
            sw_sum number = row % FUNCTIONS;
            uint32_t library = number % 2 ? service + 1 : service ? 7 : 0;
            sw_function_sum added = {{-number, number << 70}, (uint64_t)number, 1, service, library};
            assert_true(sw_function_sums_add(&sums, &added));
            assert_true(sums.bytes <= ROOM_BYTES);
        }
        assert_true(sw_function_sums_drain(&sums, check_sum, seen));
    }
    assert_in_range(rounds, 2, 16);
    assert_null(memchr(seen, 0, sizeof seen));
    sw_function_sums_free(&sums);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(code_is_known_by_the_same_words_everywhere),
                                       cmocka_unit_test(sums_stay_exact_in_too_little_room)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
