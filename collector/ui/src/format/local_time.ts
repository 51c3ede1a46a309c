/* Times as people type them, in their own zone: 2026-01-31 09:00. */

const DAY_SECONDS = 86400;
const TYPED = /^(?:(\d{4}-\d\d-\d\d)[T ]*)?(?:(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)? *(Z|UTC|[+-]\d\d:\d\d)?)?$/i;

export const ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

const secondsAhead = (seconds: number) => -60 * new Date(seconds * 1000).getTimezoneOffset();

/** Such as +05:30. */
export function offsetAt(seconds: number): string {
    const ahead = secondsAhead(seconds);
    return (ahead < 0 ? '-' : '+') + new Date(Math.abs(ahead) * 1000).toISOString().slice(11, 16);
}

/** The moments at which the clocks show a time, which is given as if it were UTC: none or two when they are changed. */
function momentsOf(shown: number): number[] {
    const guesses = [shown - DAY_SECONDS, shown + DAY_SECONDS].map(near => shown - secondsAhead(near));
    return [...new Set(guesses)].filter(seconds => seconds + secondsAhead(seconds) === shown);
}

/** To the second, and with its offset only if the clocks show that time twice. */
export function writeLocal(seconds: number): string {
    const shown = Math.floor(seconds) + secondsAhead(seconds);
    const text = new Date(shown * 1000).toISOString().slice(0, 19).replace('T', ' ');
    return momentsOf(shown).length > 1 ? `${text} ${offsetAt(seconds)}` : text;
}

/**
 * Unix seconds; undefined if the text is no date or time of day. A time alone is on the day of the moment `near`.
 * Throws if it names no moment, or two.
 */
export function readLocal(text: string, near: number): number | undefined {
    const found = text ? TYPED.exec(text) : null;
    if (!found) return undefined;
    const [, date = writeLocal(near).slice(0, 10), hour, minute = '00', second = ':00', zone] = found;
    const written = `${date}T${(hour ?? '').padStart(2, '0')}:${minute}${second}`;
    const shown = Date.parse(`${written}Z`) / 1000;
    /* Date.parse takes 30 February for a day in March. */
    if (isNaN(shown) || !new Date(`${date}T00:00Z`).toISOString().startsWith(date))
        throw new Error(`There is no such time as ${text}.`);
    if (zone) return Date.parse(written + zone.replace(/^(z|utc)$/i, 'Z')) / 1000;
    const [first, again] = momentsOf(shown);
    /* Where the clocks change at midnight, a day still has a start. */
    if (!hour) return first ?? shown - secondsAhead(shown - DAY_SECONDS);
    if (first === undefined) throw new Error(`The clocks in ${ZONE} skip ${text}.`);
    if (again === undefined) return first;
    throw new Error(
        `The clocks in ${ZONE} show ${text} twice. Add ${offsetAt(first)} for the first time, or ${offsetAt(again)} for the second.`,
    );
}
