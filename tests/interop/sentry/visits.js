// Serves three users with Sentry's own SDK, and dies for the last. Every envelope is sent twice. Takes the DSN.
'use strict';

const Sentry = require('@sentry/node');

Sentry.init({
    dsn: process.argv[2],
    release: 'shop@2.1.0',
    sendClientReports: false,
    integrations: usual => usual.filter(({ name }) => name !== 'ProcessSession'),
});
Sentry.getClient().on('beforeEnvelope', envelope => Sentry.getClient().getTransport().send(envelope));

async function main() {
    for (const id of ['ann', 'bo', 'cy']) {
        Sentry.endSession();
        Sentry.startSession({ did: id });
        Sentry.captureSession();
        await Sentry.flush(60000);
    }
    process.nextTick(() => null.total);
}

main();
