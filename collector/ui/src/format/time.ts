/* Times and ranges, in the reader's time zone. */
import { offsetAt } from './local_time';
import { duration } from './units';

const DAY = new Intl.DateTimeFormat('en-US', { month: 'short', day: 'numeric' });
const DAY_AND_YEAR = new Intl.DateTimeFormat('en-US', { month: 'short', day: 'numeric', year: 'numeric' });
const CLOCK = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });

export const RANGES: [from: string, title: string][] = [
    ['now-5m', 'Last 5 minutes'],
    ['now-15m', 'Last 15 minutes'],
    ['now-1h', 'Last hour'],
    ['now-6h', 'Last 6 hours'],
    ['now-1d', 'Last day'],
    ['now-7d', 'Last 7 days'],
    ['now-30d', 'Last 30 days'],
    ['0', 'All time'],
];

export const secondsOf = (rfc3339: string): number => Date.parse(rfc3339) / 1000;

const fraction = (rfc3339: string) => Math.round(Number(/\.\d+/.exec(rfc3339)?.[0] ?? 0) * 1e9);
const whole = (rfc3339: string) => secondsOf(rfc3339.replace(/\.\d+/, ''));

/** Exact to the nanosecond, which a difference of two Dates is not. */
export function nanosecondsBetween(earlier: string, later: string): number {
    return (whole(later) - whole(earlier)) * 1e9 + fraction(later) - fraction(earlier);
}

/** The time that lies so many nanoseconds after another, as exact. */
export function timeAfter(rfc3339: string, ns: number): string {
    const seconds = Math.floor((fraction(rfc3339) + ns) / 1e9);
    const rest = String(fraction(rfc3339) + ns - seconds * 1e9).padStart(9, '0');
    return new Date((whole(rfc3339) + seconds) * 1000).toISOString().replace('.000', `.${rest}`);
}

export const clock = (seconds: number): string => CLOCK.format(seconds * 1000);

export function day(seconds: number): string {
    const date = new Date(seconds * 1000);
    return (date.getFullYear() === new Date().getFullYear() ? DAY : DAY_AND_YEAR).format(date);
}

export const moment = (seconds: number): string => `${day(seconds)}, ${clock(seconds)}`;

export function ago(seconds: number): string {
    const age = Date.now() / 1000 - seconds;
    if (age < -60 || age > 30 * 86400) return day(seconds);
    return age < 1 ? 'just now' : `${duration(Math.round(age) * 1e9).replace(/\.\d+/, '')} ago`;
}

const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86400, w: 604800, y: 31536000 };

/** A time such as `now-1h30m` as Unix seconds. Any other stays as it is. */
export function fixTime(text: string): string {
    const found = /^now(?:([-+ ])((?:[\d.]+(?:ms|[smhdwy]))+))?$/.exec(text);
    if (!found) return text;
    const parts = [...(found[2] ?? '').matchAll(/([\d.]+)(ms|\w)/g)];
    const length = parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * UNIT_SECONDS[unit!]!, 0);
    return String(Math.ceil(Date.now() / 1000 + (found[1] === '-' ? -length : length)));
}

/** The Unix seconds of a `from` or `until` that names a fixed time; otherwise NaN. */
export function fixedSeconds(text: string): number {
    const seconds = /^\d{4}-/.test(text) ? secondsOf(text) : Number(text);
    return Math.abs(seconds) < 1e11 ? seconds : NaN;
}

export function describeRange(from: string | undefined, until = 'now'): string {
    const preset = RANGES.find(([start]) => start === (from ?? 'now-1h'));
    if (preset && until === 'now') return preset[1];
    const [start, end] = [fixedSeconds(from ?? 'unset'), fixedSeconds(until)];
    /* Across a change of the clocks, the times alone would mislead. */
    const changes = start > 0 && end > 0 && offsetAt(start) !== offsetAt(end);
    const zone = (seconds: number) => (changes ? ` ${offsetAt(seconds)}` : '');
    const first = isNaN(start) ? (from ?? 'An hour') : start === 0 ? 'All time' : moment(start) + zone(start);
    const last = isNaN(end) ? until : (start > 0 && day(start) === day(end) ? clock(end) : moment(end)) + zone(end);
    return `${first} – ${last}`;
}
