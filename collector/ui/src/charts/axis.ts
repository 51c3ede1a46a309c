/* The labels of a time axis. */
import { clock, day } from '../format/time';

const CHARACTER_WIDTH = 6.6;
const LABEL_GAP = 16;

/** With as many digits of a second as tell steps of this length apart. */
export function preciseClock(time: number, stepSeconds: number): string {
    const ms = Math.round(time * 1000);
    const digits = stepSeconds >= 1 ? 0 : Math.round(stepSeconds * 1000) % 10 ? 3 : 2;
    return clock(ms / 1000) + (digits ? `.${String(1000 + (ms % 1000)).slice(1, 1 + digits)}` : '');
}

const dateBefore = (time: number) => (day(time) === day(Date.now() / 1000) ? '' : `${day(time)}, `);

export function timeLabels(ticks: number[], step: number): string[] {
    return ticks.map((time, i) => {
        if (step >= 86400 || (step >= 60 && clock(time) === '00:00:00')) return day(time);
        return (i ? '' : dateBefore(time)) + (step >= 60 ? clock(time).slice(0, 5) : preciseClock(time, step));
    });
}

/** The least distance between labels, in pixels. The first is the widest, since it may have a date. */
export function labelSpace(from: number, until: number, width: number): number {
    const leastStep = (80 * (until - from)) / width;
    const plain = leastStep < 1 ? '00:00:00.000' : leastStep < 60 ? '00:00:00' : '00:00';
    const date = Math.max(dateBefore(from).length, dateBefore(until).length);
    return Math.max(80, (plain.length + date / 2) * CHARACTER_WIDTH + LABEL_GAP);
}
