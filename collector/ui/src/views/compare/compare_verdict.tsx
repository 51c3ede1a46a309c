/* The verdict, and each function's change with its confidence interval. */
import type { Change, Diff } from '../../api/diff';
import { measureFormats } from '../../format/measures';
import { hasKey, keyAmong } from '../../format/names';
import { count, decimal, MISSING, percent, signed } from '../../format/units';
import { Icon, type IconName } from '../../parts/icon';
import { wrappable } from '../../parts/long_name';
import { figureColumn, minor, sorted, Table } from '../../parts/table';
import type { List } from '../../state/list';
import { change, usePlace } from '../../state/place';
import { functionColumnAmong } from '../../parts/function_column';

export const VERDICTS: Record<Diff['verdict'], [string, IconName]> = {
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
                <p>{wrappable(diff.reason)}</p>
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

export function ChangeTable({ diff, list }: { diff: Diff; list: List }) {
    const place = usePlace();
    const formats = measureFormats(diff);
    const names = functionColumnAmong(diff.functions);
    const reach = 2 * Math.max(...diff.functions.map(row => Math.abs(row.change))) || 1;
    const interval = ({ low, high }: Change) =>
        low === null || high === null ? MISSING : `${formats.change(low)} to ${formats.change(high)}`;
    const side = (title: string, member: 'base_value' | 'value') =>
        minor(
            sorted(
                member,
                figureColumn(title, (row: Change) => row[member], formats.value),
            ),
        );
    return (
        <Table<Diff['functions'][number]>
            list={list}
            total={diff.function_count}
            rows={diff.functions}
            empty="No functions to compare"
            isSelected={row => hasKey(row, place.function)}
            onSelect={row =>
                change({ function: keyAmong(row, diff.functions), side: row.value ? '' : 'baseline', offset_lines: '' })
            }
            columns={[
                {
                    ...names,
                    show: row => (
                        <span class="function-name">
                            {names.show(row)}
                            {row.scope === 'total' && <span class="note"> and what it calls</span>}
                            {row.moved_from && <span class="note"> with the cost of {row.moved_from}</span>}
                        </span>
                    ),
                },
                {
                    title: 'Finding',
                    kind: 'text',
                    sort: 'finding',
                    show: ({ finding }) =>
                        finding !== 'none' && (
                            <span class={`badge ${finding}`} title={FINDINGS[finding][1]}>
                                {FINDINGS[finding][0]}
                            </span>
                        ),
                },
                side('Baseline', 'base_value'),
                side('Candidate', 'value'),
                {
                    title: 'Change',
                    sort: 'change',
                    show: row => <b>{formats.change(row.change)}</b>,
                    hint: diff.per === 'share' ? 'In percentage points' : undefined,
                },
                {
                    title: `${decimal(100 * diff.confidence)}% interval`,
                    minor: true,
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
