// Reports two bugs with Sentry's own SDK, each wrapped and unwrapped, in Node and in a browser alike.
'use strict';

// The second build has more lines here.

function price(item) {
    return item.price.cents;
}

function reserve(item) {
    return item.shelf.count;
}

function attempt(bug) {
    try {
        bug({});
    } catch (error) {
        return error;
    }
}

globalThis.reportBugs = function reportBugs(Sentry) {
    for (const bug of [price, reserve]) {
        Sentry.captureException(attempt(bug));
        Sentry.captureException(new Error('checkout failed', { cause: attempt(bug) }));
        Sentry.captureException(new AggregateError([attempt(bug), attempt(bug)], 'all failed'));
    }
    return Sentry.flush(60000);
};
