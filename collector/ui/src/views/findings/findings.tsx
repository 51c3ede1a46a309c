/* What got worse, at the top of the overview and of a service's page. It ignores the range, since a finding matters until it is over. */
import { useState } from 'preact/hooks';

import { ApiError, asError, post } from '../../api/client';
import type { Finding, Findings, FindingState } from '../../api/findings';
import { refresh, useQuery } from '../../api/use_query';
import { moment } from '../../format/time';
import { bytes, cores, count, plural } from '../../format/units';
import { Segments, Select } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { ListSearch, Pager } from '../../parts/list_controls';
import { wrappable } from '../../parts/long_name';
import { Panel } from '../../parts/panel';
import { Failure } from '../../parts/states';
import { PAGE_ROWS, useList } from '../../state/list';
import { change, inView, usePlace, type Place } from '../../state/place';
import { withLabels } from '../../state/selector';
import { useCan } from '../../state/session';
import './findings.css';

const FIRST_SHOWN = 5;
const ORDERS: [string, string][] = [
    ['cost', 'Costliest first'],
    ['since', 'Newest first'],
    ['service', 'By service'],
    ['kind', 'By kind'],
];

const STATES: [FindingState, string][] = [
    ['open', 'Open'],
    ['over', 'Over'],
    ['muted', 'Muted'],
];
const KINDS: Record<Finding['kind'], [title: string, counted: string]> = {
    regression: ['Regression', 'event'],
    leak: ['Leak', 'goroutine'],
    stutter: ['Stutter', 'slow render frame'],
    new_crash: ['New crash', 'time'],
    crash_returned: ['Crash returned', 'time'],
    crash_spike: ['Crash spike', 'time'],
};

const evidenceOf = ({ link }: Finding): Place => Object.fromEntries(new URL(link, location.href).searchParams);

const pageOf = ({ service_name }: Finding): Place => inView('service', { selector: withLabels('', { service_name }) });

function factsOf({ kind, cost, since_ns, over_ns }: Finding): string {
    const isLeak = kind === 'leak';
    return [
        cost.cores && cores(cost.cores),
        cost.bytes && `${bytes(cost.bytes)}${isLeak ? ' so far' : ''}`,
        cost.bytes_per_second &&
            `${bytes(cost.bytes_per_second * (isLeak ? 3600 : 1))} ${isLeak ? 'an hour in all' : 'a second'}`,
        cost.count && plural(Math.round(cost.count), KINDS[kind][1]),
        over_ns ? `${moment(since_ns / 1e9)} to ${moment(over_ns / 1e9)}` : `since ${moment(since_ns / 1e9)}`,
    ]
        .filter(Boolean)
        .join(' · ');
}

function FindingList({ findings }: { findings: Finding[] }) {
    const { view } = usePlace();
    const mayMute = useCan('triage');
    const [error, setError] = useState<Error>();
    const toggle = ({ id, state }: Finding) => {
        setError(undefined);
        void post(`findings/${id}/${state === 'muted' ? 'unmute' : 'mute'}`, {}).then(refresh, (thrown: unknown) =>
            setError(asError(thrown)),
        );
    };
    return (
        <>
            {error && <Failure error={error} />}
            <ul class="findings">
                {findings.map(finding => (
                    <li key={finding.id}>
                        <span class={finding.state === 'open' ? 'badge regressed' : 'badge'}>
                            {KINDS[finding.kind][0]}
                        </span>
                        <div>
                            <Link to={evidenceOf(finding)}>{wrappable(finding.title)}</Link>
                            <p class="note">
                                {view !== 'service' && (
                                    <>
                                        <Link to={pageOf(finding)}>{finding.service_name}</Link> ·{' '}
                                    </>
                                )}
                                {factsOf(finding)}
                            </p>
                        </div>
                        {mayMute && finding.state !== 'over' && (
                            <button class="quiet" onClick={() => toggle(finding)}>
                                {finding.state === 'muted' ? 'Unmute' : 'Mute'}
                            </button>
                        )}
                    </li>
                ))}
            </ul>
        </>
    );
}

export function FindingsFeed() {
    const { selector, findings: chosen, more_findings: wantsMore } = usePlace();
    const state = chosen === 'over' || chosen === 'muted' ? chosen : 'open';
    const list = useList('findings', ['cost', ...ORDERS.map(([order]) => order)], wantsMore ? PAGE_ROWS : FIRST_SHOWN);
    const { data, error, loading } = useQuery<Findings>('findings', { selector, state, ...list.parameters });
    // A selector that is wrong is reported once, by the panels below.
    if (error && !(error instanceof ApiError && error.status === 400))
        return (
            <Panel title="Findings">
                <Failure error={error} />
            </Panel>
        );
    if (!data || !Object.values(data.states).some(Boolean)) return null;
    const isLong = Boolean(list.search) || data.states[state] > FIRST_SHOWN;
    const tools = (
        <>
            <Segments
                label="State"
                choices={STATES.map(([each, title]) => [each, `${title} ${count(data.states[each])}`])}
                value={state}
                onChange={each => change({ findings: each === 'open' ? undefined : each, offset_findings: '' })}
            />
            {isLong && <Select label="Order" choices={ORDERS} value={list.sort} onChange={list.sortBy} />}
            {isLong && <ListSearch list={list} label="Find a finding" />}
        </>
    );
    return (
        <Panel title="Findings" class="finding-feed" note="what got worse, whatever the time range" tools={tools}>
            <div aria-busy={loading}>
                {data.findings.length ? (
                    <FindingList findings={data.findings} />
                ) : (
                    <p class="state small">{list.search ? `Nothing matches “${list.search}”` : `None is ${state}.`}</p>
                )}
            </div>
            {wantsMore || list.offset ? (
                <Pager list={list} total={data.finding_count} />
            ) : (
                data.finding_count > FIRST_SHOWN && (
                    <button class="quiet" onClick={() => change({ more_findings: 'true' })}>
                        Show more
                    </button>
                )
            )}
        </Panel>
    );
}
