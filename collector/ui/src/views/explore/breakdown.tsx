/* The total of each value of what the chart is split by, such as each route. Choosing one narrows the filter to it. */
import type { Parameters } from '../../api/client';
import type { Breakdown } from '../../api/profiles';
import { useQuery } from '../../api/use_query';
import { groupTitle } from '../../format/names';
import { count } from '../../format/units';
import { costColumn } from '../../parts/function_column';
import { ListSearch } from '../../parts/list_controls';
import { Panel } from '../../parts/panel';
import { Loaded } from '../../parts/states';
import { Table } from '../../parts/table';
import { useList } from '../../state/list';
import { change, usePlace } from '../../state/place';
import { groupName, withLabels } from '../../state/selector';

type Group = Breakdown['groups'][number];

export function BreakdownPanel({ by, selection, whole }: { by: string; selection: Parameters; whole?: number }) {
    const { selector } = usePlace();
    const list = useList('groups', ['total', 'name']);
    const query = useQuery<Breakdown>('breakdown', { ...selection, group_by: groupName(by), ...list.parameters });
    const table = ({ groups, group_count: total, unit, kind }: Breakdown) => (
        <Table<Group>
            list={list}
            total={total}
            rows={groups}
            onSelect={({ labels }) => change({ selector: withLabels(selector, labels) })}
            columns={[
                { title: by, kind: 'name', sort: 'name', show: ({ labels }) => groupTitle(labels) },
                // Each group of a level is averaged over its own time, so they are not parts of the whole.
                costColumn('Total', 'total', unit, kind === 'level' ? undefined : whole),
            ]}
        />
    );
    return (
        <Panel
            title={`By ${by}`}
            class="beside"
            note={query.data && count(query.data.group_count)}
            tools={<ListSearch list={list} label="Find a value" />}
        >
            <Loaded query={query}>{table}</Loaded>
        </Panel>
    );
}
