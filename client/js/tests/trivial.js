// Usage: node trivial.js PACKAGE MODULES express|fastify|http SECONDS
// The servers that tests/bench/node_client.py measures, where the method is described.
'use strict';

const { fork } = require('node:child_process');
const { once } = require('node:events');
const { createServer } = require('node:http');
const { connect } = require('node:net');

const [library, modules, framework, seconds, role] = process.argv.slice(2);
const REQUESTS_IN_A_TURN = 100;
const WARM_UP_TURNS = 300;
const REQUEST = 'GET /users/7 HTTP/1.1\r\nHost: shop\r\n\r\n';

const SERVERS = {
    express(stackwell) {
        const app = require(`${modules}/express`)();
        if (stackwell) {
            app.use(stackwell.middleware());
        }
        return createServer(app.get('/users/:id', async (_, response) => response.json({ name: await 'a' })));
    },
    async fastify(stackwell) {
        const app = require(`${modules}/fastify`)();
        if (stackwell) {
            app.register(stackwell.fastifyPlugin);
        }
        await app.get('/users/:id', async () => ({ name: await 'a' })).ready();
        return app.server;
    },
    http(stackwell) {
        const listener = (_, response) => response.end('a');
        return createServer(stackwell ? stackwell.handler(listener, { route: () => '/users/:id' }) : listener);
    },
};

async function serve() {
    const stackwell = require(library);
    stackwell.start();
    const server = await SERVERS[framework](role === 'with' && stackwell);
    server.listen(0, '127.0.0.1', () => process.send(server.address().port));
    process.on('disconnect', () => process.exit()).on('message', async () => {
        await stackwell.flush(100000);
        const { user, system } = process.cpuUsage();
        process.send(1000 * (user + system));
    });
}

async function open(role) {
    const child = fork(process.argv[1], [...process.argv.slice(2), role]);
    const [port] = await once(child, 'message');
    const socket = connect(port, '127.0.0.1');
    return {
        cpuNs: async () => (child.send('read'), (await once(child, 'message'))[0]),
        async turn() {
            for (let count = 0; count < REQUESTS_IN_A_TURN; count++) {
                socket.write(REQUEST);
                await once(socket, 'data');
            }
        },
        close: () => (socket.destroy(), child.disconnect()),
    };
}

async function drive() {
    const servers = [await open('without'), await open('with')];
    const read = () => Promise.all(servers.map(server => server.cpuNs()));
    const takeTurns = async goesOn => {
        let turns = 0;
        for (; goesOn(turns); turns++) {
            await servers[0].turn();
            await servers[1].turn();
        }
        return turns * REQUESTS_IN_A_TURN;
    };
    const warmUp = await takeTurns(turns => turns < WARM_UP_TURNS * Math.min(1, seconds / 10));
    const [earlier, endMs] = [await read(), performance.now() + 1000 * seconds];
    const requests = await takeTurns(() => performance.now() < endMs);
    const [withoutNs, withNs] = (await read()).map((ns, index) => (ns - earlier[index]) / requests);
    console.log(JSON.stringify({ sent: warmUp + requests, without_ns: withoutNs, with_ns: withNs }));
    servers.forEach(server => server.close());
}

if (role) {
    serve();
} else {
    drive();
}
