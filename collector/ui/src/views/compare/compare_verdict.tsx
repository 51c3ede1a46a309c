/* The verdict, and each function's change with its confidence interval. */
import type { Change, Diff } from '../../api/diff';
import { functionKey, searchFor } from '../../format/names';
import { count, decimal, formatFor, MISSING, percent, rateFormatFor, signed, type Format } from '../../format/units';
import { Icon, type IconName } from '../../parts/icon';
import { figureColumn, Table } from '../../parts/table';
import { change, usePlace } from '../../state/place';
import { functionColumn } from '../../parts/function_column';

const VERDICTS: Record<Diff['verdict'], [string, IconName]> = {
    regressed: ['Regressed', 'up'],
    improved: ['Improved', 'down'],
    unchanged: ['Unchanged', 'check'],
    too_little_data: ['Too little data', 'warning'],
};

const FINDINGS: Record<Change['finding'], [string, string]> = {
    regressed: ['Worse', 'It grew by more than the noise'],
    improved: ['Better', 'It shrank by more than the noise'],
    displaced: ['Displaced', 'Its share moved only because others did'],
    moved: ['Moved', 'Its cost only moved to or from another function, as by a new name or by inlining'],
    none: ['', ''],
};

/** For the values of the measure, and for differences between them. */
export function measureFormats({ per, type, unit, kind }: Diff): { value: Format; change: Format } {
    if (per === 'share')
        return { value: percent, change: share => `${signed(100 * share, size => size.toFixed(2))} pp` };
    const value = per === 'counter' || kind === 'level' ? formatFor(unit) : rateFormatFor(type, unit);
    return { value, change: amount => signed(amount, value) };
}

const growth = (ratio: number) => (ratio > 10 ? `${count(Math.round(ratio))} times` : signed(ratio - 1, percent));

export function Verdict({ diff }: { diff: Diff }) {
    const [title, icon] = VERDICTS[diff.verdict];
    const { value } = measureFormats(diff);
    const { base_value: before, value: after } = diff.overall;
    return (
        <section class={`verdict ${diff.verdict}`} aria-label="Verdict">
            <h2>
                <Icon name={icon} /> {title}
            </h2>
            <div>
                <p>{diff.reason}</p>
                {diff.notes.map(note => (
                    <p class="note">{note}</p>
                ))}
            </div>
            {diff.per !== 'share' && before > 0 && (
                <p class="overall">
                    {value(before)} → <b>{value(after)}</b> ({growth(after / before)})
                    <span class="note">per {diff.counter ? `unit of ${diff.counter}` : 'instance'}</span>
                </p>
            )}
        </section>
    );
}

function ErrorBar({ row, reach }: { row: Change; reach: number }) {
    const x = (amount: number) => 45 + 41 * Math.max(-1, Math.min(1, amount / reach));
    return (
        <svg class={`error-bar ${row.finding}`} viewBox="0 0 90 16" aria-hidden="true">
            <path class="zero" d="M45 0v16" />
            {row.low !== null && row.high !== null && <path d={`M${x(row.low)} 5v6m0-3H${x(row.high)}m0-3v6`} />}
            <circle cx={x(row.change)} cy="8" r="2.5" />
        </svg>
    );
}

export function ChangeTable({ diff }: { diff: Diff }) {
    const place = usePlace();
    const formats = measureFormats(diff);
    const matches = searchFor(place.search) ?? (() => true);
    const reach = 2 * Math.max(...diff.functions.map(row => Math.abs(row.change))) || 1;
    const interval = ({ low, high }: Change) =>
        low === null || high === null ? MISSING : `${formats.change(low)} to ${formats.change(high)}`;
    return (
        <Table<Diff['functions'][number]>
            sortKey="sort"
            rows={diff.functions.filter(({ name }) => matches(name))}
            empty="No functions to compare"
            isSelected={row => functionKey(row) === place.function}
            onSelect={row => change({ function: functionKey(row) })}
            columns={[
                {
                    ...functionColumn,
                    show: row => (
                        <>
                            {functionColumn.show(row)}
                            {row.scope === 'total' && <span class="note"> and what it calls</span>}
                            {row.moved_from && <span class="note"> with the cost of {row.moved_from}</span>}
                        </>
                    ),
                },
                {
                    title: 'Finding',
                    kind: 'text',
                    show: ({ finding }) =>
                        finding !== 'none' && (
                            <span class={`badge ${finding}`} title={FINDINGS[finding][1]}>
                                {FINDINGS[finding][0]}
                            </span>
                        ),
                },
                figureColumn('Baseline', row => row.base_value, formats.value),
                figureColumn('Candidate', row => row.value, formats.value),
                {
                    title: 'Change',
                    order: row => row.change,
                    show: row => <b>{formats.change(row.change)}</b>,
                    hint: diff.per === 'share' ? 'In percentage points' : undefined,
                },
                {
                    title: `${decimal(100 * diff.confidence)}% interval`,
                    show: row => (
                        <span class="trend note">
                            {interval(row)}
                            <ErrorBar row={row} reach={reach} />
                        </span>
                    ),
                },
            ]}
        />
    );
}
