package shop;

import io.sentry.Sentry;

/** Till DSN UUID: works for a moment, and then reports an exception. */
public class Till {
    public static void main(String[] arguments) {
        Sentry.init(options -> {
            options.setDsn(arguments[0]);
            options.setProguardUuid(arguments[1]);
        });
        try {
            System.out.println(new Cart().total(arguments.length - 3));
        } catch (PriceException error) {
            Sentry.captureException(error);
        }
        Sentry.flush(60_000);
    }
}

class PriceException extends RuntimeException {
}

class Cart {
    double total(int price) {
        return weighDiscounts() + checkedPrice(price);
    }

    private static int checkedPrice(int price) {
        if (price < 0)
            throw new PriceException();
        return price;
    }

    double weighDiscounts() {
        double weight = 0;
        for (long step = 0; step < 30_000_000L; step++)
            weight += Math.sqrt(weight + step);
        return weight;
    }
}
