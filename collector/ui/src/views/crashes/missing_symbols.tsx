/* The builds whose code has no names yet, and a way to upload their debug files. */
import type { MissingModule, MissingSymbols } from '../../api/crashes';
import { useQuery } from '../../api/use_query';
import { count, MISSING, percent } from '../../format/units';
import { Icon } from '../../parts/icon';
import { ListSearch } from '../../parts/list_controls';
import { Panel } from '../../parts/panel';
import { Loaded } from '../../parts/states';
import { figureColumn, nameColumn, sorted, Table } from '../../parts/table';
import { chooseDebugFiles } from '../../shell/upload';
import { useList } from '../../state/list';
import { selectionOf, usePlace } from '../../state/place';
import { useCan } from '../../state/session';

export function SymbolUpload() {
    if (!useCan('symbols')) return null;
    return (
        <button onClick={chooseDebugFiles}>
            <Icon name="upload" /> Upload debug files
        </button>
    );
}

const PAGE_ROWS = 10;

export function MissingSymbolsPanel() {
    const list = useList('symbols', ['need', 'name', 'build_id', 'crashes', 'share'], PAGE_ROWS);
    const query = useQuery<MissingSymbols>('symbols/missing', { ...selectionOf(usePlace()), ...list.parameters });
    const table = ({ modules, count: total }: MissingSymbols) => (
        <Table<MissingModule>
            list={list}
            total={total}
            rows={modules}
            empty="All the code in this selection has names"
            columns={[
                sorted('name', nameColumn('Module')),
                {
                    title: 'Build id',
                    sort: 'build_id',
                    minor: true,
                    kind: 'text',
                    show: row => <code>{row.build_id ?? row.debug_id ?? MISSING}</code>,
                },
                sorted(
                    'crashes',
                    figureColumn('Crashes', row => row.crashes, count),
                ),
                sorted(
                    'share',
                    figureColumn('Samples', row => row.share, percent, 1),
                ),
            ]}
        />
    );
    return (
        <Panel
            title="Missing symbols"
            class="missing-symbols"
            tools={
                <>
                    <ListSearch list={list} label="Find a module" />
                    <SymbolUpload />
                </>
            }
            note={
                <>
                    <code>stackwell symbols upload FILE</code> names them, in old reports too
                </>
            }
        >
            <Loaded query={query}>{table}</Loaded>
        </Panel>
    );
}
