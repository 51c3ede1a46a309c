/* The panels about a whole group: its crashes, its tags, and why its crashes belong together. */
import type { GroupDetails, GroupedException, Grouping, Occurrence, TagCounts } from '../../api/crashes';
import { describeRange, moment } from '../../format/time';
import { count, MISSING, percent, plural } from '../../format/units';
import { Link } from '../../parts/link';
import { LongName, wrappable } from '../../parts/long_name';
import { Panel } from '../../parts/panel';
import { Table } from '../../parts/table';
import { useList } from '../../state/list';
import { change, here, usePlace } from '../../state/place';
import { withLabels } from '../../state/selector';

export const useOccurrenceList = () => useList('', ['time']);

export function Occurrences({ group, current }: { group: GroupDetails; current?: string }) {
    const { selector, from = '0', until, handled } = usePlace();
    const filters = [describeRange(from, until), selector, handled && (handled === 'true' ? 'handled' : 'unhandled')];
    const label =
        (name: string) =>
        ({ labels }: Occurrence) =>
            labels[name] ?? MISSING;
    const tools = (from !== '0' || (until ?? selector ?? handled)) && (
        <Link to={here({ selector: '', from: '0', until: '', handled: '', offset: '' })}>Show all</Link>
    );
    return (
        <Panel
            title="In the same group"
            class="few-rows occurrences"
            note={filters.filter(Boolean).join(' · ')}
            tools={tools}
        >
            <Table
                list={useOccurrenceList()}
                total={group.count}
                rows={group.crashes}
                empty="None in this selection"
                isSelected={({ id }) => id === current}
                onSelect={({ id }) => change({ crash: id, at: '', item: '', fold: '' })}
                columns={[
                    { title: 'Instance', kind: 'name', show: label('instance') },
                    { title: 'Release', kind: 'text', show: label('version') },
                    { title: 'When', show: ({ time_ns }) => moment(time_ns / 1e9), sort: 'time' },
                ]}
            />
        </Panel>
    );
}

export function TagShares({ group }: { group: GroupDetails }) {
    const { selector } = usePlace();
    const values = ({ name, values: common, value_count }: TagCounts) => (
        <div class="wraps">
            {common.map(({ value, count: crashes }, position) => (
                <>
                    {position > 0 && ', '}
                    <Link
                        to={here({
                            selector: withLabels(selector, { [name]: value }),
                            crash: '',
                            crash_group: group.id,
                            offset: '',
                        })}
                        title={plural(crashes, 'crash', 'crashes')}
                    >
                        <LongName name={value} among={common.map(each => each.value)} />
                    </Link>{' '}
                    <span class="note">{percent(crashes, group.count)}</span>
                </>
            ))}
            {value_count > common.length && <span class="note"> and {count(value_count - common.length)} more</span>}
        </div>
    );
    return (
        <Panel title="Tags" class="tag-shares" note="shares of the group's crashes">
            <Table
                rows={group.tags}
                columns={[
                    { title: 'Tag', kind: 'text', show: ({ name }) => name },
                    { title: 'Values', kind: 'name', show: values },
                ]}
            />
        </Panel>
    );
}

const REASONS: Record<string, string> = {
    stack: 'by its type and these functions',
    recursion: 'by its type and the functions of its cycle',
    message: 'by its message',
    name: 'by its type alone',
    wrapper: 'only wraps its cause, and does not count',
    repeat: 'repeats another, and does not count',
    suppressed: 'was suppressed, and does not count',
    fingerprint: 'does not count',
};

function Reason({ exception: { name, role, rule, message, code_frames } }: { exception: GroupedException }) {
    return (
        <div>
            <b>{name}</b> {role !== 'thrown' && `(${role}) `}
            <span class="note">{REASONS[rule] ?? rule}</span>
            {message && <p class="message">{message}</p>}
            <ol>
                {code_frames.map(({ counts_as }) => (
                    <li>
                        <code>{wrappable(counts_as)}</code>
                    </li>
                ))}
            </ol>
        </div>
    );
}

export function Explanation({ grouping: { fingerprint, exceptions } }: { grouping: Grouping }) {
    return (
        <Panel title="Grouped by">
            <div class="explanation">
                {fingerprint && (
                    <p>
                        The fingerprint <code>{fingerprint}</code>
                    </p>
                )}
                {exceptions.map(exception => (
                    <Reason exception={exception} />
                ))}
            </div>
        </Panel>
    );
}
