/* The rules for the JVM and .NET. A method counts with its class, and never with its file, which R8 calls SourceFile
 * and a build without debug data lacks. */
#include "crash/grouping/parts.h"

/* A sender that states no class apart may have put it in front of the method. */
static void split_class(sw_part *part, sw_slice name)
{
    sw_slice scope = part->frame->scope;
    part->text = scope.size ? name : sw_name_after_last(name, '.');
    if (scope.size || part->text.size < name.size) {
        part->place = scope.size ? scope : sw_slice_of(name.data, name.size - part->text.size - 1);
        part->is_member = true;
    }
    part->is_anonymous = false;
}

static bool is_jvm_system(sw_slice class)
{
    return sw_name_starts_with_any(
        class, SW_WORDS("java.", "javax.", "jakarta.", "jdk.", "sun.", "com.sun.", "android.", "androidx.", "dalvik.",
                        "libcore.", "com.android.", "com.google.android.", "kotlin.", "kotlinx.", "scala.", "clojure.",
                        "groovy.", "org.codehaus.groovy.", "org.springframework.", "org.apache.", "org.hibernate.",
                        "org.eclipse.jetty.", "org.postgresql.", "com.mysql.", "com.zaxxer.", "com.fasterxml.",
                        "com.google.common.", "com.google.gson.", "io.netty.", "io.grpc.", "io.reactivex.", "reactor.",
                        "okhttp3.", "okio.", "retrofit2."));
}

/* What compilers and reflection put between two methods. Each has its own, and a JVM changes them as it warms up. */
static bool is_jvm_bridge(sw_slice class, sw_slice method)
{
    return sw_name_contains_any(class, SW_WORDS("$$Lambda", "$$ExternalSynthetic", "$$InternalSynthetic",
                                                "$$FastClassBy", "$$FastClass$$", "$auxiliary$")) ||
           sw_name_starts_with_any(class,
                                   SW_WORDS("io.sentry.", "sun.reflect.Generated", "sun.reflect.Native",
                                            "sun.reflect.Delegating", "jdk.internal.reflect.", "java.lang.invoke.")) ||
           sw_name_starts_with_any(method, SW_WORDS("access$", "$r8$", "-$$Nest$", "CGLIB$"));
}

void sw_part_refine_jvm(sw_part *part, sw_name_pool *pool)
{
    split_class(part, part->frame->function);
    sw_slice class = part->place;
    /* Sentry's own samples live under its package. */
    if (is_jvm_bridge(class, part->text) && !sw_slice_starts_with(class, "io.sentry.samples."))
        sw_part_demote(part, SW_CODE_PLUMBING);
    else if (!part->frame->is_application && is_jvm_system(class))
        sw_part_demote(part, SW_CODE_SYSTEM);

    part->place = sw_stable_jvm_class(pool, class);
    part->text = sw_stable_jvm_method(pool, part->text);
}

/* The C# compiler names what it makes of a method after it: "<Get>d__3", "<Get>b__3_0". Empty if it is no such name. */
static sw_slice source_method(sw_slice generated)
{
    if (!sw_slice_starts_with(generated, "<") || sw_slice_starts_with(generated, "<>"))
        return sw_text("");
    while (generated.size && generated.data[0] == '<')
        generated = sw_slice_after(generated, 1);
    return sw_name_before(generated, ">");
}

void sw_part_refine_dotnet(sw_part *part, sw_name_pool *pool)
{
    /* The SDK may give a whole declaration: "async Task<Order> Shop.Orders.Get(int id)+(Item item) => { }". */
    sw_slice name = sw_name_drop_arguments(pool, part->frame->function, "<>");
    name = sw_name_drop_arguments(pool, name, "[]");
    name = sw_name_after_last(sw_name_before_any(name, SW_WORDS(" {", "(")), ' ');
    split_class(part, name);
    sw_slice class = sw_name_before_any(part->place, SW_WORDS("[", "`"));
    sw_slice method = source_method(part->text);
    if (!method.size && sw_slice_is(part->text, "MoveNext"))
        method = source_method(sw_name_after_last(sw_name_after_last(part->place, '+'), '.'));
    method = sw_name_after_last(method.size ? method : part->text, '.');
    part->text = sw_name_drop_serials(pool, method, SW_WORDS("lambda_method"), false);
    part->place =
        sw_name_drop_serials(pool, sw_name_before_any(class, SW_WORDS("+<", ".<")), SW_WORDS("Proxy_"), false);

    if (sw_name_starts_with_any(class,
                                SW_WORDS("Sentry.Internal.", "Sentry.AspNetCore.", "Castle.Proxies.Invocations.",
                                         "System.Runtime.CompilerServices.", "System.Runtime.ExceptionServices.")) ||
        sw_name_starts_with_any(part->text, SW_WORDS("lambda_method", "InvokeStub_")))
        sw_part_demote(part, SW_CODE_PLUMBING);
    else if (!part->frame->is_application &&
             sw_name_starts_with_any(class, SW_WORDS("System.", "Microsoft.", "Castle.", "Newtonsoft.", "Npgsql.")))
        sw_part_demote(part, SW_CODE_SYSTEM);
}
