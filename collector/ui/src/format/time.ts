/* Times and ranges, in the reader's time zone. */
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

/** The Unix seconds of a `from` or `until` that names a fixed time; otherwise NaN. */
function fixedSeconds(text: string): number {
    const seconds = /^\d{4}-/.test(text) ? secondsOf(text) : Number(text);
    return Math.abs(seconds) < 1e11 ? seconds : NaN;
}

export function describeRange(from: string | undefined, until = 'now'): string {
    const preset = RANGES.find(([start]) => start === (from ?? 'now-1h'));
    if (preset && until === 'now') return preset[1];
    const [start, end] = [fixedSeconds(from ?? 'unset'), fixedSeconds(until)];
    const last = isNaN(end) ? until : !isNaN(start) && day(start) === day(end) ? clock(end) : moment(end);
    return `${isNaN(start) ? (from ?? 'An hour') : moment(start)} – ${last}`;
}
