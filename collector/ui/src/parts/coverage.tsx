import type { Coverage } from '../api/replies';
import { duration, percent, plural } from '../format/units';
import { Icon } from './icon';

/** `total` is what the coverage's values are parts of. */
interface Covered {
    coverage: Coverage;
    total?: number;
}

/** What a view is about. The loss of other records does not concern it. */
type Subject = 'samples' | 'spans' | 'waits';

export const describeUnnamed = (share: number): string => `${percent(share)} is in code without symbols`;

function describeGaps(answers: Covered[], about?: Subject): string[] {
    // The answers of one view read much the same uploads, so a loss is the largest that any saw and not their sum.
    const most = (read: (coverage: Coverage, total: number) => number) =>
        Math.max(0, ...answers.map(({ coverage, total }) => read(coverage, total ?? 0)));
    const concerns = (subject: Subject) => Number(!about || about === subject);
    const inAll = most(c => c.uploads) > 1 ? ' in all' : '';
    const gaps: [number, (value: number) => string][] = [
        [most(c => c.unreadable.length), n => `${plural(n, 'stored piece')} could not be read`],
        [
            most(c => c.removed_until_ns ?? 0),
            ns => `recordings up to ${new Date(ns / 1e6).toLocaleString()} were removed for their age or for room`,
        ],
        [most(c => c.pending_crashes), n => `${plural(n, 'crash report')} still to be processed`],
        [most(c => c.failed_crashes), n => `${plural(n, 'crash report')} could not be processed`],
        [most(c => c.left_out_uploads), n => `${plural(n, 'upload')} could not be counted`],
        [most(c => c.skipped_records), n => `the collector skipped ${plural(n, 'record')} in uploads`],
        [concerns('samples') * most(c => c.dropped_samples), n => `clients dropped ${plural(n, 'sample')}`],
        [concerns('spans') * most(c => c.dropped_spans), n => `clients dropped ${plural(n, 'span')}`],
        [most(c => c.dropped_other), n => `clients dropped ${plural(n, 'other record')}`],
        [most(c => c.paused_ns), ns => `recording was paused for ${duration(ns)}${inAll}`],
        [
            most((c, total) => total && (c.truncated_value ?? 0) / total),
            share => `${percent(share)} is in stacks that were cut short`,
        ],
        [most((c, total) => (total ? 0 : (c.truncated_value ?? 0))), () => 'some stacks were cut short'],
        [most((c, total) => total && (c.unsymbolized_value ?? 0) / total), describeUnnamed],
        [most((c, total) => total && (c.unsampled_value ?? 0) / total), share => `${percent(share)} was not sampled`],
        [most((c, total) => (total || c.complete ? 0 : (c.unsampled_value ?? 0))), () => 'some time was not sampled'],
        [most(c => c.repairs), n => `${plural(n, 'fault')} in uploads had to be repaired`],
    ];
    return gaps.filter(([value]) => value > 0).map(([value, describe]) => describe(value));
}

/** Says what the answers lack. It shows nothing when they lack nothing. */
export function CoverageNotice({ of, about }: { of: (Covered | undefined)[]; about?: Subject }) {
    const answers = of.filter(answer => answer !== undefined);
    const gaps = describeGaps(answers, about);
    if (!gaps.length) return null;
    const unreadable = new Set(answers.flatMap(({ coverage }) => coverage.unreadable));
    return (
        <p class="notice" role="note" aria-label="Coverage" title={[...unreadable].join('\n')}>
            <Icon name="warning" />{' '}
            <span>
                <b>Coverage:</b> {gaps.join('; ')}.
            </span>
        </p>
    );
}
