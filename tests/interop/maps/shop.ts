// shop DSN [RELEASE]: works for a moment, and then reports an error.

import * as Sentry from '@sentry/node';

import { Cart, weighDiscounts } from './cart';

Sentry.init({ dsn: process.argv[2], release: process.argv[3], skipOpenTelemetrySetup: true });

const checkOut = (prices: number[]): number => {
    const weight = weighDiscounts(300);
    return weight + new Cart(prices.map(price => ({ price }))).total();
};

try {
    checkOut([3, -1]);
} catch (error) {
    Sentry.captureException(error);
    void Sentry.flush(60_000);
}
