import io.sentry.Sentry;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** Reports two bugs with Sentry's own SDK, each wrapped and unwrapped. The DSN is its argument. */
public class Bugs {
    // The second build has more lines here.

    static class Cart {
        static void load() { ((String) null).length(); }
    }

    static class Stock {
        static void load() { ((String) null).length(); }
    }

    public static void main(String[] arguments) {
        Sentry.init(options -> options.setDsn(arguments[0]));
        for (Runnable bug : new Runnable[] {() -> Cart.load(), () -> Stock.load()}) {
            try {
                CompletableFuture.runAsync(bug).join();
            } catch (CompletionException wrapper) {
                Sentry.captureException(wrapper);
                // The SDK drops an exception that it has sent as a cause.
                CompletableFuture.runAsync(bug).exceptionally(again -> {
                    Sentry.captureException(again.getCause());
                    return null;
                }).join();
            }
        }
        Sentry.flush(60_000);
        Sentry.close();
    }
}
