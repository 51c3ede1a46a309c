// The options that only Node has, and its defaults.

import { mkdirSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { parse, resolve } from 'node:path';

import { OptionReader, quantity, text, url, type CommonOptions } from '../core/options.js';
import { VERSION } from '../core/recorder.js';
import type { HeapMode } from './heap.js';
import { proxyFromEnvironment } from './transport.js';

export interface Options extends CommonOptions {
    /** Samples a second, from 1 to 1000. The default is 25. */
    rate?: number;
    /** The highest rate that an order may set. */
    maxRate?: number;
    /** Whether to sample the live heap. With 'allocations', the stacks of all allocations in its place. */
    heap?: boolean | 'allocations';
    /** The mean distance between its samples: bytes, or text such as '512KiB'. */
    heapPeriod?: number | string;
    /** A proxy's URL, or 'none'. */
    proxy?: string;
    /** The certificates that vouch for an https server. */
    caFile?: string;
    /** Where batches wait for the collector, also across restarts. */
    spoolDir?: string;
    /** Its cap: bytes, or text such as '32MiB'. */
    spoolSize?: number | string;
}

export const LIBRARY = `node/${VERSION}`;
/** For each sample V8 wakes one thread and signals another, which can take 0.25 ms in a virtual machine. */
const DEFAULT_RATE = 25;

const BYTES = { '': 1, B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

const rate = quantity({ '': 1 }, 1, 1000, 'a whole number from 1 to 1000');
const size = quantity(BYTES, 2 ** 16, 2 ** 32, 'from 64KiB to 4GiB, as a whole number of bytes, KiB, MiB or GiB');
const period = quantity(BYTES, 1, 2 ** 30, 'from 1B to 1GiB, as a whole number of bytes, KiB, MiB or GiB');

function heapMode(value: unknown): HeapMode | undefined {
    const word = String(value).toLowerCase();
    if (!['true', 'false', 'allocations'].includes(word)) {
        throw new Error('must be true, false or allocations');
    }
    return word === 'false' ? undefined : word === 'true' ? 'live' : 'allocations';
}

function usablePath<T>(use: (path: string) => T): (value: unknown) => T {
    return value => {
        const path = resolve(text(value));
        try {
            return use(path);
        } catch (error) {
            throw new Error(`cannot be used: ${(error as Error).message}`);
        }
    };
}

function programName(): string {
    const { dir, name } = parse(process.argv[1] ?? '');
    return process.env.npm_package_name || (name === 'index' ? parse(dir).base : name) || 'node';
}

export function readOptions(options: Options) {
    const reader = new OptionReader(options, process.env);
    const proxy = reader.read('proxy', value => (value === 'none' ? '' : url(value)), undefined);
    const ca = reader.read('caFile', usablePath(path => readFileSync(path, 'latin1')), undefined);
    const spoolDir = reader.read(
        'spoolDir', usablePath(path => (mkdirSync(path, { recursive: true, mode: 0o700 }), path)), '');
    const spoolSize = reader.read('spoolSize', size, 32 * 2 ** 20);
    const heap = { mode: reader.read('heap', heapMode, undefined), period: reader.read('heapPeriod', period, 2 ** 19) };
    const settings = reader.settings({ service: programName(), instance: `${hostname()}:${process.pid}`,
                                       rate: reader.read('rate', rate, DEFAULT_RATE),
                                       maxRate: reader.read('maxRate', rate, 1000) });
    const { server, token } = settings;
    const chosen = proxy ?? proxyFromEnvironment(server, process.env);
    const destination = { server, token, ca, library: LIBRARY,
                          proxy: !chosen || chosen.includes('://') ? chosen : `http://${chosen}` };
    return { settings, heap, worker: { destination, spoolDir, spoolSize } };
}
