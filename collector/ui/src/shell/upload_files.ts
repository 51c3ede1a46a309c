/* What a file is, where it is sent, and which view shows it afterwards. */
import { get, post } from '../api/client';
import type { SymbolReceipt } from '../api/crashes';
import type { Receipt } from '../api/replies';
import { statusOf } from '../api/transport';
import { secondsOf } from '../format/time';
import type { Place } from '../state/place';
import { formatSelector, oneOf } from '../state/selector';

const HEAD_BYTES = 4096;
/** No heap or lock profile is larger, so such a file need not be sent twice to find out. */
const COUNTERS_BYTES_MAX = 64 << 20;
/** What the views show when the address has no range, less some time to look. */
const RECENT_SECONDS = 1800;
/** The pauses up to this one add up to about a minute. */
const PAUSE_MS_MAX = 15_000;

export type Kind = 'profile' | 'minidump' | 'symbols' | 'map';

export interface Item {
    file: File;
    kind: Kind;
    /** The minified script of a source map. */
    script?: File;
    /** Set if its counters run from the start of its process, and it comes with other files. */
    counters?: { kind: string; seconds: number };
}

export const isDebugFile = ({ kind }: Item): boolean => kind === 'symbols' || kind === 'map';

/** The first bytes, inflated if they are gzip, each as one character. */
async function headOf(file: File): Promise<string> {
    let bytes: Uint8Array = new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer());
    if (bytes[0] === 0x1f && bytes[1] === 0x8b) {
        const reader = file.stream().pipeThrough(new DecompressionStream('gzip')).getReader();
        bytes = ((await reader.read()).value as Uint8Array | undefined) ?? bytes;
        reader.cancel().catch(() => undefined);
    }
    return String.fromCharCode(...bytes.slice(0, HEAD_BYTES)).replace(/^\xef\xbb\xbf/, '');
}

/** The debug files of Windows and macOS count too, since it is the symbols' route that says how to convert them. */
const SYMBOLS_MAGICS = ['\x7fELF', 'Microsoft C/C++', 'MZ\x90', '\xcf\xfa\xed\xfe', '\xca\xfe\xba\xbe'];

function kindOf(name: string, head: string): Kind {
    if (head.startsWith('MDMP')) return 'minidump';
    if (SYMBOLS_MAGICS.some(magic => head.startsWith(magic)) || /^\s*MODULE \S+ \S+ [\da-f]{32}/i.test(head))
        return 'symbols';
    const isSourceMap = /^(\)\]\}'.*)?\s*\{/.test(head) && /"(mappings|sourcesContent|sourceRoot)"\s*:/.test(head);
    const isProguardMap = /^(#.*\r?\n)*(# compiler: R8|[\w.$-]+ -> [\w.$-]+:\r?\n)/.test(head);
    if (isSourceMap || isProguardMap || /\.(map|[cm]?js)(\.gz|\.zst)?$/.test(name)) return 'map';
    return /\.(sym|debug)(\.gz|\.zst)?$/.test(name) ? 'symbols' : 'profile';
}

/** A file that the collector cannot read has none, and is refused again when it is sent. */
async function countersOf(file: File): Promise<Item['counters']> {
    try {
        const { about } = await post<Receipt>('ingest', { service: 'any', dry_run: true }, file);
        if (about?.since_process_start) return { kind: about.since_process_start, seconds: secondsOf(about.start) };
    } catch (thrown) {
        if (![400, 403, 413, 415].includes(statusOf(thrown))) throw thrown;
    }
    return undefined;
}

/** In the order of sending, which for counters is that of their times. */
export async function examine(files: File[], signal: AbortSignal): Promise<Item[]> {
    const byName = [...files].sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
    const items: Item[] = [];
    for (const file of byName) {
        signal.throwIfAborted();
        if (files.some(({ name }) => name === `${file.name}.map`)) continue;
        const head = await headOf(file).catch(() => '');
        const kind = kindOf(file.name, head);
        const mayCount =
            files.length > 1 &&
            kind === 'profile' &&
            file.size <= COUNTERS_BYTES_MAX &&
            !/^[{[]\s*["{]|^FLR\0|^PERF/.test(head);
        const script = files.find(({ name }) => `${name}.map` === file.name);
        items.push({ file, kind, script, counters: mayCount ? await countersOf(file) : undefined });
    }
    return items.sort((a, b) => (a.counters?.seconds ?? 0) - (b.counters?.seconds ?? 0));
}

export interface Choices {
    service: string;
    /** Undefined leaves it to the collector, which compares a file with the service's last. */
    cumulative: boolean | undefined;
    release: string;
}

export interface Sent {
    summary: string;
    warnings: string[];
    receipt?: Receipt;
}

export async function sendItem({ file, kind, script, counters }: Item, choices: Choices): Promise<Sent> {
    const { service, cumulative, release } = choices;
    if (kind === 'symbols' || kind === 'map') {
        const form = new FormData();
        form.append('symbol_file', file);
        if (script) form.append('script', script);
        const parameters = { name: file.name, release: kind === 'map' ? release : '' };
        const { result, warnings } = await post<SymbolReceipt>('symbols', parameters, script ? form : file);
        return { summary: `${result === 'unchanged' ? 'Already stored' : 'Stored'} as symbols`, warnings };
    }
    const parameters = { service, once: true, file_name: file.name, cumulative: counters && cumulative };
    const receipt = await post<Receipt>('ingest', parameters, file);
    const stored = `${receipt.duplicate ? 'Already stored' : 'Stored'} as ${receipt.format}`;
    return { summary: receipt.id ? stored : 'It holds nothing to store', warnings: receipt.warnings, receipt };
}

/** Waits until queries see an upload: a crash report is processed after its reply, and so is anything in a cluster. */
export async function untilReadable({ id, format, duplicate }: Receipt): Promise<void> {
    if (format !== 'minidump' && duplicate !== null) return;
    const isMissing = () =>
        get(`recordings/${id}`, { tables: 'tracks' }).then(
            () => false,
            thrown => statusOf(thrown) === 404,
        );
    for (let pause = 50; pause < PAUSE_MS_MAX && (await isMissing()); pause *= 1.3)
        await new Promise(resolve => setTimeout(resolve, pause));
}

/** A selection that holds these recordings, whatever their dates. */
function selectionAround(receipts: Receipt[]): Place {
    const all = receipts.flatMap(({ about }) => about ?? []);
    /* A minidump's time is not known until it has been read. */
    if (all.length < receipts.length) return { from: '0' };
    const from = Math.min(...all.map(({ start }) => secondsOf(start)));
    const until = Math.max(...all.map(({ start, duration_ns }) => secondsOf(start) + duration_ns / 1e9));
    return {
        selector: formatSelector([oneOf('service_name', [...new Set(all.map(({ service_name }) => service_name))])]),
        from: String(Math.floor(from)),
        until: String(Math.floor(until) + 1),
    };
}

export function placeOf(receipt: Receipt): Place {
    const id = receipt.id ?? undefined;
    const selection = selectionAround([receipt]);
    if (receipt.format === 'minidump') return { view: 'crashes', crash: id, ...selection };
    if (receipt.format === 'contention') return { view: 'locks', ...selection };
    /* An older file brings its time along, or else the other views would hide it. */
    const age = Date.now() / 1000 - Number(selection.from);
    return { recording: id, ...(age >= 0 && age < RECENT_SECONDS ? {} : selection) };
}

/** The view that shows all of them. */
export function placeOfAll(receipts: Receipt[], areCounters: boolean): Place {
    if (receipts.length === 1) return placeOf(receipts[0]!);
    const selection = selectionAround(receipts);
    const type = receipts.flatMap(({ about }) => about?.types ?? []).find(name => /^(alloc_space|delay)$/.test(name));
    if (areCounters) return { view: 'explore', type, ...selection };
    const areAll = (format: string) => receipts.every(receipt => receipt.format === format);
    return { view: areAll('minidump') ? 'crashes' : areAll('contention') ? 'locks' : 'recordings', ...selection };
}
