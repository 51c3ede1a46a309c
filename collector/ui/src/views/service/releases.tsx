/* A service's releases, each against the one before. */
import type { Release, Releases } from '../../api/releases';
import { useQuery, type Query } from '../../api/use_query';
import { moment } from '../../format/time';
import { count, MISSING } from '../../format/units';
import { wrappable } from '../../parts/long_name';
import { Panel } from '../../parts/panel';
import { Failure } from '../../parts/states';
import { Table } from '../../parts/table';
import { useList, type List } from '../../state/list';
import { inView, selectionOf, usePlace, type Place } from '../../state/place';
import { withLabels } from '../../state/selector';
import { VERDICTS } from '../compare/compare_verdict';
import { timesOf } from './costs';

const PAGE_ROWS = 7;

export interface ReleaseQueries {
    list: List;
    listed: Query<Releases>;
    judged: Query<Releases>;
}

/** The list comes at once, and again with its verdicts, which take longer. */
export function useReleases(): ReleaseQueries {
    const list = useList('releases', ['release'], PAGE_ROWS);
    const parameters = { ...selectionOf(usePlace()), offset: list.parameters.offset, limit: PAGE_ROWS };
    return {
        list,
        listed: useQuery<Releases>('releases', parameters),
        judged: useQuery<Releases>('releases', { ...parameters, verdicts: true }),
    };
}

function comparisonOf({ version, previous, comparison }: Release): Place | undefined {
    if (!comparison || previous === null) return undefined;
    const base = timesOf(comparison.base);
    return inView('compare', {
        ...timesOf(comparison.candidate),
        live: '',
        base_from: base.from,
        base_until: base.until,
        base: withLabels('', { version: previous }),
        candidate: withLabels('', { version }),
        type: comparison.type,
        per: comparison.counter && `counter:${comparison.counter}`,
    });
}

export function ReleasesPanel({ list, listed, judged }: ReleaseQueries) {
    const { selector } = usePlace();
    const isJudged = judged.data && !judged.loading;
    const reply = isJudged ? judged.data : listed.data;
    const error = listed.error ?? judged.error;
    if (!reply?.release_count && !error) return null;
    const verdict = ({ comparison }: Release) =>
        comparison ? (
            <span class={`badge ${comparison.verdict}`}>{VERDICTS[comparison.verdict][0]}</span>
        ) : (
            <span class="note">{MISSING}</span>
        );
    const reason = ({ comparison, previous }: Release) => {
        const text = comparison
            ? comparison.reason + (comparison.complete ? '' : ' Some data is missing.')
            : previous === null
              ? 'No release came before it.'
              : isJudged
                ? 'The two have no profiles of time to compare.'
                : !error && 'Comparing…';
        return <div class="wraps">{text && wrappable(text)}</div>;
    };
    return (
        <Panel title="Releases" class="releases two-lines" note="each one’s first two hours, against the one before">
            {error && <Failure error={error} />}
            {reply && (
                <Table<Release>
                    list={list}
                    total={reply.release_count}
                    rows={reply.releases}
                    columns={[
                        {
                            title: 'Release',
                            kind: 'text',
                            show: row => row.version,
                            to: ({ version }) => inView('explore', { selector: withLabels(selector, { version }) }),
                        },
                        { title: 'Verdict', kind: 'text', show: verdict, to: comparisonOf },
                        { title: 'Why', kind: 'name', show: reason },
                        { title: 'First seen', minor: true, show: row => moment(row.first_ns / 1e9) },
                        { title: 'Last seen', minor: true, show: row => moment(row.last_ns / 1e9) },
                        { title: 'Instances', minor: true, show: row => count(row.instances) },
                    ]}
                />
            )}
        </Panel>
    );
}
