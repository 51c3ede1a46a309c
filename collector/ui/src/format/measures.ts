import type { Diff } from '../api/diff';
import { formatFor, percent, rateFormatFor, signed, type Format } from './units';

/** For the values of a comparison's measure, and for differences between them. */
export function measureFormats({ per, type, unit, kind }: Diff): { value: Format; change: Format } {
    if (per === 'share')
        return { value: percent, change: share => `${signed(100 * share, size => size.toFixed(2))} pp` };
    const value = per === 'counter' || kind === 'level' ? formatFor(unit) : rateFormatFor(type, unit);
    return { value, change: amount => signed(amount, value) };
}
