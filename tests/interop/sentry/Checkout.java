import io.sentry.Attachment;
import io.sentry.Hint;
import io.sentry.Sentry;
import java.io.File;
import java.util.Random;

/**
 * Checkout DSN CACHE [BYTES]: reports an exception with an attachment of that size, through a cache on disk as Android
 * has. Without a size it only waits until the SDK has dealt with what the cache holds.
 */
public class Checkout {
    public static void main(String[] arguments) throws InterruptedException {
        Sentry.init(options -> {
            options.setDsn(arguments[0]);
            options.setCacheDirPath(arguments[1]);
            options.setReadTimeoutMillis(60_000);
            options.addIntegration(new io.sentry.SendCachedEnvelopeFireAndForgetIntegration(
                new io.sentry.SendFireAndForgetEnvelopeSender(options::getCacheDirPath)));
        });
        if (arguments.length > 2) {
            byte[] noise = new byte[Integer.parseInt(arguments[2])];
            new Random(1).nextBytes(noise);
            Sentry.captureException(new IllegalStateException("no card"),
                                    Hint.withAttachment(new Attachment(noise, "cart.bin")));
        } else {
            File cache = new File(Sentry.getCurrentScopes().getOptions().getCacheDirPath());
            while (cache.list((folder, name) -> name.endsWith(".envelope")).length > 0)
                Thread.sleep(20);
        }
        Sentry.flush(60_000);
        Sentry.close();
    }
}
