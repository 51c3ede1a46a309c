/* What got worse, at the top of the overview. It ignores the range, since a finding matters until it is over. */
import { useState } from 'preact/hooks';

import { ApiError, asError, post } from '../../api/client';
import type { Finding, Findings, FindingState } from '../../api/findings';
import { refresh, useQuery } from '../../api/use_query';
import { moment } from '../../format/time';
import { bytes, cores, count, plural } from '../../format/units';
import { Segments } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { Panel } from '../../parts/panel';
import { Failure } from '../../parts/states';
import { change, usePlace, type Place } from '../../state/place';
import { useCan } from '../../state/session';
import './findings.css';

const FIRST_SHOWN = 5;
const MORE_SHOWN = 50;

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

function factsOf({ service_name, kind, cost, since_ns, over_ns }: Finding): string {
    const perHour = kind === 'leak';
    return [
        service_name,
        cost.cores && cores(cost.cores),
        cost.bytes && bytes(cost.bytes),
        cost.bytes_per_second &&
            `${bytes(cost.bytes_per_second * (perHour ? 3600 : 1))} ${perHour ? 'an hour' : 'a second'}`,
        cost.count && plural(Math.round(cost.count), KINDS[kind][1]),
        over_ns ? `${moment(since_ns / 1e9)} to ${moment(over_ns / 1e9)}` : `since ${moment(since_ns / 1e9)}`,
    ]
        .filter(Boolean)
        .join(' · ');
}

function FindingList({ findings }: { findings: Finding[] }) {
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
                            <Link to={evidenceOf(finding)}>{finding.title}</Link>
                            <p class="note">{factsOf(finding)}</p>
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
    const { selector, findings: chosen } = usePlace();
    const state = chosen === 'over' || chosen === 'muted' ? chosen : 'open';
    const [limit, setLimit] = useState(FIRST_SHOWN);
    const { data, error } = useQuery<Findings>('findings', { selector, state, limit });
    // A selector that is wrong is reported once, by the panels below.
    if (error && !(error instanceof ApiError && error.status === 400))
        return (
            <Panel title="Findings">
                <Failure error={error} />
            </Panel>
        );
    if (!data || !Object.values(data.states).some(Boolean)) return null;
    const tabs = (
        <Segments
            label="State"
            choices={STATES.map(([each, title]) => [each, `${title} ${count(data.states[each])}`])}
            value={state}
            onChange={each => change({ findings: each === 'open' ? undefined : each })}
        />
    );
    return (
        <Panel title="Findings" note="what got worse, the costliest first" tools={tabs}>
            {data.findings.length ? (
                <FindingList findings={data.findings} />
            ) : (
                <p class="state small">None is {state}.</p>
            )}
            {data.states[state] > limit && (
                <button class="quiet" onClick={() => setLimit(limit + MORE_SHOWN)}>
                    Show more
                </button>
            )}
        </Panel>
    );
}
