/* What is a secret, and what only resembles one. In these cases, [[ and ]] enclose what must be filtered. */
#include "ingest/scrub/json.h"
#include "ingest/scrub/text.h"
#include "reading.h"

typedef enum {
    TEXT,
    CODE,
    EVENT,
} kind;

/* In an event, ` stands for a double quote. */
static void check(kind as, const char *marked)
{
    sw_buffer input = {0};
    sw_buffer expected = {0};
    bool is_secret = false;
    for (const char *at = marked; *at; at++) {
        if (strncmp(at, is_secret ? "]]" : "[[", 2) == 0 && at[2] != at[0]) {
            is_secret = !is_secret;
            sw_buffer_put(&expected, sw_text(is_secret ? SW_FILTERED : ""));
            at++;
            continue;
        }
        uint8_t byte = as == EVENT && *at == '`' ? '"' : (uint8_t)*at;
        sw_buffer_put_byte(&input, byte);
        if (!is_secret)
            sw_buffer_put_byte(&expected, byte);
    }
    /* The second round shows that what is clean stays as it is. */
    for (int round = 0; round < 2; round++) {
        sw_buffer *given = round ? &expected : &input;
        sw_buffer clean = {0};
        sw_secret_finder finder = {.text = sw_buffer_slice(given), .is_code = as == CODE};
        bool changed = as == EVENT ? sw_scrub_json(finder.text, true, &clean) : sw_scrub_text(&finder, NULL, &clean);
        const char *found = sw_buffer_text(changed ? &clean : given);
        assert_string_equal(found, sw_buffer_text(&expected));
        sw_buffer_free(&clean);
    }
    sw_buffer_free(&input);
    sw_buffer_free(&expected);
}

static void check_all(kind as, const char *const *cases)
{
    for (; *cases; cases++)
        check(as, *cases);
}

#define CHECK(as, ...) check_all(as, (const char *const[]){__VA_ARGS__, NULL})

static void a_name_gives_a_secret_away(void **state)
{
    (void)state;
    CHECK(TEXT, "/in?user=ann&password=[[p%40ss]]&next=1",
          "a?key=[[AbC123xyz]]&sort_key=name&X-Amz-Signature=[[0f1e2d3c]]",
          "next=%2Fin%3Faccess_token%3D[[abc]]%26page%3D2", "user%5Bpassword%5D=[[x]]", "user[password]=[[x]]",
          "Server=db;Pwd=[[x]];Port=1", "DB_PASS=[[x]] PGPASSWORD=[[y]] PWD=/app", "wrong password: [[swordfish]].",
          "{\"apiKey\": \"[[a \\\" b]]\", \"pin\": [[1234]], \"n\": 1}", "{\\\"client_secret\\\":\\\"[[a b]]\\\"}",
          "{'token': b'[[abc]]'}", "\"credentials\": [[{\"a\": [1]}]], \"b\": 2", ":password => '[[x]]'",
          "Cookie: [[sid=1; theme=dark]]\nHost: a", "Authorization: Token [[abcdef]]", "X-Api-Key: [[k3yk3yk3y]]",
          "[('Cookie', '[[a=1]]'), ('Host', 'a')]", "<user><password>[[x y]]</password></user>",
          "mysql --password [[x]] --user ann", "form-data; name=\"password\"\r\n\r\n[[x y]]\r\n--");
}

static void a_look_gives_a_secret_away(void **state)
{
    (void)state;
    CHECK(TEXT, "sent Bearer [[abc.123-x]].", "Basic [[YW5uOnNlY3JldA==]]", "postgres://ann:[[p@ss]]@db:5432/shop",
          "redis://:[[x]]@cache", "https://[[0123456789abcdef0123]]@host/1",
          "bad [[eyJhbGciOiJIUzI1NiJ9.e30.c2ln]] here", "/v1/[[sk_live_0123456789abcdef]]/x",
          "[[AKIAABCDEFGHIJKLMNOP]]", "a [[-----BEGIN RSA PRIVATE KEY-----\nMII\n-----END RSA PRIVATE KEY-----]] b",
          "card [[4111111111111111]].", "[[4111 1111 1111 1111]] 123", "[[5500-0000-0000-0004]]",
          "[[3782 822463 10005]]", "n=[[4111+1111+1111+1111]]");
}

static void what_only_resembles_a_secret_stays(void **state)
{
    (void)state;
    CHECK(TEXT, "invalid token: expired", "Unexpected token: '}'", "password: must have 8 characters", "password=%s",
          "token={token}", "SET password = ? WHERE", "author=ann tokenizer=bpe max_tokens=100 token_type=bearer",
          "Token::parse at token.go:45", "TokenError: 1234567", "http://auth:8080/token?page=2", "git@host:a/b",
          "ssh://git@host/a", "a bearer token is required", "basic authentication", "password= user=ann",
          "4111111111111112", "1767323045500 1767323045500008 1767323045500000003", "order_id=4111111111111111",
          "0x4111111111111111 0.4111111111111111 4111111111111111ab", "41111111-1111-1111-1111-111111111111",
          "KeyError: 'password'", "missing ['password', ", "sk-learn-is-a-library", "password: null",
          "key=user123 is missing");
}

static void in_code_only_a_literal_is_a_secret(void **state)
{
    (void)state;
    CHECK(CODE, "password = read_password()", "connect(user='a', password=given1)",
          "def f(token: Token256):", "db(password=\"[[x]]\", token=t)",
          "if token == '[[s3cret]]':", "if token == \"is\":", "p.nextToken === 'function'", "token = '('",
          "token = '[[changeme]]'",
          "if api_token == '[[x]]':", "if password == '[[admin]]':", "log('password=' + password + '!')",
          "get(f\"/a?token={token}\")", "get(\"/a?token=[[x]]\", token=t)", "headers['Authorization'] = '[[x]]'");
}

static void an_event_keeps_what_identifies_it(void **state)
{
    (void)state;
    CHECK(EVENT, "{`release`:`4111111111111111`,`modules`:{`jsonwebtoken`:`9.0.2`,`cookie`:`1.0`}}",
          "{`contexts`:{`trace`:{`span_id`:`4111111111111111`}},`user`:{`id`:4111111111111111}}",
          "{`exception`:[{`type`:`token=1`,`stacktrace`:{`frames`:[{`function`:`password=`,`module`:`auth`}]}}]}",
          "{`threads`:[{`stacktrace`:{`frames`:[{`abs_path`:`https://a/b.js?token=[[x]]`}]}}]}",
          "{`stacktrace`:{`frames`:[{`vars`:{`password`:`[[x]]`,`has_token`:true}}]}}",
          "{`request`:{`headers`:[ [`Cookie`,`[[a=1]]`],[`Host`,`a`] ],`cookies`:{`theme`:`[[dark]]`}}}",
          "{`request`:{`query_string`:{`key`:`[[abc123]]`},`data`:`{\\`password\\`:\\`[[x]]\\`}`}}",
          "{`extra`:{`argv`:[`a`,`--token`,`[[x]]`,`b`],`h`:{`name`:`Cookie`,`value`:`[[x]]`},`max_tokens`:5}}",
          "{`extra`:{`p\\u0061ssword` : `[[x]]`, `auth`:{`a`:[`[[x]]`,null]}}}",
          "{`message`:`no login with [[hunter2]]`,`extra`:{`password`:`[[hunter2]]`,`other`:`hunter23`}}",
          "{`logentry`:{`params`:[`ann`,`[[x]]`],`message`:`%s has password=%s`}}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_gives_a_secret_away),         cmocka_unit_test(a_look_gives_a_secret_away),
        cmocka_unit_test(what_only_resembles_a_secret_stays), cmocka_unit_test(in_code_only_a_literal_is_a_secret),
        cmocka_unit_test(an_event_keeps_what_identifies_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
