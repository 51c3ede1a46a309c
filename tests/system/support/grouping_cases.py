"""Sentry events of each platform, with the groups that they belong in. The groups are model-labelled.

Run as a program with STACKWELL_BINARY set to release 0.1.0, it writes tests/golden/format-1-events."""

import json
import shutil
import tempfile
import uuid

from crash_reports import groups_of, send
from harness import ROOT, Collector, Service

GOLDEN = ROOT / "tests/golden/format-1-events"
STORM_EVENTS = 2100
GOLDEN_CASES = ["wrapped causes", "classes", "lambdas", "browsers' spellings", "fingerprint variables", "templates",
                "members of a group"]


def frames(*specs, **members):
    """Outermost first: "MODULE:FUNCTION", a function, or Sentry's own members."""
    def frame(spec):
        module, _, function = spec.partition(":") if "::" not in spec and ":" in spec else ("", "", spec)
        return {"function": function, **({"module": module} if module else {})}

    return [{**members, **(frame(spec) if isinstance(spec, str) else spec)} for spec in specs]


def error(kind, stack=(), value="bad", **mechanism):
    return {"type": kind, "value": value, "stacktrace": {"frames": list(stack)}, "mechanism": mechanism}


def chain(platform, *errors, **members):
    """The root cause comes first."""
    return {"platform": platform, "exception": {"values": list(errors)}, **members}


def on(platform, kind, **common):
    return lambda *specs, value="bad", **members: chain(
        platform, error(kind, frames(*specs, **{**common, **members}), value))


java = on("java", "NullPointerException", filename="SourceFile")
dotnet = on("csharp", "System.NullReferenceException", instruction_addr="0x1c", package="Shop, Version=1.0.0.0")
go = on("go", "runtime.boundsError", abs_path="/src/shop/main.go")
python = on("python", "KeyError", filename="service.py")
browser = on("javascript", "TypeError", filename="https://shop.example/cart.js")
node = on("node", "TypeError", filename="/app/cart.js")
native = on("native", "SIGABRT", instruction_addr="0x1000")
cocoa = on("cocoa", "NSRangeException")

PRICE = error("NullPointerException", frames("java.lang.Thread:run", "shop.Cart:price"))
STOCK = error("SQLException", frames("java.lang.Thread:run", "shop.Stock:reserve"))
TIMEOUT = error("SocketTimeoutException", frames("java.lang.Thread:run", "java.net.Socket:read"))


def wrapped(cause, *kinds, at="shop.Jobs:drain"):
    return chain("java", cause, *[error(kind, frames(at)) for kind in kinds])


def task_group(*members):
    return chain("python", *[{**member, "mechanism": {"exception_id": number, "parent_id": 0}}
                             for number, member in enumerate(members, 1)],
                 error("Failures", frames("app:serve"), exception_id=0, is_exception_group=True))


def go_error(message, wraps=0):
    """Only the outermost has a stack. These SDKs number the chain from its root."""
    errors = [error("*errors.errorString", value=message)] + wraps * [error("*fmt.wrapError", value=f"pay: {message}")]
    errors[-1] = {**errors[-1], "stacktrace": {"frames": frames("main:report", abs_path="/src/main.go")}}
    return chain("go", *[{**each, "mechanism": {"exception_id": number, "is_exception_group": True,
                                                **({"parent_id": number - 1} if number else {})}}
                         for number, each in enumerate(errors)])


def logged(template, params, **entry):
    return {"platform": "python", "logentry": {"message": template, "params": params, **entry}}


def printed(fingerprint, event=None, **members):
    return {**(event or java("shop.A:run")), "fingerprint": fingerprint, **members}


def said(*messages):
    return [{"message": message} for message in messages]


KEY, ZERO = error("KeyError", frames("app:price")), error("ZeroDivisionError", frames("app:ship"))
SDK = ["core::panicking::panic_fmt", "std::panicking::rust_panic_with_hook", "sentry_panic::panic_handler",
       "<sentry_panic::PanicIntegration as sentry_core::Integration>::setup::{{closure}}",
       "sentry_panic::PanicIntegration::event_from_panic_info", "sentry_backtrace::current_stacktrace",
       "backtrace::capture::Backtrace::new"]
THROW = [{"function": "-[__NSArrayM objectAtIndex:]", "package": "CoreFoundation"},
         {"function": "objc_exception_throw", "package": "/usr/lib/libobjc.A.dylib"},
         {"function": "__exceptionPreprocess", "package": "CoreFoundation"}]
DRIVER = [f"org.postgresql.Driver:step{letter}" for letter in "ABCDE"]

# For each case: its groups' titles, each with the group's events. The first of those gives the title.
CASES = {
    "wrapped causes": [
        ("NullPointerException in Cart.price", [
            wrapped(PRICE, "CompletionException"), wrapped(PRICE),
            wrapped(PRICE, "RuntimeException", at="shop.Ui:show"),
            wrapped(PRICE, "InvocationTargetException", "ExecutionException")]),
        ("SQLException in Stock.reserve", [wrapped(STOCK, "CompletionException")]),
        ("PaymentFailed in Jobs.drain, caused by SQLException in Stock.reserve", [wrapped(STOCK, "PaymentFailed")]),
        ("PaymentFailed in Jobs.drain, caused by NullPointerException in Cart.price",
         [wrapped(PRICE, "PaymentFailed")])],
    "causes outside the application": [
        (f"ExecutionException in {name}.load, caused by SocketTimeoutException in Socket.read",
         [wrapped(TIMEOUT, "ExecutionException", at=f"shop.{name}:load")]) for name in ["Cart", "Stock"]],
    "suppressed exceptions": [("NullPointerException in Cart.price", [
        chain("java", {**STOCK, "mechanism": {"type": "suppressed"}}, PRICE), wrapped(PRICE)])],
    "members of a group": [
        ("KeyError in price", [task_group(KEY), task_group(*40 * [KEY]), chain("python", KEY)]),
        ("ZeroDivisionError in ship", [task_group(ZERO)]),
        ("ZeroDivisionError in ship, with KeyError in price", [task_group(KEY, ZERO), task_group(ZERO, KEY, ZERO)])],
    "failures in a handler": [
        (f"RuntimeError in {name}, caused by KeyError in price",
         [chain("python", KEY, error("RuntimeError", frames("app:price", f"app:{name}")))])
        for name in ["load", "save"]],
    "Go's errors": [
        ('*errors.errorString: no price for "tea"',
         [go_error('no price for "tea"', 2), go_error('no price for "oat milk"')]),
        ("*errors.errorString: out of stock", [go_error("out of stock", 2)])],
    "classes": [("NullPointerException in Handler.handle", [java("shop.billing.Handler:handle")]),
                ("NullPointerException in Handler.handle", [java("shop.search.Handler:handle")])],
    "a framework's deep stack": [(f"NullPointerException in {name}.load",
                                  [java(f"shop.{name}:load", *DRIVER, in_app=False)])
                                 for name in ["Cart", "Stock"]],
    "an application in a framework's package": [
        (f"NullPointerException in {name}.load", [java({"module": f"org.apache.shop.{name}", "function": "load",
                                                        "in_app": True}, *DRIVER)]) for name in ["Cart", "Stock"]],
    "lambdas": [
        ("NullPointerException in Api.lambda$show", [
            java("shop.Api:show", "shop.Api$$Lambda$1/0x0000123:run", "shop.Api:lambda$show$0"),
            {**java("shop.Api:show", "shop.Api:lambda$show$2", filename="Api.java"), "platform": "other"},
            java("shop.Api:show", "shop.Api$$ExternalSyntheticLambda7:run", "shop.Api:$r8$lambda$Xy_z",
                 "shop.Api:lambda$show$4$shop-Api")]),
        ("NullPointerException in Api.lambda$hide", [java("shop.Api:show", "shop.Api:lambda$hide$0")])],
    "generated classes": [
        ("NullPointerException in Cart.add", [
            java(f"shop.Ui${number}:run", f"jdk.proxy{number}.$Proxy{number}7:add",
                 f"jdk.internal.reflect.GeneratedMethodAccessor{number}:invoke", f"shop.Cart{suffix}:add",
                 "shop.Cart:add")
            for number, suffix in enumerate(["$$EnhancerBySpringCGLIB$$9f1c", "$$SpringCGLIB$$0", "$HibernateProxy$aBc",
                                             "_$$_jvst3a_1", "$$EnhancerByGuice$$12", ""], 1)])],
    "other languages of the JVM": [
        ("NullPointerException in Ui.show", [java("shop.Ui:show$lambda$3"), java("shop.Ui:show$lambda-1$lambda-0")]),
        ("NullPointerException in core$fn__.invoke", [java(f"shop.core$fn__{number}:invoke") for number in [12, 340]])],
    ".NET": [
        ("System.NullReferenceException in OrdersController.Get", [
            dotnet("Microsoft.AspNetCore.Mvc.Invoker:InvokeAsync", "Shop.OrdersController:Get"),
            dotnet("Shop.OrdersController+<Get>d__3:MoveNext"),
            dotnet("Shop.OrdersController+<>c__DisplayClass4_0:<Get>b__1"),
            dotnet("Shop.OrdersController:async Task<List<Order>> OrdersController.Get(int id)"),
            dotnet("Shop.OrdersController:Get { <lambda> }")]),
        ("System.NullReferenceException in UsersController.Get", [dotnet("Shop.UsersController:Get")]),
        ("System.NullReferenceException in Store.Find",
         [dotnet(f"Shop.Store`1[[Shop.{name}, Shop]]:Find") for name in ["Order", "User"]])],
    "Go's packages and closures": [
        ("runtime.boundsError in cart.Load.func", [go("shop/cart:Load.func1"), go("shop/cart:Load.func3.2")]),
        ("runtime.boundsError in stock.Load.func", [go("shop/stock:Load.func1")]),
        ("runtime.boundsError in stock.First", [go("shop/stock:First[...]"), go("shop/stock:First[go.shape.int]")])],
    "Python's modules": [("KeyError in get", [python("shop.cart.service:get"),
                                              python("shop.cart.service:get", "shop.cart.service:<listcomp>")]),
                         ("KeyError in get", [python("shop.stock.service:get")])],
    "browsers' spellings": [
        ("TypeError in price", [
            browser("checkout", "new Order", {"function": "Array.map", "filename": "<anonymous>"},
                    "Object.price [as p]"),
            browser("async*checkout", "Order", "Order/<", "Order/price"),
            browser("global code", "checkout", "Order", {"function": "map", "filename": "[native code]"}, "price"),
            browser("async checkout", "Order", "Anonymous function", "Cart.prototype.price")]),
        ("TypeError in total", [browser("checkout", "Cart.total")])],
    "bundles and pages": [
        ("TypeError in pay", [browser("pay", filename=f"https://shop.example/{path}")
                              for path in ["3fa1b2c4.js", "static/812.9be0.chunk.js", "orders/alice", "BxKq-Zwe.js"]]),
        ("TypeError in pay", [browser("pay", filename=f"https://shop.example/{path}")
                              for path in ["main-BxKqZ.js", "main_3fa1.js?v=a/b", "v2/main.77aa.js"]])],
    "anonymous functions": [("TypeError in (anonymous)", [browser("?", value=value)])
                            for value in ["no cart", "no user"]],
    "Node's receivers": [("TypeError in Cart.get", [node("Cart.get"), node("async Cart.get")]),
                         ("TypeError in Stock.get", [node("Stock.get")]),
                         ("TypeError in price", [node("price"), node("Object.price")])],
    "Rust": [(f"SIGABRT in shop::{name}", [native(f"shop::{name}::{{{{closure}}}}", *SDK),
                                           native(f"shop::{name}::{{closure#2}}", *SDK[2:]),
                                           native(f"shop::{name}<u8>", "<F as core::ops::Fn>::call", *SDK)])
             for name in ["price", "stock"]],
    "stripped panics": [(f"panic: {text}", [chain("native", error("panic", frames(
        "<unknown>", instruction_addr="0x10", package="shop"), text))]) for text in ["no price", "no stock"]],
    "C++": [("SIGABRT in Cart::add", [native("Cart<int>::add(int)"), native("Cart<std::pair<int, int> >::add()")]),
            ("SIGABRT in run()::{lambda()#}::operator()", [native(f"run()::{{lambda()#{number}}}::operator()() const")
                                                           for number in [1, 2]]),
            ("SIGABRT in Cart::operator<", [native("Cart::operator<(Cart const&)")])],
    "Apple": [
        (f"NSRangeException in -[{name} show]", [
            cocoa({"function": f"-[{name} show]", "package": "Shop"}, *THROW),
            cocoa({"function": "<redacted>", "package": "/System/Library/Frameworks/MapKit.framework/MapKit"},
                  {"function": f"-[{name} show]", "package": "Shop"}, *THROW)]) for name in ["Cart", "Stock"]],
    "NSError's codes": [(f"Shop: Code: {code}", [chain("cocoa", error(
        "Shop", value=f"Code: {code}", meta={"ns_error": {"domain": "Shop", "code": code}}))]) for code in [1, 2]],
    "Ruby and PHP": [
        ("KeyError in price", [on("ruby", "KeyError")(name) for name in ["block (2 levels) in price", "Cart#price"]]),
        ("Oops in price", [on("php", "Oops")({"function": f"{{closure:a.php:{line}}}"}, "price") for line in [3, 9]])],
    "recursion": [("StackOverflowError in Even.test", [
        chain("java", error("StackOverflowError", frames(*stack)), error("ExecutionException", frames("shop.Jobs:run")))
        for stack in [9 * ["shop.Even:test", "shop.Odd:test"],
                      9 * ["shop.Odd:test", "shop.Even:test"] + ["shop.Log:put"]]])],
    "templates": [
        ("Message: cannot open a.txt: denied", [
            logged("cannot open %s: %s", ["a.txt", "denied"]), logged("cannot open %s: %s", ["b.txt", "gone"]),
            logged("cannot open %s: %s", ["c", "d"], formatted="cannot open c: d")]),
        ("Message: ann is at 100% of 2.5", [logged("%(user)s is at 100%% of %(quota).1f",
                                                   {"user": "ann", "quota": 2.5})]),
        ("Message: b after a, {x y} {2}", [logged("{1} after {0}, {x y} {2}", ["a", "b"])])],
    "messages with values": [
        ("Message: no order deadbeef-cafe-4abc-face-0123456789ab",
         said("no order deadbeef-cafe-4abc-face-0123456789ab", "no order 1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed")),
        ("Message: ann@a.example failed at https://a.example/x on Mon, 4 Jan user='ann b'",
         said("ann@a.example failed at https://a.example/x on Mon, 4 Jan user='ann b'",
              "bo@b.test failed at https://b.test/y/z on Tue, 2 Feb user=bo")),
        ("Message: no cart deadbeef", said("no cart deadbeef"))],
    "fingerprint variables": [
        ("NullPointerException in A.run", [printed(["{{ transaction }}", "{{tags.zone}}"], event,
                                                   transaction=transaction,
                                                   tags={"zone": zone}) for event in [None, java("shop.B:run")]])
        for transaction, zone in [("/pay", "eu"), ("/pay", "us"), ("/cart", "eu")]],
    "fingerprint variables of the exception": [
        (f"{kind} in {name}.{function}", [printed(["{{ error.type }}", "{{ error.value }}", "{{ stack.module }}",
                                                   "{{ function }}", "{{ level }}", "{{ message }}"],
                                                  on("java", kind)(f"shop.{name}:{function}", value=value), level=level,
                                                  logentry={"formatted": log})])
        for kind, value, name, function, level, log in ["EvAfwl", "FvAfwl", "EuAfwl", "EvBfwl", "EvAgwl", "EvAfel",
                                                        "EvAfwm"]],
    "a fingerprint that extends": [
        (f"NullPointerException in {name}.run",
         [printed([default, "{{ logger }}"], java(f"shop.{name}:run"), logger=logger)
          for default in ["{{ default }}", "{{default }}"]])
        for name, logger in ["Ax", "Ay", "Bx"]],
}


def send_case(service, case, now):
    """Each event has the tag `bug`, its group's place in the case. Returns their number."""
    count = 0
    for bug, (_, events) in enumerate(CASES[case]):
        for age, event in enumerate(events):
            send(service, {**event, "event_id": uuid.uuid4().hex, "timestamp": now - age,
                           "tags": {**event.get("tags", {}), "bug": str(bug)}}).ok()
            count += 1
    return count


def service_of(collector, case):
    return Service(collector, f"case-{GOLDEN_CASES.index(case)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        release = Collector(folder, "--retention", "0").start()
        ids = {}
        for name in GOLDEN_CASES:
            old = service_of(release, name)
            ids[name] = {group["id"]: group["latest_crash"]
                         for group in groups_of(old, send_case(old, name, 1_700_000_000))}
        # More events than one query reads again. Only the last two keep their reports, to keep the folder small.
        storm = Service(release, "storm")
        kept = set(release.data.glob("files/default/reports/*"))
        for _ in range(STORM_EVENTS):
            send(storm, {**java("shop.Gone:run"), "event_id": uuid.uuid4().hex, "timestamp": 1_700_000_000}).ok()
        groups_of(storm, STORM_EVENTS)
        dropped = set(release.data.glob("files/default/reports/*")) - kept
        groups_of(storm, STORM_EVENTS + send_case(storm, "classes", 1_700_000_000))
        release.stop()
        for report in dropped:
            report.unlink()
        shutil.rmtree(GOLDEN, ignore_errors=True)
        shutil.copytree(release.data, GOLDEN / "data")
        (GOLDEN / "groups.json").write_text(json.dumps(ids, indent=1) + "\n")
