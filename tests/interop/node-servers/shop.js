// Usage: node shop.js express|express4|fastify
// A shop that prints its port, and is profiled if STACKWELL_SERVER is set. With FORKS, cluster's forks serve.
'use strict';

const stackwell = process.env.STACKWELL_SERVER && require('stackwell');
const cluster = require('node:cluster');
const { pbkdf2 } = require('node:crypto');
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
const { promisify } = require('node:util');
const { Worker } = require('node:worker_threads');
const { context, trace } = require('@opentelemetry/api');
const { AsyncLocalStorageContextManager } = require('@opentelemetry/context-async-hooks');

const { FORKS, TRACE, WORK = 1 } = process.env;
const sessions = [];

function price(steps) {
    let sum = 0;
    for (let step = 0; step < steps; step++) {
        sum = (sum * 31 + step) % 1000003;
    }
    return sum;
}

function tax(steps) {
    let sum = 0;
    for (let step = 0; step < steps; step++) {
        sum = (sum * 37 + step) % 1000003;
    }
    return sum;
}

function remember() {
    for (let index = 0; index < 2000; index++) {
        sessions.push(new Array(1000).fill(0.5));
    }
    return sessions.length > 0;
}

async function charge() {
    await sleep(1);
    throw new RangeError('no card');
}

const ROUTES = {
    '/slow/:id': async () => {
        await sleep(1);
        return price(WORK * 9e6) + tax(3e6);
    },
    '/wait': () => sleep(400, 'rested'),
    '/leak': async () => remember(),
    '/fail': charge,
    '/gone': async () => Promise.reject(Object.assign(new Error('gone'), { statusCode: 410 })),
    '/hash': async () => (await promisify(pbkdf2)('a', 'b', 300000, 8, 'sha512')).toString('hex'),
    '/report': async () => (await once(new Worker(
        `require('node:worker_threads').parentPort.postMessage((${price})(3e7))`, { eval: true }), 'message'))[0],
    '/cut': async () => !stackwell || stackwell.flush(100000),
};

/** Stands for OpenTelemetry's instrumentation of http, which runs before any middleware. */
function traced(request, next) {
    const span = trace.wrapSpanContext({ traceId: TRACE, spanId: '00f067aa0ba902b7', traceFlags: 1 });
    return request.headers.traced ? context.with(trace.setSpan(context.active(), span), next) : next();
}

async function serveExpress(name) {
    const express = require(name);
    const app = express().set('env', 'test').use((request, _, next) => traced(request, next));
    if (stackwell) {
        app.use(stackwell.middleware());
    }
    app.use(express.json());
    for (const [path, work] of Object.entries(ROUTES)) {
        app.get(path, (_, response, next) => void work().then(result => response.json({ result }), next));
    }
    const orders = express.Router()
        .post('/orders/:order', (request, response) => response.json(tax(request.body.steps)));
    app.use('/shops/:shop', express().use('/v1', orders));
    app.use((error, _, response, next) => (error.statusCode ? next(error) : response.sendStatus(500)));
    const server = app.listen(0, '127.0.0.1');
    await once(server, 'listening');
    return server;
}

async function serveFastify() {
    const app = require('fastify')().addHook('onRequest', (request, _, next) => traced(request, next));
    if (stackwell) {
        app.register(stackwell.fastifyPlugin);
    }
    for (const [path, work] of Object.entries(ROUTES)) {
        app.get(path, async () => ({ result: await work() }));
    }
    app.register(async orders => orders.post('/orders/:order', async request => tax(request.body.steps)),
                 { prefix: '/shops/:shop/v1' });
    await app.listen({ port: 0, host: '127.0.0.1' });
    return app.server;
}

async function lead() {
    const forks = Array.from({ length: FORKS }, () => cluster.fork());
    const [[{ port }]] = await Promise.all(forks.map(fork => once(fork, 'listening')));
    process.once('SIGTERM', () => forks.forEach(fork => fork.process.kill()));
    console.log(port);
}

async function serve(name) {
    if (TRACE) {
        context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    }
    const server = await (name === 'fastify' ? serveFastify() : serveExpress(name));
    if (cluster.isPrimary) {
        process.once('SIGUSR2', () => process.exit());
        console.log(server.address().port);
    }
}

if (FORKS && cluster.isPrimary) {
    lead();
} else {
    serve(process.argv[2]);
}
