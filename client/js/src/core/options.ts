// The options of start(): each comes from its argument, else from STACKWELL_NAME, else from its default.

export interface CommonOptions {
    /** The collector's URL. */
    server?: string;
    /** Sent as a bearer token. */
    token?: string;
    /** The label service_name. */
    service?: string;
    /** The label instance. */
    instance?: string;
    /** More labels, such as `{ version: '1.4.2' }`. */
    labels?: Record<string, string | number | boolean> | string;
    /** Milliseconds, or text such as `'10s'`. */
    uploadInterval?: number | string;
    /** Whether to follow the collector's orders. */
    steering?: boolean;
    /** Whether to report uncaught exceptions. */
    exceptions?: boolean;
}

export interface Settings {
    server: string;
    token: string;
    service: string;
    instance: string;
    labels: Map<string, string>;
    uploadIntervalMs: number;
    steering: boolean;
    exceptions: boolean;
    /** Both are 0 where stacks are not sampled. */
    rate: number;
    maxRate: number;
}

/** Throws what the value must be. */
type Parse<T> = (value: unknown) => T;

// The collector's limits.
const LABELS_MAX = 62;
const LABEL_NAME_BYTES_MAX = 256;
const VALUE_BYTES_MAX = 2048;

function must(valid: unknown, expected: string): asserts valid {
    if (!valid) {
        throw new Error(`must ${expected}`);
    }
}

function fits(value: string, bytesMax: number): boolean {
    return value !== '' && new TextEncoder().encode(value).length <= bytesMax;
}

export const text: Parse<string> = value => {
    must(fits(String(value), VALUE_BYTES_MAX), `be 1 to ${VALUE_BYTES_MAX} bytes`);
    return String(value);
};

/** For what goes into a request's head, where a line break would start a header of its own. */
const word: Parse<string> = value => {
    must(/^[!-~]+$/.test(String(value)), 'be one word of ASCII, without spaces or line breaks');
    return String(value);
};

export const url: Parse<string> = value => {
    const whole = word(value).includes('://') ? word(value) : `http://${word(value)}`;
    let parsed: URL | undefined;
    try {
        parsed = new URL(whole);
    } catch {
        // Reported below.
    }
    must(parsed && /^https?:$/.test(parsed.protocol) && !/[?#]/.test(whole),
         'be a URL like http://HOST:PORT or https://HOST/PREFIX, without a query');
    return parsed.href.replace(/\/+$/, '');
};

export const flag: Parse<boolean> = value => {
    must(/^(true|false)$/i.test(String(value)), 'be true or false');
    return String(value).toLowerCase() === 'true';
};

export function quantity(units: Record<string, number>, least: number, most: number, expected: string): Parse<number> {
    return value => {
        const [, digits, unit = ''] = /^(\d{1,13})([A-Za-z]*)$/.exec(String(value)) ?? [];
        const number = Number(digits) * (units[unit] ?? NaN);
        must(number >= least && number <= most, `be ${expected}`);
        return number;
    };
}

const interval: Parse<number> = value =>
    quantity({ ms: 1, s: 1000, m: 60_000 }, 100, 300_000, 'from 100ms to 5m, as a whole number with ms, s or m')(
        typeof value === 'number' ? `${Math.round(value)}ms` : value);

const labels: Parse<[string, string][]> = value => {
    const pairs = typeof value === 'object'
        ? Object.entries(value as object).filter(pair => pair[1] !== undefined)
        : (value as string).split(',').filter(pair => pair.trim()).map(pair => pair.trim().split(/\s*=\s*(.*)/s));
    return pairs.map(([name = '', content]) => {
        must(content !== undefined, 'be NAME=VALUE pairs with commas between');
        must(name !== 'service_name' && name !== 'instance',
             'not hold service_name or instance, which are set by the options service and instance');
        must(fits(name, LABEL_NAME_BYTES_MAX) && fits(String(content), VALUE_BYTES_MAX),
             `have names of 1 to ${LABEL_NAME_BYTES_MAX} bytes, and values of 1 to ${VALUE_BYTES_MAX}`);
        return [name, String(content)];
    });
};

/** Its errors name the option but not its value, which may be secret. */
export class OptionReader<Options extends CommonOptions> {
    private readonly known = new Set<string>();

    constructor(private readonly given: Options, private readonly environment: Record<string, string | undefined>) {}

    read<T>(name: keyof Options & string, parse: Parse<T>, fallback: T, given: unknown = this.given[name]): T {
        this.known.add(name);
        const variable = `STACKWELL_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
        const value = given ?? (this.environment[variable] || undefined);
        try {
            return value === undefined ? fallback : parse(value);
        } catch (error) {
            throw new Error(`${value === given ? name : variable} ${(error as Error).message}`);
        }
    }

    /** To be called last: it refuses an option that has not been read. */
    settings(defaults: Pick<Settings, 'service' | 'instance' | 'rate' | 'maxRate'>): Settings {
        const settings = {
            ...defaults,
            server: this.read('server', url, 'http://127.0.0.1:4040'),
            token: this.read('token', word, ''),
            service: this.read('service', text, defaults.service),
            instance: this.read('instance', text, defaults.instance),
            labels: new Map([...this.read('labels', labels, [], null), ...this.read('labels', labels, [])]),
            uploadIntervalMs: this.read('uploadInterval', interval, 10_000),
            steering: this.read('steering', flag, true),
            exceptions: this.read('exceptions', flag, true),
        };
        const unknown = Object.keys(this.given).find(name => !this.known.has(name));
        if (unknown !== undefined) {
            throw new Error(`there is no option called "${unknown}"`);
        }
        if (settings.labels.size > LABELS_MAX) {
            throw new Error(`there are more than ${LABELS_MAX} labels`);
        }
        return settings;
    }
}
