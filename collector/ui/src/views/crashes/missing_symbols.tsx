/* The builds whose code has no names yet, and a way to upload their debug files. */
import { useState } from 'preact/hooks';

import { asError, post } from '../../api/client';
import type { MissingModule, MissingSymbols, SymbolReceipt } from '../../api/crashes';
import { refresh, useQuery } from '../../api/use_query';
import { count, MISSING, percent } from '../../format/units';
import { Icon } from '../../parts/icon';
import { Panel } from '../../parts/panel';
import { Loaded } from '../../parts/states';
import { figureColumn, nameColumn, Table } from '../../parts/table';
import { pickFiles } from '../../shell/upload';
import { selectionOf, usePlace } from '../../state/place';

export function SymbolUpload() {
    const [outcome, setOutcome] = useState('');
    const upload = async (files: File[]) => {
        setOutcome('Uploading…');
        const outcomes = [];
        for (const file of files) {
            outcomes.push(
                `${file.name}: ` +
                    (await post<SymbolReceipt>('symbols', { name: file.name }, file).then(
                        ({ result, warnings }) => [result, ...warnings].join('; '),
                        (thrown: unknown) => asError(thrown).message,
                    )),
            );
        }
        setOutcome(outcomes.join(' · '));
        refresh();
    };
    return (
        <>
            <span role="status">{outcome}</span>
            <button onClick={() => pickFiles(files => void upload(files))}>
                <Icon name="upload" /> Upload debug files
            </button>
        </>
    );
}

export function MissingSymbolsPanel() {
    const query = useQuery<MissingSymbols>('symbols/missing', selectionOf(usePlace()));
    const table = ({ modules }: MissingSymbols) => (
        <Table<MissingModule>
            sortKey="sort_symbols"
            rows={modules}
            empty="All the code in this selection has names"
            columns={[
                nameColumn('Module'),
                {
                    title: 'Build id',
                    kind: 'text',
                    show: row => <code>{row.build_id ?? row.debug_id ?? MISSING}</code>,
                },
                figureColumn('Crashes', row => row.crashes, count),
                figureColumn('Samples', row => row.share, percent, 1),
            ]}
        />
    );
    return (
        <Panel
            title="Missing symbols"
            tools={<SymbolUpload />}
            note={
                <>
                    most important first; <code>stackwell symbols upload FILE</code> names them, in old reports too
                </>
            }
        >
            <Loaded query={query}>{table}</Loaded>
        </Panel>
    );
}
