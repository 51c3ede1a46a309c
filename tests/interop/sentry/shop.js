// Reports errors with Sentry's own SDK, and dies of the last. The DSN is its argument.
'use strict';

const Sentry = require('@sentry/node');

Sentry.init({ dsn: process.argv[2], release: 'shop@2.1.0', serverName: 'web-1', sendClientReports: false });

function parsePrice(text) {
    throw new RangeError(`bad price: ${text}`);
}

function chargeCard(order) {
    return order.card.number;
}

async function main() {
    Sentry.getClient().on('beforeEnvelope', function sendAgain(envelope) {
        Sentry.getClient().getTransport().send(envelope);
    });
    // The last is large enough for the SDK to compress it.
    for (const [text, size] of [['1,5', 1], ['ten', 1], ['', 100000]]) {
        try {
            parsePrice(text);
        } catch (error) {
            Sentry.captureException(error, { attachments: [{ filename: 'cart.txt', data: 'x'.repeat(size) }] });
        }
        await Sentry.flush(60000);
    }
    process.nextTick(chargeCard, {});
}

main();
