/* Quantities as people say them. */

export type Format = (value: number) => string;

/** Stands for what was not measured, which is never shown as 0. */
export const MISSING = '–';

const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

const TIME_UNITS: [string, number][] = [
    ['ns', 1],
    ['µs', 1e3],
    ['ms', 1e6],
    ['s', 1e9],
    ['min', 6e10],
    ['h', 3.6e12],
    ['d', 8.64e13],
];
const SIZE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'].map((name, i): [string, number] => [name, 1024 ** i]);
const NANOSECONDS_IN = new Map([
    ['nanoseconds', 1],
    ['microseconds', 1e3],
    ['milliseconds', 1e6],
    ['seconds', 1e9],
]);

export const decimal: Format = value => (Math.abs(value) >= 100 ? WHOLE : THREE_DIGITS).format(value || 0);

function inUnits(value: number, units: [string, number][]): string {
    const [name, size] = units.findLast(([, size]) => Math.abs(value) >= size * 0.9995) ?? units[0]!;
    return `${decimal(value / size)} ${name}`;
}

export function duration(ns: number | null | undefined): string {
    return ns == null ? MISSING : ns === 0 ? '0' : inUnits(ns, TIME_UNITS);
}

export const bytes = (size: number | null | undefined): string => (size == null ? MISSING : inUnits(size, SIZE_UNITS));

export function count(value: number | null | undefined): string {
    return value == null ? MISSING : Math.abs(value) < 1e6 ? decimal(value) : COMPACT.format(value);
}

export const plural = (value: number, one: string, many = `${one}s`): string =>
    `${count(value)} ${value === 1 ? one : many}`;

export function percent(part: number, whole = 1): string {
    if (!whole) return MISSING;
    const value = (100 * part) / whole;
    if (value > 0 && value < 0.01) return '<0.01%';
    return `${Number(value.toFixed(Math.abs(value) < 1 ? 2 : 1))}%`;
}

export const signed = (value: number, format: Format): string =>
    (value > 0 ? '+' : value < 0 ? '−' : '') + format(Math.abs(value));

export const cores: Format = value => `${decimal(value)} ${decimal(value) === '1' ? 'core' : 'cores'}`;

/** For the values of a sample type. */
export function formatFor(unit: string): Format {
    const scale = NANOSECONDS_IN.get(unit);
    if (scale) return value => duration(value * scale);
    if (unit === 'bytes') return bytes;
    return unit && unit !== 'count' ? value => `${count(value)} ${unit}` : count;
}

/** For its values per second. CPU time per second is a number of cores. */
export function rateFormatFor(type: string, unit: string): Format {
    const scale = NANOSECONDS_IN.get(unit);
    if (scale && /(^|:)cpu(:|$)/.test(type)) return value => cores((value * scale) / 1e9);
    return value => (value ? `${formatFor(unit)(value)}/s` : '0');
}
